"""`docker buildx bake`."""

from __future__ import annotations

from fnmatch import fnmatchcase

from pathway.engine import programs
from pathway.engine.call import Call, Options, Status
from pathway.engine.expansion import expand
from pathway.engine.products import BuildCall
from pathway.formats import document, hcl
from pathway.formats.document import Node, overlay
from pathway.formats.interpolation import compose_word
from pathway.model import limits, paths
from pathway.model.value import Value, is_known, join, unknown
from pathway.stages.docker import arguments
from pathway.stages.docker.build import build_image


def from_command_line(call: Call) -> Status:
    options = Options(call.argv[1:], "-f --file --set --builder --progress --metadata-file")
    return bake(
        call, options.texts("-f", "--file"), options.words, options.values("--set"), pushed=options.has("--push")
    )


def bake(call: Call, files: list[str], targets: list[str], overrides: list[Value], *, pushed: bool) -> Status:
    found = (call.find(name) for name in files or ("docker-bake.hcl", "docker-bake.json", "docker-bake.override.hcl"))
    origins = [file.origin for file in found if file and file.origin and file.origin.endswith((".hcl", ".json"))]
    if not origins:
        flags = [word for name in files for word in ("-f", name)]
        return programs.run(
            call.running(["docker-compose", *flags, "build", *(["--push"] if pushed else []), *targets])
        )
    root = Node(None, call.location)
    for origin in origins:
        root = overlay(root, call.site.project.parsed(origin, hcl.parse if origin.endswith(".hcl") else document.parse))
    call.machine.built_image = True
    call.machine.reached_outside |= pushed
    for name in dict.fromkeys(leaf for target in targets or ["default"] for leaf in _leaves(root, target, 0)):
        if name not in root["target"] or "matrix" in root["target"][name]:
            call.site.not_followed(call.location, "bake target", "it is computed at run time")
            continue
        changes = [item for item in overrides if fnmatchcase(name, item.text.partition(".")[0])]
        _build(call, root, name, changes, pushed)
    return None


def _leaves(root: Node, name: str, depth: int) -> list[str]:
    if name not in root["group"] or depth > 3:
        return [name]
    return [leaf for member in root["group"][name]["targets"].texts for leaf in _leaves(root, member, depth + 1)]


def _inherited(root: Node, name: str, depth: int = 0) -> Node:
    merged = Node(None, root.location)
    if depth < limits.INCLUDE_DEPTH // 2:
        for parent in root["target"][name]["inherits"].texts[:4]:
            merged = overlay(merged, _inherited(root, parent, depth + 1))
    return overlay(merged, root["target"][name])


def _build(call: Call, root: Node, name: str, overrides: list[Value], pushed: bool) -> None:
    target = _inherited(root, name)

    def lookup(variable: str) -> Value:
        if variable not in root["variable"]:
            return unknown(variable)
        given, default = call.env.get(variable), root["variable"][variable]["default"].text
        if given.present or not default:
            return given
        return unknown(variable) if "$" in default else Value(default)

    def text(node: Node) -> Value:
        return expand(compose_word(node.text), lookup)

    def is_null(node: Node) -> bool:
        """Such an argument is not passed, so its ARG keeps the default."""
        variable = node.text.removeprefix("${").removesuffix("}")
        is_declared = variable in root["variable"] and "default" in root["variable"][variable].mapping
        return not node or (is_declared and root["variable"][variable]["default"].value is None and text(node).lost)

    items = [join([Value(f"{key}="), text(node)]) for key, node in target["args"].mapping.items() if not is_null(node)]
    items += [item.saying(item.text.partition(".args.")[2]) for item in overrides if ".args." in item.text]
    if target["args"].text or not all(is_known(item.text[:1]) for item in overrides):
        items.append(unknown("arguments"))
    at = root["target"][name].location
    passed, unpassed = arguments.collect(items, call.env, at, lambda arg, _: (f"add {arg} to this target's args", ()))
    context = call.path(text(target["context"]).text or ".")
    secrets = (arguments.fields(node.text).get("id") or node["id"].text for node in target["secret"])
    build = BuildCall(
        at,
        call.tree,
        context,
        paths.resolve(context, text(target["dockerfile"]).text or "Dockerfile"),
        unpassed,
        passed,
        text(target["target"]).text,
        {secret: unknown(secret) for secret in secrets if secret},
        {key: call.path(text(node).text) for key, node in target["contexts"].mapping.items()},
        tuple(text(tag).text for tag in target["tags"]),
        pushed=pushed or not call.site.pipeline.in_ci,
        platforms=arguments.platforms(text(node).text for node in target["platforms"]),
    )
    build_image(call.site, build, call.machine.job)
    for output in (text(node).text.rpartition("dest=")[2] for node in target["output"]):
        if "=" not in output:
            call.running(["bake", "--output", output]).may_write("the build", builds=False)
