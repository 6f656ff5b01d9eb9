"""A Compose project as Compose itself reads it, from a clean copy in which each user's own files are made."""

from __future__ import annotations

import json
import os
import re
import subprocess
from contextlib import suppress
from pathlib import Path
from typing import Any

from pathway.engine.products import Composed
from pathway.model import paths
from pathway.model.location import Location
from pathway.rules import stand_ins
from pathway.verify import examples
from pathway.verify.clean_copy import materialise, place
from pathway.verify.observation import BuildFailed, of_start
from pathway.verify.session import Session

_MOST_ENV_FILES = 20
_NO_ENV_FILE = re.compile(r"env file (\S.*?) not found|find env file: (.+)")


def environment() -> dict[str, str]:
    return {name: text for name, text in os.environ.items() if not name.startswith("COMPOSE_")}


def open_to_all(top: Path) -> None:
    """Only for a part of the copy, whose own top nobody else may enter."""
    for path in (top, *top.rglob("*")):
        if not path.is_symlink():
            with suppress(OSError):  # a container has made or removed it
                path.chmod(path.stat().st_mode | (0o777 if path.is_dir() else 0o666))


class Copy:
    def __init__(self, session: Session, program: list[str], composed: Composed) -> None:
        self.session, self.composed, self.top = session, composed, session.scratch / "compose"
        # On a server, the project is what the pipeline has sent there.
        self._folder = paths.CHECKOUT if paths.below(paths.CHECKOUT, composed.folder) is not None else "/"
        materialise(session.audit.project, composed.tree, self._folder, self.top, session.markers)
        flags = [f"--file={place(self.top, path)}" for path in composed.files]
        flags += [f"--env-file={place(self.top, path)}" for path in composed.env_files]
        flags += [
            f"--project-directory={place(self.top, composed.folder)}",
            "--profile=*",
            "--project-name",
            session.name,
        ]
        self.project = self._read([*program, *flags, "config", "--format", "json"])
        for service in self.project["services"].values():
            session.markers.hide_all(service.get("environment", {}))

    def holds(self, path: str) -> bool:
        """Whether the copy has the file, or could make it from an example."""
        file = Path(path).resolve()
        if not file.is_relative_to(self._root):
            return False
        if not file.exists() and (example := self._example_of(file)):
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(self.session.audit.project.load(example, 2**20))
            self.session.markers.made_up[example] = ""
        return file.exists()

    @property
    def _root(self) -> Path:
        return place(self.top, self._folder)

    def _example_of(self, file: Path) -> str | None:
        path = file.relative_to(self._root).as_posix()
        folders = [paths.parent(path)]
        if self._folder != paths.CHECKOUT and (sent := self.composed.tree.find(self.composed.files[0])):
            folders = paths.ancestors(paths.parent(sent.origin or ""))
        return examples.example_of(self.session.audit.project, path, folders)

    def _make_env_file(self, file: Path) -> dict[str, str]:
        settings = examples.filled_in(self.session.audit.project, self._example_of(file), self.session.markers)
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(examples.env_file(settings).replace("$", "$$"), encoding="utf-8")
        return settings

    def _variables(self) -> dict[str, str]:
        """For each `${NAME}`: what the pipeline gives, else a stand-in where the file cannot do without one."""
        composed, markers, made = self.composed, self.session.markers, dict[str, str]()
        for file in (place(self.top, path) for path in composed.env_files or [paths.child(composed.folder, ".env")]):
            if not file.exists() and file.is_relative_to(self._root):
                made |= self._make_env_file(file)
        files = (place(self.top, path) for path in composed.files)
        text = "\n".join(file.read_text("utf-8", "replace") for file in files if file.is_file())
        text = re.sub(r"(?m)(?:^|\s)#.*|\$\$", "", text)  # what follows $$ is a piece of some value, and no name
        defaulted, insisted = (set(re.findall(rf"\$\{{(\w+):?{sign}", text)) for sign in ("-", r"\?"))
        # An empty text is no port, no path and no image's name.
        insisted |= set(re.findall(r"\$\{?(\w+)\}?[:/][\w$/]", text)) | set(re.findall(r"[\w}]:\$\{?(\w+)", text))
        variables = markers.variables({name: value for name, value in composed.env.items() if not value.doubt})
        for name in (insisted | composed.env.keys()) - {"PWD"}:
            value = composed.env.get(name)
            if name in defaulted and not (value and value.known):
                variables.pop(name, None)
            elif (value is None or value.doubt or not value.text) and not made.get(name):
                is_withheld = value is not None and value.lost and value.supplied
                if not is_withheld and (name in insisted or stand_ins.is_a("always", name)):
                    variables[name] = markers.stand_in(name)
        return variables

    def _read(self, command: list[str]) -> dict[str, Any]:
        variables, folder = self._variables(), place(self.top, self.composed.folder)
        folder.mkdir(parents=True, exist_ok=True)
        for _ in range(_MOST_ENV_FILES):
            shell = variables | environment() | {"PWD": str(folder)}
            done = subprocess.run(
                command, cwd=folder, env=shell, capture_output=True, text=True, errors="replace", check=False
            )
            if not done.returncode:
                project: dict[str, Any] = json.loads(done.stdout)
                return project
            if unset := re.search(r"required variable (\w+) is missing", done.stderr):
                variables[unset[1]] = self.session.markers.stand_in(unset[1])
            elif (lacks := _NO_ENV_FILE.search(done.stderr)) and self._may_make(Path(lacks[1] or lacks[2])):
                self._make_env_file(Path(lacks[1] or lacks[2]).resolve())
            elif not (lacks and self._bring_inside(lacks[1] or lacks[2])):
                break
        reason = self.session.runner.record(done.stderr.strip().rpartition("\n")[2].replace(f"{self._root}/", ""))
        if refusal := self._foreseen_refusal():
            raise BuildFailed(of_start(False, f"Compose refuses the project\n{reason}", refusal))
        raise BuildFailed(of_start(None, f"Compose cannot read the project here: {reason}"))

    def _foreseen_refusal(self) -> Location | None:
        """Alone, Compose's refusal may be of a stand-in, or of a file that is not meant to be read this way."""
        files = set(map(paths.shown, self.composed.files))
        refusals = (defect.loss for defect in self.session.audit.defects if defect.loss.rule == "file-refused")
        return next((loss.location for loss in refusals if loss.location.path in files), None)

    def _bring_inside(self, path: str) -> bool:
        """An env file that only the server has is looked for in the copy, where it can be made."""
        files = [file for each in self.composed.files if (file := place(self.top, each)).is_file()]
        whole = re.compile(rb"(?<![\w./:-])%s(?![\w./-])" % re.escape(os.fsencode(path)))
        own = (file for file in files if file.parent.resolve().is_relative_to(self.top.resolve()))
        naming = [file for file in own if whole.search(file.read_bytes())]
        for file in naming:
            inside = place(self.top, paths.child(self.composed.folder, paths.name(path)))
            content = os.fsencode(inside).join(whole.split(file.read_bytes()))
            file.unlink()  # it may be a link to the user's own
            file.write_bytes(content)
        return bool(naming)

    def _may_make(self, file: Path) -> bool:
        return file.resolve().is_relative_to(self._root) and not file.exists()
