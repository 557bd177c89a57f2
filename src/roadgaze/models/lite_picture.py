"""Reading one picture with `lite`'s networks: the scene's density, and the road centre."""

from pathlib import Path

import numpy as np

from roadgaze.core.arrays import Floats, Pixels
from roadgaze.core.errors import reading
from roadgaze.core.frames import resize, window
from roadgaze.geometry.mounts import Mounts, signature_of
from roadgaze.geometry.road_centre import aimed_straight
from roadgaze.models.checkpoint import Network

PICTURE_WH = (256, 160)
MEAN_FRAME_WH = (512, 320)
CLOSE_UP = 0.5
"""The share of the frame's width and height in which the centre is looked for a second time."""
NETWORK_NAME, MOUNTS_NAME = "picture.onnx", "mounts.npy"

_ONE_VIEW = ((1.0, 0.0),)
_THREE_VIEWS = (*_ONE_VIEW, (0.85, 0.05), (1.15, -0.05))


class PictureReader:
    """Centres are in fractions of the frame, and are found in pictures of `MEAN_FRAME_WH`."""

    def __init__(self, folder: Path) -> None:
        self._network = Network(folder / NETWORK_NAME)
        with reading(folder / MOUNTS_NAME):
            self._mounts = Mounts.load(folder / MOUNTS_NAME)

    def scene(self, rgb: Pixels) -> Floats:
        """The density on the grid, from a picture of `PICTURE_WH`."""
        density: Floats = self._network("scene", rgb=rgb[None])[0]
        return density

    def centre(self, rgb: Pixels, views: tuple[tuple[float, float], ...] = _ONE_VIEW) -> Floats:
        """Found roughly in the whole picture, then in close-ups (zoom, shift), also mirrored."""
        rough = self._network("rough", rgb=resize(rgb, PICTURE_WH)[None])[0]
        found = []
        for zoom, shift in views:
            size = np.full(2, CLOSE_UP * zoom)
            start = rough - size * (0.5 + shift)
            close = window(rgb, start, size, PICTURE_WH)
            plain, mirrored = self._network("centre", rgb=np.stack([close, close[:, ::-1]]))
            found.append(start + size * (plain + mirrored * [-1, 1] + [1, 0]) / 2)
        centre: Floats = np.mean(found, axis=0)
        return centre

    def calibrate(self, mean_frame: Pixels) -> tuple[Floats, float]:
        """The centre from the mean of a long drive, and how familiar its mount is, from 0 to 1."""
        estimate = aimed_straight(self.centre(mean_frame, _THREE_VIEWS))
        return self._mounts.refine(signature_of(mean_frame), estimate)
