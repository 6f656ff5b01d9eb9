"""A step's script whose lines do not end, or do not last, as its author took them to."""

from __future__ import annotations

import re
from collections.abc import Iterator

from pathway import rules
from pathway.engine.walk import Site
from pathway.formats.document import Node
from pathway.formats.expression import blanked
from pathway.model.edit import Edit, Rewrite, Substitute
from pathway.model.location import Location
from pathway.model.need import Kind
from pathway.model.trail import Loss


def check(site: Site, step: Node) -> None:
    node = step["run"]
    found = (*_folded(site, node), *_unended(site, node), *_escaped_spaces(site, node), *_swallowed(node))
    for subject, loss in (
        *found,
        *_lone_cd(node),
        *_several_lines(node),
        *_unexpandable(node),
        *_spaced_backslashes(node),
    ):
        site.broken(subject, Kind.RESOURCE, loss._replace(safe=False))


def _at(node: Node, offset: int) -> Location:
    return node.text_start.down(node.text.count("\n", 0, offset))


def _folded(site: Site, node: Node) -> Iterator[tuple[str, Loss]]:
    """Outside a `|` block, YAML joins the lines with spaces."""
    table = rules.load("commands")["folded"]
    numbers = (
        range(node.text_start.line, node.end[0] + 1)
        if node.style in ("", ">") and "\n" not in node.text.strip()
        else ()
    )
    lines = [site.project.line(Location(node.location.path, number)).strip() for number in numbers]
    lines = [line for count, line in enumerate(lines) if not count or line in node.text]
    for count, line in enumerate(lines[1:], 1):
        before = blanked(" ".join(lines[:count]))
        is_open = before.count("'") % 2 or before.count('"') % 2 or re.search(table["goes_on"], before)
        if re.match(table["commands"], line) and not is_open:
            defect = f"YAML joins these lines, so {line.split()[0]} becomes an argument of the command before it"
            edits = (
                _as_block(site, node) if all(re.match(table["commands"], each) for each in lines[1:] if each) else ()
            )
            at, guess = node.text_start.down(count), "that command may run it"
            yield "run", Loss("command-refused", at, defect, "write `run: |`", edits, guess=guess)
            return


def _as_block(site: Site, node: Node) -> tuple[Edit, ...]:
    start, _, first = site.project.line(node.heading).partition("run:")
    if node.style or not first:
        return (Rewrite(node.heading, 1, (f"{start}run: |",)),)
    rest = [
        site.project.line(node.heading.down(count)).strip() for count in range(1, node.end[0] - node.heading.line + 1)
    ]
    script = (" " * (len(start) + 2) + line if line else "" for line in (first.strip(), *rest))
    return (Rewrite(node.heading, len(rest) + 1, (f"{start}run: |", *script)),)


def _unended(site: Site, node: Node) -> Iterator[tuple[str, Loss]]:
    for found in re.finditer(r"""(?<!<)<<(?!<)-? *['"]?([A-Z_]{3,})\b(?!.*GITHUB_|")""", node.text):
        rest = node.text[found.end() :]
        end = re.search(rf"(?m)^ +{found[1]}$", rest)
        if (
            end
            and not re.search(rf"(?m)^\t*{found[1]}\b", rest)
            and "echo" not in node.text[: found.start()].split("\n")[-1]
        ):
            defect, remedy = f"this {found[1]} is indented, so it does not end the text", "indent it like the script"
            at, guess = _at(node, found.end() + end.start()), "the text may do with it"
            edits = (
                Rewrite(at, 1, (" " * site.project.line(node.text_start).index(node.text.split()[0]) + found[1],)),
            )
            yield found[1], Loss("command-refused", at, defect, remedy, edits, guess=guess)


def _swallowed(node: Node) -> Iterator[tuple[str, Loss]]:
    for found in re.finditer(r"(?m)(?<![;&|]) \\\n *(else|fi|done)$", node.text):
        at, defect = _at(node, found.start()), f"this backslash makes the {found[1]} below an argument"
        edits = (Substitute(at, " \\", ""),)
        yield found[1], Loss("command-refused", at, defect, "take it out", edits, guess="it may be one")


def _escaped_spaces(site: Site, node: Node) -> Iterator[tuple[str, Loss]]:
    if node.style in ("", ">") and node.end[0] > node.text_start.line and re.search(r" \\ +-", node.text):
        defect = "YAML joins these lines, so each backslash puts a space before the next flag"
        edits = _as_block(site, node)
        yield (
            "run",
            Loss("command-refused", node.location, defect, "write `run: |`", edits, guess="it may do with that"),
        )


def _lone_cd(node: Node) -> Iterator[tuple[str, Loss]]:
    if found := re.fullmatch(r"cd ((?!\.\.|-)[\w./-]+)\s*", node.text):
        defect, remedy = "a step's shell ends with it, so the next starts at the root again", "use `working-directory`"
        yield found[1], Loss("scope-ends", node.text_start, defect, remedy, guess="the next may do at the root")


def _several_lines(node: Node) -> Iterator[tuple[str, Loss]]:
    """The runner refuses a line with no name in GITHUB_OUTPUT or GITHUB_ENV."""
    command = rf"""\$\(({rules.load("commands")["prints_lines"]})[^|\n]*\)"""
    held = [
        name for name, *_ in re.findall(rf'(?m)^ *(\w+)="?{command}"?$', node.text) if node.text.count(f"{name}=") == 1
    ]
    value = "|".join([command, *(rf"\$\{{?{name}\}}?" for name in held)])
    for found in re.finditer(rf'echo "([\w-]+)=(?:{value})" *>> *"?\$\{{?(GITHUB_\w+)', node.text):
        defect = f"{found[1]} may have several lines, which the runner refuses in this form"
        remedy, guess = f"write {found[1]}<<EOF, the lines, and EOF", "a real run may give only one line"
        yield found[1], Loss("command-refused", _at(node, found.start()), defect, remedy, guess=guess)


def _unexpandable(node: Node) -> Iterator[tuple[str, Loss]]:
    """The shell stops at a ${ } that holds no variable."""
    text = "" if re.search(r"""<<-? *['"\\]""", node.text) else blanked(node.text)
    for part in re.finditer(r"""\\.|'[^']*'|(?<!\S)#.*|"(?:\\.|[^"\\])*"|\$\{[^{}\n]*\}""", text):
        found = (
            re.search(r"(?<!\\)\$\{([a-z]\w*)([. ])[^{}\n]*\}", part[0])
            if re.match(r"""\$|"(?!.*\$\(.*')""", part[0])
            else None
        )
        if found and found[0] in node.text:
            is_a_field = found[1] in ("github", "env", "secrets", "vars", "matrix", "steps", "needs", "inputs")
            meant = f"$({found[0][2:-1]})" if found[2] == " " else f"\\{found[0]}"
            at, defect = _at(node, node.text.index(found[0])), "the shell refuses this ${ }, which holds no variable"
            edits = (Substitute(at, found[0], meant),)
            if not is_a_field:  # which is reported as an expression that lacks its braces
                remedy = "write $( ) for a command, or escape the $"
                yield found[1], Loss("command-refused", at, defect, remedy, edits, guess="it may never be reached")


def _spaced_backslashes(node: Node) -> Iterator[tuple[str, Loss]]:
    """A flag on the next line is reported where the shell takes it for a command."""
    for found in re.finditer(r"(?m)^[^#\n]*( \\ +)\n(?! *-)(?= *\S)", node.text) if node.style == "|" else ():
        at, defect = _at(node, found.start()), "a space follows this backslash, so the command ends here"
        edits = (Substitute(at, found[1], " \\"),)
        yield "backslash", Loss("command-refused", at, defect, "take the space out", edits, guess="it may be text")
