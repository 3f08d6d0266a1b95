"""All that a database has collected for analysis, and that of several copies of it, joined."""

from dataclasses import dataclass, field
from typing import Any, Self

from cotrial.experiment_server.store import erasure, overview, told, trials
from cotrial.experiment_server.store.database import Database
from cotrial.responses import Response, Row


@dataclass(frozen=True)
class Session:
    arrival: int
    design: str  # Hash of the trials, keys and timing.
    participant: Row  # Their row of the participants' table.
    trials: list[Response]

    @property
    def progress(self) -> tuple[int, int]:
        """A session only grows, so of two copies the one that is further on is the later."""
        return len(self.trials), self.participant["completed"]


@dataclass(frozen=True)
class Collected:
    sessions: dict[str, Session] = field(default_factory=dict)  # People's, by pseudonym.
    erased: set[str] = field(default_factory=set)
    previews: set[str] = field(default_factory=set)
    consent_forms: dict[str, str] = field(default_factory=dict)  # By version.
    wordings: dict[str, dict[str, Any]] = field(default_factory=dict)

    def joined(self, other: Self) -> "Collected":
        """Of two sessions that are as far on, this one's stands."""
        erased, previews = self.erased | other.erased, self.previews | other.previews
        sessions = dict(self.sessions)
        for name, session in other.sessions.items():
            if name not in sessions or session.progress > sessions[name].progress:
                sessions[name] = session
        return Collected(
            {n: s for n, s in sessions.items() if n not in erased and n not in previews},
            erased,
            previews,
            self.consent_forms | other.consent_forms,
            self.wordings | other.wordings,
        )


def collected_in(database: Database) -> Collected:
    """The server may be running. Erasures are read last, so that none is missed."""
    with database.explaining():
        by_agent: dict[str, list[Response]] = {}
        for row in trials.responses(database):
            by_agent.setdefault(row["agent"], []).append(row)
        standings, details = overview.standings(database), overview.all_details(database)
        forms, wordings = told.all_consent_forms(database), told.all_wordings(database)
        erasures = erasure.all_erasures(database)
    erased = {each.pseudonym for each in erasures if not each.preview}
    previews = {each.pseudonym for each in standings if each.preview}
    previews |= {each.pseudonym for each in erasures if each.preview}
    sessions = {
        name: Session(
            each.arrival, each.design, each.row() | details.get(name, {}), by_agent.get(name, [])
        )
        for each in standings
        if (name := each.pseudonym) not in erased and name not in previews
    }
    return Collected(sessions, erased, previews, forms, wordings)
