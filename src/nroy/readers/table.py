"""A text table as a grid of cells, which become numbers or labels on request."""

import csv
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import batched
from operator import indexOf
from pathlib import Path
from typing import Self

import numpy as np

from nroy.arrays import Floats, Indices
from nroy.errors import InputError, suggestion
from nroy.labels.ids import ID_NAMES, as_ids, folded, id_name
from nroy.labels.limits import MOST_TABLE_BYTES
from nroy.readers import numerals
from nroy.readers.cells import Cells, grid, parted
from nroy.readers.layout import find_layout
from nroy.readers.paths import absence
from nroy.readers.spreadsheet import restored

SUMS = {"total", "totals", "grand total", "subtotal", "sum"}
MEANS = {"mean", "average"}


def read_text(path: Path) -> str:
    if path.suffix.lower() in (".xlsx", ".xls", ".xlsm", ".ods"):
        raise InputError(f"{path} is a workbook. Save the sheet as CSV (UTF-8).")
    try:
        if path.stat().st_size > MOST_TABLE_BYTES:
            raise InputError(f"{path} is over the limit of {MOST_TABLE_BYTES:,} bytes for text. Use netCDF.")
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(
            f"{path} is not UTF-8 text. Save a table as CSV (UTF-8), and fields as netCDF."
        ) from None
    except FileNotFoundError:
        raise InputError(absence(path)) from None
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None
    if "\0" in text:
        raise InputError(f"{path} holds NUL bytes, so it is damaged or not UTF-8 text. Save it again.")
    return text


@dataclass(frozen=True, eq=False)
class Table:
    path: Path
    header: list[str] | None
    cells: Cells
    lines: Indices
    """The line of the file that each row is on."""
    separator: str

    @classmethod
    def read(cls, path: Path, known: Collection[str] = ()) -> Self:
        """`known` holds the names of the columns that are looked for."""
        lines = read_text(path).split("\n")
        names = set(map(folded, (*known, *ID_NAMES)))
        try:
            layout = find_layout(lines, lambda cell: folded(restored(cell)) in names)
            cells, numbers = grid(lines, layout, path)
        except csv.Error as error:
            raise InputError(f"{path} is not a table: {error}. Check its quotes and separators.") from None
        header = layout.header and [restored(name) for name in layout.header]
        if header and len(header) < cells.shape[1]:
            header = ["", *header]  # R leaves the column of row names without a name.
        return cls(path, header, cells, numbers, layout.separator)

    @property
    def names(self) -> list[str]:
        if self.header is None:
            raise InputError(f"{self.path} has no header. Add a first row that names the columns.")
        return self.header

    def find(self, name: str, taken: Collection[str] = ()) -> int | None:
        """The column of this name or, failing that, in another letter case (unless that name is `taken`)."""
        found = [at for at, own in enumerate(self.names) if own == name] or [
            at for at, own in enumerate(self.names) if folded(own) == folded(name) and own not in taken
        ]
        if len(found) > 1:
            raise InputError(f"{self.path} has {len(found)} columns called {name}. Keep one.")
        return found[0] if found else None

    def require(self, name: str) -> int:
        if (column := self.find(name)) is None:
            raise InputError(f"{self.path} has no column {name!r}. {suggestion(name, self.names)}")
        return column

    def id_column(self, id: str | None = None, taken: Collection[str] = ()) -> int | None:
        if id is not None:
            return self.require(id)
        if (name := id_name(name for name in self.names if name not in taken)) is not None:
            return self.find(name)
        return 0 if self.names[0] in ("", "Unnamed: 0") else None

    def text(self, column: int) -> list[str]:
        cells = list(self.cells.column(column))
        return list(map(restored, cells)) if "'" in "".join(cells) else cells

    def labels(self, column: int) -> list[str]:
        """The text of a column that says which run or cell each row is."""
        labels = self.text(column)
        if "" in labels:
            raise InputError(
                f"{self.place(labels.index(''), column)} is empty, so the row has no label. "
                "Give it one, or delete the row."
            )
        if labels and labels[0][0] in "-.0123456789":  # Among names, "total" may be one more.
            self._refuse_totals(labels, column)
        return labels

    def _refuse_totals(self, labels: Sequence[str], column: int) -> None:
        if len(labels) > 1 and labels[-1].lower().rstrip(":") in SUMS | MEANS:
            raise InputError(f"{self.place(-1, column)} is {labels[-1]!r}. Delete that row of totals.")

    def ids(self, column: int) -> tuple[str, ...]:
        self._refuse_totals(labels := self.labels(column), column)
        return as_ids(labels, str(self.path))

    def is_numeric(self, column: int) -> bool:
        """Whether numbers outnumber words."""
        sample = [numerals.number(cell) for cell in self.cells[:100, column]]
        return sum(value is not None and value == value for value in sample) >= max(sample.count(None), 1)

    def numbers(self, columns: Sequence[int]) -> Floats:
        """Rows by columns, with NaN for blanks."""
        values, faults = self.numbers_and_faults(columns)
        if faults:
            raise InputError(next(iter(faults.values())))
        return values

    def numbers_and_faults(self, columns: Sequence[int]) -> tuple[Floats, dict[int, str]]:
        """As `numbers`, and for each row with a word in place of a number, a message.

        A number that is only formatted, like 1,234.5 or (2.5), is refused: its run has not failed.
        """
        values, faults = np.empty((len(self.cells), len(columns))), dict[int, str]()
        picked, commas = np.array(columns, dtype=int), False
        for rows in self.cells.blocks(len(columns)):
            if (plain := numerals.plain(text := self.cells.joined((rows, picked)))) is not None:
                values[rows] = plain.reshape(values[rows].shape)
                continue
            commas |= b"," in text
            for row, cells in enumerate(batched(parted(text), len(columns), strict=True), rows.start):
                values[row] = parsed = list(map(numerals.number, cells))
                if None in parsed:
                    faults[row] = self._not_a_number(row, columns[parsed.index(None)])
                    if not numerals.is_word(cells[parsed.index(None)]):
                        raise InputError(faults[row])
        if commas:
            self._check_marks()
        return values, faults

    def place(self, row: int, column: int) -> str:
        name = self.header[column] if self.header and self.header[column] else column + 1
        return f"{self.path}, line {self.lines[row]}, column {name}"

    def _not_a_number(self, row: int, column: int) -> str:
        cell = self.cells.at(row, column)
        if re.fullmatch(r"[-+]?\d+([\s,.']\d{3})+([,.]\d*)?", cell):
            advice = "Save the table without thousands separators."
        elif row == 0 and not re.search(r"\d\.\d", " ".join(self.cells[0])):
            advice = "If that row holds units or a second header, delete it."
        else:
            advice = "Write a plain number."
        return f"{self.place(row, column)}: {cell!r:.60} is not a number. {advice}"

    def _check_marks(self) -> None:
        if cell := numerals.doubtful(self.cells, commas_expected=self.separator == ";"):
            row, column = divmod(indexOf(self.cells, cell), self.cells.shape[1])
            raise InputError(
                f"{self.place(row, column)}: the mark in {cell} may be a decimal one or may group thousands. "
                "Save the table with decimal points, and without thousands separators."
            )
