"""Trials as a model reads them: text first, then token ids."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from itertools import islice
from typing import Any, NamedTuple

from cotrial.errors import CotrialError
from cotrial.model_eval.catalog import Checkpoint
from cotrial.stimuli.paradigms.base import BLANK
from cotrial.stimuli.settings import Wording

_TODAY = re.compile(r"""strftime_now\s*\(\s*(["'])([^"']*)\1\s*\)""")
_DATE = date(2024, 7, 26)


class Turn(NamedTuple):
    """A finished trial in the history. `ending` is shown after the answer, if it is given."""

    text: str
    answer: str
    ending: str | None = None


@dataclass(frozen=True)
class Prompt:
    context: str
    options: tuple[str, ...]  # Continuations, each with any space that leads it.


@dataclass(frozen=True)
class Query:
    context: list[int]
    options: list[list[int]]


def continuation_prompt(context: str, options: Sequence[str]) -> Prompt:
    """A space at the end of the context belongs to the next word's first token."""
    trimmed = context.rstrip(" ")
    return Prompt(trimmed, tuple(context[len(trimmed) :] + option for option in options))


class Prompter:
    def __init__(self, tokenizer: Any, checkpoint: Checkpoint, wording: Wording) -> None:
        self.tokenizer, self.name, self.wording = tokenizer, checkpoint.name, wording
        self.chat = checkpoint.format == "chat"
        if self.chat and not tokenizer.chat_template:
            raise CotrialError(f"{self.name} has no chat template. Run it with --format plain.")
        self._template = self._undated_template() if self.chat else ""
        # A chat template writes its own opening tokens.
        self._opening = [] if self.chat else self._opening_ids()
        self._reply_lead = self._chat_reply_lead() if self.chat else ""

    def prompt(self, history: Sequence[Turn], text: str, options: Sequence[str]) -> Prompt:
        render = self._chat if self.chat else self._plain
        return continuation_prompt(render(history, text), options)

    def encode(self, prompts: Sequence[Prompt]) -> list[Query]:
        """Each option is tokenized together with its context, as the model met such text."""
        texts = [p.context + option for p in prompts for option in ("", *p.options)]
        encoded = iter(self._ids(texts))
        queries = []
        for prompt in prompts:
            context, *wholes = islice(encoded, 1 + len(prompt.options))
            for option, whole in zip(prompt.options, wholes, strict=True):
                if whole[: len(context)] != context or len(whole) == len(context):
                    raise CotrialError(
                        f"For {self.name}, one token spans the join of {prompt.context[-20:]!r} "
                        f"and {option!r}, so the answer has no probability of its own. "
                        "Put a space before {answer} in the prompt."
                    )
            options = [whole[len(context) :] for whole in wholes]
            queries.append(Query(self._opening + context, options))
        return queries

    def refuse_special_tokens(self, texts: set[str]) -> None:
        """A stimulus must not be able to end a turn or the text."""
        for token in self.tokenizer.all_special_tokens:
            if found := next((text for text in texts if token in text), None):
                raise CotrialError(f"'{found}' holds a control token of {self.name}. Remove it.")

    def _ids(self, texts: list[str]) -> list[list[int]]:
        encoding = self.tokenizer(
            texts, add_special_tokens=False, return_attention_mask=False, verbose=False
        )
        ids: list[list[int]] = encoding["input_ids"]
        return ids

    def _opening_ids(self) -> list[int]:
        """What the tokenizer puts before a text (a BOS), without what it puts after (an EOS)."""
        wrapped: list[int] = self.tokenizer("a")["input_ids"]
        return wrapped[: wrapped.index(self._ids(["a"])[0][0])]

    def _plain(self, history: Sequence[Turn], text: str) -> str:
        blocks = [self.wording.instruction] if self.wording.instruction else []
        for turn in history:
            block = _filled(self.wording.plain, turn.text, turn.answer)
            blocks.append("\n".join([block, *self._ending(turn)]))
        question = self.wording.plain.partition("{answer}")[0]
        return "\n\n".join([*blocks, _filled(question, text)])

    def _chat(self, history: Sequence[Turn], text: str) -> str:
        """The instruction opens the first user turn, since some templates have no system role."""
        before = [self.wording.instruction] if self.wording.instruction else []
        contents = []
        for turn in history:
            contents += ["\n\n".join([*before, _filled(self.wording.chat, turn.text)]), turn.answer]
            before = self._ending(turn)
        contents.append("\n\n".join([*before, _filled(self.wording.chat, text)]))
        return self._templated(contents) + self._reply_lead

    def _ending(self, turn: Turn) -> list[str]:
        return [] if turn.ending is None else [self.wording.ending.format(answer=turn.ending)]

    def _templated(self, contents: list[str]) -> str:
        """The user and the assistant speak in turns; after the user, a reply is opened."""
        messages = [
            {"role": "assistant" if index % 2 else "user", "content": content}
            for index, content in enumerate(contents)
        ]
        text: str = self.tokenizer.apply_chat_template(
            messages,
            chat_template=self._template,
            tokenize=False,
            add_generation_prompt=len(contents) % 2 == 1,
            enable_thinking=False,
        )
        return text

    def _undated_template(self) -> str:
        """Some templates print today's date, which would change the scores overnight."""
        template = _TODAY.sub(
            lambda call: call[1] + _DATE.strftime(call[2]) + call[1],
            self.tokenizer.get_chat_template(),
        )
        if re.search(r"strftime_now\s*\(", template):
            raise CotrialError(
                f"The chat template of {self.name} reads the clock. Use --format plain."
            )
        return template

    def _chat_reply_lead(self) -> str:
        """The space, if any, that the template puts between an opened reply and its text."""
        opened, answered = self._templated(["Question"]), self._templated(["Question", "Reply"])
        return " " if answered.startswith(opened + " Reply") else ""


def _filled(template: str, text: str, answer: str = "") -> str:
    return template.format(text=text, stem=text.partition(BLANK)[0].rstrip(), answer=answer)
