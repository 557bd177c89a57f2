"""A recipe's Gaussian as one small matrix per axis, so that blurring is two matrix products."""

import math
from functools import lru_cache

import numpy as np

from roadgaze.core.arrays import Floats
from roadgaze.truth.recipes import Recipe

_CUT_SIGMAS = 4.0


def gaussian_rows(
    centres_px: Floats, length_px: int, cells: int, sigma_px: float, *, reflect: bool = True
) -> Floats:
    """A Gaussian about each centre, read at `cells` even steps along an axis: (centres, cells).

    It is cut at 4σ and reflected at both ends of the axis, as SciPy's filter is. A cell wider
    than σ is read at several places, so that no point falls between two readings.
    """
    reads = math.ceil(length_px / cells / sigma_px)
    at_px = ((np.arange(cells * reads) + 0.5) * (length_px / cells / reads)).astype(np.float32)
    cut_px = max(int(_CUT_SIGMAS * sigma_px + 0.5), sigma_px)

    def bells(about_px: Floats) -> Floats:
        away_px = np.abs(at_px - about_px.astype(np.float32)[:, None])
        height = np.exp(np.minimum(away_px, cut_px) ** 2 * np.float32(-0.5 / sigma_px**2))
        return np.asarray(height * (away_px <= cut_px))

    rows = bells(centres_px)
    for end_px in (0, length_px) if reflect else ():
        near = np.abs(centres_px - end_px) <= cut_px
        rows[near] += bells(2 * end_px - centres_px[near])
    return rows if reads == 1 else rows.reshape(-1, cells, reads).mean(axis=2)


def blur_matrices(
    recipe: Recipe,
    size_wh: tuple[int, int],
    density_wh: tuple[int, int],
    grid_wh: tuple[int, int],
) -> tuple[Floats, Floats]:
    """`left` and `right` such that `left @ density @ right` is the blurred density on `grid_wh`.

    `size_wh` is the frame's size. The arrays are shared between callers: copy before changing.
    """
    sigma_px = recipe.sigma * size_wh[0]
    right, left = (
        _spread(length_px, source, cells, sigma_px)
        for length_px, source, cells in zip(size_wh, density_wh, grid_wh, strict=True)
    )
    return left.T, right


def blur(
    density: Floats, recipe: Recipe, *, size_wh: tuple[int, int], grid_wh: tuple[int, int]
) -> Floats:
    """Densities (..., rows, columns) blurred by the recipe's kernel, on `grid_wh`; mass is kept."""
    left, right = blur_matrices(recipe, size_wh, (density.shape[-1], density.shape[-2]), grid_wh)
    return left @ density @ right


@lru_cache(maxsize=16)
def _spread(length_px: int, source: int, cells: int, sigma_px: float) -> Floats:
    """Where the mass of each `source` cell goes, taken as even within that cell."""
    parts = math.ceil(8 * length_px / source / sigma_px)
    centres_px = (np.arange(source * parts) + 0.5) * (length_px / source / parts)
    rows = gaussian_rows(centres_px, length_px, cells, sigma_px)
    rows = rows.reshape(source, parts, cells).sum(axis=1)
    return np.asarray(rows / rows.sum(axis=1, keepdims=True), np.float32)
