"""The `helm` command in a pipeline."""

from __future__ import annotations

import re
from fnmatch import fnmatchcase

from pathway.engine import files, programs
from pathway.engine.call import Call, Options, Status
from pathway.engine.releases import Purpose, Release, Values
from pathway.engine.shell import redirects
from pathway.engine.witness import Ran
from pathway.formats import document
from pathway.model import paths
from pathway.model.errors import InputError
from pathway.model.layers import Possible
from pathway.model.location import Location
from pathway.model.need import Kind
from pathway.model.trail import Loss
from pathway.model.value import HOLE, hole, is_known
from pathway.stages.runtime.deploy_commands import need_cluster
from pathway.stages.runtime.helm import values

# In the order in which helm applies them.
_SETTERS = ("--set-json", "--set", "--set-string", "--set-file", "--set-literal")
_VALUED = (
    "-f --values -n --namespace --version --timeout --repo --kube-context --kubeconfig --description --history-max -o "
    "--output --output-dir --post-renderer --post-renderer-args --username --password --kube-version -a --api-versions "
    "-s --show-only -l --labels --name --name-template --kube-token --kube-apiserver --kube-ca-file --ca-file"
)
_CHANGE_VALUES = ("--reuse-values", "--reset-then-reuse-values", "--post-renderer")
_FETCHED = "helm fetches the chart's dependencies"


def helm(call: Call) -> Status:
    options = Options(call.argv[1:], [*_VALUED.split(), *_SETTERS])
    verb, *operands = options.words or [""]
    if verb in ("dependency", "dependencies", "dep"):
        folder = call.path(operands[1] if operands[1:] else ".")
        every = (paths.in_checkout(paths.parent(path)) for path in call.site.walk.survey.named("Chart.yaml"))
        for chart in [folder] if is_known(folder) else every:
            call.machine.add(Possible(paths.child(chart, "charts"), _FETCHED))
    elif verb in ("upgrade", "install", "template") and operands and not options.has("--output-dir"):
        _release(call, options, verb, operands)
    elif verb in ("package", "create", "fetch", "secrets") or options.has("--output-dir"):
        return programs.unknown_program(call)
    return programs.prints_only(call)


def _in_likely_folder(call: Call) -> Call:
    """Where part of the folder's name is only known to CI, and one chart alone fits the rest."""
    pattern = HOLE.sub("*", paths.shown(call.cwd))
    charts = [paths.parent(path) for path in call.site.walk.survey.named("Chart.yaml")]
    fitting = [folder for folder in charts if pattern.strip("*/") and fnmatchcase(folder, pattern)]
    if is_known(call.cwd) or len(fitting) != 1:
        return call
    moved = call.copy()
    moved.cwd = paths.in_checkout(fitting[0])
    return moved


def _release(call: Call, options: Options, verb: str, operands: list[str]) -> None:
    call = _in_likely_folder(call).copy()
    call.site = call.site_if_it_stops
    # A word that only CI knows, beside the name and the chart, may hold any flags.
    written = next((word for word in reversed(operands) if call.find(f"{word}/Chart.yaml")), operands[:2][-1])
    is_open = len(operands) > 2 or options.has(*_CHANGE_VALUES)
    doubt = "it may be given values that only the pipeline knows" if is_open else ""
    given = [_values_file(call, name) for text in options.texts("-f", "--values") for name in text.split(",")]
    given += [each for flag in _SETTERS for text in options.texts(flag) for each in _settings(call, flag, text)]
    is_check = verb == "template" or options.has("--dry-run")
    if not is_check:
        call.site.pipeline.cycle.append("Kubernetes rollout")
        need_cluster(call)
    if written.startswith(("./", "../")) and not written.endswith(".tgz"):
        files.require(call, written, "installed by helm")
    description = call.find(f"{written}/Chart.yaml")
    if description is None or description.origin is None or options.has("--repo"):
        if not is_check:
            call.site.step(call.location, "its chart", "it is not one of the project's, so it is not rendered")
        return
    if None in given or _may_be_rewritten(call, f"{written}/values.yaml"):
        doubt = doubt or "some of its values are made by the pipeline"
    if call.site.pipeline.in_ci and not options.has("--dependency-update"):
        _check_dependencies(call, written, description.origin)
    call.site.walk.releases.append(
        Release(
            call.site,
            call.location,
            paths.parent(description.origin),
            Purpose.CHECK if is_check else Purpose.DEPLOY,
            next((word for word in operands if word != written), ""),
            options.text("-n", "--namespace"),
            tuple(filter(None, given)),
            doubt,
        )
    )


def _may_be_rewritten(call: Call, name: str) -> bool:
    file = call.find(name)
    is_named = any(isinstance(layer, Ran) and paths.name(name) in layer.named for layer in call.tree.layers)
    return is_named or (file is not None and (file.edited or file.written is not None))


def _values_file(call: Call, name: str) -> Values | None:
    """None where its content is not known."""
    is_file = name not in ("", "-") and "://" not in name and not name.startswith("/dev/")
    found = files.require(call, name, "read by helm") if is_file else None
    if found is None or found.file.folder:
        return None
    if found.file.origin is not None:
        return None if _may_be_rewritten(call, found.path) else values.from_file(call.site.project, found.file.origin)
    try:
        written = document.parse(text := redirects.content(call, found.path).text, call.location.path)
    except InputError:
        return None
    if not written.mapping:
        return None
    return Values("--values", text, _placed(written, call.location))


def _placed(node: document.Node, at: Location) -> document.Node:
    is_text = not node.mapping
    return document.Node(node.text or None if is_text else {k: _placed(v, at) for k, v in node.mapping.items()}, at)


def _settings(call: Call, flag: str, text: str) -> list[Values | None]:
    found: list[Values | None] = []
    for item in [text] if flag in ("--set-json", "--set-literal") else re.split(r"(?<!\\),(?=[^,={}]*=)", text):
        key, equals, _ = item.partition("=")
        if not equals or not is_known(key) or (flag == "--set-json" and not is_known(item)):
            found.append(None)
        elif flag == "--set-file":
            found.append(values.from_flag("--set-string", f"{key}={hole(key)}", _line_of(call, key)))
        else:
            found.append(values.from_flag(flag, item, _line_of(call, key)))
    return found


def _line_of(call: Call, key: str) -> Location:
    """Such a command mostly runs over many lines."""
    at, project = call.location, call.site.project
    while f"{key}=" not in (line := project.line(at)):
        if not line.endswith("\\"):
            return call.location
        at = at.down(1)
    return at


def _check_dependencies(call: Call, written: str, description: str) -> None:
    folder = call.path(f"{written}/charts")
    for entry in call.site.project.parsed(description, document.parse)["dependencies"]:
        name = entry["name"].text
        if not call.tree.names(folder) and call.tree.expect(f"{folder}/{name}.tgz") is None:
            defect = f"the chart depends on {name}, which is not in its charts/ folder, and no step fetches it"
            loss = Loss("chart-not-rendered", call.location, defect, "run `helm dependency build` first")
            has_action = call.machine.job is not None and call.machine.job.unfollowed_actions
            site = call.site.unless("an action that is not followed may fetch it", has_action)
            site.broken(name, Kind.RESOURCE, loss, fatal=True)
