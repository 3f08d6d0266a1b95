"""A formula's variables: columns, and arithmetic on them. They are parsed, and never run."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field

import numpy as np

from cotrial.errors import FitError, suggestion

MAX_DEPTH, MAX_OPERATIONS = 20, 100

# The options that may follow each function's first argument, in R's order, and what each takes.
Option = float | bool | str | tuple[str, ...]
FUNCTIONS: dict[str, dict[str, tuple[type, ...]]] = {
    **{name: {} for name in ("I", "abs", "exp", "log2", "log10", "log1p", "sqrt", "as.numeric")},
    "log": {"base": (float,)},
    "mean": {"na.rm": (bool,)},
    "sd": {"na.rm": (bool,)},
    "scale": {"center": (bool, float), "scale": (bool, float)},
    "poly": {"degree": (float,), "raw": (bool,)},
    "factor": {"levels": (tuple,), "ordered": (bool,)},
    "as.factor": {},
    "ordered": {"levels": (tuple,)},
    "relevel": {"ref": (str, float)},
    "C": {"contr": (str,)},
}
FACTOR_FUNCTIONS = {"factor", "as.factor", "ordered"}
COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")

_NAME = r"(?:[^\W\d_]|\.[^\W\d])[\w.]*"
_NUMBER = r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
_QUOTED_NAME, _TEXT = r"`[^`]+`", r""""[^"]*"|'[^']*'"""
_TOKEN = re.compile(rf"{_QUOTED_NAME}|{_TEXT}|{_NAME}|{_NUMBER}|\|\||[=!<>]=|\S")
_LOGICAL = {"TRUE": True, "FALSE": False}
_EXAMPLES = {float: "a number", bool: "TRUE or FALSE", str: "a name", tuple: 'c("low", "high")'}


@dataclass(frozen=True)
class ColumnName:
    label: str  # As R prints it.
    name: str


@dataclass(frozen=True)
class Constant:
    label: str
    value: float | bool | str


@dataclass(frozen=True)
class Call:
    """Of a function or an operator. Its label says everything, so equal labels are equal calls."""

    label: str
    function: str
    operands: tuple["Variable", ...] = field(compare=False)
    options: Mapping[str, Option] = field(default_factory=dict, compare=False)


Variable = ColumnName | Constant | Call


def parts(variable: Variable) -> Iterator[Variable]:
    """Itself, and everything inside it."""
    yield variable
    if isinstance(variable, Call):
        for operand in variable.operands:
            yield from parts(operand)


def columns_of(*variables: Variable) -> list[str]:
    found = (part for variable in variables for part in parts(variable))
    return list(dict.fromkeys(part.name for part in found if isinstance(part, ColumnName)))


class ExpressionParser:
    """Recursive descent, from the loosest operator to the tightest: comparisons, + −, * /, ^."""

    def __init__(self, text: str) -> None:
        self.tokens: list[str] = _TOKEN.findall(text)[::-1]
        self._depth = self._operations = 0

    def outcome(self) -> Variable:
        """Any arithmetic."""
        self._operations = 0
        return self._of_columns(self._comparison())

    def variable(self) -> Variable:
        """A column or a call: among a formula's terms, the operators mean something else."""
        self._operations = 0
        return self._of_columns(self._named())

    def _of_columns(self, variable: Variable) -> Variable:
        if not columns_of(variable):
            raise FitError(f"{variable.label} names no column. Put a column's name in `backticks`.")
        return variable

    def _comparison(self) -> Variable:
        left = self._addition()
        if operator := self.take(*COMPARISONS):
            return self._binary(left, operator, self._addition())
        return left

    def _addition(self) -> Variable:
        total = self._multiplication()
        while operator := self.take("+", "-"):
            total = self._binary(total, operator, self._multiplication())
        return total

    def _multiplication(self) -> Variable:
        total = self._signed()
        while operator := self.take("*", "/"):
            total = self._binary(total, operator, self._signed())
        return total

    def _signed(self) -> Variable:
        if self.take("-"):
            with self.nested():
                operand = self._signed()
            return Call(f"-{operand.label}", "negative", (operand,))
        base = self._operand()
        if not self.take("^"):
            return base
        with self.nested():
            return self._binary(base, "^", self._signed())

    def _binary(self, left: Variable, operator: str, right: Variable) -> Call:
        self._operations += 1
        if self._operations > MAX_OPERATIONS:
            raise FitError(f"A variable has more than the limit of {MAX_OPERATIONS} operations.")
        printed = operator if operator in ("/", "^") else f" {operator} "
        return Call(left.label + printed + right.label, operator, (left, right))

    def _operand(self) -> Variable:
        if constant := self._constant():
            return constant
        if not self.take("("):
            return self._named()
        with self.nested():
            inner = self._comparison()
        self.expect(")")
        return Call(f"({inner.label})", "I", (inner,))

    def _constant(self) -> Constant | None:
        if token := self._matching(_NUMBER):
            return Constant(_printed(float(token)), float(token))
        if token := self._matching(_TEXT):
            return Constant(f'"{token[1:-1]}"', token[1:-1])
        if token := self.take(*_LOGICAL):
            return Constant(token, _LOGICAL[token])
        return None

    def _named(self) -> Variable:
        if not (name := self._matching(f"{_QUOTED_NAME}|{_NAME}").strip("`")):
            raise self.unexpected("the name of a column")
        if not self.take("("):
            return ColumnName(name if re.fullmatch(_NAME, name) else f"`{name}`", name)
        if name == "cbind":
            raise FitError("Counts in cbind() are not read. Give one row for each trial, 0 or 1.")
        if name not in FUNCTIONS:
            raise FitError(
                f"A formula cannot call {name}(). {suggestion(name, FUNCTIONS)} "
                "For anything else, add a column to the table."
            )
        with self.nested():
            operand = self._comparison()
        labels = [operand.label]
        options: dict[str, Option] = {}
        while self.take(","):
            key, label, options[key] = self._option(name, given=list(options))
            labels.append(label)
        self.expect(")")
        return Call(f"{name}({', '.join(labels)})", name, (operand,), options)

    def _option(self, function: str, given: list[str]) -> tuple[str, str, Option]:
        """Its name, how it was written, and its value."""
        left = [key for key in FUNCTIONS[function] if key not in given]
        key, written = next(iter(left), ""), ""
        if self.tokens[-2:-1] == ["="]:
            key = self.tokens.pop()
            written = f"{key} {self.tokens.pop()} "
        if key not in left:
            advice = suggestion(key, left) if left else "Take it out."
            raise FitError(f"{function}() takes no further argument {key}".strip() + f". {advice}")
        label, value = self._option_value()
        if type(value) not in (kinds := FUNCTIONS[function][key]):
            wanted = " or ".join(_EXAMPLES[kind] for kind in kinds)
            raise FitError(f"In {function}(), {key} is {label}, and should be {wanted}.")
        return key, written + label, value

    def _option_value(self) -> tuple[str, Option]:
        if name := self._matching(rf"(?!TRUE$|FALSE$){_NAME}"):
            if name == "c" and self.take("("):
                return self._levels()
            return name, {"T": True, "F": False}.get(name, name)
        constant = self._signed_constant()
        if not (isinstance(constant.value, float) and self.take(":")):
            return constant.label, constant.value
        last = self._signed_constant()
        if not isinstance(last.value, float) or not 0 <= last.value - constant.value <= 1000:
            raise FitError(f"{constant.label}:{last.label} is not a rising range such as 1:7.")
        levels = np.arange(constant.value, last.value + 0.5).tolist()
        return f"{constant.label}:{last.label}", tuple(map(level_name, levels))

    def _levels(self) -> tuple[str, tuple[str, ...]]:
        levels = [self._signed_constant()]
        while self.take(","):
            levels.append(self._signed_constant())
        self.expect(")")
        label = f"c({', '.join(level.label for level in levels)})"
        return label, tuple(level_name(level.value) for level in levels)

    def _signed_constant(self) -> Constant:
        if self.take("-") and (token := self._matching(_NUMBER)):
            return Constant(f"-{_printed(float(token))}", -float(token))
        if constant := self._constant():
            return constant
        raise self.unexpected("a number, TRUE, FALSE or a text in quotes")

    @contextmanager
    def nested(self) -> Iterator[None]:
        self._depth += 1
        if self._depth > MAX_DEPTH:
            raise FitError(f"The formula nests deeper than the limit of {MAX_DEPTH} brackets.")
        yield
        self._depth -= 1

    def take(self, *wanted: str) -> str:
        return self.tokens.pop() if self.tokens and self.tokens[-1] in wanted else ""

    def _matching(self, pattern: str) -> str:
        return self.tokens.pop() if self.tokens and re.fullmatch(pattern, self.tokens[-1]) else ""

    def expect(self, token: str) -> None:
        if not self.take(token):
            raise self.unexpected(f"'{token}'")

    def unexpected(self, expected: str) -> FitError:
        found = f"has '{self.tokens[-1]}'" if self.tokens else "ends"
        return FitError(
            f"The formula {found} where {expected} should be. "
            "It should look like: rt ~ exposure * lag + (1 | participant)"
        )


def level_name(level: object) -> str:
    """As R prints a factor's level."""
    if isinstance(level, bool | np.bool_):
        return str(level).upper()
    return f"{level:.15g}" if isinstance(level, float) else str(level)


def _printed(number: float) -> str:
    """As R prints a number: the shorter of its two forms."""
    plain = np.format_float_positional(number, trim="-")
    return min(plain, np.format_float_scientific(number, trim="-"), key=len)
