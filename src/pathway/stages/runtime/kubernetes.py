"""Kubernetes workloads, with the ConfigMaps, Secrets and Services around them. Cloud Run's YAML is one of them."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from pathway.engine import retired
from pathway.engine.near_miss import meant_as
from pathway.engine.outside import Keeper, Kept
from pathway.engine.products import Confinement, Container, InitContainer, Port, Startup
from pathway.engine.walk import Site
from pathway.formats.document import Node
from pathway.model import paths
from pathway.model.edit import Substitute
from pathway.model.need import Kind
from pathway.model.trail import Hop, Loss, Stage
from pathway.model.value import Value, hole, is_known, unknown
from pathway.stages.docker.state import repository
from pathway.stages.runtime import container, kubernetes_wires, proxies, service_images
from pathway.stages.runtime.kubernetes_group import Group
from pathway.stages.runtime.kustomize import OPEN

_WORKLOADS = ("Deployment", "StatefulSet", "DaemonSet", "Job", "CronJob", "ReplicaSet", "Rollout")
_PROBES = ("startupProbe", "readinessProbe", "livenessProbe")
_REFERRED_TO = {"configMap": "ConfigMap", "secret": "Secret", "persistentVolumeClaim": "PersistentVolumeClaim"}
_SUBSTITUTED = re.compile(r"\$\((\w+)\)|\$\{(\w+)\}")


def pod_template(resource: Node) -> Node | None:
    if resource["kind"].text == "Pod":
        return resource
    if resource["kind"].text in _WORKLOADS or "knative" in resource["apiVersion"].text:
        return (resource["spec"]["jobTemplate"] or resource)["spec"]["template"]
    return None


def walk(site: Site, group: Group) -> None:
    running = []
    for resource in group.resources:
        template, version = pod_template(resource), resource["apiVersion"]
        if "beta" in version.text and "{{" not in site.project.line(version.location) and not group.is_managed:
            applied = site.unless("nothing here applies it", resource.location.path not in site.walk.applied)
            retired.check(applied, "api_version", f"{version.text} {resource['kind'].text}", version.location)
        if template is None:
            continue
        own = replace(site.walk.at(site.walk.applied.get(resource.location.path, site)), gap=site.gap)
        own = own.unless("its manifest is patched in a way that is not followed", OPEN in resource)
        for kind, name, key, variable in references(template["spec"]):
            user = own.shipping()
            group.check_reference(user, kind, name, resource)
            if kind in ("Secret", "ConfigMap") and not group.named(kind, name.text, resource):
                namespace = resource["metadata"]["namespace"].text or group.namespace
                user = user.unless(site.walk.changes_cluster)
                site.walk.kept.append(Kept(Keeper(kind), name.text, name.location, user, namespace, key, variable))
        specs = [*template["spec"]["containers"], *template["spec"]["initContainers"]]
        first: list[InitContainer] = []
        for spec in specs:
            image = container.image_for(site.walk, spec["image"].text, own)
            service = (
                image.site.service if image else site.walk.service(("workload", spec["name"].text), spec["name"].text)
            )
            workload = Workload(replace(own, service=service), resource, template, spec, group)
            described = workload.describe()
            if spec not in list(template["spec"]["initContainers"]):
                described = described._replace(first=first)
            else:
                described = described._replace(is_aside=True)
                if spec["restartPolicy"].text != "Always":
                    first.append(InitContainer(spec["image"].text, image, described))
            if image and not group.is_managed and resource["kind"].text in _WORKLOADS[:3]:
                workload.site.deploys_to(
                    target="kubernetes",
                    name=f"{resource['kind'].text.lower()}/{resource['metadata']['name'].text}",
                    namespace=resource["metadata"]["namespace"].text,
                    container=spec["name"].text if len(specs) > 1 else "",
                    repository=repository(spec["image"].text) if "/" in spec["image"].text else "",
                )
            inside = workload.site.shipping(running=True)
            started = service_images.start(inside, spec["image"].text, image, described, workload.mounts())
            running.append(kubernetes_wires.Running(inside, resource, template, described, started))
    kubernetes_wires.check(site, group, running)


def references(pod: Node) -> Iterator[tuple[str, Node, str, tuple[str, ...]]]:
    """Each resource without which the Pod does not start: its kind and name, the key taken, and the variable made."""
    yield "ServiceAccount", pod["serviceAccountName"], "", ()
    specs = (*pod["containers"], *pod["initContainers"])
    whole = [each for spec in specs for each in spec["envFrom"]]
    whole += [each for volume in pod["volumes"] for each in (volume, *volume["projected"]["sources"])]
    named = [(entry["valueFrom"], (entry["name"].text,)) for spec in specs for entry in spec["env"]]
    for source, variable in (*((each, ()) for each in whole), *named):
        for key, node in source.mapping.items():
            if (kind := _REFERRED_TO.get(key.removesuffix("Ref").removesuffix("Key"))) and not node["optional"].true:
                yield kind, node["name"] or node["secretName"] or node["claimName"], node["key"].text, variable


def _seconds_allowed(probe: Node) -> float:
    def number(key: str, default: int) -> int:
        return int(probe[key].text) if probe[key].text.isdecimal() else default

    each = max(number("periodSeconds", 10), number("timeoutSeconds", 1))
    return number("initialDelaySeconds", 0) + number("failureThreshold", 3) * each if probe else 0


class _Volume(NamedTuple):
    mount: Node
    source: Node
    files: dict[str, Node] | None  # by path, where a ConfigMap of the project brings them


class Workload:
    def __init__(self, site: Site, resource: Node, template: Node, spec: Node, group: Group) -> None:
        self.site, self.resource, self.template, self.spec, self.group = site, resource, template, spec, group
        self.is_cloud_run = "knative" in resource["apiVersion"].text
        self.open_because = (
            site.walk.changes_cluster
            or group.open_because
            or ("its manifest is patched in a way that is not followed" if OPEN in resource else "")
        )

    def describe(self) -> Container:
        spec, ports = self.spec, tuple(self._ports())
        given = dict(self._from_whole_sources()) | {entry["name"].text: self._entry(entry) for entry in spec["env"]}
        if self.is_cloud_run and ports:
            given["PORT"] = container.given("PORT", ports[0].number, ports[0].location)
        variables, unset = container.variables_from(spec.location, [], given, "add {name} under env")
        injected = kubernetes_wires.has_injector(self.template)
        reason = self.open_because or ("an injector may set it" if injected else "")
        if not reason:
            variables = {**self.group.lost, **variables}
        return Container(
            spec.location,
            "Cloud Run" if self.is_cloud_run else "Kubernetes",
            variables,
            container.open_to(reason) if reason else unset,
            self._startup(spec["command"]),
            self._startup(spec["args"]),
            spec["workingDir"].text,
            ports,
            container.mounting([mount["mountPath"].text for mount in spec["volumeMounts"]]),
            self.template["spec"]["hostNetwork"].true,
            health=tuple(filter(None, (self._startup(spec[probe]["exec"]["command"]) for probe in _PROBES))),
            user=self._security("runAsUser").text or ("an assigned user" if self._may_be_assigned_a_user() else ""),
            non_root_at=self._security("runAsNonRoot").location if self._security("runAsNonRoot").true else None,
            confinement=self._confinement(),
            name=spec["name"].text,
            image_at=spec["image"].location,
            patience=max(_seconds_allowed(spec[probe]) for probe in _PROBES),
            is_job=self.resource["kind"].text == "Job",
            is_aside=self.resource["kind"].text == "CronJob",
        )

    def _volumes(self) -> Iterator[_Volume]:
        declared = {volume["name"].text: volume for volume in self.template["spec"]["volumes"]}
        for mount in self.spec["volumeMounts"]:
            source = declared.get(mount["name"].text, mount)
            folder, only = mount["mountPath"].text, mount["subPath"].text
            keys = None if source["configMap"]["items"] else self._keys("ConfigMap", source["configMap"]["name"].text)
            if keys is not None:
                keys = {folder if only else paths.child(folder, key): keys[key] for key in keys if only in ("", key)}
            yield _Volume(mount, source, keys)

    def _confinement(self) -> Confinement:
        empty, files, lacking = dict[str, str](), dict[str, str](), []
        for mount, source, held in self._volumes():
            if held is not None:
                files |= {path: node.text for path, node in held.items()}
            elif "emptyDir" in source or "persistentVolumeClaim" in source or source is mount:
                empty[mount["mountPath"].text] = f"{mount['name'].text}-{mount['subPath'].text}"
            else:
                lacking.append(mount["mountPath"].text)
        capabilities = self._security("capabilities")
        return Confinement(
            self._security("readOnlyRootFilesystem").true,
            self.spec["resources"]["limits"]["memory"].text,
            tuple(empty),
            files,
            tuple(lacking),
            empty if self.template["spec"]["initContainers"] else {},
            self._security("runAsGroup").text,
            (self._security("fsGroup").text, *self._security("supplementalGroups").texts),
            tuple(capabilities["drop"].texts),
            tuple(capabilities["add"].texts),
            self._security("allowPrivilegeEscalation").text == "false",
        )

    def _security(self, key: str) -> Node:
        return self.spec["securityContext"][key] or self.template["spec"]["securityContext"][key]

    def _may_be_assigned_a_user(self) -> bool:
        """By a patch, or by OpenShift, which gives every pod a user of its own choosing."""
        return OPEN in self.resource or bool(self.group.open_because) or self.group.is_for_openshift

    def _startup(self, node: Node) -> Startup | None:
        words = tuple(_SUBSTITUTED.sub(hole("substituted"), text) for text in node.texts)
        return Startup(words, node.location, written=tuple(node.texts)) if node else None

    def mounts(self) -> service_images.Mounts:
        volumes = list(self._volumes())
        configs = {
            path: proxies.Config(node.text, node.text_start)
            for mount, _, held in volumes
            for path, node in (held or {}).items()
            if mount["subPath"] or path.endswith((".conf", ".template", "Caddyfile"))
        }
        has_data = any("hostPath" in each.source or "nfs" in each.source for each in volumes)
        targets = tuple(each.mount["mountPath"].text for each in volumes)
        return service_images.Mounts(targets, has_data or bool(self.template["spec"]["initContainers"]), configs)

    def _keys(self, kind: str, name: str) -> dict[str, Node] | None:
        """What a ConfigMap or Secret holds; None when the project does not say."""
        found = self.group.named(kind, name, self.resource)
        is_sample = any(
            word in each.location.path for each in found for word in ("example", "sample", "template.", ".template")
        )
        if not found or is_sample or any(OPEN in each for each in found):
            return None
        tables = (each[table] for each in found for table in ("data", "stringData", "binaryData"))
        return {key: node for table in tables for key, node in table.mapping.items()}

    def _stored(self, kind: str, key: str, node: Node) -> Value:
        text = node.text if kind == "ConfigMap" and node and "$" not in node.text else hole(key)
        return container.given(key, text, node.heading)

    def _from_whole_sources(self) -> Iterator[tuple[str, Value]]:
        for source in self.spec["envFrom"]:
            kind, reference = (
                ("Secret", source["secretRef"]) if source["secretRef"] else ("ConfigMap", source["configMapRef"])
            )
            keys = self._keys(kind, reference["name"].text)
            if keys is None:
                self.open_because = f"the {kind} {reference['name'].text} is kept outside the project"
            for key, node in (keys or {}).items():
                yield source["prefix"].text + key, self._stored(kind, key, node)._replace(meant=False)

    def _entry(self, entry: Node) -> Value:
        name, source = entry["name"].text, entry["valueFrom"]
        kind, reference = (
            ("Secret", source["secretKeyRef"]) if source["secretKeyRef"] else ("ConfigMap", source["configMapKeyRef"])
        )
        if not reference:
            self.open_because = self.open_because or (
                "" if is_known(name) else "some of its variables are named by a template"
            )
            text = hole(name) if source or "$" in entry["value"].text else entry["value"].text
            return container.given(name, text, entry.location)
        owner, key = reference["name"].text, reference["key"].text
        keys, at = self._keys(kind, owner), reference["key"].location
        used = Hop(Stage.CONSUMER, at, f"taken as {name}")
        if (
            keys is None
            or not is_known(key)
            or (key not in keys and (self.site.walk.changes_cluster or self.group.open_because))
        ):
            reason = f"the {kind} {owner} is kept outside the project"
            self.site.need(f"{kind}/{owner}", Kind.RESOURCE, at, (), reason)
            return unknown(name, reason)
        if key in keys:
            value = self._stored(kind, key, keys[key])
            self.site.need(f"{kind}/{owner}", Kind.RESOURCE, at, (*value.trail, used))
            return value.via(Hop(Stage.RUNTIME, entry.location, f"set as {name}"))
        if not reference["optional"].true:
            near = meant_as(key, keys)
            defect = (
                f"{name} takes the key {key}, which the {kind} {owner} does not have (it has: "
                f"{', '.join(keys) or 'none'})"
            )
            edits = (Substitute(at, key, near, column=reference["key"].column),) if near else ()
            self.site.broken(
                name,
                Kind.VARIABLE,
                Loss("key-missing", at, defect, f"use {near}" if near else f"add {key} to it", edits, False),
            )
        return unknown(name, f"the {kind} {owner} has no key {key}") if reference["optional"].true else unknown(name)

    def _number(self, port: Node, what: str) -> str:
        """A port given by name has to be listed by a container. A number needs no listing."""
        if port.text.isdecimal() or not is_known(port.text) or "$" in port.text:
            return port.text
        listed = {
            item["name"].text: item["containerPort"].text
            for spec in self.template["spec"]["containers"]
            for item in spec["ports"]
        }
        if port.text not in listed:
            defect = f"{what} names the port {port.text}, and no container lists a port of that name"
            self.site.broken(
                port.text,
                Kind.PORT,
                Loss("port-mismatch", port.location, defect, "name the containerPort so, or give the number"),
            )
        return listed.get(port.text, "")

    def _ports(self) -> Iterator[Port]:
        spec, containers = self.spec, list(self.template["spec"]["containers"])
        if self.is_cloud_run:
            listed = next(iter(spec["ports"]), spec)["containerPort"]
            if len(containers) == 1:
                yield Port(listed.text or "8080", listed.location, "Cloud Run", alone=True)
            return
        alone = containers == [spec]
        for probe in ("readinessProbe", "livenessProbe", "startupProbe"):
            asks = spec[probe]["httpGet"]
            port = (asks or spec[probe]["tcpSocket"] or spec[probe]["grpc"])["port"]
            if port and (number := self._number(port, f"the {probe}")) and alone:
                is_plain_http = asks and not asks["httpHeaders"] and asks["scheme"].text != "HTTPS"
                path = (asks["path"].text or "/") if is_plain_http else ""
                yield Port(number, port.location, f"the {probe}", True, path, port.column)
        for service in self._services() if alone else ():
            ports = [port for port in service["spec"]["ports"] if port["protocol"].text in ("", "TCP")]
            for port in (port["targetPort"] or port["port"] for port in ports):
                what = f"the Service {service['metadata']['name'].text}"
                if len(ports) == 1 or port.text.isdecimal():
                    yield Port(self._number(port, what), port.location, what, alone=len(ports) == 1, column=port.column)

    def _services(self) -> Iterator[Node]:
        for service in self.group.services_of(self.resource):
            if service["spec"]["clusterIP"].text != "None":
                yield service
