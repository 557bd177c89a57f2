"""One drive's report: its page, its video and its CSV files."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import polars as pl

from roadgaze.core.arrays import Floats
from roadgaze.core.attention import GRID_WH, cells_of
from roadgaze.core.drive import Drive
from roadgaze.core.frames import Frame
from roadgaze.formats.table import write_csv
from roadgaze.models.contract import Model
from roadgaze.render import report_tables
from roadgaze.render.inspection import assumed_lines
from roadgaze.render.overlay import draw_attention
from roadgaze.render.page import picture_uri, write_page
from roadgaze.render.report_footage import VIDEO_NAME, Footage, record_footage
from roadgaze.render.report_replay import event_cards, replay_data
from roadgaze.study.findings import HOW_TO_PROJECT, SHIFTED, seen_through
from roadgaze.study.presets import DEFAULT, Preset
from roadgaze.study.samples import LOST
from roadgaze.study.tables import DriveStudy, study_drive

PAGE_NAME = "report.html"


def write_report(
    drive: Drive,
    folder: str | Path,
    model: Model,
    preset: Preset = DEFAULT,
    tick: Callable[[int], None] = lambda frames: None,
) -> DriveStudy:
    """Study a drive, and write `report.html` with its video and CSV files into `folder`."""
    folder, drive = Path(folder), seen_through(drive)
    folder.mkdir(parents=True, exist_ok=True)
    with record_footage(drive, folder) as footage:

        def watch(time_s: Floats, frames: Sequence[Frame | None], expected: Floats | None) -> None:
            footage.watch(time_s, frames, expected)
            tick(len(time_s))

        study = study_drive(drive, model, preset, watch)
    tables = study.tables()
    for name, table in tables.items():
        write_rounded(table, folder / name)
    context = _context(study, footage) | {"files": list(tables), "model": model.name}
    write_page(folder / PAGE_NAME, "drive.html", context)
    return study


def write_rounded(table: pl.DataFrame, path: Path) -> None:
    """Write a CSV file without the last digits of floating-point arithmetic."""
    write_csv(table.with_columns(pl.col(pl.Float64).round(6) + 0.0), path)


def _context(study: DriveStudy, footage: Footage) -> dict[str, Any]:
    found, cards = study.findings, event_cards(study, footage)
    scopes = report_tables.scopes_of(study.measures)
    return {
        "drive": found.drive,
        "preset": found.preset,
        "whole": scopes["drive", "all", None],
        "warnings": [
            n for n in found.drive.notes.lines() if n.startswith((HOW_TO_PROJECT, SHIFTED))
        ],
        "assumed": assumed_lines(found.drive.camera),
        "video": None if footage.video_start_s is None else VIDEO_NAME,
        "size_wh": footage.size_wh,
        "still": picture_uri(footage.still()),
        "replay": replay_data(study, footage, cards),
        "cards": cards,
        "heat_maps": _heat_maps(study, footage),
        "views": report_tables.measure_views(scopes),
        "tables": report_tables.task_tables(study, scopes),
        "objects": None if study.objects is None else report_tables.object_table(study.objects),
        "quality": _quality(study),
        "sources": found.labelling.sources,
    }


def _heat_maps(study: DriveStudy, footage: Footage) -> dict[str, str]:
    """Where gaze went over the whole drive, and where it was expected."""
    points_px = study.timeline.select("x_px", "y_px").drop_nulls().to_numpy().T
    if study.findings.gaps is None or not points_px.size:
        return {}
    counts = np.zeros(GRID_WH[::-1])
    np.add.at(counts, cells_of(points_px[0], points_px[1], study.findings.drive.camera.size_wh), 1)
    maps = {
        "measured": np.asarray(cv2.GaussianBlur(counts, (0, 0), 0.8)),
        "expected": footage.expected,
    }
    return {
        name: picture_uri(draw_attention(footage.still(), heat), 720) for name, heat in maps.items()
    }


def _quality(study: DriveStudy) -> dict[str, Any]:
    found = study.findings
    samples, lost = found.samples, found.glances.lost
    assert found.drive.gaze is not None
    duration_s = samples.recording.total_s
    empty_s = samples.spans[(samples.area == LOST) & ~samples.saccade].total_s
    return {
        "rate_hz": found.drive.gaze["time_s"].is_between(*samples.recording.pairs()[0]).sum()
        / duration_s,
        "losses": len(lost),
        "lost_s": lost.total_s,
        "longest_s": float(lost.duration_s.max(initial=0)),
        "empty_percent": 100 * empty_s / duration_s,
        "gap_percent": None
        if found.gaps is None
        else 100 * study.timeline["gap"].count() / len(study.timeline),
        "centre_px": samples.centre_px,
    }
