"""The gaze samples that count as ground truth, and one point per frame from them."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from roadgaze.core.areas import OUT_OF_FRAME, kind_of
from roadgaze.core.arrays import Bools, Floats, Ints
from roadgaze.core.clock import frame_showing
from roadgaze.core.drive import Drive
from roadgaze.truth.gaze import clean_gaze


@dataclass(frozen=True, eq=False)
class Samples:
    """Gaze samples in frame order: each one's `frame` index and its `xy_px`, (n, 2).

    `on_scene` marks those that move with the picture; a mirror or the frame's edge stays put.
    """

    frame: Ints
    xy_px: Floats
    on_scene: Bools


def scene_fixations(drive: Drive) -> pl.DataFrame:
    """The fixation samples on the scene, on a mirror or out of frame: rows of `drive.gaze`."""
    return _located(drive).filter(pl.col("event") == "fixation", ~_in_areas(drive, "interior"))


def samples_of(drive: Drive, *, fixations_only: bool = True) -> Samples:
    """The drive's `scene_fixations`, or every sample that has pixels, by frame."""
    rows = scene_fixations(drive) if fixations_only else _located(drive)
    frame = frame_showing(rows["time_s"].to_numpy(), drive.frame_times_s)
    shown = frame >= 0
    xy_px = rows.select("x_px", "y_px").to_numpy().astype(float)[shown]
    fixed = _in_areas(drive, "mirror", "interior") | pl.col("area").eq_missing(OUT_OF_FRAME)
    inside = ((xy_px >= 0) & (xy_px < drive.camera.size_wh)).all(axis=1)
    return Samples(frame[shown], xy_px, inside & ~rows.select(fixed).to_series().to_numpy()[shown])


def frame_points_px(drive: Drive) -> Floats:
    """Each frame's mean fixation sample as (frames, 2) x and y, NaN where it has none."""
    samples, count = samples_of(drive), len(drive.frame_times_s)
    sums = [np.bincount(samples.frame, axis, count) for axis in samples.xy_px.T]
    hits = np.bincount(samples.frame, minlength=count)
    return np.column_stack(sums) / np.where(hits > 0, hits, np.nan)[:, None]


def _located(drive: Drive) -> pl.DataFrame:
    return clean_gaze(drive).drop_nulls(["x_px", "y_px"])


def _in_areas(drive: Drive, *kinds: str) -> pl.Expr:
    present = clean_gaze(drive)["area"].drop_nulls().unique()
    names = [name for name in present if kind_of(name, drive.areas) in kinds]
    return pl.col("area").is_in(names).fill_null(False)
