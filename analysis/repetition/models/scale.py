"""Priming, its lag slope and attention against parameter count, within a family and by type.

All of a family's models are taken on the episodes that they share. A trend is the least-squares
change for tenfold parameters, worked out word by word, so its interval is over words: it holds for
these models, and says nothing of sizes that were not run.
"""

from collections.abc import Iterator, Mapping
from math import log10

import numpy as np
import pandas as pd

from cotrial.analysis.inference.clustered import clustered
from cotrial.analysis.repetition.estimates import named
from cotrial.analysis.repetition.models.cohorts import on_shared_episodes, setting_of
from cotrial.analysis.repetition.models.cycles import PLACE
from cotrial.analysis.repetition.models.differences import priming_cells, summarised
from cotrial.analysis.repetition.priming import ESTIMANDS
from cotrial.analysis.repetition.probes.items import mean_of_known
from cotrial.analysis.study.series import Series, grouped
from cotrial.responses import Row, Tables


def families_in(
    cohort: list[Series], families: Mapping[str, str], parameters: Mapping[str, int]
) -> Iterator[tuple[str, list[Series]]]:
    """Those that have two sizes of one type. `parameters` is by run."""
    sized = [each for each in cohort if each.model in families and each.run in parameters]
    for family in dict.fromkeys(families[each.model] for each in sized):
        own = [each for each in sized if families[each.model] == family]
        if any(len({parameters[s.run] for s in of_type}) > 1 for of_type in _types(own)):
            yield family, sorted(own, key=lambda each: parameters[each.run])


def mean_attention(probe: Series) -> pd.DataFrame:
    """Each repeat's ratio, over all layers and heads."""
    rows = probe.rows[(probe.rows["role"] == "target") & (probe.rows["exposure"] > 1)]
    ratios = [float(mean_of_known(matrix, (0, 1))) for matrix in rows["attention"]]
    return rows[PLACE].assign(attention=ratios)


def scaling(
    family: str,
    series: list[Series],
    parameters: Mapping[str, int],
    attention: Mapping[str, pd.DataFrame],
) -> Tables:
    """`attention` has `mean_attention` for the runs that were probed."""
    series = on_shared_episodes(series)
    measure, tables = series[0].measures[0], Tables(scale=[], scale_trends=[])
    shared = {"family": family} | setting_of(series) | {"unit": measure.unit}
    for own in _types(series):
        sizes = np.array([log10(parameters[each.run]) for each in own])
        ratios = [_ratios(each, attention.get(each.run)) for each in own]
        for estimand in ESTIMANDS:
            cells = [priming_cells(each.rows, measure, estimand) for each in own]
            for each, values, ratio in zip(own, cells, ratios, strict=True):
                size = {"parameters": parameters[each.run]} | summarised(values) | _mean(ratio)
                tables["scale"].append(named(each, measure, estimand) | shared | size)
            if np.ptp(sizes):
                weights = (sizes - sizes.mean()) / (len(sizes) * sizes.var())
                trend = summarised(pd.concat(cells, axis=1) @ weights)
                trend |= _mean(pd.concat(ratios, axis=1) @ weights)
                kind = {"agent_kind": own[0].agent_kind, "models": len(own), "estimand": estimand}
                tables["scale_trends"].append(shared | kind | trend)
    return tables


def _types(series: list[Series]) -> list[list[Series]]:
    return grouped(series, "agent_kind")


def _ratios(series: Series, probed: pd.DataFrame | None) -> "pd.Series[float]":
    """By word, and NaN for one that was not probed in all these episodes."""
    rows = series.rows[(series.rows["role"] == "target") & (series.rows["exposure"] > 1)]
    if probed is None:
        return pd.Series(np.nan, rows["item"].unique())
    both = rows[[*PLACE, "item"]].merge(probed, on=PLACE, how="left")
    return both.groupby("item")["attention"].mean(skipna=False)


def _mean(ratios: "pd.Series[float]") -> Row:
    known = ratios.dropna()
    return clustered(known, known.index).columns(prefix="attention_") if len(known) else {}
