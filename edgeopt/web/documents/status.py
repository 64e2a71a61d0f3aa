"""An answer in words: its badge, its large figures, its notices and its predictions."""

import time
from collections.abc import Iterator, Mapping
from typing import Any, Literal, TypedDict

from edgeopt.cutting.motion import Motion
from edgeopt.cutting.quantities import Range
from edgeopt.history.answers import Present, epoch_s
from edgeopt.web.figures import duration, number, percent, span
from edgeopt.web.views import wording
from edgeopt.web.views.units import Units

Message = Mapping[str, Any]
Look = Literal["good", "hold", "alarm", "silent", "plain"]

_SETTINGS = {
    "n_rpm": ("Speed", "spindle_override_percent"),
    "f_mm_min": ("Feed", "feed_override_percent"),
}
_ENGAGEMENTS = {"program": "the program", "taught": "a taught part", "load": "the load"}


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


def badge_of(message: Message | None) -> dict[str, str]:
    if not message:
        return {"look": "silent", "text": "No advice"}
    if message.get("alarm"):
        return {"look": "alarm", "text": "Alarm"}
    if reason := message["reason"]:
        return {"look": _look_of(reason), "text": "Paused" if reason == "paused" else "Hold"}
    return {"look": "good", "text": "Automatic" if message["apply"] else "Advising"}


def standing(present: Present) -> Message | None:
    return present.answer.message if present.answer and present.is_answered else None


def running_of(present: Present) -> Motion | Present | None:
    return (present.answer.motion or present) if present.answer and present.is_live else None


def present_in_words(present: Present, units: Units) -> dict[str, Any]:
    if message := standing(present):
        notices = list(notices_of(message, units))
    elif present.answer:
        age = age_of(present.answer.message["ts"])
        text = f"It is {age} old. No running service looks after this machine."
        notices = [_notice("silent", "The last answer has expired.", text)]
    else:
        notices = [_notice("silent", "No answer yet.")]
    return {
        "badge": badge_of(message),
        "activity": _activity(present),
        "tiles": list(tiles_of(running_of(present), message, units)),
        "notices": notices,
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


def notices_of(message: Message, units: Units) -> Iterator[Notice]:
    """There is always one, so that the page does not jump as holds come and go."""
    alarm, detail = message.get("alarm"), units.detail(message["detail"])
    if alarm:
        yield _notice("alarm", f"{wording.ALARMS[alarm]}.")
    if reason := message["reason"]:
        yield _notice(_look_of(reason), f"{wording.HOLDS[reason]}.", detail)
    elif detail:
        yield _notice("hold", text=detail)
    elif message.get("phase") in wording.PHASES:
        yield _notice("silent", text=f"{wording.PHASES[message['phase']]}.")
    elif message["apply"] and not alarm:
        yield _notice("plain", text="Sent for the controller to apply.")
    elif not alarm:
        yield _notice("plain", text="Advice only: the operator decides.")
    for name, given in (message.get("given") or {}).items():
        if given["source"] in ("context", "message"):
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


def _activity(present: Present) -> str:
    if not (present.answer and present.is_live):
        heard = present.received_at
        return f"Last heard {age_of(heard)} ago" if heard else "No telemetry yet"
    message, state = present.answer.message, present.answer.inputs.get("state") or "cutting"
    tool, material = message["tool"], message.get("material")
    words = state.capitalize(), tool and f"tool {tool}", material and f"in {material}"
    return ", ".join(filter(None, words))


def _look_of(reason: str) -> Look:
    return "silent" if reason == "not_cutting" else "hold"


def _notice(look: Look, title: str = "", text: str = "") -> Notice:
    return Notice(look=look, title=title, text=text)
