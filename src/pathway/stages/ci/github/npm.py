"""How a job logs in to publish a package to npm: with a token, or as a trusted publisher."""

from __future__ import annotations

import json
import re

from pathway.engine import system
from pathway.engine.call import Call
from pathway.engine.shell import redirects
from pathway.model import paths
from pathway.model.need import Kind
from pathway.model.trail import Loss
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
        is_open = ".npmrc" in call.site.project.by_name or "id-token" in text
        loss = None if is_open else _with_a_token(job, call, given)
    else:
        loss = None if re.search(r"(?i)npm\w*token|AUTH_TOKEN", text) else _as_trusted_publisher(job, call, text)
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
    node = system.toolchain(call, "node")
    if node is None or node.version[0] >= _NODE_FOR_TRUSTED_PUBLISHING or re.search(_BRINGS_NEWER_NPM, job.text):
        return None
    manifest = redirects.content(call, paths.in_checkout("package.json")).text
    pinned = "".join(re.findall(r"pnpm@\d+", manifest))
    if call.program == "pnpm" and not re.search(_PNPM_THAT_USES_NPM, text + pinned):
        return None
    defect = f"the npm of Node {node.version[0]} cannot publish with no token"
    return Loss("toolchain-too-old", node.location, defect, "set up Node 24, or run `npm install -g npm@latest` first")
