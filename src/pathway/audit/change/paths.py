"""Paths and modules that a change removes, and that some wiring still names."""

from __future__ import annotations

import re
from collections.abc import Iterator

from pathway.audit.change.sides import Change, Doubt
from pathway.model import paths
from pathway.model.errors import InputError
from pathway.model.location import Location
from pathway.model.need import Kind
from pathway.model.trail import Loss
from pathway.project.files import Project
from pathway.rules import names

_TOKEN = re.compile(r"[\w@./*-]+")
_URL = re.compile(r"\w+://\S+|\b(?:uses|image|FROM):?\s+[^\s.]\S*")
_HARMLESS = re.compile(
    r"(?<![\w-])(?:rm|mkdir|echo)\s|\bname:|\bdescription\b|\boutput:|ignore|exclude|^\s*-\s*['\"]!|\[ +!? *-[def] "
)
# After these, a bare word is a path.
_BEFORE_A_PATH = re.compile(
    r"(?i)(?:(?:context|directory|dir|paths?|folder|root|base|chart|source|dockerfile|file|build|location)[\"']?\s*[:=]"
    r"|\b(?:cd|pushd|COPY|ADD)|\s(?:-C|-f|-k|--prefix|--cwd|--chdir))\s*[\"']?$"
)
_BEFORE_A_MODULE = re.compile(r"(?:-m|-A|--app)[\"',= ]+$")
_BEFORE_A_ROOTED_PATH = re.compile(r"(?i)(?:workspace|dir|root|pwd|module)[ })\"]*$|directory: *[\"']?$")
_BEFORE_WHAT_RUNS = re.compile(
    r"(?:\b(?:python3?|node|bash|sh|uvicorn|gunicorn|tsx)|\s(?:-m|-A|-f|--values|-var-file)|\"-[mA])[\"',= ]+$"
)
_DESTINATION = re.compile(r"(?m)^\s*(?:COPY|ADD|RUN (?:cp|mv|ln))\s.*\s(/\S+)\s*$|[\w}]:(/[\w./-]+)")
_MODULE_ENDINGS = (".py", "/__init__.py", "/__main__.py", ".java", ".kt")
_COMPILED_FROM = (".ts", ".mts", ".tsx", ".js")


class _Side:
    def __init__(self, project: Project) -> None:
        self.all = {*project.modes, *project.folders}
        self.by_name: dict[str, list[str]] = {}
        for path in self.all:
            self.by_name.setdefault(paths.name(path), []).append(path)

    def ending_in(self, *tails: str) -> list[str]:
        found = (path for tail in tails for path in self.by_name.get(paths.name(tail), ()) if _ends_in(path, tail))
        return sorted(found)

    def near(self, file: str, token: str) -> str:
        """What the token names from the file's own folder, or from one above it."""
        places = (paths.relative_to(folder, token) for folder in paths.ancestors(paths.parent(file)))
        return next((place for place in places if place and place in self.all), "")


def _ends_in(path: str, tail: str) -> bool:
    return path == tail or path.endswith(f"/{tail}")


def _readings(token: str, lead: str, rest: str) -> Iterator[tuple[str, ...]]:
    """The ends of the paths that a token may stand for: a file in an image, a compiled file, or a module."""
    parts = [part for part in token.split("/") if part not in ("", ".", "..")]
    if parts and ("." in parts[-1][1:] or len(parts) > 1):
        yield ("/".join(parts),)
    for skipped in (1, 2, 3) if token.startswith("/") and "." in paths.name(token) else ():
        if parts[skipped:]:
            yield ("/".join(parts[skipped:]),)
    built = next((index for index, part in enumerate(parts) if part in ("dist", "build", "out")), None)
    if built is not None and token.endswith((".js", ".mjs", ".cjs")):
        stem = "/".join(parts[built + 1 :]).rpartition(".")[0].removeprefix("src/")
        yield tuple(f"src/{stem}{ending}" for ending in _COMPILED_FROM)
    is_module = "." in token or re.match(r":[a-z_]+\b", rest) or _BEFORE_A_MODULE.search(lead)
    if is_module and re.fullmatch(r"[A-Za-z_]\w*(\.\w+)*", token):
        words = token.split(".")
        # The last word may be a name in the module, as in `celery -A shop.app`.
        is_exact = re.search(r"-m\W+$", lead) or (len(words) < 3 and not _BEFORE_A_MODULE.search(lead))
        for kept in (words,) if is_exact else (words, words[:-1]):
            if kept:
                yield tuple("/".join(kept) + ending for ending in _MODULE_ENDINGS)


class _Search:
    def __init__(self, change: Change) -> None:
        self.change, self.old, self.new = change, _Side(change.before.project), _Side(change.after.project)
        # Where a file is put in a container need not change when the file itself moves.
        found = (each for path in change.new.wiring for each in _DESTINATION.findall(change.new.text(path)))
        self.destinations = {copied or mounted for copied, mounted in found}

    def gone(self, file: str, token: str, lead: str, rest: str) -> str:
        """What the token named in the base, if it names nothing now."""
        token = re.sub(r"/[^/]*\*.*", "/", token)
        if "*" in token or token in self.destinations or not token.strip("./"):
            return ""
        is_path = "/" in token or "." in token or bool(_BEFORE_A_PATH.search(lead))
        is_rooted = token.startswith("/") and bool(_BEFORE_A_ROOTED_PATH.search(lead))
        relative = token.lstrip("/") if is_rooted else token
        if is_path and not relative.startswith("/"):
            if self.new.near(file, relative):
                return ""
            was = self.old.near(self.change.former(file), relative)
            # It may be written for another working folder, in which it is still there.
            is_anchored = relative.startswith("..") or bool(_BEFORE_A_PATH.search(lead)) or "*" in rest[:1]
            tail = relative.removeprefix("./").strip("/")
            if was and (not self.new.ending_in(tail) or (is_anchored and not self._moves_to(file, was, tail))):
                return was
        for tails in _readings(token, lead, rest):
            if self.new.ending_in(*tails):
                return ""
            if found := self.old.ending_in(*tails):
                return found[0]
        return ""

    def _moves_to(self, file: str, was: str, tail: str) -> bool:
        """Whether this file, or what calls it, may have been pointed at the folder that now holds the path."""
        homes = {path.removesuffix(tail).strip("/") for path in self.new.ending_in(tail)}
        is_built_elsewhere = "dockerfile" in file.lower() or not file.endswith((".yml", ".yaml"))
        text = self.change.new.text(file)
        return (
            was in self.new.all
            or is_built_elsewhere
            or any(re.search(rf"{re.escape(h)}/?[\"']?\s", text) for h in homes)
        )


def still_named(change: Change) -> Iterator[Doubt]:
    if not change.removed:
        return
    search, project = _Search(change), change.after.project
    for file in change.new.wiring:
        seen = set()
        for at, line in change.new.lines(file):
            line = "" if _HARMLESS.search(line) else _URL.sub("", line)
            for found in _TOKEN.finditer(line):
                token = found[0]
                was = search.gone(file, token, line[: found.start()], line[found.end() :])
                is_ignored = was and was not in change.renames and project.ignored_by(was)
                is_made = was and (is_ignored or names.is_a("build_outputs", paths.name(was)))
                if was and was not in seen and not is_made and not was.endswith(".md") and _was_here(change, was):
                    seen.add(was)
                    yield _doubt(change, was, at)


def still_listed(change: Change) -> Iterator[Doubt]:
    """A file goes through a list of folders by their bare names, and one of those has been renamed."""
    folders = change.after.project.folders
    for was in sorted(change.before.project.folders.keys() - folders.keys()):
        home, name = paths.parent(was), paths.name(was)
        beside = [each for each in folders.get(home, ()) if paths.child(home, each) in folders]
        fresh = [each for each in beside if paths.child(home, each) not in change.before.project.folders]
        for file in change.new.wiring if home and fresh else ():
            text = change.new.text(file)
            if f"{home}/$" in text and set(_TOKEN.findall(text)).isdisjoint(fresh):
                for at, line in change.new.lines(file, name):
                    if name in (words := _TOKEN.findall(line)) and not set(words).isdisjoint(beside):
                        yield _doubt(change, was, at)


def never_there(change: Change) -> Iterator[Doubt]:
    """A new line runs a file or one of the project's modules, and there is none of that name."""
    project, side = change.after.project, _Side(change.after.project)
    for at, line in change.added_lines:
        for found in () if _HARMLESS.search(line) else _TOKEN.finditer(_URL.sub("", line)):
            token, lead, rest = found[0], found.string[: found.start()], found.string[found.end() :]
            if not _BEFORE_WHAT_RUNS.search(lead) or token[0] in "/-" or "*" in token or rest[:1] in ("$", "{"):
                continue
            is_file = token.endswith((".py", ".sh", ".js", ".yml", ".yaml", ".tfvars"))
            is_own_module = "." in token and bool(side.ending_in(f"{token.partition('.')[0]}/__init__.py"))
            tails = [tail for each in _readings(token, lead, rest) for tail in each]
            if not is_file and not _BEFORE_A_MODULE.search(lead) and not rest.startswith(":"):
                continue
            stem = paths.name(token).rpartition(".")[0]
            is_there = side.ending_in(*tails) or (is_file and paths.name(token) in side.by_name)
            is_there = is_there or (token.endswith(".js") and any(name.startswith(f"{stem}.") for name in side.by_name))
            # Something else may make it, and would then name it too.
            uses = (row for path in change.new.wiring for _, row in change.new.lines(path, paths.name(token)))
            is_made = any(re.search(r">|\b(?:curl|wget|cp|mv|COPY|tee|outfile)\b", row) for row in uses)
            is_ignored = not token.endswith(".js") and project.ignored_by(token.removeprefix("./"))
            if (is_file or is_own_module) and not (is_there or is_made or is_ignored or "node_modules" in token):
                defect = f"this new line names {token}, and the project has nothing of that name"
                yield Doubt(token, Kind.FILE, Loss("half-added", at, defect, "add it, or correct the name"))


def _was_here(change: Change, path: str) -> bool:
    """A partial clone lacks some files on both sides."""
    project = change.before.project
    try:
        project.load(next(each for each in project.modes if paths.below(path, each) is not None), 0)
    except InputError:
        return False
    return True


def _doubt(change: Change, was: str, at: Location) -> Doubt:
    moved = (
        new.removesuffix(old.removeprefix(was))
        for old, new in change.renames.items()
        if paths.below(was, old) is not None
    )
    if was in change.after.project.modes or was in change.after.project.folders:
        defect, remedy = f"this file has moved, so this line no longer leads to {was}", "correct the path"
    elif now := next(moved, ""):
        defect, remedy = f"this change moves {was} to {now}, and this line still names it", f"name {now} here"
    else:
        defect, remedy = f"this change removes {was}, and this line still names it", "correct the line, or take it out"
    return Doubt(was, Kind.FILE, Loss("still-mentioned", at, defect, remedy))
