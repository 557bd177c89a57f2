"""A drive described but not yet opened: small, picklable, and enough to notice a changed input."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from roadgaze.core.areas import Area


@dataclass(frozen=True)
class StreamFile:
    """A file that supplies one stream.

    `offset_s` is the scene time of the file's time 0. `columns` renames the file's columns to
    ours, which also settles their units.
    """

    path: Path
    offset_s: float | None = None
    columns: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class DriveSpec:
    """Where a drive's files are and what the user said about them.

    `source` is opened by the module of `formats` that `format` names. `streams` then adds to it
    or replaces its streams, by role: video, telemetry, route, gaze, glasses, objects, labels,
    intersections or segments. `files` holds osm, annotations and reference. `camera` holds stated
    fields of `Camera`, and `options` what only one format needs, such as a clip's number.
    """

    name: str
    source: Path
    format: str
    streams: Mapping[str, StreamFile] = field(default_factory=dict)
    files: Mapping[str, Path] = field(default_factory=dict)
    camera: Mapping[str, Any] = field(default_factory=dict)
    areas: tuple[Area, ...] = ()
    info: Mapping[str, str] = field(default_factory=dict)
    options: Mapping[str, Any] = field(default_factory=dict)
