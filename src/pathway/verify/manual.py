"""How a project's README says to run its image, for a start that no file describes."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from pathway.engine.call import Options
from pathway.engine.products import Image
from pathway.model import paths
from pathway.model.value import Value
from pathway.project.files import Mode, Project
from pathway.rules import stand_ins

_RUN = re.compile(r"\b(?:docker|podman)(?: container)? run ([^`\n]*)")
_IN_A_SNIPPET = re.compile(r"""(?m)^ +(?:- )?["']?([A-Z][A-Z0-9_]+)(?:=|: )["']?([^"'#\r\n]*)""")
_NAMES_SOMETHING_ELSE = re.compile(r"--(?:name|net[\w-]*|hostname|volume|volumes-from|user|link|pod|workdir)|-[vuhw]")
_FILLED = "made-up"
_TO_FILL_IN = re.compile(r"<([A-Za-z/][\w /.-]{0,60}(?<! ))>")
_QUOTED_OR_END = re.compile(r"""'[^']*'|"[^"]*"|\\.|([;&|]|\s\d?>)""")


class Manual(NamedTuple):
    path: str
    settings: dict[str, str]  # one that the reader is meant to replace is empty
    arguments: tuple[str, ...]


class _Run(NamedTuple):
    flags: Options
    arguments: tuple[str, ...]

    @property
    def is_a_service(self) -> bool:
        given = [name for name, _ in self.flags.flags]
        stays = any(re.fullmatch(r"-(?=\w*[dp])\w+|--publish|--detach|--net\w*", name) for name in given)
        return stays and "--entrypoint" not in given


def read(project: Project, image: Image) -> Manual:
    """The nearest README that shows the image being run, by `docker run` or in a Compose snippet."""
    own_names = {image.site.service.name.lower(), project.root.name.lower()}
    for folder in paths.ancestors(paths.parent(image.dockerfile)):
        files = (paths.child(folder, name) for name in sorted(project.folders.get(folder, ())))
        regular = (path for path in files if project.modes.get(path) in (Mode.FILE, Mode.EXECUTABLE))
        for path in (path for path in regular if paths.name(path).lower().startswith("readme")):
            text = project.load(path, 2**18).decode("utf-8-sig", "replace")
            runs = list(_runs(text, own_names))
            given = [word.partition("=")[::2] for run in runs for word in run.flags.texts("-e", "--env")]
            for block in (block for block in text.split("```")[1::2] if _has_image(block, own_names)):
                given += _IN_A_SNIPPET.findall(block)
            if runs or given:
                settings = {name: _usable(value.strip()) for name, value in reversed(given)}
                return Manual(path, settings, next((run.arguments for run in runs if run.is_a_service), ()))
    return Manual("", {}, ())


def _usable(value: str) -> str:
    return "" if "$" in value or _FILLED in value or stand_ins.is_a("placeholder", value) else value


def _is_ours(reference: str, own_names: set[str]) -> bool:
    return not reference.startswith(("-", "/", ".", "$")) and re.split("[:@]", paths.name(reference))[0] in own_names


def _has_image(block: str, own_names: set[str]) -> bool:
    return any(_is_ours(name, own_names) for name in re.findall(r"""image: *["']?([^\s"']+)""", block))


def _runs(text: str, own_names: set[str]) -> Iterator[_Run]:
    for line in _RUN.findall(re.sub(r"\\[ \t]*\r?\n", " ", text)):
        line = _TO_FILL_IN.sub(lambda found: stand_ins.shaped(found[1].replace(" ", "_"), _FILLED), line)
        end = next((found.start() for found in _QUOTED_OR_END.finditer(line) if found[1]), None)
        with suppress(ValueError):  # a quote that prose leaves open
            words = ["run", *shlex.split(line[:end], comments=True)]
            for index in range(1, len(words)):
                if _is_ours(words[index], own_names) and not _NAMES_SOMETHING_ELSE.fullmatch(words[index - 1]):
                    yield _Run(Options([Value(word) for word in words[:index]], "-e --env"), tuple(words[index + 1 :]))
                    break
