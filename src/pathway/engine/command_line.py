"""What is wrong with a command line as it is written, whatever files and values it is given."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from pathway import rules
from pathway.engine.walk import Site
from pathway.model.edit import Substitute
from pathway.model.location import Location
from pathway.model.need import Kind
from pathway.model.resemblance import closest
from pathway.model.trail import Loss
from pathway.rules import derived, names

_START_ANOTHER = ("run", "exec")  # what follows their first operand is another program's


def check(site: Site, words: Sequence[str], at: Location) -> None:
    first = words[0]
    if re.fullmatch(r"--?[a-z][\w-]*(=.*)?", first) and site.project.line(at).lstrip().startswith(first[:3]):
        flag, remedy = first.partition("=")[0], "end the line above with a backslash, and put nothing after that"
        _refuse(site, flag, Loss("command-refused", at, f"{flag} stands where a command should", remedy))
    elif "\xa0" in first:
        defect = "this command holds a no-break space, at which the shell does not split it"
        _refuse(site, "no-break space", Loss("command-refused", at, defect, "type a plain one"))
    elif site.in_image and names.is_a("dockerfile_keywords", first) and not site.running:
        defect = f"{first} is a Dockerfile instruction, but here the shell takes it for a command"
        _refuse(site, first, Loss("command-refused", at, defect, "start an instruction of its own with it"))
    elif first in rules.load("commands")["checked_flags"]:
        _check_flags(site, ["docker-compose", *words[2:]] if list(words[:2]) == ["docker", "compose"] else words, at)


def check_remote(site: Site, script: str, start: Location) -> None:
    """Of a script that runs on a server, only the spelling can be judged."""
    for found in re.finditer(r"(?m)(?:^|&&|;)[ \t]*(?:sudo )?((?:docker|helm|kubectl)(?:\\\n|[^\n;&|'\"#])*)", script):
        check(site, found[1].replace("\\\n", " ").split(), start.down(script.count("\n", 0, found.start(1))))


def _refuse(site: Site, subject: str, loss: Loss) -> None:
    site.broken(subject, Kind.PROGRAM, loss, fatal=not site.running)


def _check_flags(site: Site, words: Sequence[str], at: Location) -> None:
    table = derived.table("programs/derived/flags")["commands"] | rules.load("commands")["usual_flags"]
    plain = [word for word in words if not word.startswith("-")]
    verbs = (" ".join(plain[:length]) for length in (4, 3, 2))
    command = next((verb for verb in verbs if verb in table), "")
    if not command:
        return
    known = table[command].split()
    given = list(_own_flags(words, command, {flag[:-1] for flag in known if flag.endswith("=")}))
    spelt = {flag.rstrip("=") for flag in known}
    for flag in (flag for flag in given if flag.startswith("--") and flag not in spelt):
        near = closest(flag, spelt)
        if near and not (words[0] == "apk" and near.startswith(flag)):  # getopt takes the start of a flag
            line = next((at.down(n) for n in range(40) if flag in site.project.line(at.down(n))), at)
            edits = (Substitute(line, flag, near),)
            _refuse(site, flag, Loss("command-refused", line, f"{command} has no flag {flag}", f"write {near}", edits))
    letters = "".join(flag for flag in given if re.fullmatch("-[a-z]+", flag))
    asks = all(short in letters or long in given for short, long in (("i", "--interactive"), ("t", "--tty")))
    if asks and words[0] == "docker" and site.pipeline.in_ci and "d" not in letters and "--detach" not in given:
        without = (Substitute(at, " -it ", " -i "),) * (" -it " in site.project.line(at))
        defect = f"{command} asks for a terminal, and a CI step has none"
        _refuse(site, "--tty", Loss("command-refused", at, defect, "leave out -t", without))


def _own_flags(words: Sequence[str], command: str, valued: set[str]) -> Iterator[str]:
    operands, is_value = -command.count(" ") - 1, False
    for word in words:
        if word == "--" or (operands > 0 and command.endswith(_START_ANOTHER)):
            return
        if word.startswith("-") and not is_value:
            yield word.partition("=")[0]
        operands += not word.startswith("-") and not is_value
        is_value = not is_value and (word in valued or word in ("-e", "-v", "-p", "-w", "-u", "-f", "-n"))
