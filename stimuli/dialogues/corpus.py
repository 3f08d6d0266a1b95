"""Dialogues between two speakers, and the positions at which one of them responds."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import groupby
from typing import Literal, NamedTuple

from cotrial.errors import CotrialError
from cotrial.provenance import content_hash
from cotrial.stimuli.model_settings import Tuning

HUMAN = "human"
POOLED = "pooled"  # In the place of a model's name, for a fit over several.
ASSISTANT = "assistant"
FIRST_TURN = 6  # The paper's: a model has five human turns to go on.
FIRST_CHAT_TURN = 2

Kind = Literal["human", "model"]


def collapsed(text: str) -> str:
    """The paper's only normalisation."""
    return " ".join(text.split())


class Turn(NamedTuple):
    speaker: str
    text: str
    model: str | None = None  # Who wrote it, if no person did.


@dataclass(frozen=True)
class Transcript:
    """A dialogue as its file has it."""

    id: str
    turns: list[Turn]
    problem: str | None = None  # Why it cannot be used.


class Position(NamedTuple):
    """A response. Its prime is the turn before it."""

    dialogue: str
    turn: int  # From 1.

    def before(self, distance: int = 1) -> "Position":
        return Position(self.dialogue, self.turn - distance)


@dataclass(frozen=True)
class Responder:
    """People, or one model, with what they said at each position."""

    name: str
    responses: Mapping[Position, str]
    tuning: Tuning | None = None
    pair: str | None = None  # Shared by a base model and the instruct model that was tuned from it.
    settings: Mapping[str, object] = field(default_factory=dict)  # If cotrial generated the turns.

    @property
    def kind(self) -> str:
        return HUMAN if self.name == HUMAN else self.tuning or "model"


@dataclass(frozen=True)
class Corpus:
    name: str
    dialogues: dict[str, list[Turn]]  # The two speakers alternate.
    positions: list[Position]
    left_out: dict[str, int]  # Dialogues, by reason.
    beyond_limit: frozenset[str] = frozenset()

    def text(self, position: Position, responder: Responder | None = None) -> str:
        """A turn, in the dialogue as it went with this responder."""
        if responder and position in responder.responses:
            return responder.responses[position]
        return self.dialogues[position.dialogue][position.turn - 1].text

    def human_turns(self) -> dict[Position, str]:
        return {
            Position(name, number): turn.text
            for name, turns in self.dialogues.items()
            for number, turn in enumerate(turns, 1)
            if turn.model is None
        }

    def responders(self) -> list[Responder]:
        """Those whose responses the corpus itself holds."""
        said: dict[str, dict[Position, str]] = {}
        for position in self.positions:
            turn = self.dialogues[position.dialogue][position.turn - 1]
            said.setdefault(turn.model or HUMAN, {})[position] = turn.text
        return [Responder(name, responses) for name, responses in said.items()]

    def responding_speakers(self) -> str:
        """The commonest of their names, so that a reader can see which side was taken."""
        counts = Counter(self.dialogues[name][turn - 1].speaker for name, turn in self.positions)
        names = [f"'{name}'" for name, _ in counts.most_common(3)]
        if len(counts) > len(names):
            names.append("another")
        return " or ".join(names)

    @cached_property
    def turns_to_answer(self) -> dict[str, list[int]]:
        grouped = groupby(self.positions, lambda position: position.dialogue)
        return {name: [position.turn for position in own] for name, own in grouped}

    @cached_property
    def hash(self) -> str:
        """Of the texts and the positions, whatever file they came in."""
        return content_hash(
            [
                ([collapsed(turn.text) for turn in turns], self.turns_to_answer[name])
                for name, turns in self.dialogues.items()
            ]
        )

    def first(self, limit: int | None) -> "Corpus":
        if limit is None:
            return self
        if limit < 1:
            raise CotrialError("The limit counts dialogues, and must be at least 1.")
        names = list(self.dialogues)
        rest = frozenset(names[limit:])
        left_out = self.left_out | ({"coming after the limit": len(rest)} if rest else {})
        return replace(self.only(names[:limit]), left_out=left_out, beyond_limit=rest)

    def only(self, names: list[str]) -> "Corpus":
        return replace(
            self,
            dialogues={name: self.dialogues[name] for name in names},
            positions=[Position(name, n) for name in names for n in self.turns_to_answer[name]],
            beyond_limit=frozenset(),
        )


def responding_speaker(speakers: list[str], chosen: str | None) -> str:
    """By default the assistant or, where there is none, the second to speak."""
    return chosen or (ASSISTANT if ASSISTANT in speakers or len(speakers) < 2 else speakers[1])


def build_corpus(
    name: str, transcripts: Iterable[Transcript], first_turn: int, speaker: str | None = None
) -> Corpus:
    if first_turn < FIRST_CHAT_TURN:
        raise CotrialError("--first-turn must be at least 2: a response needs a turn before it.")
    dialogues, positions = {}, []
    left_out: Counter[str] = Counter()
    for transcript in transcripts:
        turns = _merged(transcript.turns)
        speakers = list(dict.fromkeys(turn.speaker for turn in turns))
        responding = responding_speaker(speakers, speaker)
        own = [
            Position(transcript.id, number)
            for number, turn in enumerate(turns, 1)
            if number >= first_turn and turn.speaker == responding
        ]
        if transcript.problem:
            left_out[transcript.problem] += 1
        elif len(speakers) > 2:
            left_out["more than two speakers"] += 1
        elif speaker and speaker not in speakers:
            left_out[f"no speaker '{speaker}'"] += 1
        elif not own:
            left_out[f"no response from turn {first_turn} on"] += 1
        else:
            dialogues[transcript.id] = turns
            positions += own
    if not dialogues:
        reasons = "; ".join(f"{count:,} with {reason}" for reason, count in left_out.items())
        raise CotrialError(
            f"{name} has no dialogue to use ({reasons or 'it is empty'}). A dialogue needs two "
            f"speakers and {first_turn} turns; --first-turn sets that number."
        )
    return Corpus(name, dialogues, positions, dict(left_out))


def _merged(turns: list[Turn]) -> list[Turn]:
    """What one speaker says before the other answers is one turn."""
    runs = (list(run) for _, run in groupby(turns, lambda turn: turn.speaker))
    return [run[0]._replace(text=" ".join(turn.text for turn in run)) for run in runs]
