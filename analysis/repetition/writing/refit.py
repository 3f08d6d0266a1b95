"""The part of refit.R that refits priming."""

from pathlib import Path

from cotrial.analysis.repetition.people import preceding
from cotrial.analysis.repetition.people.exclusions import STRAY_SHARE
from cotrial.analysis.repetition.people.regression import MOST_LAG_LEVELS
from cotrial.analysis.report.section import RCode

_SCRIPT = Path(__file__).parents[1] / "templates" / "refit.R"
_ABOUT = (
    "The result has the rows of estimates.csv, and those of omnibus.csv that are not on ranks. Of "
    "the report it reads only which fits were made, and their formulas."
)


def priming_code() -> RCode:
    values: dict[str, object] = {"most_lag_levels": MOST_LAG_LEVELS, "stray_share": STRAY_SHARE}
    values |= {
        "keys_back": preceding.KEYS_BACK,
        "near_keys": preceding.NEAR_KEYS,
        "pause_spans": preceding.PAUSE_SPANS,
        "last_exposure": preceding.LAST_EXPOSURE,
    }
    return RCode(_ABOUT, _SCRIPT.read_text(encoding="utf-8"), values)
