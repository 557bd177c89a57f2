"""Which frames make a clip. Training and prediction share it, at any frame rate."""

import numpy as np

from roadgaze.core.arrays import Floats, Ints
from roadgaze.core.clock import TOLERANCE_S
from roadgaze.models.scout.architecture import CLIP_FPS, CLIP_FRAMES

CLIP_S = CLIP_FRAMES / CLIP_FPS
REACH_S = 2 * CLIP_S
"""No frame this much older than its last is part of a clip."""
_HALF_S = np.arange(1 - CLIP_FRAMES // 2, 1) / CLIP_FPS


def clip_frames(times_s: Floats, last: Ints) -> Ints:
    """For each index in `last`, the 16 frames nearest to a 25 fps clip that ends there.

    Before the start, the first frame repeats. The older half is timed from a real frame, which
    makes it the newer half of an earlier clip, whose tokens can serve again.
    """
    between_s = (times_s[1:] + times_s[:-1]) / 2 - TOLERANCE_S / 2
    middle = between_s.searchsorted(times_s[last] - CLIP_S / 2)
    halves_s = [times_s[end, None] + _HALF_S for end in (middle, last)]
    return between_s.searchsorted(np.hstack(halves_s))
