"""A script that its shell or its runner takes differently from how it reads."""

from __future__ import annotations

import re
from collections.abc import Iterable

from pathway import rules
from pathway.engine.call import Call
from pathway.engine.near_miss import meant_as
from pathway.engine.place import Fate
from pathway.engine.shell.interpreter import Shell
from pathway.engine.shell.words import pasted
from pathway.engine.walk import Site
from pathway.formats import expression
from pathway.formats import shell as ast
from pathway.formats.document import Node
from pathway.model.edit import AddEntry, Edit, Substitute
from pathway.model.location import Location
from pathway.model.need import Kind
from pathway.model.trail import Loss, losses
from pathway.model.value import hole, join
from pathway.model.words import Text
from pathway.stages.ci.github import layout, rehearsal, slips
from pathway.stages.ci.github.metadata import SEVERAL_LINES
from pathway.stages.ci.github.scope import Scope
from pathway.stages.ci.github.state import JobState
from pathway.stages.docker import registries

# Only at the start of a line, where it is sure to be reached, or to be parsed.
_NOT_FOR_DASH = re.compile(r"(?m)^(?:set -[a-z -]*o (pipefail)$|(source) |(function) \w+|\w+(=\()|if (\[\[) )")
_NOT_FOR_POWERSHELL = re.compile(r"(?m)^(if \[|export \w+=|set -e|for \w+ in .*; do\b)|( \\)$(?=\n +-)")
_MAY_SLIP = r"GITHUB_|::|\[ |if \[| =|wc -l|\$\w+=|\.outputs\.[mla]| // |--[a-z-]+,|secrets\.|base64|\}\}\}"
_TAGS_AS_ONE_WORD = re.compile(
    r"(?m)(?:(?: -t| --tag| --image|docker (?:push|pull|tag))[ =]+\"?|echo \"?\w+=(?=.*GITHUB_(?:ENV|OUTPUT)))"
    r"\$\{\{ *steps\.([\w-]+)\.outputs\.tags *\}\}"
)


def _line(text: str, start: Location, found: re.Match[str]) -> Location:
    return start.down(text.count("\n", 0, found.start()))


def check_powershell(job: JobState, scope: Scope, step: Node) -> None:
    text = re.sub(r"""(?m)^\s*#.*|@(['"])$(?s:.*?)^\1@|'[^'\n]*'|`\$""", "", expression.blanked(step["run"].text))
    unset = (
        name
        for name in re.findall(
            r"(?m)\$\{?([A-Z][A-Z0-9_]+)\b(?!:)", re.sub(r"(?m)^\s*(echo|Write-Host) [^>|\n]*$", "", text)
        )
        if name in scope.env.variables or name.startswith("GITHUB_")
        if not re.search(rf"(?i)\$\{{?{name}\}}? *(=|in\b)", text)
    )
    if found := _NOT_FOR_POWERSHELL.search(text):
        name, defect = "shell", f"this step runs in PowerShell, which does not take `{found[0].strip()}`"
    elif name := next(unset, ""):
        defect = f"this step runs in PowerShell, where ${name} is empty"
    else:
        return
    edits = () if step["shell"] else (AddEntry(step.location, (), "shell", "bash"),)
    remedy, guess = "add `shell: bash`, or write it for PowerShell", "" if name == "shell" else "it may do without"
    loss = Loss("wrong-shell", step["run"].location, defect, remedy, edits, safe=False, guess=guess)
    scope.wiring.broken(name, Kind.PROGRAM, loss)


def check_system(job: JobState, scope: Scope, label: str) -> None:
    """A command or an action for another system, in a step that runs on all of a matrix."""
    node, table = job.step["run"] or job.step["uses"], rules.load("actions/prerequisites")["other_systems"]
    system = re.fullmatch(r"(windows|macos)-(latest|\d+)", label)
    if (
        not system
        or re.search(table["may_bring"], job.text)
        or re.search(r"\bexit\b|<<", node.text)
        or "matrix" in job.job["if"].text
    ):
        return
    lacked = rf"(?m)^(?:sudo )?({table[system[1]]}) (?!.*\|\|)" if job.step["run"] else f"^({table['linux_actions']})"
    if found := re.search(lacked, node.text):
        defect, remedy = f"this step also runs on {label}, which cannot run {found[1]}", "give it an `if` on runner.os"
        at, guess = _line(node.text, node.text_start, found), "an earlier step may bring it"
        test = f"runner.os != '{'Windows' if system[1] == 'windows' else 'macOS'}'"
        can_skip = "matrix" in job.job["runs-on"].text and not job.step["if"]
        edits = (AddEntry(job.step.location, (), "if", test),) if can_skip else ()
        scope.wiring.broken(
            found[1], Kind.PROGRAM, Loss("program-missing", at, defect, remedy, edits, False, guess=guess)
        )


def check_command(call: Call) -> None:
    """`sh FILE` ignores the file's own first line."""
    is_run = call.program == "sh" and call.words[1:] and call.machine.system.reference and not call.may_fail
    file = call.find(call.words[1]) if is_run else None
    if file and file.origin and not file.folder and not file.edited:
        text, edits = call.site.project.text(file.origin), call.edit(f"sh {call.words[1]}", f"bash {call.words[1]}")
        if edits or text.startswith("#!"):  # with no such line, bash runs it itself
            _check_dash(call.site, text, file.origin, call.location, edits)


def _check_dash(site: Site, text: str, name: str, at: Location, edits: tuple[Edit, ...]) -> None:
    if "BASH_VERSION" not in text and (found := _NOT_FOR_DASH.search(text.partition("<<")[0])):
        word = found[found.lastindex or 0]
        defect = f"{name} is run by sh, which is dash on Ubuntu and has no `{word}`"
        guess = "the script may go on without it" if word in ("[[", "source") else ""
        loss = Loss("wrong-shell", at, defect, "run it with bash", edits, safe=False, guess=guess)
        site.broken(name, Kind.PROGRAM, loss, fatal=True)


def check_step(job: JobState, scope: Scope, shell: Shell, text: str, exported: Iterable[str]) -> None:
    node, named = job.step["run"], job.step["shell"] or job.defaults["shell"]
    script = join(pasted(text, list(shell.inlined))).text
    if named.text == "sh" and scope.is_hosted:
        _check_dash(scope.site, text, "this step", named.location, (Substitute(named.location, ": sh", ": bash"),))
    if not scope.run.is_rehearsal and not job.is_windows and re.search(_MAY_SLIP, node.text):
        starts = (
            each for each in rehearsal.statements(ast.parse(text)) if isinstance(each, ast.Command | ast.Declaration)
        )
        slips.check(scope.wiring, "command", map(node.text_start.down, sorted({each.line for each in starts})))
    if not scope.run.is_rehearsal:
        layout.check(scope.wiring, job.step)
    for reference in re.findall(r"[^\s\"'=]+/[^\s\"'=:]+:[^\s\"']+", script) if scope.site.pipeline.tags_lacked else ():
        if reference.endswith(hole("github.sha")) and not re.search("cache|tag |-t ", text):
            registries.need_image(scope.site, reference, node.text_start, Fate.IN_THE_BUILDER)
    for found in _TAGS_AS_ONE_WORD.finditer(node.text):
        if SEVERAL_LINES in (job.outputs.get(found[1].lower()) or ()):
            defect, remedy = f"{found[1]} gives several tags, a line each, where one belongs", "loop over them"
            at, guess = _line(node.text, node.text_start, found), "a real run may give only one"
            scope.wiring.broken("tags", Kind.RESOURCE, Loss("command-refused", at, defect, remedy, guess=guess))
    for name in sorted(shell.variables.expanded.intersection(exported) - shell.variables.assigned.keys()):
        _check_read_too_early(scope, node, text, name)
    for name in sorted(shell.variables.expanded - shell.variables.assigned.keys() - scope.env.variables.keys()):
        if scope.env.get(name).lost and not scope.env.get(name).supplied:
            _check_unset(job, scope, text, name)
    if re.search(r'[{,] ?"\w+" ?:', text):
        _check_json(scope, node, text)


def _relied_on(name: str, text: str) -> re.Match[str] | None:
    """The first line that does more with the variable than print or test it, and gives it no default."""
    return re.search(rf"(?m)^(?! *(#|(echo|printf)[^>|\n]*$|.*(SUMMARY|\[ ))).*\$\{{?{name}\b(?!:?[-+=])", text)


def _check_read_too_early(scope: Scope, node: Node, text: str, name: str) -> None:
    use = _relied_on(name, text)
    if use and scope.env.get(name).lost and f"{name}=" in text[: use.start()]:
        defect = f"{name} is written to GITHUB_ENV, which only later steps read, so it is empty here"
        remedy, guess = f"also set {name} in this script", "the command may do without it"
        loss = Loss("not-exported", _line(text, node.text_start, use), defect, remedy, guess=guess)
        scope.wiring.broken(name, Kind.VARIABLE, loss)


def _check_unset(job: JobState, scope: Scope, text: str, name: str) -> None:
    use = _relied_on(name, text) or re.search(rf'\[ "?\$\{{?{name}\}}?"? ==? "?[\w/*]', text)
    # One that is given a default, asked for, or joined to another is known to be empty at times.
    if (
        not use
        or name.islower()
        or re.search(rf"\$\{{{name}:?[-+=?]| -[nz] \W*{name}|\b{name}=(?!\W*\$\{{?{name}\b)|\$\w+\${name}", text)
        or re.search(rf"\bPATH=\S*\$\{{?{name}\b", text)
    ):
        return
    at, set_here = _line(text, job.step["run"].text_start, use), [*scope.env.variables, *re.findall(r"\b(\w+)=", text)]
    parts = re.fullmatch(r"([A-Z][A-Z0-9_]*?)_[A-Z]?[a-z]\w*", name)
    if parts and parts[1] in set_here and f"${name}" in text:
        defect, remedy = f"the shell reads this as one variable, {name}, which is empty", f"write ${{{parts[1]}}}"
        edits: tuple[Edit, ...] = (Substitute(at, f"${parts[1]}_", f"${{{parts[1]}}}_"),)
    elif near := meant_as(
        name, (other for other in job.step["env"].mapping if not re.search(rf"\b{other}\b(?!=)", text))
    ):
        defect, remedy = f"this uses ${name}, and the step sets {near}", f"call it {name}"
        edits = (Substitute(job.step["env"][near].heading, f"{near}:", f"{name}:"),)
    elif not (scope.may_export or scope.is_called or re.search(r"os-release|printf -v|\b(read|eval) ", text)):
        lost = losses(scope.env.get(name).trail)[0]
        defect, remedy, edits = f"nothing sets {name}, so it is empty here", lost.remedy, lost.edits
    else:
        return
    loss = Loss("ci-variable-missing", at, defect, remedy, edits, safe=False, guess="the command may do without it")
    scope.wiring.broken(name, Kind.RESOURCE, loss)


def _check_json(scope: Scope, node: Node, text: str) -> None:
    """In "{"a":1}" the inner quotes end the outer ones, and the shell removes both."""
    for command in rehearsal.statements(ast.parse(text)):
        if isinstance(command, ast.Command) and command.words[:1] in [
            ((Text(name),),) for name in ("echo", "curl", "aws")
        ]:
            for word in command.words:
                marked = "".join(
                    part.text if part.quoted else f"<{part.text}>" for part in word if isinstance(part, Text)
                )
                if found := re.search(r"[{,]\s*<(\w+)>\s*:", marked):
                    defect = f"the shell takes the quotes off {found[1]}, so this is not JSON"
                    remedy, guess = 'write \\" for each inner quote', "its reader may do without them"
                    loss = Loss("command-refused", node.text_start.down(command.line), defect, remedy, guess=guess)
                    scope.wiring.broken(found[1], Kind.RESOURCE, loss)
