"""What the manual promises of a setting on the test lathe, from its formula and nothing else."""

import numpy as np
from support.shop import truth

UNCORRECTED = 1.0, 1.0, 1.0
MEAN, LOWER, UPPER = range(3)


def values_at(case, n_rpm, f_mm_min, side=MEAN):
    ap_mm, diameter_mm = case.given["ap_mm"], case.given["diameter_mm"]
    vc_m_min, f_mm_rev = np.pi * diameter_mm * n_rpm / 1000, f_mm_min / n_rpm
    scale = diameter_mm / 94  # the formula's own diameter
    values = {
        name: value * case.corrections.get(name, UNCORRECTED)[side]
        for name, value in truth(n_rpm * scale, f_mm_min * scale, ap_mm).items()
    }
    values |= {"n_rpm": n_rpm, "f_mm_min": f_mm_min, "vc_m_min": vc_m_min, "f_mm_rev": f_mm_rev}
    values |= {"ap_mm": ap_mm + 0 * n_rpm, "mrr_cm3_min": vc_m_min * f_mm_rev * ap_mm}
    if moving := case.motion:
        spindle = 100 * n_rpm / moving.programmed_n_rpm
        feed = 100 * (f_mm_rev if moving.per_rev else f_mm_min) / moving.programmed_feed
        values |= {"spindle": spindle, "feed": feed}
        values["chip_percent"] = feed if moving.per_rev else 100 * feed / spindle
    return values


def excesses(case, n_rpm, f_mm_min):
    """By configuration key, the share by which a point lies past it. Inside, that is negative."""
    machine, found = case.machine, {}
    mean, lower, upper = (values_at(case, n_rpm, f_mm_min, side) for side in (MEAN, LOWER, UPPER))

    def bound(key, name, low, high):
        for side, past in (("min", low / lower[name] - 1), ("max", upper[name] / high - 1)):
            found[key.format(side)] = np.maximum(found.get(key.format(side), -np.inf), past)

    bound("n_rpm.{}", "n_rpm", *machine.n_rpm)
    bound("f_mm_min.{}", "f_mm_min", *machine.f_mm_min)
    bound("ranges.vc_m_min.{}", "vc_m_min", 250, 450)
    bound("ranges.f_mm_rev.{}", "f_mm_rev", 0.05, 0.2)
    for name, limit in case.recipe.limits.items():
        if name in mean:
            bound(f"limits.{name}.{{}}", name, *limit)
    if bands := machine.avoid_rpm:
        depths = [np.minimum(n_rpm / low - 1, high / n_rpm - 1) for low, high in bands]
        found["avoid_rpm"] = np.max(depths, axis=0)
    if case.motion:
        bound("spindle_override_percent", "spindle", *machine.spindle_override_percent)
        bound("feed_override_percent", "feed", *machine.feed_override_percent)
        for name, most in zip(("spindle", "feed"), case.ceiling or (), strict=False):
            bound("measured_load", name, 0, most)
        if case.clamp_rpm:
            bound("spindle_clamp_rpm", "n_rpm", 0, case.clamp_rpm)
    return found


def allowed(case, n_rpm, f_mm_min, slack=1e-8):
    """Every guarantee but the step. A negative slack keeps clear of the edges."""
    past = excesses(case, n_rpm, f_mm_min)
    is_quiet = past.pop("avoid_rpm", -np.inf) < min(slack, 0)
    return is_quiet & (np.max(list(past.values()), axis=0) <= slack)


def cost(case, n_rpm, f_mm_min):
    objective, values = case.recipe.objective, values_at(case, n_rpm, f_mm_min)
    if hasattr(objective, "sign"):
        return objective.sign * values[objective.name]
    wear = objective.per_edge / values["tool_life_min"]
    return (objective.per_minute + wear + objective.per_kw_minute * values["power_kw"]) / f_mm_min


def changes(moving, n_rpm, f_mm_min):
    """Of speed, feed and chip, as shares of the present ones."""
    speed, feed = n_rpm / moving.n_rpm, f_mm_min / moving.f_mm_min
    return np.array([speed - 1, feed - 1, feed / speed - 1])


def running(moving, spindle_percent, feed_percent):
    n_rpm = moving.programmed_n_rpm * spindle_percent / 100
    return n_rpm, moving.programmed_feed * feed_percent / 100 * (n_rpm if moving.per_rev else 1)


def grid(case):
    """The n and f of every pair of overrides in whole steps, or of a fine net over the machine."""
    machine = case.machine
    if not case.motion:
        return np.meshgrid(np.linspace(*machine.n_rpm, 141), np.linspace(*machine.f_mm_min, 201))
    tick = max(machine.override_step_percent, 0.5)
    ranges = machine.spindle_override_percent, machine.feed_override_percent
    axes = (np.arange(low, high + tick / 2, tick) for low, high in ranges)
    return running(case.motion, *np.meshgrid(*axes))
