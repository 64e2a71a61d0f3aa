"""How far a shop's cuts lie from the mechanics: Bayesian regression on the logarithm of the ratio.

The correction is a factor, a change to each exponent, and smooth bumps that fade away from the
cuts. The widths below say how large each usually is for a force. How freely the exponents and
bumps move, and how noisy the cuts are, is averaged over, each case weighted by its evidence.
"""

from typing import NamedTuple, Self

import numpy as np

from edgeopt.models.runtime import Floats
from edgeopt.models.training.features import second_order
from edgeopt.models.training.radial_net import gaussian_units, gaussians, spread_out

FACTOR_WIDTH, _EXPONENT_WIDTH, _BUMP_WIDTH, _NOISE_WIDTH = 0.3, 0.15, 0.05, 0.05
_DRIFT_WIDTH = 0.1  # of an exponent past the outermost cut, which no cut can narrow
_RUBBING_WIDTH = 0.2  # more on the light side, where the edge's own force takes over
_FREEDOMS = np.array([0.5, 1, 2, 4])
_NOISES = np.geomspace(0.2, 12, 16)
_MAX_BUMPS = 24


class Basis(NamedTuple):
    """`bumps` and `whiten` give Gaussian units whose weights are independent beforehand."""

    bumps: Floats
    whiten: Floats

    @classmethod
    def around(cls, points: Floats) -> Self:
        centres = spread_out(points)[:_MAX_BUMPS]
        strengths, directions = np.linalg.eigh(gaussians(centres, centres))
        kept = strengths > 1e-3 * strengths.max()
        bumps = gaussian_units(centres, np.ones(points.shape[1]))
        return cls(bumps, directions[:, kept] / np.sqrt(strengths[kept]))

    def terms(self, points: Floats) -> Floats:
        bumps = np.exp(second_order(points) @ self.bumps)
        return np.column_stack([np.ones(len(points)), points, bumps])


class Correction(NamedTuple):
    """With t = `Basis.terms`, the mean is t @ weights and the variance |t @ scatter|² + noise².

    To that comes `drift` times the distance past each end of `span`, both as (low, high) by axis.
    """

    weights: Floats
    scatter: Floats
    noise: float
    span: Floats
    drift: Floats

    def predict(self, basis: Basis, points: Floats) -> tuple[Floats, Floats]:
        """The mean and the standard deviation, for one row of the table."""
        terms = basis.terms(points)
        past = np.c_[self.span[0] - points, points - self.span[1]].clip(0) * self.drift.ravel()
        variance = (np.c_[terms @ self.scatter, past] ** 2).sum(axis=1) + self.noise**2
        return terms @ self.weights, np.sqrt(variance)


def fit_correction(
    basis: Basis, points: Floats, ratios: Floats, looseness: float, factor_width: float
) -> Correction:
    """`ratios` are logarithms. `looseness` scales each width, for results less sure than force."""
    count, bumps = points.shape[1], basis.whiten.shape[1]
    from_unit = np.zeros((1 + count + len(basis.whiten), 1 + count + bumps))
    from_unit[: 1 + count, : 1 + count] = np.diag([factor_width] + [_EXPONENT_WIDTH] * count)
    from_unit[1 + count :, 1 + count :] = _BUMP_WIDTH * basis.whiten
    from_unit *= looseness
    design, size = basis.terms(points) @ from_unit, from_unit.shape[1]

    freedoms, noises = (grid.ravel() for grid in np.meshgrid(_FREEDOMS, _NOISES))
    neg_log_evidence = 0.5 * (np.log(freedoms) / 0.7) ** 2 + 0.5 * (np.log(noises) / 0.8) ** 2
    variances = (noises * _NOISE_WIDTH * looseness) ** 2
    stiffness = np.c_[np.ones(len(freedoms)), np.tile(freedoms[:, None] ** -2, size - 1)]
    precisions = design.T @ design / variances[:, None, None] + stiffness[..., None] * np.eye(size)
    covariances = np.linalg.inv(precisions)
    means = covariances @ (design.T @ ratios) / variances[:, None]
    neg_log_evidence += 0.5 * (
        ((means @ design.T - ratios) ** 2).sum(axis=1) / variances
        + (stiffness * means**2 - np.log(stiffness)).sum(axis=1)
        + np.linalg.slogdet(precisions)[1]
        + len(ratios) * np.log(variances)
    )
    shares = np.exp(neg_log_evidence.min() - neg_log_evidence)
    shares /= shares.sum()
    mean = shares @ means
    covariance = np.tensordot(shares, covariances, 1) + (means - mean).T * shares @ (means - mean)

    weights = from_unit @ mean
    span = np.array([points.min(0), points.max(0)]) if len(points) else np.zeros((2, count))
    # Past the cuts a changed exponent may turn back. Too low a load is the costlier mistake.
    drift = np.hypot(_DRIFT_WIDTH * looseness, np.outer([0.5, 1], weights[1 : 1 + count]))
    drift[0] = np.hypot(drift[0], _RUBBING_WIDTH)
    scatter = from_unit @ np.linalg.cholesky(covariance)
    return Correction(weights, scatter, float(np.sqrt(shares @ variances)), span, drift)
