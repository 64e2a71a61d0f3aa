"""The estimator, on loads that are known by construction."""

import math

import numpy as np
import pytest

from edgeopt.control.estimate import Estimate, Peak
from edgeopt.cutting.shop import Prediction


def observed(shares, gaps_s, estimate=None):
    estimate = estimate or Estimate()
    for share, gap_s in zip(shares, np.broadcast_to(gaps_s, len(shares)), strict=True):
        estimate.observe(math.log(share), 0.03**2, gap_s)
    return estimate


@pytest.mark.parametrize("gaps_s", [(0.05, 0.05), (0.05, 1), (1, 1)])
@pytest.mark.parametrize("count", [1, 5, 100])
def test_the_margin_covers_the_truth_as_often_as_it_claims(gaps_s, count):
    draw, covered = np.random.default_rng(count), []
    for true in draw.uniform(0.8, 1.3, 300):
        estimate = observed(true * draw.lognormal(0, 0.03, count), draw.uniform(*gaps_s, count))
        covered.append(estimate.mean + estimate.margin >= math.log(true))
    assert np.mean(covered) > 0.93 and estimate.margin < (0.07 if count < 100 else 0.025)


def test_a_harder_batch_counts_at_once_and_a_light_stretch_hardly_softens_one():
    assert math.exp(observed([0.9] * 40 + [1.3], 0.1).mean) > 1.28
    assert math.exp(observed([0.9] * 40 + [0.5] * 3, 0.1).mean) > 0.88
    assert math.exp(observed([0.9] * 40 + [0.7] * 300, 0.1).mean) == pytest.approx(0.7, abs=0.01)


def test_after_a_change_the_margin_is_wide_and_a_few_readings_settle_it():
    (estimate := observed([1.0] * 100, 0.1)).doubt(0.1)
    assert estimate.margin == pytest.approx(0.1)
    observed([0.9] * 5, 0.1, estimate)
    assert estimate.margin < 0.03 and math.exp(estimate.mean) == pytest.approx(0.9, abs=0.01)


def test_an_overstated_cut_is_not_taken_for_a_soft_material():
    estimate = observed([1.0] * 100, 0.1)
    for _ in range(100):
        estimate.compare(0.6, Prediction(1, 0.8, 1.25))
    assert not estimate.is_known and estimate.factors.upper > 0.9
    estimate.observe(0.0, 0.2**2, 0.1)
    assert estimate.mean >= 0


def test_noise_does_not_ratchet_a_bound():
    estimate = Estimate()
    for measured in np.random.default_rng(0).lognormal(0, 0.03, 2000):
        estimate.compare(measured, Prediction(1, 0.95, 1.05))
    assert estimate.factors.upper < 1.05 and not estimate.has_drifted


@pytest.mark.parametrize("longest_s", [0.1, 1])
def test_a_peak_is_the_highest_of_the_last_second_and_is_then_forgotten(longest_s):
    draw, peak = np.random.default_rng(0), Peak(-math.inf)
    times_s, values = np.cumsum(draw.uniform(0.05, longest_s, 500)), draw.normal(size=500)
    for at_s, value in zip(times_s, values, strict=True):
        peak.see(value, at_s)
        low, high = (values[(times_s > at_s - s) & (times_s <= at_s)].max() for s in (0.99, 3))
        assert low <= peak.highest <= high
