"""Watching one started container: whether it stays up, answers on its ports, and passes its checks."""

from __future__ import annotations

import io
import re
import time
from collections.abc import Iterator
from contextlib import suppress

import requests

from pathway.engine.products import Port
from pathway.model.location import Location
from pathway.rules import failures
from pathway.stages.runtime.startup import words_of
from pathway.verify import blame, excerpt, health, probes
from pathway.verify.health import Answer
from pathway.verify.image import bundles_in
from pathway.verify.observation import About, Expectations, Observation, of_start, search
from pathway.verify.stack import Started
from pathway.verify.supply import Supply, calls_in_vain

_SETTLING = 2.0
_FOR_A_PROCESSOR = re.compile(r"(?i)[._-](?:arm(?:64|hf|v\d)?|aarch64|ppc64le|s390x|riscv64)\b")  # as in Dockerfile.arm


class Watch:
    def __init__(self, supply: Supply, started: Started, at: Location, *, is_foreign: bool) -> None:
        self.supply, self.started, self.at, self.is_foreign = supply, started, at, is_foreign
        self.session, self.image, self.container = supply.session, supply.image, started.container
        self.described = started.waits_at or supply.described
        self.log: list[str] = []
        self.is_on_loopback = False  # a port is open, but not to the outside
        self.answers: dict[str, Answer] = {}
        self._began = self._last_spoke = time.monotonic()
        self._patience = max(health.patience_with(self.container), self.described.patience if self.described else 0)

    def observe(self, ports: list[Port], numbers: list[str], *, with_probes: bool) -> Iterator[Observation]:
        self._wait(numbers)
        checks = list(self._checks()) if self._is_running else []
        self.container.reload()
        self.log = [line for line in (self.container.attrs["State"]["Error"], *health.log_of(self.container)) if line]
        for line in self.log:
            self.session.runner.record(line)
        is_job = self.described and self.described.is_job
        is_meant_to_stay = ports or (self.image.health and not (is_job or self._runs_another_program))
        if not self._is_running and (self.container.attrs["State"]["ExitCode"] or is_meant_to_stay or self._gave_up()):
            yield self._ending()
            return
        if self._is_running and not any(check.passed for check in checks) and (crash := self._hidden_crash()):
            yield crash
            return
        if self._is_running and is_job:
            yield self._failed(of_start(None, "it is a job"), self._complaining(), "it did not end")
            return
        yield of_start(True, "" if self._is_running else "it ran to its end")
        for what in dict.fromkeys([*self.started.absent, *self.started.lacking]):
            yield Observation(what, "is reproduced", None, "it is started without")
        yield from (self._port(port, numbers, checks) for port in {p.number: p for p in ports}.values())
        if self._is_running and not ports and (self.described is None or self.described.is_assumed):
            yield from self._unreachable()
        if self._is_running and not (ports or checks):
            yield from self._still_calling()
        yield from checks
        url = next((self._url(number) for number in self.answers), "")
        yield from self._served(url) if url else ()
        for probe in self.session.audit.config.service(self.image.site.service.name)["probes"] if with_probes else ():
            done = probes.run(probe, url, self.session.scratch, self.session.markers.scrubber)
            yield done._replace(location=probe.location)

    @property
    def has_ended_quietly(self) -> bool:
        has_complained = any(excerpt.is_a("complaint", line) for line in excerpt.recent(self.log))
        return not (self._is_running or self.container.attrs["State"]["ExitCode"] or has_complained)

    @property
    def _is_running(self) -> bool:
        return bool(self.container.status == "running")

    @property
    def _runs_another_program(self) -> bool:
        return bool(self.described and (self.described.command or self.described.entrypoint))

    @property
    def _time_left(self) -> float:
        return max(self._began + self._patience - time.monotonic(), 1)

    def _published(self, number: str) -> int:
        return int((self.container.ports.get(f"{number}/tcp") or [{"HostPort": 0}])[0]["HostPort"])

    def _url(self, number: str) -> str:
        return f"http://127.0.0.1:{self._published(number)}"

    def _wait(self, numbers: list[str]) -> None:
        is_job = bool(self.described and self.described.is_job)
        patience = max(self._patience, health.PATIENCE)
        for _ in health.while_starting(self.session, self.container, patience if numbers or is_job else _SETTLING):
            self.answers = self._ask(numbers)
            if {Answer.SERVES, Answer.ERRS} & set(self.answers.values()):
                return
            # Being asked keeps it busy, which would look like a start that is still under way.
            if Answer.GATEWAY in self.answers.values() and time.monotonic() - self._began > patience:
                return
            if time.monotonic() - self._began > 5 and self._has_crashed():
                return
            has_opened = time.monotonic() - self._began > 5 and numbers and self._own_ports()
            if Answer.ACCEPTS in self.answers.values() or (has_opened and not self.answers):
                break
        # It listens, but not as a web server on these ports. It may still be loading, or about to open them.
        if numbers and self._is_running and time.monotonic() - self._began < patience:
            for _ in health.while_starting(self.session, self.container, _SETTLING):
                pass
            self.answers = self._ask(numbers)

    def _has_crashed(self) -> bool:
        """Whether its last words are a traceback of a known fault, and it has said no more for a while."""
        log = health.log_of(self.container)
        if log != self.log:
            self.log, self._last_spoke = log, time.monotonic()
        is_silent = time.monotonic() - self._last_spoke > health.PATIENCE / 2
        raised = [line for line in log[-4:] if excerpt.is_a("exception", line)]
        has_frames = any(line.startswith("Traceback") for line in log)
        return is_silent and has_frames and failures.recognise(raised, [failures.Whose.PROJECT]) is not None

    def _ask(self, numbers: list[str]) -> dict[str, Answer]:
        asked = {number: health.ask(port) for number in numbers if (port := self._published(number))}
        return {number: answer for number, answer in asked.items() if answer is not Answer.NONE}

    def _own_ports(self) -> dict[int, bool]:
        """Without the one of Docker's resolver, and others that the system chose."""
        return {port: is_open for port, is_open in (health.listening(self.container) or {}).items() if port < 32768}

    def _excuse(self, said: list[str]) -> str:
        if self.session.prebuilt and not failures.recognise(said, [failures.Whose.PROJECT]):
            return f"it has {self.session.prebuilt[0]}, and not as the pipeline makes it"
        is_cross_built = "exec format error" in "".join(said) and _FOR_A_PROCESSOR.search(self.image.dockerfile)
        if self.is_foreign or is_cross_built:
            return "the image is for another processor than this machine's"
        if (
            not self.session.runner.seconds_left
            and self._is_running
            and time.monotonic() - self._began < self._patience
        ):
            return "the time limit came first; raise --timeout"
        return self.session.runner.masked(blame.excuse(self.started, self.supply, said))

    def _failed(self, observation: Observation, said: list[str], excuse: str) -> Observation:
        first = f"{observation.detail}; {excuse}" if excuse else observation.detail
        detail = "\n".join([first, *map(self.session.runner.masked, dict.fromkeys(said))])
        return observation._replace(passed=None if excuse else False, detail=detail)

    def _complaining(self) -> list[str]:
        return [line for line in excerpt.recent(health.log_of(self.container)) if excerpt.is_a("complaint", line)][-4:]

    def _gave_up(self) -> bool:
        """Some programs complain and exit with 0, and a pipe hides any status."""
        return not (self.described and self.described.is_job) and bool(self._complaining())

    def _ending(self) -> Observation:
        state, said, waits_at = self.container.attrs["State"], excerpt.cause(self.log), self.started.waits_at
        who = f"the init container {waits_at.name}" if waits_at else "it"
        at = blame.line_to_edit(self.image, self.log) or (waits_at.location if waits_at else self.at)
        if state["OOMKilled"] and self.container.attrs["HostConfig"]["Memory"]:
            return of_start(False, f"{who} passed its memory limit", self.described.location if self.described else at)
        excuse = "this machine ran out of memory" if state["OOMKilled"] else self._excuse(said)
        is_a_server = self.described and self.described.ports and not self.supply.is_open
        if not state["ExitCode"] and not is_a_server and not failures.recognise(said, [failures.Whose.PROJECT]):
            excuse = excuse or "it may be a command that is run with arguments, or on a terminal"
        return self._failed(of_start(False, f"{who} exited with status {state['ExitCode']}", at), said, excuse)

    def _hidden_crash(self) -> Observation | None:
        """A reloader or a supervisor outlives the program that it runs."""
        has_frames = re.search(r"Traceback \(most|^\s+at .*:\d+|^goroutine \d", "\n".join(self.log), re.MULTILINE)
        final = [line for line in self.log[-20:] if excerpt.is_a("final_crash", line)]
        is_serving = Answer.SERVES in self.answers.values()
        if not final and (is_serving or not has_frames):
            return None
        said, last = excerpt.cause(self.log), excerpt.recent(self.log)[-1:]
        has_given_up = any(excerpt.is_a("crash", line) for line in self.log[-20:])
        ends_badly = any(excerpt.is_a("complaint", line) for line in last)
        if not (has_given_up or ends_badly or Answer.ERRS in self.answers.values()):
            return None
        excuse = self._excuse(said)
        if is_serving:
            said += final
            excuse = excuse or "it serves all the same; a health check would tell"
        if not (has_given_up or failures.recognise(said, [failures.Whose.PROJECT])):
            excuse = excuse or "it may recover; a health check would tell"
        at = blame.line_to_edit(self.image, self.log) or self.at
        return self._failed(of_start(False, "it runs, but its program has crashed", at), said, excuse)

    def _unreachable(self) -> Iterator[Observation]:
        """Nothing names its port, so it may be a server that nobody can reach, or a worker with a port of its own."""
        opened = self._own_ports()
        if opened and not any(opened.values()):
            self.is_on_loopback = True
            detail = "it listens on loopback only. If that is meant, describe how it is run in a Compose file"
            yield Observation(str(min(opened)), "answers", None, detail, About.CHECK)

    def _still_calling(self) -> Iterator[Observation]:
        """A worker may retry for ever. With all that it can call at hand, that is no sign of a start."""
        said = list(filter(calls_in_vain, excerpt.recent(self.log)[-1:]))
        if said and self.started.is_whole and not self.supply.is_open and not self._excuse(said):
            lines = ["it still calls a service that does not answer", self.session.runner.masked(said[-1])]
            yield Observation("what it calls", "answers", None, "\n".join(lines), About.CHECK)

    def _port(self, port: Port, numbers: list[str], checks: list[Observation]) -> Observation:
        asked = Observation(port.number, "answers", None, "", About.SUBJECT, port.location)
        answer, is_checked = self.answers.get(port.number), any(check.passed for check in checks)
        if answer in (Answer.SERVES, Answer.ACCEPTS):
            return asked._replace(passed=True)
        if not numbers:
            return asked._replace(detail="the Docker engine is on another machine")
        if answer is Answer.ERRS:
            lines = ["it answers / with status 500", *map(self.session.runner.masked, self._complaining())]
            is_well = is_checked or health.says_it_is_well(self._published(port.number))
            return asked._replace(detail="\n".join(lines), about=About.SUBJECT if is_well else About.CHECK)
        if answer is Answer.GATEWAY:
            detail = f"it answers that a service behind it is not available. {blame.LIST_IT}"
            return asked._replace(
                detail=detail, about=About.SUBJECT if self.supply.is_proxy or is_checked else About.CHECK
            )
        opened, said = self._own_ports(), self._complaining()
        if opened.get(int(port.number)):
            return asked._replace(passed=True)  # it hangs up on what it does not understand
        # With several ports, some may be for a debugger or for metrics that are off.
        is_another_open = int(port.number) not in opened and any(opened.get(int(number)) for number in numbers)
        if not port.alone and (self.answers or is_another_open):
            return asked._replace(detail="nothing answers there from outside the container")
        if int(port.number) in opened:
            self.is_on_loopback = True
            return asked._replace(passed=False, detail="it listens on loopback only", about=About.CHECK)
        others = ", ".join(str(number) for number, is_open in opened.items() if is_open)
        detail = f"it listens on {others} instead" if others else "nothing answers there from outside the container"
        if port.is_a_note:
            is_worker = bool(self.described and self.described.command) and not said
            about = About.SUBJECT if others or is_checked or is_worker else About.CHECK
            return asked._replace(detail="\n".join([detail, *map(self.session.runner.masked, said)]), about=about)
        excuse = self._excuse(said)
        if self.supply.is_made_up and others and any("PORT" in name for name in self.session.markers.made_up):
            excuse = excuse or "its port is made up here"
        return self._failed(asked._replace(detail=detail, about=About.CHECK), said, excuse)

    def _checks(self) -> Iterator[Observation]:
        """The descriptor's health check or probes; the image's own where the descriptor leaves it to that."""
        described, fill = self.described, self.session.markers.fill
        declared = described.health if described else None
        if declared is None or (described and described.composed):
            check = (declared or (self.image.health,))[0]
            commands = [
                (health.own_check(self.container), check.location if check else Location(self.image.dockerfile))
            ]
        else:
            commands = [([fill("", word) for word in words_of(check)], check.location) for check in declared]
        for command, at in (each for each in commands if each[0]):
            problem = health.failure(self.session, self.container, command, self._time_left)
            yield self._check(Observation("the health check", "passes", True, "", About.CHECK, at), problem)
        for port in (port for port in (described.ports if described else ()) if port.path):
            probe = Observation(port.what, "passes", True, "", About.CHECK, port.location)
            if port.number in self.answers:
                yield self._check(probe, self._get(port))
            else:
                yield probe._replace(passed=None, detail="its port could not be asked")

    def _get(self, port: Port) -> str:
        status = 0
        for _ in health.while_running(self.session, self.container, self._time_left):
            with suppress(requests.RequestException):
                url = f"{self._url(port.number)}/{port.path.lstrip('/')}"
                status = probes.get(url, timeout=5, allow_redirects=False).status_code
            if 200 <= status < 500:
                break
        return "" if 200 <= status < 400 else f"it is answered with {status or 'nothing'}"

    def _check(self, passed: Observation, problem: str) -> Observation:
        if not problem:
            return passed
        first, *said = problem.split("\n")
        is_serving = Answer.SERVES in self.answers.values()
        is_misdirected = is_serving and re.search(r"(?i)\b40[456]\b|refused|(failed to|could ?n.t) connect", problem)
        if is_misdirected or failures.recognise(said, [failures.Whose.PROJECT]):
            return self._failed(passed._replace(detail=first), said, "")
        said += self._complaining()
        excuse = self._excuse(said)
        if not excuse and (self.supply.is_open or self.supply.is_made_up) and re.search(r"\b(50\d|40[013])\b", problem):
            excuse = "it may want settings or data that are not at hand"
        return self._failed(passed._replace(detail=first), said, excuse)

    def _served(self, url: str) -> Iterator[Observation]:
        expected = Expectations(self.session.audit, bundles_in(self.session, self.image), self.session.markers)
        if any(expected.needles):
            found = search(map(io.BytesIO, probes.page_with_scripts(url)), expected.needles)
            for observation in expected.observe(found, "what the container serves"):
                # Other pages load other chunks, so only a leak can fail here.
                if observation.passed is False and observation.subject in expected.wanted:
                    observation = observation._replace(passed=None, detail="the first page's scripts do not have it")
                yield observation
