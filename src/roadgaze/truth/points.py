"""The gaze samples that count as ground truth, and one point per frame from them."""

import numpy as np
import polars as pl

from roadgaze.core.areas import area_kinds
from roadgaze.core.arrays import Floats
from roadgaze.core.clock import frame_showing
from roadgaze.core.drive import Drive
from roadgaze.core.errors import InputError


def scene_fixations(drive: Drive) -> pl.DataFrame:
    """The fixation samples on the scene, on a mirror or out of frame: rows of `drive.gaze`."""
    if drive.gaze is None:
        raise InputError(
            f"The drive {drive.name} has no gaze on the scene. Add --gaze, or --annotations for "
            "a dataset; project gaze from glasses with `roadgaze truth`."
        )
    interior = [name for name, kind in area_kinds(drive.areas).items() if kind == "interior"]
    return drive.gaze.filter(
        pl.col("event") == "fixation", ~pl.col("area").is_in(interior).fill_null(False)
    ).drop_nulls(["x_px", "y_px"])


def frame_points_px(drive: Drive) -> Floats:
    """Each frame's mean fixation sample as (frames, 2) x and y, NaN where it has none."""
    samples, count = scene_fixations(drive), len(drive.frame_times_s)
    frame = frame_showing(samples["time_s"].to_numpy(), drive.frame_times_s)
    shown = frame >= 0
    sums = [
        np.bincount(frame[shown], samples[c].to_numpy()[shown], count) for c in ("x_px", "y_px")
    ]
    hits = np.bincount(frame[shown], minlength=count)
    return np.column_stack(sums) / np.where(hits > 0, hits, np.nan)[:, None]
