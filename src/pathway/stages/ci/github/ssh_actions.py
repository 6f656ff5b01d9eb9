"""Actions that send files to a server, or run a script there."""

from __future__ import annotations

import re
from collections.abc import Mapping

from pathway.engine import files
from pathway.engine.call import Call
from pathway.formats.document import Node
from pathway.model.edit import AddEntry, Edit, Rewrite, Substitute
from pathway.model.need import Kind
from pathway.model.trail import Loss
from pathway.model.value import Value, is_known
from pathway.stages.ci import server
from pathway.stages.ci.github.scope import Scope


def _sources(call: Call, node: Node, text: str) -> list[str]:
    """Only commas part them. Those that other signs part are reported, and then sent as if that were mended."""
    found = []
    for listed in text.split(","):
        words = listed.split()
        if words[1:] and all(word in node.text and call.tree.has(call.path(word)) for word in words):
            defect = f"only commas part {node.key.text if node.key else 'these'}, so these names are taken for one"
            first, *_ = call.site.project.line(node.heading).partition(":")
            length = 1 + node.text.strip().count("\n") + (node.style == "|")
            edits = (Rewrite(node.heading, length, (f"{first}: {','.join(words)}",)),)
            is_plain = (
                (node.style == "|" or node.end[0] == node.heading.line)
                and node.text.split() == words
                and "{" not in first
            )
            loss = Loss("file-missing", node.location, defect, "put commas between them", edits * is_plain, False)
            call.site.broken(words[0], Kind.FILE, loss, fatal=True)
            found += words
        elif words and "\n" not in listed.strip():
            found.append(listed.strip())
    return found


def run(call: Call, step: Node, scope: Scope, inputs: Mapping[str, Value], spelling: Mapping[str, str]) -> None:
    """`spelling` has the action's name for each input."""

    def given(role: str) -> str:
        return inputs.get(spelling.get(role, ""), Value("")).text.strip()

    for source in _sources(call, step["with"][spelling.get("sources", "")], given("sources")):
        if not source.startswith("!") and (found := files.read(call.running(["scp"]), source)):
            kept = source.removeprefix("./").split("/")[int(given("strip")) if given("strip").isdecimal() else 0 :]
            server.send(call, found.path, "/".join([given("target") or ".", *kept]))
    script, listed = (step["with"][spelling.get(role, "")] for role in ("script", "variables"))
    if not script:
        return

    def repair(name: str) -> tuple[str, tuple[Edit, ...]]:
        if "variables" not in spelling:
            return f"write ${{{{ env.{name} }}}}", ()
        edit: Edit = AddEntry(step.location, ("with",), spelling["variables"], name)
        if listed.text:
            first = listed.text.partition(",")[0].strip()
            edit = Substitute(listed.text_start, first, f"{name},{first}")
        return f"list {name} under `{spelling['variables']}`", (edit,)

    passed = re.split(r"[,\s]+", given("variables").upper())
    sends_all = given("all") == "true" or not is_known(given("variables"))
    sent = {name: value for name, value in call.env.variables.items() if sends_all or name.upper() in passed}
    text, inlined = scope.script(script)
    server.run(call, text, script.text_start, sent, repair, inlined, has_terminal=given("terminal") == "true")
