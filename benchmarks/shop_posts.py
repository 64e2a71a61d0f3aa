"""Posts: a true path and its events as the text of each control."""

import math
from itertools import count

from shop_truth import Event


class Fanuc:
    """Also a Haas. In a form, x, y and z are a shift, and `here` is the new name of this point."""

    START = "%\nO1000 (BRACKET)\n{tools}G17 G40 G80 G90 G94 {units}\nG54"
    END = "M5\nM9\nG91 G28 Z0.\nG90\nM30\n%"
    COMMENT, UNITS, STOP = "({})", ("G21", "G20"), "M0"
    TOOL, SPEED = ("T{t} M6", "T{t}\nM6", "M06 T{t}"), "S{s} M3"
    INDEX, OFFSET = ("M21", "M60", "M71\nM72"), ("G55", "G56", "G54.1 P2")
    SHIFT = (
        "G91 G10 L2 P1 X{x} Y{y} Z{z}\nG90",
        "G92 {here}",
        "G52 X{x} Y{y} Z{z}",
        "#5221=#5221+[{x}]\n#5222=#5222+[{y}]\n#5223=#5223+[{z}]",
    )
    LENGTH = ("G10 L11 P{t} R{z}", "#200{t}=#200{t}+[{z}]")
    FIRST_Z = "G43 Z{z} H{t}"

    def __init__(self, case, dice):
        self.case, self.dice = case, dice
        self.number = self.motion = self.feed = self.operation = None
        self.repeats_g = dice.random() < 0.5

    def text(self, cutters, stated):
        lines = [self.start(cutters, stated)]
        for step in self.case.steps:
            is_event = isinstance(step, Event)
            lines.append(getattr(self, step.kind)(*step.details) if is_event else self.move(step))
        lines = "\n".join([*lines, self.END]).split("\n")
        return "\n".join(self.numbered([line.rstrip() for line in lines if line])) + "\n"

    def numbered(self, lines):
        if "N words" not in self.case.habits:
            return lines
        numbers = count(10, 5)
        return [line if line[0] in "%O(;" else f"N{next(numbers)} {line}" for line in lines]

    def size(self, length_mm):
        unit_mm = self.case.unit_mm
        return f"{round(length_mm / unit_mm, 3 if unit_mm == 1 else 4) + 0.0:.4f}".rstrip("0")

    def axes(self, end, start=(None,) * 3):
        words = zip("XYZ", end, start, strict=False)
        return " ".join(f"{axis}{self.size(to)}" for axis, to, was in words if to != was)

    def described(self, cutter):
        mill = cutter.mill
        name = {"flat": "FLAT END MILL", "bull": "BULLNOSE END MILL", "face": "FACE MILL"}
        sizes = f"D={self.size(mill.diameter_mm)} CR={self.size(mill.corner_radius_mm)}"
        return self.note(f"T{cutter.number} {sizes} - {name[cutter.kind]}")

    def start(self, cutters, stated):
        units = "" if "no G20" in self.case.habits else self.UNITS[self.case.unit_mm > 1]
        tools = "".join(f"{self.described(cutter)}\n" for cutter in cutters)
        corners = {"low": self.axes(stated[:3]), "high": self.axes(stated[3:])}
        return self.START.format(tools=tools, units=units, **corners)

    def note(self, words):
        return self.COMMENT.format(words)

    def tool(self, number):
        called, self.number = self.number, number
        return "M5\n" * bool(called) + self.dice.choice(self.TOOL).format(t=number)

    def speed(self, speed):
        return self.SPEED.format(s=speed)

    def stop(self, words):
        told = self.note(words) if words else ""
        return "M5\n" + self.dice.choice((f"{told}\n{self.STOP}", f"{self.STOP} {told}"))

    def index(self):
        return self.dice.choice(self.INDEX)

    def offset(self):
        return self.dice.choice(self.OFFSET)

    def shift(self, by, at):
        here = self.axes([was - moved for was, moved in zip(at, by, strict=True)])
        x, y, z = map(self.size, by)
        return self.dice.choice(self.SHIFT).format(x=x, y=y, z=z, here=here)

    def length(self, by_mm):
        return self.dice.choice(self.LENGTH).format(t=self.number, z=self.size(by_mm))

    def feed_word(self, move):
        if not move.feed or (move.feed, move.operation) == (self.feed, self.operation):
            return ""
        self.feed, self.operation = move.feed, move.operation
        return f" F{self.size(move.feed)}"

    def arrive(self, end):
        return f"G0 {self.axes(end[:2])}\n" + self.FIRST_Z.format(
            z=self.size(end[2]), t=self.number
        )

    def move(self, move):
        if move.start is None:
            self.motion, self.feed = "G0", None
            return self.arrive(move.end)
        motion, words = "G1" if move.feed else "G0", self.axes(move.end, move.start)
        if move.sweep_rad:
            motion, centre = "G3" if move.sweep_rad > 0 else "G2", move.centre
            words += f" I{self.size(centre.real - move.start[0])}"
            words += f" J{self.size(centre.imag - move.start[1])}"
        if self.repeats_g or motion != self.motion:
            words, self.motion = f"{motion} {words}", motion
        return words + self.feed_word(move)


class LinuxCnc(Fanuc):
    START = "{tools}G17 G40 G90 G94 {units}\nG54 G64"
    END = "M5\nM2"
    TOOL, FIRST_Z = ("T{t} M6 G43", "T{t} M6\nG43 H{t}"), "G0 Z{z}"
    INDEX, OFFSET = ("M64 P0\nG4 P2.\nM65 P0",), ("G55", "G59.1")
    SHIFT = ("G10 L20 P1 {here}", "G92 {here}", "G52 X{x} Y{y} Z{z}")
    LENGTH = ("G43.1 Z{z}", "G10 L1 P{t} Z{z}\nG43")


class Grbl(LinuxCnc):
    """It has no M6, and no M code to spare for an indexer."""

    START = "{tools}G90 G94 G17 {units}\nG54"
    INDEX, OFFSET = (), ("G55",)
    SHIFT, LENGTH = LinuxCnc.SHIFT[:2], LinuxCnc.LENGTH[:1]

    def tool(self, number):
        called, self.number = self.number, number
        return (self.stop("CHANGE TOOL") + "\n") * bool(called) + f"T{number}"


class Siemens(Fanuc):
    START = "; %_N_BRACKET_MPF\n{tools}G17 G710 G90 G94 G64\nG54"
    END = "M5\nM30"
    COMMENT, TOOL, FIRST_Z = "; {}", ("T{t} D1\nM6", "T{t}\nM6\nD1"), "G0 Z{z}"
    INDEX, OFFSET = ("M61", "M50"), ("G55", "G505")
    SHIFT = (
        "TRANS X{x} Y{y} Z{z}",
        "ATRANS X{x} Y{y} Z{z}",
        "G58 X{x} Y{y} Z{z}",
        "$P_PFRAME=CTRANS(X,{x},Y,{y},Z,{z})",
    )
    LENGTH = ("$TC_DP12[{t},1]={z}\nD1", "D2")


class Heidenhain(Fanuc):
    START = "BEGIN PGM BRACKET MM\nBLK FORM 0.1 Z {low}\nBLK FORM 0.2 {high}\n{tools}"
    END = "M5\nM30\nEND PGM BRACKET MM"
    COMMENT, STOP = "; {}", "STOP"
    INDEX, OFFSET = ("M27", "M72"), ("CYCL DEF 247 DATUM SETTING Q339=+2",)
    SHIFT = ("CYCL DEF 7.0 DATUM SHIFT\nCYCL DEF 7.1 X{x}\nCYCL DEF 7.2 Y{y}\nCYCL DEF 7.3 Z{z}",)
    LENGTH = ("TOOL CALL {t} Z DL{z}\nM3",)
    calls = ""

    def numbered(self, lines):
        return [f"{number} {line}" for number, line in enumerate(lines)]

    def size(self, length_mm):
        return f"{round(length_mm, 3) + 0.0:+g}"

    def described(self, cutter):
        return super().described(cutter).replace("+", "")

    def tool(self, number):
        self.number, self.calls = number, f"{number} Z "
        return ""

    def speed(self, speed):
        calls, self.calls = self.calls, ""
        return f"TOOL CALL {calls}S{speed}\nM3"

    def arrive(self, end):
        return f"L {self.axes(end[:2])} R0 FMAX\nL Z{self.size(end[2])} FMAX"

    def move(self, move):
        if move.start is None:
            return super().move(move)
        feed = self.feed_word(move).replace("+", "") if move.feed else " FMAX"
        if not move.sweep_rad:
            return f"L {self.axes(move.end, move.start)}{feed}"
        centre = f"CC {self.axes((move.centre.real, move.centre.imag))}"
        way = "DR+" if move.sweep_rad > 0 else "DR-"
        if move.end[2] == move.start[2]:
            return f"{centre}\nC {self.axes(move.end[:2])} {way}{feed}"
        angle = f"IPA{math.degrees(move.sweep_rad):+g}"
        return f"{centre}\nCP {angle} Z{self.size(move.end[2])} {way}{feed}"


class Lathe(Fanuc):
    START = "%\nO2000 (SHAFT)\nG18 G40 G99 {units}\nG54"
    END = "G28 U0. W0.\nM5\nM30\n%"
    TOOL, INDEX, OFFSET = ("G28 U0. W0.\nT0{t}0{t}",), ("M69\nM68", "M105"), ("G55",)
    SHIFT = ("G10 L2 P1 W{z}", "G50 {here}", "#5222=#5222+[{z}]")
    LENGTH = ("T0{t}1{t}", "G10 P{t} U{z}\nT0{t}0{t}")

    def axes(self, end, start=(None,) * 3):
        """X is a diameter."""
        return super().axes((2 * end[0], None, end[2]), (start[0] and 2 * start[0], None, start[2]))

    def length(self, by_mm):
        return super().length(2 * by_mm)

    def speed(self, speed):
        top_rpm = self.case.top_rpm
        return f"G50 S{top_rpm}\nG96 S{speed} M3" if top_rpm else f"G97 S{speed} M3"

    def arrive(self, end):
        return f"G0 {self.axes(end)}"


POSTS = {
    "fanuc": Fanuc,
    "linuxcnc": LinuxCnc,
    "grbl": Grbl,
    "siemens": Siemens,
    "heidenhain": Heidenhain,
    "lathe": Lathe,
}
