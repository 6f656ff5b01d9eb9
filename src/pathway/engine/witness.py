"""What a step that is not followed may have made.

It is a witness for a missing file that it points to, which is then unverified. For any other it is only a gap, which
makes the file a suspect.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Hashable, Iterable, Iterator
from functools import cached_property, lru_cache, partial

from pathway.model import paths
from pathway.model.file import File
from pathway.model.gap import Affects, Gap
from pathway.model.tree import Layer, Tree
from pathway.project.files import Project
from pathway.rules import names

_WRITTEN_BESIDE = (".pub", ".gz", ".sig", ".asc")


@lru_cache(maxsize=512)
def file_names_in(text: str) -> frozenset[str]:
    """Each word, and what follows `env.` in it, as in `process.env.GITHUB_ENV`."""
    words = set(re.findall(r"[\w.@-]+", text))
    return frozenset((*words, *(word.partition("env.")[2] for word in words))) - {"", ".", ".."}


def homes(tree: Tree, folder: str) -> list[str]:
    """The folders of the project whose files this folder of the tree holds."""
    own = tree.find(folder)
    if own is not None and own.folder and own.origin is not None:
        return [own.origin]
    files = (tree.find(paths.child(folder, name)) for name in tree.names(folder)[:40])
    return list(dict.fromkeys(paths.parent(file.origin) for file in files if file and file.origin))


class Ran(Layer):
    """A step that is not followed. It is a witness for the paths that it names, and for what builds usually make."""

    def __init__(
        self,
        project: Project,
        before: Tree,
        step: str,
        *,
        named: str = "",
        places: Iterable[str] = (),
        hints: Callable[[], str] = str,
        built_in: str = "",
        spares: Iterable[str] = (),
    ) -> None:
        """It may write the files `named`, and fill the `places`. `hints` are its scripts and configuration."""
        self.project, self.before, self.step = project, before, step
        self.named, self.places, self.hints, self.built_in = file_names_in(named), tuple(places), hints, built_in
        self.only_names = self.named
        self.spares = frozenset(spares)  # patterns for the names that it is known not to make

    @property
    def key(self) -> Hashable:
        return (Ran, self.step, self.named, self.places, self.built_in, self.spares)

    def find(self, path: str) -> File | None:
        if paths.name(path) in self.named and not self.before.has(path):
            return File(doubt=f"{self.step} names it, and is not followed")
        return None

    def amend(self, path: str, file: File) -> File:
        # Scripts name many files that they only read. Files of variables are the ones that they rewrite.
        rewritten = ("/.env" in path or "/GITHUB_" in path) and paths.name(path) in self.named and not file.folder
        return file._replace(edited=True) if rewritten else file

    @cached_property
    def _mentioned(self) -> frozenset[str]:
        return self.named | file_names_in(self.hints())

    @cached_property
    def _stems(self) -> frozenset[str]:
        """A build calls its product after its source, as main.pdf after main.tex."""
        return self.named | {name.partition(".")[0] for name in self.named if name.endswith((".tex", ".typ"))}

    def witness(self, path: str) -> str:
        if any(paths.below(place, path) is not None or paths.below(path, place) for place in self.places):
            return f"{self.step} may write there, and is not followed"
        if paths.name(path).rpartition(".")[0] in self.named and paths.suffix(path) in _WRITTEN_BESIDE:
            return f"{self.step} may write it beside the file that it names"
        stem = paths.name(path).partition(".")[0]
        if self._is_new(path, self._mentioned.__contains__) or (self.built_in and stem in self._stems):
            return f"{self.step} names it in a script or a configuration, and is not followed"
        return ""

    def _habit(self, path: str) -> str:
        is_in_reach = (
            paths.below(paths.CHECKOUT, self.built_in) is None or paths.below(paths.CHECKOUT, path) is not None
        )
        if self.built_in and is_in_reach and self._is_new(path, partial(names.is_a, "build_outputs")):
            return f"builds usually make such a path, and {self.step} is not followed"
        if self.built_in and self._is_ignored(path):
            return f"git ignores it, and {self.step} may build it"
        return ""

    def gaps(self, path: str) -> Iterator[Gap]:
        yield from super().gaps(path)
        is_spared = self.spares and self._is_new(path, lambda name: any(paths.fits(name, p) for p in self.spares))
        if not (is_spared and paths.suffix(path)) and (reason := self._habit(path)):
            yield Gap(reason, Affects.FILES, is_habit=True)
        if self.built_in and not is_spared and not names.is_a("hand_written", paths.name(path)):
            yield Gap(f"{self.step} is not followed, and might make it", Affects.FILES, is_witness=False)

    def _is_new(self, path: str, fits: Callable[[str], bool]) -> bool:
        return any(fits(paths.name(above)) and not self.before.has(above) for above in paths.ancestors(path)[:-1])

    @property
    def _sources(self) -> list[tuple[str, str]]:
        """Which folders of the project lie where. What a later step found out serves the earlier ones too."""
        known: list[tuple[int, list[tuple[str, str]]]] = self.project.remember(self.built_in, self.before.lineage, list)
        if not known or known[-1][0] < self.before.height:
            folders = paths.ancestors(self.built_in)[:4]
            known.append(
                (self.before.height, [(above, home) for above in folders for home in homes(self.before, above)])
            )
        return known[-1][1]

    def _is_ignored(self, path: str) -> bool:
        rests = ((home, paths.below(folder, path)) for folder, home in self._sources or [(self.built_in, "")])
        places = (paths.child(home, rest) for home, rest in rests if rest)
        return any(self.project.remember(place, Ran, partial(self.project.ignored_by, place)) for place in places)
