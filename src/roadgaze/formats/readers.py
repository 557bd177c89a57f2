"""Which module reads which kind of file."""

from collections.abc import Mapping
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from roadgaze.core.camera import Camera
from roadgaze.core.clock import TimedTable
from roadgaze.core.drive import Drive, Notes
from roadgaze.formats.spec import DriveSpec, StreamFile
from roadgaze.formats.table import column_names
from roadgaze.formats.times import TIME_COLUMNS

TABLES = "tables"
"""The format of a drive that has nothing but the streams in its spec."""

# Each has find(path) -> list[DriveSpec] and read(spec, notes) -> Drive. The first to find wins.
_FORMATS = (
    "dreyeve",
    "bdda",
    "lbw",
    "scout_annotations",
    "trackers",
    "datad",
    "carla",
    "images",
    "video",
)
# Each module has read_<role>(file, camera, notes) -> TimedTable.
_STREAM_MODULES = {
    "telemetry": "telemetry",
    "gaze": "gaze",
    "objects": "objects",
    "labels": "labels",
    "intersections": "labels",
    "segments": "segments",
}


def _module(name: str) -> Any:
    return find_spec(f"roadgaze.formats.{name}") and import_module(f"roadgaze.formats.{name}")


def find_recordings(path: Path) -> list[DriveSpec]:
    """The drives in a video, pictures, a tracker's export or a dataset; none for anything else."""
    for module in filter(None, map(_module, _FORMATS)):
        specs: list[DriveSpec] = module.find(path)
        if specs:
            return specs
    return []


def is_tracker_export(file: StreamFile) -> bool:
    trackers = _module("trackers")
    return file.rows is None and hasattr(trackers, "find") and bool(trackers.find(file.path))


def is_scene_gaze(file: StreamFile) -> bool:
    """Whether `roadgaze truth` wrote this gaze, which is then always in the scene frame."""
    return file.rows is None and bool(_module("gaze").is_fixations_file(file.path))


def table_roles(path: Path, columns: Mapping[str, str]) -> list[str]:
    """The streams that a table holds; it may hold several."""
    readers = {r: m for r in ("telemetry", "gaze", "objects") if (m := _module(r))}
    known = [*TIME_COLUMNS, *(name for reader in readers.values() for name in reader.COLUMNS)]
    names = column_names(StreamFile(path, columns=columns), known=known)
    roles = [role for role, reader in readers.items() if reader.holds(names)]
    if "telemetry" in roles and not any("gaze" in name or "px" in name for name in names):
        roles = [role for role in roles if role != "gaze" or {"x", "yaw"}.isdisjoint(names)]
    # In a table of objects, speeds and positions are the objects' own.
    return ["objects"] if "objects" in roles else roles


def read_recording(spec: DriveSpec, notes: Notes) -> Drive:
    """The drive in `spec.source`, without the streams that the spec adds to it."""
    if spec.format == TABLES:
        return Drive(spec.name, Camera.assuming(), notes=notes)
    drive: Drive = _module(spec.format).read(spec, notes)
    return drive


def read_stream(role: str, file: StreamFile, camera: Camera, notes: Notes) -> TimedTable:
    table: TimedTable = getattr(_module(_STREAM_MODULES[role]), f"read_{role}")(file, camera, notes)
    return table
