"""Runs of consecutive samples."""

import numpy as np

from roadgaze.core.arrays import Bools, Ints


def runs_of(mask: Bools) -> Ints:
    """The [start, stop) of each run of True, as (k, 2)."""
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)
