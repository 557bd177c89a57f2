"""Where gaze can fall: the names in a gaze table's `area` column, and areas drawn by the user."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

AreaKind = Literal["road", "mirror", "interior"]

SCENE = "scene"
OUT_OF_FRAME = "out_of_frame"
KNOWN_AREAS: dict[str, AreaKind] = {
    SCENE: "road",
    OUT_OF_FRAME: "road",
    "road": "road",
    "road_centre": "road",
    "left": "road",
    "right": "road",
    "mirror": "mirror",
    "mirror_left": "mirror",
    "mirror_right": "mirror",
    "mirror_rear": "mirror",
    "speedometer": "interior",
    "dashboard": "interior",
    "interior": "interior",
}
_ROAD_WORDS = re.compile(r"road|wind(screen|shield)|forward|ahead|traffic|street|^front$")
_AWAY_WORDS = re.compile(r"(?<![a-z])(off|no[nt]?|away)([^a-z]|road)")


@dataclass(frozen=True)
class Area:
    """A named area. One without a polygon only says what kind a name in the gaze table is."""

    name: str
    kind: AreaKind
    polygon_px: tuple[tuple[float, float], ...] = ()


def area_kinds(areas: Sequence[Area] = ()) -> dict[str, AreaKind]:
    """The kind of each area name that roadgaze knows or that `areas` defines."""
    return KNOWN_AREAS | {area.name: area.kind for area in areas}


def kind_of(name: str, areas: Sequence[Area] = ()) -> AreaKind:
    """An area's stated or known kind; else a mirror or road if its name says so; else interior."""
    if kind := area_kinds(areas).get(name) or KNOWN_AREAS.get(name.lower()):
        return kind
    if "mirror" in name.lower():
        return "mirror"
    on_road = _ROAD_WORDS.search(name.lower()) and not _AWAY_WORDS.search(name.lower())
    return "road" if on_road else "interior"
