"""An R script that refits the report's main models from the export, with lmerTest."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from textwrap import fill

from cotrial.analysis.report.section import RCode
from cotrial.stimuli.people_settings import Exclusions

_SCRIPT = Path(__file__).with_name("templates") / "refit.R"
_COMMON_COLUMNS = """\
columns <- unique(unlist(lapply(results, names)))
results <- lapply(results, function(own) replace(own, setdiff(columns, names(own)), NA)[columns])"""


def refit_script(parts: Sequence[RCode], limits: Exclusions) -> str:
    values = limits.model_dump()
    for part in parts:
        values |= part.constants
    rules = ",\n".join(f"  {name} = {_literal(value)}" for name, value in values.items())
    about = (fill(part.about, 100, initial_indent="# ", subsequent_indent="# ") for part in parts)
    gaps = {"ABOUT": "\n#\n".join(about), "RULES": f"list(\n{rules}\n)", "CODE": _joined(parts)}
    return re.sub("@([A-Z]+)@", lambda gap: gaps[gap[1]], _SCRIPT.read_text(encoding="utf-8"))


def _joined(parts: Sequence[RCode]) -> str:
    """Several parts keep their names apart, and their results get the columns of all."""
    codes = [part.code.rstrip() for part in parts]
    if len(codes) == 1:
        return codes[0]
    apart = [f"results <- c(results, local({{\n{code}\nresults\n}}))" for code in codes]
    return "\n\n".join(["results <- list()", *apart, _COMMON_COLUMNS])


def _literal(value: object) -> str:
    """JSON's strings and numbers are also R's."""
    if isinstance(value, tuple):
        return f"c({', '.join(map(_literal, value))})"
    if isinstance(value, bool):
        return str(value).upper()
    return json.dumps(value, ensure_ascii=False)
