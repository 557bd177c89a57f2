"""DR(eye)VE as downloaded, with Kotseruba and Tsotsos's corrected gaze if it is given."""

from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from roadgaze.core.areas import OUT_OF_FRAME, SCENE
from roadgaze.core.camera import Camera
from roadgaze.core.drive import Drive, Notes
from roadgaze.formats.images import read_image
from roadgaze.formats.spec import DriveSpec
from roadgaze.formats.telemetry import without_impossible
from roadgaze.formats.video import VideoFile

DATASET = "DR(eye)VE"
FPS = 25.0
# Projected gaze moves one scene pixel per glasses pixel near the centre, so both cameras have the
# focal length of the glasses: 831 px, from their 60° over 960 px.
CAMERA = Camera(1920, 1080, FPS, fov_deg=98.0)
_TELEMETRY = "speed_course_coord.txt"
_AREAS = {
    "Scene": SCENE,
    "Out-of-frame": OUT_OF_FRAME,
    "In-vehicle:lmirror": "mirror_left",
    "In-vehicle:rmirror": "mirror_right",
    "In-vehicle:rvmirror": "mirror_rear",
    "In-vehicle:speedometer": "speedometer",
    "In-vehicle:dash": "dashboard",
    "In-vehicle:other": "interior",
}


def find(path: Path) -> list[DriveSpec]:
    """The run in `path`, or every run if `path` is the dataset's root."""
    runs = (
        [path] if (path / _TELEMETRY).is_file() else sorted(path.glob(f"[0-9][0-9]/{_TELEMETRY}"))
    )
    folders = [run.resolve() if run == path else run.parent for run in runs]
    return [DriveSpec(folder.name, folder, "dreyeve", info=_info(folder)) for folder in folders]


def read(spec: DriveSpec, notes: Notes) -> Drive:
    folder = spec.source
    telemetry = _telemetry(folder / _TELEMETRY, notes)
    streams: dict[str, object] = {}
    if (video := folder / "video_garmin.avi").is_file():
        streams["video"] = partial(VideoFile, video, notes)
    if (mean_frame := folder / "mean_frame.png").is_file():
        streams["mean_frame"] = partial(read_image, mean_frame)
    if "annotations" in spec.files:
        root = spec.files["annotations"]
        root = root / "DReyeVE" if (root / "DReyeVE").is_dir() else root
        if (gaze := root / "gaze_data" / f"{spec.info['run']}.txt").is_file():
            streams["gaze"] = partial(_corrected_gaze, gaze)
    return Drive(
        spec.name,
        CAMERA,
        frame_times_s=np.arange(len(telemetry)) / FPS,
        telemetry=telemetry,
        notes=notes,
        **streams,  # type: ignore[arg-type]
    )


def _info(folder: Path) -> dict[str, str]:
    info = {"dataset": DATASET, "run": folder.name}
    if folder.name.isdigit():
        number = int(folder.name)
        info["split"] = "train" if number <= 34 else "validation" if number <= 37 else "test"
    if (design := folder.parent / "dr(eye)ve_design.txt").is_file():
        for run, *cells in (line.split("\t") for line in design.read_text().splitlines()):
            if run == folder.name:
                time_of_day, weather, location = (cell.lower() for cell in cells[:3])
                info |= {"time_of_day": time_of_day, "weather": weather, "location": location}
                info["driver"] = cells[3]
    return info


def _telemetry(path: Path, notes: Notes) -> pl.DataFrame:
    names = ("frame", "speed_kmh", "heading_deg", "lat", "lon")
    rows = pl.read_csv(
        path,
        separator="\t",
        has_header=False,
        schema=dict.fromkeys(names, pl.Float64),
        extra_columns="ignore",
        truncate_ragged_lines=True,
    ).fill_nan(None)
    rows = rows.select(((pl.col("frame") - 1) / FPS).alias("time_s"), *names[1:])
    return without_impossible(rows, lambda index: f"{path}, row {index + 1}", notes)


def _corrected_gaze(path: Path) -> pl.DataFrame:
    numbers = dict.fromkeys(("frame_gar", "X_gar", "Y_gar", "X", "Y"), pl.Float64)
    rows = pl.read_csv(path, separator=" ", null_values="NaN", schema_overrides=numbers)
    frame = pl.col("frame_gar") + 0.0
    area = pl.col("loc").replace_strict(_AREAS, default=None, return_dtype=pl.String)
    on_scene = area.is_not_null() & ~area.is_in(["speedometer", "dashboard", "interior"])
    return rows.select(
        # A sample carries only its frame's number, so a frame's samples are spread over it.
        time_s=(frame + (pl.int_range(pl.len()) / pl.len()).over(frame)) / FPS,
        x_px=pl.when(on_scene).then((pl.col("X_gar") - 1).clip(0, CAMERA.width_px - 1)),
        y_px=pl.when(on_scene).then((pl.col("Y_gar") - 1).clip(0, CAMERA.height_px - 1)),
        event=pl.when(pl.col("event_type") != "-").then(pl.col("event_type").str.to_lowercase()),
        area=area,
    ).sort("time_s", maintain_order=True)
