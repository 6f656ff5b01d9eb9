"""What is wrong with a command line as it is written, whatever files and values it is given."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise, takewhile

from pathway import rules
from pathway.engine import grammar, references
from pathway.engine.grammar import Reading
from pathway.engine.walk import Site
from pathway.model import paths
from pathway.model.edit import Substitute
from pathway.model.location import Location
from pathway.model.need import Kind
from pathway.model.trail import Loss
from pathway.model.value import hole, is_known
from pathway.rules import grammars, names

_TAKE_ASSIGNMENTS = ("-e", "--env", "--build-arg", "--set", "-var")
_CONTINUES = re.compile(r""" *(-[-\w]|["'$.])""")


def check(site: Site, words: Sequence[str], at: Location) -> None:
    first = words[0]
    if re.fullmatch(r"(--?[a-z][\w-]*|-D[\w.-]+)(=.*)?", first) and site.project.line(at).lstrip().startswith(
        first[:3]
    ):
        flag, remedy = first.partition("=")[0], "end the line above with a backslash, and put nothing after that"
        above = Location(at.path, at.line - 1)
        line = site.project.line(above).strip()
        edits = (Substitute(above, line, f"{line} \\"),) if line and not set(line) & set("\\#|>") else ()
        _refuse(site, flag, Loss("command-refused", at, f"{flag} stands where a command should", remedy, edits, False))
    elif re.match(r"(echo|cd|docker|npm|git|export) ", first) and site.pipeline.in_ci:
        defect = "the quotes make all of this one word, which the shell takes for a program's name"
        _refuse(
            site, "quotes", Loss("command-refused", at, defect, "take the outer quotes off", guess="it may be text")
        )
    elif "\xa0" in first:
        defect = "this command holds a no-break space, at which the shell does not split it"
        _refuse(site, "no-break space", Loss("command-refused", at, defect, "type a plain one"))
    elif first not in ("echo", "printf") and (
        dashed := [word for word in words if re.match("[\u2013\u2014]-?[a-z]", word)]
    ):
        defect, guess = f"{dashed[0]} starts with a dash where a flag has hyphens", "it may be meant as text"
        _refuse(site, dashed[0], Loss("command-refused", at, defect, "type plain hyphens", guess=guess))
    elif (split := _split_assignment(words)) and split in site.project.line(own := _line_with(site, split, at)):
        edits, guess = (Substitute(own, split, split.replace(" ", "")),), "the program may join them"
        defect = "a space beside the = makes two words of this name and its value"
        _refuse(site, split, Loss("command-refused", own, defect, "take the space out", edits, False, guess=guess))
    elif site.in_image and names.is_a("dockerfile_keywords", first) and not site.running:
        defect = f"{first} is a Dockerfile instruction, but here the shell takes it for a command"
        loss = Loss("command-refused", at, defect, "start an instruction of its own with it", safe=False)
        if twice := re.match(r"RUN\s+RUN\b", site.project.line(at).lstrip()):
            loss = loss._replace(remedy="write it once", edits=(Substitute(at, twice[0], "RUN"),))
        _refuse(site, first, loss)
    elif misuses := list(_misuses(site, words, at)):
        for word, loss in misuses:
            _refuse(site, word, loss)
    elif program := grammars.command(paths.name(first)):
        _check_grammar(site, grammar.read(program, [_as_spelt(site, word, at) for word in words[1:]]), at)
    if first in ("docker", "helm", "gcloud", "aws") and site.pipeline.in_ci and not site.in_image:
        _check_arguments(site, words, at)


def _split_assignment(words: Sequence[str]) -> str:
    """As in `-e NAME =value` or `--flag = value`."""
    for before, name, word in zip(words, words[1:], words[2:], strict=False):
        if word.startswith("=") and word[:2] != "==" and (name.startswith("--") or before in _TAKE_ASSIGNMENTS):
            return f"{name} = " if word == "=" else f"{name} ="
    return ""


def _misuses(site: Site, words: Sequence[str], at: Location) -> Iterator[tuple[str, Loss]]:
    entries = rules.load("commands")["misuse"].get(paths.name(words[0]))
    if not entries or not site.pipeline.in_ci or site.running:
        return
    joined = " ".join(word.replace(" ", "_") for word in words[1:])
    for entry in entries:
        found = re.search(entry["words"], joined)
        is_spelt = found and (found[1][0] in "-\ue000" or found[1].strip() in _statement(site, at))
        if found and is_spelt and site.project.day >= entry.get("since", site.project.day):
            old = found[1]
            new = (
                entry["write"].format(old, kebab=re.sub("(?=[A-Z])", "-", old).lower(), cut=old[:-1])
                if "write" in entry
                else ""
            )
            line = _line_with(site, old, at)
            edits = (Substitute(line, old, new),) if new and site.project.line(line).count(old) == 1 else ()
            defect, remedy = entry["defect"].format(old), entry.get("remedy", f"write {new}")
            yield old, Loss("command-refused", line, defect, remedy, edits, False, guess=entry.get("guess", ""))


def _statement(site: Site, at: Location) -> str:
    """A command's line, and those that may go on with it."""
    return " ".join(site.project.line(at.down(count)) for count in range(40))


def _line_with(site: Site, text: str, at: Location) -> Location:
    return next((at.down(n) for n in range(40) if text in site.project.line(at.down(n))), at)


def _check_arguments(site: Site, words: Sequence[str], at: Location) -> None:
    table, program = rules.load("commands"), words[0]
    verb, operands = " ".join(words[:2]), [word for word in words[2:] if not word.startswith("-")]
    for reference in (
        operands[-2:] if verb == "docker tag" else operands[-1:] if verb in ("docker push", "docker pull") else ()
    ):
        references.check(site, reference, at, pushed=verb == "docker push", is_reuse=True)
    if verb == "helm push":
        for address in (word for word in operands if word.startswith("oci://")):
            references.check(site, address.removeprefix("oci://").rstrip("/"), at)
    if program == "docker" and "build" in words[1:3] and "--push" in words:
        for tag in (word for flag, word in pairwise(words) if flag in ("-t", "--tag")):
            references.check(site, tag, at, pushed=True)
    if program == "helm" and words[1:] and words[1] in table["helm_lacks"]:
        _refuse(site, verb, Loss("command-refused", at, f"there is no {verb}", f"use {table['helm_lacks'][words[1]]}"))
    for word, following in zip(words, [*words[1:], ""], strict=True):
        flag, equals, value = word.partition("=")
        value = value if equals else following
        if flag in table["split_at_commas"].get(program, ()) and not value.startswith("^") and "{" not in value:
            first, *rest = re.split(r"(?<!\\),", value)
            if "=" in first and any(entry and is_known(entry) and "=" not in entry for entry in rest):
                name = first.partition("=")[0]
                line, edits = _line_with(site, f"{name}=", at), tuple[Substitute, ...]()
                if program == "gcloud" and value.count("=") == 1 and "|" not in value and "@" not in value:
                    edits = (Substitute(line, f"{name}=", f"^@^{name}="),)
                remedy = "start the list with ^@^, and part it with @" if program == "gcloud" else "write \\, for it"
                defect = f"{flag} splits at every comma, so a part of a value becomes an entry with no name"
                _refuse(site, flag, Loss("command-refused", line, defect, remedy, edits, safe=False))
        elif program == "aws" and flag in table["aws_takes_json"] and re.fullmatch(r"[\w./-]+\.json", value):
            line = _line_with(site, value, at)
            defect, edits = (
                f"{flag} reads its value as JSON, and not as a path",
                (Substitute(line, value, f"file://{value}"),),
            )
            _refuse(site, flag, Loss("command-refused", line, defect, "put file:// before it", edits))


def _refuse(site: Site, subject: str, loss: Loss) -> None:
    site.broken(subject, Kind.PROGRAM, loss, fatal=not site.running)


def _as_spelt(site: Site, word: str, at: Location) -> str:
    """What a variable gives is never shown, and how the walk has split it is less sure."""
    name, equals, _ = word.partition("=")
    if re.search(r"\{[^{},]*,[^{}]*\}", word):
        return hole("words")
    if not is_known(word) or word in site.project.text(at.path):
        return word
    return f"{name}={hole('value')}" if equals and name in site.project.text(at.path) else hole("word")


def _check_grammar(site: Site, reading: Reading, at: Location) -> None:
    asks = reading.given("-i", "--interactive") and reading.given("-t", "--tty") and not reading.given("-d", "--detach")
    if asks and reading.command.name in ("docker run", "docker exec") and site.pipeline.in_ci:
        without = (Substitute(at, " -it ", " -i "),) if " -it " in site.project.line(at) else ()
        defect = f"{reading.command.name} asks for a terminal, and a CI step has none"
        _refuse(site, "--tty", Loss("command-refused", at, defect, "leave out -t", without))
    if not reading.faults:
        return
    lines = (site.project.line(at.down(count)) for count in range(1, 40))
    written = [site.project.line(at), *takewhile(_CONTINUES.match, lines)]
    is_literal, is_one_line = "$" not in "".join(written), not re.search(r"""[\\#&|;'"]""", written[0])
    if is_literal and grammars.has(reading.command.program, "settled") and at.path.startswith(".github/"):
        reading.faults = [each._replace(guess="") if each.guess == grammar.UNSEEN else each for each in reading.faults]
    if not site.pipeline.in_ci or site.in_image:  # which version runs, and with what arguments, is less sure there
        reading.faults = [fault for fault in reading.faults if not fault.guess]
    has_lost_dash = re.search(r" - +\d?[<>]", " ".join(written))  # the shell's grammar takes it for the redirection's
    for fault in () if has_lost_dash else reading.faults:
        line = _line_with(site, fault.word, at)
        word = rf"(?<![\w-]){re.escape(fault.word)}(?![\w-])" if fault.word else ""
        if spelt := re.search(word, site.project.line(line)):
            edits = (Substitute(line, fault.word, fault.write, spelt.start()),) if fault.write else ()
            if reading.command.name == "docker build" and not reading.operands and reading.is_whole and is_one_line:
                edits = (Substitute(at, last := site.project.line(at).split()[-1], f"{last} ."),)
            loss = Loss(
                "command-refused",
                line,
                fault.defect,
                fault.remedy,
                edits,
                not fault.guess and bool(fault.write),
                guess=fault.guess,
            )
            _refuse(site, fault.word or reading.command.name, loss)
