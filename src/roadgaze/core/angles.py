"""Pixels as directions, through a pinhole camera. Yaw is positive right and pitch positive up."""

from typing import TypeVar

import numpy as np

from roadgaze.core.arrays import Floats
from roadgaze.core.camera import Camera

_Angle = TypeVar("_Angle", float, Floats)


def directions_deg(x_px: Floats, y_px: Floats, camera: Camera) -> tuple[Floats, Floats]:
    """The (yaw, pitch) of pixels from the camera's axis."""
    right, up = x_px - camera.width_px / 2, camera.height_px / 2 - y_px
    yaw = np.arctan2(right, camera.focal_px)
    pitch = np.arctan2(up, np.hypot(right, camera.focal_px))
    return np.degrees(yaw), np.degrees(pitch)


def pixels_of(yaw_deg: Floats, pitch_deg: Floats, camera: Camera) -> tuple[Floats, Floats]:
    """The (x, y) of directions. Those at or behind the side land far beyond the frame's edge."""
    yaw, pitch = (np.radians(np.clip(angle, -89, 89)) for angle in (yaw_deg, pitch_deg))
    x_px = camera.width_px / 2 + camera.focal_px * np.tan(yaw)
    return x_px, camera.height_px / 2 - camera.focal_px * np.tan(pitch) / np.cos(yaw)


def separation_deg(first: tuple[Floats, Floats], second: tuple[Floats, Floats]) -> Floats:
    """The angle between two (yaw, pitch) directions, by the haversine formula."""
    yaw_1, pitch_1, yaw_2, pitch_2 = (np.radians(angle) for angle in (*first, *second))
    across = np.cos(pitch_1) * np.cos(pitch_2) * np.sin((yaw_2 - yaw_1) / 2) ** 2
    angle_deg: Floats = np.degrees(
        2 * np.arcsin(np.sqrt(np.sin((pitch_2 - pitch_1) / 2) ** 2 + across))
    )
    return angle_deg


def wrapped_deg(angle_deg: _Angle) -> _Angle:
    """Angles in [-180, 180)."""
    return (angle_deg + 180) % 360 - 180
