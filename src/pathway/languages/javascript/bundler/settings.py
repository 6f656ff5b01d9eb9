"""Combines a bundler's defaults, configuration file and command line."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from pathway.engine.call import Call, Options
from pathway.languages.javascript.packages.manifest import Package
from pathway.languages.javascript.syntax.config import UNKNOWN, Config, Definition
from pathway.model import paths
from pathway.model.file import File
from pathway.model.location import Location
from pathway.model.value import is_known
from pathway.rules.bundlers import Profile


class Settings:
    def __init__(self, call: Call, profile: Profile, package: Package, own_words: int, *, developing: bool) -> None:
        self.call, self.profile, self.package, self.developing = call, profile, package, developing
        self.options = Options(call.argv[own_words:], [flag for flags in profile.flags.values() for flag in flags])
        takes_root = "entry" not in profile.flags and profile.package in ("vite", "next")
        # A development server's --host may or may not take the next word.
        roots = (word for word in self.options.words if takes_root and not (developing and call.find(word) is None))
        start = call.path(next(roots, "."))
        self.lost_config: File | None = None
        self.config_path = ""
        self.config = self._config(start)
        self.root = paths.resolve(start, self.text("root") or ".")
        self.mode = self.flag("mode") or ("development" if developing else "production")
        self.env_dir = paths.resolve(self.root, self.text("env_dir") or ".")
        variable = next(iter(profile.settings.get("output_variable", ())), "")
        given = call.env.get(variable) if variable else None
        output = self.flag("output") or self.text("output") or (given.text if given and given.present else "")
        self.output = paths.resolve(self.root, output or profile.output) if output or profile.output else ""
        self.prefixes = self.texts("prefixes") or profile.prefixes
        self.definitions = dict(self._definitions())

    def _config(self, folder: str) -> Config | None:
        project, named = self.call.site.project, self.flag("config")
        for path in [self.call.path(named)] if named else [paths.child(folder, name) for name in self.profile.config]:
            file = self.call.tree.find(path)
            if file is None or file.origin is None or file.folder:
                continue
            if named or not file.lost:
                self.call.site.need_file(paths.name(path), file, self.call.location, f"read by {self.profile.name}")
                origin, self.config_path = file.origin, path
                return project.remember(origin, Config, lambda: Config(project.read(origin), origin))  # noqa: B023
            self.lost_config = file
            text = f"{self.profile.name} builds without {file.origin}, which does not reach this build"
            self.call.site.note("config-not-in-build", self.call.location, file.origin, text, "copy it in")
        return None

    def flag(self, purpose: str) -> str:
        return self.options.text(*self.profile.flags.get(purpose, ()))

    def texts(self, purpose: str) -> list[str]:
        keys = self.profile.settings.get(purpose, ())
        return [text for key in keys for text in self.config.texts(key)] if self.config else []

    def text(self, purpose: str) -> str:
        found = set(self.texts(purpose))
        return "" if not found else found.pop() if len(found) == 1 else UNKNOWN

    def mentions(self, words: Sequence[str]) -> bool:
        return self.config is not None and any(map(self.config.mentions, words))

    @property
    def is_open(self) -> bool:
        """Whether the configuration may hand values to the code in ways that are not read."""
        unread = self.config is None and bool(self.flag("config"))
        computed = not all(map(is_known, self.prefixes or ()))
        return unread or computed or "..." in self.definitions or self.mentions(self.profile.open_plugins)

    @property
    def env_files(self) -> list[str]:
        if self.profile.env_plugins and not self.mentions(self.profile.env_plugins):
            return []
        return [paths.child(self.env_dir, name.replace("{mode}", self.mode)) for name in self.profile.env_files]

    def _definitions(self) -> Iterator[tuple[str, tuple[Definition, Location]]]:
        for purpose, prefix in (("define", ""), ("env", "process.env.")):
            for key in self.profile.settings.get(purpose, ()) if self.config else ():
                for name, definition in self.config.definitions(key).items() if self.config else ():
                    path = self.config.path if self.config else ""
                    yield (name if name == "..." else prefix + name), (definition, Location(path, definition.line))
        for name, value in self.options.flags:
            for flag in self.profile.flags.get("define", ()):
                if name.startswith(flag):
                    variable = name.rpartition(".")[2]
                    self.call.env = self.call.env.set({variable: value})
                    yield name.removeprefix(flag), (Definition(variable, 0), self.call.location)
