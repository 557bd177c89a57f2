"""Telemetry tables, and the checks that every format's telemetry goes through."""

from collections.abc import Callable

import polars as pl

from roadgaze.core.camera import Camera
from roadgaze.core.clock import TimedTable
from roadgaze.core.drive import Notes
from roadgaze.core.telemetry import RANGES
from roadgaze.formats.spec import StreamFile
from roadgaze.formats.table import read_table
from roadgaze.formats.times import TIME_COLUMNS, timed


def read_telemetry(file: StreamFile, camera: Camera, notes: Notes) -> TimedTable:
    """Read a table with a time column and any of the telemetry columns."""
    table = read_table(file.path, known=[*TIME_COLUMNS, *RANGES], columns=file.columns)
    rows = pl.DataFrame([table.numbers(name) for name in RANGES if name in table])
    return timed(table, without_impossible(rows, table.place, notes), notes)


def without_impossible(
    rows: pl.DataFrame, place: Callable[[int], str], notes: Notes
) -> pl.DataFrame:
    """Set impossible readings to null and note where they were; `place` names a row's origin."""
    for name in (name for name in RANGES if name in rows.columns):
        wrong = ~rows[name].is_between(*RANGES[name]).fill_null(True)
        if wrong.any():
            first = wrong.arg_true()[0]
            notes.add(
                f"{place(first)}: {name} is {rows[name][first]:g}, which is impossible. "
                f"{wrong.sum()} such values were set to missing."
            )
            rows = rows.with_columns(pl.when(~wrong).then(pl.col(name)))
    return rows
