"""The five kinds of file in which dialogues come. The content tells which, and not the name."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from operator import attrgetter
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from unicodedata import normalize

from pydantic import AliasChoices, BaseModel, BeforeValidator, Field, TypeAdapter, model_validator

from cotrial.cells import NOTHING
from cotrial.errors import CotrialError
from cotrial.records import Located, is_json, json_records, validated
from cotrial.stimuli.dialogues.corpus import (
    ASSISTANT,
    FIRST_CHAT_TURN,
    FIRST_TURN,
    HUMAN,
    Corpus,
    Kind,
    Transcript,
    Turn,
    build_corpus,
    collapsed,
    responding_speaker,
)
from cotrial.tables import Record, is_workbook, read_table, read_text
from cotrial.text import folded, quoted

MAX_TURNS = 1_000_000
MAX_TURN_CHARACTERS = 100_000
RELEASED_FILE = Path("conversations", "conversations.json")
_END_OF_TURN = "__eou__"
_UNSPOKEN = re.compile("tool|function|thinking|reasoning")  # In the type of a message's part.

_Id = Annotated[str, BeforeValidator(lambda v: str(v) if isinstance(v, int) else v)]
_FOLDED = BeforeValidator(lambda v: v.strip().lower() if isinstance(v, str) else v)
# A chat's messages and their roles, as ShareGPT, LMSYS and the makers of models name them.
_MESSAGES = ("messages", "conversations", "conversation", "chat_messages")
_ROLES = {
    **dict.fromkeys(("human", "prompter"), "user"),
    **dict.fromkeys(("gpt", "chatgpt", "bing", "bard", "model"), ASSISTANT),
    **dict.fromkeys(("observation", "function_call", "function_response", "ipython"), "tool"),
}
_USUAL_ROLE = BeforeValidator(lambda v: _ROLES.get(v, v) if isinstance(v, str) else v)


class _ReleasedTurn(BaseModel):
    role: Annotated[Literal["user", "assistant", "model"], _FOLDED]
    content: str


class _Part(BaseModel):
    type: str = "text"
    text: str = ""  # An image has none.


class _Message(BaseModel):
    role: Annotated[
        Literal["user", "assistant", "system", "developer", "tool", "function"],
        _USUAL_ROLE,
        _FOLDED,  # The last is applied first.
    ] = Field(validation_alias=AliasChoices("role", "from", "sender"))
    content: str | list[_Part] | None = Field(
        None, validation_alias=AliasChoices("content", "value", "text")
    )
    tool_calls: Any = Field(None, validation_alias=AliasChoices("tool_calls", "function_call"))

    @model_validator(mode="after")
    def _has_its_text(self) -> Self:
        if "content" not in self.model_fields_set and self.role == "user":
            raise ValueError("a message needs its text in `content`, `value` or `text`")
        return self

    def said(self) -> str | None:
        """None for a system prompt, and for tool calls, their results and thinking."""
        if self.role not in ("user", ASSISTANT) or self.content is None:
            return None
        parts = [_Part(text=self.content)] if isinstance(self.content, str) else self.content
        shown = [part for part in parts if not _UNSPOKEN.search(part.type)]
        text = collapsed(" ".join(part.text for part in shown))
        return None if not text and (self.tool_calls or len(shown) < len(parts)) else text


class _Chat(BaseModel):
    messages: list[_Message] = Field(validation_alias=AliasChoices(*_MESSAGES))
    id: _Id | None = None
    model: str | None = None


class _Utterance(BaseModel):
    """ConvoKit has renamed three of its fields over the years."""

    id: _Id
    conversation: _Id = Field(validation_alias=AliasChoices("conversation_id", "root"))
    speaker: _Id = Field(validation_alias=AliasChoices("speaker", "user"))
    text: str
    reply_to: _Id | None = Field(None, validation_alias=AliasChoices("reply-to", "reply_to"))
    timestamp: float | str | None = Field(None, union_mode="left_to_right")


_RELEASED = TypeAdapter(dict[str, list[_ReleasedTurn]])
_CHAT, _UTTERANCE = TypeAdapter(_Chat), TypeAdapter(_Utterance)


def read_corpus(
    path: Path,
    first_turn: int | None = None,
    responder: Kind | None = None,
    speaker: str | None = None,
) -> Corpus:
    """`speaker` names the side that responds, and `responder` says who wrote its turns. By default
    a model did, if it is called assistant; every response then counts, and not only those from the
    sixth turn on."""
    speaker = speaker and _speaker(speaker)
    path = path / "utterances.jsonl" if path.is_dir() else path
    text, default_turn = "" if is_workbook(path) else read_text(path), FIRST_TURN
    records = list(map(_wrapped, json_records(path, text))) if is_json(text) else []
    first = records[0].value if records and isinstance(records[0].value, dict) else {}
    is_chat = any(isinstance(first.get(name), list) for name in _MESSAGES)
    if records and not is_chat and not first.keys() & {"conversation_id", "root"}:
        transcripts = _released(path, records)
        if responder:
            raise CotrialError(
                f"{path} marks a model's turns with the role 'model'. Drop --responder."
            )
    else:
        if records:
            found = _chats(records) if is_chat else _convokit(records)
        else:
            found = _dailydialog(path, text) if _END_OF_TURN in text.lower() else _table(path)
        transcripts = [_attributed(transcript, responder, speaker) for transcript in found]
        if any(turn.model for transcript in transcripts for turn in transcript.turns):
            default_turn = FIRST_CHAT_TURN
    _refuse_excess(path, transcripts)
    first_turn = default_turn if first_turn is None else first_turn
    return build_corpus(path.name, transcripts, first_turn, speaker)


def _speaker(name: str) -> str:
    """`Ann:` is `ann`, and no third speaker."""
    return folded(normalize("NFKC", name)).strip(" .:") or name


def _wrapped(record: Located) -> Located:
    """A chat may be no more than the list of its messages."""
    is_bare = isinstance(record.value, list)
    return record._replace(value={"messages": record.value}) if is_bare else record


def read_released(path: Path) -> list[Transcript]:
    transcripts = _released(path, json_records(path, read_text(path)))
    _refuse_excess(path, transcripts)
    return transcripts


def released_name(path: Path) -> str:
    """The model's name is its folder's in NAME/conversations/conversations.json, or the file's."""
    path = path.absolute()
    if path.name != RELEASED_FILE.name:
        return path.stem
    return path.parents[path.parent.name == RELEASED_FILE.parent.name].name


def _released(path: Path, records: list[Located]) -> list[Transcript]:
    if len(records) != 1 or not isinstance(records[0].value, dict):
        raise CotrialError(
            f"{path} is JSON of an unknown kind. Chat logs need `messages` or `conversations`, and "
            "ConvoKit's utterances need `conversation_id`."
        )
    name = _model_name(released_name(path))
    return [
        Transcript(
            key,
            [
                Turn(ASSISTANT, t.content, name) if t.role == "model" else Turn(t.role, t.content)
                for t in turns
            ],
        )
        for key, turns in validated(_RELEASED, records[0]).items()
    ]


def _dailydialog(path: Path, text: str) -> Iterator[Transcript]:
    """A dialogue's id is its number among the lines that are not empty."""
    lines = ((number, line) for number, line in enumerate(text.split("\n"), 1) if line.strip())
    for count, (number, line) in enumerate(lines, 1):
        *turns, rest = map(str.strip, re.split(_END_OF_TURN, line, flags=re.IGNORECASE))
        if not turns:
            raise CotrialError(
                f"{path}, line {number}: there is no {_END_OF_TURN}. Each line is one dialogue, "
                f"with {_END_OF_TURN} after every turn."
            )
        if rest:
            turns.append(rest)
        yield Transcript(str(count), [Turn("ab"[i % 2], turn) for i, turn in enumerate(turns)])


def _table(path: Path) -> Iterator[Transcript]:
    """Rows are in the order of speaking, unless a column `turn` numbers them."""
    dialogues: dict[str, list[Record]] = {}
    for record in read_table(path, ("dialogue", "speaker", "text"), limit=MAX_TURNS):
        for name in ("dialogue", "speaker"):
            if record[name] in NOTHING:
                raise record.error(
                    f"the {name} is {record[name] or 'empty'}. Name it on every row."
                )
        if "turn" in record.cells and record.number("turn") is None:
            raise record.error("the turn is empty. Number every row, or remove the column.")
        dialogues.setdefault(normalize("NFKC", record["dialogue"]), []).append(record)
    for name, records in dialogues.items():
        records.sort(key=lambda record: record.number("turn") or 0)
        yield Transcript(name, [Turn(_speaker(r["speaker"]), r["text"]) for r in records])


def _chats(records: list[Located]) -> Iterator[Transcript]:
    for number, record in enumerate(records, 1):
        chat, turns = validated(_CHAT, record), []
        for message in chat.messages:
            if (text := message.said()) is not None:
                model = chat.model if message.role == ASSISTANT else None
                turns.append(Turn(message.role, text, model))
        yield Transcript(chat.id or str(number), turns)


def _convokit(records: list[Located]) -> Iterator[Transcript]:
    """Replies give the order, since some corpora list utterances backwards. Else time does."""
    conversations: dict[str, list[_Utterance]] = {}
    for record in records:
        utterance = validated(_UTTERANCE, record)
        conversations.setdefault(utterance.conversation, []).append(utterance)
    for name, utterances in conversations.items():
        ids = {utterance.id for utterance in utterances}
        replies = {u.reply_to if u.reply_to in ids else None: u for u in utterances}
        if len(replies) > 1:
            ordered, previous = [], None
            while previous in replies:
                ordered.append(replies.pop(previous))
                previous = ordered[-1].id
        elif {type(u.timestamp) for u in utterances} in ({float}, {str}):
            ordered = sorted(utterances, key=attrgetter("timestamp"))
        else:
            ordered = utterances
        turns = [Turn(_speaker(u.speaker), collapsed(u.text)) for u in ordered]
        yield Transcript(
            name, turns, "replies that branch" if len(turns) < len(utterances) else None
        )


def _attributed(transcript: Transcript, responder: Kind | None, speaker: str | None) -> Transcript:
    """Mark which turns a model wrote."""
    speakers = list(dict.fromkeys(turn.speaker for turn in transcript.turns))
    if responder is None:
        machine = ASSISTANT
    else:
        machine = responding_speaker(speakers, speaker) if responder == "model" else ""
    turns = [
        turn._replace(model=_model_name(turn.model) if turn.speaker == machine else None)
        for turn in transcript.turns
    ]
    return replace(transcript, turns=turns)


def _model_name(name: str | None) -> str:
    return ASSISTANT if not name or name == HUMAN else name


def _refuse_excess(path: Path, transcripts: list[Transcript]) -> None:
    if sum(len(transcript.turns) for transcript in transcripts) > MAX_TURNS:
        raise CotrialError(f"{path} has more than {MAX_TURNS:,} turns. Use a sample of it.")
    for name, count in Counter(transcript.id for transcript in transcripts).items():
        if count > 1:
            raise CotrialError(
                f"{path} has {count} dialogues with the id {quoted(name)}. Keep one."
            )
    for transcript in transcripts:
        if any(len(turn.text) > MAX_TURN_CHARACTERS for turn in transcript.turns):
            raise CotrialError(
                f"{path}: dialogue {quoted(transcript.id)} has a turn of more than "
                f"{MAX_TURN_CHARACTERS:,} characters. Shorten it, or remove the dialogue."
            )
