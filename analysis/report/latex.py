"""A display as a LaTeX table. It needs the booktabs and adjustbox packages."""

import re

from cotrial.analysis.report.displays import Cell, Display

_SYMBOLS = {
    **{character: "\\" + character for character in "&%$#_{}"},
    **{character: f"${character}$" for character in "<>|"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"},
    **{"−": "$-$", "–": "--", "×": r"$\times$", "∞": r"$\infty$", "²": "$^2$", "’": "'"},
    "[": "{[}",  # After a line break it would open that break's optional argument.
    "*": "{*}",
}


def escaped(text: str) -> str:
    return re.sub(r"\s+", " ", text).translate(str.maketrans(_SYMBOLS))


def latex_table(name: str, display: Display) -> str:
    def line(cells: list[str]) -> str:
        return " & ".join(cells) + r" \\"

    def cell(each: Cell) -> str:
        aside = rf" {{\footnotesize {escaped(each.aside)}}}" if each.aside else ""
        return escaped(each.text) + aside

    groups = [rf"\multicolumn{{{span}}}{{c}}{{{escaped(title)}}}" for title, span in display.groups]
    alignment = "".join("r" if column.style == "number" else "l" for column in display.columns)
    lines = [
        r"% \usepackage{booktabs,adjustbox}",
        r"\begin{table}",
        r"\centering",
        rf"\caption{{{escaped(display.caption)}}}",
        rf"\label{{tab:{name}}}",
        r"\begin{adjustbox}{max width=\linewidth}",
        rf"\begin{{tabular}}{{{alignment}}}",
        r"\toprule",
        *([line(groups)] if groups else []),
        line([escaped(column.title) for column in display.columns]),
        r"\midrule",
        *(line(list(map(cell, row))) for row in display.rows),
        r"\bottomrule",
        r"\end{tabular}",
        r"\end{adjustbox}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"
