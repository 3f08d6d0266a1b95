"""The grammar rules of each turn, and which of them are eligible.

A rule is one node of a tree with its children, as in NP → DT NN. It is eligible if it has more
than one child and occurs more than once in the corpus's human turns, so no model can change what
is measured.
"""

import re
from collections import Counter
from collections.abc import Iterable, Mapping

from cotrial.errors import CotrialError
from cotrial.stimuli.dialogues.corpus import collapsed
from cotrial.stimuli.dialogues.trees import Constituent, Parse, Syntax, read_syntax
from cotrial.text import letters_and_digits

Rules = dict[int, set[str]]  # A turn's eligible rules, each with the phrases that it spans.

_ABSENT = Parse(problem="no tree in the file")
_BRACKETS = re.compile("-[LR][RCS]B-")


def rule_of(constituent: Constituent) -> str:
    return f"{constituent.label} → {' '.join(constituent.children)}"


def phrase_of(syntax: Syntax, constituent: Constituent) -> str:
    """Its letters and digits alone, so that `I ’ m here .` and `I'm here!` are the same."""
    words = "".join(syntax.words[constituent.start : constituent.end])
    return letters_and_digits(_BRACKETS.sub("", words))


class Grammar:
    def __init__(self, human_turns: Iterable[str], parses: Mapping[str, Parse]) -> None:
        self._parses = parses
        self._rules: dict[str, Rules | None] = {}
        branching: Counter[str] = Counter()
        unary: set[tuple[str, str, bool]] = set()
        for syntax in filter(None, map(self.syntax, human_turns)):
            unary.update((t, w, True) for t, w in zip(syntax.tags, syntax.words, strict=True))
            for each in syntax.constituents:
                if len(each.children) > 1:
                    branching[rule_of(each)] += 1
                else:
                    unary.add((each.label, each.children[0], False))
        self.type_count = len(branching) + len(unary)  # Words' rules too, as the paper counts.
        self.names = sorted(rule for rule, count in branching.items() if count > 1)
        self.frequencies = [branching[rule] for rule in self.names]
        self._numbers = {rule: number for number, rule in enumerate(self.names)}

    def problem(self, text: str) -> str | None:
        """Why a turn has no trees. A blank turn needs none."""
        text = collapsed(text)
        return self._parses.get(text, _ABSENT).problem if text else None

    def syntax(self, text: str) -> Syntax | None:
        if self.problem(text):
            return None
        try:
            return read_syntax(self._parses[collapsed(text)].trees if text.strip() else ())
        except ValueError as error:
            raise CotrialError(
                f"This is not a tree in Penn brackets: {str(error)[:200]}. Every word needs a tag, "
                "as in (NN dog), and brackets among the words are written -LRB- and -RRB-."
            ) from None

    def rules(self, text: str) -> Rules | None:
        """None, and not an empty set, for a turn that could not be parsed."""
        if text not in self._rules:
            self._rules[text] = None
            if syntax := self.syntax(text):
                found: Rules = {}
                for each in syntax.constituents:
                    if (number := self._numbers.get(rule_of(each))) is not None:
                        found.setdefault(number, set()).add(phrase_of(syntax, each))
                self._rules[text] = found
        return self._rules[text]
