"""What a path holds: its turns and, given a street map, its junctions."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from roadgaze.context.motion import known
from roadgaze.context.path import DrivenPath
from roadgaze.context.turns import find_turns
from roadgaze.core.arrays import Bools
from roadgaze.core.drive import Drive
from roadgaze.core.errors import InputError
from roadgaze.core.route import SPACING_M

_TURN_AFTER_ENTRY_M = 20.0
_JUNCTION_SCHEMA = pl.Schema({"index": pl.Int64, "type": pl.String, "priority": pl.String})


@dataclass(frozen=True, eq=False)
class Survey:
    """`lateral` and `mapped` have a value per point of `path`.

    `junctions` has the `index` of the point where each is entered, its `type` and `priority`.
    """

    path: DrivenPath
    lateral: pl.Series
    mapped: Bools
    junctions: pl.DataFrame


def survey(path: DrivenPath, drive: Drive, *, use_map: bool) -> Survey:
    """Find the turns, and with `use_map` the junctions on the drive's street map if it has one."""
    turns = find_turns(path.curvature_dpm, drive.camera.traffic_side)
    lateral = pl.Series("lateral", [None, "straight"]).gather(known(path.curvature_dpm).astype(int))
    for turn in turns:
        lateral.scatter(np.arange(turn.start, turn.stop), turn.label)
    rows, mapped = [], np.zeros(len(path), bool)
    if use_map and "osm" in drive.files:
        from roadgaze.context.junctions import find_junctions
        from roadgaze.formats.osm import read_streets

        streets = read_streets(drive.files["osm"])
        if path.origin_lat_lon is None:
            raise InputError(
                f"The drive {drive.name} has no lat and lon, so it cannot be placed on the street "
                "map. Give a GPS track with --telemetry, or leave out --osm."
            )
        junctions, mapped = find_junctions(path, streets, drive.camera.traffic_side)
        for junction in junctions:
            # The label on entering is the next action, so a turn's junction is entered turning.
            ahead = range(junction.index, junction.index + int(_TURN_AFTER_ENTRY_M / SPACING_M))
            starts = (turn.start for turn in turns if turn.start in ahead)
            rows.append((next(starts, junction.index), junction.type, junction.priority))
    table = pl.DataFrame(rows, _JUNCTION_SCHEMA, orient="row")
    return Survey(path, lateral, mapped, table.sort("index", maintain_order=True))
