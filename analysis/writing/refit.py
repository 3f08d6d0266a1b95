"""An R script that refits the report's main models from the export, with lmerTest."""

import json
from pathlib import Path

from cotrial.analysis.people import preceding
from cotrial.analysis.people.exclusions import STRAY_SHARE
from cotrial.analysis.people.priming import MOST_LAG_LEVELS
from cotrial.stimuli.settings import Exclusions

_SCRIPT = Path(__file__).parents[1] / "templates" / "refit.R"


def refit_script(rules: Exclusions) -> str:
    def literal(value: object) -> str:
        """JSON's strings and numbers are also R's."""
        if isinstance(value, tuple):
            return f"c({', '.join(map(literal, value))})"
        if isinstance(value, bool):
            return str(value).upper()
        return json.dumps(value, ensure_ascii=False)

    values = rules.model_dump() | {"most_lag_levels": MOST_LAG_LEVELS, "stray_share": STRAY_SHARE}
    values |= {
        "keys_back": preceding.KEYS_BACK,
        "near_keys": preceding.NEAR_KEYS,
        "pause_spans": preceding.PAUSE_SPANS,
        "last_exposure": preceding.LAST_EXPOSURE,
    }
    settings = ",\n".join(f"  {name} = {literal(value)}" for name, value in values.items())
    return _SCRIPT.read_text(encoding="utf-8").replace("list()", f"list(\n{settings}\n)", 1)
