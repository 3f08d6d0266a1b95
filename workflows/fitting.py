"""Any mixed model on any table."""

from pathlib import Path
from typing import TYPE_CHECKING, get_args

from cotrial.analysis.fit_options import Engine, Family
from cotrial.errors import require_extra
from cotrial.workflows.selection import one_of

if TYPE_CHECKING:
    import pandas as pd

    from cotrial.analysis.mixed import Fit


def fit(
    table: "Path | str | pd.DataFrame",
    formula: str,
    family: Family = "gaussian",
    *,
    reml: bool = True,
    engine: Engine = "native",
) -> "Fit":
    """Fit an lme4 formula to a data frame, or to a CSV or TSV file.

    `gaussian` is a linear model, by REML unless `reml` is false. `binomial` is a logistic one, by
    Laplace's approximation. The `lme4` engine needs R, and gives the same type of result.
    """
    require_extra("analysis")
    one_of("family", family, get_args(Family))
    one_of("engine", engine, get_args(Engine))
    from cotrial.analysis import mixed
    from cotrial.analysis.mixed.formula import parse
    from cotrial.analysis.mixed.reading import read_columns

    if isinstance(table, Path | str):
        table = read_columns(Path(table), parse(formula))
    return mixed.fit(formula, table, family, reml, engine)
