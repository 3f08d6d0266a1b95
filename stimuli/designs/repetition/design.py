"""Repetition priming, as a design."""

from collections.abc import Iterator
from functools import cached_property
from typing import ClassVar

from cotrial.provenance import content_hash
from cotrial.responses import Layout
from cotrial.stimuli.designs.base import Design, Finding
from cotrial.stimuli.designs.repetition import simulation
from cotrial.stimuli.designs.repetition.audit import audit
from cotrial.stimuli.designs.repetition.layouts import build_schedule
from cotrial.stimuli.designs.repetition.targets import read_items
from cotrial.stimuli.designs.repetition.upgrades import items_as_frozen, upgrade_notes
from cotrial.stimuli.items import Item
from cotrial.stimuli.schedule import Schedule
from cotrial.stimuli.simulation import Respondent

MEANINGS = {
    "exposure": "Which presentation of a target this is, from 1. A control has its repeat's",
    "lag": "Trials between the presentations of a target. A control has its repeat's",
}


class Repetition(Design):
    name = "repetition"
    layouts = ("blocked", "interleaved")
    topic = "Repetition priming"
    debrief = (
        "You may have noticed that some words came back several times. We did not say so in "
        "advance, because expecting repeats changes how people respond.",
        "People tend to recognise a word faster, and to think of it more readily, if they have met "
        "it a short while before. This is called repetition priming. We are studying how it grows "
        "with each repeat and fades with time, and whether language models that are given the very "
        "same trials behave in the same way.",
        "Please do not describe the repeats to others who may take part. If you have questions, "
        "contact {contact}.",
    )
    meanings: ClassVar[dict[str, str]] = MEANINGS

    @cached_property
    def items(self) -> list[Item]:
        if self.paradigm.name in self.settings.paradigms:
            return read_items(self.paradigm, self.records)
        return items_as_frozen(self.paradigm, self.records, self._is_frozen)

    def key(self) -> str:
        return self._key(self.items)

    def build(self, layout: Layout) -> Schedule:
        return build_schedule(self.paradigm, self.items, layout, self.settings.seed)

    def audit(self, schedule: Schedule) -> list[Finding]:
        return audit(schedule, self.paradigm, self.items)

    def respondent(self, seed: int) -> Respondent:
        return simulation.respondent(self.paradigm.name, self.items, self.settings.simulation, seed)

    def notes(self) -> Iterator[str]:
        yield from upgrade_notes(self.paradigm, self.records, self.items)
        normed = any(any(item.normed_answers) for item in self.items)
        if not (self.paradigm.is_choice or normed):
            yield (
                f"{self.paradigm.file} has no normed answers, so contamination was checked in the "
                "frames' text and endings only."
            )

    def _key(self, items: list[Item]) -> str:
        own, seed = self.paradigm.design, self.settings.seed
        shown = sorted((item.name, item.role, item.answer, item.texts) for item in items)
        return content_hash([seed, own.lags, own.exposures, own.max_episode_trials, shown])

    def _is_frozen(self, items: list[Item]) -> bool:
        key = self._key(items)
        return any(self.frozen_path(layout, key).exists() for layout in self.layouts)
