"""A Dockerfile's instructions, one after another. Only the stages that lead to the target are run, as in BuildKit."""

from __future__ import annotations

import re
from dataclasses import replace
from functools import partial

from pathway.engine import retired
from pathway.engine.description import BUILDER
from pathway.engine.expansion import expand
from pathway.engine.outside import Pulled
from pathway.engine.products import BuildCall, Image, Port, Startup
from pathway.engine.system import Account, users
from pathway.engine.walk import Site
from pathway.formats import dockerfile
from pathway.formats.dockerfile import Dockerfile, Instruction, reference_fault
from pathway.formats.interpolation import template_word
from pathway.model import limits, paths
from pathway.model.edit import Substitute
from pathway.model.errors import InputError, Refused
from pathway.model.file import FOLDER
from pathway.model.layers import Put, Unknown
from pathway.model.location import Location
from pathway.model.need import Demand, Kind
from pathway.model.resemblance import closest
from pathway.model.trail import Loss
from pathway.model.tree import Tree
from pathway.model.value import Value, is_known
from pathway.rules import names
from pathway.rules.images import base_image
from pathway.stages.docker import arguments, base, leaks, platforms, run
from pathway.stages.docker.context import context_of
from pathway.stages.docker.copy import Copy
from pathway.stages.docker.state import State, repository
from pathway.stages.docker.variables import Scopes


class Builder:
    def __init__(self, site: Site, call: BuildCall, parsed: Dockerfile, architecture: str) -> None:
        """`architecture` is the building machine's, where that is known."""
        self.site, self.call, self.parsed, self.architecture = site, call, parsed, architecture
        self.scopes = Scopes(parsed, call)
        self.context = context_of(site.project, call, call.context)
        self.built: dict[int, State] = {}
        self.entered: list[int] = []
        self.images: dict[str, Image | None] = {}  # what it looked for among the pipeline's own

    def stage(self, index: int) -> State:
        stage = self.parsed.stages[index]
        if index in self.entered or len(self.entered) > limits.NESTING:
            raise InputError(
                stage.start.location, f"stages depend on each other in a circle, or more than {limits.NESTING} deep"
            )
        if index not in self.built:
            self.entered.append(index)
            state = self._start(index)
            for instruction in stage.instructions:
                self._apply(state, instruction)
            self.built[index] = state
            self.entered.pop()
        return self.built[index]

    def _start(self, index: int) -> State:
        stage, outside = self.parsed.stages[index], self.scopes.outside_stages
        reference, at = self.scopes.expand(stage.base, outside), stage.start.location
        parent = self._index_of(reference.text, before=index)
        if reference.text in self.call.named_contexts:
            state = base.start_from(self.site.walk, Value(f"context/{reference.text}"), at)
        elif parent is not None:
            state = self.stage(parent).inherited()
        elif image := self._built_here(reference.text):
            state = base.continue_from(image)
        else:
            if fault := reference_fault(reference.text):
                remedy = "declare each ARG that it uses above the first FROM, with a value"
                self.site.refused(Refused(at, fault, remedy if "$" in stage.base else "correct it"))
            state = base.start_from(self.site.walk, reference, at)
            if "@" not in reference.text:
                name = reference.text.removeprefix("docker.io/").removeprefix("library/")
                retired.check(self.site, "image", name, at)
        system, written = state.system, stage.start.flag("platform")
        if written and parent is None:
            architecture = platforms.of_stage(written, self.scopes.expand(written, outside).text, self.architecture)
            system = replace(system, architecture=architecture)
        if state.system.origin == at and reference.text not in ("scratch", *self.call.named_contexts):
            wanted = (system.architecture,) if system.architecture else platforms.targets_of(self.call.platforms)
            known = tuple(each for each in wanted if each != BUILDER)
            self.site.walk.pulled.append(Pulled(reference.text, at, self.site, known, is_base=True))
        is_root = system.user is not None and system.user.is_root
        first = stage.instructions[0].location if is_root and stage.instructions else None
        state.system = replace(system, targets=platforms.targets_of(self.call.platforms), installs_at=first)
        return state

    def _built_here(self, reference: str) -> Image | None:
        self.images[reference] = base.built_here(self.site, reference, self.parsed.path)
        return self.images[reference]

    def _index_of(self, name: str, before: int | None = None) -> int | None:
        known = [stage.name for stage in self.parsed.stages[:before]]
        if name.isdecimal() and int(name) < len(known):
            return int(name)
        return known.index(name.lower()) if name and name.lower() in known else None

    def _source(self, name: str | None, at: Location | None = None) -> Tree | None:
        if name is None:
            return self.context
        if folder := self.call.named_contexts.get(name):
            return context_of(self.site.project, self.call, folder) if self.call.tree.has(folder) else None
        index = self._index_of(name)
        if index is None and (image := self._built_here(name)):
            return image.tree
        if index is None and at is not None:
            index = self._meant_stage(name, at)
        return None if index is None else self.stage(index).tree

    def _meant_stage(self, name: str, at: Location) -> int | None:
        """Docker pulls an image of any name that is no stage. A bare word that no stock image has is a slip."""
        if not re.fullmatch(r"[\w.-]+", name) or not is_known(name) or name in self.call.named_contexts:
            return None
        built = (repository(tag) for image in self.site.walk.images for tag in image.tags)
        if base_image(name) or names.is_a("other_official_images", name) or name in built:
            return None
        stages = [stage.name for stage in self.parsed.stages[: self.entered[-1]] if stage.name]
        near = closest(name.lower(), stages)
        defect = f"there is no stage named {name} (there is: {', '.join(stages) or 'no named stage'})"
        edits = (Substitute(at, f"={name}", f"={near}"),) if near else ()
        remedy = f"write {near}" if near else "declare that stage"
        loss = Loss("stage-missing", at, defect, remedy, edits, safe=False, is_slip=bool(near))
        site = self.site.unless("whoever builds it may give a context of that name", self.call.by_hand and not stages)
        site.broken(name, Kind.RESOURCE, loss, fatal=True)
        return self._index_of(near) if near else None

    def _apply(self, state: State, instruction: Instruction) -> None:
        at, height = instruction.location, state.tree.height
        self.site.step(at, instruction.keyword)
        if self.scopes.with_default and instruction.keyword in ("RUN", "COPY", "ADD", "WORKDIR"):
            for name, loss in self.scopes.out_of_scope(state, instruction):
                self.site.broken(name, Kind.RESOURCE, loss)
        match instruction.keyword:
            case "ARG" | "ENV":
                declare = self.scopes.declare_args if instruction.keyword == "ARG" else self.scopes.set_env
                changed = declare(state, instruction)
                leaks.note_variables(state, instruction, changed)
                self.site.walk.values.update((name, state.visible[name].text) for name in changed)
            case "WORKDIR":
                state.workdir = paths.resolve(state.workdir, self._text(state, instruction, instruction.text))
                state.system = users.with_folder(state.system, state.tree, state.workdir, at)
                state.tree = state.tree.add(Put(state.workdir, FOLDER))
            case "COPY" | "ADD":
                self._copy(state, instruction)
                state.has_files = True
                leaks.note_files(state, instruction, height)
            case "RUN":
                written = (text for flag, text in instruction.flags if flag == "mount")
                mounts = [arguments.fields(self._text(state, instruction, text)) for text in written]
                env = self.scopes.environment(state, instruction)
                run.run(self.site, self.call, state, instruction, env, mounts, partial(self._source, at=at))
                leaks.note_files(state, instruction, height)
            case "CMD":
                state.command = _startup(instruction)
            case "ENTRYPOINT":
                state.entrypoint = _startup(instruction)
                start, command = self.parsed.stages[self.entered[-1]].start.location, state.command
                is_own = command and command.location.path == start.path and command.location.line > start.line
                state.command = command if is_own else None
            case "EXPOSE":
                ports = self._text(state, instruction, instruction.text).split()
                state.exposed += tuple(Port(port.removesuffix("/tcp"), at, "EXPOSE", is_a_note=True) for port in ports)
            case "VOLUME":
                for word in instruction.exec_form or instruction.text.split():
                    folder = paths.resolve(state.workdir, self._text(state, instruction, word))
                    state.tree = state.tree.add(Unknown(folder, "a volume may bring it"))
            case "SHELL":
                words = instruction.exec_form or [""]
                state.shell = next((word for word in words if word.endswith("sh")), words[0])
            case "USER":
                name = self._text(state, instruction, instruction.text).partition(":")[0]
                state.system = replace(state.system, user=Account(name, at) if name and is_known(name) else None)
            case "HEALTHCHECK":
                kind, *check = instruction.text.split(maxsplit=1) or [""]
                is_given = kind.upper() == "CMD" and check
                state.health = _startup(instruction._replace(text=check[0])) if is_given else None

    def _text(self, state: State, instruction: Instruction, text: str) -> str:
        env = self.scopes.environment(state, instruction)

        def lookup(name: str) -> Value:
            value = env.get(name)
            if value.lost and value.supplied and value.meant and instruction.keyword != "EXPOSE":
                self.site.need_variable(
                    name, value, instruction.location, Demand.PLAIN, f"used by {instruction.keyword}"
                )
            return value

        return self.scopes.expand(text, lookup).text

    def _copy(self, state: State, instruction: Instruction) -> None:
        written = instruction.exec_form or dockerfile.split_words(instruction.text, self.parsed.escape)
        if len(written) < 2:
            raise Refused(instruction.location, f"{instruction.keyword} needs a source and a destination")
        lookup = self.scopes.environment(state, instruction).get
        bodies = [expand(template_word(h.body), lookup) if h.expands else Value(h.body) for h in instruction.heredocs]
        inline = dict(zip((word for word in written if word.startswith("<<")), bodies, strict=False))
        *sources, destination = (word if word in inline else self._text(state, instruction, word) for word in written)
        origin = instruction.flag("from")
        tree = self._source(None if origin is None else self._text(state, instruction, origin), instruction.location)
        Copy(self.site, self.call, state, instruction, tree).run(
            [source or "." for source in sources], destination, inline
        )


def _startup(instruction: Instruction) -> Startup:
    if instruction.exec_form is None:
        return Startup((instruction.text,), instruction.location, in_shell=True)
    return Startup(tuple(instruction.exec_form), instruction.location)
