"""The one place where rows of the response table become a data frame."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

from cotrial.responses import COLUMNS, NUMERIC_COLUMNS, further_columns, with_further

if TYPE_CHECKING:
    import pandas as pd


def response_frame(
    rows: Sequence[Mapping[str, object]], declared: Iterable[str] = (), arrays: Sequence[str] = ()
) -> "pd.DataFrame":
    """It has the `declared` columns even where no row does. A further column is of floats unless it
    holds text, and `arrays` are left as they are."""
    import pandas as pd

    further = further_columns(rows, declared)
    frame = pd.DataFrame(rows, columns=[*with_further(COLUMNS, further), *arrays])
    kinds = {name: NUMERIC_COLUMNS.get(name, "str") for name in COLUMNS}
    for name in further:
        holds_text = any(isinstance(cell, str) for cell in frame[name].dropna().unique())
        kinds[name] = "str" if holds_text else "float64"
    return frame.astype(kinds)
