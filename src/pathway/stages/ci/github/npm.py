"""What publishing a package to npm takes: a login, the repository's name, and the files that it points to."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator

from pathway.engine import system
from pathway.engine.call import Call
from pathway.engine.shell import redirects
from pathway.engine.system import runner
from pathway.languages.javascript.packages.manifest import Package, package_in
from pathway.model import paths
from pathway.model.need import Kind
from pathway.model.trail import Loss
from pathway.model.value import is_known
from pathway.stages.ci.github import token
from pathway.stages.ci.github.state import JobState

_NODE_FOR_TRUSTED_PUBLISHING = 24  # the first that comes with npm 11.5
_BRINGS_NEWER_NPM = r"\bnpm@|(-g|--global) npm\b|\bnpm (-g|--global)|corepack"
_PNPM_THAT_USES_NPM = r'(pnpm@|"version": "?)([6-9]|10)\b'


def need_login(job: JobState, call: Call) -> None:
    text = json.dumps([job.job.plain(), job.workflow["env"].plain(), job.workflow["permissions"].plain()]) + job.text
    if re.search(r"npmrc|_auth\b|_authToken|npm (login|config|set)|\./\.github/", text) or not job.scope.is_hosted:
        return
    given = [name for name in ("NODE_AUTH_TOKEN", "NPM_TOKEN") if name in call.env.variables]
    if given:
        is_open = ".npmrc" in call.site.project.by_name or ("id-token" in text and not _has_old_npm(job, call, text))
        loss = None if is_open else _with_a_token(job, call, given)
    else:
        has_other_login = re.search(r"(?i)npm\w*token|AUTH_TOKEN|codeartifact|artifactregistry", text)
        is_open = bool(has_other_login) or "_auth" in redirects.content(call, ".npmrc").text
        loss = None if is_open else _as_trusted_publisher(job, call, text)
    if loss:
        loss = loss._replace(guess="it may be logged in in another way")
        call.site.broken(given[0] if given else "npm", Kind.RESOURCE, loss, fatal=True)


def _with_a_token(job: JobState, call: Call, given: list[str]) -> Loss | None:
    """npm reads no token from a variable, unless an .npmrc names it. setup-node writes one for its `registry-url`."""
    setup = next((step for step in job.job["steps"] if step["uses"].text.startswith("actions/setup-node@")), None)
    if setup and not setup["with"]["registry-url"]:
        defect = f"npm is not told to log in with {given[0]}"
        return Loss("not-granted", setup.location, defect, "give setup-node its `registry-url`")
    if setup and given == ["NPM_TOKEN"]:
        defect = "the .npmrc that setup-node writes reads NODE_AUTH_TOKEN, and the step has only NPM_TOKEN"
        return Loss("not-granted", call.location, defect, "give it that name")
    return None


def _as_trusted_publisher(job: JobState, call: Call, text: str) -> Loss | None:
    if lacking := token.lacking(job, job.in_step, "id-token", "publishing to npm with no token"):
        return lacking
    if not (node := system.toolchain(call, "node")) or not _has_old_npm(job, call, text):
        return None
    defect = f"the npm of Node {node.version[0]} cannot publish with no token"
    edits = runner.step_before(call, "run: npm install -g npm@11")
    return Loss("toolchain-too-old", node.location, defect, "run `npm install -g npm@11` first", edits, safe=False)


def _has_old_npm(job: JobState, call: Call, text: str) -> bool:
    node = system.toolchain(call, "node")
    if node is None or node.version[0] >= _NODE_FOR_TRUSTED_PUBLISHING or re.search(_BRINGS_NEWER_NPM, job.text):
        return False
    pinned = "".join(re.findall(r"pnpm@\d+", redirects.content(call, paths.in_checkout("package.json")).text))
    return call.program == "npm" or bool(re.search(_PNPM_THAT_USES_NPM, text + pinned))


def _published(call: Call) -> Package | None:
    """None where the command line names another, or a step has changed it."""
    is_plain = all(re.fullmatch(r"--(access|tag|provenance|no-git-checks)(=.*)?|\w+", w) for w in call.words[2:])
    package = package_in(call.site.project, call.tree, call.cwd) if is_plain and is_known(call.cwd) else None
    return package if package and not (package.file.edited or package.file.written) else None


def need_own_repository(job: JobState, call: Call) -> None:
    """The registry holds a package's provenance against the repository that its manifest names."""
    package, project = _published(call), call.site.project
    if package is None or "--provenance" not in call.words or re.search(r"pkg set|\bjq |repository", job.text):
        return
    own = project.on_github
    named = str(package.data.get("repository", ""))
    if not named or (own not in named and own.lower() in named.lower()):
        defect = f"with provenance, npm refuses a package whose `repository` is not exactly {own or 'this one'}"
        remedy, guess = f"set `repository.url` in {package.origin}", "a step may set it"
        loss = Loss("command-refused", call.location, defect, remedy, guess=guess)
        call.site.broken("repository", Kind.RESOURCE, loss, fatal=True)


def unbuilt_entry_point(call: Call) -> Iterator[str]:
    """The folder of its `main`, if git ignores that and no script of the package's own makes it on the way."""
    package = _published(call)
    if package and not {"prepare", "prepack", "prepublishOnly", "prepublish"} & package.table("scripts").keys():
        folder, slash, _ = str(package.data.get("main", "")).removeprefix("./").partition("/")
        if slash and call.site.project.ignored_by(paths.child(paths.parent(package.origin), f"{folder}/")):
            yield folder
