"""Cloze completion: which word ends this sentence?

An agent completes a frame with one word. In repetition priming it then reads the frame with "one
possible ending": the target. The target fits the frames of later trials too, and priming makes
people produce it more often and sooner, and models give it more probability. In a Latin square no
ending is shown, and a frame needs no target, so the task gives cloze norms.
"""

import re
from collections.abc import Sequence

from cotrial.stimuli.items import Item, read_role, read_stimulus
from cotrial.stimuli.near_misses import is_near_miss
from cotrial.stimuli.paradigms.base import BLANK, Measure, Paradigm
from cotrial.stimuli.settings import Check, Settings, Wording
from cotrial.tables import Record
from cotrial.text import bare, folded, is_word, quoted


class Cloze(Paradigm):
    name = "cloze"
    title = "Cloze completion"
    response_kind = "text"
    file = "frames.csv"
    columns: tuple[str, ...] = ("frame", "target")
    human_measures = (
        Measure("production", "correct", "Target production", "log-odds", binary=True),
        Measure("rt_ms", "rt_ms", "Time to submit", "ms", sign=-1, correct_only=True),
        Measure("first_key_ms", "first_key_ms", "Time to first key", "ms", -1, correct_only=True),
    )
    model_measure = Measure("logprob", "logprob", "Log-probability", "nats")
    typical_rt_ms = 5000
    fresh_texts = True

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        if not self.shows_endings:
            self.columns = ("frame",)

    def default_wording(self) -> Wording:
        return Wording(
            instruction="Complete each sentence with one word.",
            plain="{stem} {answer}.",
            chat="{text}",
        )

    def other_wordings(self) -> dict[str, Wording]:
        return {
            "labelled": Wording(
                instruction="Give the missing word of each sentence.",
                plain="Sentence: {text}\nWord: {answer}",
                chat="Sentence: {text}",
            ),
            "question": Wording(
                instruction="Answer each question with one word.",
                plain="{stem} what? {answer}",
                chat="{stem} what?",
            ),
        }

    def default_instructions(self) -> list[str]:
        ending = " After each sentence you will see one possible ending: please read it."
        return [
            "You will see sentences that lack their last word. "
            "Type the first word that comes to mind and fits, then press Enter.",
            f"There are no wrong answers.{ending if self.shows_endings else ''}",
        ]

    def checks(self) -> list[Check]:
        right = "The first word that comes to mind and fits"
        options = ("The most unusual word that I can think of", "The whole sentence", right)
        return [Check(text="What will you type for each sentence?", options=options, answer=right)]

    def items(self, records: Sequence[Record]) -> list[Item]:
        lines: dict[str, int] = {}
        items = []
        for record in records:
            items.append(item := _item(record, needs_target=self.shows_endings))
            frame = folded(item.texts[0], self.language)
            if (first := lines.setdefault(frame, record.line)) != record.line:
                raise record.error(f"this frame is already on line {first}. Keep one of them.")
        return items

    def mark(self, response: str, answer: str) -> dict[str, int]:
        """An exact match is correct. An inflection or a slip is a near miss, marked apart."""
        if not answer:
            return {}
        given, wanted = bare(response, self.language), bare(answer, self.language)
        exact = given == wanted
        return {"correct": int(exact), "near_miss": int(not exact and is_near_miss(given, wanted))}


def _item(record: Record, needs_target: bool) -> Item:
    frame = re.sub("_+", BLANK, read_stimulus(record, "frame"))
    if not re.fullmatch(rf"[^_]+{BLANK}\W*", frame):
        raise record.error(f"a frame needs one blank ({BLANK}), in the place of its last word.")
    target = read_stimulus(record, "target") if needs_target else record.optional("target")
    if target and not is_word(target):
        raise record.error(f"the target {quoted(target)} must be one word, of letters only.")
    answers = tuple(filter(None, map(str.strip, record.optional("answers").split("|"))))
    role, norms = read_role(record), (record.optional("cloze"),)
    return Item(target or frame, role, target, (frame,), normed_answers=(answers,), norms=norms)
