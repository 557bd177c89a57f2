"""Which area a gaze point is in, with margins in degrees."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter

from roadgaze.core.angles import directions_deg, pixels_of, separation_deg
from roadgaze.core.areas import Area
from roadgaze.core.arrays import Bools, Floats
from roadgaze.core.camera import Camera

ROAD_CENTRE_DEG = 8.0
"""The radius of the road centre, as in percent road centre."""

Point = tuple[float, float]


def angle_between_deg(
    first_px: tuple[Floats, Floats], second_px: tuple[Floats, Floats], camera: Camera
) -> Floats:
    """The visual angle between two (x, y) pixel positions. The arrays broadcast."""
    return separation_deg(directions_deg(*first_px, camera), directions_deg(*second_px, camera))


def box_distance_deg(x_px: Floats, y_px: Floats, boxes_px: Floats, camera: Camera) -> Floats:
    """The angle from points to boxes (..., 4) of left, top, right, bottom; 0 inside."""
    left, top, right, bottom = np.moveaxis(boxes_px, -1, 0)
    nearest_px = np.clip(x_px, left, right), np.clip(y_px, top, bottom)
    return angle_between_deg((x_px, y_px), nearest_px, camera)


def polygon_distance_deg(
    x_px: Floats, y_px: Floats, polygon_px: Sequence[Point], camera: Camera
) -> Floats:
    """The angle from points (n,) to a polygon; 0 inside or on it, NaN for a missing point."""
    points, corners = x_px + 1j * y_px, np.array(polygon_px, float) @ np.array([1, 1j])
    inside: Bools = np.zeros(len(points), bool)
    nearest = np.full(len(points), corners[0])
    for start, end in zip(corners, np.roll(corners, -1), strict=True):
        if start == end:
            continue
        edge = end - start
        along = (points - start) * edge.conjugate() / abs(edge) ** 2
        crosses = (start.imag > y_px) != (end.imag > y_px)
        inside ^= crosses & ((along.imag > 0) == (edge.imag > 0))
        foot = start + np.clip(along.real, 0, 1) * edge
        nearest = np.where(abs(foot - points) < abs(nearest - points), foot, nearest)
    distance_deg = angle_between_deg((x_px, y_px), (nearest.real, nearest.imag), camera)
    return np.where(inside & np.isfinite(distance_deg), 0.0, distance_deg)


def areas_at(
    x_px: Floats, y_px: Floats, areas: Sequence[Area], camera: Camera, *, margin_deg: float = 0.0
) -> NDArray[np.object_]:
    """The name of the area that holds each point, or None.

    Each area grows by `margin_deg`. An area inside another wins over it, margin included, as a
    mirror does over the windscreen. Otherwise the nearest wins, and of equals the smallest.
    """
    drawn = sorted((area for area in areas if area.polygon_px), key=_size_px)
    if not drawn:
        return np.full(len(x_px), None)
    distance_deg = np.stack(
        [polygon_distance_deg(x_px, y_px, area.polygon_px, camera) for area in drawn]
    )
    near = distance_deg <= margin_deg + 1e-9
    for outer, area in enumerate(drawn):
        for inner in range(outer):
            if _lies_within(drawn[inner], area, camera):
                near[outer] &= ~near[inner]
    names = np.array([*(area.name for area in drawn), None], object)
    best = np.where(near, distance_deg, np.inf).argmin(axis=0)
    return names[np.where(near.any(axis=0), best, -1)]


def default_areas_at(
    x_px: Floats, y_px: Floats, centre_px: Point, camera: Camera
) -> NDArray[np.object_]:
    """`road_centre` within 8° of `centre_px`, else `left` or `right`; None for a missing point."""
    centre = np.array(centre_px[0]), np.array(centre_px[1])
    off_deg = angle_between_deg((x_px, y_px), centre, camera)
    choice = np.select(
        [np.isnan(off_deg), off_deg <= ROAD_CENTRE_DEG, x_px < centre[0]], [0, 1, 2], 3
    )
    return np.array([None, "road_centre", "left", "right"], object).take(choice)


def usual_gaze_px(x_px: Floats, y_px: Floats, camera: Camera) -> Point | None:
    """The most frequent gaze direction, to half a degree, or None if no point is known."""
    known = np.isfinite(x_px) & np.isfinite(y_px)
    if not known.any():
        return None
    edges_deg = np.arange(-90.25, 90.5, 0.5)
    counts, *_ = np.histogram2d(*directions_deg(x_px[known], y_px[known], camera), bins=edges_deg)
    peak = np.unravel_index(gaussian_filter(counts, 2.0).argmax(), counts.shape)
    x, y = pixels_of(edges_deg[peak[0]] + 0.25, edges_deg[peak[1]] + 0.25, camera)
    return float(x), float(y)


def _size_px(area: Area) -> float:
    x, y = np.array(area.polygon_px, float).T
    return abs(float(x @ np.roll(y, 1) - y @ np.roll(x, 1))) / 2


def _lies_within(inner: Area, outer: Area, camera: Camera) -> bool:
    x_px, y_px = np.array(inner.polygon_px, float).T
    return bool((polygon_distance_deg(x_px, y_px, outer.polygon_px, camera) < 1e-9).all())
