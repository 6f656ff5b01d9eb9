"""The checks that a user declares: an HTTP request, a command, or a visit with a real browser."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from html.parser import HTMLParser
from pathlib import Path
from typing import Any
from urllib.parse import urljoin, urlsplit

import requests

from pathway.formats.document import Node
from pathway.formats.source import is_loopback
from pathway.model.masking import Scrubber, printable
from pathway.verify.observation import Observation

_TIMEOUT = 20


def get(url: str, **settings: Any) -> requests.Response:
    """A container on this machine is asked directly, whatever proxy the user has."""
    with requests.Session() as session:
        session.trust_env = not is_loopback(urlsplit(url).hostname or "")
        return session.get(url, **settings)


def run(probe: Node, url: str, cwd: Path, scrubber: Scrubber) -> Observation:
    kind = next(kind for kind in ("http", "browser", "command") if probe[kind])
    subject = f"the {kind} probe at {probe.location}" if probe.location.line else "the service's address"
    if not url and kind != "command":
        return Observation(subject, "passes", False, "no port answers")
    try:
        problem = {"http": _http, "browser": _browser, "command": _command}[kind](probe, url, cwd)
    except ImportError:
        return Observation(subject, "passes", False, 'it needs the browser extra: pip install "pathway-audit[browser]"')
    return Observation(subject, "passes", not problem, printable(scrubber(problem))[:600])


def _http(probe: Node, url: str, _: Path) -> str:
    try:
        answer = get(urljoin(url, probe["http"].text), timeout=_TIMEOUT, allow_redirects=not probe["status"])
    except requests.RequestException as error:
        return f"the request failed ({type(error).__name__})"
    if str(answer.status_code) != probe["status"].text if probe["status"] else not answer.ok:
        return f"it answered {answer.status_code}"
    return "" if probe["text"].text in answer.text else "the expected text is not in the answer"


def _command(probe: Node, url: str, cwd: Path) -> str:
    try:
        done = subprocess.run(
            probe["command"].text,
            shell=True,
            cwd=cwd,
            env={**os.environ, "PATHWAY_URL": url},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=3 * _TIMEOUT,
            check=False,
        )
    except subprocess.TimeoutExpired:
        return "it passed the time limit"
    last = (done.stdout + done.stderr).strip().rpartition("\n")[2]
    return f"it exited with status {done.returncode}: {last}" if done.returncode else ""


def _browser(probe: Node, url: str, _: Path) -> str:
    from playwright.sync_api import Error, Request, sync_playwright

    problems: list[str] = []

    def on_request(request: Request) -> None:
        target = urlsplit(request.url)
        if "undefined" in (target.hostname, *target.path.split("/")):
            problems.append("a request goes to an address with undefined in it")
        elif target.netloc != urlsplit(url).netloc and is_loopback(target.hostname or ""):
            problems.append("a request goes to a loopback address")

    installed = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    try:
        with sync_playwright() as playwright:
            page = playwright.chromium.launch(executable_path=installed).new_page()
            page.on("request", on_request)
            page.on("pageerror", lambda error: problems.append(f"uncaught {error.name}: {error.message}"))
            # A marker is no real address, so failing to load one says nothing.
            page.on(
                "console",
                lambda m: (
                    problems.append(f"console error: {m.text}")
                    if m.type == "error" and "Failed to load resource" not in m.text
                    else None
                ),
            )
            page.goto(urljoin(url, probe["browser"].text), wait_until="networkidle", timeout=_TIMEOUT * 1000)
            problems += ["the expected text is not on the page"] * (probe["text"].text not in page.inner_text("html"))
    except Error as error:
        problems.append(error.message.partition("\n")[0])
    return "; ".join(dict.fromkeys(problems))


def text_at(url: str) -> str:
    """The body that an address answers with. Empty when it fails."""
    with suppress(requests.RequestException):
        answer = get(url, timeout=_TIMEOUT, headers={"Cache-Control": "no-cache"})
        return answer.text if answer.ok else ""
    return ""


def has_mark(text: str, mark: str) -> bool:
    """A hash may be longer there than here, but v1.0.1 is not v1.0.12."""
    is_hash = re.fullmatch("[0-9a-f]{7,}", mark)
    return bool(re.search(rf"(?<![0-9a-f]){mark}" if is_hash else rf"(?<![\d.]){re.escape(mark)}(?!\.?\w)", text))


def page_with_scripts(url: str) -> Iterator[bytes]:
    """The first page, and the scripts on the same server that it loads."""
    addresses = [url + "/"]

    class Scripts(HTMLParser):
        def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
            target = urljoin(url, dict(attrs).get("src") or dict(attrs).get("href") or "")
            addresses.extend(
                [target] if tag in ("script", "link") and target.startswith(url + "/") and ".js" in target else []
            )

    for index, address in enumerate(addresses):
        with suppress(requests.RequestException):
            answer = get(address, timeout=_TIMEOUT, allow_redirects=False)
            if not index:
                Scripts().feed(answer.text)
            yield answer.content
