"""Fits a sum of damped modes to a receptance, one mode after another while the fit gains."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgeopt.errors import InputError

Floats = NDArray[np.float64]
Complexes = NDArray[np.complex128]

_FEWEST_POINTS, _MOST_MODES = 20, 8
_DAMPING = (0.001, 0.3)
_STIFFNESS_N_M = (2e4, 1e10)
_LEAST_PEAK = 0.04  # of the highest; a mode below it chatters only at 25 times the depth
_MOST_RESIDUAL = 0.25
_NO_TOOL_TIP = "it does not look like the response at a tool's tip"


class _Fit(NamedTuple):
    """`modes` has a row for each: the logarithms of frequency, damping and peak height."""

    modes: Floats
    residual: Complexes

    @property
    def squares(self) -> float:
        return float(np.vdot(self.residual, self.residual).real)


def fit_modes(frequency_hz: Floats, receptance_m_n: Complexes) -> list[tuple[float, float, float]]:
    """The frequency in Hz, the damping ratio and the stiffness in N/m of each mode."""
    usable = np.isfinite(receptance_m_n) & (frequency_hz >= 10) & (frequency_hz < 1e5)
    usable &= np.abs(receptance_m_n) < 1e12
    hz, measured = _binned(frequency_hz[usable], receptance_m_n[usable])
    if len(hz) < _FEWEST_POINTS or not np.abs(measured).max() > 1e-20:
        raise InputError(f"{_NO_TOOL_TIP}: it has under {_FEWEST_POINTS} readings above 10 Hz.")
    noise = _noise(measured)
    height = float(max((np.abs(measured) - 4 * noise).max(), np.abs(measured).min(), 1e-20))
    measured, noise = measured / height, noise / height
    weights = 1 / np.hypot(noise, 0.01)
    # A sensor that faces the hammer turns the sign, and some analysers count a lag as positive.
    is_turned = (weights**2 * measured.imag).sum() > 0
    readings = [-measured, measured.conj()] if is_turned else [measured]
    fit = min((_fit(hz, each, weights) for each in readings), key=lambda each: each.squares)
    signal = np.sum(np.abs(weights * measured) ** 2)
    unexplained = fit.squares - 1.5 * np.sum((weights * noise) ** 2)
    if not len(fit.modes) or unexplained > _MOST_RESIDUAL**2 * signal or fit.squares > signal / 2:
        raise InputError(
            f"{_NO_TOOL_TIP}: no sum of modes fits it. Strike and measure at the tip, along one "
            "axis, and name the unit in the header."
        )
    modes = np.exp(fit.modes[np.argsort(fit.modes[:, 0])])
    modes = modes[modes[:, 2] >= _LEAST_PEAK * modes[:, 2].max()]
    found = [(f, damping, 1 / (2 * damping * peak * height)) for f, damping, peak in modes.tolist()]
    _check(hz, *min(found, key=lambda mode: mode[1] * mode[2]))
    return found


def _check(hz: Floats, frequency_hz: float, damping: float, stiffness_n_m: float) -> None:
    """Of the weakest mode, which sets the depth."""
    if not _STIFFNESS_N_M[0] <= stiffness_n_m <= _STIFFNESS_N_M[1]:
        raise InputError(
            f"{_NO_TOOL_TIP}: its mode at {frequency_hz:.0f} Hz has a stiffness of "
            f'{stiffness_n_m:.2g} N/m. Name the unit in the header, as in "real (um/N)".'
        )
    if not hz[0] < frequency_hz * (1 - damping) < frequency_hz * (1 + damping) < hz[-1]:
        raise InputError(
            f"its highest peak, near {frequency_hz:.0f} Hz, is cut off. Measure a wider range."
        )
    if np.sum(np.abs(hz / frequency_hz - 1) < 2 * damping) < 2:
        raise InputError(
            f"its frequencies lie too far apart to show the peak at {frequency_hz:.0f} Hz. "
            "Measure with a finer resolution."
        )


def _binned(hz: Floats, values: Complexes) -> tuple[Floats, Complexes]:
    """Sorted, and averaged over steps of 0.1 %."""
    _, bins, counts = np.unique(
        np.round(np.log(hz) * 1000), return_inverse=True, return_counts=True
    )
    total = np.bincount(bins, values.real) + 1j * np.bincount(bins, values.imag)
    return np.bincount(bins, hz) / counts, np.asarray(total / counts, complex)


def _noise(values: Complexes) -> Floats:
    """Local, since an accelerometer's noise swamps a receptance at low frequency."""
    rough = np.pad(np.abs(np.diff(values, 2)), 11, "edge")
    noise: Floats = np.median(np.lib.stride_tricks.sliding_window_view(rough, 21), axis=1) / 2
    return noise


def _shapes(hz: Floats, modes: Floats) -> tuple[Complexes, Complexes, Complexes]:
    """Each mode's response, and its slopes by the logarithms of frequency and damping."""
    frequency_hz, damping, peak = np.exp(modes).T[:, :, None]
    ratio = hz / frequency_hz
    lag = 2j * damping * ratio
    dynamic = 1 - ratio**2 + lag
    shapes = 2 * damping * peak / dynamic
    return shapes, shapes * (lag - 2 * ratio**2) / dynamic, shapes * (1 - lag / dynamic)


def _fit(hz: Floats, measured: Complexes, weights: Floats) -> _Fit:
    places = np.log(hz[:: max(1, len(hz) // 300)])
    trials = np.array([(at, np.log(damping), 0) for at in places for damping in (0.01, 0.04)])
    shapes = _shapes(hz, trials)[0] * weights
    norms = np.linalg.norm(shapes, axis=1)
    fit = _Fit(np.empty((0, 3)), weights * measured)
    while len(fit.modes) < _MOST_MODES and fit.squares > 0.01 * len(hz):
        likeness = (shapes @ fit.residual.conj()).real / norms
        best = likeness.argmax()
        new = [*trials[best, :2], np.log(max(likeness[best] / norms[best], 1e-3))]
        starts = [np.vstack([fit.modes, new])]
        if len(fit.modes):  # two close modes first pass for one
            nearest = np.abs(fit.modes[:, 0] - new[0]).argmin()
            apart = np.array([np.exp(fit.modes[nearest, 1]) / 2, 0, 0])
            halves = fit.modes[nearest] - [0, 0.4, 0.3] + [apart, -apart]
            starts.append(np.vstack([np.delete(fit.modes, nearest, axis=0), halves]))
        better = min((_refine(hz, measured, weights, s) for s in starts), key=lambda f: f.squares)
        if better.squares > fit.squares * (1 - max(0.05, 15 / len(hz))):
            break
        fit = better
    return fit


def _refine(hz: Floats, measured: Complexes, weights: Floats, start: Floats) -> _Fit:
    """The last unknown is a constant, which stands for modes above the measured range."""
    from scipy.optimize import least_squares  # slow to import

    def residual(unknowns: Floats) -> Floats:
        fitted = _shapes(hz, unknowns[:-1].reshape(-1, 3))[0].sum(axis=0) + unknowns[-1]
        return np.asarray(weights * (measured - fitted)).view(float)

    def slopes(unknowns: Floats) -> Floats:
        by_peak, by_frequency, by_damping = _shapes(hz, unknowns[:-1].reshape(-1, 3))
        rows = np.stack([by_frequency, by_damping, by_peak], axis=1).reshape(-1, len(hz))
        return np.asarray(-weights * np.vstack([rows, np.ones(len(hz))])).view(float).T

    low = [*np.log([hz[0] * 0.9, _DAMPING[0], 1e-4])] * len(start) + [-0.5]
    high = [*np.log([hz[-1] * 1.1, _DAMPING[1], 100])] * len(start) + [0.5]
    first = np.clip([*start.ravel(), 0], low, high)
    found = least_squares(
        residual, first, slopes, (low, high), x_scale="jac", ftol=1e-4, max_nfev=40
    )
    return _Fit(found.x[:-1].reshape(-1, 3), found.fun.view(complex))
