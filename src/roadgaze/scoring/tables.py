"""From the drives' tallies to scores and paired differences, each with its interval."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import polars as pl

from roadgaze.context.slices import SLICE_NAMES
from roadgaze.core.arrays import Floats
from roadgaze.scoring.intervals import FEW_UNITS, resampled_mean
from roadgaze.scoring.protocol import METRICS
from roadgaze.scoring.tally import ALL, CONDITIONS, Tally

_SUMS = ("totals", "counts")
_ESTIMATE = {"value": pl.Float64, "low": pl.Float64, "high": pl.Float64, "frames": pl.Int64}
_SCORES = {"model": pl.String, "slice": pl.String, "metric": pl.String, **_ESTIMATE}
_DIFFERENCES = {"model": pl.String, "versus": pl.String, **_SCORES}


@dataclass(frozen=True, eq=False)
class _Slice:
    """`totals` and `counts` are (units, models, metrics), where a unit is a drive or an event."""

    facts: dict[str, Any]
    totals: Floats
    counts: Floats


def tables(
    tallies: Sequence[Tally], models: Sequence[str], average: str
) -> tuple[pl.DataFrame, pl.DataFrame, pl.DataFrame]:
    """The scores, the difference of each model from each one before it, and the slices' sizes."""
    average = "frames" if len(tallies) == 1 else average
    slices = [_gathered(name, tallies, average) for name in _slice_names(tallies)]
    scores: list[tuple[Any, ...]] = []
    differences: list[tuple[Any, ...]] = []
    for part in slices:
        for index, metric in enumerate(tallies[0].metrics):
            totals, counts = part.totals[..., index].T, part.counts[..., index].T
            scored = [m for m in range(len(models)) if counts[m].any()]
            where = (part.facts["slice"], metric)
            for m in scored:
                estimate = _estimate(totals[m], counts[m], average, METRICS[metric].limits)
                scores.append((models[m], *where, *estimate))
            for first, second in combinations(scored, 2):
                estimate = _estimate(totals[second] - totals[first], counts[first], average)
                differences.append((models[second], models[first], *where, *estimate))
    scores.sort(key=lambda row: models.index(row[0]))
    differences.sort(key=lambda row: (models.index(row[0]), models.index(row[1])))
    return (
        pl.DataFrame(scores, _SCORES, orient="row"),
        pl.DataFrame(differences, _DIFFERENCES, orient="row"),
        pl.DataFrame([part.facts for part in slices]),
    )


def drive_means(tallies: Sequence[Tally], models: Sequence[str]) -> pl.DataFrame:
    """Each drive's own mean: `drive`, `model`, `metric`, `value`, `frames`."""
    rows = [
        (tally.drive, model, metric, total / count, count)
        for tally in tallies
        for model, totals, counts in zip(
            models, *(np.sum(tally.slices[ALL][key], axis=0).tolist() for key in _SUMS), strict=True
        )
        for metric, total, count in zip(tally.metrics, totals, counts, strict=True)
        if count
    ]
    return pl.DataFrame(rows, ["drive", "model", "metric", "value", "frames"], orient="row")


def _slice_names(tallies: Sequence[Tally]) -> Iterator[str]:
    present = {name for tally in tallies for name in tally.slices}
    yield from (name for name in (ALL, *SLICE_NAMES) if name in present)
    for condition in CONDITIONS:
        yield from sorted(name for name in present if name.startswith(f"{condition}:"))


def _gathered(name: str, tallies: Sequence[Tally], average: str) -> _Slice:
    """A slice's units: drives, since a drive's events are alike, or events if drives are few.

    Stretches of time say nothing of other drives, so they serve only where there is no other.
    """
    parts = [tally.slices[name] for tally in tallies if name in tally.slices]
    totals, counts = ([np.array(part[key]) for part in parts] for key in _SUMS)
    events = sum(int(count.any(axis=(1, 2)).sum()) for count in counts)
    drives = sum(bool(count.any()) for count in counts)
    scenario = name in SLICE_NAMES
    by_event = (drives < FEW_UNITS and average == "frames") if scenario else len(tallies) == 1
    if not by_event:
        totals, counts = ([a.sum(axis=0, keepdims=True) for a in each] for each in (totals, counts))
    facts = {
        "slice": name,
        "frames": sum(sum(part["frames"]) for part in parts),
        "events": sum(len(part["frames"]) for part in parts) if scenario else None,
        "scored_frames": int(np.concatenate(counts).sum(axis=0).max()),
        "scored_drives": drives,
        "resampled": ("events" if scenario else "stretches") if by_event else "drives",
        "few": (events if by_event else drives) < FEW_UNITS,
    }
    return _Slice(facts, np.concatenate(totals), np.concatenate(counts))


def _estimate(
    totals: Floats,
    counts: Floats,
    average: str,
    limits: tuple[float, float] = (-math.inf, math.inf),
) -> tuple[Any, ...]:
    frames = int(counts.sum())
    if average == "drives":
        totals, counts = totals / np.maximum(counts, 1), np.minimum(counts, 1)
    estimate = resampled_mean(totals, counts)
    values = (estimate.value, estimate.low, estimate.high)
    return *(None if v is None else min(max(v, limits[0]), limits[1]) for v in values), frames
