"""Runs an installed `edgeopt demo`, and follows its page's links in a browser. Prints what it saw.

This is a program, so that it can be given a network of its own.
"""

import json
import os
import re
import signal
import subprocess
import sys
from os.path import dirname
from pathlib import Path
from urllib.parse import urlsplit

from playwright.sync_api import sync_playwright
from support.running import wait_for
from support.web import CHROMIUM, add_user, log_in, visiting

from edgeopt.service.config.loader import load_config

_ADDRESS = re.compile(r"The page is at (\S+) ")


def crawl(page, address):
    """Returns the paths of the pages, and those of all else that they loaded."""
    loaded, seen, waiting = set(), [], [address]
    page.set_default_timeout(120_000)
    links = "all => all.map(a => new URL(a.getAttribute('href'), location).href)"
    page.on("response", lambda response: loaded.add(urlsplit(response.url).path))
    while waiting:
        path = urlsplit(url := waiting.pop(0)).path
        # Some lists have no end, such as that of the answers.
        is_enough = dirname(path) != "/" and [*map(dirname, seen)].count(dirname(path)) >= 3
        if path in seen or is_enough or not url.startswith(address):
            continue
        seen.append(path)
        answer = page.request.get(url)
        assert answer.ok, f"{url}: {answer.status}"
        if "html" in answer.headers["content-type"] and "content-disposition" not in answer.headers:
            page.goto(url)
            if path == "/":
                page.get_by_role("link", name="lathe1").get_by_text("rpm").first.wait_for()
            waiting += page.eval_on_selector_all("a[href]", links)
    return {"pages": seen, "loaded": sorted(loaded)}


def visit(command):
    environment = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
    arguments = [command, "demo", "--seconds", "900", "--dir", ".", "--json"]
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    with (log := Path("log")).open("w") as file:
        demo = subprocess.Popen(arguments, env=environment, stdout=subprocess.PIPE, stderr=file)
    try:
        wait_for(lambda: _ADDRESS.search(log.read_text()) or demo.poll() is not None, 600)
        address = _ADDRESS.search(log.read_text())[1]
        add_user(load_config(Path("demo.toml")), "eva", "engineer")
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(
                executable_path=CHROMIUM, args=["--disable-background-networking"]
            )
            with visiting(browser, address) as page:
                log_in(page, "eva")
                seen = crawl(page, address)
        demo.send_signal(signal.SIGINT)
        summary, _ = demo.communicate(timeout=120)
        assert demo.returncode == 0 and "Traceback" not in log.read_text()
        return seen | json.loads(summary)
    finally:
        demo.kill()
        print(log.read_text(), file=sys.stderr)


if __name__ == "__main__":
    print(json.dumps(visit(sys.argv[1])))
