"""The service's own decoder and cycle, with no broker and a clock that the test sets."""

import json

from support.shop import MODEL, write_shop

from edgeopt.connect.mqtt.connection import Delivery
from edgeopt.connect.mqtt.topics import Topics
from edgeopt.control.clocks import Moment
from edgeopt.history.store.rows import Row
from edgeopt.service.config.loader import build_config
from edgeopt.service.config.reading import read_config_file
from edgeopt.service.cycle import Cycle
from edgeopt.service.fleet import Fleet
from edgeopt.service.ingest.decoder import Decoder

EPOCH_S = 1767600000.0


def shop_with(folder, extra="", edit=("", ""), port=1883, optimizer=""):
    """`extra` is more TOML, which begins inside [machines.lathe2]."""
    path = write_shop(folder, port, optimizer, edit)
    path.write_text(path.read_text() + extra)
    return path


class Offline:
    """Speaks of lathe2."""

    def __init__(self, path, planner):
        # The same model object as the planner's, so that it needs no device of its own.
        self.config = build_config(path, read_config_file(path), lambda *_: MODEL)
        self.fleet = Fleet([self.config.machines["lathe2"]], self.config.models)
        self.decoder = Decoder(self.config, self.fleet, Topics("edgeopt"))
        self.cycle, self.planner = Cycle(self.fleet, 1, True), planner
        self.elapsed_s, self.clock_step_s, self.changes, self.alarms = 0.0, 0.0, [], []

    def now(self):
        return Moment(1000 + self.elapsed_s, EPOCH_S + self.elapsed_s + self.clock_step_s)

    def send(self, payload, topic="edgeopt/lathe2/telemetry", was_seen=False, **flags):
        raw = payload if isinstance(payload, bytes) else json.dumps(payload).encode()
        self.changes += self.decoder.take(
            Delivery(topic, raw, **flags), self.now(), was_seen=was_seen
        )

    def wait(self, seconds):
        for _ in range(round(seconds * 10)):
            self.elapsed_s += 0.1
            self.changes += self.decoder.tick(self.now(), 0)

    def answer(self):
        self.fleet.heard.add("lathe2")
        [said], alarms, changes = self.cycle.run(self.planner.answer, self.now, everyone=True)
        self.changes += changes
        self.alarms += alarms
        return said.message

    def step(self, fields, gap_s=0.1):
        self.wait(gap_s)
        self.send(fields)
        return self.answer()

    def rows(self, table):
        return [c.values for c in self.changes if isinstance(c, Row) and c.table.name == table]


def overrides(answer):
    return answer["spindle_override_percent"], answer["feed_override_percent"]
