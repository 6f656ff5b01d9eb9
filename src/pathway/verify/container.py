"""The container rung: start the image as each of its descriptors would, until nothing more can be supplied."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from docker.errors import APIError

from pathway.engine.products import Container, Image, Port
from pathway.model import paths
from pathway.model.location import Location
from pathway.rules import failures
from pathway.verify import compose_stack, stack
from pathway.verify.engine import is_on_this_machine
from pathway.verify.observation import About, BuildFailed, Observation, of_start
from pathway.verify.recipe import descriptors_of
from pathway.verify.session import Session
from pathway.verify.supply import Supply
from pathway.verify.throwaways import Throwaways
from pathway.verify.watch import Watch

if TYPE_CHECKING:
    from docker import DockerClient

_TRIES = 8


def observe(session: Session, client: DockerClient, image: Image, tag: str) -> Iterator[Observation]:
    needs = stack.Needs(session, client, image.site.service.name)
    throwaways = Throwaways(session, client, paths.below(paths.CHECKOUT, image.call.context) or "")
    main, *others = descriptors_of(session.audit, image)
    # Migrations come first, and leave their tables in the throwaway database.
    for described in sorted([main, *others], key=lambda each: not (each and each.is_job)):
        supply = Supply(session, image, described, throwaways)
        try:
            observations = _start(client, supply, needs, tag, is_main=described is main)
        except BuildFailed as failure:
            observations = [failure.observation]
        if described and described is not main:
            observations = [o._replace(subject=f"{o.subject} of {described.name}") for o in observations]
        yield from observations
    if started := [kind for kind, problem in throwaways.problems.items() if not problem]:
        session.supplied.append(f"a throwaway {' and '.join(started)}")


def _start(client: DockerClient, supply: Supply, needs: stack.Needs, tag: str, *, is_main: bool) -> list[Observation]:
    session, image, described = supply.session, supply.image, supply.described
    built = client.images.get(tag).attrs
    command = (described and (described.entrypoint or described.command)) or image.entrypoint or image.command
    at = command.location if command else Location(image.dockerfile)
    ports = _ports(image, described, built["Config"].get("ExposedPorts") or {}, at, is_main=is_main)
    numbers = list(dict.fromkeys(port.number for port in ports)) if is_on_this_machine(client) else []
    starter = compose_stack.start if described and described.composed else stack.start
    for tries_left in reversed(range(_TRIES)):
        try:
            started = starter(client, supply, needs, tag, numbers)
        except APIError as error:
            reason = session.runner.record(str(error.explanation))
            known = failures.recognise([reason], [failures.Whose.PROJECT])
            return [of_start(False if known else None, f"the engine cannot start it\n{reason}", at)]
        if described and described.ports and started.ports and all(port.is_a_note for port in ports):
            ports = [Port(number, described.ports[0].location, "ports") for number in started.ports]
            numbers = started.ports if is_on_this_machine(client) else []
        watch = Watch(supply, started, at, is_foreign=built["Architecture"] != client.version()["Arch"])
        observations = [*started.before, *watch.observe(ports, numbers, with_probes=is_main)]
        is_done = not any(o.passed is False or o.leaves_it_unproven for o in observations)
        if is_done or not (tries_left and session.runner.seconds_left):
            break
        is_news = supply.learn(watch.log, shares_files=started.shares_files, is_on_loopback=watch.is_on_loopback)
        if not ((watch.has_ended_quietly and supply.open_input()) or is_news):
            break
        started.container.remove(force=True, v=True)
    session.supplied += [f"{example} as {path}" for path, example in supply.files.items()]
    if supply.opens_mounts:
        session.supplied.append("write access to its mounted folders")
    if supply.opens_input:
        session.supplied.append("an open standard input")
    if supply.arguments:
        session.supplied.append(f"the arguments in {supply.manual.path}")
    return [*_as_non_root(described, built["Config"].get("User") or ""), *observations]


def _ports(
    image: Image, described: Container | None, exposed: dict[str, object], at: Location, *, is_main: bool
) -> list[Port]:
    listed = described.ports if described and not described.is_assumed else ()
    if ports := [port for port in listed if port.number.isdecimal()]:
        return ports
    # A worker shares its image's EXPOSE with the server, and opens no port.
    is_other_program = described and (described.is_job or described.command or described.entrypoint)
    if is_other_program and not (is_main and described and not described.is_job):
        return []
    lines = {port.number: port.location for port in image.exposed}
    numbers = (name.removesuffix("/tcp") for name in exposed)
    return [Port(number, lines.get(number, at), "EXPOSE", is_a_note=True) for number in numbers if number.isdecimal()]


def _as_non_root(described: Container | None, images_user: str) -> Iterator[Observation]:
    """The kubelet takes only a number for proof."""
    if described and described.non_root_at and not described.user:
        user = images_user.partition(":")[0]
        if not user.isdecimal() or not int(user):
            detail = f"the image's user is {user or 'root'}, and the kubelet wants a number above 0"
            yield Observation("runAsNonRoot", "is met", False, detail, About.CHECK, described.non_root_at)
