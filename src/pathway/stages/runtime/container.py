"""Starting an image: its entrypoint runs, and its ports are held against what the descriptor expects."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial

from pathway.engine.call import Call, Machine
from pathway.engine.envfile import EnvFile
from pathway.engine.products import Container, Image, Listener, Port, Startup
from pathway.engine.result import Handed
from pathway.engine.trials import tried
from pathway.engine.walk import Site, Walk
from pathway.formats.source import is_loopback
from pathway.model import paths
from pathway.model.edit import Role, Substitute
from pathway.model.environment import Environment, Lookup, best
from pathway.model.gap import FOREIGN_BASE, UNUSED_LINE, Affects
from pathway.model.layers import Unknown
from pathway.model.location import Location
from pathway.model.need import Artifact, Kind
from pathway.model.trail import Hop, Loss, Stage, is_lost
from pathway.model.tree import Tree
from pathway.model.value import Value, absent, is_known, unknown
from pathway.rules import names
from pathway.stages.docker.state import is_stock, repository
from pathway.stages.runtime import fitness, startup


def open_to(reason: str) -> Lookup:
    return lambda name: unknown(name, reason)


def variables_from(
    at: Location, files: list[EnvFile], given: Mapping[str, Value], remedy: str
) -> tuple[dict[str, Value], Lookup]:
    """A descriptor's variables, and the route of any other name."""

    def unset(name: str) -> Value:
        loss = Loss("runtime-variable-missing", at, f"nothing here sets {name}", remedy.replace("{name}", name))
        return best(*(value for file in files if (value := file.get(name))), absent(loss))

    return {name: value for file in files for name, value in file.values.items()} | dict(given), unset


def mounting(places: list[str]) -> Callable[[Tree], Tree]:
    def mount(tree: Tree) -> Tree:
        for place in places:
            tree = tree.add(Unknown(paths.resolve("/", place), "a volume brings it"))
        return tree

    return mount


def _is_for_development(image: Image) -> bool:
    return names.is_for_development(f"{paths.name(image.dockerfile)} {image.call.target}")


def image_for(walk: Walk, reference: str, near: Site | None = None) -> Image | None:
    """The image that this project builds under that name, as far as the names show."""
    name = repository(reference)
    images = sorted(
        walk.images,
        key=lambda image: (near is None or image.site.pipeline is not near.pipeline, not image.site.artifact.shipped),
    )
    images = [image for image in images if reference in image.tags or not _is_for_development(image)]
    if named := [image for image in images if name in map(repository, image.tags)]:
        same_tag = [image for image in named if reference in image.tags]
        return named[0] if not same_tag or same_tag[0].dockerfile == named[0].dockerfile else same_tag[0]
    own = [image for image in images if near and image.site.pipeline is near.pipeline and image.site.artifact.shipped]
    last = paths.name(name)
    if len({image.dockerfile for image in own}) == 1 and (not is_known(last) or "$" in last or last.isupper()):
        return own[0]
    alike = [
        image
        for image in images
        if last in (*(paths.name(repository(tag)) for tag in image.tags), image.site.service.name)
    ]
    is_foreign = "/" not in name and ":" in reference and is_stock(reference) and not reference.endswith(":latest")
    return alike[0] if is_known(last) and not is_foreign and len({image.dockerfile for image in alike}) == 1 else None


def _note_start(image: Image, container: Container) -> None:
    image.containers.append(container)
    image.site.artifact.given_at_run_time |= {
        name: value.trail[-1].location
        for name, value in container.variables.items()
        if value.trail and value.meant and value.text and names.is_a("browser", name)
    }


def start(site: Site, image: Image, container: Container) -> frozenset[int] | None:
    """The ports that it listens on, where the files show them all."""
    site.walk.change(partial(_note_start, image, container._replace(pipeline=site.pipeline.name)))
    built = image.site.artifact
    artifact = Artifact(
        True, installs_project=built.installs_project, start_scripts=built.start_scripts, packages=built.packages
    )
    site = replace(site, service=image.site.service, artifact=artifact, in_image=True, running=True)
    site = site.unless(FOREIGN_BASE, not image.stock_base)

    def unlisted(name: str) -> Value:
        return unknown(name) if names.is_a("ambient", name) else container.unset(name)

    own = {name: value if value.supplied else unlisted(name) for name, value in image.variables.items()}
    hop = Hop(Stage.RUNTIME, container.location, f"given by {container.platform}")
    given = {name: value.via(hop) for name, value in container.variables.items()}
    site.walk.handed.append(Handed(site.service, container.location, given))
    machine = Machine(container.mount(image.tree), system=image.system)
    env = Environment(own, unlisted).offer(given).set({name: value for name, value in given.items() if not value.lost})
    call = Call(site, machine, env, paths.resolve(image.workdir, container.workdir), container.location)
    with site.surviving_bad_input():
        fitness.check_user(call, container)
        startup.run_entrypoint(call, image, container)
        fitness.check_health(call, image, container)
    if not container.host_network:
        check_ports(site, machine, container.ports)
        fitness.check_health_host(call, image, container)
    if not _shows_its_ports(machine):
        return None
    served = frozenset(int(item.port.text) for item in machine.listeners)
    if not container.host_network:
        fitness.check_health_port(call, image, container, served)

    return served


def _shows_its_ports(machine: Machine) -> bool:
    are_known = all(item.port.known and item.port.text.isdecimal() for item in machine.listeners)
    return bool(machine.listeners) and not machine.gap(Affects.PORTS) and are_known


def check_ports(site: Site, machine: Machine, ports: tuple[Port, ...]) -> None:
    ports = tuple(port for port in ports if port.number.isdecimal())
    listeners = machine.listeners
    certain = _shows_its_ports(machine)
    answered = {port.number for port in ports for item in listeners if item.port.text == port.number}
    for port in ports:
        matching = [item for item in listeners if item.port.text == port.number]
        if matching or (
            len(listeners) == 1
            and not listeners[0].port.known
            and not machine.gap(Affects.PORTS)
            and is_loopback(listeners[0].host.text)
        ):
            _check_address(site, port, matching or listeners)
        elif port.is_a_note or (answered and not port.alone):
            continue
        elif certain:
            actual = listeners[0]
            if not port.alone:  # one that answers is enough, and the others may be a debugger's
                answered.add(port.number)
            defect = (
                f"{port.what} expects port {port.number}, "
                f"but the process listens on {actual.port.text} ({actual.location})"
            )
            edit = Substitute(port.location, port.number, actual.port.text, port.column, Role.PORT)
            loss = Loss(
                "port-mismatch",
                port.location,
                defect,
                f"use {actual.port.text} here, or make the process listen on {port.number}",
                (edit,),
                False,
            )
            site.broken(
                port.number, Kind.PORT, loss, (Hop(Stage.ORIGIN, actual.location, f"listens on {actual.port.text}"),)
            )
        else:
            site.need(
                port.number, Kind.PORT, port.location, (), "which port the process opens is not known from the files"
            )


def _check_address(site: Site, port: Port, listeners: list[Listener]) -> None:
    first = listeners[0]
    origin, arrival = (
        Hop(Stage.ORIGIN, first.location, f"listens on {port.number}"),
        Hop(Stage.CONSUMER, port.location, f"expected by {port.what}"),
    )
    if all(item.host.known and is_loopback(item.host.text) for item in listeners):
        defect = f"the process listens on loopback only, so nothing outside the container reaches port {port.number}"
        loss = (first.opening or Loss("listens-on-loopback", first.location, "", "listen on every address"))._replace(
            defect=defect
        )
        site.need(port.number, Kind.PORT, first.location, (origin, loss, arrival))
    else:
        site.need(
            port.number,
            Kind.PORT,
            port.location,
            (origin, arrival),
            "" if first.host.known else "which address the process listens on is not known from the files",
        )


def start_without_descriptor(walk: Walk, image: Image) -> None:
    """Whoever runs the image chooses its variables and volumes, so only its own files and address can be judged."""
    at = (image.entrypoint or image.command or Startup((), Location(image.dockerfile))).location
    unset = open_to("nothing in the project says how this image is run, so it has to be given then")
    start(
        walk.at(image.site).unless(
            "an image for development is run with its sources mounted", _is_for_development(image)
        ),
        image,
        Container(at, "the image", {}, unset, ports=image.exposed, health=None, is_assumed=True),
    )


def check_what_descriptors_replace(walk: Walk, image: Image, containers: list[Container]) -> None:
    """A CMD or a HEALTHCHECK that no descriptor uses still fails whoever runs the image as it is."""
    uses_command = any(not (each.command or each.entrypoint) for each in containers)
    uses_health = any(each.health is None for each in containers)
    unused = (None if uses_command else image.command, None if uses_health else image.health)
    if lines := {part.location for part in unused if part}:
        walk.needs += [
            need.with_gap(UNUSED_LINE)
            for need in tried(walk, image, start_without_descriptor).needs
            if need.location in lines and need.kind in (Kind.FILE, Kind.PROGRAM) and is_lost(need.trail)
        ]


def given(name: str, text: str, at: Location) -> Value:
    return Value(text, (Hop(Stage.ORIGIN, at, f"set as {name}"),))
