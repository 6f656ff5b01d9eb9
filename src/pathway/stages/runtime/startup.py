"""The command line that a container starts with, from its descriptor, its image and that image's base."""

from __future__ import annotations

import json
import re
from itertools import pairwise

from pathway.engine import programs
from pathway.engine.call import Call
from pathway.engine.products import Container, Image, Startup
from pathway.model import paths
from pathway.model.edit import Substitute
from pathway.model.gap import Affects
from pathway.model.location import Location
from pathway.model.need import Kind
from pathway.model.trail import Loss
from pathway.model.value import hole
from pathway.rules.images import BaseImage
from pathway.rules.programs import program
from pathway.stages.docker.base import family_of

_FLAGS_FOR_CODE = ("-e", "--eval", "-c", "-r")
_REFERENCE = re.compile(r"\$\{?([A-Za-z_]\w*)[^}\s]*\}?")


def words_of(startup: Startup) -> tuple[str, ...]:
    return ("sh", "-c", *startup.words) if startup.in_shell else startup.words


def run_entrypoint(call: Call, image: Image, container: Container) -> None:
    base = family_of(call.site.walk, image.base)
    entrypoint = container.entrypoint or image.entrypoint
    command = container.command or (None if container.entrypoint else image.command)
    startups = [
        part for part in (entrypoint, None if entrypoint and entrypoint.in_shell else command) if part and part.words
    ]
    words = [word for part in startups for word in words_of(part)]
    call.location = startups[0].location if startups else Location(image.dockerfile)
    if startups[1:] and startups[1].in_shell and (fault := _fault_in(startups[1])):
        call.site.broken("CMD", Kind.PROGRAM, Loss("not-startable", startups[1].location, *fault))
    if startups and (entrypoint or _takes_a_command(base)) and (fault := _fault_in(startups[0])):
        call.site.broken(re.split("[ =]", words[0])[0], Kind.PROGRAM, Loss("not-startable", call.location, *fault))
        call.leave_gap(Affects.PORTS)
        return
    if not entrypoint:
        words = _through_base(call, base, words)
    if not words:
        call.site.step(call.location, "the base image's command", "what it runs is not known")
        call.leave_gap(Affects.PORTS)
        return
    for part in startups if not any(word == "-c" for word in words) else ():
        words = _without_literal_variables(call, words, part)
    programs.run(call.running(words))


def _takes_a_command(base: BaseImage | None) -> bool:
    return base is not None and base.entrypoint is not None and "entrypoint" in (*base.entrypoint, "entrypoint")[0]


def _fault_in(startup: Startup) -> tuple[str, str] | None:
    first = startup.words[0]
    if startup.in_shell and re.match(r"""\[ ?['"“][^ ]*['"”] ?[,\]"]|\[\w+,""", first):
        return (
            "this list is not JSON, so a shell is given its brackets",
            "write it with double quotes, and commas between",
        )
    if not startup.in_shell and re.match(r"[A-Z_]+=", first):
        return "no shell reads this command, so its assignment is taken for a program's name", "put `env` in front"
    if (
        not startup.in_shell
        and re.fullmatch(r"[\w./-]+( [\w./:=-]+)+", first)
        and program(paths.name(first.split()[0]))
    ):
        return (
            "no shell splits this command, so all of it is taken for a program's name",
            "make each word an item of the list",
        )
    return None


def _through_base(call: Call, base: BaseImage | None, words: list[str]) -> list[str]:
    """What the base image's entrypoint makes of the command; nothing where that is not known."""
    if base is None or base.entrypoint is None:
        is_operand = words and not words[0].startswith(("/", "./")) and paths.suffix(words[0])
        return [] if is_operand else words
    default = list(base.command or ())
    # An image that serves nothing has a prompt or a tool as its command, and is not meant to be left to it.
    words = words or (default if base.ports else [])
    if not words or not base.entrypoint:
        return words
    script = base.entrypoint[0]
    if "entrypoint" not in script:
        return [*base.entrypoint, *words]
    script = paths.resolve("/usr/local/bin", script)
    if (own := call.tree.find(script)) and own.present and own.origin:
        return [script, *words]
    # The makers' own scripts prepare a little and then run their arguments.
    if words[0].startswith("-") or words[0].endswith(base.scripts):
        words = [*default[:1], *words]
    if base.hooks and base.service and words[0] in base.service.commands:
        for path in call.tree.glob(f"{base.hooks}/*sh"):
            is_run_directly = base.hooks == "/docker-entrypoint.d" and path.endswith(".sh")  # others are sourced
            programs.run(call.running([path] if is_run_directly else ["sh", path]))
    return words


def _without_literal_variables(call: Call, words: list[str], startup: Startup) -> list[str]:
    arguments = (word for flag, word in pairwise(("", *startup.words)) if flag not in _FLAGS_FOR_CODE)
    references = [match for word in arguments for match in _REFERENCE.finditer(word)]
    if references and (entry := program(paths.name(words[0]))) and entry.literal:
        written = json.dumps(list(startup.words))
        shell_form = "exec " + " ".join(f'"{word}"' if set(word) & set("$ *;&|()") else word for word in startup.words)
        alone = list(startup.words) == words and call.site.project.line(startup.location).lstrip().upper().startswith(
            ("CMD", "ENTRYPOINT")
        )
        for match in references:
            defect = (
                f"no shell runs this command, so {paths.name(words[0])} gets the text ${match[1]} and not its value"
            )
            edits = (Substitute(startup.location, written, shell_form),) if alone else ()
            loss = Loss("exec-form-variable", startup.location, defect, "run it through a shell", edits)
            call.site.broken(
                match[1], Kind.VARIABLE, loss, call.env.get(match[1]).trail if call.env.get(match[1]).present else ()
            )
    return [_REFERENCE.sub(lambda match: hole(match[1]), word) for word in words]
