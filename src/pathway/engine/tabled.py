"""Running a program by its entry in `rules/programs/`: what it reads, what it writes, and where it unpacks."""

from __future__ import annotations

import re
from collections.abc import Iterable
from contextlib import suppress
from fnmatch import fnmatchcase

from pathway import rules
from pathway.engine import files
from pathway.engine.call import Call, Options, known_part
from pathway.engine.shell import redirects
from pathway.model import paths
from pathway.model.errors import InputError
from pathway.model.gap import Affects
from pathway.model.layers import Possible, Unknown
from pathway.model.value import is_known
from pathway.rules.programs import Program


def selected(selectors: Iterable[str], options: Options, skipped: int = 0) -> list[str]:
    """The words of a command line that an entry points to. CONTRIBUTING.md lists the selectors."""
    operands, found = options.words[skipped:], []
    for selector in selectors:
        written, _, pattern = selector.partition(" ")
        words: list[str] = []
        for choice in written.split("|"):
            if not choice.startswith("@"):
                words = [choice]
            elif choice.startswith("@-"):
                words = options.texts(*choice[1:].split(","))
            elif choice == "@name":
                words = [paths.name(word.rstrip("/")).removesuffix(".git") for word in operands[:1]]
            else:
                first = int(choice[1:].removesuffix("+")) - 1
                words = operands[first : None if choice.endswith("+") else first + 1]
            if words:
                break
        found += [word for word in words if word and fnmatchcase(word, pattern or "*")]
    return found


def apply(call: Call, entry: Program) -> None:
    options, skipped = Options(call.argv[1:], entry.valued), entry.name.count(" ")
    step = f"{entry.name} at {call.location}"
    if not any(name in entry.unless.split() for name, _ in options.flags):
        for word in selected(entry.runs, options, skipped):
            files.require(call, word.partition(":")[0] or word, f"run by {call.program}")  # as in file.ini:section
        for word in selected(entry.reads, options, skipped):
            files.read(call, word.partition("#")[0])  # as in file#label
        for kind, selectors in ((Unknown, entry.writes), (Possible, entry.fills)):
            for path in map(call.path, selected(selectors, options, skipped)):
                reason = f"{step} may put it there"
                call.machine.add(kind(path, reason) if is_known(path) else Possible(known_part(path), reason))
    if entry.fetches and re.search(entry.saves_with, " ".join(call.words)):
        call.may_write(entry.name, builds=False)
        if not all(is_known(paths.name(word)) for word in options.words) and not selected(entry.writes, options):
            call.machine.add(Possible(call.cwd if is_known(call.cwd) else "/", f"{step} may download it"))
    call.leave_gap(Affects.PORTS, entry.serves)


def configuration(call: Call, entry: Program | None) -> str:
    """The text of the files that tell this program what to do: those that it is given, and those named after it."""
    if not is_known(call.cwd):
        return ""
    own = [name for name in call.tree.names(call.cwd) if name.lstrip(".").lower().startswith(call.program.lower())]
    given = [word.rpartition("=")[2] for word in call.words[1:]]
    texts = []
    for name in (*own, *given, *(entry.config if entry else ())):
        file = call.find(name)
        if file and file.origin and not file.folder:
            with suppress(InputError):  # a binary input names nothing
                texts.append(call.site.project.text(file.origin))
    if call.through_package_script:
        for name in rules.load("commands")["manifests"]:
            texts += re.findall(r'"([^"\s]*[./][^"\s]*)"', redirects.content(call, name).text)
    return " ".join(texts)
