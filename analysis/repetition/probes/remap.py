"""Margins after the labels are reversed: learned words, against the same words when new."""

import numpy as np

from cotrial.analysis.inference.clustered import clustered
from cotrial.analysis.study.series import Series
from cotrial.responses import Tables
from cotrial.stimuli.designs.repetition.remapping import EXPOSURES

_STRETCH = 10  # Trials to a point of the learning curve.


def remap_tables(series: Series) -> Tables:
    rows, identity = series.rows, series.identity()
    last_learned = rows.loc[rows["exposure"] == EXPOSURES, "position"].max()
    phases = {
        "learning": rows["position"] <= last_learned,
        "warm-up": rows["role"] == "filler",
        "target": rows["exposure"] > EXPOSURES,
    }
    rows = rows.assign(phase=np.select(list(phases.values()), list(phases), "control"))
    start = rows.groupby(rows["phase"].replace("control", "target"))["position"].transform("min")
    curve = [
        identity
        | {"phase": phase, "position": own["position"].mean(), "accuracy": own["correct"].mean()}
        | clustered(own["margin"], own["item"]).columns()
        for (phase, _), own in rows.groupby(["phase", (rows["position"] - start) // _STRETCH])
    ]
    # A word is compared with itself, under the same mapping and at the same position.
    tests = rows[rows["phase"].isin(["target", "control"])]
    words = tests.pivot_table("margin", ["item", "answer"], "phase").dropna()
    if words.empty:
        problem = {"problem": "It needs two episodes, so that the sets of words are swapped."}
        return {"remap": [identity | problem], "remap_curve": curve}
    effect = clustered(words["target"] - words["control"], words.index.get_level_values("item"))
    accuracy = tests.groupby("phase")["correct"].mean()
    summary = {
        "episodes": rows["episode"].nunique(),
        "words": words.index.get_level_values("item").nunique(),
        "learned_accuracy": rows.loc[rows["exposure"] == EXPOSURES, "correct"].mean(),
        **{f"{phase}_margin": words[phase].mean() for phase in ("target", "control")},
        **{f"{phase}_accuracy": accuracy[phase] for phase in ("target", "control")},
        "problem": "",
    }
    return {
        "remap": [identity | effect.columns() | summary | series.setting()],
        "remap_curve": curve,
    }
