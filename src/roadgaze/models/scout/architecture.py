"""What a SCOUT network is made of. A checkpoint stores it, so that it can be built again."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

from roadgaze.core.errors import InputError

CLIP_FRAMES = 16
CLIP_FPS = 25.0
STEPS = 4
"""How many time steps the task encoder and the decoder work on."""
GROUPS = {
    "action": ("acceleration_ms2", "speed_kmh", "action"),
    "local": ("distance_m", "next_action", "priority"),
    "global": ("time_of_day", "weather", "location"),
}
"""The task inputs of the paper's Table IV: current action, local context and global context."""


@dataclass(frozen=True)
class Architecture:
    """The defaults are the paper's best model.

    `task` names the groups of inputs, and `blocks` the encoder blocks that they modulate, from 1
    (finest) to 4 as in the paper's Fig. 4. `scaled` brings numbers to about 1 and gives missing
    inputs a learnt value; without it they enter as in the authors' code. `conventions` names the
    dataset whose numbering of global context and unit of speed the authors used. The rest
    describes the encoder, in (time, rows, columns).
    """

    task: tuple[str, ...] = ("local",)
    blocks: tuple[int, ...] = (2,)
    scaled: bool = True
    conventions: str = "dreyeve"
    size_px: int = 224
    width: int = 96
    depths: tuple[int, ...] = (2, 2, 18, 2)
    heads: tuple[int, ...] = (3, 6, 12, 24)
    window: tuple[int, ...] = (8, 7, 7)
    patch_frames: int = 2
    patch_norm: bool = True
    stochastic_depth: float = 0.1

    def __post_init__(self) -> None:
        _require(set(self.task) <= GROUPS.keys(), "task takes action, local and global, or none")
        _require(set(self.blocks) <= {1, 2, 3, 4}, "blocks are numbered from 1 to 4")
        _require(bool(self.blocks) or not self.task, "a task needs at least one block to modulate")
        _require(self.conventions in ("dreyeve", "bdda"), "conventions is dreyeve or bdda")
        _require(self.patch_frames in (1, 2, 4), "patch_frames is 1, 2 or 4")
        _require(0 <= self.stochastic_depth < 1, "stochastic_depth is at least 0 and below 1")
        _require(self.size_px > 0 and self.size_px % 32 == 0, "size_px is a multiple of 32")
        _require(self.width > 0 and self.width % 6 == 0, "width is a multiple of 6")
        for name, count in (("depths", 4), ("heads", 4), ("window", 3)):
            values = getattr(self, name)
            _require(len(values) == count and min(values) > 0, f"{name} is {count} numbers above 0")
        for stage, heads in enumerate(self.heads):
            _require((self.width << stage) % heads == 0, "heads must divide each block's width")
            grid = self.grid(stage)
            tiled = all(n <= w or n % w == 0 for n, w in zip(grid, self.window, strict=True))
            _require(tiled, f"window must tile block {stage + 1}, which has {grid} tokens")
        object.__setattr__(self, "task", tuple(group for group in GROUPS if group in self.task))
        object.__setattr__(self, "blocks", tuple(sorted(set(self.blocks))) if self.task else ())

    @classmethod
    def of(cls, settings: Mapping[str, Any]) -> "Architecture":
        """From the fields that a card or a settings file holds; other keys are passed over."""
        own = {field.name: settings[field.name] for field in fields(cls) if field.name in settings}
        given: dict[str, Any] = {k: tuple(v) if isinstance(v, list) else v for k, v in own.items()}
        return cls(**given)

    @property
    def inputs(self) -> tuple[str, ...]:
        """The task inputs that it sees."""
        return tuple(name for group in self.task for name in GROUPS[group])

    @property
    def part_frames(self) -> int:
        """How many frames the first block needs at once: half a clip, or all of it."""
        half = CLIP_FRAMES // 2
        return half if self.window[0] * self.patch_frames <= half else CLIP_FRAMES

    def grid(self, stage: int) -> tuple[int, int, int]:
        """The tokens of a stage, from 0, in (time, rows, columns)."""
        side = self.size_px // (4 << stage)
        return CLIP_FRAMES // self.patch_frames, side, side


def _require(holds: bool, rule: str) -> None:
    if not holds:
        raise InputError(f"SCOUT cannot be built like this: {rule}.")


PAPER = Architecture()
RELEASE = Architecture(
    task=("action", "local"),
    blocks=(2, 3),
    scaled=False,
    depths=(2, 2, 6, 2),
    window=(2, 7, 7),
    patch_frames=4,
    patch_norm=False,
    stochastic_depth=0.2,
)
