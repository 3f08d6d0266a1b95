"""lme4's formula language, parsed into terms. No part of a formula is ever run as code."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice

from cotrial.errors import FitError, suggestion

FACTOR_FUNCTIONS = {"factor", "as.factor"}
FUNCTIONS = (*sorted(FACTOR_FUNCTIONS), "scale", "log", "log2", "log10", "log1p", "sqrt", "I")
MAX_LENGTH, MAX_TERMS, MAX_DEPTH = 5000, 500, 20

_NAME = r"(?:[^\W\d_]|\.[^\W\d])[\w.]*"
_TOKEN = re.compile(rf"`[^`]+`|{_NAME}|\d+|\|\||\S")


@dataclass(frozen=True)
class Variable:
    """A column, and the functions that are applied to it, innermost first."""

    label: str  # As R prints it.
    column: str
    functions: tuple[str | int, ...] = ()  # A whole number is a power.


Term = frozenset[Variable]  # An interaction of its variables.


@dataclass(frozen=True)
class Terms:
    """In R's order: main effects first, and an interaction's variables as they first appeared."""

    intercept: bool
    terms: tuple[tuple[Variable, ...], ...]

    def variables(self) -> list[Variable]:
        return list(dict.fromkeys(variable for term in self.terms for variable in term))


@dataclass(frozen=True)
class RandomTerm:
    """`(effects | group)`. Its effects are correlated: `||` is parsed into several of these."""

    effects: Terms
    group: tuple[Variable, ...]


@dataclass(frozen=True)
class Formula:
    response: Variable
    fixed: Terms
    random: tuple[RandomTerm, ...]

    def measured(self) -> list[Variable]:
        """The variables whose values matter, unlike those that only tell groups apart."""
        slopes = [variable for term in self.random for variable in term.effects.variables()]
        return list(dict.fromkeys([self.response, *self.fixed.variables(), *slopes]))

    def variables(self) -> list[Variable]:
        return self.measured() + [variable for term in self.random for variable in term.group]

    def columns(self) -> list[str]:
        return list(dict.fromkeys(variable.column for variable in self.variables()))


def parse(text: str) -> Formula:
    if len(text) > MAX_LENGTH:
        raise FitError(f"The formula is longer than the limit of {MAX_LENGTH:,} characters.")
    return _Parser(text).formula()


@dataclass(frozen=True)
class _Sum:
    terms: tuple[Term, ...] = ()
    intercept: bool | None = None  # None where neither 0 nor 1 was written.
    random: tuple[RandomTerm, ...] = ()


def _distinct(terms: Iterable[Term]) -> tuple[Term, ...]:
    distinct = tuple(islice(dict.fromkeys(terms), MAX_TERMS + 1))
    if len(distinct) > MAX_TERMS:
        raise FitError(f"The formula expands to more than the limit of {MAX_TERMS} terms.")
    return distinct


def _crossed(left: Iterable[Term], right: tuple[Term, ...]) -> tuple[Term, ...]:
    return _distinct(one | other for one in left for other in right)


class _Parser:
    """Recursive descent, from the loosest operator to the tightest: + −, then * /, then :, ^."""

    def __init__(self, text: str) -> None:
        self.tokens = _TOKEN.findall(text)[::-1]
        self.seen: list[Variable] = []
        self.depth = 0

    def formula(self) -> Formula:
        response = self._variable()
        self._expect("~")
        total = self._sum()
        if self.tokens:
            raise self._unexpected("+ and another term")
        if not total.random:
            raise FitError("The formula has no random effects. Add one, such as (1 | participant).")
        if any(response in term for term in total.terms):
            raise FitError(f"{response.label} is on both sides of the formula. Remove it from one.")
        return Formula(response, self._ordered(total), tuple(dict.fromkeys(total.random)))

    def _sum(self) -> _Sum:
        total, sign = _Sum(), self._take("+", "-") or "+"
        while sign:
            part = self._product()
            if sign == "+":
                terms = _distinct(total.terms + part.terms)
            elif part.random:
                raise FitError("A random effect cannot be subtracted. Leave it out instead.")
            else:
                terms = tuple(term for term in total.terms if term not in part.terms)
            written = part.intercept is not None
            intercept = part.intercept == (sign == "+") if written else total.intercept
            total = _Sum(terms, intercept, total.random + part.random)
            sign = self._take("+", "-")
        return total

    def _product(self) -> _Sum:
        total = self._interaction()
        while operator := self._take("*", "/"):
            left, right = self._plain(total), self._plain(self._interaction())
            if operator == "*":
                total = _Sum(_distinct(left + right + _crossed(left, right)))
            else:
                total = _Sum(_distinct(left + _crossed([Term().union(*left)], right)))
        return total

    def _interaction(self) -> _Sum:
        total = self._power()
        while self._take(":"):
            total = _Sum(_crossed(self._plain(total), self._plain(self._power())))
        return total

    def _power(self) -> _Sum:
        total = self._atom()
        if self._take("^"):
            terms = base = self._plain(total)
            for _ in range(self._exponent() - 1):
                terms = _crossed(base, terms)
            total = _Sum(terms)
        return total

    def _atom(self) -> _Sum:
        if constant := self._take("0", "1"):
            return _Sum(intercept=constant == "1")
        if not self._take("("):
            self.seen.append(variable := self._variable())
            return _Sum((Term({variable}),))
        outer = len(self.seen)
        self._deeper(1)
        inner = self._sum()
        if bar := self._take("|", "||"):
            # Each side of a bar names its interactions by its own order of appearance.
            effects = self._ordered(inner, outer)
            del self.seen[outer:]
            grouping = self._product()
            if inner.random:
                raise FitError("One random effect is inside another. Join them with +.")
            groups = self._ordered(_Sum(self._plain(grouping)), outer).terms
            del self.seen[outer:]
            inner = _Sum(random=_random_terms(effects, groups, correlated=bar == "|"))
        self._expect(")")
        self._deeper(-1)
        return inner

    def _variable(self) -> Variable:
        if not self.tokens or not re.fullmatch(rf"`[^`]+`|{_NAME}", self.tokens[-1]):
            raise self._unexpected("the name of a column")
        name = self.tokens.pop().strip("`")
        if not self._take("("):
            return Variable(name if re.fullmatch(_NAME, name) else f"`{name}`", name)
        if name == "cbind":
            raise FitError("Counts in cbind() are not read. Give one row for each trial, 0 or 1.")
        if name not in FUNCTIONS:
            raise FitError(
                f"A formula cannot call {name}(). {suggestion(name, FUNCTIONS)} "
                "For anything else, add a column to the table."
            )
        self._deeper(1)
        inner = self._variable()
        if name == "I":
            self._expect("^")
            power = self._exponent()
            variable = Variable(
                f"I({inner.label}^{power})", inner.column, (*inner.functions, power)
            )
        else:
            variable = Variable(f"{name}({inner.label})", inner.column, (*inner.functions, name))
        self._expect(")")
        self._deeper(-1)
        return variable

    def _exponent(self) -> int:
        if power := self._take(*"123456789"):
            return int(power)
        raise self._unexpected("a power from 1 to 9")

    def _ordered(self, total: _Sum, since: int = 0) -> Terms:
        order = self.seen[since:]
        terms = (tuple(sorted(term, key=order.index)) for term in sorted(total.terms, key=len))
        return Terms(total.intercept is not False, tuple(terms))

    def _plain(self, part: _Sum) -> tuple[Term, ...]:
        if part.random or part.intercept is not None:
            raise FitError(
                "Only columns can be crossed, nested or grouped by: not 0, 1 or (… | …)."
            )
        return part.terms

    def _deeper(self, step: int) -> None:
        self.depth += step
        if self.depth > MAX_DEPTH:
            raise FitError(f"The formula nests deeper than the limit of {MAX_DEPTH} brackets.")

    def _take(self, *wanted: str) -> str:
        return self.tokens.pop() if self.tokens and self.tokens[-1] in wanted else ""

    def _expect(self, token: str) -> None:
        if not self._take(token):
            raise self._unexpected(f"'{token}'")

    def _unexpected(self, expected: str) -> FitError:
        found = f"has '{self.tokens[-1]}'" if self.tokens else "ends"
        return FitError(
            f"The formula {found} where {expected} should be. "
            "It should look like: rt ~ exposure * lag + (1 | participant)"
        )


def _random_terms(
    effects: Terms, groups: Iterable[tuple[Variable, ...]], correlated: bool
) -> tuple[RandomTerm, ...]:
    """`(1 + x || a/b)` is `(1 | a) + (0 + x | a) + (1 | a:b) + (0 + x | a:b)`."""
    if not effects.intercept and not effects.terms:
        raise FitError("A random effect has nothing before its bar. Write (1 | group).")
    parts = [effects]
    if not correlated:
        parts = [Terms(True, ())] * effects.intercept + [Terms(False, (t,)) for t in effects.terms]
    return tuple(RandomTerm(part, group) for group in groups for part in parts)
