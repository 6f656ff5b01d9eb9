"""COPY and ADD."""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import replace
from fnmatch import fnmatchcase

from pathway.engine import files, slips
from pathway.engine.commands.files import grants_execute
from pathway.engine.files import Found
from pathway.engine.products import BuildCall
from pathway.engine.system import users
from pathway.engine.walk import Site
from pathway.formats.dockerfile import Instruction, parse
from pathway.model import paths
from pathway.model.edit import Edit, InsertLine, Substitute
from pathway.model.file import File
from pathway.model.layers import Amended, Copied, Possible, Put, Unknown
from pathway.model.location import Location
from pathway.model.need import Kind
from pathway.model.trail import Hop, Loss, Stage
from pathway.model.tree import Layer, Tree, has_wildcard
from pathway.model.value import Value, is_known
from pathway.rules import names
from pathway.stages.docker.context import Context
from pathway.stages.docker.state import State

_ARCHIVES = (".tar", ".tgz", ".tar.gz", ".tar.bz2", ".tar.xz", ".tar.zst")


class Copy:
    def __init__(self, site: Site, call: BuildCall, state: State, instruction: Instruction, tree: Tree | None) -> None:
        """`tree` is what it copies from; None for an image that is not built here."""
        self.site, self.call, self.state, self.instruction, self.tree = site, call, state, instruction, tree
        self.at = instruction.location
        self.from_context = instruction.flag("from") is None
        self.hop = Hop(Stage.DOCKERFILE, self.at, f"copied by {instruction.keyword}")

    def run(self, sources: list[str], destination: str, inline: dict[str, Value]) -> None:
        state = self.state
        if not is_known(destination):
            state.tree = state.tree.add(Unknown("/", f"{self.at} copies to a place that is computed at build time"))
            return
        target = paths.resolve(state.workdir, destination)
        self._hand_over(target)
        existing = state.tree.find(target)
        into = destination.endswith(("/", "/.")) or destination == "." or len(sources) > 1
        into = into or bool(existing and existing.folder and existing.present) or target.endswith("bin")
        for source in sources:
            if source not in inline and (loss := self._excluded_unseen(source)):
                self.site.broken(paths.parent(source), Kind.FILE, loss, fatal=True)
                self._add_unknown(source, target, into)
            elif source in inline:
                place = paths.child(target, source.lstrip("<-'\"")) if into else target
                self._add(Put(place, File(written=inline[source])))
            elif self.tree is None or not is_known(source) or "://" in source or self._is_unpacked(source):
                self._add_unknown(source, target, into and not self._is_unpacked(source))
            elif has_wildcard(source):
                self._copy_matches(self.tree, source, target, into)
            else:
                self._copy_named(self.tree, source, target, into)

    def _copy_matches(self, tree: Tree, source: str, target: str, into: bool) -> None:
        """BuildKit copies each match in turn, so where the target is a file, the last one stays."""
        pattern, name = paths.resolve("/", source), paths.name(source.rstrip("/"))
        matches = tree.glob(pattern)
        may_be_program = not into and not self.from_context and not paths.suffix(source)
        if may_be_program and matches and all((file := tree.find(path)) and file.origin for path in matches):
            self._add_unknown(name, target, into)  # only sources match, and the stage may have built one more
            return
        is_file = bool(paths.suffix(target)) and paths.suffix(target) == paths.suffix(source)
        for path in matches:
            self._place(tree, path, target, into or (len(matches) > 1 and not is_file))
        probe = tree.expect(pattern)
        if probe and probe.doubt and not matches:
            self._add_unknown(name, target, into)
        elif (self.call.by_hand and not matches) or (not self.from_context and tree.witness(pattern)):
            self._add(PossibleMatches(target, f"{self.at} copies files by a pattern", name))

    def _excluded_unseen(self, source: str) -> Loss | None:
        path = paths.resolve("/", source)
        if self.tree is None or not self.from_context or "://" in source or has_wildcard(paths.parent(path)):
            return None
        context = self.tree.layers[0]
        is_seen = self.tree.glob(path) if has_wildcard(path) else is_known(path) and self.tree.find(path)
        is_optional = has_wildcard(path) and not paths.suffix(path)[1:].isalpha()
        return context.would_exclude(path) if isinstance(context, Context) and not is_seen and not is_optional else None

    def _hand_over(self, target: str) -> None:
        """The folders below the target may get other owners. The target keeps its own, unless the layer is linked."""
        system, flag = self.state.system, self.instruction.flag
        if self.from_context and flag("chown") is None and flag("chmod") is None:
            return
        is_kept = target in system.root_folders and flag("link") is None and flag("chmod") is None
        kept = {target: system.root_folders[target]} if is_kept else {}
        self.state.system = replace(system, root_folders={**users.opened(system, [target]).root_folders, **kept})

    def _is_unpacked(self, source: str) -> bool:
        return self.instruction.keyword == "ADD" and source.endswith(_ARCHIVES)

    def _add(self, layer: Put | Copied | Possible) -> None:
        self.state.tree = self.state.tree.add(layer)
        mode = self.instruction.flag("chmod")
        if mode and not isinstance(layer, Possible):
            place = layer.root if isinstance(layer, Put) else layer.target
            granted = grants_execute(mode) or "$" in mode
            self.state.tree = self.state.tree.add(
                Amended(place, lambda file: file._replace(executable=granted or file.executable))
            )

    def _add_unknown(self, source: str, target: str, into: bool) -> None:
        reason, name = f"{self.at} copies it from a place that is not followed", paths.name(source.rstrip("/"))
        if not into or not paths.suffix(source):
            self._add(Unknown(target, reason))
        elif is_known(name) and not has_wildcard(name):
            self._add(Unknown(paths.child(target, name), reason))
        else:
            self._add(Possible(target, reason))

    def _copy_named(self, tree: Tree, source: str, target: str, into: bool) -> None:
        path = asked = paths.resolve("/", source)
        found = files.look_for(self.site.project, tree, "/", source)
        is_elsewhere = found is not None and found.path != asked and paths.name(found.path) == paths.name(asked)
        if found is None or is_elsewhere or (found.file.doubt and source.startswith("..") and self._outside(source)):
            file = self._missing(source, path, found if is_elsewhere else None)
        else:
            path, file = found
        if file.doubt and not self.from_context and (slip := slips.misspelt(self.site.project, source, self.at)):
            file = File(trail=(slip,))
        if asked != "/":
            use = f"named by {self.instruction.keyword}"
            self.site.need_file(asked[1:] if self.from_context else asked, file, self.at, use)
        if tree.find(path) is None or (file.doubt and not file.trail and "/.env" not in path):
            self._add_unknown(source, target, into)
        else:
            self._place(tree, path, target, into)

    def _outside(self, source: str) -> bool:
        return self.call.tree.has(paths.resolve(self.call.context, source))

    def _missing(self, source: str, path: str, namesake: Found | None) -> File:
        site, call, gap = self.site, self.call, self.tree.guess(path) if self.tree else ""
        moved: tuple[Edit, ...] = ()
        if namesake:
            moved = (Substitute(self.at, source, namesake.path[1:] if self.from_context else namesake.path),)
        if not self.from_context:
            defect = f"the stage {self.instruction.flag('from')} does not have {path}"
            remedy = f"copy {namesake.path}" if namesake else "copy from the path where that stage puts it"
            return File(trail=(Loss("file-missing", self.at, defect, remedy, moved, safe=False, guess=gap),))
        shown = paths.shown(call.context)
        own = paths.child(call.context, paths.name(call.dockerfile))
        is_outside = paths.below(call.context, call.dockerfile) is None
        if is_outside and not call.by_hand and call.tree.has(own) and self._is_beside_dockerfile(source):
            defect = f"it builds {paths.shown(call.dockerfile)}, which takes its files from another folder than {shown}"
            remedy = f"name {paths.shown(own)}: the Dockerfile's path does not count from the context"
            edits = call.pointing_at(call.context, own)
            return File(trail=(Loss("source-outside-context", call.location, defect, remedy, edits, safe=False),))
        above = (paths.child(up, path[1:]) for up in paths.ancestors(call.context)[1:-1])
        if elsewhere := next((at for at in (paths.resolve(call.context, source), *above) if call.tree.has(at)), None):
            defect = f"{source} is not in the build context ({shown}); the project has it at ./{paths.shown(elsewhere)}"
            remedy = "build from a folder that holds it, and name the sources from there"
            edits = self._way_in(source, path, elsewhere)
            return File(trail=(Loss("source-outside-context", self.at, defect, remedy, edits, safe=False, guess=gap),))
        in_project = paths.shown(paths.child(call.context, path[1:]))
        is_built = any(names.is_a("build_outputs", name) for name in path.split("/")) and not path.endswith(".sh")
        if not site.pipeline.in_ci and (is_built or (call.by_hand and self._may_be_prepared(path))):
            return File(doubt=f"{in_project} is not in the project; it has to be made before this build")
        defect = f"{path[1:]} is not in the build context ({shown})"
        if ignored := site.project.ignored_by(in_project):
            defect += f", and git ignores it ({ignored})"
        remedy = f"write {namesake.path[1:]}" if namesake else "commit the file, or correct the path"
        home = paths.parent(call.dockerfile)
        if namesake and self._is_written_for(home) and (repointed := call.pointing_at(home, call.dockerfile)):
            remedy, moved = f"build from {paths.shown(home)}, which has all that it copies", repointed
        if not (namesake or ignored) and (other := self._with_another_ending(source, path)):
            remedy, moved = f"write {other}", (Substitute(self.at, source, other),)
        return File(trail=(Loss("file-missing", self.at, defect, remedy, moved, safe=False, guess=gap),))

    def _with_another_ending(self, source: str, path: str) -> str:
        """As after next.config.js has become next.config.mjs."""
        ending = paths.suffix(path)
        family = next((each.split() for each in names.listed("endings_of_one_format") if ending in each.split()), [])
        found = [other for other in family if self.tree and self.tree.has(path.removesuffix(ending) + other)]
        return source.removesuffix(ending) + found[0] if len(found) == 1 else ""

    def _way_in(self, source: str, path: str, actual: str) -> tuple[Edit, ...]:
        """Name it from the context, if that holds it. Otherwise build from the folder that it is named from."""
        folder, inside = actual.removesuffix(path), paths.below(self.call.context, actual)
        moved = () if source.startswith("..") else self.call.pointing_at(folder, self.call.dockerfile)
        if inside is None or (moved and self._is_written_for(folder)):
            return moved
        return (Substitute(self.at, source, inside or "."),)

    def _is_written_for(self, folder: str) -> bool:
        """Several sources count from that folder and none from the context, so the call is what is wrong."""
        tree, project = self.call.tree, self.site.project
        file = tree.find(self.call.dockerfile)
        sources = filter(None, project.parsed(file.origin, parse).sources) if file and file.origin else ()
        found = [[at for at in (folder, self.call.context) if tree.glob(paths.resolve(at, each))] for each in sources]
        return len(found) > 1 and all(places == [folder] for places in found)

    def _is_beside_dockerfile(self, source: str) -> bool:
        return self.call.tree.has(paths.resolve(paths.parent(self.call.dockerfile), source))

    def _may_be_prepared(self, path: str) -> bool:
        """With no caller to go by, whatever else in the project names the file may be what makes it."""
        if names.is_a("hand_written", paths.name(path)):
            return False
        project, name = self.site.project, path[1:].partition("/")[0].encode()
        recipes = (p for file, found in project.by_name.items() if names.is_a("recipes", file) for p in found[:20])
        return any(name in project.load(recipe, 2**18) for recipe in recipes if recipe not in project.links)

    def _place(self, tree: Tree, path: str, target: str, into: bool) -> None:
        file = tree.find(path)
        if self.instruction.flag("parents") is not None:
            target = paths.child(target, path[1:])
        elif into and file and not file.folder and (not file.doubt or paths.suffix(path) or "/.env" in path):
            target = paths.child(target, paths.name(path))
        self._add(Copied(tree, path, target, self.hop, self._omitted(self.state.workdir)))

    def _omitted(self, workdir: str) -> Callable[[str, str, File], Loss]:
        def loss(source: str, target: str, file: File) -> Loss:
            # Name the whole folder when none of it was copied.
            while paths.name(paths.parent(source)) == paths.name(paths.parent(target)) != "":
                if self.state.tree.names(paths.parent(target)):
                    break
                source, target = paths.parent(source), paths.parent(target)
            relative = paths.below(workdir, target)
            operands = [source[1:] if self.from_context else source, f"./{relative}" if relative else target]
            # Only the JSON form of COPY takes a path with a space in it.
            written = " ".join(operands)
            if len(written.split()) != 2:
                written = json.dumps(operands, ensure_ascii=False)
            line = f"COPY {written}" if self.from_context else f"COPY --from={self.instruction.flag('from')} {written}"
            edits = (InsertLine(self.at._replace(line=self.instruction.end + 1), line),)
            defect = f"no COPY has brought {operands[0]} into this stage when it is needed"
            return Loss("file-not-copied", self.at, defect, f"add `{line}` below this line", edits)

        return loss


class PossibleMatches(Possible):
    """A pattern with an ending brings only files that match it. Any other may match a folder, and spill that."""

    def __init__(self, folder: str, reason: str, pattern: str) -> None:
        super().__init__(folder, reason)
        self.pattern = pattern if paths.suffix(pattern)[1:].isalpha() else "*"

    def fills(self, path: str) -> bool:
        rest = paths.below(self.root, path)
        return not rest or fnmatchcase(rest, self.pattern)

    def witness(self, path: str) -> str:
        return self.reason if self.fills(path) else ""


class NotCopiedYet(Layer):
    """The context's files, as a RUN that comes before every COPY would like to have them in its working folder."""

    def __init__(self, context: Tree, before: Tree, folder: str, at: Location) -> None:
        self.context, self.before, self.root, self.at = context, before, folder, at

    def _was_unpacked(self, path: str) -> bool:
        return any(layer.root == self.root and layer.fills(path) for layer in self.before.layers)

    def stray(self, path: str) -> File | None:
        rest = paths.below(self.root, path)
        file = self.context.find(f"/{rest}") if rest and not paths.name(rest).startswith(".") else None
        if file is None or file.origin is None or not file.tracked or self._was_unpacked(path):
            return None
        line = f"COPY {rest} ./{rest}"
        defect = f"the project has {file.origin}, but no COPY has brought it into this stage when it is needed"
        at = self.at
        return file.via(Loss("file-not-copied", at, defect, f"add `{line}` above this line", (InsertLine(at, line),)))
