"""The models that papers usually give: random intercepts only, and in the measure's own direction.

They are fitted without exclusions, so that anyone can get them from the export in one line.
"""

from cotrial.analysis.inference.fit_options import Family
from cotrial.analysis.mixed import fit
from cotrial.analysis.repetition.people.regression import measured_targets
from cotrial.analysis.repetition.priming import FEWEST_UNITS
from cotrial.analysis.study.series import Series
from cotrial.errors import FitError
from cotrial.responses import Tables


def simple_models(series: Series) -> Tables:
    measure = series.measures[0]
    rows = measured_targets(series.rows, measure)
    rows = rows.assign(participant=rows["agent"], **{measure.name: rows[measure.column]})
    repeats = rows[rows["exposure"] > 1]
    exposure = "factor(exposure) + " if repeats["exposure"].nunique() > 1 else ""
    models = {
        "all exposures": (rows, "factor(exposure)", "factor(exposure)"),
        "repeats, unadjusted": (repeats, f"{exposure}lag", "lag"),
        "repeats, with position": (repeats, f"{exposure}lag + position", "lag"),
    }
    family: Family = "binomial" if measure.binary else "gaussian"
    found = []
    for name, (table, fixed, wanted) in models.items():
        if table["participant"].nunique() < FEWEST_UNITS:
            continue
        formula = f"{measure.name} ~ {fixed} + (1 | participant) + (1 | item)"
        try:
            model = fit(formula, table, family)
            terms = [term for term in model.coefficients()["term"] if term.startswith(wanted)]
        except FitError:
            continue
        labels = series.identity() | {"measure": measure.name, "unit": measure.unit, "model": name}
        found += [
            labels
            | {"term": term.replace("factor(exposure)", "exposure ")}
            | model.contrast({term: 1}).columns()
            | {"rows": model.observations, "formula": formula}
            for term in terms
        ]
    return {"simple_models": found}
