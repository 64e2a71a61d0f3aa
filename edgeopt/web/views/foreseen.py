"""What a machine's plans foresee for operations that have yet to come. It only reads the state."""

import numpy as np

from edgeopt.control.ahead.operation import OperationSetting, setting_of
from edgeopt.control.machine_state import MachineState
from edgeopt.cutting.batch import Numbers, Rows
from edgeopt.cutting.overrides import Overrides
from edgeopt.plan.feed_table import Hardness
from edgeopt.plan.track import Block, Kind, Track

_SAMPLES = 48  # so that a long program costs no more than a short one


def tool_of(state: MachineState, block: Block) -> str:
    return state.machine.tool_key(block.tool) if block.tool else state.tool or ""


def foreseen_setting(state: MachineState, track: Track, place: int) -> OperationSetting | None:
    """None while that operation's tool has no plan."""
    ahead = state.lookahead
    plan, corrections = ahead.plans.get(tool_of(state, track.operations[place].block), (None, {}))
    if not (plan and plan.track is track):
        return None
    hardness = now.hardness if (now := ahead.operation) else Hardness(corrections, None)
    return setting_of(
        plan, hardness._replace(corrections=corrections), place, None, has_begun=False
    )


def foreseen_overrides(state: MachineState, track: Track, pieces: Rows) -> list[Overrides]:
    """For pieces in running order. A tool with no plan runs as programmed."""
    places, found = np.searchsorted(track.operation_stops, pieces, "right"), list[Overrides]()
    for place in np.unique(places).tolist():
        own = pieces[places == place]
        if not (setting := foreseen_setting(state, track, place)):
            found += [Overrides(100.0, 100.0)] * len(own)
        elif not state.machine.applies:
            found += [setting.overrides] * len(own)
        else:
            table = setting.plan.tables[spindle := setting.overrides.spindle_percent]
            feeds = table.top_feeds(track.pieces(own), setting.hardness).percent
            found += [Overrides(spindle, feed) for feed in feeds.tolist()]
    return found


def sampled(took_s: Numbers) -> Rows:
    """Places that each stand for the same share of the time."""
    until_s = np.cumsum(took_s)
    places: Rows = until_s.searchsorted((np.arange(_SAMPLES) + 0.5) / _SAMPLES * until_s[-1])
    return places


def main_block(track: Track, place: int) -> Block:
    """The one with the F that the operation cuts longest at. Its first is often a plunge."""
    operation, times_s = track.operations[place], dict[tuple[bool, float], float]()
    blocks: list[Block] = [track.blocks[number] for number in operation.worst.block.tolist()]
    keys = [(block.kind != Kind.AIR, _programmed_feed(block)) for block in blocks]
    for key, took_s in zip(keys, operation.took_s.tolist(), strict=True):
        times_s[key] = times_s.get(key, 0.0) + took_s
    return blocks[keys.index(max(times_s, key=lambda key: (key[0], times_s[key])))]


def pace_of(block: Block, overrides: Overrides) -> float:
    """Its feed, over the programmed one."""
    return overrides.feed_percent / 100 * (overrides.spindle_percent / 100 if block.per_rev else 1)


def _programmed_feed(block: Block) -> float:
    return round(block.f_mm_min / (block.n_rpm if block.per_rev and block.n_rpm else 1), 3)
