"""Opens the demo's page for someone who can see it."""

import os
import sys
import threading
import webbrowser


def has_display() -> bool:
    """Without one, a text browser would take over the terminal."""
    return sys.platform == "darwin" or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY")))


def open_page(address: str) -> None:
    """Some browsers' commands do not return until they are closed."""
    threading.Thread(target=webbrowser.open, args=(address,), name="browser", daemon=True).start()
