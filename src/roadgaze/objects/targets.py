"""Gaze targets: objects merged where they touch, with fixed ones such as mirrors, left to right."""

from dataclasses import dataclass

import numpy as np

from roadgaze.core.arrays import Bools, Columns, Floats, Ints
from roadgaze.core.camera import Camera
from roadgaze.objects.seen import MEASURES, MOST_OBJECTS, Lookout, Seen

OBJECT, EMPTY = 0, -1
"""Kinds of slot. The fixed targets are kinds 1, 2 and so on, in the order given."""
_TOUCH_PX = 1.0


@dataclass(frozen=True, eq=False)
class Targets:
    """n steps by K slots, filled from left to right, with `count` (n,) of them in use.

    A merged target has the `measures` (n, K, 5) and the `code` of its largest object. `carry` is
    the slot in which each slot of the step before goes on: with the same object, also inside a
    larger target, or at the nearest target once it is gone.
    """

    kind: Ints
    count: Ints
    code: Floats
    centre_px: Floats
    extent_px: Floats
    measures: Floats
    carry: Ints


class TargetFinder:
    """Follows the targets through a drive. `fixed_px` (F, 4) has the boxes of the fixed ones."""

    def __init__(self, camera: Camera, fixed_px: Floats, *, merge: bool = True) -> None:
        self.lookout, self._merge = Lookout(camera), merge
        self.slots = MOST_OBJECTS + len(fixed_px)
        self._fixed = np.full((len(fixed_px), 6 + len(MEASURES)), np.nan)
        self._fixed[:, 0] = np.arange(1, len(fixed_px) + 1)
        self._fixed[:, 1] = -self._fixed[:, 0]
        self._fixed[:, 2:4] = (fixed_px[:, :2] + fixed_px[:, 2:]) / 2
        self._fixed[:, 4:6] = fixed_px[:, 2:] - fixed_px[:, :2]
        self._last: Floats | None = None

    def advance(self, time_s: Floats, objects: Columns) -> Targets:
        seen = self.lookout.advance(time_s, objects)
        steps, places = seen.code.shape
        leader = (
            _leaders(seen) if self._merge else np.broadcast_to(np.arange(places), (steps, places))
        )
        fixed = np.broadcast_to(self._fixed, (steps, *self._fixed.shape))
        unsorted = np.concatenate([_merged(seen, leader), fixed], axis=1)
        order = np.argsort(unsorted[..., 2], axis=1, kind="stable")
        step = np.arange(steps)[:, None]
        table = np.full((steps + 1, self.slots, unsorted.shape[2]), np.nan)
        table[1:, : order.shape[1]] = unsorted[step, order]
        table[0] = table[1] if self._last is None else self._last
        self._last = table[-1].copy()
        # Every object and fixed target, with the slot that it is part of.
        slot_of = np.argsort(order, axis=1)
        slots = np.hstack([slot_of[step, leader], slot_of[:, places:]])
        carry = _carry(table, np.hstack([seen.code, fixed[..., 1]]), slots)
        now = table[1:]
        kind = np.nan_to_num(now[..., 0], nan=EMPTY).astype(np.intp)
        count = (kind != EMPTY).sum(axis=1)
        return Targets(kind, count, now[..., 1], now[..., 2:4], now[..., 4:6], now[..., 6:], carry)


def first_of_each_cluster(linked: Bools) -> Ints:
    """For (..., N, N) links, the lowest index that each item is connected to."""
    reach = (linked | np.eye(linked.shape[-1], dtype=bool)).astype(np.float32)
    for _ in range(max(linked.shape[-1] - 2, 0).bit_length()):
        reach = np.minimum(reach @ reach, 1)
    first: Ints = reach.argmax(axis=-1)
    return first


def _leaders(seen: Seen) -> Ints:
    """The place of the largest object in each object's cluster. Masks, where known, beat boxes."""
    left, top, right, bottom = np.moveaxis(seen.box_px, -1, 0)
    reaches = (left[:, :, None] <= right[:, None] + _TOUCH_PX) & (
        top[:, :, None] <= bottom[:, None] + _TOUCH_PX
    )
    apart = np.abs(seen.group[:, :, None] - seen.group[:, None]) > 0
    return first_of_each_cluster(reaches & reaches.swapaxes(1, 2) & ~apart)


def _merged(seen: Seen, leader: Ints) -> Floats:
    """Kind, code, centre, extent and measures at each leader's place, and NaN at the others."""
    present = np.isfinite(seen.code)
    member = (leader[:, None] == np.arange(leader.shape[1])[:, None]) & present[:, None]
    box, centre = (np.where(present[..., None], part, 0) for part in (seen.box_px, seen.centre_px))
    extent = box[..., 2:] - box[..., :2]
    weight = member * (extent.prod(axis=-1) + 1e-6)[:, None]
    total = weight.sum(axis=2, keepdims=True)
    weight /= np.where(total > 0, total, np.nan)
    middle = weight @ centre
    # The extent of one box with the members' joint variance.
    variance = weight @ (centre**2 + extent**2 / 12) - middle**2
    own = [np.full((*present.shape, 1), OBJECT), seen.code[..., None]]
    table = np.concatenate([*own, middle, np.sqrt(12 * np.abs(variance)), seen.measures], axis=2)
    return np.where(total > 0, table, np.nan)


def _carry(table: Floats, codes: Floats, slots: Ints) -> Ints:
    before, now = table[:-1], table[1:]
    same = before[:, :, None, 1] == codes[:, None]
    carry: Ints = np.take_along_axis(slots, same.argmax(axis=2), axis=1)
    step, slot = np.nonzero(np.isfinite(before[..., 1]) & ~same.any(axis=2))
    if len(step):
        apart_px = ((now[step, :, 2:4] - before[step, slot, None, 2:4]) ** 2).sum(axis=2)
        carry[step, slot] = np.nanargmin(apart_px, axis=1)
    return np.where(np.isfinite(before[..., 1]), carry, 0)
