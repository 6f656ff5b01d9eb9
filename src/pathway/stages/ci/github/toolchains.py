"""What a runner's label and a job's setup steps show of its system."""

from __future__ import annotations

import re
from collections.abc import Mapping

from pathway import rules
from pathway.engine import system
from pathway.engine.call import Call
from pathway.engine.shell import redirects
from pathway.engine.system import runner
from pathway.formats.document import Node
from pathway.model import paths
from pathway.model.edit import DeleteLine, Edit, Substitute
from pathway.model.location import Location
from pathway.model.need import Kind
from pathway.model.trail import Loss
from pathway.model.value import Value, is_known
from pathway.project.files import Project
from pathway.rules.image_names import version_of
from pathway.rules.images import Libc
from pathway.stages.ci.github.state import JobState

_HOSTED = re.compile(r"ubuntu-(?:latest|\d\d\.\d\d)(-arm)?")
_PINNED = re.compile(r"v?(\d{1,4}(?:\.\d{1,4})*)(?:\.[x*])*")


def _is_older(project: Project, label: str) -> bool:
    dropped = rules.load("actions/prerequisites")["dropped"]
    return bool(label < dropped["from"] or ("latest" in label and project.day < dropped["latest_since"]))


def of_runner(project: Project, label: str, at: Location) -> system.System:
    hosted = _HOSTED.fullmatch(label)
    if hosted is None:
        return system.System()
    architecture = "arm64" if hosted[1] else "amd64"
    table = rules.load("actions/prerequisites")
    lacks, dropped = frozenset(table["runner_lacks"]), table["dropped"]
    if _is_older(project, label):
        lacks -= set(dropped["programs"])
    return system.System(
        None,
        label,
        at,
        libc=Libc.GLIBC,
        architecture=architecture,
        supplied={"gcc": at, "cc": at},
        lacks=lacks,
    )


def set_up(job: JobState, call: Call, inputs: Mapping[str, Value]) -> None:
    step = job.step
    name, _, ref = step["uses"].text.partition("@")
    for toolchain, keys in rules.load("actions/toolchains").get(name.lower(), {}).items():
        given = [(inputs[key].text, step["with"][key].location) for key in keys.split() if key in inputs]
        text, at = given[0] if given else (ref if "@" in keys else "", step["uses"].location)
        pinned = _PINNED.fullmatch(text.strip())
        # A second setup step adds its version beside the first.
        is_sure = pinned and not call.site.unsure and toolchain not in call.machine.system.toolchains
        system.provide_toolchain(call, toolchain, version_of(pinned[1]) if pinned and is_sure else (), at)
    if name.lower() == "pnpm/action-setup":
        _check_pnpm_versions(call, step, inputs, is_strict=job.major not in (1, 2, 3))


def check_go(job: JobState, call: Call) -> None:
    """Whoever runs go later, be it make or GoReleaser, gets the version that is set up here."""
    node, module = job.step["with"]["go-version"], redirects.content(call, "go.mod").text
    pinned, asked = _PINNED.fullmatch(node.text), re.search(r"(?m)^go (\d+\.\d+(?:\.\d+)?)", module)
    if (
        not pinned
        or not asked
        or job.text.count("setup-go@") > 1
        or not re.search(r"goreleaser|go build|\bmake\b", job.text)
    ):
        return
    has, wanted = version_of(pinned[1]), version_of(asked[1])
    # From 1.21 on go fetches the version that is asked for, unless setup-go forbids that, as it does from v6 on.
    is_kept = job.major >= 6
    if (
        has < wanted[: len(has)]
        and (has < (1, 21) or is_kept)
        and "GOTOOLCHAIN" not in call.site.project.text(node.location.path)
    ):
        edits = (Substitute(node.location, pinned[1], ".".join(asked[1].split(".")[: len(has)])),)
        defect, guess = (
            f"this sets up go {pinned[1]}, but go.mod needs go {asked[1]}",
            "the build may do with the older one",
        )
        loss = Loss(
            "toolchain-too-old", node.location, defect, f"use go {asked[1]} or newer here", edits, False, guess=guess
        )
        call.site.broken("go", Kind.PROGRAM, loss, fatal=True)


def _package_manager(call: Call, manifest: str) -> tuple[str, str] | None:
    """The name and the version that a package.json asks for. None where its content is not known."""
    content = redirects.content(call, manifest)
    if not content.known or not manifest.endswith(".json") or "devEngines" in content.text:
        return None
    found = re.search(r'"packageManager"\s*:\s*"(\w+)@([^"+]*)', content.text)
    return (found[1], found[2]) if found else ("", "")


def _check_pnpm_versions(call: Call, step: Node, inputs: Mapping[str, Value], *, is_strict: bool) -> None:
    version, node = inputs.get("version", Value("")).text, step["with"]["version"]
    manifest = inputs.get("package_json_file", Value("package.json")).text
    asked = _package_manager(call, manifest) if call.tree.expect(call.path(manifest)) else ("", "")
    if asked is None or not is_known(version):
        return
    if not version and asked[0] != "pnpm":
        defect = f"pnpm/action-setup is given no version, and finds none in {manifest}"
        loss = Loss("program-missing", step.location, defect, "add `version`, or check out a packageManager first")
    elif version and is_strict and asked[0] == "pnpm" and version.partition("+")[0] != asked[1]:
        edits: tuple[Edit, ...] = (DeleteLine(node.location),)
        if len(step["with"].mapping) == 1:
            edits += (DeleteLine(step["with"].heading),)
        defect = f"pnpm/action-setup refuses two versions of pnpm: this one, and {asked[1]} in {manifest}"
        loss = Loss("command-refused", node.location, defect, "take `version` out", () if step["with"].style else edits)
    else:
        return
    call.site.broken("pnpm", Kind.PROGRAM, loss, fatal=True)


def check_command(job: JobState, call: Call) -> None:
    """What a tool refuses, once it has read the project's own files."""
    if call.may_fail or not is_known(call.cwd) or call.through_package_script:
        return
    if call.program in ("apt", "apt-get") and "install" in call.words and job.scope.is_hosted:
        label, gone = call.machine.system.reference, rules.load("actions/prerequisites")["dropped"]["packages"]
        has_other_source = re.search(r"add-apt-repository|sources\.list", job.text)
        for name in (
            sorted(gone.keys() & call.words) if not (_is_older(call.site.project, label) or has_other_source) else ()
        ):
            call.refuse(name, Kind.PROGRAM, "command-refused", f"apt has no package {name} on {label}", gone[name])
    elif call.program == "terraform" and "init" in call.words:
        folder = call.path(next((word[7:] for word in call.words if word.startswith("-chdir=")), "."))
        for path in call.tree.glob(paths.child(folder, "*.tf")) if is_known(folder) else ():
            text = redirects.content(call, path).text
            if found := re.search(r'(?m)^[ \t]*required_version\s*=\s*"[>~= ]*(\d+(?:\.\d+)*)', text):
                at = Location(paths.shown(path), text.count("\n", 0, found.start()) + 1)
                system.need_toolchain(call, "terraform", version_of(found[1]), at, "required_version")
    elif (
        call.program in ("yarn", "pnpm")
        and job.scope.is_hosted
        and not job.hosted.unfollowed_actions
        and not {"-g", "--global", "global", "dlx", "-C", "--dir", "--cwd"} & set(call.words)
    ):
        name, version = _package_manager(call, "package.json") or ("", "")
        sets_up = re.search(r"corepack|yarn set|yarn@|setup-yarn|yarn-berry|volta|mise|nix", job.text)
        if call.program == "pnpm" and name == "yarn":
            loss = Loss(
                "command-refused", call.location, "pnpm refuses a project whose packageManager is yarn", "use yarn"
            )
        elif name == call.program == "yarn" and version[:2] != "1." and not sets_up and not _has_own_yarn(call):
            defect = f"the runner has Yarn 1, which refuses a project whose packageManager is yarn@{version}"
            edits = runner.step_before(call, "run: corepack enable")
            loss = Loss("command-refused", job.step.location, defect, "run `corepack enable` first", edits, safe=False)
        else:
            return
        call.site.broken(call.program, Kind.PROGRAM, loss, fatal=True)


def _has_own_yarn(call: Call) -> bool:
    settings = (
        paths.child(folder, name) for folder in paths.ancestors(call.cwd) for name in (".yarnrc.yml", ".yarnrc")
    )
    return any(re.search("yarnPath|yarn-path", redirects.content(call, path).text) for path in settings)
