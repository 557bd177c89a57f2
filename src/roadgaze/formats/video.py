"""Video files, through PyAV. Times are the container's own timestamps."""

from collections.abc import Iterator
from functools import cached_property, partial
from pathlib import Path
from typing import cast

import av
import numpy as np

from roadgaze.core.arrays import Floats, Pixels
from roadgaze.core.camera import Camera
from roadgaze.core.clock import TOLERANCE_S
from roadgaze.core.drive import Drive, Notes
from roadgaze.core.errors import InputError
from roadgaze.core.frames import Frame, Video
from roadgaze.formats.spec import DriveSpec

SUFFIXES = (".mp4", ".mov", ".avi", ".mkv", ".webm", ".m4v", ".ts", ".mts", ".mpg", ".wmv")


class VideoFile(Video):
    """A video file's frames, upright, timed from the first."""

    path: Path

    def __init__(self, path: Path, notes: Notes) -> None:
        self.path, self._notes = path, notes
        try:
            with av.open(path) as container:
                stream = container.streams.video[0]
                first = next(container.decode(stream))
                self.fps = float(stream.average_rate or stream.guessed_rate or 25)
        except (av.FFmpegError, IndexError, StopIteration) as error:
            raise InputError(f"{path} has no readable video frame.") from error
        self._first_pts = first.pts or 0
        self._quarter_turns = round(first.rotation / 90) % 4
        height, width = self._upright(first).shape[:2]
        self.size_wh = (width, height)

    @cached_property
    def times_s(self) -> Floats:
        with av.open(self.path) as container:
            stream = container.streams.video[0]
            stamps = [packet.pts for packet in container.demux(stream) if packet.pts is not None]
            ticks = np.sort(stamps) - self._first_pts
            return cast(Floats, ticks[ticks >= 0] * float(stream.time_base or 0))

    def frames(self, start_s: float = 0.0) -> Iterator[Frame]:
        with av.open(self.path) as container:
            stream = container.streams.video[0]
            stream.thread_type = "AUTO"
            tick_s = float(stream.time_base or 0)
            if start_s > 0:
                container.seek(self._first_pts + int(start_s / tick_s), stream=stream)
            for picture in container.decode(stream):
                time_s = ((picture.pts or 0) - self._first_pts) * tick_s
                if time_s >= start_s - TOLERANCE_S:
                    yield Frame(time_s, partial(self._upright, picture))

    def _upright(self, picture: av.VideoFrame) -> Pixels:
        rgb = np.rot90(picture.to_ndarray(format="rgb24"), self._quarter_turns)
        return cast(Pixels, np.ascontiguousarray(rgb))


def find(path: Path) -> list[DriveSpec]:
    return [DriveSpec(path.stem, path, "video")] if path.suffix.lower() in SUFFIXES else []


def read(spec: DriveSpec, notes: Notes) -> Drive:
    video = VideoFile(spec.source, notes)
    camera = Camera.assuming(width_px=video.size_wh[0], height_px=video.size_wh[1], fps=video.fps)
    return Drive(spec.name, camera, video=video, start_unix_s=video.start_unix_s, notes=notes)
