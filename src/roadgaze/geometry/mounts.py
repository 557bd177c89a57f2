"""Recognising a camera mount from the bonnet and dashboard in its mean frame.

Drives filmed from one mount share a road centre, so known drives refine a new drive's estimate.
An unfamiliar camera matches none, and keeps the estimate from its own picture.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from roadgaze.core.arrays import Floats, Pixels

_SIZE_WH, _FIRST_ROW = (256, 160), 100
_SKETCH_SIZE = 1024
_UNRELATED, _SAME = 0.5, 0.9


def signature_of(mean_frame: Pixels) -> Floats:
    """A unit vector whose dot product with another is the correlation of their fixed edges."""
    small = cv2.resize(mean_frame.astype(np.float32), _SIZE_WH, interpolation=cv2.INTER_AREA)
    edges = _band(np.sqrt(np.abs(_band(np.log(small.mean(axis=2) + 10), 0.7, 1.6))), 1, 5)
    values = edges[_FIRST_ROW:].ravel()
    # A count sketch keeps correlations and is small; no picture can be had back from it.
    # RandomState's sequence is frozen, which stored signatures rely on.
    slots = np.random.RandomState(0).randint(2 * _SKETCH_SIZE, size=len(values))
    added, taken = np.bincount(slots, values, 2 * _SKETCH_SIZE).reshape(2, -1)
    sketch: Floats = (added - taken) / (np.linalg.norm(added - taken) + 1e-3)
    return sketch


@dataclass(frozen=True, eq=False)
class Mounts:
    """Known drives: their `signatures`, (k, size), and their road `centres`, (k, 2)."""

    signatures: Floats
    centres: Floats

    @classmethod
    def of(cls, mean_frames: Sequence[Pixels], centres: Floats) -> "Mounts":
        return cls(np.array([signature_of(frame) for frame in mean_frames], np.float16), centres)

    @classmethod
    def load(cls, path: Path) -> "Mounts":
        table = np.load(path).astype(np.float32)
        return cls(table[:, 2:], table[:, :2])

    def save(self, path: Path) -> None:
        np.save(path, np.hstack([self.centres, self.signatures]).astype(np.float16))

    def without(self, index: int) -> "Mounts":
        return Mounts(np.delete(self.signatures, index, 0), np.delete(self.centres, index, 0))

    def refine(self, signature: Floats, estimate: Floats) -> tuple[Floats, float]:
        """The estimate averaged with matching drives' centres, and their share in that average."""
        likeness = self.signatures @ signature.astype(np.float32)
        weights = np.clip((likeness - _UNRELATED) / (_SAME - _UNRELATED), 0, 1)
        total = 1 + float(weights.sum())
        return (estimate + weights @ self.centres) / total, 1 - 1 / total


def _band(image: Floats, finest: float, coarsest: float) -> Floats:
    fine, coarse = (cv2.GaussianBlur(image, (0, 0), sigma) for sigma in (finest, coarsest))
    return np.asarray(fine - coarse, np.float32)
