"""What hosting platforms share: a clone, a build, an output folder or a start, and a dashboard that we cannot see."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from pathway import rules
from pathway.engine import files, programs
from pathway.engine.call import Call, Machine
from pathway.engine.products import BuildCall, Container, Listener, Startup
from pathway.engine.shell.interpreter import Shell, run_script
from pathway.engine.walk import Walk
from pathway.formats.document import Node
from pathway.formats.source import is_loopback
from pathway.model import paths
from pathway.model.gap import Affects
from pathway.model.location import Location
from pathway.model.need import Artifact, Kind
from pathway.model.trail import Loss
from pathway.model.value import Value, hole
from pathway.stages.ci import runner
from pathway.stages.docker.build import build_image
from pathway.stages.runtime import container


class Hosted(NamedTuple):
    """One service, as a platform's file describes it. What the file leaves out is an empty node."""

    platform: str
    location: Location
    folder: str  # in the checkout
    name: str = ""
    variables: Mapping[str, Value] = {}
    install: Node | None = None
    build: Node | None = None
    output: Node | None = None
    start: Node | None = None
    dockerfile: Node | None = None
    context: str = ""
    is_web: bool = False


def declared(node: Node) -> dict[str, Value]:
    return {name: container.given(name, entry.text, entry.location) for name, entry in node.mapping.items()}


def _dashboard(service: Hosted) -> str:
    return f"it has to be set in {service.platform}'s dashboard"


def run(walk: Walk, service: Hosted) -> list[Listener]:
    """Build the service, and start it. A process that is started without an image gives back what it listens on."""
    site = walk.begin(f"{service.location.path} ({service.platform})", service.location, in_ci=True)
    site.pipeline.cycle.append(f"{service.platform} deploy")
    machine = runner.new_job(site, service.platform, service.location, runner.cloned(site))
    env = runner.open_environment((service.platform.upper(),), _dashboard(service)).set(service.variables)
    call = Call(site, machine, env, service.folder, service.location)
    with site.surviving_bad_input():
        if service.dockerfile is not None:
            _as_image(call, service, service.dockerfile)
        else:
            _build(call, service)
            return _start(call, service, service.start) if service.start else []
    return []


def _as_image(call: Call, service: Hosted, dockerfile: Node) -> None:
    """These platforms hand every variable of the service to the build, as a build argument."""
    path, context = call.path(dockerfile.text or "Dockerfile"), service.context or service.folder
    build = BuildCall(
        dockerfile.location,
        call.tree,
        context,
        path,
        call.env.get,
        name=service.name,
        pushed=True,
        names_image=bool(service.name),
    )
    if image := build_image(call.site, build, call.machine.job):
        command = Startup((service.start.text,), service.start.location, in_shell=True) if service.start else None
        variables = {"PORT": container.given("PORT", hole("PORT"), service.location), **service.variables}
        ports = image.exposed if service.is_web else ()
        unset = container.open_to(_dashboard(service))
        described = Container(service.location, service.platform, variables, unset, entrypoint=command, ports=ports)
        container.start(call.site, image, described)


def _usual(call: Call, phase: str) -> str:
    table = rules.load("platforms")[phase]
    return next((command for name, command in table.items() if call.tree.has(call.path(name))), "")


def _build(call: Call, service: Hosted) -> None:
    for phase, node in (("install", service.install), ("build", service.build)):
        step = call.copy()
        if node:
            runner.run_step(Shell(step), node.text, node.text_start)
        elif command := _usual(call, phase):
            step.site = call.site.unless(f"{service.platform}'s settings may have another {phase} command")
            runner.run_step(Shell(step), command, service.location)
    if not service.build:
        call.may_write(f"{service.platform}'s builder")
    if service.output:
        call.location = service.output.location
        files.require(call, service.output.text, f"published by {service.platform}")
    programs.publish(call, f"{service.platform} deploy")


def _start(call: Call, service: Hosted, command: Node) -> list[Listener]:
    name = service.name or paths.name(paths.shown(service.folder)).strip(".")
    own = call.site.walk.service(paths.below(paths.CHECKOUT, service.folder), name)
    site = replace(call.site, service=own, artifact=Artifact(shipped=True), running=True)
    port = service.variables.get("PORT") or container.given("PORT", hole("PORT"), command.location)
    machine = Machine(call.tree)
    run_script(Call(site, machine, call.env.set({"PORT": port}), service.folder, command.location), command.text)
    listeners = machine.listeners if service.is_web and not machine.gap(Affects.PORTS) else []
    if listeners and all(item.host.known and is_loopback(item.host.text) for item in listeners):
        first = listeners[0]
        defect = f"the process listens on loopback only, so {service.platform}'s router cannot reach it"
        loss = first.opening or Loss("listens-on-loopback", first.location, "", "listen on 0.0.0.0")
        site.broken("PORT", Kind.PORT, loss._replace(defect=defect))
    return listeners
