"""One drive's scores, summed over each event of each slice: all that the tables need of it."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict, dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl

from roadgaze.context.labelling import label_drive
from roadgaze.context.slices import excluded, scenario_slices
from roadgaze.core.arrays import Floats
from roadgaze.core.drive import Drive
from roadgaze.core.errors import InputError
from roadgaze.scoring.frames import score_frames
from roadgaze.scoring.intervals import FEW_UNITS
from roadgaze.scoring.protocol import Protocol
from roadgaze.scoring.targets import target_of

ALL = "all"
CONDITIONS = ("weather", "time_of_day", "location", "driver")
_SHORTEST_STRETCH_S = 10.0
"""Gaze and scores drift slowly, so a drive is cut into few stretches, each as long as can be."""


@dataclass(frozen=True)
class Tally:
    """A drive's part in a benchmark, in values that JSON can hold.

    `slices[name]` has, for each event, its `frames` before exclusions, and the `totals` and
    `counts` (models, metrics) of its scores. For `all` and a condition, the events are the drive's
    stretches of time.
    """

    drive: str
    dataset: str
    run: str
    frames: int
    excluded: Mapping[str, int]
    target: str = ""
    tracing: str = ""
    grid_wh: tuple[int, ...] = ()
    metrics: list[str] = field(default_factory=list)
    slices: Mapping[str, Mapping[str, list[Any]]] = field(default_factory=dict)
    derived: list[str] = field(default_factory=list)
    assumed: Mapping[str, Any] = field(default_factory=dict)
    streams: list[str] = field(default_factory=list)
    worst: list[Mapping[str, Any]] = field(default_factory=list)


def tally_drive(
    drive: Drive,
    models: Mapping[str, Any],
    protocol: Protocol,
    tick: Callable[[int], None] = lambda frames: None,
) -> tuple[Tally, pl.DataFrame | None]:
    """Score a drive: its tally, and its scores frame by frame unless its dataset rules it out."""
    count = len(drive.frame_times_s)
    who = (drive.name, drive.info.get("dataset", ""), drive.info.get("run", drive.name), count)
    if "excluded" in drive.info:
        return Tally(*who, {"excluded_drive": count}), None
    target, labelling = target_of(drive, protocol), label_drive(drive)
    scores = score_frames(drive, models, target, protocol, u_turns=excluded(labelling), tick=tick)
    if scores.excluded["blank_target"].any() and np.isnan(scores.values).all():
        raise InputError(
            f"The drive {drive.name} has nothing to score: every frame's target is blank. Check "
            "its gaze with `roadgaze inspect`."
        )
    events = dict.fromkeys([ALL, *_conditions(drive)], _stretches(drive.frame_times_s)) | {
        name: tuple(map(tuple, part.events.tolist()))
        for name, part in scenario_slices(labelling).items()
    }
    inputs = {name for model in models.values() for name in getattr(model, "inputs", ())}
    if drive.video is not None:
        inputs.discard("mean_frame")
    tally = Tally(
        *who,
        excluded={reason: int(mask.sum()) for reason, mask in scores.excluded.items()},
        target=target.name,
        tracing=target.tracing,
        grid_wh=protocol.grid_wh(drive.camera.size_wh),
        metrics=scores.metrics,
        slices={name: _sums(scores.values, spans) for name, spans in events.items() if spans},
        derived=[name for name, source in labelling.sources.items() if source == "derived"],
        assumed=drive.camera.assumptions(),
        streams=sorted(name for name in inputs if getattr(drive, name, name) is not None),
        worst=[asdict(frame) for frame in scores.worst.frames()],
    )
    return tally, scores.table()


def _stretches(times_s: Floats) -> tuple[tuple[int, ...], ...]:
    count = int(np.clip(round(np.ptp(times_s)) // _SHORTEST_STRETCH_S, 1, FEW_UNITS))
    return tuple(pairwise(len(times_s) * number // count for number in range(count + 1)))


def _conditions(drive: Drive) -> Iterator[str]:
    info = {"driver": drive.info.get("participant", ""), **drive.info}
    return (f"{name}:{info[name]}" for name in CONDITIONS if info.get(name))


def _sums(values: Floats, spans: tuple[tuple[int, ...], ...]) -> dict[str, list[Any]]:
    return {
        "frames": [stop - start for start, stop in spans],
        "totals": [np.nansum(values[start:stop], axis=0).tolist() for start, stop in spans],
        "counts": [np.isfinite(values[start:stop]).sum(axis=0).tolist() for start, stop in spans],
    }
