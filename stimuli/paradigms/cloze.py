"""Cloze completion: which word ends this sentence?

An agent completes a weakly constraining frame, then reads it with "one possible ending": the
target. That reading is the exposure. The target fits the frames of later trials too, and priming
makes people produce it more often and sooner, and models give it more probability.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from cotrial.errors import CotrialError
from cotrial.stimuli.items import Item, read_role, read_stimulus
from cotrial.stimuli.near_misses import is_near_miss
from cotrial.stimuli.paradigms.base import BLANK, Measure, Paradigm
from cotrial.stimuli.settings import Check, Wording
from cotrial.tables import Record
from cotrial.text import bare, folded, is_word, quoted


class Cloze(Paradigm):
    name = "cloze"
    title = "Cloze completion"
    response_kind = "text"
    file = "frames.csv"
    columns = ("frame", "target")
    human_measures = (
        Measure("production", "correct", "Target production", "log-odds", binary=True),
        Measure("rt_ms", "rt_ms", "Time to submit", "ms", sign=-1, correct_only=True),
        Measure("first_key_ms", "first_key_ms", "Time to first key", "ms", -1, correct_only=True),
    )
    model_measure = Measure("logprob", "logprob", "Log-probability", "nats")
    typical_rt_ms = 5000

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
        return [
            "You will see sentences that lack their last word. "
            "Type the first word that comes to mind and fits, then press Enter.",
            "There are no wrong answers. After each sentence you will see one possible ending: "
            "please read it.",
        ]

    def checks(self) -> list[Check]:
        right = "The first word that comes to mind and fits"
        options = ("The most unusual word that I can think of", "The whole sentence", right)
        return [Check(text="What will you type for each sentence?", options=options, answer=right)]

    def items(self, records: Sequence[Record]) -> list[Item]:
        lines: dict[str, int] = {}
        targets: dict[str, list[Item]] = {}
        others = []
        for record in records:
            item = _item(record)
            frame = folded(item.texts[0], self.language)
            if (first := lines.setdefault(frame, record.line)) != record.line:
                raise record.error(f"this frame is already on line {first}. Keep one of them.")
            if item.role == "target":
                targets.setdefault(folded(item.name, self.language), []).append(item)
            else:
                others.append(item)
        words = [word for frames in targets.values() for word in self._words(frames)]
        return [self._joined(frames, records[0].path) for frames in words] + others

    def _words(self, frames: list[Item]) -> list[list[Item]]:
        """`Weg` and `weg` are two targets if each has all its frames, and otherwise one."""
        spellings: dict[str, list[Item]] = {}
        for frame in frames:
            spellings.setdefault(frame.name, []).append(frame)
        complete = all(len(own) >= self.design.exposures for own in spellings.values())
        return list(spellings.values()) if complete else [frames]

    def _joined(self, frames: list[Item], path: Path | str) -> Item:
        """A target with a frame for each exposure. Further frames are not used."""
        needed = self.design.exposures
        if len(frames) < needed:
            raise CotrialError(
                f"{path}: the target {quoted(frames[0].name)} needs {needed} frames, one for each "
                f"of the `exposures`, and has {len(frames)}. Add frames, or give them the role "
                "`filler`."
            )
        return replace(
            frames[0],
            texts=tuple(frame.texts[0] for frame in frames[:needed]),
            norms=tuple(frame.norms[0] for frame in frames[:needed]),
            normed_answers=tuple(frame.normed_answers[0] for frame in frames[:needed]),
        )

    @staticmethod
    def implied_design(records: Sequence[Record]) -> dict[str, object]:
        written = [record["target"] for record in records if read_role(record) == "target"]
        for targets in (map(folded, written), written):
            counts = set(Counter(targets).values())
            if len(counts) == 1 and 2 <= min(counts) <= 20:
                return {"exposures": counts.pop()}
        return {}

    def mark(self, response: str, answer: str) -> dict[str, int]:
        """An exact match is correct. An inflection or a slip is a near miss, marked apart."""
        given, wanted = bare(response, self.language), bare(answer, self.language)
        exact = given == wanted
        return {"correct": int(exact), "near_miss": int(not exact and is_near_miss(given, wanted))}


def _item(record: Record) -> Item:
    frame = re.sub("_+", BLANK, read_stimulus(record, "frame"))
    if not re.fullmatch(rf"[^_]+{BLANK}\W*", frame):
        raise record.error(f"a frame needs one blank ({BLANK}), in the place of its last word.")
    target = read_stimulus(record, "target")
    if not is_word(target):
        raise record.error(f"the target {quoted(target)} must be one word, of letters only.")
    answers = tuple(filter(None, map(str.strip, record.optional("answers").split("|"))))
    role, norms = read_role(record), (record.optional("cloze"),)
    return Item(target, role, target, (frame,), normed_answers=(answers,), norms=norms)
