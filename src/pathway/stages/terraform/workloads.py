"""What a module runs on ECS, Cloud Run and Kubernetes."""

from __future__ import annotations

import re
from collections.abc import Iterator

from pathway.engine.products import Container, Port, Startup
from pathway.engine.result import Handed
from pathway.engine.walk import Site
from pathway.formats.document import Node
from pathway.model.errors import Refused
from pathway.model.value import hole, is_known
from pathway.stages.runtime import container, ecs, ecs_refusals, kubernetes
from pathway.stages.runtime.kubernetes_group import Group
from pathway.stages.terraform.functions import decoded
from pathway.stages.terraform.module import Module

_KUBERNETES = re.compile(
    r"kubernetes_(deployment|stateful_set|daemon_?set|job|cron_job|service|config_map|secret)(?:_v1)?"
)
# Blocks that the provider names in the singular, and those of them that it does not.
_LISTS = {"container": "containers", "init_container": "initContainers", "port": "ports", "volume": "volumes"}
_LISTS |= {"volume_mount": "volumeMounts", "env": "env", "env_from": "envFrom"}
_TABLES = ("labels", "annotations", "match_labels", "data", "limits", "requests")


def _camel(name: str) -> str:
    return re.sub(r"_(\w)", lambda match: match[1].upper(), name)


def _one(node: Node) -> Node:
    return next(iter(node), node)


def on_ecs(site: Site, module: Module) -> None:
    found = list(module.resources("aws_ecs_", "aws_lb_target_group", "aws_alb_target_group"))
    groups = {address: body for kind, address, body in found if kind.endswith("target_group")}
    for kind, address, body in found:
        if kind != "aws_ecs_task_definition":
            continue
        specs = [spec for spec in decoded(body["container_definitions"]) if spec.mapping]
        if not specs:
            site.not_followed(body.location, "task definition", "its containers are computed when it is applied")
        task = body.holding(
            {_camel(key): node for key, node in body.mapping.items()} | {"containerDefinitions": body.holding(specs)}
        )
        site.refused(*ecs_refusals.of_task(task), *ecs_refusals.of_role(task))
        is_unique = sum(other == address for _, other, _ in found) == 1
        services = (
            other for k, _, other in found if k == "aws_ecs_service" and address in other["task_definition"].text
        )
        balancers = [balancer for service in services if is_unique for balancer in service["load_balancer"]]
        site.refused(*(error for balancer in balancers if specs for error in _unserved(balancer, specs)))
        for spec in specs:
            own = (balancer for balancer in balancers if balancer["container_name"].text == spec["name"].text)
            ecs.start(
                site,
                spec,
                balanced=tuple(port for b in own for port in _balanced(b, groups)) if len(specs) == 1 else (),
            )


def _unserved(balancer: Node, specs: list[Node]) -> Iterator[Refused]:
    name, port = balancer["container_name"], balancer["container_port"]
    names = [spec["name"].text for spec in specs]
    if name.text not in names and all(map(is_known, (name.text, *names))):
        yield Refused(
            name.location, f"the load balancer names a container that the task lacks: {name.text}", f"use {names[0]}"
        )
    for spec in (spec for spec in specs if spec["name"].text == name.text and port.text.isdecimal()):
        listed = [mapping["containerPort"].text or mapping.text for mapping in spec["portMappings"]]
        if port.text not in listed and all(text.isdecimal() for text in listed):
            yield Refused(
                port.location, f"the load balancer names port {port.text}, which portMappings lacks", "make them equal"
            )


def _balanced(balancer: Node, groups: dict[str, Node]) -> Iterator[Port]:
    """ECS registers the container's own port with the target group, but its health check may name another."""
    check = _one(groups.get(balancer["target_group_arn"].text, balancer)["health_check"])["port"]
    for node, what in ((balancer["container_port"], "the load balancer"), (check, "the target group's health check")):
        if node.text.isdecimal():
            yield Port(node.text, node.location, what, alone=True)


def on_cloud_run(site: Site, module: Module) -> None:
    for kind, _, body in module.resources("google_cloud_run_"):
        template = _one(body["template"])
        specs = list((_one(template["spec"]) or template)["containers"]) if kind.endswith("service") else []
        for spec in specs:
            described = _cloud_run_container(spec)
            if len(specs) == 1 and (image := container.image_for(site.walk, spec["image"].text, site)):
                container.start(site, image, described)
            else:
                site.walk.handed.append(Handed(None, spec.location, described.variables))


def _cloud_run_container(spec: Node) -> Container:
    port = _one(spec["ports"])["container_port"]
    given = {
        entry["name"].text: container.given(
            entry["name"].text, entry["value"].text or hole("secret"), entry["name"].location
        )
        for entry in spec["env"]
    }
    given["PORT"] = container.given("PORT", port.text or "8080", port.location)
    variables, unset = container.variables_from(spec.location, [], given, "add an env block for {name}")
    if not all(map(is_known, given)):
        unset = container.open_to("some of its variables are computed when it is applied")
    entrypoint, command = (
        Startup(tuple(spec[key].texts), spec[key].location) if spec[key] else None for key in ("command", "args")
    )
    ports = (Port(port.text or "8080", port.location, "Cloud Run", alone=True),)
    return Container(spec.location, "Cloud Run", variables, unset, entrypoint, command, ports=ports)


def _manifest(node: Node, key: str = "") -> Node:
    if isinstance(node.value, list) and all(item.mapping for item in node):
        items = [_manifest(item) for item in node]
        return node.holding(items) if key in _LISTS else items[0] if items else node.holding(None)
    if not node.mapping or key in _TABLES or (key == "selector" and "match_labels" not in node):
        return node
    names = {
        name: _LISTS[name] if name in _LISTS and not child.text else _camel(name)
        for name, child in node.mapping.items()
    }
    return node.holding({names[name]: _manifest(child, name) for name, child in node.mapping.items()})


def on_kubernetes(site: Site, module: Module) -> None:
    resources = []
    for kind, _, body in module.resources("kubernetes_"):
        if kind == "kubernetes_manifest":
            resources.append(body["manifest"])
        elif named := _KUBERNETES.fullmatch(kind):
            title = _camel(f"_{named[1]}").replace("Daemonset", "DaemonSet")
            resources.append(body.holding(_manifest(body).mapping | {"kind": body.holding(title)}))
    if any(map(kubernetes.pod_template, resources)):
        kubernetes.walk(site, Group(resources, is_managed=True))
