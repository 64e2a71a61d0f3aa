"""Asks a program's open questions at a terminal, and keeps the answers in its job file."""

import os
import re
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import tomlkit

from edgeopt.cli.common import say
from edgeopt.cli.job_options import value_of
from edgeopt.cli.programs.reading import printable
from edgeopt.errors import InputError
from edgeopt.importers.libraries.drafts import plain
from edgeopt.importers.text import utf8_text
from edgeopt.service.config.editing import replace_file
from edgeopt.service.config.reading import toml_in
from edgeopt.service.jobs import Job, checked_job, job_file_of
from edgeopt.service.missing import Missing
from edgeopt.service.presets import MachineKeys
from edgeopt.service.questions import Question
from edgeopt.web.views.wording import minutes

_MOST_QUESTIONS, _MINOR_SHARE = 5, 0.1
_LONGEST_ANSWER = 1000
_NUMBERS = ("spindle_rpm", "stock_tolerance_mm")
_LISTS = ("harmless_codes", "settled")
_YES_OR_NO = ("spindle", "substrate", "harmless", "same_part")
_UNITS = {"millimetres": "mm", "millimeters": "mm", "in": "inch", "inches": "inch"}


class Interview:
    """`job` grows with each answer, and `check` raises InputError for one that cannot be."""

    def __init__(
        self, program: Path, job: Job, machines: Sequence[str], check: Callable[[Job], object]
    ) -> None:
        self.job, self._machines, self._check = job, machines, check
        self._path = job_file_of(program)
        self._asked: dict[str, Question] = {}
        self._is_over = self._is_saved = False
        self._unsaved: dict[str, Any] = {}

    def ask(self, questions: Sequence[Question], cycle_s: float) -> bool:
        """Whether anything new is known. A new plan comes first, where it may change the rest."""
        before = self.job
        for each in questions:
            is_minor = each.seconds < _MINOR_SHARE * questions[0].seconds
            is_manual = self.job.spindle == "manual" != before.spindle
            if self.job != before and (is_minor or is_manual):
                break
            is_new = each.missing.name not in self._asked and len(self._asked) < _MOST_QUESTIONS
            if is_new and each.is_worth_asking(cycle_s) and not self._is_over:
                if not self._asked:
                    say("\nA few answers can make it faster. Press Enter if you don't know.")
                self._asked[each.missing.name] = each
                self._put(each)
        return self.job != before

    def correct(self, error: InputError) -> bool:
        """A stock shows as wrong only once it is cut. Whether one of ours was taken back."""
        for key in self._asked.keys() & {"stock", "bar"}:
            if getattr(self.job, key):
                say(printable(str(error)).removesuffix(" Nothing is written."))
                self.job = self.job.model_copy(update={key: None})
                self._save({key: None})
                self._put(self._asked[key])
                return True
        return False

    def close(self) -> None:
        if self._is_saved:
            say(f"The answers are kept in {printable(str(self._path))}.")
        if kept := {key: value for key, value in self._unsaved.items() if value is not None}:
            say(f"To keep the answers, put these lines into {printable(self._path.name)}:")
            say(tomlkit.dumps(kept))

    def _put(self, question: Question) -> None:
        missing = question.missing
        prompt = f"{missing.question} It may gain {minutes(question.seconds)}."
        while text := self._reply(prompt, self._hint(missing)):
            if missing.fact == "machine" and text not in self._machines:
                text = text.lower().replace(" ", "-")
            try:
                keys = _keys_of(missing, text)
                job = self.job.under(checked_job(keys, ""))
                self._check(job)
            except (InputError, OSError) as error:
                prompt = str(error)
                continue
            self.job = job
            self._save(_as_kept(keys, job))
            return

    def _hint(self, missing: Missing) -> str:
        if missing.fact in _YES_OR_NO:
            return "yes or no"
        if missing.fact == "machine":
            return ", ".join(self._machines)
        if missing.fact == "units":
            return "mm or inch"
        return "as in " + missing.answer.removeprefix(f"{missing.subject}=")

    def _reply(self, prompt: str, hint: str) -> str:
        if self._is_over:
            return ""
        print(f"{printable(prompt)}\n  ({printable(hint)}) ", end="", file=sys.stderr, flush=True)
        line = sys.stdin.buffer.readline()[:_LONGEST_ANSWER]
        if not line.endswith(b"\n") and len(line) < _LONGEST_ANSWER:
            self._is_over = True
            say("")
        return line.decode(sys.stdin.encoding, "replace").strip()

    def _save(self, keys: Mapping[str, Any]) -> None:
        """At once, so that an interrupt loses nothing."""
        try:
            before = self._path.read_bytes() if self._path.exists() else b""
            if toml_in(before, self._path).get("machine", self.job.machine) != self.job.machine:
                keys = {k: v for k, v in keys.items() if k not in MachineKeys.model_fields}
            document = tomlkit.parse(utf8_text(before))
            _merge(document, {k: self._from_here(v) for k, v in keys.items()})
            replace_file(self._path, before, tomlkit.dumps(document).encode())
            self._is_saved = True
        except (InputError, OSError) as error:
            if not self._unsaved:
                why = error.strerror if isinstance(error, OSError) else str(error).rstrip(".")
                say(printable(f"{self._path} cannot be written: {why}. The answers count for now."))
            for key, value in keys.items():
                old = self._unsaved.get(key)
                self._unsaved[key] = (
                    old | value if isinstance(old, dict) else self._from_here(value)
                )

    def _from_here(self, value: Any) -> Any:
        """A job file names other files from its own folder."""
        if isinstance(value, Path):
            return os.path.relpath(value, self._path.parent)
        return value


def _keys_of(missing: Missing, text: str) -> dict[str, Any]:
    fact = missing.fact
    if not text.isprintable():
        raise InputError("That holds a control code.")
    if fact in _YES_OR_NO:
        word = text.lower()
        if word in ("y", "yes", "controlled", "carbide"):
            return missing.keys
        if word not in ("n", "no", "manual", "hss"):
            raise InputError("Answer yes or no.")
        if fact == "substrate":
            return {"tools": {missing.subject: "hss"}}
        return {"spindle": "manual"} if fact == "spindle" else {"settled": [missing.name]}
    if fact in _NUMBERS:
        if not (number := re.fullmatch(r"(?i)(\d*\.?\d+) *(?:rpm|mm)?", text)):
            raise InputError("Give a plain number.")
        return {fact: plain(float(number[1]), 8)}
    if fact == "tool":
        return {"tools": {missing.subject: text}}
    if fact == "units":
        return {fact: _UNITS.get(text.lower(), text.lower())}
    return {fact: value_of(fact, text)}


def _as_kept(keys: Mapping[str, Any], job: Job) -> dict[str, Any]:
    """An answer may add to a list, or to what was said of a tool."""
    kept = {key: getattr(job, key) if key in _LISTS else value for key, value in keys.items()}
    if "tools" in keys:
        kept["tools"] = {number: job.tool_named(number) for number in keys["tools"]}
    return kept


def _merge(table: Any, keys: Mapping[str, Any]) -> None:
    for key, value in keys.items():
        if value is None:
            table.pop(key, None)
        elif isinstance(value, dict) and isinstance(table.get(key), dict):
            _merge(table[key], value)
        elif table.get(key) != value:
            table[key] = value
