"""What a platform checks around a container's process: who runs it, and whether its health commands can start."""

from __future__ import annotations

import re
from dataclasses import replace

from pathway import rules
from pathway.engine import programs
from pathway.engine.call import Call
from pathway.engine.products import Container, Image, Startup
from pathway.engine.system import users
from pathway.languages.servers import OWN_HOST_NAME
from pathway.model.edit import InsertLine, Substitute
from pathway.model.gap import COMPUTED_FLAGS, Affects
from pathway.model.location import Location
from pathway.model.need import Kind
from pathway.model.trail import Hop, Loss, Stage
from pathway.stages.runtime.startup import words_of


def health_command(words: list[str], at: Location) -> tuple[Startup, ...]:
    """From the list that Compose and ECS take, whose first word says how the rest is run."""
    kind, *rest = words or [""]
    if kind == "CMD-SHELL":
        return (Startup((" ".join(rest),), at, in_shell=True),)
    return (Startup(tuple(rest), at),) if kind == "CMD" else ()


def check_health(call: Call, image: Image, container: Container) -> None:
    if call.site.gap == COMPUTED_FLAGS:  # where they could choose the base or a package, those are unknown already
        call = replace(call, site=replace(call.site, gap=None))
    run_probes(call, _probes(image, container))
    for probe in _probes(image, container):
        _check_address_family(call, probe)


def _probes(image: Image, container: Container) -> tuple[Startup, ...]:
    if container.health is not None:
        return container.health
    return (image.health,) if image.health else ()


def _check_address_family(call: Call, probe: Startup) -> None:
    """BusyBox's wget tries only the first address of localhost, which is ::1 from Docker 26 on."""
    system, listeners, text = call.machine.system, call.machine.listeners, " ".join(probe.words)
    asked = re.search(r"\bwget [^|;&]*?(?:http://| )localhost(?::(\d+))?(?![\w.:-])", text)
    is_busybox = system.package_manager == "apk" and "wget" not in system.supplied and not system.gap_for("wget")
    if not asked or not is_busybox or "127.0.0.1" in text:
        return
    own = [each for each in listeners if each.port.text == (asked[1] or "80")]
    dual_stack = tuple(rules.load("wires")["dual_stack"].split())
    if own and all(each.host.text == "0.0.0.0" and not each.location.path.endswith(dual_stack) for each in own):
        defect = f"BusyBox's wget asks ::1 for localhost, and the process listens only on IPv4 ({own[0].location})"
        edit = Substitute(probe.location, "localhost", "127.0.0.1")
        loss = Loss("host-unreachable", probe.location, defect, "write 127.0.0.1", (edit,))
        if gap := call.machine.gap(Affects.PORTS):
            loss = loss._replace(guess=gap.reason)
        call.site.broken("localhost", Kind.RESOURCE, loss)


def run_probes(call: Call, probes: tuple[Startup, ...]) -> None:
    for probe in probes:
        beside = replace(call.machine, listeners=[])
        inner = replace(call, machine=beside, location=probe.location, purpose="the health check")
        programs.run(inner.running(words_of(probe)))


def check_user(call: Call, container: Container) -> None:
    system = call.machine.system
    if container.user or system.user is None:
        return
    users.need_account(call)
    user, asked_at = system.user, container.non_root_at
    if asked_at is None:
        return
    asked = Hop(Stage.RUNTIME, asked_at, "runAsNonRoot")
    if user.is_root:
        defect = f"runAsNonRoot is set, but the image runs as root ({user.location})"
        loss = Loss("runs-as-root", asked_at, defect, "give the image a numeric USER, or set runAsUser")
    elif not user.name.isdecimal():
        uid = users.uid_of(system, user.name)
        defect = f"runAsNonRoot ({asked_at}) cannot tell that the user {user.name} is not root, as it is given by name"
        if user.location == system.origin:
            loss = Loss("runs-as-root", asked_at, defect, f"set runAsUser to {uid or 'its uid'}")
        else:
            edits = (Substitute(user.location, user.name, str(uid), len("USER")),) if uid else ()
            loss = Loss("runs-as-root", user.location, defect, f"write {uid or 'its uid'} in place of the name", edits)
    else:
        call.site.need("user", Kind.PROGRAM, asked_at, (Hop(Stage.DOCKERFILE, user.location, "set by USER"), asked))
        return
    call.site.broken("user", Kind.PROGRAM, loss, (asked,))


def check_health_port(call: Call, image: Image, container: Container, served: frozenset[int]) -> None:
    """`served` are all the ports that the container opens."""
    for probe in _probes(image, container):
        asked = re.findall(
            r"(https?://|\s)(?:localhost|127\.0\.0\.1|0\.0\.0\.0)(:[^/\s'\"]+|(?<=\w)(?=[/\s'\"]|$))",
            " ".join(probe.words),
        )
        ports = [port[1:] or {"http://": "80", "https://": "443"}.get(scheme, "") for scheme, port in asked]
        if ports and all(port.isdecimal() and int(port) not in served for port in ports):
            right = str(min(served))
            defect = f"the health check asks port {ports[0]}, but the process listens on {right}"
            edits = (Substitute(probe.location, f":{ports[0]}", f":{right}"),) if asked[0][1] else ()
            call.site.broken(
                ports[0], Kind.PORT, Loss("port-mismatch", probe.location, defect, f"use {right}", edits, False)
            )


def check_health_host(call: Call, image: Image, container: Container) -> None:
    """A server that binds the container's name does not answer on loopback."""
    listeners = call.machine.listeners
    if not listeners or any(item.host.text != OWN_HOST_NAME for item in listeners):
        return
    for probe in ((image.health,) if image.health else ()) if container.health is None else container.health:
        if re.search(r"(localhost|127\.0\.0\.1)[:/]", " ".join(probe.words)):
            defect = "the server binds HOSTNAME, which is the container's name, but the health check asks loopback"
            edits = (InsertLine(probe.location, "ENV HOSTNAME=0.0.0.0"),) if probe is image.health else ()
            guess = "" if container.is_assumed else container.unset("HOSTNAME").doubt
            if call.machine.gap(Affects.PORTS):
                guess = "another program of this container may answer there"
            loss = Loss("listens-on-host-name", probe.location, defect, "set HOSTNAME=0.0.0.0", edits, guess=guess)
            call.site.broken("HOSTNAME", Kind.PORT, loss)
