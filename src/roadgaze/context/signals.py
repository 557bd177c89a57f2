"""Evenly sampled signals with holes in them: NaN is unknown, and stays so."""

import numpy as np

from roadgaze.core.arrays import Bools, Floats
from roadgaze.core.runs import runs_of


def smoothed(values: Floats, sigma: float) -> Floats:
    """Blur each known stretch along axis 0 by `sigma` samples, keeping the slope at its ends."""
    result = np.full(values.shape, np.nan)
    margin = int(4 * sigma + 0.5)
    kernel = np.exp(-0.5 * (np.arange(-margin, margin + 1) / sigma) ** 2)
    for start, stop in runs_of(known(values)):
        padding = [(margin, margin)] + [(0, 0)] * (values.ndim - 1)
        padded = np.pad(values[start:stop], padding, mode="reflect", reflect_type="odd")
        result[start:stop] = np.apply_along_axis(
            np.convolve, 0, padded, kernel / kernel.sum(), "valid"
        )
    return result


def known(values: Floats) -> Bools:
    """Whether each sample of (n,) or (n, 2) values is known."""
    return np.isfinite(values if values.ndim == 1 else values[:, 0])


def slope(values: Floats) -> Floats:
    """The change per sample along axis 0, one-sided at the ends of each known stretch."""
    result = np.full(values.shape, np.nan)
    for start, stop in runs_of(known(values)):
        if stop - start > 1:
            result[start:stop] = np.gradient(values[start:stop], axis=0)
    return result


def unwrapped_deg(heading_deg: Floats) -> Floats:
    """Headings without the jumps at north; holes stay holes."""
    unwrapped = heading_deg.copy()
    unwrapped[known(heading_deg)] = np.unwrap(heading_deg[known(heading_deg)], period=360)
    return unwrapped
