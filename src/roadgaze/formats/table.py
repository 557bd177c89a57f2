"""Tables as people save them: CSV, TSV, xlsx or Parquet, with a title, gaps or decimal commas."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from pathlib import Path

import polars as pl

from roadgaze.core.errors import InputError
from roadgaze.formats import numerals
from roadgaze.formats.grid import Grid, read_grid
from roadgaze.formats.spec import StreamFile

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".xlsm", ".parquet", ".gz")
_FORMULA = r"('*[=+\-@\t\r])"
_SYMBOLS = str.maketrans({"\u00b5": "u", "\u03bc": "u", "°": " deg "})
_SUMMARY = re.compile(r"(grand )?(totals?|sum|mean|average|median|count|min|max)\W*$", re.I)
_FOOTER_ROWS = 20


@dataclass(frozen=True, eq=False)
class Table:
    """A file's cells under normalised column names, and each row's number in the file.

    `notes` says which rows were left out as not being data.
    """

    path: Path
    cells: pl.DataFrame
    row_numbers: pl.Series
    notes: tuple[str, ...] = ()
    separator: str | None = None

    def __contains__(self, column: str) -> bool:
        return column in self.cells.columns

    def __len__(self) -> int:
        return len(self.cells)

    def text(self, column: str) -> pl.Series:
        """A column as stripped text, as it was before `write_csv`; empty cells are null."""
        cells = self._cells(column)
        if cells.dtype.is_float():  # other tools turn whole numbers with gaps into floats
            return cells.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
        text = cells.cast(pl.String).str.strip_chars().replace("", None)
        return text.str.replace(f"^'{_FORMULA}", "$1")

    def numbers(self, column: str) -> pl.Series:
        """A column as floats; empty cells are null, and any other text is an error."""
        cells = self._cells(column)
        if cells.dtype.is_numeric() or cells.dtype == pl.Boolean:
            return cells.cast(pl.Float64).fill_nan(None)
        cells = cells.cast(pl.String)
        values = cells.cast(pl.Float64, strict=False)
        if values.null_count() > cells.null_count() or self._dots_may_group(cells):
            text = self._plain(cells)
            values = text.cast(pl.Float64, strict=False)
            self.refuse(values.is_null() & text.is_not_null(), column, "not a number.")
        return values.fill_nan(None)

    def integers(self, column: str) -> pl.Series | None:
        """A column as exact integers, such as nanoseconds, or None if it holds anything else."""
        cells = self._cells(column)
        if cells.dtype.is_integer():
            return cells.cast(pl.Int64, strict=False)
        if cells.dtype != pl.String:
            return None
        if cells.head(50).str.contains(r"^\d*\.\d+$").any() and not self._dots_may_group(cells):
            return None
        values = cells.cast(pl.Int64, strict=False)
        if values.null_count() > cells.null_count():
            cells = self._plain(cells)
            values = cells.cast(pl.Int64, strict=False)
        return values if values.null_count() == cells.null_count() else None

    def place(self, index: int) -> str:
        """The file and row of a value, as its owner sees them in an editor."""
        return f"{self.path}, row {self.row_numbers[index]}"

    def refuse(self, wrong: pl.Series, column: str, why: str) -> None:
        """Raise for the first row that is `wrong`, with its place and its cell in `column`."""
        if wrong.any():
            first = wrong.arg_true()[0]
            cell = str(self.cells[column][first]).strip()[:60]
            raise InputError(f"{self.place(first)}: {column} is {cell!r}, {why}")

    def advice(self, column: str, *names: str) -> str:
        """How to say which of `names` an ambiguous column is."""
        choices = f"{', '.join(names[:-1])} or {names[-1]}" if len(names) > 1 else names[0]
        return f"Rename it to {choices}, or say so with --column {column}={names[0]}."

    def _cells(self, column: str) -> pl.Series:
        if column not in self:
            raise InputError(
                f"{self.path} has no column {column}; it has {', '.join(self.cells.columns)}. "
                f"If one of them is {column}, say so with --column OLD={column}."
            )
        cells = self.cells[column]
        if cells.dtype.is_nested() or cells.dtype in (pl.Binary, pl.Object):
            raise InputError(f"{self.path}: {column} holds {cells.dtype}, not one value a row.")
        return cells

    @cached_property
    def _decimal_mark(self) -> numerals.Mark | None:
        return numerals.table_decimal_mark(self.cells)

    def _dots_may_group(self, cells: pl.Series) -> bool:
        """Whether 1.234 in this column could be over a thousand."""
        if numerals.decimal_mark(cells.head(100)) == ".":
            return False
        mark = self._decimal_mark
        return mark == "," or (mark is None and self.separator == ";")

    def _plain(self, cells: pl.Series) -> pl.Series:
        text = numerals.tidied(cells)
        mark = numerals.decimal_mark(text) or self._decimal_mark
        if mark is not None:
            return numerals.plain(text, mark)
        # Semicolons usually go with decimal commas, and other separators with decimal points.
        usual: numerals.Mark = "," if self.separator == ";" else "."
        doubtful = numerals.undecided(text, "." if usual == "," else ",")
        if usual == "," and doubtful.sum() == text.count():
            return text
        self.refuse(
            doubtful,
            cells.name,
            "which could have a decimal mark or a thousands mark. Save the table without "
            "thousands marks and with decimal points, or as xlsx.",
        )
        return numerals.plain(text, usual)


@lru_cache(maxsize=4096)
def column_name(header: str) -> str:
    """A header in lower case with underscores: "Speed (km/h)" is `speed_km_h`."""
    return re.sub(r"[\W_]+", "_", header.lower().translate(_SYMBOLS)).strip("_")


def read_table(
    source: Path | StreamFile, *, known: Collection[str], columns: Mapping[str, str] | None = None
) -> Table:
    """Read a table whose header is the early row with most of the `known` column names.

    `columns`, or a `StreamFile`'s own, maps the file's headers to other names.
    """
    file = source if isinstance(source, StreamFile) else StreamFile(source)
    naming = _Naming(known, {**file.columns, **(columns or {})})
    grid = _with_units(_grid(file, naming), naming)
    if not naming.score(grid.header):
        shown = ", ".join(list(known)[:12]) + (" and others" if len(known) > 12 else "")
        raise InputError(
            f"{file.path} has no header row with any of the expected columns: {shown}. Add one, "
            "or name your columns with --column OLD=NEW."
        )
    table = Table(
        file.path,
        grid.cells,
        pl.int_range(grid.first_row, grid.first_row + len(grid.cells), eager=True),
        separator=grid.separator,
    )
    if not grid.typed:
        table = _without_footer(_without_filler(table, grid.header), grid.cut)
    if grid.separator and (long := table.cells[:, -1].str.contains(r"^\s*[^\s#]")).any():
        raise InputError(
            f"{table.place(long.arg_true()[0])} has more cells than the header has names. Put "
            f"quotation marks around a cell that contains {grid.separator!r}."
        )
    return replace(table, cells=_named(table, grid.header, naming))


def column_names(source: Path | StreamFile, *, known: Collection[str]) -> list[str]:
    """The names that `read_table` would give a file's columns, from its first rows alone."""
    file = source if isinstance(source, StreamFile) else StreamFile(source)
    naming = _Naming(known, file.columns)
    return [naming.name(cell) for cell in _grid(file, naming, header_only=True).header]


def write_csv(rows: pl.DataFrame, path: Path) -> None:
    """Write a table in which no text can run as a spreadsheet formula. `read_table` undoes it."""
    texts = pl.col(pl.String, pl.Categorical, pl.Enum).cast(pl.String)
    rows = rows.with_columns(texts.str.replace(f"^{_FORMULA}", "'$1"))
    rows.rename(lambda name: re.sub(f"^{_FORMULA}", r"'\1", name)).write_csv(path)


class _Naming:
    """From a file's headers to the names that a reader knows."""

    def __init__(self, known: Collection[str], columns: Mapping[str, str]) -> None:
        self.known = set(known)
        self.renames = {column_name(old): column_name(new) for old, new in columns.items()}
        self._by_letters = {name.replace("_", ""): name for name in known}

    def name(self, header: str) -> str:
        name = column_name(header)
        name = self.renames.get(name, name)
        # "Speed (km/h)" and "SpeedKmh" are speed_kmh, but "times" is not time_s.
        if name not in self.known and ("_" in name or re.search("[a-z][A-Z]", header)):
            return self._by_letters.get(name.replace("_", ""), name)
        return name

    def score(self, row: Sequence[str]) -> int:
        words = (cell for cell in row if cell and (self.renames or not cell[0].isdigit()))
        return len({self.name(cell) for cell in words} & self.known)


def _grid(file: StreamFile, naming: _Naming, *, header_only: bool = False) -> Grid:
    if file.rows is not None:
        return Grid(file.rows.columns, file.rows, typed=True)
    return read_grid(file.path, naming.score, header_only=header_only)


def _with_units(grid: Grid, naming: _Naming) -> Grid:
    """Join a row of units below the header, as data loggers write it, to the names above it."""
    if grid.typed or grid.cells.is_empty():
        return grid
    units = [cell or "" for cell in grid.cells.row(0)]
    if any(re.match(r"[\s+-]*\d", unit) for unit in units):
        return grid
    joined = [
        f"{name} {unit}" if naming.name(f"{name} {unit}") in naming.known else name
        for name, unit in zip(grid.header, units, strict=False)
    ]
    if list(map(column_name, joined)) == list(map(column_name, grid.header)):
        return grid
    return replace(grid, header=joined, cells=grid.cells.slice(1), first_row=grid.first_row + 1)


def _without_filler(table: Table, header: Sequence[str]) -> Table:
    """Drop empty rows, comment lines, and the header where it comes again."""
    lead = table.cells[:, 0]
    suspects = (lead.str.contains(r"^(\s*$|#)") | (lead == header[0])).fill_null(True).arg_true()
    if suspects.is_empty():
        return table
    cells = [pl.col(name).fill_null("").str.strip_chars() for name in table.cells.columns]
    filler = table.cells[suspects].select(
        pl.all_horizontal(cell == "" for cell in cells)
        | pl.all_horizontal(c == name.strip() for c, name in zip(cells, header, strict=False))
        | cells[0].str.contains(r"^#(\s|$)")
    )
    kept = pl.repeat(True, len(table), eager=True).scatter(suspects.filter(filler[:, 0]), False)
    return replace(
        table, cells=table.cells.filter(kept), row_numbers=table.row_numbers.filter(kept)
    )


def _without_footer(table: Table, cut: bool) -> Table:
    """Drop the totals and remarks below the data, and a last row that is only part of one."""
    count, notes = len(table), []
    while count > max(len(table) - _FOOTER_ROWS, 1):
        if remark := _remark(table.cells.row(count - 1), table.cells.row(0)):
            notes.append(f"{table.place(count - 1)}: {remark[:40]!r} is not data, and was skipped.")
        elif cut and count == len(table):
            notes.append(
                f"{table.place(count - 1)}: the file ends inside this row; it was skipped."
            )
        else:
            break
        count -= 1
    cells, row_numbers = table.cells.head(count), table.row_numbers.head(count)
    return replace(table, cells=cells, row_numbers=row_numbers, notes=tuple(reversed(notes)))


def _remark(row: Sequence[str | None], first_row: Sequence[str | None]) -> str | None:
    """The text that shows `row` to be a total or a remark, and not data like `first_row`."""
    filled = [
        (cell.strip(), above or "") for cell, above in zip(row, first_row, strict=True) if cell
    ]
    text, above = filled[0]
    words = re.match(r"[^\w+-]*[^\W\d]{2}", text) and text.lower() not in numerals.MISSING
    alone = len(filled) == 1 < sum(cell is not None for cell in first_row)
    under_number = re.fullmatch(r"[\d\s.,:/+TZ-]+", above)
    prose = " " in text and not re.search(r"\.\w{2,7}$", text)
    signs = sum(map(bool, (alone, under_number, prose)))
    return text if words and (signs >= 2 or _SUMMARY.match(text)) else None


def _named(table: Table, header: Sequence[str], naming: _Naming) -> pl.DataFrame:
    named: dict[str, pl.Series] = {}
    renamed = {naming.name(cell) for cell in header if column_name(cell) in naming.renames}
    for cell, column in zip(header, table.cells.get_columns(), strict=False):
        name = naming.name(cell)
        if not name or (name in renamed and column_name(cell) not in naming.renames):
            continue
        if name in named and name in naming.known and not column.equals(named[name]):
            raise InputError(
                f"{table.path} has two different columns called {name}. Rename or delete one."
            )
        named.setdefault(name, column)
    return pl.DataFrame(named)
