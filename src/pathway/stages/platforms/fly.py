"""Fly: `fly deploy`, and a `fly.toml` that only a person deploys."""

from __future__ import annotations

import re
import shlex
from dataclasses import replace

from pathway.engine import files, programs
from pathway.engine.call import Call, Machine, Options, Status
from pathway.engine.expansion import assignment
from pathway.engine.products import BuildCall, Container, Image, Port, Startup
from pathway.engine.trials import kindest
from pathway.engine.walk import Site, Walk
from pathway.formats import toml
from pathway.formats.document import Node
from pathway.model import paths
from pathway.model.environment import Environment
from pathway.model.errors import Refused
from pathway.model.location import Location
from pathway.model.paths import in_checkout
from pathway.model.value import Value, unknown
from pathway.project.survey import Survey
from pathway.stages.docker import arguments
from pathway.stages.docker.build import build_image
from pathway.stages.platforms import hosting
from pathway.stages.runtime import container
from pathway.stages.workstation import call_on_workstation

_VALUED = (
    "--config -c --dockerfile --build-arg --build-secret --app -a --image -i "
    "--image-label --build-target --ignorefile -e --env --region -r --regions --primary-region --strategy "
    "--vm-size --vm-memory --vm-cpus --vm-cpu-kind --wait-timeout --access-token -t --label --process-groups "
    "--max-concurrent --max-unavailable --lease-timeout --release-command-timeout --deploy-retries"
)


def find(survey: Survey) -> list[str]:
    return [
        path
        for path in survey.files
        if path.endswith(".toml") and re.fullmatch(r"fly([.-][\w-]+)?\.toml", paths.name(path))
    ]


def walk(walk: Walk, path: str) -> None:
    def deploy(on: Walk, folder: str) -> None:
        call = call_on_workstation(on.begin(f"{path} (Fly)", Location(path)), folder)
        call.site.pipeline.is_guessed = True
        programs.run(call.running(["fly", "deploy", "--config", in_checkout(path)]))

    if path not in walk.reached:
        walk.merge(kindest(walk, paths.ancestors(paths.parent(path)), deploy))


def command(call: Call) -> Status:
    options = Options(call.argv[1:], _VALUED)
    if options.words[:1] != ["deploy"]:
        return programs.prints_only(call)
    context = call.path(options.words[1] if options.words[1:] else ".")
    named = options.text("--config", "-c") or "fly.toml"
    path = next((at for at in (paths.resolve(context, named), call.path(named)) if call.tree.has(at)), "")
    origin = file.origin if path and (file := call.tree.find(path)) and not file.folder else None
    if origin is None:
        return programs.unknown_program(call)
    call.site.walk.reached.add(origin)
    root = call.site.project.parsed(origin, toml.parse)
    reference = options.text("--image", "-i") or root["build"]["image"].text
    if reference:
        image = container.image_for(call.site.walk, reference, call.site)
    else:
        image = _build(call, options, root["build"], context, paths.parent(path))
    if image is not None:
        call.site.pipeline.cycle.append("Fly deploy")
        _start(replace(call.site, gap=image.site.gap), image, root, options)
    return None


def _build(call: Call, options: Options, settings: Node, context: str, beside: str) -> Image | None:
    named = options.text("--dockerfile") or settings["dockerfile"].text.lstrip("/") or "Dockerfile"
    dockerfile = next(filter(call.tree.has, (paths.resolve(folder, named) for folder in (beside, context))), None)
    if dockerfile is None or settings["builder"] or settings["builtin"]:
        call.site.not_followed(call.location, "image build", "Fly's own builders are not followed")
        return None
    at = settings["args"].location if call.site.pipeline.is_guessed else call.location
    items = [
        *(Value(f"{name}={node.text}") for name, node in settings["args"].mapping.items()),
        *options.values("--build-arg"),
    ]
    passed, unpassed = arguments.collect(items, call.env, at, lambda name, _: (f"add {name} under [build.args]", ()))
    if call.site.pipeline.is_guessed:
        unpassed = container.open_to("it has to be given to `fly deploy`")
    secrets = {name: value or unknown(name) for name, value in map(assignment, options.values("--build-secret"))}
    target = options.text("--build-target") or settings["build-target"].text
    build = BuildCall(
        at,
        call.tree,
        context,
        dockerfile,
        unpassed,
        passed,
        target,
        secrets,
        pushed=True,
        by_hand=call.site.pipeline.is_guessed,
    )
    # `ignorefile` has no effect: Fly builds with BuildKit, which finds the ignore file itself (flyctl issue 3870).
    return build_image(call.site, build, call.machine.job)


def _words(node: Node) -> Startup | None:
    if not node:
        return None
    try:
        return Startup(tuple(node.texts if isinstance(node.value, list) else shlex.split(node.text)), node.location)
    except ValueError as error:
        raise Refused(node.location, "this command has a quote that is never closed") from error


def _start(site: Site, image: Image, root: Node, options: Options) -> None:
    variables = hosting.declared(root["env"]) | {
        name: value for name, value in map(assignment, options.values("-e", "--env")) if value
    }
    secrets, other = container.open_to("it has to be set with `fly secrets set`"), root["experimental"]
    places = [node["destination"].text for node in root["mounts"]] + [node["guest_path"].text for node in root["files"]]
    mount = container.mounting(places)

    def start(at: Location, command: Startup | None, ports: tuple[Port, ...] = ()) -> None:
        entrypoint = _words(other["exec"] or other["entrypoint"])
        container.start(
            site, image, Container(at, "Fly", variables, secrets, entrypoint, command, ports=ports, mount=mount)
        )

    for name, node in (root["processes"].mapping or {"app": other["cmd"]}).items():
        own = (s for s in (*root["http_service"], *root["services"]) if name in (s["processes"].texts or ["app"]))
        numbers = (service["internal_port"] for service in own if service["protocol"].text != "udp")
        start(
            node.location, _words(node), tuple(Port(n.text, n.location, "internal_port", alone=True) for n in numbers)
        )
    if release := _words(root["deploy"]["release_command"]):
        start(release.location, release)
    for static in (node["guest_path"] for node in root["statics"] if not node["tigris_bucket"]):
        own_site = replace(site, service=image.site.service, in_image=True, running=True)
        files.require(
            Call(own_site, Machine(mount(image.tree)), Environment(), image.workdir, static.location),
            static.text,
            "served by Fly",
        )
