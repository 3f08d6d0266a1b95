"""Does a result hang on the prompt? Runs that differ in one thing, on the same episodes."""

from collections.abc import Iterator, Mapping

from cotrial.analysis.repetition.estimates import named
from cotrial.analysis.repetition.models.cohorts import largest_runs, on_shared_episodes, setting_of
from cotrial.analysis.repetition.models.differences import levels_centred, priming_cells, summarised
from cotrial.analysis.repetition.models.omnibus import stacked
from cotrial.analysis.repetition.priming import ESTIMANDS, fit_simplifying
from cotrial.analysis.study.series import BUILD, Series, grouped
from cotrial.errors import FitError
from cotrial.responses import Row, Tables


def difference(change: str, series: Series, reference: Series) -> Tables:
    """Priming and its lag slope in `series`, less those in `reference`, word by word."""
    if len(both := on_shared_episodes([series, reference])) < 2:
        return {}
    measure, rows = series.measures[0], []
    labels = {"change": change, "against": reference.agent}
    labels |= series.setting() | {"episodes": setting_of(both)["episodes"], "unit": measure.unit}
    for estimand in ESTIMANDS:
        own, other = (priming_cells(each.rows, measure, estimand) for each in both)
        rows.append(named(series, measure, estimand) | labels | summarised(own - other))
    return {"differences": rows}


def tuning_pairs(series: list[Series], bases: Mapping[str, str]) -> Iterator[tuple[Series, Series]]:
    """Each instruct model on plain text, with the base model that it was tuned from."""
    plain = (each for each in series if each.format == "plain" and each.history == "correct")
    for group in grouped(plain, "task", "layout", "schedule", "wording", "dtype"):
        runs = {(s.model, s.agent_kind): s for s in largest_runs(group, "model", "agent_kind")}
        for (model, kind), each in runs.items():
            if kind == "instruct" and (base := runs.get((bases.get(model, ""), "base"))):
                yield each, base


def wording_groups(series: list[Series]) -> Iterator[list[Series]]:
    """Models that took several wordings, in those that all of them took."""
    native = (each for each in series if each.is_native and each.history == "correct")
    for group in grouped(native, "task", "layout", "schedule"):
        runs = largest_runs(group, *BUILD, "wording")
        fullest = (max(grouped(own, *BUILD), key=len) for own in grouped(runs, *BUILD[:2]))
        if models := [own for own in fullest if len(own) > 1]:
            common = set.intersection(*({each.wording for each in own} for own in models))
            if len(common) > 1:
                yield [each for own in models for each in own if each.wording in common]


def wording_test(group: list[Series]) -> Tables:
    """Type III tests in priming ~ wording × type × lag, with exposures averaged.

    Words have random effects alone and with each lag, model and wording. So have models, alone and
    with each wording, if some type has more than one.
    """
    group, rows = on_shared_episodes(group), []
    labels = setting_of(group) | {"wording": ", ".join(sorted({each.wording for each in group}))}
    for estimand in ESTIMANDS:
        cells = stacked(group, group[0].measures[0], estimand)
        keys = ["model", "type", "wording", "word", "lag"]
        cells = levels_centred(cells.groupby(keys, as_index=False)[["priming"]].mean())
        varied = [name for name in ("wording", "type", "lag") if cells[name].nunique() > 1]
        models = cells["model"].nunique()
        random = ["(1 | word)"]
        if models > cells["type"].nunique():
            effects = ["1", "0 + lag"] if "lag" in varied else ["1"]
            random += [f"({e} | {g})" for e in effects for g in ("model", "model:wording")]
        if cells.groupby("word")["lag"].nunique().max() > 1:
            random += ["(1 | word:lag)", "(1 | word:model:wording)"]
            if cells["lag"].nunique() > 2:
                random.append("(0 + lag | word:model:wording)")
        if models > 1:
            random += ["(1 | word:model)", "(1 | word:wording)"]
        found: list[Row]
        try:
            fit = fit_simplifying(f"priming ~ {' * '.join(varied)}", random, 1, cells, "gaussian")
            tests = [{str(k): v for k, v in row.items()} for row in fit.anova().to_dict("records")]
            found = [t | {"formula": fit.formula} for t in tests if "wording" in t["term"]]
        except FitError as error:
            found = [{"term": "", "problem": str(error)}]
        rows += [labels | {"models": models, "estimand": estimand} | row for row in found]
    return {"wording_tests": rows}
