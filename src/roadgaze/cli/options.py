"""The options that commands share, declared once."""

import inspect
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

if TYPE_CHECKING:
    from roadgaze.cli.batch import Batch
    from roadgaze.formats.spec import DriveSpec

Command = Callable[..., None]


def option_group(name: str, build: Callable[..., Any]) -> Callable[[Command], Command]:
    """Give a command the parameters of `build`, and pass it their result as `name`."""
    group = inspect.signature(build).parameters

    def decorate(command: Command) -> Command:
        @wraps(command)
        def grouped(**given: Any) -> None:
            built = build(**{key: given.pop(key) for key in group})
            command(**given, **{name: built})

        parameters = [
            parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY)
            for own in inspect.signature(command).parameters.values()
            for parameter in (group.values() if own.name == name else [own])
        ]
        grouped.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        grouped.__annotations__ = {p.name: p.annotation for p in parameters}
        return grouped

    return decorate


def _drives(
    paths: Annotated[list[Path], Argument(metavar="DRIVE...", help="What to read.")],
    runs: Annotated[str | None, Option(help="A dataset's runs, such as 38-56.")] = None,
    split: Annotated[str | None, Option(help="A dataset's train, validation or test.")] = None,
    annotations: Annotated[Path | None, Option(help="SCOUT's extra_annotations folder.")] = None,
    telemetry: Annotated[Path | None, Option(help="A telemetry table or GPX track.")] = None,
    gaze: Annotated[Path | None, Option(help="A gaze table or a tracker's export.")] = None,
    objects: Annotated[Path | None, Option(help="A table of surrounding objects.")] = None,
    segments: Annotated[Path | None, Option(help="A table of task segments.")] = None,
    labels: Annotated[Path | None, Option(help="A labels.csv.")] = None,
    intersections: Annotated[Path | None, Option(help="An intersections.csv.")] = None,
    osm: Annotated[Path | None, Option(help="An OpenStreetMap extract, XML or PBF.")] = None,
) -> "list[DriveSpec]":
    given = dict(locals())
    from roadgaze.formats.open import find_drives

    return find_drives(**given)


def _batch(
    out: Annotated[Path, Option("--out", "-o", help="The folder for the results.")],
    overwrite: Annotated[bool, Option("--overwrite", help="Replace earlier results.")] = False,
) -> "Batch":
    from roadgaze.cli.batch import Batch

    return Batch(out, overwrite=overwrite)


with_drives = option_group("drives", _drives)
"""Fills a command's `drives: list[DriveSpec]` from DRIVE... and the stream and camera options."""
with_batch = option_group("batch", _batch)
"""Fills a command's `batch: Batch` from --out and the options for running many drives."""
