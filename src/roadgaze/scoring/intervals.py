"""Intervals from resampling whole units (drives, events, people), never their frames."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from roadgaze.core.arrays import Floats

FEW_UNITS = 10
"""With fewer units than this, an interval is itself unsure, and results say so."""
_DRAWS = 2000


@dataclass(frozen=True)
class Estimate:
    """A mean with its 95% interval. The ends are None if it rests on one unit, and all on none."""

    value: float | None
    low: float | None
    high: float | None
    units: int


def resampled_mean(totals: ArrayLike, counts: ArrayLike = 1, *, seed: int = 0) -> Estimate:
    """Σ totals / Σ counts, with an interval from drawing the units with replacement.

    Each unit gives the sum of its scores and their number; left out, every unit counts once.
    Units with a NaN total or no scores are dropped. For a paired difference, pass the differences.

    The plain bootstrap is too narrow on few units, so its ends are widened as Student's t widens
    a normal interval.
    """
    from scipy.special import stdtrit

    totals, counts = np.broadcast_arrays(np.asarray(totals, float), np.asarray(counts, float))
    kept = np.isfinite(totals) & (counts > 0)
    totals, counts, units = totals[kept], counts[kept], int(kept.sum())
    if not units:
        return Estimate(None, None, None, 0)
    value = float(totals.sum() / counts.sum())
    if units == 1:
        return Estimate(value, None, None, 1)
    times = _times_drawn(units, seed)
    ends = np.quantile((times @ totals) / (times @ counts), [0.025, 0.975])
    widening = np.sqrt(units / (units - 1)) * stdtrit(units - 1, 0.975) / 1.959964
    low, high = value + (ends - value) * widening
    return Estimate(value, float(min(low, value)), float(max(high, value)), units)


@lru_cache(maxsize=2)
def _times_drawn(units: int, seed: int) -> Floats:
    """How often each unit is drawn in each resampling: (draws, units)."""
    rng = np.random.default_rng(seed)
    return rng.multinomial(units, np.full(units, 1 / units), _DRAWS).astype(float)
