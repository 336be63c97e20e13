"""One table of results, as Markdown, CSV or LaTeX."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from fewfit.errors import InputError
from fewfit.files import replacing_file
from fewfit.inputs.writing import table_writer

SUFFIXES = {"markdown": ".md", "csv": ".csv", "latex": ".tex"}

_LATEX = {character: "\\" + character for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "±": r"$\pm$",
    "τ": r"$\tau$",
    "\n": " ",
}


@dataclass(frozen=True)
class Percent:
    """A mean and the half-width of its 95% interval, given in 0..1 and shown in percent."""

    mean: float
    ci95: float
    signed: bool = False

    def __str__(self) -> str:
        return f"{100 * self.mean:{'+' if self.signed else ''}.2f} ± {100 * self.ci95:.2f}"


Cell = str | int | float | Percent | None


@dataclass(frozen=True)
class Table:
    """Notes go under the table. CSV has no place for them, so no row may depend on one."""

    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    notes: Sequence[str] = ()

    def markdown(self) -> str:
        lines = [[_markdown(cell) for cell in row] for row in (self.header, *self.rows)]
        widths = [max(3, *map(len, column)) for column in zip(*lines, strict=True)]
        columns = list(zip(widths, self._holds(int, float, Percent), strict=True))
        lines.insert(1, ["-" * (width - 1) + (":" if right else "-") for width, right in columns])
        padded = [
            " | ".join(
                text.rjust(width) if right else text.ljust(width)
                for text, (width, right) in zip(line, columns, strict=True)
            )
            for line in lines
        ]
        return "\n\n".join(
            ["\n".join(f"| {line} |" for line in padded), *map(_markdown, self.notes)]
        )

    def latex(self) -> str:
        """A `tabular` for the booktabs package."""
        head, *body = (" & ".join(map(_latex, row)) + r" \\" for row in (self.header, *self.rows))
        alignment = "".join("r" if right else "l" for right in self._holds(int, float, Percent))
        lines = [rf"\begin{{tabular}}{{{alignment}}}", r"\toprule", head, r"\midrule", *body]
        lines += [r"\bottomrule", r"\end{tabular}"]
        return "\n".join([*lines, *(rf"\par {_latex(note)}" for note in self.notes)])

    def write(self, path: Path | None, style: str) -> None:
        """Write one of the styles in SUFFIXES to a file, or with None to standard output."""
        if style == "csv":
            return self._write_csv(path)
        text = self.latex() if style == "latex" else self.markdown()
        if path is None:
            return print(text)
        with replacing_file(path) as staged:
            staged.write_text(text + "\n", encoding="utf-8")

    def _write_csv(self, path: Path | None) -> None:
        """An interval gets a column of its own, so that both are numbers in a spreadsheet."""
        paired = self._holds(Percent)
        header = []
        for name, is_pair in zip(self.header, paired, strict=True):
            header += [name, f"{name} ci95"] if is_pair else [name]
        with table_writer(path, header) as write_row:
            for row in self.rows:
                values: list[object] = []
                for cell, is_pair in zip(row, paired, strict=True):
                    if isinstance(cell, Percent):
                        values += [round(100 * cell.mean, 3), round(100 * cell.ci95, 3)]
                    else:
                        values += [cell, None] if is_pair else [cell]
                write_row(values)

    def _holds(self, *kinds: type) -> list[bool]:
        """For each column, whether any cell is of one of these kinds."""
        columns = range(len(self.header))
        return [any(isinstance(row[column], kinds) for row in self.rows) for column in columns]


def style_of(path: Path) -> str:
    for style, suffix in SUFFIXES.items():
        if path.suffix.lower() == suffix:
            return style
    raise InputError(f"Cannot tell the format of {path}. End its name in .md, .csv or .tex.")


def _markdown(cell: Cell) -> str:
    # An underscore inside a word, as in most networks' names, is no emphasis.
    text = "" if cell is None else str(cell).replace("\n", " ")
    return re.sub(r"[\\|*`<>\[\]$~&]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", text)


def _latex(cell: Cell) -> str:
    return "" if cell is None else "".join(_LATEX.get(letter, letter) for letter in str(cell))
