"""Waiting for a container: for its health check to pass, or for one of its ports to answer."""

from __future__ import annotations

import re
import socket
import time
from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from enum import Enum, auto
from typing import Any

from docker.errors import APIError

from pathway import rules
from pathway.audit.complaints import COLOUR
from pathway.verify import excerpt
from pathway.verify.session import Session

PATIENCE = 30.0
_WHILE_BUSY = 180.0  # a program that still computes is still starting
_QUIET_FOR = 1.5
_CANNOT_RUN = (126, 127)


def while_running(session: Session, container: Any, seconds: float) -> Iterator[None]:
    """Yields at least once, and then until the container stops or the time is up."""
    deadline = time.monotonic() + seconds
    while True:
        container.reload()
        yield
        if container.status != "running" or time.monotonic() > deadline or not session.runner.seconds_left:
            return
        time.sleep(0.1)


def while_starting(session: Session, container: Any, at_least: float) -> Iterator[None]:
    """Like `while_running`, but past `at_least` for as long as it keeps a processor busy."""
    began = last_busy = measured_at = time.monotonic()
    used = 0
    for _ in while_running(session, container, max(at_least, _WHILE_BUSY)):
        yield
        if (now := time.monotonic()) - measured_at > 0.4:
            before, used = used, _processor_time(container)
            if (used - before) / 1e9 > 0.05 * (now - measured_at):
                last_busy = now
            measured_at = now
        if now - began > at_least and now - last_busy > _QUIET_FOR:
            return


def _processor_time(container: Any) -> int:
    with suppress(APIError, KeyError, ValueError):
        return int(container.stats(stream=False, one_shot=True)["cpu_stats"]["cpu_usage"]["total_usage"])
    return 0


def _setting(container: Any, name: str, default: float) -> float:
    return float((container.attrs["Config"].get("Healthcheck") or {}).get(name) or 0) / 1e9 or default


def patience_with(container: Any) -> float:
    """How long the engine would wait before it called the container unhealthy, if each check took no time."""
    if not own_check(container):
        return PATIENCE
    return _setting(container, "StartPeriod", 0) + _retries(container) * _setting(container, "Interval", 30)


def _retries(container: Any) -> int:
    return int((container.attrs["Config"].get("Healthcheck") or {}).get("Retries") or 3)


def log_of(container: Any) -> list[str]:
    text = COLOUR.sub("", container.logs(tail=500).decode(errors="replace"))
    return [line for line in text.splitlines() if line.strip()]


def own_check(container: Any) -> list[str]:
    config = container.attrs["Config"]
    kind, *words = (config.get("Healthcheck") or {}).get("Test") or ["NONE"]
    return {"CMD": words, "CMD-SHELL": [*(config.get("Shell") or ["/bin/sh", "-c"]), *words]}.get(kind, [])


def failure(session: Session, container: Any, command: list[str], seconds: float) -> str:
    """Why the command never passes. It is run at once, where the engine would wait out its interval."""
    problem, runner = "the container has stopped", ThreadPoolExecutor(1)
    deadline, slowest = time.monotonic() + seconds, 0.0
    for _ in while_running(session, container, session.runner.seconds_left):
        asked_at = time.monotonic()
        try:
            status, output = runner.submit(container.exec_run, command).result(
                min(max(PATIENCE, _setting(container, "Timeout", 0)), session.runner.seconds_left)
            )
        except APIError:
            continue
        except TimeoutError:
            return "it does not end"
        if not status:
            return ""
        lines = excerpt.cause(output.decode(errors="replace").splitlines())
        problem = "\n".join([f"it exits with status {status}", *map(session.runner.record, lines)])
        slowest = max(slowest, time.monotonic() - asked_at)
        if status in _CANNOT_RUN or asked_at > deadline + _retries(container) * slowest:
            break
        time.sleep(0.4)
    return problem


def listening(container: Any) -> dict[int, bool] | None:
    """Each open port, and whether it is open beyond loopback. None where the image cannot tell."""
    try:
        status, table = container.exec_run(["cat", "/proc/net/tcp", "/proc/net/tcp6"])
    except APIError:
        return None
    ports: dict[int, bool] = {}
    # Each row has the local address and port in hexadecimal, and 0A for "listening".
    for address, port in re.findall(r"(?m)^ *\d+: (\w+):(\w+) \S+ 0A ", table.decode(errors="replace")):
        is_loopback = address.endswith("7F") or address == "0" * 24 + "01000000"
        ports[int(port, 16)] = ports.get(int(port, 16), False) or not is_loopback
    return None if status in _CANNOT_RUN else ports


def silence(session: Session, container: Any, ports: Collection[int] = ()) -> str:
    """For one with no health check: waits until it has opened one of the ports, or of those that it exposes."""
    ports = ports or {int(port.partition("/")[0]) for port in container.attrs["Config"].get("ExposedPorts") or ()}
    for _ in while_starting(session, container, PATIENCE) if ports else while_running(session, container, 0):
        opened = listening(container)
        if opened is None or any(map(opened.get, ports)):
            break
    container.reload()
    if not (status := container.attrs["State"]["ExitCode"]):
        return ""
    return "\n".join([f"it exited with status {status}", *map(session.runner.record, excerpt.cause(log_of(container)))])


class Answer(Enum):
    NONE = auto()
    ACCEPTS = auto()  # as a server's parent does before its workers have loaded the code
    GATEWAY = auto()  # a proxy with nothing behind it, or a server that is not ready
    ERRS = auto()  # with status 500
    SERVES = auto()


def _reply(port: int, request: str) -> bytes:
    with socket.create_connection(("127.0.0.1", port), timeout=1) as connection:
        connection.sendall(f"{request} HTTP/1.0\r\nHost: localhost\r\n\r\n".encode())
        return connection.recv(64)


def says_it_is_well(port: int) -> bool:
    with suppress(OSError):
        return any(re.match(rb"HTTP/\S+ 2", _reply(port, f"GET {at}")) for at in rules.load("verify")["health_paths"])
    return False


def ask(port: int) -> Answer:
    """Docker's proxy accepts every connection, and closes it at once when nothing listens behind it."""
    try:
        reply = _reply(port, "HEAD /")
    except TimeoutError:
        return Answer.ACCEPTS
    except OSError:
        return Answer.NONE
    if re.match(rb"HTTP/\S+ 50[234]", reply):
        return Answer.GATEWAY
    if re.match(rb"HTTP/\S+ 500", reply):
        return Answer.ERRS
    return Answer.SERVES if reply else Answer.NONE
