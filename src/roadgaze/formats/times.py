"""A table's time column, whatever its unit and clock."""

import polars as pl

from roadgaze.core.clock import TimedTable
from roadgaze.core.drive import Notes
from roadgaze.core.errors import InputError
from roadgaze.formats.table import Table

_PER_SECOND = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}
TIME_COLUMNS = (
    *(f"{stem}_{unit}" for stem in ("time", "timestamp") for unit in _PER_SECOND),
    "time",
    "timestamp",
)
_UNIX_FROM_S = 6e8


def timed(table: Table, rows: pl.DataFrame, notes: Notes) -> TimedTable:
    """`rows`, which has a row for each of the table's, under the table's times and in order."""
    column = next((name for name in TIME_COLUMNS if name in table), None)
    if column is None or "_" not in column:
        raise InputError(f"{table.path} needs a time column with a unit, such as time_s.")
    seconds = table.numbers(column) / _PER_SECOND[column.rpartition("_")[2]]
    if not seconds.drop_nulls().is_sorted():
        notes.add(f"{table.path}: rows were not in time order, and were sorted.")
    rows = rows.select(seconds.alias("time_s"), pl.all()).drop_nulls("time_s")
    rows = rows.sort("time_s", maintain_order=True)
    first_s = rows["time_s"][0]
    if first_s < _UNIX_FROM_S and column.startswith("time_"):
        return TimedTable(rows, str(table.path))
    rows = rows.with_columns(pl.col("time_s") - first_s)
    if first_s < _UNIX_FROM_S:
        return TimedTable(rows, str(table.path), "own")
    return TimedTable(rows, str(table.path), "absolute", first_s)
