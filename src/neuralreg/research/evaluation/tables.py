"""An evaluation's tables, as text, CSV and HTML."""

from dataclasses import dataclass
from pathlib import Path

from neuralreg.io.text import write_csv
from neuralreg.report.pages import is_own_page, write_page

PAGE, CASES_TABLE, METHODS_TABLE = FILES = "evaluation.html", "evaluation.csv", "methods.csv"

Cell = str | float | None


@dataclass(frozen=True)
class Table:
    file_name: str
    header: tuple[str, ...]
    rows: list[tuple[Cell, ...]]

    @property
    def text_rows(self) -> list[list[str]]:
        return [[_text(cell, 2) for cell in row] for row in self.rows]

    def as_text(self) -> str:
        """Lay the table out at full width, so that no figure is cut. Headings break before their brackets."""
        names = [heading.partition(" (")[0] for heading in self.header]
        brackets = [heading.removeprefix(name).strip() for heading, name in zip(self.header, names, strict=True)]
        lines = [names, brackets, *self.text_rows]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        return "\n".join(
            "  ".join([line[0].ljust(widths[0]), *map(str.rjust, line[1:], widths[1:])]).rstrip() for line in lines
        )


@dataclass(frozen=True)
class Evaluation:
    title: str
    tables: list[Table]
    notes: list[str]
    left_out: dict[int, str]
    """Why cases that were found could not be run."""
    reports: dict[str, str]
    """The path of each case's report, keyed by the first cell of its row."""

    @property
    def all_notes(self) -> list[str]:
        return [*(f"Case {number} was left out: {reason}" for number, reason in self.left_out.items()), *self.notes]

    def as_text(self) -> str:
        return "\n\n".join([self.title, *(table.as_text() for table in self.tables), "\n".join(self.all_notes)])

    def write(self, folder: Path) -> None:
        """Write the tables and the page into `folder`, in place of an earlier evaluation's."""
        for name in earlier_files(folder):
            (folder / name).unlink(missing_ok=True)
        for table in self.tables:
            write_csv(folder / table.file_name, table.header, [[_text(cell, 3) for cell in row] for row in table.rows])
        write_page(folder / PAGE, "evaluation.html", evaluation=self)


def earlier_files(folder: Path) -> tuple[str, ...]:
    """Name the files that an earlier evaluation wrote in `folder`: its page, and the tables that the page shows."""
    if not is_own_page(folder / PAGE):
        return ()
    return FILES if b"<th>Method</th>" in (folder / PAGE).read_bytes() else (PAGE, CASES_TABLE)


def _text(cell: Cell, decimals: int) -> str:
    return "" if cell is None else f"{cell:.{decimals}f}" if isinstance(cell, float) else str(cell)
