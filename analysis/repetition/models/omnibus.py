"""Base against instruct models, over one cohort.

    priming ~ type × exposure × lag + (1 | model) + (1 | word)

Type is −½ for base and +½ for instruct, so each of its terms is instruct less base. This is the
paper's model, and it takes every word of every model as fresh evidence about lag. The claim is
about models, so the check adds their own slopes, and the words' too.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from cotrial.analysis.mixed import Estimate
from cotrial.analysis.repetition.models.cohorts import on_shared_episodes, setting_of
from cotrial.analysis.repetition.models.differences import levels_centred, priming_cells
from cotrial.analysis.repetition.priming import ESTIMANDS, FEWEST_UNITS, fit_simplifying
from cotrial.analysis.repetition.profiles import can_do_task
from cotrial.analysis.study.series import Series
from cotrial.errors import FitError
from cotrial.responses import Row, Tables
from cotrial.stimuli.paradigms.base import Measure

FEWEST_MODELS = 3  # Of each type.
RANK = Measure("rank", "rank", "Rank", "percentiles")
PAPERS, WITH_SLOPES, ON_RANKS = "intercepts", "slopes by model", "ranks"


def with_ranks(series: Series) -> Series:
    """Each score's percentile among the run's targets and controls. It has no scale of its own."""
    rows, measure = series.rows[series.rows["role"] != "filler"], series.measures[0]
    ranks = 100 * (measure.sign * rows[measure.column]).rank(pct=True)
    return replace(series, rows=rows.assign(rank=ranks))


def stacked(cohort: list[Series], measure: Measure, estimand: str) -> pd.DataFrame:
    """The cells of all its runs. `word` is a control cycle in the adjusted estimand."""
    return pd.concat(
        priming_cells(each.rows, measure, estimand)
        .rename_axis(["word", "lag", "exposure"])
        .reset_index()
        .assign(model=f"{each.agent_kind} {each.model}", wording=each.wording)
        .assign(type=0.5 if each.agent_kind == "instruct" else -0.5)
        for each in cohort
    ).reset_index(drop=True)


def type_comparison(cohort: list[Series]) -> Tables:
    unable = {each.run for each in cohort if not can_do_task(each)}
    agents, cohort = [each.agent for each in cohort], on_shared_episodes(cohort, FEWEST_MODELS)
    counts = {kind: sum(s.agent_kind == kind for s in cohort) for kind in ("base", "instruct")}
    if not all(counts.values()):
        return {}
    measure, ranked = cohort[0].measures[0], list(map(with_ranks, cohort))
    shared = setting_of(cohort) | {f"{kind}_models": count for kind, count in counts.items()}
    shared["unable_models"] = sum(each.run in unable for each in cohort)
    shared["models"] = ", ".join(each.agent for each in cohort)
    shared["left_out"] = ", ".join(a for a in agents if all(a != each.agent for each in cohort))
    runs, enough = {"runs": " ".join(s.run for s in cohort)}, min(counts.values()) >= FEWEST_MODELS
    tables: Tables = {"omnibus": [], "effect_sizes": []}
    for estimand in ESTIMANDS:
        cells, labels = stacked(cohort, measure, estimand), shared | {"estimand": estimand}
        fits = {PAPERS: cells, ON_RANKS: stacked(ranked, RANK, estimand)}
        for name, table in (fits | ({WITH_SLOPES: cells} if enough else {})).items():
            unit = {"fit": name, "unit": (RANK if name == ON_RANKS else measure).unit}
            slopes = name == WITH_SLOPES or (name == ON_RANKS and enough)
            tables["omnibus"] += [labels | unit | row | runs for row in _terms(table, slopes)]
        tables["effect_sizes"] += [labels | row for row in _effect_sizes(cells)]
    return tables


def _terms(cells: pd.DataFrame, slopes: bool) -> list[Row]:
    varied = [name for name in ("exposure", "lag") if cells[name].nunique() > 1]
    random = ["(1 | word)"]
    if cells["model"].nunique() > 2:  # With one of each type, a model's intercept is its type's.
        random.append("(1 | model)")
    essential = len(random)
    if slopes:
        slopes_of = dict.fromkeys([*reversed(varied), ":".join(varied)])
        random += [f"(0 + {name} | model)" for name in slopes_of if name]
        essential = len(random)
        random += [f"(0 + {name} | word)" for name in ("type", *reversed(varied))]
        if cells.groupby("word")["lag"].nunique().max() > 1:  # All models had the same fillers.
            random += ["(1 | word:lag)", "(0 + type | word:lag)"]
    try:
        if cells["word"].nunique() < FEWEST_UNITS:
            raise FitError(f"It needs at least {FEWEST_UNITS} words or control cycles.")
        fixed = f"priming ~ {' * '.join(['type', *varied])}"
        model = fit_simplifying(fixed, random, essential, levels_centred(cells), "gaussian")
    except FitError as error:
        return [{"term": "", "problem": str(error)}]
    # If the models' variance is estimated as 0, Satterthwaite's df would count words again.
    most = cells["model"].nunique() - 2 if slopes else np.inf
    return [
        {"term": row["term"]}
        | Estimate(row["estimate"], row["se"], min(row["df"], most)).columns()
        | {"formula": model.formula, "problem": ""}
        for row in model.coefficients().to_dict("records")
    ]


def _effect_sizes(cells: pd.DataFrame) -> Iterator[Row]:
    """Cohen's d over models, base less instruct as in the paper, with its large-sample error."""
    by_model, lag = ["type", "model"], cells["lag"] - cells["lag"].mean()
    last = cells[cells["exposure"] == cells["exposure"].max()]
    summaries = {
        "mean priming": cells.groupby(by_model)["priming"].mean(),
        "final priming": last.groupby(by_model)["priming"].mean(),
    }
    if lag.any():
        weighted = cells.assign(priming=cells["priming"] * lag / (lag**2).mean())
        summaries["lag slope"] = weighted.groupby(by_model)["priming"].mean()
    for effect, values in summaries.items():
        base, instruct = (own.to_numpy() for _, own in values.groupby("type"))
        row: Row = {"effect": effect, "base": base.mean(), "instruct": instruct.mean()}
        squares, df = sum(len(own) * own.var() for own in (base, instruct)), len(values) - 2
        if min(len(base), len(instruct)) > 1 and squares:
            d = float((base.mean() - instruct.mean()) / np.sqrt(squares / df))
            se = float(np.sqrt(1 / len(base) + 1 / len(instruct) + d**2 / (2 * len(values))))
            low, high = Estimate(d, se, df).interval()
            row |= {"d_estimate": d, "d_se": se, "d_low": low, "d_high": high}
        yield row
