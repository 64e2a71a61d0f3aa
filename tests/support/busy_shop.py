"""A shop with every kind of machine, whose people and controllers do random valid things."""

import json
import random
import signal
import time
from collections import Counter

import onnx
import tomlkit
from support.running import RunningService, wait_for
from support.shop import CONFIG, lathe_net
from support.slots import JOB, PART, ROUGH_JOB, write_part
from support.wire import MTCONNECT_CUT, Agent, Node, example, telegraf

SHOP = """
[recipes.bare]
process = "turning"
model = "lathe.onnx"
inputs = ["vc_m_min", "f_mm_rev", "ap_mm"]
outputs = ["ra_um", "force_n", "tool_life_min", "power_kw"]
ranges = { vc_m_min = [250, 450], f_mm_rev = [0.05, 0.2], ap_mm = [0.2, 1.5] }
diameter_mm = 94
ap_mm = 0.5
adaptive = { signal = "load_percent", air_below = 5, overload_above = 110, drop_percent = 60 }

[tools]
em12 = { type = "flat", diameter_mm = 12, teeth = 4, limits.peak_force_n.max = 1500 }
em6 = { type = "flat", diameter_mm = 6, ap_mm = 2, ae_mm = 3, limits.ra_um.max = 2 }
ball = { type = "ball", diameter_mm = 8, adaptive = { signal = "power_kw", target = 1 } }
long = { type = "flat", diameter_mm = 10, teeth = 3, modes = [\
{ axis = "x", frequency_hz = 900, damping = 0.02, stiffness_n_m = 4e6 }] }
face = { type = "face", diameter_mm = 50, teeth = 5 }
drill = { type = "drill", diameter_mm = 8 }
tap = { type = "tap", diameter_mm = 10 }
insert = { type = "turning", diameter_mm = 60 }
blade = { type = "parting", diameter_mm = 40 }
"""
MILL = {"n_rpm": [100, 12000], "f_mm_min": [10, 10000], "material": "steel", "mode": "auto"}
MILL |= {"spindle_curve": [[1500, 11], [12000, 11]], "idle_power_kw": 0.1}
MILL_TOOLS = ["em12", "em6", "ball", "long", "face", "drill", "tap"]
LATHE = {"n_rpm": [800, 1500], "f_mm_min": [50, 250], "material": "steel"}
LATHE_TOOLS = ["finish", "bare", "insert", "blade", "drill"]
SOURCES = {"json": "telegraf", "agent": "mtconnect", "plc": "sparkplug"}
MACHINES = {
    "lathe1": LATHE,
    "lathe2": LATHE | {"mode": "auto"},
    "lathe3": LATHE | {"mode": "auto", "spindle": "manual"},
    **dict.fromkeys(SOURCES, LATHE | {"mode": "auto"}),
    "given": MILL | {"mode": "advise"},
    "loaded": MILL | {"spindle_override_percent": [100, 100]},
    "taught": MILL,
    "filed": MILL | {"programs": "programs", "spindle": "controlled"},
    "filed2": MILL | {"programs": "programs", "mode": "advise"},
}
CHANGES = {
    "mode": ["auto", "advise"],
    "spindle": ["controlled", "manual"],
    "material": ["steel", "6061", "304"],
    "spindle_override_percent": [[100, 100], [50, 120], [90, 100]],
    "feed_override_percent": [[50, 150], [100, 100], [10, 200]],
    "override_step_percent": [0.01, 1, 10],
    "avoid_rpm": [[], [[1050, 1150], [2900, 3100]]],
}
# The ends of PART's feed moves, from its line 7 on.
PATH = [(-10, -3.6), (70, -3.6), (70, 25), (-10, 25), (-10, 83.6), (70, 83.6), (70, 55), (-10, 55)]
LATE = "no answer to it was ready"


class Controller:
    """Runs a part again and again. It may follow the advice."""

    def __init__(self, name, dice):
        self.name, self.dice, self.is_mill = name, dice, "idle_power_kw" in MACHINES[name]
        self.knobs, self.step, self.extra = (100, 100), 0, {}
        self.agent, self.node = Agent(), None
        self.has_meter = not name.startswith(("given", "filed"))
        self.reprogram(1)

    def reprogram(self, usual=0.6):
        dice, (n_rpm, f_mm_min) = self.dice, (3000, 900) if self.is_mill else (1100, 90)
        self.tool, self.program, self.programmed = 1, "part.nc", (n_rpm, f_mm_min)
        if dice.random() > usual:
            self.programmed = n_rpm * dice.choice([1, 0.77, 1.3]), f_mm_min * dice.uniform(0.4, 1.8)
        if dice.random() > usual:
            self.tool = dice.randint(0, 8)
        if dice.random() > usual:
            self.program = dice.choice(["O1234", "other.nc", "O9001", 7])

    def cut_values(self):
        dice = self.dice
        values = {
            "ap_mm": dice.choice([0, dice.uniform(0.2, 1.5), dice.uniform(0, 30)]),
            "ae_mm": dice.choice([0, dice.uniform(0, 14)]),
            "material": dice.choice(["steel", "6061", "unobtainium"]),
            "wear_mm": dice.uniform(0, 0.4),
            "new_edge": True,
            "diameter_mm": dice.uniform(1, 120),
        }
        names = dice.choice([["ap_mm", "ae_mm"], dice.sample(sorted(values), dice.randint(0, 3))])
        return {name: values[name] for name in names}

    def reading(self):
        dice, (spindle, feed), self.step = self.dice, self.knobs, (self.step + 1) % 48
        move, share = divmod(self.step - 4, 6)
        state = "idle" if self.step < 2 or move > 6 else "rapid" if move < 0 else "cutting"
        fields = {"tool": self.tool, "state": state, "n_rpm": self.programmed[0] * spindle / 100}
        fields |= {"f_mm_min": self.programmed[1] * feed / 100}
        fields |= {"spindle_override_percent": spindle, "feed_override_percent": feed}
        load_kw = (0.7 if self.name.startswith("filed") else 0.5) * dice.uniform(0.95, 1.05)
        if self.name.startswith("filed") and self.step == 0:
            self.has_meter = dice.random() < 0.3  # its load does not fit the file for long
        if self.has_meter:
            fields |= {"power_kw": load_kw * (1 + (move in (2, 6))), "load_percent": 60 * load_kw}
        if self.name.startswith(("filed", "taught")):
            fields |= {"program": self.program, "line": 7 + move if state != "idle" else 1}
            if state == "cutting":
                (x0, y0), (x1, y1) = PATH[move : move + 2]
                fields |= {"x_mm": x0 + (x1 - x0) * share / 6, "y_mm": y0 + (y1 - y0) * share / 6}
                fields |= {"z_mm": -3}
        return fields | self.extra

    def oddity(self):
        dice = self.dice
        return dice.choice(
            [
                self.cut_values(),
                {"state": dice.choice(["alarm", "tapping", "threading", "idle", "cutting"])},
                {"power_kw": dice.choice([0, 0.01, 9, -9, "4.5", None, 1e6])},
                {"torque_nm": dice.uniform(-30, 30), "force_n": dice.uniform(0, 3000)},
                {"load_percent": dice.choice([0, 2, 140, -140])},
                {"f_mm_min": None, "f_mm_rev": dice.uniform(0.02, 0.3)},
                {"programmed_vc_m_min": dice.uniform(50, 400), "spindle_clamp_rpm": 1400},
                {"programmed_n_rpm": self.programmed[0], "programmed_f_mm_min": self.programmed[1]},
                {"n_rpm": dice.choice([0, -1100, 1e-4, 1e7]), "f_mm_min": dice.choice([0, 1, 1e7])},
                {"spindle_override_percent": None, "feed_override_percent": dice.choice([None, 0])},
                {"line": dice.choice([0, 3, 9, "N12", 10**8]), "x_mm": dice.uniform(-99, 99)},
                {"ts": time.time() + dice.choice([-3600, -3, 0, 40])},
                {"tool": dice.choice(["", None, "02"]), "program": dice.choice([None, "O9001"])},
            ]
        )

    def on_the_wire(self, fields):
        """Each topic with its payload."""
        n_rpm, f_mm_min = (abs(fields.get(name) or 0) for name in ("n_rpm", "f_mm_min"))
        if self.name == "json":
            cut = {"speed": n_rpm, "feed": f_mm_min / 25.4}
            cut |= dict(zip(("speed_override", "feed_override"), self.knobs, strict=True))
            return [("telegraf/box/cnc", json.dumps(telegraf(**cut)))]
        if self.name == "agent":
            cut = MTCONNECT_CUT | {"n": n_rpm, "f": f_mm_min / 60, "t": str(self.tool)}
            return [("MTConnect/Current/L1", json.dumps(self.agent.document(cut)))]
        if self.name == "plc":
            messages = []
            if self.node is None or self.dice.random() < 0.1:
                self.node = Node()
                messages += self.node.births()
            kind = "NDEATH" if self.dice.random() < 0.02 else "DDATA"
            messages.append(self.node.message(kind, {"alias": 1, "float": f_mm_min}))
            return [(topic, payload) for payload, topic in messages]
        return [(f"edgeopt/{self.name}/telemetry", json.dumps(fields))]


class BusyShop:
    """`counts` has what was done, and what was answered."""

    def __init__(self, folder, port, watcher, optimizer, seed):
        self.folder, self.watcher, self.dice = folder, watcher, random.Random(seed)
        self.controllers = {name: Controller(name, self.dice) for name in MACHINES}
        self.counts, self.failures, self.heard = Counter(), [], set()
        head = CONFIG.format(port=port, optimizer=optimizer).partition("[machines.")[0]
        self.head, self.machines = head + SHOP, {name: self._as_new(name) for name in MACHINES}
        (folder / "programs").mkdir()
        self.save_model()
        write_part(folder)
        self.service = RunningService(self._write())
        watcher.wait_status("online")
        wait_for(lambda: "Simulated part.nc" in self.service.log(), 120)

    def run(self, rounds):
        """A round is about a hundred messages, an event that disturbs them, and a roll call."""
        events = [self.reload, self.change_file] * 2 + [self.save_model, self.restart]
        self.dice.shuffle(events)
        for turn in range(rounds):
            for _ in range(100):
                self._act(self.controllers[self.dice.choice(sorted(MACHINES))])
                time.sleep(self.dice.choice([0, 0, 0.001, 0.003, 0.02]))  # so some land in a search
            if turn % 3 == 2:
                event = events[turn // 3 % len(events)]
                self.counts[event.__name__] += 1
                event()
            self._call_roll()

    def reload(self):
        dice, name = self.dice, self.dice.choice(sorted(MACHINES))
        if absent := sorted(MACHINES.keys() - self.machines.keys()):
            self.machines |= {each: self._as_new(each) for each in absent}
        elif dice.random() < 0.3:
            del self.machines[name]
        for section in dice.sample(list(self.machines.values()), 3):
            key = dice.choice(sorted(CHANGES))
            section[key] = dice.choice(CHANGES[key])
            tools = MILL_TOOLS if "idle_power_kw" in section else LATHE_TOOLS
            section["tools"]["1"] = dice.choice([tools[0], dice.choice(tools)])
            section["tools"].pop(str(dice.randint(2, 30)), None)
        count = self.service.log().count("Reloaded")
        self._write()
        self.service.process.send_signal(signal.SIGHUP)
        self._busy_until(lambda: self.service.log().count("Reloaded") > count)

    def change_file(self):
        dice = self.dice
        text = dice.choice([PART, PART, PART.replace("Z-3", "Z-6"), PART[:90], "", "\0"])
        job = dice.choice([JOB, JOB, ROUGH_JOB, "stock = 3", JOB + 'material = "6061"'])
        path = write_part(self.folder, text, job, dice.choice(["part.nc", "part.nc", "other.nc"]))
        if dice.random() < 0.1:
            path.unlink()

    def save_model(self):
        onnx.save(lathe_net(), draft := self.folder / "draft.onnx")
        draft.replace(self.folder / "lathe.onnx")

    def restart(self):
        how = self.dice.choice([signal.SIGTERM, signal.SIGKILL])
        assert self.service.stop(how) in (0, -signal.SIGKILL)
        self.watcher.wait_status("offline")
        self.service.start()
        self._busy_until(lambda: self.watcher.on("status")[-1].payload == b"online")

    def _as_new(self, name):
        tools = MILL_TOOLS if self.controllers[name].is_mill else LATHE_TOOLS
        return MACHINES[name] | {"tools": {str(n): tool for n, tool in enumerate(tools, 1)}}

    def _write(self):
        sources = "".join(example(SOURCES[name], name) for name in SOURCES if name in self.machines)
        machines = tomlkit.dumps({"machines": self.machines})
        (path := self.folder / "shop.toml").write_text(f"{self.head}{machines}\n{sources}")
        return path

    def _busy_until(self, condition):
        def is_done():
            assert self.service.process.poll() is None, self.service.log()[-3000:]
            assert "Reload failed" not in self.service.log()
            self._act(self.controllers[self.dice.choice(sorted(MACHINES))])
            return condition()

        wait_for(is_done, 120)

    def _act(self, controller):
        dice, name = self.dice, controller.name
        roll, tool = dice.random(), dice.choice([{}, {}, {"tool": dice.randint(0, 8)}])
        if roll < 0.08:
            controller.reprogram(0.85 if name.startswith(("filed", "taught")) else 0.6)
        elif roll < 0.14:
            controller.extra = dice.choice([{}, {}, {}, controller.oddity()])
        for _ in range(dice.choice([1, 1, 6])):
            self._report(controller, controller.oddity() if dice.random() < 0.02 else {})
        time.sleep(dice.choice([0, 0.001, 0.002]))
        if roll < 0.05 or roll > 0.93:
            ended = dict.fromkeys(dice.sample(["ap_mm", "ae_mm", "material", "wear_mm"], 2))
            values = dice.choice([controller.cut_values(), ended, {"clear": True}, {"clear": True}])
            self._send(name, "context", values | tool)
        elif roll > 0.9:
            measured = dice.choice(["ra_um", "force_n", "power_kw", "tool_life_min", "bore_mm"])
            self._send(name, "measurement", {measured: dice.uniform(0, 5)} | tool)
        elif roll > 0.8:
            self._send(name, "command", self._command() | tool)

    def _command(self):
        dice = self.dice
        words = "chatter undo_chatter undo_chatter new_edge measure measure withdraw teach clear"
        word = dice.choice([*words.split(), "pause", *["resume"] * 6])
        fields = {}
        if word == "measure":
            fields = {dice.choice(["ra_um", "rz_um", "wear_mm"]): dice.uniform(0.01, 1) ** 3 * 2}
            fields["confirmed"] = dice.random() < 0.7
        elif word == "chatter" and dice.random() < 0.4:
            fields = {"frequency_hz": dice.uniform(5, 3000)}
        return {"command": word} | fields

    def _send(self, name, kind, fields):
        self.counts[kind] += 1
        self.watcher.client.publish(f"edgeopt/{name}/{kind}", json.dumps(fields), 1)

    def _report(self, controller, more):
        self.counts["telemetry"] += 1
        for topic, payload in controller.on_the_wire(controller.reading() | more):
            self.watcher.client.publish(topic, payload, 1)

    def _listen(self):
        messages, count = self.watcher.messages, len(self.watcher.messages)
        for message in messages[:count]:
            if message.topic.endswith("/recommendation"):
                self._hear(json.loads(message.payload))
        messages[:count] = [m for m in messages[:count] if m.topic == "edgeopt/status"][-1:]

    def _hear(self, answer):
        name, source = answer["machine"], (answer["engagement"] or {}).get("source", "given")
        self.heard.add(name)
        is_late = LATE in (answer["detail"] or "")
        self.counts["late" if is_late else answer["reason"] or f"advice from {source}"] += 1
        if answer["reason"] == "internal_error" and not is_late:
            self.failures.append(answer)
        if answer["apply"] and self.dice.random() < 0.9:
            knobs = answer["spindle_override_percent"], answer["feed_override_percent"]
            self.controllers[name].knobs = knobs
        if self.dice.random() < 0.02:
            self._send(name, "ack", {"id": answer["id"], "applied": answer["apply"]})

    def _call_roll(self):
        """Each machine that goes on reporting must get a message."""
        self._listen()
        self.heard.clear()
        until_s = time.monotonic() + 60
        while silent := self.machines.keys() - self.heard:
            assert self.service.process.poll() is None, self.service.log()[-3000:]
            assert time.monotonic() < until_s, f"no message for {silent}"
            for name in silent:
                self._report(self.controllers[name], {})
            time.sleep(0.05)
            self._listen()
