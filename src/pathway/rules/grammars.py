"""The command lines that programs take. rules/grammars.toml explains the notation."""

from __future__ import annotations

from functools import cache
from typing import NamedTuple

from pathway import rules
from pathway.rules import derived


class Command(NamedTuple):
    program: str
    path: str
    flags: dict[str, str]
    """With those of the commands above it. Each has its sign: "" for a switch, `=` or `*`."""
    required: tuple[str, ...]
    least: int
    most: int | None
    starts_another: bool
    children: tuple[str, ...]
    is_whole: bool
    """Its maker lists its flags, so that any other is unknown to it."""

    @property
    def name(self) -> str:
        """As people type it."""
        return f"{self.program.replace('docker-', 'docker ')} {self.path}".strip().replace("buildx build", "build")


def has(program: str, trait: str) -> bool:
    return program in rules.load("grammars")[trait]


def of(program: str, trait: str) -> str:
    return str(rules.load("grammars")[trait].get(program, ""))


@cache
def _table(program: str) -> dict[str, str]:
    facts = rules.load("grammars")
    table = dict(derived.table(f"programs/derived/{program}")["commands"] if program in facts["programs"] else {})
    for path, words in facts["also"].get(program, {}).items():
        table[path] = f"{table.get(path, '').strip('?')} {words}".strip()
        table.setdefault(path.rpartition(" ")[0], "")
    return table


def command(program: str) -> Command | None:
    program = rules.load("grammars")["same"].get(program, program)
    is_listed = has(program, "programs") or has(program, "also")
    return _command(program, "") if is_listed else None


def child(parent: Command, word: str) -> Command | None:
    """None where nothing is known of it."""
    program, path = parent.program, parent.path
    if other := rules.load("grammars")["same"].get(f"{parent.name} {word}"):
        program, _, inner = other.partition(" ")
        return _command(program, inner)
    words = _table(program).get(f"{path} {word}".strip(), "?")
    if words.startswith(">"):
        return child(parent, words[1:])
    return None if words == "?" else _command(program, f"{path} {word}".strip())


@cache
def _command(program: str, path: str) -> Command:
    table, start = _table(program), f"{path} ".lstrip()
    own = table.get(path, "").split()
    flags = dict(_command(program, path.rpartition(" ")[0]).flags) if path else {}
    flags |= {word.strip("!=*"): word[-1] * (word[-1] in "=*") for word in own if word[0] in "!-"}
    count = next((word[1:] for word in reversed(own) if word[0] == "#"), "")
    least, dash, most = count.partition("-")
    rests = (name.removeprefix(start) for name in table if name.startswith(start) and name != path)
    return Command(
        program,
        path,
        flags,
        tuple(word.strip("!=*") for word in own if word[0] == "!"),
        int(least) if dash else int(count == "..."),
        int(most) if most else None,
        count == "...",
        tuple(dict.fromkeys(rest.partition(" ")[0] for rest in rests)),
        has(program, "programs"),
    )
