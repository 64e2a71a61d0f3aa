"""Uploaded files, in a private folder and under names of our own, for a limited time."""

import secrets
import shutil
import tempfile
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any, Literal

from flask import abort

from edgeopt.web.views.units import Units
from edgeopt.web.workbench.program_wording import about_a_program
from edgeopt.web.workbench.wording import for_the_page
from edgeopt.web.workbench.worker import Task, Work, Worker

MOST_UPLOADS, MOST_OF_ONE_USER = 8, 4
KEPT_FOR_S = 2 * 3600.0

Kind = Literal["program", "library"]


def plain_name(name: str) -> str:
    return "".join(each if each.isprintable() and each not in "/\\" else "_" for each in name)


@dataclass(eq=False)
class Upload:
    """`names` has what the user calls each file. `run` counts its tasks.

    One that `is_left` by its page waits for that to come back, unless its room is needed.
    """

    id: str
    kind: Kind
    owner: str
    folder: Path
    units: Units
    names: dict[Path, str] = field(default_factory=dict)
    task: Task | None = None
    run: int = 0
    is_left: bool = False
    used_s: float = field(default_factory=time.monotonic)

    def keep(self, ours: str, theirs: str, content: IO[bytes]) -> Path:
        path = self.folder / ours
        self.names[path] = plain_name(theirs)[-200:] or ours
        try:
            with path.open("wb") as file:
                shutil.copyfileobj(content, file)
        except OSError as error:
            path.unlink(missing_ok=True)
            abort(503, f"The box cannot keep this file: {error.strerror}.")
        return path

    def status(self) -> dict[str, Any]:
        status: dict[str, Any] = {"id": self.id, "run": self.run, "state": "idle"}
        if task := self.task:
            status |= {"state": task.state, "share": task.share}
            is_program = self.kind == "program"
            words = about_a_program(task.words, self.units) if is_program else task.words
            status["words"] = for_the_page(words, self.names)
        return status


class Uploads:
    def __init__(self, units: Callable[[], Units]) -> None:
        self._units = units
        self.lock = threading.RLock()
        self._worker = Worker()
        self._kept: dict[str, Upload] = {}
        self._sweep: threading.Timer | None = None

    def new(self, kind: Kind, owner: str) -> Upload:
        """It may push out its user's oldest, but another user's only if that was left."""
        with self.lock:
            own = [each for each in self._kept.values() if each.owner == owner]
            if len(own) >= MOST_OF_ONE_USER or len(self._kept) >= MOST_UPLOADS:
                idle = [each for each in own if each.task is None or each.task.is_over]
                if len(own) < MOST_OF_ONE_USER:
                    idle += [each for each in self._kept.values() if each.is_left]
                if not idle:
                    abort(429, "The box has as many uploads as it keeps. Try again later.")
                self.remove(min(idle, key=lambda each: (not each.is_left, each.used_s)))
            folder = Path(tempfile.mkdtemp(prefix="edgeopt-upload-"))
            upload = Upload(secrets.token_hex(12), kind, owner, folder, self._units())
            self._kept[upload.id] = upload
            self._remove_old()
            return upload

    def find(self, id: str, owner: str, kind: Kind | None = None) -> Upload:
        upload = self._kept.get(id)
        if upload is None or upload.owner != owner or kind not in (None, upload.kind):
            abort(404, "The box no longer has this upload. Choose the file again.")
        upload.used_s, upload.is_left = time.monotonic(), False
        return upload

    def begin(self, upload: Upload, work: Work) -> dict[str, Any]:
        """It takes the place of the upload's last task."""
        with self.lock:
            self.stop(upload)
            upload.task, upload.run = self._worker.submit(work), upload.run + 1
            return upload.status()

    def stop(self, upload: Upload) -> None:
        if upload.task:
            self._worker.stop(upload.task)

    def leave(self, upload: Upload, run: int | None) -> None:
        """A later `run` shows that its page is back already."""
        with self.lock:
            if run == upload.run:
                self.stop(upload)
                upload.is_left = True

    def remove(self, upload: Upload) -> None:
        with self.lock:
            self.stop(upload)
            self._kept.pop(upload.id, None)
            shutil.rmtree(upload.folder, ignore_errors=True)

    def close(self) -> None:
        with self.lock:
            for upload in list(self._kept.values()):
                self.remove(upload)
            self._remove_old()
        self._worker.close()

    def _remove_old(self) -> None:
        with self.lock:
            for upload in list(self._kept.values()):
                if time.monotonic() - upload.used_s > KEPT_FOR_S:
                    self.remove(upload)
            if self._sweep:
                self._sweep.cancel()
            if self._kept:
                self._sweep = threading.Timer(KEPT_FOR_S / 20, self._remove_old)
                self._sweep.daemon = True
                self._sweep.start()
