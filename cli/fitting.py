"""The command that fits a mixed model."""

import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from rich.table import Table

from cotrial import workflows
from cotrial.analysis.fit_options import Engine, Family
from cotrial.cli.console import err, out
from cotrial.errors import CotrialError, FitError
from cotrial.tables import write_spreadsheet

if TYPE_CHECKING:
    from cotrial.analysis.mixed import Fit

_CSV_COLUMNS = ("term", "estimate", "se", "df", "p")


def fit(
    file: Annotated[Path, typer.Argument(help="A CSV or TSV table, gzipped or not.")],
    formula: Annotated[str, typer.Argument(help='As in lme4: "rt ~ lag + (1 | word)".')],
    family: Annotated[Family, typer.Option(help="binomial is a logistic model.")] = "gaussian",
    engine: Annotated[Engine, typer.Option(help="lme4 needs R.")] = "native",
    ml: Annotated[bool, typer.Option("--ml", help="Maximum likelihood, not REML.")] = False,
    contrast: Annotated[
        list[str] | None,
        typer.Option(help='A further row, by weights: "condb=1, condc=-1". Repeatable.'),
    ] = None,
    anova: Annotated[bool, typer.Option("--anova", help="Add type III tests.")] = False,
    csv: Annotated[
        bool, typer.Option("--csv", help="Print only the coefficients, or the tests, as CSV.")
    ] = False,
) -> None:
    """Fit a linear or logistic mixed model to any table."""
    weights = {text: _weights(text) for text in contrast or ()}
    model = workflows.fit(file, formula, family, reml=not ml, engine=engine)
    rows: list[Any] = model.coefficients().to_dict("records")
    rows += [{"term": text, **model.contrast(each).columns()} for text, each in weights.items()]
    tests: list[Any] = model.anova().to_dict("records") if anova else []
    if anova and not tests:
        raise FitError("The formula has no fixed term to test. Leave out --anova.")
    if not csv:
        _summary(model, rows, tests)
    elif anova:
        write_spreadsheet(sys.stdout, tests[0], tests)
    else:
        write_spreadsheet(sys.stdout, _CSV_COLUMNS, rows)
    singular = ["The fit is singular: a variance is 0, or a correlation ±1."] * model.singular
    for note in model.notes + singular:
        err.print(f"Note: {note}")


def _weights(text: str) -> dict[str, float]:
    weights: dict[str, float] = {}
    for part in text.split(","):
        name, _, weight = (piece.strip() for piece in part.rpartition("="))
        try:
            weights[name] = weights.get(name, 0) + float(weight)
        except ValueError:
            raise CotrialError(
                f"--contrast '{text}' should be coefficients with weights, as in 'a=1, b=-1'."
            ) from None
    return weights


def _summary(model: "Fit", rows: list[Any], tests: list[Any]) -> None:
    out.print(model.formula)
    out.print(
        f"{model.method} fit of {model.observations:,} rows ({model.engine} engine): "
        f"{model.state}. Log-likelihood {model.loglik:.3f}."
    )
    _table("Fixed effects, with 95% intervals", rows)
    components: list[Any] = model.variance_components().to_dict("records")
    for component in components:
        component["correlations"] = " ".join(f"{r:.2f}" for r in component["correlations"])
    _table("Random effects", components)
    if tests:
        _table("Type III tests", tests)


def _table(title: str, rows: Iterable[Mapping[str, Any]]) -> None:
    table = Table(box=None, pad_edge=False)
    for row in rows:
        if not table.columns:
            for name, cell in row.items():
                table.add_column(name, justify="left" if isinstance(cell, str) else "right")
        table.add_row(*(_cell(name, cell) for name, cell in row.items()))
    out.print(f"\n{title}")
    # A narrow terminal may wrap a line, but must never cut a number short.
    table.width = out.measure(table, options=out.options.update_width(10_000)).maximum
    out.print(table, crop=False)


def _cell(name: str, value: object) -> str:
    return f"{value:.{2 if name == 'p' else 5}g}" if isinstance(value, float) else str(value)
