"""Tables as people save them: CSV, TSV, xlsx or Parquet, with a title, gaps or decimal commas."""

import csv
import io
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from roadgaze.core.errors import InputError

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".parquet")
_MISSING = ["", "na", "nan", "n/a", "null", "none", "-", "#n/a"]
_HEADER_SEARCH_ROWS = 50


@dataclass(frozen=True, eq=False)
class Table:
    """A file's cells under normalised column names, and each row's number in the file."""

    path: Path
    cells: pl.DataFrame
    row_numbers: pl.Series

    def __contains__(self, column: str) -> bool:
        return column in self.cells.columns

    def __len__(self) -> int:
        return len(self.cells)

    def text(self, column: str) -> pl.Series:
        """A column as stripped text; empty cells are null."""
        return self.cells[column].cast(pl.String).str.strip_chars().replace("", None)

    def numbers(self, column: str) -> pl.Series:
        """A column as floats; empty cells are null, and any other text is an error."""
        if self.cells[column].dtype.is_numeric():
            return self.cells[column].cast(pl.Float64).fill_nan(None)
        text = self.text(column)
        values = text.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
        wrong = values.is_null() & ~text.str.to_lowercase().is_in(_MISSING).fill_null(True)
        if wrong.any():
            first = wrong.arg_true()[0]
            raise InputError(f"{self.place(first)}: {column} is {text[first]!r}, not a number.")
        return values.fill_nan(None)

    def place(self, index: int) -> str:
        """The file and row of a value, as its owner sees them in an editor."""
        return f"{self.path}, row {self.row_numbers[index]}"


def column_name(header: str) -> str:
    """A header in lower case with underscores: "Speed (km/h)" is `speed_km_h`."""
    return re.sub(r"[\W_]+", "_", header.strip().lower()).strip("_")


def read_table(
    path: Path, *, known: Collection[str], columns: Mapping[str, str] | None = None
) -> Table:
    """Read a table whose header is the early row with most of the `known` column names.

    `columns` maps the file's own headers to other names.
    """
    renames = {column_name(old): column_name(new) for old, new in (columns or {}).items()}
    wanted = {*known, *renames}
    if path.suffix.lower() == ".parquet":
        cells = pl.read_parquet(path)
        header, first_row = cells.columns, 1
    else:
        grid = _sheet(path) if path.suffix.lower() == ".xlsx" else _delimited(path, wanted)
        top = [[cell or "" for cell in row] for row in grid.head(_HEADER_SEARCH_ROWS).rows()]
        at = max(range(len(top)), key=lambda i: _matches(top[i], wanted))
        cells, header, first_row = grid.slice(at + 1), top[at], at + 2
    if not _matches(header, wanted):
        raise InputError(f"{path} has none of the expected columns: {', '.join(sorted(known))}.")
    names = [renames.get(name, name) for name in map(column_name, header)]
    cells = cells.select(
        pl.col(old).alias(new) for old, new in zip(cells.columns, names, strict=True) if new
    )
    filled = cells.select(pl.any_horizontal(pl.all().is_not_null())).to_series()
    return Table(path, cells.filter(filled), filled.arg_true() + first_row)


def write_csv(rows: pl.DataFrame, path: Path) -> None:
    """Write a table in which no text cell can run as a spreadsheet formula."""
    rows.with_columns(pl.col(pl.String).str.replace(r"^([=+\-@\t\r])", "'$1")).write_csv(path)


def _matches(header: Collection[str], wanted: Collection[str]) -> int:
    return sum(column_name(cell) in wanted for cell in header)


def _sheet(path: Path) -> pl.DataFrame:
    import fastexcel

    sheet = fastexcel.read_excel(path).load_sheet(0, header_row=None, skip_rows=0, dtypes="string")
    return pl.DataFrame(sheet)


def _delimited(path: Path, wanted: Collection[str]) -> pl.DataFrame:
    text = path.read_text(encoding="utf-8-sig")
    top = text[:100_000].splitlines()[:_HEADER_SEARCH_ROWS]
    splits = [(row, mark) for mark in ",;\t" for row in csv.reader(top, delimiter=mark)]
    header, separator = max(splits, key=lambda split: _matches(split[0], wanted))
    return pl.read_csv(
        io.StringIO(text),
        separator=separator,
        has_header=False,
        schema={f"column_{i}": pl.String for i in range(len(header))},
        extra_columns="ignore",
        missing_columns="insert",
        truncate_ragged_lines=True,
    )
