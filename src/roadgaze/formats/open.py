"""From what the user names to drives: pick the format, then add the streams given beside it."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import polars as pl

from roadgaze.core.clock import check_overlap, to_scene_time
from roadgaze.core.drive import Drive, Notes
from roadgaze.core.errors import InputError
from roadgaze.formats.spec import DriveSpec, StreamFile

# Each has find(path) -> list[DriveSpec] and read(spec, notes) -> Drive. The first to find wins.
_FORMATS = ("dreyeve", "bdda", "lbw", "trackers", "datad", "video", "images")
# Each module has read_<role>(file, camera, notes) -> TimedTable.
_STREAM_MODULES = {
    "telemetry": "telemetry",
    "gaze": "gaze",
    "objects": "objects",
    "labels": "labels",
    "intersections": "labels",
    "segments": "segments",
}
_FILES = ("osm", "annotations", "reference")


def open_drive(path: str | Path, **options: Any) -> Drive:
    """Open one drive. The options are those of `find_drives`."""
    specs = find_drives([path], **options)
    if len(specs) > 1:
        raise InputError(f"{path} holds {len(specs)} drives. Name one, or use open_drives.")
    return open_spec(specs[0])


def open_drives(*paths: str | Path, **options: Any) -> list[Drive]:
    """Open every drive in `paths`. The options are those of `find_drives`."""
    return [open_spec(spec) for spec in find_drives(paths, **options)]


def find_drives(
    paths: Iterable[str | Path],
    *,
    runs: str | None = None,
    split: str | None = None,
    columns: Mapping[str, str] | None = None,
    **options: Any,
) -> list[DriveSpec]:
    """Describe the drives in `paths` without reading their streams.

    Options are a stream's file (`telemetry=`), its offset (`telemetry_offset_s=`), another file
    (`annotations=`, `osm=`) or a field of `Camera` (`fov_deg=`).
    """
    options = {name: value for name, value in options.items() if value is not None}
    specs = [spec for path in paths for spec in _find(Path(path))]
    if runs:
        spans = [[int(end) for end in span.split("-")] for span in runs.split(",")]
        specs = [s for s in specs if any(r[0] <= int(s.info["run"]) <= r[-1] for r in spans)]
    if split:
        specs = [spec for spec in specs if spec.info.get("split") == split]
    streams = {
        role: StreamFile(
            Path(options.pop(role)), options.pop(f"{role}_offset_s", None), columns or {}
        )
        for role in _STREAM_MODULES
        if role in options
    }
    files = {role: Path(options.pop(role)) for role in _FILES if role in options}
    return [
        replace(
            spec,
            streams={**spec.streams, **streams},
            files={**spec.files, **files},
            camera={**spec.camera, **options},
        )
        for spec in specs
    ]


def open_spec(spec: DriveSpec) -> Drive:
    """Open a described drive."""
    base: Drive = import_module(f"roadgaze.formats.{spec.format}").read(spec, Notes())
    base = base.replace(
        camera=base.camera.stating(**spec.camera),
        areas=spec.areas or base.areas,
        info={**base.info, **spec.info},
        files={**base.files, **spec.files},
    )
    return base.replace(
        **{role: partial(_read_stream, role, file, base) for role, file in spec.streams.items()}
    )


def _find(path: Path) -> list[DriveSpec]:
    if not path.exists():
        raise InputError(f"{path} does not exist.")
    for name in filter(lambda name: find_spec(f"roadgaze.formats.{name}"), _FORMATS):
        specs: list[DriveSpec] = import_module(f"roadgaze.formats.{name}").find(path)
        if specs:
            return specs
    raise InputError(f"{path} is not a kind of drive that roadgaze reads.")


def _read_stream(role: str, file: StreamFile, base: Drive) -> pl.DataFrame:
    read = getattr(import_module(f"roadgaze.formats.{_STREAM_MODULES[role]}"), f"read_{role}")
    table = read(file, base.camera, base.notes)
    rows = to_scene_time(
        table, stream=role, scene_start_unix_s=base.start_unix_s, offset_s=file.offset_s
    )
    if role in ("telemetry", "gaze", "objects"):
        check_overlap(rows, base.frame_times_s, source=table.source, stream=role)
    return rows
