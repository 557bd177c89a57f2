"""Saliency metrics, each written once. Every one gives a score per frame, in float64.

Maps are (..., rows, columns), not negative and of any scale. `prediction` and `target` broadcast,
so one map may be scored against many. Work is done in the maps' own precision. Points are
(..., 2): x and y as fractions of the frame, with those beyond it counted in its edge cells.
"""

import math

import numpy as np

from roadgaze.core.arrays import Floats
from roadgaze.core.attention import cells_of

FLOAT32_EPSILON = float(np.finfo(np.float32).eps)
"""The ε of SCOUT's and DR(eye)VE's scripts."""
_TINY = 1e-20
_FLAT = 1e-5
"""A map whose standard deviation is below this share of its mean is constant but for rounding."""


def ll(*, prediction: Floats, target: Floats) -> Floats:
    """Log-likelihood of the points in bits, over that of a uniform density on the same grid."""
    cells = math.prod(prediction.shape[-2:])
    return np.log2(np.maximum(_at(prediction, target) / _sum(prediction), _TINY) * cells)


def ig(*, prediction: Floats, target: Floats, baseline: Floats) -> Floats:
    """Information gain: bits per fixation over `baseline`."""
    return ll(prediction=prediction, target=target) - ll(prediction=baseline, target=target)


def kld(*, prediction: Floats, target: Floats, epsilon: float = _TINY) -> Floats:
    """Σ G ln(G / P) in nats, with ε added to both maps before each is scaled to sum 1.

    Never negative, and 0 for identical maps. This is pysaliency's and Fahimi and Bruce's form.
    """
    prediction, target = prediction + epsilon, target + epsilon
    total = _sum(target)
    ratio = target / prediction
    divergence = _dot(target, np.log(ratio, out=ratio)) / total + np.log(_sum(prediction) / total)
    return np.maximum(divergence, 0)


def kld_dreyeve(*, prediction: Floats, target: Floats, epsilon: float = FLOAT32_EPSILON) -> Floats:
    """Σ G ln(ε + G / (P + ε)), as in the scripts of DR(eye)VE and SCOUT.

    ε adds cells × ε of mass to P, so the score falls with resolution and can be negative.
    """
    target = _shares(target)
    return _dot(target, np.log(epsilon + target / (_shares(prediction) + epsilon)))


def cc(*, prediction: Floats, target: Floats) -> Floats:
    """Pearson's correlation of the two maps; 0 if either is constant."""
    (prediction, scale), (target, target_scale) = _centred(prediction), _centred(target)
    return _dot(prediction, target) * scale * target_scale / math.prod(target.shape[-2:])


def sim(*, prediction: Floats, target: Floats) -> Floats:
    """Histogram intersection: Σ min(P, G) of the maps scaled to sum 1."""
    total = _sum(target)
    return _sum(np.minimum(_scaled(prediction, total / _sum(prediction)), target)) / total


def nss(*, prediction: Floats, target: Floats) -> Floats:
    """Normalised scanpath saliency: the standardised map at the points; 0 if it is constant."""
    centred, scale = _centred(prediction)
    return _at(centred, target) * scale


def nss_weighted(*, prediction: Floats, target: Floats) -> Floats:
    """The standardised map averaged with the target map as weights: SCOUT's own NSS."""
    centred, scale = _centred(prediction)
    return _dot(centred, target) * scale / _sum(target)


def nss_masked(*, prediction: Floats, target: Floats) -> Floats:
    """The standardised map averaged wherever the target map is above 0."""
    return nss_weighted(prediction=prediction, target=(target > 0).astype(target.dtype))


def auc(*, prediction: Floats, target: Floats) -> Floats:
    """The share of cells that score below the point's, with ties as half."""
    return sauc(prediction=prediction, target=target, others=np.ones(prediction.shape[-2:]))


def sauc(*, prediction: Floats, target: Floats, others: Floats) -> Floats:
    """Shuffled AUC: as `auc`, against other frames' fixations, counted per cell in `others`."""
    at_point = _per_map(_at(prediction, target), prediction)
    above = np.sign(at_point - prediction)
    return 0.5 + 0.5 * _dot(above, others.astype(above.dtype)) / _sum(others)


def _dot(first: Floats, second: Floats) -> Floats:
    # Row by row in the maps' precision, then in float64: as fast as one pass, and exact to 1e-7.
    return np.asarray(np.vecdot(first, second).sum(axis=-1, dtype=np.float64))


def _sum(maps: Floats) -> Floats:
    ones = np.ones(maps.shape[-1], np.result_type(maps, np.float32))
    return np.asarray((maps @ ones).sum(axis=-1, dtype=np.float64))


def _per_map(values: Floats, maps: Floats) -> Floats:
    return np.asarray(values, np.result_type(maps, np.float32))[..., None, None]


def _scaled(maps: Floats, factors: Floats) -> Floats:
    return maps * _per_map(factors, maps)


def _shares(maps: Floats) -> Floats:
    return _scaled(maps, 1 / _sum(maps))


def _centred(maps: Floats) -> tuple[Floats, Floats]:
    """The maps less their means, and 1 over their standard deviations (0 for a constant map)."""
    cells = math.prod(maps.shape[-2:])
    mean = _sum(maps) / cells
    centred = maps - _per_map(mean, maps)
    deviation = np.sqrt(_dot(centred, centred) / cells)
    return centred, 1 / np.where(deviation > _FLAT * np.abs(mean), deviation, np.inf)


def _at(maps: Floats, points: Floats) -> Floats:
    rows, columns = maps.shape[-2:]
    row, column = cells_of(points[..., 0], points[..., 1], (1, 1), (columns, rows))
    frames = np.indices(maps.shape[:-2], sparse=True)
    return np.asarray(maps[(*frames, row, column)], np.float64)
