"""Google Cloud Build."""

from __future__ import annotations

from dataclasses import replace

from pathway import rules
from pathway.engine import programs
from pathway.engine.call import Call, Options, Status
from pathway.engine.expansion import assignment, expand
from pathway.engine.shell.interpreter import Shell
from pathway.engine.walk import Walk
from pathway.formats import document
from pathway.formats.document import Node
from pathway.formats.interpolation import compose_word
from pathway.model import paths
from pathway.model.environment import Environment
from pathway.model.location import Location
from pathway.model.trail import Loss
from pathway.model.value import SECRET, Value, absent, hole, is_known, unknown
from pathway.project.survey import Survey
from pathway.rules import names
from pathway.stages.ci import runner
from pathway.stages.docker.build import push
from pathway.stages.docker.naming import images_named
from pathway.stages.docker.state import repository
from pathway.stages.runtime.container import given
from pathway.stages.runtime.deploy_commands import GCLOUD_FLAGS, build_remotely, uploaded


def find(survey: Survey) -> list[str]:
    project = survey.project
    named = (
        found
        for name, found in project.by_name.items()
        if "cloudbuild" in name and name.endswith((".yml", ".yaml", ".json"))
    )
    return [path for found in named for path in found]


def walk(walk: Walk, path: str) -> None:
    """A trigger starts at the root, and `builds submit` beside the file. The one with the Dockerfile is taken."""
    if path in walk.reached:
        return
    site = walk.begin(path, Location(path), in_ci=True)
    beside = paths.child(paths.parent(path), "Dockerfile") in walk.project.modes and paths.parent(path)
    with site.surviving_bad_input():
        source = paths.child(paths.CHECKOUT, beside if beside and beside not in walk.project.text(path) else "")
        machine = runner.new_job(site, paths.name(path), Location(path), runner.cloned(site))
        _run(Call(site, machine, Environment(), source, Location(path)), path, {})


def submit(call: Call) -> Status:
    """`gcloud builds submit`."""
    options = Options(call.argv[1:], GCLOUD_FLAGS)
    words = [word for word in options.words if word != "beta"]
    source, file = call.path(words[2] if words[2:] else "."), call.find(options.text("--config") or "cloudbuild.yaml")
    if words[1:2] == ["submit"] and (tag := options.text("--tag", "-t")):
        build_remotely(call, source, tag)
    elif words[1:2] == ["submit"] and file is not None and file.origin is not None:
        call.site.walk.reached.add(file.origin)
        given = options.values("--substitutions")
        pairs = (assignment(value.saying(text)) for value in given for text in value.text.split(","))
        machine = replace(call.machine, tree=uploaded(call, source))
        _run(replace(call, machine=machine, cwd=source), file.origin, {name: value for name, value in pairs if value})
    return programs.prints_only(call)


def _run(call: Call, path: str, passed: dict[str, Value]) -> None:
    root = call.site.project.parsed(path, document.parse)
    defaults = {
        name: given(name, node.text if node.text and "$" not in node.text else hole(name), node.location)
        for name, node in root["substitutions"].mapping.items()
    }
    substitutions = defaults | passed

    def value(node: Node) -> Value:
        def lookup(name: str) -> Value:
            return substitutions.get(name, unknown(name)) if name.isupper() else Value(f"${{{name}}}")

        filled = expand(compose_word(node.text), lookup)
        return filled.saying(filled.text.replace("/workspace", call.cwd))

    for step in root["steps"]:
        variables = {
            name: v for name, v in (assignment(value(item)) for item in (*root["options"]["env"], *step["env"])) if v
        }
        variables |= {
            item.text: given(item.text, hole(SECRET + item.text), item.location) for item in step["secretEnv"]
        }
        maps_all = step["automapSubstitutions"].true or root["options"]["automapSubstitutions"].true

        def unset(name: str, step: Node = step, maps_all: bool = maps_all) -> Value:
            if maps_all and name in substitutions:
                return substitutions[name]
            if names.is_a("ambient", name) or (maps_all and not names.is_a("browser", name)):
                return unknown(name)
            return absent(
                Loss("ci-variable-missing", step.location, f"this step does not set {name}", f"add {name} to its env")
            )

        inner = replace(
            call,
            env=Environment(variables, unset),
            cwd=call.path(value(step["dir"]).text or "."),
            location=step.location,
        )
        _run_step(inner, step, [value(item) for item in step["args"]])
    for image in (image for node in root["images"] for image in images_named(call, value(node).text)):
        push(image)


def _run_step(call: Call, step: Node, arguments: list[Value]) -> None:
    builder = paths.name(repository(step["name"].text))
    program = step["entrypoint"].text or (
        ""
        if builder in rules.load("commands")["builders_without_entrypoint"]
        and arguments[:1]
        and "." not in arguments[0].text
        else builder
    )
    if step["script"]:
        runner.run_step(Shell(call), step["script"].text, step["script"].text_start)
    elif paths.name(program) in ("bash", "sh") and len(arguments) > 1 and "c" in arguments[0].text:
        runner.run_step(Shell(call), arguments[1].text, list(step["args"])[1].text_start)
    elif is_known(program):
        call.location = step["args"].location
        programs.run(call.running([*([program] if program else []), *arguments]))
