"""How Kubernetes resources lead to each other: Ingress to Service, Service to Pod, and Pod to Service."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from pathway.engine.products import Container
from pathway.engine.walk import Site
from pathway.formats.document import Node
from pathway.model.edit import Role, Substitute
from pathway.model.need import Kind
from pathway.model.resemblance import RESEMBLES, closest
from pathway.model.trail import Hop, Loss, Stage
from pathway.model.value import is_known
from pathway.stages.runtime import wires
from pathway.stages.runtime.kubernetes_group import Group, in_one_namespace, labels_of, texts_in
from pathway.stages.runtime.kubernetes_refusals import is_placeholder
from pathway.stages.runtime.kustomize import OPEN, names_of
from pathway.stages.runtime.service_images import Started

_PATCHED = "its manifest is patched in a way that is not followed"
_SIDE_PORT = re.compile(r"metric|health|admin|manage|debug|prom|probe|monitor")


class Running(NamedTuple):
    site: Site
    resource: Node
    template: Node
    described: Container
    started: Started


def has_injector(template: Node) -> bool:
    return any("inject" in key or "vault" in key for key in template["metadata"]["annotations"].mapping)


def check(site: Site, group: Group, running: list[Running]) -> None:
    site = site.shipping(running=True)
    pods: dict[Node, list[Running]] = {}
    for pod in running:
        for service in group.services_of(pod.resource):
            pods.setdefault(service, []).append(pod)
    for service in (each for each in group.of_kind("Service") if each["apiVersion"].text == "v1"):
        own = site.unless(_PATCHED, OPEN in service)
        _check_selector(own, group, service)
        _check_targets(own, group, service, pods.get(service, []))
    for route in (*group.of_kind("Ingress"), *group.of_kind("HTTPRoute"), *group.of_kind("GRPCRoute")):
        for name, port in _backends(route):
            _check_backend(site.unless(_PATCHED, OPEN in route), group, route, name, port)
    _check_addresses(group, running)


def _check_selector(site: Site, group: Group, service: Node) -> None:
    selector, name = service["spec"]["selector"].mapping, service["metadata"]["name"].text
    if not selector or group.selected_by(service):
        return
    for workload in (each for each in group.resources if labels_of(each) and in_one_namespace(service, each)):
        labels = labels_of(workload)
        wrong = [key for key in selector if key in labels and labels[key] != selector[key].text]
        # A label that the template lacks may be set on the running Pod, unless no key at all is the same.
        key = next(iter(wrong or ([] if selector.keys() & labels.keys() else selector)), None)
        if key is None or "$" in selector[key].text + labels.get(key, ""):
            continue
        node, is_slip = selector[key], len(wrong) == 1 and closest(selector[key].text, [labels[key]])
        is_named_alike = not {name, wires.stem(name)}.isdisjoint(names_of(workload))
        is_its_own = is_named_alike or (wrong and workload.location.path == service.location.path)
        if is_slip or (is_its_own and not group.services_of(workload)):
            has = f"has {key}: {labels[key]}" if wrong else "has no such label"
            defect = f"the Service {name} selects {key}: {node.text}, which no Pod has; {workload.location} {has}"
            edits = (Substitute(node.location, node.text, labels[key], node.column, Role.VALUE),) if wrong else ()
            loss = Loss("selects-nothing", node.location, defect, "make the selector match the labels", edits, False)
            if not is_its_own:
                loss = loss._replace(guess=RESEMBLES)
            site.unless(_PATCHED, OPEN in workload).broken(node.text, Kind.RESOURCE, loss)
            return
    site.need(
        f"Service/{name}", Kind.RESOURCE, service.location, (), f"the Service {name} selects no Pod of the project"
    )


def _check_targets(site: Site, group: Group, service: Node, pods: list[Running]) -> None:
    """A port needs no listing. So a target is wrong only where a listed port is left over, and is seen to be in use."""
    if not pods or service["spec"]["clusterIP"].text == "None" or any(has_injector(pod.template) for pod in pods):
        return
    targets = {(port["targetPort"] or port["port"]).text: port for port in service["spec"]["ports"]}
    served = pods[0].started.served
    if len(pods) == 1 and served is not None and targets.keys().isdisjoint(map(str, served)):
        return  # its start has reported that none of them answers
    specs = [spec for pod in pods for spec in pod.template["spec"]["containers"]]
    listed = [port for spec in specs for port in spec["ports"]]
    settings = [
        text for pod in pods for text in (*(v.text for v in pod.described.variables.values()), *texts_in(pod.template))
    ]
    known = {str(port) for pod in pods for port in pod.started.served or pod.started.exposed}
    name = service["metadata"]["name"].text
    # Another Service of this name is a variant of it: the two are never in the cluster together.
    beside = group.services_of(pods[0].resource)
    others = (each for each in beside if each is service or each["metadata"]["name"].text != name)
    taken = {(port["targetPort"] or port["port"]).text for each in others for port in each["spec"]["ports"]}
    left_over = [
        port["containerPort"].text
        for port in listed
        if not taken & {port["name"].text, port["containerPort"].text}
        and not _SIDE_PORT.search(port["name"].text)
        and port["protocol"].text in ("", "TCP")
    ]
    for target, port in targets.items():
        if (
            not target.isdecimal()
            or not left_over
            or target in known
            or target in group.numbers_in_files
            or any(target in re.findall(r"\d+", text) for text in settings)
        ):
            continue
        # Besides its listing: a probe, a variable, the image, or the Service's own port.
        in_use = [n for n in left_over if n in known or settings.count(n) > len(pods) or n == port["port"].text != "80"]
        node, right = port["targetPort"] or port["port"], (in_use or left_over)[0]
        defect = f"the Service {name} sends to port {target}, but its Pod has port {right}"
        edits = (Substitute(node.location, target, right, node.column, Role.VALUE),) if port["targetPort"] else ()
        is_unlisted = not in_use or len(targets.keys() - {each["containerPort"].text for each in listed}) > len(
            left_over
        )
        own = site.unless("a process may listen on a port that is not listed", is_unlisted)
        own = own.unless(_PATCHED, any(OPEN in pod.resource for pod in pods))
        own.broken(
            target, Kind.PORT, Loss("port-mismatch", node.location, defect, f"set targetPort: {right}", edits, False)
        )


def _backends(route: Node) -> Iterator[tuple[Node, Node]]:
    spec = route["spec"]
    for backend in (
        spec["defaultBackend"],
        *(path["backend"] for rule in spec["rules"] for path in rule["http"]["paths"]),
    ):
        service = backend["service"]
        yield (
            service["name"] or backend["serviceName"],
            service["port"]["number"] or service["port"]["name"] or backend["servicePort"],
        )
    for reference in (reference for rule in spec["rules"] for reference in rule["backendRefs"]):
        if reference["kind"].text in ("", "Service") and not reference["namespace"]:
            yield reference["name"], reference["port"]


def _check_backend(site: Site, group: Group, route: Node, name: Node, port: Node) -> None:
    # AWS's load balancer takes the name of an action in place of a Service's.
    if not port.text or is_placeholder(port) or port.text == "use-annotation":
        return
    group.check_reference(site, "Service", name, route)
    services = group.named("Service", name.text, route)
    ports = [each for service in services for each in service["spec"]["ports"]]
    if (
        not ports
        or any(is_placeholder(each["port"]) for each in ports)
        or any(s["spec"]["externalName"] for s in services)
    ):
        return
    if any(port.text in (each["port"].text, each["name"].text) for each in ports):
        origin = Hop(Stage.ORIGIN, services[0].location, f"a port of the Service {name.text}")
        site.need(port.text, Kind.PORT, port.location, (origin, Hop(Stage.CONSUMER, port.location, "routed to")))
        return
    meant = next((each for each in ports if each["targetPort"].text == port.text), ports[0])
    right = meant["port" if port.text.isdecimal() else "name"].text
    defect = (
        f"the {route['kind'].text} names port {port.text}, which the Service at {services[0].location} does not have"
    )
    edits = (Substitute(port.location, port.text, right, port.column, Role.VALUE),) if right else ()
    loss = Loss(
        "port-mismatch", port.location, defect, f"use the Service's port, {right or meant['port'].text}", edits, False
    )
    site.unless(_PATCHED, any(OPEN in service for service in services)).broken(port.text, Kind.PORT, loss)


def _peer(service: Node, caller: Node) -> wires.Peer:
    *former, name = names_of(service)
    spec, namespace = service["spec"], service["metadata"]["namespace"].text or caller["metadata"]["namespace"].text
    hosts = {f"{name}.{namespace}{ending}" for ending in ("", ".svc", ".svc.cluster.local") if namespace}
    ports = [port["port"].text for port in spec["ports"]]
    is_direct = spec["clusterIP"].text == "None" or spec["externalName"] or OPEN in service
    is_near = in_one_namespace(service, caller)
    return wires.Peer(
        name if is_near else f"{name}.{namespace}",
        service.location,
        frozenset(hosts | {name} if is_near else hosts),
        frozenset(int(port) for port in ports if port.isdecimal()),
        not is_direct and all(map(str.isdecimal, ports)),
        former_names=frozenset(former if is_near else [name]),
    )


def _elsewhere(group: Group, pod: Running, host: str) -> str:
    spec = pod.template["spec"]
    if spec["hostAliases"] or spec["dnsConfig"] or OPEN in pod.resource:
        return "its Pod may resolve names in a way of its own"
    if any(each not in group.resources for each in group.named("Service", host, pod.resource)):
        return "another folder has such a Service"
    return group.made_elsewhere(pod.site, host)


def _check_addresses(group: Group, running: list[Running]) -> None:
    found = [
        [
            *wires.in_variables(
                pod.described.variables,
                set(pod.started.read),
                pod.site.project.line,
                shared_too=not pod.started.is_server,
            ),
            *pod.started.upstreams,
        ]
        for pod in running
    ]
    named = {wire.address.host for own in found for wire in own}
    services = group.of_kind("Service")
    if not services and not group.is_managed:  # some projects keep each kind in a folder of its own
        services = [each for each in group.neighbours if each["kind"].text == "Service"]
        workloads = {pod.resource for pod in running}
        if not any(group.selected_by(each) & workloads for each in services):
            services = []
    services = [each for each in services if is_known(each["metadata"]["name"].text)]  # others may have any name
    directory = wires.Directory((each, names_of(each), _peer(each, each).ports) for each in services)
    for pod, own in zip(running, found, strict=True):
        spec = pod.template["spec"]
        is_alone = len(list(spec["containers"])) == 1 and not any(
            each["restartPolicy"] for each in spec["initContainers"]
        )
        listed = (port["containerPort"].text for each in spec["containers"] for port in each["ports"])
        ports = frozenset(int(text) for text in listed if text.isdecimal()) | (
            pod.started.served or pod.started.exposed
        )
        network = wires.Network(
            pod.site.shipping(running=True),
            directory,
            partial(_peer, caller=pod.resource),
            named,
            partial(_elsewhere, group, pod),
            ports if is_alone and not spec["hostNetwork"].true and not has_injector(pod.template) else None,
        )
        for wire in own:
            # A cluster has Services that the project does not define, so no name is certain not to resolve.
            network.check(wire._replace(stops_start=False))
