"""lme4's formula language, parsed into terms. No part of a formula is ever run as code."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import islice

from cotrial.analysis.mixed.expressions import (
    FACTOR_FUNCTIONS,
    Call,
    ColumnName,
    Constant,
    ExpressionParser,
    Variable,
    columns_of,
    parts,
)
from cotrial.errors import FitError

MAX_LENGTH, MAX_TERMS = 5000, 500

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
    """`(effects | group)`. As in lme4, `||` is parsed into one of these for each term."""

    effects: Terms
    group: tuple[Variable, ...]
    is_diagonal: bool = False  # `diag(effects | group)`: no two columns are correlated.


@dataclass(frozen=True)
class Formula:
    response: Variable
    fixed: Terms
    random: tuple[RandomTerm, ...]

    def predictors(self, random: bool) -> "Formula":
        """Without the outcome's columns, and perhaps the random terms: what a prediction needs."""
        return Formula(Constant("0", 0.0), self.fixed, self.random if random else ())

    def measured(self) -> list[Variable]:
        """The variables whose values matter, unlike those that only tell groups apart."""
        slopes = [variable for term in self.random for variable in term.effects.variables()]
        return list(dict.fromkeys([self.response, *self.fixed.variables(), *slopes]))

    def variables(self) -> list[Variable]:
        return self.measured() + [variable for term in self.random for variable in term.group]

    def columns(self) -> list[str]:
        return columns_of(*self.variables())

    def measured_columns(self) -> list[str]:
        return columns_of(*self.measured())

    def factor_columns(self) -> list[str]:
        """Those that the formula itself declares to be factors, as in `factor(lag)`."""
        calls = [p for each in self.variables() for p in parts(each) if isinstance(p, Call)]
        operands = [call.operands[0] for call in calls if call.function in FACTOR_FUNCTIONS]
        return [operand.name for operand in operands if isinstance(operand, ColumnName)]


@lru_cache  # A report fits the same few formulas many times.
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


class _Parser(ExpressionParser):
    """Recursive descent, from the loosest operator to the tightest: + −, then * /, then :, ^."""

    def __init__(self, text: str) -> None:
        super().__init__(text)
        self.seen: list[Variable] = []

    def formula(self) -> Formula:
        response = self.outcome()
        self.expect("~")
        total = self._sum()
        if self.tokens:
            raise self.unexpected("+ and another term")
        if not total.random:
            raise FitError("The formula has no random effects. Add one, such as (1 | participant).")
        if any(response in term for term in total.terms):
            raise FitError(f"{response.label} is on both sides of the formula. Remove it from one.")
        return Formula(response, self._ordered(total), tuple(dict.fromkeys(total.random)))

    def _sum(self) -> _Sum:
        total, sign = _Sum(), self.take("+", "-") or "+"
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
            sign = self.take("+", "-")
        return total

    def _product(self) -> _Sum:
        total = self._interaction()
        while operator := self.take("*", "/"):
            left, right = self._plain(total), self._plain(self._interaction())
            if operator == "*":
                total = _Sum(_distinct(left + right + _crossed(left, right)))
            else:
                total = _Sum(_distinct(left + _crossed([Term().union(*left)], right)))
        return total

    def _interaction(self) -> _Sum:
        total = self._power()
        while self.take(":"):
            total = _Sum(_crossed(self._plain(total), self._plain(self._power())))
        return total

    def _power(self) -> _Sum:
        total = self._atom()
        if self.take("^"):
            terms = base = self._plain(total)
            for _ in range(self._exponent() - 1):
                terms = _crossed(base, terms)
            total = _Sum(terms)
        return total

    def _atom(self) -> _Sum:
        if constant := self.take("0", "1"):
            return _Sum(intercept=constant == "1")
        is_diagonal = self.tokens[-2:] == ["(", "diag"] and self.take("diag")
        if not self.take("("):
            self.seen.append(variable := self.variable())
            return _Sum((Term({variable}),))
        with self.nested():
            inner = self._bracketed()
        if is_diagonal and (inner.terms or inner.intercept is not None):
            raise FitError("diag() takes one random effect, as in diag(1 + a * b | participant).")
        self.expect(")")
        if is_diagonal:
            return _Sum(random=tuple(replace(term, is_diagonal=True) for term in inner.random))
        return inner

    def _bracketed(self) -> _Sum:
        outer = len(self.seen)
        inner = self._sum()
        if not (bar := self.take("|", "||")):
            return inner
        # Each side of a bar names its interactions by its own order of appearance.
        effects = self._ordered(inner, outer)
        del self.seen[outer:]
        grouping = self._product()
        if inner.random:
            raise FitError("One random effect is inside another. Join them with +.")
        groups = self._ordered(_Sum(self._plain(grouping)), outer).terms
        del self.seen[outer:]
        return _Sum(random=_random_terms(effects, groups, correlated=bar == "|"))

    def _exponent(self) -> int:
        if power := self.take(*"123456789"):
            return int(power)
        raise self.unexpected("a power from 1 to 9")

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


def _random_terms(
    effects: Terms, groups: Iterable[tuple[Variable, ...]], correlated: bool
) -> tuple[RandomTerm, ...]:
    """`(1 + x || a/b)` is `(1 | a) + (0 + x | a) + (1 | a:b) + (0 + x | a:b)`."""
    if not effects.intercept and not effects.terms:
        raise FitError("A random effect has nothing before its bar. Write (1 | group).")
    if correlated:
        return tuple(RandomTerm(effects, group) for group in groups)
    apart = [Terms(False, (term,)) for term in effects.terms]
    if effects.intercept:
        apart.insert(0, Terms(True, ()))
    return tuple(RandomTerm(each, group) for group in groups for each in apart)
