"""`GazeRules`: a policy with what turns it into gaze, and the features that it may use."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from roadgaze.models.pilot.scene import ROAD_CENTRE
from roadgaze.models.pilot.spots import Spot
from roadgaze.rules.policy import Policy

Kind = Literal["objects", "areas"]
SHIFTS = ("STAY", "LEFT", "RIGHT")
OBJECT, INSTRUMENTS = "object", "instruments"
SIDES = ("fixated", "left", "right")


@dataclass(frozen=True)
class Feature:
    """`words` name a quantity. A flag is 0 or 1, and has words for when it is `unset` too."""

    unit: str
    words: str
    unset: str | None = None


_WHOSE = dict(
    zip(
        SIDES,
        ("the fixated object", "the object to the left", "the object to the right"),
        strict=True,
    )
)
_CONTROLS = {
    "ego_speed": Feature("m/s", "the ego's speed"),
    "steering": Feature("", "the steering (right is positive)"),
    "brake": Feature("", "the brake"),
    "accelerator": Feature("", "the accelerator"),
}
_OBJECT_FEATURES = {
    **{
        f"{side}_{name}": Feature(unit, f"the {words} of {whose}")
        for name, unit, words in (
            ("distance", "m", "distance"),
            ("speed", "m/s", "speed"),
            ("yaw", "deg", "rightward yaw"),
            ("size", "deg", "apparent size"),
            ("growth", "1/s", "growth in size"),
        )
        for side, whose in _WHOSE.items()
    },
    **_CONTROLS,
    "ego_yaw": Feature("deg", "the ego's turn to the right since the start"),
    "on_mirror": Feature("", "gaze is on a mirror", "gaze is not on a mirror"),
    "on_road_centre": Feature("", "gaze is on the road centre", "gaze is not on the road centre"),
    **{
        f"{side}_is_object": Feature(
            "", f"the next target to the {side} is an object", f"no object is next to the {side}"
        )
        for side in SIDES[1:]
    },
}
CONTEXT_FEATURES = {
    "intersection_distance": Feature("m", "the distance to the next intersection"),
    **{
        name: Feature("", f"the ego is {doing}", f"the ego is not {doing}")
        for side in SIDES[1:]
        for name, doing in (
            (f"turning_{side}", f"turning {side}"),
            (f"changing_lane_{side}", f"changing lane to the {side}"),
            (f"{side}_turn_ahead", f"nearing a {side} turn"),
        )
    },
    "must_yield": Feature("", "the ego must yield ahead", "the ego need not yield ahead"),
}
_AREA_FEATURES = {
    **_CONTROLS,
    "acceleration": Feature("m/s^2", "the acceleration"),
    "yaw_rate": Feature("deg/s", "the rate of turn to the right"),
    **CONTEXT_FEATURES,
}
FEATURES: dict[Kind, Mapping[str, Feature]] = {"objects": _OBJECT_FEATURES, "areas": _AREA_FEATURES}


@dataclass(frozen=True)
class SizeRow:
    """A policy of one size, with its log-likelihood in nats a step above the Markov chain's."""

    tests: int
    size: int
    training: float
    held_out: float
    chosen: bool


@dataclass(frozen=True)
class GazeRules:
    """Rules over `objects` or over fixed `areas`, asked once every `step_s`.

    `spots` has `object`, `road_centre` and each mirror, or else each area. `road_centre` (as
    shares of the frame) and `mirrors_px` (boxes in a frame of `frame_wh`) serve drives that state
    none. `markov_chain` is the baseline fitted to the same drives, and `ranges` has the values
    that each tested expression took in them.
    """

    kind: Kind
    policy: Policy
    step_s: float
    spots: Mapping[str, Spot]
    stray: float = 0.02
    merge: bool = True
    road_centre: tuple[float, float] = (0.5, 0.5)
    mirrors_px: Mapping[str, Sequence[float]] = field(default_factory=dict)
    frame_wh: tuple[int, int] | None = None
    markov_chain: Policy | None = None
    trained_on: Mapping[str, Sequence[str]] = field(default_factory=dict)
    sizes: Sequence[SizeRow] = ()
    ranges: Mapping[str, Sequence[float]] = field(default_factory=dict)

    @property
    def modes(self) -> int:
        """States for each slot: one for each shift that can have led to it, or just one."""
        return len(SHIFTS) if self.kind == "objects" else 1


def units_of(kind: Kind) -> dict[str, str]:
    return {name: feature.unit for name, feature in FEATURES[kind].items()}


def blank_policy(kind: Kind, spots: Sequence[str]) -> Policy:
    """No rules yet. Over objects, a label in capitals jumps to the fixed target of that name."""
    if kind == "areas":
        return Policy(tuple(spots), ())
    return Policy((*SHIFTS, *map(jump_to, fixed_targets(spots))), (), rest=SHIFTS[0])


def fixed_targets(spots: Sequence[str]) -> list[str]:
    return [ROAD_CENTRE, *(name for name in spots if name not in (OBJECT, ROAD_CENTRE))]


def jump_to(target: str) -> str:
    return f"TO_{target.upper()}"
