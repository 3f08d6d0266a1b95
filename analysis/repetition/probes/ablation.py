"""Priming on the held-out items: intact, without the top heads, and without random ones."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from cotrial.analysis.inference.clustered import clustered
from cotrial.analysis.mixed import Estimate
from cotrial.analysis.repetition.estimates import named
from cotrial.analysis.repetition.models.differences import priming_cells
from cotrial.analysis.repetition.priming import ESTIMANDS
from cotrial.analysis.study.series import Series
from cotrial.responses import Row, Tables


def ablation_tables(intact: Series, sets: Mapping[str, Series], heads: Mapping[str, str]) -> Tables:
    """`sets` are by name, `top` first, and so are their `heads`. Errors are over units."""
    measure, whole = intact.measures[0], max(len(each.rows) for each in sets.values())
    finished = {name: each for name, each in sets.items() if len(each.rows) == whole}
    if "top" not in finished or len(finished) < 2:
        return {}
    episodes = finished["top"].rows.set_index(["list", "episode"]).index
    rows = {
        name: each.rows[each.rows.set_index(["list", "episode"]).index.isin(episodes)]
        for name, each in {"intact": intact, **finished}.items()
    }
    random = [name for name in finished if name != "top"]
    accuracy = pd.DataFrame({name: _accuracy(own) for name, own in rows.items()})
    accuracy["random"] = accuracy[random].mean(axis="columns")
    tables = Tables(ablation=[], ablation_sets=[])
    for estimand in ESTIMANDS:
        cells = {name: priming_cells(own, measure, estimand) for name, own in rows.items()}
        units = pd.DataFrame(cells).groupby(level=0).mean()
        units["random"] = units[random].mean(axis="columns")
        labels = named(intact, measure, estimand) | {"unit": measure.unit}
        labels["response_kind"] = intact.outline.response_kind
        summary: Row = {
            "test_items": rows["top"].loc[rows["top"]["role"] == "target", "item"].nunique(),
            "random_sets": len(random),
            "random_sets_below_top": int((units[random].mean() <= units["top"].mean()).sum()),
        }
        for name in ("intact", "top", "random"):
            summary |= clustered(units[name], units.index).columns(prefix=f"{name}_")
            summary |= {f"{name}_{kind}": share for kind, share in accuracy[name].items()}
        change = clustered(units["top"] - units["intact"], units.index)
        summary |= change.columns(prefix="top_less_intact_")
        summary |= against_random(units["top"], units[random]).columns(prefix="top_less_random_")
        tables["ablation"].append(labels | summary)
        tables["ablation_sets"] += [
            labels
            | {"set": name, "heads": heads.get(name, "")}
            | clustered(units[name], units.index).columns()
            | {str(kind): share for kind, share in accuracy[name].items()}
            for name in rows
        ]
    return tables


def against_random(top: "pd.Series[float]", sets: pd.DataFrame) -> Estimate:
    """The top set less the mean of k random ones. Any one set differs from the mean of others, so

    Var = Var over units + (1 + 1 / k) × Var of the random sets' means
    """
    over_units, count = clustered(top - sets.mean(axis="columns"), top.index), len(sets.columns)
    se = float(np.sqrt(over_units.se**2 + (1 + 1 / count) * sets.mean().var()))
    return Estimate(over_units.value, se, max(min(over_units.df, count - 1), 1))


def _accuracy(rows: pd.DataFrame) -> dict[str, float]:
    """A model that is simply broken loses these too."""
    firsts, controls = rows[rows["exposure"] == 1], rows[rows["role"] == "control"]
    return {
        "first_accuracy": firsts["correct"].mean(),
        "control_accuracy": controls["correct"].mean(),
        "first_logprob": firsts["logprob"].mean(),
    }
