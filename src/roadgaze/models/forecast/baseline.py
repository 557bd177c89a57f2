"""The baseline of any model that sees gaze: the last gaze point, blurred, mixed with the prior."""

import numpy as np

from roadgaze.core.arrays import Floats
from roadgaze.core.attention import GRID_WH, log_density_of
from roadgaze.models.checkpoint import BUNDLED, read_card
from roadgaze.models.contract import Model, Setting, Steps, Stream
from roadgaze.models.forecast.memory import GazeMemory
from roadgaze.models.prior import Prior, bundled_prior

STALE_S = 2.5


def bumps(points: Floats, sigma: tuple[float, float]) -> tuple[Floats, Floats]:
    """A Gaussian about each of (n, 2) points, as its masses across and down the grid.

    Points and `sigma` are in fractions of the frame.
    """
    bells = (
        np.exp(-0.5 * (((np.arange(cells) + 0.5) / cells - at[:, None]) / spread) ** 2) + 1e-12
        for cells, at, spread in zip(GRID_WH, points.T, sigma, strict=True)
    )
    across, down = (bell / bell.sum(axis=1, keepdims=True) for bell in bells)
    return across, down


class LastGaze(Model):
    """`share` of the mass lies about the last gaze point, spread by `sigma`; the rest is prior."""

    name = "last-gaze"
    inputs = frozenset({"gaze"})
    horizon_s: float

    def __init__(
        self, prior: Prior, horizon_s: float, share: float, sigma: tuple[float, float]
    ) -> None:
        self.prior, self.horizon_s, self.share, self.sigma = prior, horizon_s, share, sigma
        self.trained_on = prior.trained_on
        self.digest = f"{prior.digest}@{horizon_s:g},{share:.3f},{sigma[0]:.4f},{sigma[1]:.4f}"

    def start(self, setting: Setting) -> Stream:
        return _LastGazeStream(self, setting)


class _LastGazeStream(Stream):
    def __init__(self, model: LastGaze, setting: Setting) -> None:
        super().__init__(setting)
        self._model, self._prior = model, model.prior.start(setting)
        self._memory = GazeMemory(setting)

    def advance(self, steps: Steps) -> Floats:
        points, _, age_s = self._memory.advance(steps.time_s - self._model.horizon_s, steps.gaze)
        across, down = bumps(np.nan_to_num(points[:, 0]), self._model.sigma)
        share = np.where(age_s < STALE_S, self._model.share, 0.0)[:, None, None]
        prior = np.exp(self._prior.advance(steps)[:1])
        return log_density_of(share * down[:, :, None] * across[:, None, :] + (1 - share) * prior)


def last_gaze_baseline(horizon_s: float) -> LastGaze:
    """The baseline as tuned for this horizon on the bundled `forecast`'s training runs."""
    card = read_card(BUNDLED / "forecast")
    horizons_s, *tuned = np.array(card.config["baseline"]).T
    share, sigma_x, sigma_y = (float(np.interp(horizon_s, horizons_s, each)) for each in tuned)
    baseline = LastGaze(bundled_prior(), horizon_s, share, (sigma_x, sigma_y))
    baseline.trained_on = card.trained_on
    return baseline
