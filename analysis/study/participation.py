"""Who took part through cotrial, and whether they were all told the same."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import dataclass
from typing import Any

from cotrial.analysis.report.prose import counted, listed
from cotrial.responses import Row

_UNRECORDED = "unrecorded"


@dataclass(frozen=True)
class SessionTerms:
    """What a participant would read and be paid, if the study were served now."""

    consent_form: str
    gaps: Sequence[str]  # What is still to be filled in there.
    wording: Mapping[str, Any]
    minutes: int
    consent_version: str
    wording_version: str
    design: str  # A hash of the trials, the keys and the timing.


@dataclass(frozen=True)
class Participation:
    participants: Sequence[Row] = ()  # A row for each who was served.
    designs: Set[str] = frozenset()  # Those that they took.
    has_erased: bool = False
    session: SessionTerms | None = None
    problem: str = ""  # Why there is no session, if the study's texts cannot be read.


def enrolment(participation: Participation) -> Iterator[str]:
    """Consent comes before the check, and so before any trial."""
    participants = participation.participants
    answered = [row for row in participants if row["trials"]]
    failed = sum(row["failed_check"] for row in participants if not row["trials"])
    others = {
        "failed the check on the instructions": failed,
        "gave no trials": len(participants) - len(answered) - failed,
        "stopped before the end": sum(not row["completed"] for row in answered),
    }
    yield (
        f"{counted(len(participants), 'participant')} gave consent to the study, which ran in a "
        "web browser with jsPsych (de Leeuw et al., 2023)."
    )
    if parts := [f"{count:,} {what}" for what, count in others.items() if count]:
        yield f"Of them, {listed(parts)}."
    if participation.has_erased:
        yield "Those whose data were erased are not counted."


def unequal_treatment(participants: Sequence[Row]) -> Iterator[str]:
    """Of those who gave trials. A session in which the wording changed has versions joined by +."""
    answered = [row for row in participants if row["trials"]]
    wordings = Counter(row["wording_version"] for row in answered)
    unrecorded = sum(wordings.pop(each) for each in list(wordings) if _UNRECORDED in each)
    if len(wordings) > 1 or any("+" in version for version in wordings):
        groups = [
            f"{count:,} had version {v.replace('+', ' and then ')}" for v, count in wordings.items()
        ]
        yield (
            "Participants were given different instructions, questions or other texts: "
            f"{listed(groups)}. The analysis does not tell them apart."
        )
    if 0 < unrecorded < len(answered):
        yield (
            f"The instructions of {counted(unrecorded, 'participant')} were not recorded, and may "
            "have differed from the others'."
        )
    if len(forms := Counter(row["consent_version"] for row in answered)) > 1:
        groups = [f"{count:,} to version {version}" for version, count in forms.items()]
        yield f"Participants agreed to different consent forms: {listed(groups)}."
