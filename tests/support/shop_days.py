"""Made-up readings, which the service's own code takes in on a clock that is set."""

import json
import random
from datetime import datetime
from zoneinfo import ZoneInfo

from support.history import SCRIPT, write

from edgeopt.connect.mqtt.connection import Delivery
from edgeopt.connect.mqtt.topics import Topics
from edgeopt.control.clocks import Moment
from edgeopt.cutting.recommendation import timestamp
from edgeopt.history.periods import Period
from edgeopt.history.savings import read_savings
from edgeopt.history.store import tables
from edgeopt.history.store.database import reading
from edgeopt.history.store.rows import Row, Tally
from edgeopt.service.fleet import Fleet
from edgeopt.service.ingest.decoder import Decoder
from edgeopt.service.run_rows import rows_of_runs

ZONE = "Europe/Berlin"
SHIFTS = {
    "early": {"start": "06:00", "end": "14:30", "days": "mon-sat"},
    "late": {"start": "14:30", "end": "21:40", "days": "mon-fri"},
    "night": {"start": "22:10", "end": "06:00"},
}
PROGRAM, SLOW_PART, HEAVY_PART = f"bracket {SCRIPT}.nc", 4, 9
LONG_NAME = "4711-0815_pump_housing_op20_rev_C.nc"

_STATES = ["cutting"] * 5 + ["rapid", "rapid", "idle", "idle", "alarm", "tapping", None]


def local_s(wall):
    return datetime.fromisoformat(wall).replace(tzinfo=ZoneInfo(ZONE)).timestamp()


class Floor:
    """`changes` are the rows that the service would store."""

    def __init__(self, config):
        self.fleet = Fleet(config.machines.values(), config.models)
        self.decoder = Decoder(config, self.fleet, Topics("e"))
        self.changes = [Row(tables.machines, {"machine": m, "box": None}) for m in config.machines]

    def send(self, machine, at_s, state, *, arrives_s=None, waited_s=0.0, **more):
        fields = {
            "ts": timestamp(at_s),
            "state": state,
            "tool": "1",
            "n_rpm": 3000,
            "f_mm_min": 600,
        }
        payload, now_s = json.dumps(fields | more).encode(), arrives_s or at_s
        delivery = Delivery(f"e/{machine}/telemetry", payload, waited_s=waited_s)
        self.changes += self.decoder.take(delivery, Moment(now_s, now_s))
        self.changes += self.decoder.tick(Moment(now_s, now_s), 0)

    def work(self, machines, start_s, end_s):
        """States at random, at an uneven pace, and with silences."""
        rng, readings = random.Random(start_s), []
        for machine in machines:
            at_s = start_s
            while at_s < end_s:
                state, until_s = rng.choice(_STATES), at_s + rng.uniform(5, 200)
                while at_s < until_s:
                    readings += [(at_s, machine, state)] * bool(state)
                    at_s += rng.choice([1.25, 3.5, 4.75, 4.75, 4.75, 4.75, 4.75, 5.5])
        for at_s, machine, state in sorted(readings):
            self.send(machine, at_s, state)

    def make_parts(self, machine, at_s, count=12):
        """One part is slow, and one has a heavy second."""
        rng = random.Random(count)
        for part in range(count):
            cut_s = 40 + rng.randrange(2) + 20 * (part == SLOW_PART)
            cuts = [("cutting", 5 + 40 * second // cut_s) for second in range(cut_s)]
            for state, line in [
                ("idle", 1),
                ("rapid", 2),
                *cuts,
                ("rapid", 46),
                *[("idle", 1)] * 25,
            ]:
                power_kw = 2 + rng.random() / 5 + 1.5 * (part == HEAVY_PART and line == 20)
                self.send(machine, at_s, state, program=PROGRAM, line=line, power_kw=power_kw)
                at_s += 1

    def stop(self):
        runs = rows_of_runs(self.fleet.states.values(), is_last_call=True)
        return self.changes + runs + self.decoder.close()


def long_savings(store, shop):
    """Over 1,000 hours, of which one shift has 72 minutes. Its parts have a long name."""

    def cut(minute, machine, cutting_s):
        spent = [cutting_s, 1.1 * cutting_s, cutting_s / 40, cutting_s / 2000]
        amounts = [share * each for share in (1, 0.25, 0.02) for each in spent]
        return Tally(tables.cut_minutes, (minute, machine, "1"), amounts), amounts

    changes = [cut(f"2026-01-{day:02}T08:00", "vmc", 45 * 3600)[0] for day in range(5, 30)]
    changes.append(cut("2026-01-06T23:00", "lathe by the door", 72 * 60)[0])
    for part in range(30):
        started = f"2026-01-06T08:{part:02}:00.000Z"
        run = {"machine": "vmc", "program": LONG_NAME, "started": started, "ended": started}
        sums = dict(zip(tables.SAVINGS, cut("", "", 3000 + part)[1], strict=True))
        changes.append(Row(tables.program_runs, run | sums | {"cycle_s": 3847, "whole": part != 3}))
    write(store, changes)
    with reading(store) as connection:
        return read_savings(connection, Period(), shop)
