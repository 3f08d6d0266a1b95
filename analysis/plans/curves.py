"""The page of a power analysis."""

from collections.abc import Iterator
from pathlib import Path

from cotrial.analysis.report.charts import Panel, lines, looks_of
from cotrial.analysis.report.drawing import drawn
from cotrial.analysis.report.pages import write_page
from cotrial.responses import Row, distinct, where
from cotrial.stimuli.settings import Settings

ENOUGH = 0.8
_AIMS = {"exposure_effect": "exposure effect", "lag_effect": "lag effect", "profile": "profile"}


def write_power(folder: Path, rows: list[Row], settings: Settings, pilot: bool) -> list[str]:
    """Gives its conclusions."""
    panels, sentences = [], list[str]()
    for task in distinct(rows, "task"):
        own = where(rows, **task)
        points = [
            r | {"aim": label, "estimate": 100 * r[a]} for a, label in _AIMS.items() for r in own
        ]
        along = "participants", "Simulated participants"
        panels.append(
            Panel(task["task"].capitalize(), points, "Power (%)", "", *along, 100 * ENOUGH)
        )
        sentences += _conclusions(own)
    figures = {"power": drawn(lines, [panels], "aim", looks_of(_AIMS.values()), True, True)}
    context = {"settings": settings, "pilot": pilot, "sentences": sentences}
    write_page(folder, "plans/power.html", {"power": rows}, figures, None, **context)
    return sentences


def _conclusions(rows: list[Row]) -> Iterator[str]:
    first = rows[0]
    absent = {
        "exposure_effect": first["true_direction"] == "none",
        "lag_effect": first["true_lag_dependence"] not in ("decays", "grows"),
    }
    name = first["true_profile"].replace(
        "undetermined", f"{first['true_direction']}, {first['true_lag_dependence']}"
    )
    for aim, label in (_AIMS | {"profile": f"profile ({name})"}).items():
        opening = f"{first['task'].capitalize()}, {label}:"
        if absent.get(aim):
            yield f"{opening} there is none to find."
        elif row := next((row for row in rows if row[aim] >= ENOUGH), None):
            yield (
                f"{opening} {row['participants']} participants give {row[aim]:.0%} power, "
                f"for {row['cost']:,.0f} {row['currency']}."
            )
        else:
            most, power = rows[-1]["participants"], rows[-1][aim]
            yield f"{opening} {most} participants give only {power:.0%}. Try more, or more words."
