"""An answer in words: its badge, its large figures, its notices and its predictions."""

import time
from collections.abc import Iterator, Mapping
from typing import Any, Literal, NamedTuple, TypedDict

from edgeopt.cutting.motion import Motion
from edgeopt.cutting.quantities import Range
from edgeopt.history.answers import Present, Stored, epoch_s
from edgeopt.web.figures import duration, number, percent, span
from edgeopt.web.views import reasons, wording
from edgeopt.web.views.units import Units

Message = Mapping[str, Any]
Look = Literal["good", "hold", "alarm", "silent", "plain"]
Condition = Literal["alarm", "hold", "advised", "idle", "offline", "removed"]

CONDITIONS: dict[Condition, tuple[str, Look]] = {
    "alarm": ("Alarm", "alarm"),
    "hold": ("Hold", "hold"),
    "advised": ("Advising", "good"),
    "idle": ("Not cutting", "silent"),
    "offline": ("Offline", "silent"),
    "removed": ("Removed", "silent"),
}

_SETTINGS = {
    "n_rpm": ("Speed", "spindle_override_percent"),
    "f_mm_min": ("Feed", "feed_override_percent"),
}
_ENGAGEMENTS = {"program": "the program", "taught": "a taught part", "load": "the load"}


class Status(NamedTuple):
    """The one judgement behind a badge, the counts and the filters."""

    condition: Condition
    text: str
    look: Look


class Notice(TypedDict):
    look: Look
    title: str
    text: str


class Tile(TypedDict):
    label: str
    value: str
    advice: str
    notes: list[str]


def age_of(ts: str) -> str:
    return duration(max(0, round(time.time() - epoch_s(ts))))


def status_of(answer: Stored | None, *, is_live: bool = True, is_removed: bool = False) -> Status:
    """Of the answer that stands. Our own alarm outlasts a silence, unlike the controller's."""
    message, text = answer.message if answer else {}, None
    condition: Condition
    if is_removed:
        condition = "removed"
    elif message.get("alarm"):
        condition = "alarm"
    elif not (answer and is_live) or message["reason"] == "stale":
        condition = "offline"
    elif answer.state == "alarm":
        condition = "alarm"
    elif message["reason"] == "not_cutting":
        condition = "idle"
    elif message["reason"]:
        condition, text = "hold", "Hold: paused" if message["reason"] == "paused" else None
    else:
        condition, text = "advised", "Automatic" if message["apply"] else None
    label, look = CONDITIONS[condition]
    return Status(condition, text or label, look)


def standing(present: Present) -> Message | None:
    return present.answer.message if present.answer and present.is_answered else None


def running_of(present: Present) -> Motion | Present | None:
    return (present.answer.motion or present) if present.answer and present.is_live else None


def present_in_words(
    present: Present, status: Status, units: Units, why: str | None = None
) -> dict[str, Any]:
    """`why` stands in for the reason that the message alone gives."""
    message = standing(present)
    return {
        "badge": {"look": status.look, "text": status.text},
        "activity": _activity(present),
        "tiles": list(tiles_of(running_of(present), message, units)),
        "reason": _reason(present, status, units, why),
    }


def tiles_of(
    running: Motion | Present | None, message: Message | None, units: Units
) -> Iterator[Tile]:
    message = message or {}
    for name, (label, override) in _SETTINGS.items():
        advice, notes = "", []
        if message.get(name):
            advice = f"→ {number(units.value(name, message[name]))}"
            notes = [f"override {percent(message[override])}"] if message[override] else []
            for other, value in wording.speeds_and_feeds(message).items():
                notes += [units.text(other, value, 3)] * (
                    (other == "vc_m_min") == (name == "n_rpm")
                )
        now = number(units.value(name, getattr(running, name, None)))
        yield Tile(label=f"{label}, {units.unit(name)}", value=now, advice=advice, notes=notes)
    gain = message.get("gain_percent")
    notes = ["over the program"] * (gain is not None)
    yield Tile(label="Gain", value=percent(gain), advice="", notes=notes)
    if (wear_mm := message.get("wear_mm")) is not None:
        life_min = message.get("remaining_life_min")
        yield Tile(
            label=f"Wear, {units.unit('wear_mm')}",
            value=f"{units.value('wear_mm', wear_mm):.{4 if units.is_inch else 3}f}",
            advice="",
            notes=[] if life_min is None else [f"{duration(60 * life_min)} left"],
        )


def alarms_of(answer: Stored, *, is_live: bool = True) -> str:
    """Those that the answer's own reason does not tell of."""
    message, alarm = answer.message, answer.message.get("alarm")
    is_in_alarm = is_live and answer.state == "alarm" and message["reason"] != "stale"
    sentences = ["The controller is in alarm."] * is_in_alarm
    if alarm and not (alarm == "overload" and message.get("overload")):
        sentences.append(f"{wording.ALARMS[alarm]}.")
    return " ".join(sentences)


def notices_of(message: Message, units: Units) -> Iterator[Notice]:
    """What there is to say besides the reason."""
    if not message["reason"]:
        if message["engine"] and message["detail"]:
            yield _notice("hold", text=units.detail(message["detail"]))
        if message["apply"]:
            yield _notice("plain", text="Sent for the controller to apply.")
        else:
            yield _notice("plain", text="Advice only: the operator decides.")
    for name, given in (message.get("given") or {}).items():
        if given["source"] in ("context", "message") and name != "wear_mm":  # that has a tile
            yield _notice("plain", text=f"{wording.given_sentence(name, given, units)}.")
    for name, drift in (message.get("drift_percent") or {}).items():
        side = f"{percent(abs(drift))} {'above' if drift > 0 else 'below'}"
        yield _notice("hold", text=f"Measured {wording.word_for(name)} runs {side} the model.")


def predictions_of(message: Message, limits: Mapping[str, Range], units: Units) -> list[list[str]]:
    """Rows of a name, the mean, the lower and the upper bound, and the limit."""
    return [
        [
            ", ".join(filter(None, (wording.label_for(name, units), wording.unit_of(name, units)))),
            *(number(units.value(name, bounds[each])) for each in ("mean", "lower", "upper")),
            span(units.value(name, limits[name])) if name in limits else "",
        ]
        for name, bounds in (message["predicted"] or {}).items()
    ]


def cut_in_words(message: Message, units: Units) -> str:
    """As in "3 mm deep, 6 mm wide, from the program"."""
    cut = message.get("engagement") or {}
    if cut.get("ap_mm") == 0:
        return "in air"
    sizes = {"ap_mm": "deep", "ae_mm": "wide"}
    words = [
        f"{units.text(name, cut[name], 3)} {way}" for name, way in sizes.items() if cut.get(name)
    ]
    if words and cut["source"] in _ENGAGEMENTS:
        words.append(f"from {_ENGAGEMENTS[cut['source']]}")
    return ", ".join(words)


def _reason(present: Present, status: Status, units: Units, why: str | None) -> Notice:
    if status.condition == "removed":
        text = "It gets no more advice, and its history is kept."
        return _notice("silent", "This machine is no longer in the configuration.", text)
    if not (answer := present.answer):
        return _notice("silent", "No answer yet.")
    if not present.is_answered:
        text = f"It is {age_of(answer.message['ts'])} old. No newer one has come from the service."
        return _notice("silent", "The last answer has expired.", text)
    title, reason = alarms_of(answer, is_live=present.is_live), answer.message["reason"]
    if reason == "paused" and not present.is_live:
        title = f"{title} {wording.HOLDS['stale']}.".strip()
    text = (
        "" if title and reason == "not_cutting" else why or reasons.why(answer.message, None, units)
    )
    return _notice("plain" if status.look == "good" else status.look, title, text)


def _activity(present: Present) -> str:
    if not (present.answer and present.is_live):
        heard = present.received_at
        return f"Last heard {age_of(heard)} ago" if heard else "No telemetry yet"
    tool, material = map(present.answer.message.get, ("tool", "material"))
    words = (
        present.answer.state.capitalize(),
        tool and f"tool {tool}",
        material and f"in {material}",
    )
    return ", ".join(filter(None, words))


def _notice(look: Look, title: str = "", text: str = "") -> Notice:
    return Notice(look=look, title=title, text=text)
