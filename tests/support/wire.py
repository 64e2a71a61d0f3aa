"""One cut, as each protocol puts it on the wire."""

import itertools
from pathlib import Path

from edgeopt.connect.sources.sparkplug_payload import decode_payload

EXAMPLES = Path(__file__).parents[2] / "examples" / "sources"
# id: component, category, type, sub-type
ITEMS = {
    "n": ("c", "Samples", "RotaryVelocity", "ACTUAL"),
    "n2": ("c2", "Samples", "RotaryVelocity", "ACTUAL"),
    "s": ("c", "Samples", "RotaryVelocity", "PROGRAMMED"),
    "so": ("c", "Events", "RotaryVelocityOverride", None),
    "so2": ("c2", "Events", "RotaryVelocityOverride", "PROGRAMMED"),
    "vc": ("p", "Samples", "CuttingSpeed", "ACTUAL"),
    "vc2": ("c2", "Samples", "CuttingSpeed", "x:PATH_1"),
    "s2": ("c2", "Samples", "RotaryVelocity", "PROGRAMMED"),
    "fr": ("p", "Samples", "PathFeedratePerRevolution", "ACTUAL"),
    "pfr": ("p", "Samples", "PathFeedratePerRevolution", "PROGRAMMED"),
    "main": ("p", "Events", "Program", "MAIN"),
    "sub": ("p", "Events", "Program", "ACTIVE"),
    "line": ("p", "Events", "LineNumber", "ABSOLUTE"),
    "step": ("p", "Events", "LineNumber", "INCREMENTAL"),
    "label": ("p", "Events", "LineLabel", None),
    "old line": ("p", "Events", "Line", None),
    "xyz": ("p", "Samples", "PathPosition", None),
    "axis": ("x", "Samples", "Position", "ACTUAL"),
    "f": ("p", "Samples", "PathFeedrate", "ACTUAL"),
    "ro": ("p", "Events", "PathFeedrateOverride", "RAPID"),
    "fo": ("p", "Events", "PathFeedrateOverride", "PROGRAMMED"),
    "ex": ("p", "Events", "Execution", None),
    "t": ("p", "Events", "ToolNumber", None),
}
MTCONNECT_CUT = {"n": 1100, "so": 100, "f": 1.5, "ro": 25, "fo": "100", "ex": "ACTIVE", "t": "1"}


def example(name, machine="lathe2"):
    return (EXAMPLES / f"{name}.toml").read_text().replace("machines.lathe1", f"machines.{machine}")


def problem(run):
    return run.fleet.states["lathe2"].problem(run.now().steady_s)


def outcome(run):
    """A hold's reason, or the n and f that the advice rests on."""
    if reason := run.answer()["reason"]:
        return reason
    motion = problem(run).motion
    return round(motion.n_rpm, 6), round(motion.f_mm_min, 6)


def advise(run, spindle_percent=90, feed_percent=110):
    """Hands the writer a recommendation that moves both knobs, whatever the search would choose."""
    pair = {"spindle_override_percent": spindle_percent, "feed_override_percent": feed_percent}
    advice = run.answer() | pair | {"status": "recommend", "apply": True, "fall_back": None}
    run.decoder.actuators.follow(advice, run.now().steady_s)


def kepware(**values):
    cut = {"Tool": 1, "Speed": 1100, "Feed": 90, "SpeedOverride": 100, "FeedOverride": 100}
    tags = (values or cut).items()
    return {"values": [{"id": f"Shop.Lathe1.{tag}", "v": v, "q": True, "t": 5} for tag, v in tags]}


def telegraf(**fields):
    cut = {"speed": 1100, "feed": 90 / 25.4, "speed_override": 100, "feed_override": 100}
    return {"name": "cnc", "tags": {"machine": "lathe1", "tool": "1"}, "fields": fields or cut}


class Agent:
    def __init__(self, version=2, instance=17, uuid="L1"):
        self.version, self.instance, self.uuid, self.sequence = version, instance, uuid, 1

    def document(self, values):
        """`values` is a dict, or pairs if an item repeats. Each list comes out newest first."""
        components = {}
        for item, value in values.items() if isinstance(values, dict) else values:
            component, category, kind, sub_type = ITEMS[item]
            entry = {"dataItemId": item, "sequence": self.sequence, "value": value}
            entry |= {"subType": sub_type} if sub_type else {}
            self.sequence += 1
            groups = components.setdefault(component, {"componentId": component})
            if self.version == 1:
                groups.setdefault(category, []).insert(0, {kind: entry})
            else:
                groups.setdefault(category, {}).setdefault(kind, []).insert(0, entry)
        device = {"name": "lathe", "uuid": self.uuid}
        if self.version == 1:
            parts = [{"ComponentStream": part} for part in components.values()]
            streams = [{"DeviceStream": device | {"ComponentStreams": parts}}]
        else:
            streams = {"DeviceStream": [device | {"ComponentStream": [*components.values()]}]}
        header = {"instanceId": self.instance, "nextSequence": self.sequence}
        return {"MTConnectStreams": {"Header": header, "Streams": streams if values else None}}


class Node:
    """Sparkplug payloads by hand, for what a well-behaved client library never sends."""

    def __init__(self, first_seq=0):
        self._seq = itertools.count(first_seq)

    def message(self, kind, *metrics, device="lathe1"):
        payload = decode_payload(b"")
        if kind != "NDEATH":
            payload.seq = next(self._seq) % 256
        for metric in metrics:
            payload.metrics.add(**metric)
        place = "cell4" if kind.startswith("N") else f"cell4/{device}"
        return payload.SerializeToString(), f"spBv1.0/shop/{kind}/{place}"

    def births(self, count=0, knob=None, more=()):
        knob = knob or {"datatype": 10, "double": 100}
        yield self.message("NBIRTH", {"name": b"bdSeq", "datatype": 4, "long": count})
        yield self.message(
            "DBIRTH",
            {"name": b"Spindle/Speed", "alias": 0, "datatype": 2, "int": 1100},
            {"name": b"Path/Feed", "alias": 1, "datatype": 9, "float": 90},
            {"name": b"Tool/Number", "alias": 2, "datatype": 7, "long": 1},
            {"name": b"Spindle/Override", "alias": 3, **knob},
            {"name": b"Path/Override", "alias": 4, **knob},
            *more,
        )
