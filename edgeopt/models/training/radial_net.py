"""A power law with a layer of Gaussian units, whose widths maximise the data's likelihood."""

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.optimize import minimize

from edgeopt.models.runtime import Floats
from edgeopt.models.training.surface import Surface, Units, padded

_MAX_UNITS, _MAX_TUNING_POINTS = 48, 160
# Bounds on each width, on the units' variance and on the noise's. Less noise would mean huge
# weights that cancel, which 32-bit floats cannot carry.
_WIDTH, _SIGNAL, _NOISE = (0.7, 100), (1e-3, 10), (3e-4, 2)


def fit_radial_nets(points: Floats, targets: Floats, masks: Floats) -> list[Surface]:
    return [_fit(points[mask > 0], targets[mask > 0]) for mask in masks]


def _fit(points: Floats, targets: Floats) -> Surface:
    centre, spread = targets.mean(), targets.std() + 1e-12
    targets = (targets - centre) / spread
    sample = np.random.default_rng(0).permutation(len(points))[:_MAX_TUNING_POINTS]
    widths, signal, noise = _tune(points[sample], targets[sample])
    scaled = points / widths
    centres = spread_out(scaled)
    # Ridge regression on the plane and on whitened units: the Gaussian process's mean.
    strengths, directions = np.linalg.eigh(gaussians(centres, centres))
    kept = strengths > 1e-5 * strengths.max()
    whiten = directions[:, kept] * np.sqrt(signal / strengths[kept])
    design = np.column_stack([np.ones(len(points)), points, gaussians(scaled, centres) @ whiten])
    normal = design.T @ design + noise * np.eye(design.shape[1])
    count = points.shape[1]
    plane, rest = np.split(np.linalg.solve(normal, design.T @ targets) * spread, [count + 1])
    plane[0] += centre
    units = Units("Exp", gaussian_units(centres, widths), whiten @ rest)
    return Surface(padded(plane, count), [units])


def gaussian_units(centres: Floats, widths: Floats) -> Floats:
    """Each unit's exponent, from the `second_order` terms. Centres are in widths."""
    count = len(widths)
    incoming = padded(np.vstack([-0.5 * (centres**2).sum(axis=1), (centres / widths).T]), count)
    first, second = np.triu_indices(count)
    incoming[count + 1 + np.flatnonzero(first == second)] = -0.5 / widths[:, None] ** 2
    return incoming


def gaussians(points: Floats, centres: Floats) -> Floats:
    return np.asarray(np.exp(-0.5 * ((points[:, None] - centres) ** 2).sum(axis=2)))


def spread_out(points: Floats) -> Floats:
    """Each next centre is the point farthest from those so far."""
    chosen: list[Floats] = []
    distances = ((points - points.mean(axis=0)) ** 2).sum(axis=1) + 1
    while len(chosen) < _MAX_UNITS and distances.max() > 1e-3:
        chosen.append(points[distances.argmax()])
        distances = np.minimum(distances, ((points - chosen[-1]) ** 2).sum(axis=1))
    return np.array(chosen)


def _tune(points: Floats, targets: Floats) -> tuple[Floats, float, float]:
    count, identity = points.shape[1], np.eye(len(points))
    apart = (points[:, None] - points) ** 2
    planar = 1 + points @ points.T

    def neg_log_likelihood(logs: Floats) -> tuple[float, Floats]:
        sharpness, (signal, noise) = np.exp(-2 * logs[:count]), np.exp(logs[count:])
        local = signal * np.exp(-0.5 * apart @ sharpness)
        factor = cho_factor(planar + local + noise * identity, check_finite=False)
        inverse = cho_solve(factor, identity, check_finite=False)
        weights = inverse @ targets
        pull = 0.5 * (inverse - np.outer(weights, weights))
        by_width = (pull * local).ravel() @ apart.reshape(-1, count) * sharpness
        slope = np.r_[by_width, (pull * local).sum(), noise * np.trace(pull)]
        return 0.5 * targets @ weights + np.log(np.diag(factor[0])).sum(), slope

    start, bounds = np.log([2.0] * count + [0.3, 0.1]), np.log([_WIDTH] * count + [_SIGNAL, _NOISE])
    options = {"maxiter": 30, "ftol": 1e-5}
    best = np.exp(minimize(neg_log_likelihood, start, jac=True, bounds=bounds, options=options).x)
    return best[:count], best[-2], best[-1]
