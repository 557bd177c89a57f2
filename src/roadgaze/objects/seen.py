"""The objects in view at each step, from rows that arrive at their own pace."""

from dataclasses import dataclass

import numpy as np

from roadgaze.core.arrays import Columns, Floats, Ints
from roadgaze.core.camera import Camera
from roadgaze.core.clock import TOLERANCE_S
from roadgaze.core.errors import InputError
from roadgaze.formats.objects import BOX_COLUMNS

HOLD_S = 0.5
"""How long an object stays where it was last seen, which bridges a detector's flicker."""
MOST_OBJECTS = 16
MEASURES = ("distance", "speed", "yaw", "size", "growth")
"""In m, m/s, degrees from the ego's heading, degrees of view, and 1/s."""

_GROWTH_S = 0.3
_CAR_WH_M = np.array([1.8, 1.5])
_POINT_DEG = 2.0
_TIME, _CODE, _GROUP, _CENTRE, _BOX, _MEASURES = 0, 1, 2, slice(3, 5), slice(5, 9), slice(9, 14)
_DISTANCE, _SPEED, _, _SIZE, _GROWTH, _WIDTH = range(9, 15)


@dataclass(frozen=True, eq=False)
class Seen:
    """n steps by N places, the largest object first. An empty place is NaN throughout.

    `code` stands for an object's id, and `group` for the objects that its mask touches. An object
    without a box has that of a car at its distance, or else of 2°. `measures` (n, N, 5) has
    `MEASURES`.
    """

    code: Floats
    group: Floats
    centre_px: Floats
    box_px: Floats
    measures: Floats


class Lookout:
    """Keeps the last second of rows, so that results do not depend on how steps are split."""

    def __init__(self, camera: Camera, hold_s: float = HOLD_S, most: int = MOST_OBJECTS) -> None:
        self._camera, self._hold_s, self._most = camera, hold_s, most
        self._rows: Floats = np.empty((0, _WIDTH))
        self._codes: dict[str, int] = {}

    @property
    def ids(self) -> list[str]:
        """The id behind each code."""
        return list(self._codes)

    def advance(self, time_s: Floats, objects: Columns) -> Seen:
        """What is in view at each of the next steps, given the rows that arrived meanwhile."""
        rows = self._rows
        if objects and len(objects["time_s"]):
            rows = np.concatenate([rows, self._arrivals(objects)])
            rows = rows[np.lexsort((rows[:, _TIME], rows[:, _CODE]))]
            rows[:, _GROWTH] = _growth(rows)
        self._rows = rows[rows[:, _TIME] > time_s[-1] - self._hold_s - 2 * HOLD_S]
        step, row = self._in_force(rows, time_s)
        box = rows[row, _BOX]
        order = np.lexsort(((box[:, 0] - box[:, 2]) * (box[:, 3] - box[:, 1]), step))
        step, row = step[order], row[order]
        place = np.arange(len(step)) - np.searchsorted(step, step)
        kept = place < self._most
        table = np.full((len(time_s), min(place.max(initial=0) + 1, self._most), _WIDTH), np.nan)
        table[step[kept], place[kept]] = rows[row[kept]]
        return Seen(*(table[..., part] for part in (_CODE, _GROUP, _CENTRE, _BOX, _MEASURES)))

    def _in_force(self, rows: Floats, time_s: Floats) -> tuple[Ints, Ints]:
        """Each step with each row that is its object's newest and not too old."""
        until_s = rows[:, _TIME] + self._hold_s + 2 * TOLERANCE_S
        same = rows[1:, _CODE] == rows[:-1, _CODE]
        until_s[:-1][same] = np.minimum(until_s[:-1], rows[1:, _TIME])[same]
        first, end = np.searchsorted(time_s + TOLERANCE_S, [rows[:, _TIME], until_s])
        row = np.repeat(np.arange(len(rows)), end - first)
        return first[row] + np.arange(len(row)) - np.searchsorted(row, row), row

    def _arrivals(self, objects: Columns) -> Floats:
        if "id" not in objects or not ("x_px" in objects or "left_px" in objects):
            raise InputError(
                f"An object needs an id, and x_px and y_px or {', '.join(BOX_COLUMNS)}."
            )
        rows = np.full((len(objects["time_s"]), _WIDTH), np.nan)
        names = (
            "time_s",
            "",
            "",
            "x_px",
            "y_px",
            *BOX_COLUMNS,
            "distance_m",
            "speed_kmh",
            "yaw_deg",
        )
        for at, name in enumerate(names):
            if name in objects:
                rows[:, at] = objects[name]
        rows[:, _CODE] = self._coded(objects["id"].tolist())
        if "group" in objects:
            groups = objects["group"].tolist()
            rows[:, _GROUP] = [np.nan if g is None or g != g else hash(g) % 2**52 for g in groups]
        box, centre, focal_px = rows[:, _BOX], rows[:, _CENTRE], self._camera.focal_px
        np.copyto(centre, (box[:, :2] + box[:, 2:]) / 2, where=np.isnan(centre))
        rows[:, _SPEED] /= 3.6
        angles = np.arctan((box - np.tile(self._camera.size_wh, 2) / 2) / focal_px)
        rows[:, _SIZE] = np.degrees(np.sqrt(np.abs((angles[:, 2:] - angles[:, :2]).prod(axis=1))))
        radians = _CAR_WH_M / np.maximum(rows[:, _DISTANCE, None], 2.0)
        half_px = focal_px / 2 * np.where(np.isnan(radians), np.radians(_POINT_DEG), radians)
        np.copyto(box, np.hstack([centre - half_px, centre + half_px]), where=np.isnan(box))
        return rows[np.isfinite(centre).all(axis=1)]

    def _coded(self, ids: list[object]) -> list[int]:
        codes = self._codes
        return [codes.setdefault(str(name), len(codes)) for name in ids]


def _growth(rows: Floats) -> Floats:
    """How fast each row's size has grown, as a share a second; its inverse is time to contact."""
    if not len(rows):
        return rows[:, _TIME]
    key = rows[:, _CODE] + 1j * rows[:, _TIME]
    before = np.searchsorted(key, key - 1j * (_GROWTH_S - TOLERANCE_S), side="right") - 1
    apart_s = rows[:, _TIME] - rows[before, _TIME]
    known = (rows[before, _CODE] == rows[:, _CODE]) & (apart_s > 0) & (apart_s < 2 * HOLD_S - 0.01)
    log_size = np.log(np.maximum(rows[:, _SIZE], 1e-3))
    return (log_size - log_size[before]) / np.where(known, apart_s, np.nan)
