"""Finds a variable's value for a bundler, in its environment or its .env files."""

from __future__ import annotations

from pathway.engine import envfile
from pathway.formats.dotenv import Dialect
from pathway.formats.source import is_loopback_url
from pathway.languages.javascript.bundler.settings import Settings
from pathway.model import paths
from pathway.model.paths import in_checkout
from pathway.model.trail import Hop, Loss, Stage
from pathway.model.value import Value, is_known
from pathway.rules import names


class Supply:
    def __init__(self, settings: Settings, env_dir_origin: str) -> None:
        self.settings, self.env = settings, settings.call.env
        project, tree = settings.call.site.project, settings.call.tree
        self.files = envfile.load(project, tree, settings.env_files, Dialect.DOTENV, self.env.get)
        on_disk = [*project.folders.get(env_dir_origin, ()), *project.ignored_names(env_dir_origin)]
        dotenvs = sorted({name for name in on_disk if name.startswith(".env") or names.is_a("env_examples", name)})
        nearby = (in_checkout(paths.child(env_dir_origin, name)) for name in dotenvs if not _is_aside(name))
        self.nearby = envfile.load(project, settings.call.site.walk.workstation, nearby, Dialect.DOTENV, self.env.get)

    def value(self, name: str) -> Value:
        own = self.env.get(name)
        if not all(map(is_known, self.settings.env_files)) and not own.present:
            return Value("", doubt="which .env files are loaded is decided at run time")
        chosen = envfile.first_of(own, self.files, name)
        if not chosen.lost:
            return self._unless_local(name, chosen)
        source = next((file for file in self.files if file.get(name) == chosen), None)
        if source is not None:
            return chosen if self._should_be_let_in(source, chosen, own) else _rerouted(own, chosen)
        return chosen if chosen.supplied or _has_door(own) else self._in_another_mode(name) or chosen

    def _unless_local(self, name: str, chosen: Value) -> Value:
        """A committed file for one machine that overrides a real address with a loopback one."""
        at, call = chosen.trail[0].location if chosen.trail else None, self.settings.call
        if at is None or not at.path.endswith(".local") or at.path not in call.site.project.modes:
            return chosen
        others = (file.values[name] for file in self.files if name in file.values and file.file.present)
        real = any(value.text and not is_loopback_url(value.text) for value in others)
        if not real or not is_loopback_url(chosen.text) or self.settings.developing or call.site.artifact.local_ports:
            return chosen
        defect = f"{paths.name(at.path)} reaches this build, and overrides {name} with a loopback address"
        return chosen.dropped(Loss("local-file-wins", at, defect, "take the file out of git, and out of the build"))

    def _should_be_let_in(self, source: envfile.EnvFile, value: Value, own: Value) -> bool:
        """Whether the repair is to let this lost file into the build, rather than to pass the value."""
        if source.file.written is not None or not source.file.lost:
            return True
        return not source.is_private and not is_loopback_url(value.text) and (value.meant or not _has_door(own))

    def _in_another_mode(self, name: str) -> Value | None:
        loaded = {paths.name(path) for path in self.settings.env_files}
        for file in self.nearby if loaded else ():
            file_name, value = paths.name(file.file.origin or ""), file.values.get(name)
            is_other_mode = file_name not in loaded and not names.is_a("env_examples", file_name)
            if value and value.text and file.file.tracked and is_other_mode:
                mode = self.settings.mode
                defect = f"{name} is set only in {file_name}, and this build runs in {mode} mode"
                remedy = f"give it a value for this mode in .env.{mode}, or pass it to the build"
                return value.dropped(Loss("wrong-mode", value.trail[0].location, defect, remedy), meant=False)
        return None

    def is_declared(self, name: str) -> bool:
        """Whether the project's .env files show that the application is meant to run with it."""
        for file in self.nearby:
            is_example = names.is_a("env_examples", paths.name(file.file.origin or ""))
            if (value := file.values.get(name)) and value.text and (not is_example or names.is_a("address", name)):
                return True
        return False

    def available(self) -> dict[str, Value]:
        values = {name: value for file in self.files for name, value in file.values.items()} | dict(self.env.variables)
        return {name: value for name, value in values.items() if value.present}


def _has_door(own: Value) -> bool:
    """Whether a Dockerfile declares it, which shows that it is meant to come as a build argument."""
    return any(isinstance(step, Hop) and step.stage is Stage.DOCKERFILE for step in own.trail)


def _rerouted(own: Value, from_file: Value) -> Value:
    origin = tuple(step for step in from_file.trail[:1] if isinstance(step, Hop))
    return own._replace(trail=(*origin, *own.trail), meant=own.meant or (from_file.meant and not from_file.doubt))


def _is_aside(name: str) -> bool:
    """What a shell or a test needs says nothing of what a build needs."""
    return name == ".envrc" or bool({"test", "e2e", "ci"} & set(name.split(".")))
