"""Identities for detected boxes, by overlap with where each track should be by now."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment

from roadgaze.core.arrays import Floats

_LEAST_OVERLAP = 0.15
_LOST_S = 1.0
_MARGIN = 0.25
"""Boxes are compared with this share added to each side, so that small fast ones still overlap."""
_OTHER_CLASS = 0.7
"""A detector often calls one vehicle a car and then a truck, so another class only weighs less."""


@dataclass
class _Track:
    id: str
    kind: str
    time_s: float
    box_px: Floats
    velocity: Floats

    def expected_px(self, time_s: float) -> Floats:
        return self.box_px + np.tile(self.velocity, 2) * (time_s - self.time_s)

    def follow(self, time_s: float, box_px: Floats, kind: str) -> None:
        moved = (box_px - self.box_px).reshape(2, 2).mean(axis=0) / max(time_s - self.time_s, 1e-3)
        self.velocity = (self.velocity + moved) / 2
        self.time_s, self.box_px, self.kind = time_s, box_px, kind


class Tracker:
    """Numbers the objects of one drive from 1. It looks only at the past."""

    def __init__(self) -> None:
        self._tracks: list[_Track] = []
        self._count = 0

    def identify(self, time_s: float, box_px: Floats, classes: Sequence[str]) -> list[str]:
        """The id of each of a frame's (n, 4) boxes."""
        self._tracks = [track for track in self._tracks if time_s - track.time_s <= _LOST_S]
        matched: dict[int, _Track] = {}
        if self._tracks and len(box_px):
            expected = np.array([track.expected_px(time_s) for track in self._tracks])
            alike = np.array(classes)[:, None] == np.array([track.kind for track in self._tracks])
            score = overlaps(_grown(box_px), _grown(expected)) * np.where(alike, 1, _OTHER_CLASS)
            score[score < _LEAST_OVERLAP] = 0
            pairs = zip(*linear_sum_assignment(score, maximize=True), strict=True)
            matched = {at: self._tracks[track] for at, track in pairs if score[at, track]}
        for at, (box, kind) in enumerate(zip(box_px, classes, strict=True)):
            if at in matched:
                matched[at].follow(time_s, box, kind)
            else:
                self._count += 1
                matched[at] = _Track(str(self._count), kind, time_s, box, np.zeros(2))
                self._tracks.append(matched[at])
        return [matched[at].id for at in range(len(box_px))]


def overlaps(first: Floats, second: Floats) -> Floats:
    """(n, m) intersection over union of (n, 4) and (m, 4) boxes."""
    sides = np.minimum(first[:, None, 2:], second[:, 2:]) - np.maximum(
        first[:, None, :2], second[:, :2]
    )
    shared = sides.clip(0).prod(axis=2)
    own, other = ((box[:, 2:] - box[:, :2]).prod(axis=1) for box in (first, second))
    ratio: Floats = shared / np.maximum(own[:, None] + other - shared, 1e-9)
    return ratio


def _grown(box_px: Floats) -> Floats:
    margin = _MARGIN * (box_px[:, 2:] - box_px[:, :2])
    return box_px + np.hstack([-margin, margin])
