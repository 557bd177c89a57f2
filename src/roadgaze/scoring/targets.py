"""What a drive is scored against: maps drawn from its gaze, or maps that its dataset ships."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from roadgaze.core.arrays import Floats, Ints
from roadgaze.core.clock import TOLERANCE_S
from roadgaze.core.drive import Drive
from roadgaze.core.errors import InputError
from roadgaze.core.frames import Video
from roadgaze.scoring.protocol import METRICS, Protocol
from roadgaze.truth.maps import TruthMaps
from roadgaze.truth.points import frame_points_px
from roadgaze.truth.recipes import Recipe, recipe_named

GAZE = "gaze"
_RECIPE_OF_SHIPPED = {"original": "dreyeve-original", "scout": "scout-release"}
_NOISE_LEVELS = 2
"""A shipped map whose grey levels differ by no more than this is blank, but for compression."""


@dataclass(frozen=True, eq=False)
class Target:
    """A drive's ground truth.

    `points` is each frame's gaze point as fractions of the frame, NaN where it has none; shipped
    maps have no points. `maps(blocks, grid_wh)` gives the maps of each block of frames, with
    blank ones all 0. `recipe` drew the maps, or for shipped ones lends its kernel.
    """

    name: str
    recipe: Recipe
    tracing: str
    points: Floats | None
    maps: Callable[[Sequence[Ints], tuple[int, int]], Iterator[Floats]]


def target_name(drive: Drive, protocol: Protocol) -> str:
    """`gaze` or the name of shipped maps. Naming a recipe chooses gaze, where there is any."""
    shipped = list(drive.targets or ())
    offered = [GAZE, *shipped] if drive.gaze is not None or not shipped else shipped
    if protocol.target is None and (len(offered) == 1 or (protocol.recipe and GAZE in offered)):
        return offered[0]
    if protocol.target is None:
        raise InputError(
            f"The drive {drive.name} offers several targets: {', '.join(offered)}. Their scores "
            "differ, so name one with --target."
        )
    if protocol.target not in (GAZE, *shipped):
        raise InputError(
            f"The drive {drive.name} has no target called {protocol.target}. "
            f"It offers {', '.join(offered)}."
        )
    return protocol.target


def recipe_for(target: str, protocol: Protocol) -> Recipe:
    """The recipe that was asked for, else the one behind the shipped maps, else `paper`."""
    return recipe_named(protocol.recipe or _RECIPE_OF_SHIPPED.get(target, "paper"))


def target_of(drive: Drive, protocol: Protocol) -> Target:
    """The drive's target; points follow the scene between frames wherever there is video."""
    name = target_name(drive, protocol)
    recipe = recipe_for(name, protocol)
    if drive.targets and name != GAZE:
        maps = partial(_shipped, drive.targets[name], drive.frame_times_s)
        return Target(name, recipe, "as shipped", None, maps)
    truth, tracing = TruthMaps.of(drive, recipe), "none"
    draws = any(METRICS[n].needs == "maps" for n in protocol.metrics_for(has_points=True))
    if draws and drive.video is not None and protocol.flow != "none":
        from roadgaze.truth.tracing import traced

        truth = traced(truth, drive.video, flow=protocol.flow)
        tracing = "homographies" if recipe.tracing == "homography" else f"{protocol.flow} flow"
    return Target(
        name,
        recipe,
        tracing,
        frame_points_px(drive) / drive.camera.size_wh,
        lambda blocks, grid_wh: (truth.draw(frames, grid_wh) for frames in blocks),
    )


def _shipped(
    video: Video, frame_times_s: Floats, blocks: Sequence[Ints], grid_wh: tuple[int, int]
) -> Iterator[Floats]:
    """Each frame's nearest map in time, so that the two streams may differ in rate."""
    reach_s = 0.5 / video.fps + TOLERANCE_S
    pictures = video.frames()
    picture = next(pictures, None)
    for frames in blocks:
        maps = np.zeros((len(frames), grid_wh[1], grid_wh[0]), np.float32)
        for row, time_s in enumerate(frame_times_s[frames].tolist()):
            while picture is not None and picture.time_s < time_s - reach_s:
                picture = next(pictures, None)
            if picture is not None and picture.time_s <= time_s + reach_s:
                grey = picture.grey(grid_wh)
                maps[row] = grey if np.ptp(grey) > _NOISE_LEVELS else 0
        yield maps
