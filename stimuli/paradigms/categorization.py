"""Semantic categorization: is this word living or nonliving?

One word is shown at a time, and each target comes back after a fixed number of other words.
People press one of two keys, and priming makes them faster and more accurate. A model's margin
is log P(right label) − log P(wrong label), and priming widens it.
"""

from collections.abc import Sequence
from functools import partial

from cotrial.errors import suggestion
from cotrial.stimuli.items import Item, read_role, read_stimulus
from cotrial.stimuli.paradigms.base import ACCURACY, MARGIN, RESPONSE_TIME, Paradigm
from cotrial.stimuli.settings import Check, Settings, Wording
from cotrial.tables import Record
from cotrial.text import folded, letters_and_digits, quoted


class Categorization(Paradigm):
    name = "categorization"
    title = "Categorization"
    response_kind = "choice"
    file = "words.csv"
    columns = ("word", "category")
    human_measures = (RESPONSE_TIME, ACCURACY)
    model_measure = MARGIN
    typical_rt_ms = 700

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self.options = settings.categorization.categories
        self.keys = settings.categorization.keys
        self.question = settings.categorization.question.strip()

    def _asked(self, instruction: str) -> str:
        return f"{self.question} {instruction}" if self.question else instruction

    def default_wording(self) -> Wording:
        return Wording(
            instruction=self._asked(f"Classify each word as {' or '.join(self.options)}."),
            plain="{text}: {answer}",
            chat="Classify: {text}",
        )

    def other_wordings(self) -> dict[str, Wording]:
        either = " or ".join(self.options)
        decide = "Label each word" if self.question else "Decide whether each word names something"
        return {
            "labelled": Wording(
                instruction=self._asked(f"{decide} {either}."),
                plain="Word: {text}\nAnswer: {answer}",
                chat="Word: {text}",
            ),
            "question": Wording(
                instruction=self._asked(f"Answer each question with {either}."),
                plain="What is {text}? {answer}",
                chat="What is {text}?",
            ),
        }

    def default_instructions(self) -> list[str]:
        kind = f"Decide which kind of thing it names: {' or '.join(self.options)}."
        return [
            f"You will see one word at a time. {self.question or kind}",
            "Rest your index fingers on the two keys below. "
            "Answer as quickly as you can without making mistakes.",
        ]

    def checks(self) -> list[Check]:
        either = " or ".join(self.options)
        if self.question:  # Which may well be about liking or spelling.
            right = f"Which answer fits it ({either}), quickly and accurately"
            options = ("Which colour it is shown in", right, "Where on the screen it is")
        else:
            right = f"Its kind ({either}), quickly and accurately"
            options = ("Whether I like it", right, "Whether it is spelled correctly")
        return [Check(text="What will you decide about each word?", options=options, answer=right)]

    def items(self, records: Sequence[Record]) -> list[Item]:
        lines: dict[str, int] = {}
        items = []
        for record in records:
            word = read_stimulus(record, "word")
            if (first := lines.setdefault(folded(word, self.language), record.line)) != record.line:
                raise record.error(f"{quoted(word)} is already on line {first}. Keep one of them.")
            category = self._category(record["category"])
            if category is None:
                raise record.error(
                    f"the category is {quoted(record['category'])}. "
                    f"{suggestion(record['category'], self.options)} "
                    "A study has exactly two `categories`."
                )
            frequency = record.number("frequency")
            items.append(Item(word, read_role(record), category, (word,), category, frequency))
        return items

    def _category(self, written: str) -> str | None:
        """`Non-living` and `non living` are `nonliving`, and `GROSS` is `groß`. But `>5` is not
        `<5`: the strictest comparison that finds one category counts."""
        small = partial(folded, language=self.language)
        for spelling in (str, small, letters_and_digits, lambda t: letters_and_digits(t.upper())):
            found = [option for option in self.options if spelling(option) == spelling(written)]
            if len(found) == 1:
                return found[0]
        return None

    @staticmethod
    def implied_design(records: Sequence[Record]) -> dict[str, object]:
        written = [folded(record.optional("category")) for record in records]
        found = {letters_and_digits(category): category for category in written}
        if len(found) < 2:  # They differ in a sign alone.
            found = {category: category for category in written}
        other = len(found) == 2 and found.keys().isdisjoint(["", "living", "nonliving"])
        return {"categories": list(found.values())} if other else {}
