"""Cloze targets and fillers from the sentence completion norms of Peelle et al. (2020)."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import count, takewhile
from random import Random

from cotrial.cells import NOTHING
from cotrial.downloads import Download
from cotrial.errors import CotrialError
from cotrial.responses import Row
from cotrial.stimuli.inflections import stems, stems_in
from cotrial.stimuli.paradigms.base import BLANK
from cotrial.tables import Record
from cotrial.text import folded

NAME = "peelle2020"
DOWNLOAD = Download(
    "https://raw.githubusercontent.com/jpeelle/sentence-prediction/"
    "6bdd4426c35a76b2b1eecbe904d7277d061ea134/example/output.tsv",
    checksum="35fcd4cee2b8101b2ad8e6da02cb6684032349fcc743ed94db16924f8959195e",
    option="--frames FILE",
)
COLUMNS = ("question", "answer_1", "percent_of_responses_1")
SOURCE = "Frames and cloze probabilities from the norms of Peelle et al. (2020)."

CLOZE_RANGE = (0.05, 0.15)
MAX_CONSTRAINT = 0.4
_TARGETS, _FRAMES, _FILLERS, _PRACTICE = 21, 4, 120, 3
# Answers that the norms leave uncensored, and that no participant should be shown as an ending.
_UNSUITABLE = {
    *("aids", "bastard", "beheaded", "boobs", "booty", "bumpkin", "cleavage", "condoms", "crap"),
    *("dike", "foreigner", "hillbilly", "hoe", "homosexual", "hooker", "idiot", "indian", "leper"),
    *("masturbate", "moron", "muff", "nipple", "porn", "redneck", "slave", "spunk", "whore"),
}


@dataclass(frozen=True, eq=False)
class _Frame:
    text: str
    cloze: dict[str, float]
    in_text: frozenset[str]
    evoked: frozenset[str]  # The stems of the text and of every normed answer.

    def endings(self) -> list[str]:
        """One-word answers in the cloze range that the frame does not give away."""
        low, high = CLOZE_RANGE
        return [
            word
            for word, share in self.cloze.items()
            if low <= share <= high
            and word.isalpha()
            and word not in _UNSUITABLE
            and self.in_text.isdisjoint(stems(word))
        ]

    def row(self, ending: str, role: str) -> Row:
        return {
            "frame": self.text,
            "target": ending,
            "role": role,
            "cloze": self.cloze[ending],
            "answers": "|".join(self.cloze),
        }


def pick_frames(records: Sequence[Record], seed: int, avoid: Iterable[str] = ()) -> list[Row]:
    """21 targets in 4 frames each, fillers and practice, as rows of frames.csv.

    Frames constrain weakly, and no target is in the text or among the answers of another item's
    frame. No text or shown ending holds a word of `avoid`, the other task's words.
    """
    avoided = stems_in(*avoid)
    frames = [f for f in map(_frame, records) if f and f.in_text.isdisjoint(avoided)]
    frames = list({folded(frame.text): frame for frame in frames}.values())
    rng = Random(seed)
    rng.shuffle(frames)
    targets = _targets(frames, avoided)
    rows = [frame.row(word, "target") for word, own in targets.items() for frame in own]

    target_stems = stems_in(*targets)
    used = set(avoided)
    others: list[Row] = []
    for frame in frames:
        endings = [word for word in frame.endings() if used.isdisjoint(stems(word))]
        if endings and frame.evoked.isdisjoint(target_stems):
            ending = rng.choice(endings)
            used |= stems(ending)
            others.append(frame.row(ending, "practice" if len(others) < _PRACTICE else "filler"))
    if len(targets) < _TARGETS:
        raise CotrialError(
            f"{records[0].path} gives {len(targets)} uncontaminated targets with {_FRAMES} weakly "
            f"constraining frames each, and {_TARGETS} are needed. Pass the whole norms."
        )
    return rows + others[: _PRACTICE + _FILLERS]


def _frame(record: Record) -> _Frame | None:
    """The frame of a row, unless it constrains strongly or draws answers that were censored."""
    cloze: dict[str, float] = defaultdict(float)
    for number in takewhile(lambda number: record[f"answer_{number}"] not in NOTHING, count(1)):
        answer = folded(record[f"answer_{number}"])
        if answer != "no response":
            share = record.number(f"percent_of_responses_{number}") or 0
            cloze[answer] = round(cloze[answer] + share, 4)
    if not cloze or max(cloze.values()) > MAX_CONSTRAINT or any("*" in word for word in cloze):
        return None
    text = re.sub("_+", BLANK, record["question"])
    in_text = stems_in(text)
    return _Frame(text, dict(cloze), in_text, in_text | stems_in(*cloze))


def _targets(frames: list[_Frame], avoided: frozenset[str]) -> dict[str, list[_Frame]]:
    """Greedily, starting with the words that rule out the fewest other frames."""
    fitting = defaultdict(list)
    for frame in frames:
        for word in frame.endings():
            fitting[word].append(frame)
    reach = Counter(stem for frame in frames for stem in frame.evoked)

    targets: dict[str, list[_Frame]] = {}
    taken: set[str] = set()
    evoked = set(avoided)
    for word in sorted(fitting, key=lambda word: max(reach[stem] for stem in stems(word))):
        clean = [frame for frame in fitting[word] if frame.evoked.isdisjoint(taken)]
        if len(clean) >= _FRAMES and evoked.isdisjoint(stems(word)):
            targets[word] = sorted(clean, key=lambda frame: len(frame.evoked))[:_FRAMES]
            taken |= stems(word)
            evoked.update(*(frame.evoked for frame in targets[word]))
            if len(targets) == _TARGETS:
                break
    return targets
