"""What is wrong with a command line as it is written, whatever files and values it is given."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from pathway import rules
from pathway.engine import references
from pathway.engine.walk import Site
from pathway.model.edit import Substitute
from pathway.model.location import Location
from pathway.model.need import Kind
from pathway.model.resemblance import closest
from pathway.model.trail import Loss
from pathway.model.value import is_known
from pathway.rules import derived, names

_START_ANOTHER = ("run", "exec")  # what follows their first operand is another program's


def check(site: Site, words: Sequence[str], at: Location) -> None:
    first = words[0]
    if re.fullmatch(r"--?[a-z][\w-]*(=.*)?", first) and site.project.line(at).lstrip().startswith(first[:3]):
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
    elif site.in_image and names.is_a("dockerfile_keywords", first) and not site.running:
        defect = f"{first} is a Dockerfile instruction, but here the shell takes it for a command"
        loss = Loss("command-refused", at, defect, "start an instruction of its own with it", safe=False)
        if twice := re.match(r"RUN\s+RUN\b", site.project.line(at).lstrip()):
            loss = loss._replace(remedy="write it once", edits=(Substitute(at, twice[0], "RUN"),))
        _refuse(site, first, loss)
    elif first in rules.load("commands")["checked_flags"]:
        _check_flags(site, ["docker-compose", *words[2:]] if list(words[:2]) == ["docker", "compose"] else words, at)
    if first in ("docker", "helm", "gcloud", "aws") and site.pipeline.in_ci and not site.in_image:
        _check_arguments(site, words, at)
    if site.pipeline.in_ci and not site.running:
        _check_misuse(site, words, at)


def _check_misuse(site: Site, words: Sequence[str], at: Location) -> None:
    for entry in rules.load("commands")["misuse"].get(words[0], ()):
        found = re.search(entry["words"], " ".join(word.replace(" ", "_") for word in words[1:]))
        if found and site.project.day >= entry.get("since", site.project.day):
            old = found[1]
            new = entry["write"].format(old, kebab=re.sub("(?=[A-Z])", "-", old).lower()) if "write" in entry else ""
            line = _line_with(site, old, at)
            edits = (Substitute(line, old, new),) if new and site.project.line(line).count(old) == 1 else ()
            defect, remedy = entry["defect"].format(old), entry.get("remedy", f"write {new}")
            _refuse(
                site, old, Loss("command-refused", line, defect, remedy, edits, False, guess=entry.get("guess", ""))
            )


def _line_with(site: Site, text: str, at: Location) -> Location:
    return next((at.down(n) for n in range(40) if text in site.project.line(at.down(n))), at)


def _check_arguments(site: Site, words: Sequence[str], at: Location) -> None:
    table, program = rules.load("commands"), words[0]
    verb, operands = " ".join(words[:2]), [word for word in words[2:] if not word.startswith("-")]
    if verb in ("docker push", "docker tag") and operands:
        references.check(site, operands[-1], at, pushed=verb == "docker push", is_reuse=True)
    if verb == "helm push":
        for address in (word for word in operands if word.startswith("oci://")):
            references.check(site, address.removeprefix("oci://").rstrip("/"), at)
    if verb == "docker build" or list(words[:3]) == ["docker", "buildx", "build"]:
        _check_build(site, words[words.index("build") + 1 :], at)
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


def _check_build(site: Site, words: Sequence[str], at: Location) -> None:
    flags = derived.table("programs/derived/flags")["commands"]["docker buildx build"].split()
    valued = {flag[:-1] for flag in flags if flag.endswith("=")} | {"-t", "-f", "-o", "-m", "-c"}
    pairs = list(zip(["", *words], words, strict=False))
    for tag in (word for before, word in pairs if before in ("-t", "--tag") and "--push" in words):
        references.check(site, tag, at, pushed=True)
    if not any(word == "-" or (before not in valued and not word.startswith("-")) for before, word in pairs):
        is_plain = "--help" not in words and not any(word in valued for word in words[-1:])
        defect, guess = "docker build is given no context", "" if is_plain else "a value may be missing instead"
        _refuse(site, "context", Loss("command-refused", at, defect, "add the folder, such as a dot", guess=guess))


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
            line = _line_with(site, flag, at)
            edits = (Substitute(line, flag, near),)
            _refuse(site, flag, Loss("command-refused", line, f"{command} has no flag {flag}", f"write {near}", edits))
    for flag in (flag for flag in given if len(flag) > 2 and f"-{flag}" in spelt and flag[1] != "-"):
        line, defect = _line_with(site, f" {flag}", at), f"{command} has no flag {flag}: a long one takes two hyphens"
        _refuse(
            site,
            flag,
            Loss("command-refused", line, defect, f"write -{flag}", (Substitute(line, f" {flag}", f" -{flag}"),)),
        )
    letters = "".join(flag for flag in given if re.fullmatch("-[a-z]+", flag))
    asks = all(short in letters or long in given for short, long in (("i", "--interactive"), ("t", "--tty")))
    if asks and words[0] == "docker" and site.pipeline.in_ci and "d" not in letters and "--detach" not in given:
        without = (Substitute(at, " -it ", " -i "),) if " -it " in site.project.line(at) else ()
        defect = f"{command} asks for a terminal, and a CI step has none"
        _refuse(site, "--tty", Loss("command-refused", at, defect, "leave out -t", without))


def _own_flags(words: Sequence[str], command: str, valued: set[str]) -> Iterator[str]:
    operands, is_value = -command.count(" ") - 1, False
    for word in words:
        if word == "--" or (operands > 0 and command.endswith(_START_ANOTHER)):
            return
        if word.startswith("-") and not is_value:
            yield word.partition("=")[0]
        elif not is_value:
            operands += 1
        is_value = not is_value and (word in valued or word in ("-e", "-v", "-p", "-w", "-u", "-f", "-n"))
