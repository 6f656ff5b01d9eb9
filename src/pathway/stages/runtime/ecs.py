"""ECS task definitions."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import replace

from pathway.engine.outside import Keeper, Kept, Pulled
from pathway.engine.products import Confinement, Container, Port, Startup
from pathway.engine.result import Handed
from pathway.engine.walk import Site
from pathway.formats.document import Node
from pathway.model.value import Value, hole, is_known
from pathway.stages.runtime import container, fitness


def containers_of(root: Node) -> list[Node]:
    return list((root["taskDefinition"] or root)["containerDefinitions"])


def _region(spec: Node, reference: str) -> str:
    """Where the task evidently runs: with its logs, or else with its registry."""
    logs = re.fullmatch(r"[a-z-]+-\d", spec["logConfiguration"]["options"]["awslogs-region"].text)
    registry = re.search(r"(?<=\.dkr\.ecr\.)[a-z-]+-\d", reference or spec["image"].text)
    return found[0] if (found := logs or registry) else ""


def start(
    site: Site,
    spec: Node,
    reference: str = "",
    extra: Mapping[str, Value] | None = None,
    is_open: bool = False,
    balanced: tuple[Port, ...] = (),
) -> None:
    image = container.image_for(site.walk, reference or spec["image"].text, site)
    site.walk.pulled.append(Pulled(reference or spec["image"].text, spec["image"].location, site))
    for entry in spec["secrets"]:
        source, user = entry["valueFrom"], replace(site, service=image.site.service) if image else site
        keeper = Keeper.MANAGED_SECRET if ":secretsmanager:" in source.text else Keeper.PARAMETER
        region, name = _region(spec, reference), entry["name"].text
        site.walk.kept.append(Kept(keeper, source.text, source.location, user, region, variables=(name,)))
    given = {}
    for entry in (*spec["environment"], *spec["secrets"]):
        name, text = entry["name"].text, entry["value"].text
        given[name] = container.given(
            name, hole(name) if entry["valueFrom"] or "$" in text else text, entry["name"].location
        )
        if entry["valueFrom"]:
            given[name] = given[name]._replace(doubt=f"ECS takes {name} from a parameter store at start")
    variables, unset = container.variables_from(
        spec.location, [], given | dict(extra or {}), "add {name} to environment or secrets"
    )
    if image is None:
        site.walk.handed.append(Handed(None, spec.location, variables))
        return
    is_computed = not all(name and is_known(name) for name in (*given, *spec.mapping))
    if is_open or is_computed or spec["environmentFiles"]:
        unset = container.open_to("the task takes variables from a place that is not in the project")
    volumes = [point["containerPath"].text for point in spec["mountPoints"]]
    entrypoint, command = (
        Startup(tuple(spec[key].texts), spec[key].location) if spec[key] else None for key in ("entryPoint", "command")
    )
    mapped = (item["containerPort"] for item in spec["portMappings"])
    ports = tuple(Port(node.text, node.location, "portMappings", column=node.column) for node in mapped)
    check = spec["healthCheck"]["command"]
    site.pipeline.cycle.append("ECS rolling deploy")
    container.start(
        site,
        image,
        Container(
            spec.location,
            "ECS",
            variables,
            unset,
            entrypoint,
            command,
            spec["workingDirectory"].text,
            balanced or ports,
            container.mounting(volumes),
            health=fitness.health_command(list(check.texts), check.location),
            user=spec["user"].text,
            confinement=Confinement(
                spec["readonlyRootFilesystem"].true,
                spec["memory"].text and f"{spec['memory'].text}Mi",
                tuple(volumes),
            ),
        ),
    )
