"""From what the user names to described drives, without reading their streams."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any, Unpack

from roadgaze.core.errors import InputError, reading, suggestion
from roadgaze.formats import dreyeve, drive_toml, study_table
from roadgaze.formats.names import with_distinct_names
from roadgaze.formats.options import (
    FILE_ROLES,
    OFFSET_ROLES,
    STREAM_ROLES,
    TABLE_ROLES,
    DriveOptions,
    Location,
    merged,
    with_options,
)
from roadgaze.formats.readers import TABLES, find_recordings, table_roles
from roadgaze.formats.spec import DriveSpec, StreamFile
from roadgaze.formats.table import TABLE_SUFFIXES, column_names
from roadgaze.formats.times import TIME_COLUMNS

Options = Mapping[str, Any]
_SPLITS = {"training": "train", "val": "validation", "valid": "validation", "testing": "test"}


def find_drives(paths: Iterable[Location], **given: Unpack[DriveOptions]) -> list[DriveSpec]:
    """Describe the drives in `paths`; with no path, the one that the given streams make up.

    Among several drives, one that cannot be described is kept with its `fault`.
    """
    stated = _checked(given)
    shared = drive_toml.read_options(Path(stated["settings"])) if "settings" in stated else {}
    options = merged(shared, stated)
    sources = list({Path(path).absolute(): Path(path) for path in paths}.values())
    for source in sources:
        _must_exist(source)
    specs = [
        spec for source in sources for spec in _guarded(source, partial(_find, options=options))
    ]
    specs = _selected(specs if sources else [_described("drive", options, "open_drive")], options)
    if len(specs) == 1 and specs[0].fault:
        raise InputError(specs[0].fault)
    if len(specs) > 1:
        _refuse_shared_streams(options, len(specs))
    specs = [with_options(spec, options) for spec in specs]
    for role in (role for role in OFFSET_ROLES if f"{role}_offset_s" in stated):
        carriers = {role, "gaze"} if role == "glasses" else {role}
        if not any(carriers & spec.streams.keys() for spec in specs):
            raise InputError(f"--{role}-offset shifts the file given with --{role}, but none is.")
    return with_distinct_names(specs)


def _checked(given: Options) -> dict[str, Any]:
    keywords = DriveOptions.__annotations__
    for key in given.keys() - keywords.keys():
        raise InputError(f"{key} is not an option for a drive. {suggestion(key, keywords)}")
    stated = {key: value for key, value in given.items() if value is not None}
    for key in (*STREAM_ROLES, *FILE_ROLES):
        if isinstance(stated.get(key), str | Path):
            _must_exist(Path(stated[key]))
    return stated


def _must_exist(path: Path) -> None:
    with reading(path):
        path.stat()


def _guarded(path: Path, find: Callable[[Path], list[DriveSpec]]) -> list[DriveSpec]:
    try:
        with reading(path):
            return find(path)
    except InputError as error:
        return [DriveSpec(_name_of(path), path, TABLES, fault=str(error))]


def _name_of(path: Path) -> str:
    if path.name.lower() == "drive.toml":
        path = path.parent
    return path.resolve().name if path.is_dir() else Path(path.name.removesuffix(".gz")).stem


def _find(path: Path, options: Options) -> list[DriveSpec]:
    if (path / "drive.toml").is_file():
        path = path / "drive.toml"
    if path.suffix.lower() == ".toml":
        return [_described(_name_of(path), drive_toml.read_options(path), path, options)]
    if specs := _find_source(path, options):
        return specs
    if _is_study(path):
        return _study(path, options)
    members = sorted(path.glob("[!.]*/drive.toml")) if path.is_dir() else []
    if not members:
        raise _unknown_kind(path)
    return [spec for toml in members for spec in _guarded(toml, partial(_find, options=options))]


def _find_source(path: Path, options: Options) -> list[DriveSpec]:
    if specs := find_recordings(path):
        return specs
    renames = merged(*({"to": v} for key, v in options.items() if key.endswith("columns")))
    roles = table_roles(path, renames.get("to", {}))
    streams = dict.fromkeys(roles, StreamFile(path))
    return [DriveSpec(_name_of(path), path, TABLES, streams)] if roles else []


def _described(name: str, own: Options, place: object, later: Options | None = None) -> DriveSpec:
    """The drive that a drive.toml or a study's row spells out; `later` is the command line."""
    source = own.get("source", own.get("video"))
    if source is not None:
        _must_exist(Path(source))
        specs = _find_source(Path(source), merged(own, later or {}))
        if not specs:
            raise _unknown_kind(Path(source))
        if len(specs) > 1:
            raise InputError(f"{place}: {source} holds {len(specs)} drives. Name one of them.")
        spec = specs[0]
        own = {key: value for key, value in own.items() if key != "video" or "source" in own}
    elif files := [own[role] for role in TABLE_ROLES if role in own]:
        spec = DriveSpec(name, Path(files[0] if isinstance(files[0], str | Path) else name), TABLES)
    else:
        raise InputError(
            f"{place} names no video, source, telemetry, gaze or objects, so there is no drive. "
            "A file that holds only settings goes with --settings."
        )
    try:
        return with_options(replace(spec, name=own.get("name", name)), own)
    except InputError as error:
        raise InputError(f"{place}: {error}") from error


def _is_study(path: Path) -> bool:
    if path.suffix.lower() not in TABLE_SUFFIXES or path.is_dir():
        return False
    return study_table.holds(column_names(path, known=[*study_table.COLUMNS, *TIME_COLUMNS]))


def _study(path: Path, later: Options) -> list[DriveSpec]:
    rows = study_table.read_rows(path)
    read_settings = cache(drive_toml.read_options)
    files = [row["settings"] for row in rows.values() if "settings" in row]
    for file in dict.fromkeys(files):
        if (count := files.count(file)) > 1:
            _refuse_shared_streams(read_settings(file), count)
    specs = []
    for place, row in rows.items():
        name = _row_name(row, place)
        try:
            with reading(place):
                layers = [read_settings(row["settings"])] if "settings" in row else []
                own = merged(*layers, _row_toml(row), row)
                specs.append(_described(name, own | {"name": name}, place, later))
        except InputError as error:
            fault = str(error) if str(error).startswith(place) else f"{place}: {error}"
            specs.append(DriveSpec(name, path, TABLES, info=row["info"], fault=fault))
    return specs


def _row_toml(row: dict[str, Any]) -> Options:
    """The options of a drive.toml that the row names as its source, which the row then drops."""
    source = row.get("source", Path("none"))
    toml = source / "drive.toml" if source.is_dir() else source
    if toml.suffix.lower() != ".toml" or not toml.is_file():
        return {}
    del row["source"]
    return drive_toml.read_options(toml)


def _row_name(row: Options, place: str) -> str:
    files = [row[role] for role in ("source", *STREAM_ROLES) if role in row]
    return str(row.get("name") or (_name_of(files[0]) if files else place.rpartition(", ")[2]))


def _selected(specs: list[DriveSpec], options: Options) -> list[DriveSpec]:
    if "runs" in options:
        specs = _runs(specs, str(options["runs"]), options)
    if "split" in options:
        split = _SPLITS.get(options["split"].lower(), options["split"].lower())
        splits = sorted({spec.info["split"].lower() for spec in specs if "split" in spec.info})
        specs = [s for s in specs if s.info.get("split", split if s.fault else "").lower() == split]
        if not specs:
            hint = suggestion(split, splits) if splits else "These drives are not split."
            raise InputError(f"No drive is in the split {split!r}. {hint}")
    return specs


def _runs(specs: list[DriveSpec], runs: str, options: Options) -> list[DriveSpec]:
    if "annotations" in options:
        specs = dreyeve.with_annotated_runs(specs, Path(options["annotations"]))
    names = [spec.info.get("run", spec.name) for spec in specs]
    faulty = {at for at, spec in enumerate(specs) if spec.fault}
    chosen = set(faulty)
    for span in map(str.strip, runs.split(",")):
        found = {at for at, name in enumerate(names) if _in_span(name, span)}
        if not found and not faulty:
            raise InputError(
                f"--runs {span} matches none of the {len(names)} drives, which go from {names[0]} "
                f"to {names[-1]}. Write runs like 38-56 or 1,4,7-9."
            )
        chosen |= found
    return [spec for at, spec in enumerate(specs) if at in chosen]


def _in_span(run: str, span: str) -> bool:
    ends = re.fullmatch(r"(\d+)(?:\s*[-–]\s*(\d+))?", span)
    if ends and run.isdecimal():
        return int(ends[1]) <= int(run) <= int(ends[2] or ends[1])
    return run == span


def _refuse_shared_streams(options: Options, count: int) -> None:
    """Drives may share a route, a map and settings, but not what was recorded on one of them."""
    for role in (role for role in STREAM_ROLES if role in options and role != "route"):
        file = options[role] if isinstance(options[role], str | Path) else "A frame"
        raise InputError(
            f"{file} is one drive's {role}, but is given for {count} drives. Give each its own, "
            "in a drive.toml or a study table."
        )


def _unknown_kind(path: Path) -> InputError:
    if path.suffix.lower() in TABLE_SUFFIXES and path.is_file():
        return InputError(
            f"{path} has no header row with the columns of telemetry (time_s, speed_kmh, lat, "
            "...), gaze (x_px, y_px), objects (id, class) or a study (video, gaze, ...). Add one, "
            "or name your columns with --column OLD=NEW."
        )
    return InputError(
        f"{path} is not a kind of drive that roadgaze reads: a video, an image, a folder of "
        "numbered frames, a tracker's export, a table (CSV, xlsx, Parquet), a GPX track, a "
        "dataset's folder or a drive.toml."
    )
