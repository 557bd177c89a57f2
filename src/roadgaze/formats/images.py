"""A single image, or a folder of numbered frames."""

import re
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import cast

import cv2
import numpy as np

from roadgaze.core.arrays import Floats, Pixels
from roadgaze.core.camera import Camera
from roadgaze.core.clock import TOLERANCE_S
from roadgaze.core.drive import Drive, Notes
from roadgaze.core.errors import InputError
from roadgaze.core.frames import Frame, Video
from roadgaze.formats.spec import DriveSpec

SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp")


def read_image(path: Path) -> Pixels:
    """An upright RGB picture, (height, width, 3)."""
    encoded = np.fromfile(path, np.uint8)
    image = cv2.imdecode(encoded, cv2.IMREAD_COLOR_RGB) if len(encoded) else None
    if image is None:
        raise InputError(f"{path} is not a readable image.")
    return cast(Pixels, image)


class ImageSequence(Video):
    """Pictures by frame number. A gap in the numbers is a gap in time."""

    def __init__(self, path: Path, pictures: Mapping[int, Path], fps: float) -> None:
        numbers = sorted(pictures)
        self.path, self.fps = path, fps
        self._paths = [pictures[number] for number in numbers]
        self._times_s: Floats = (np.array(numbers) - numbers[0]) / fps
        height, width = read_image(self._paths[0]).shape[:2]
        self.size_wh = (width, height)

    @property
    def times_s(self) -> Floats:
        return self._times_s

    def frames(self, start_s: float = 0.0) -> Iterator[Frame]:
        for time_s, path in zip(self._times_s.tolist(), self._paths, strict=True):
            if time_s >= start_s - TOLERANCE_S:
                yield Frame(time_s, partial(read_image, path))


def numbered_images(folder: Path) -> dict[int, Path]:
    """A folder's frames by the last number in their names."""
    return {
        int(numbers[-1]): path
        for path in folder.iterdir()
        if path.suffix.lower() in SUFFIXES and (numbers := re.findall(r"\d+", path.stem))
    }


def find(path: Path) -> list[DriveSpec]:
    if path.is_dir():
        return [DriveSpec(path.resolve().name, path, "images")] if numbered_images(path) else []
    return [DriveSpec(path.stem, path, "images")] if path.suffix.lower() in SUFFIXES else []


def read(spec: DriveSpec, notes: Notes) -> Drive:
    pictures = numbered_images(spec.source) if spec.source.is_dir() else {0: spec.source}
    video = ImageSequence(spec.source, pictures, spec.camera.get("fps", Camera.fps))
    camera = Camera.assuming(width_px=video.size_wh[0], height_px=video.size_wh[1])
    return Drive(spec.name, camera, video=video, notes=notes)
