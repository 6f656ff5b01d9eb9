"""A dry run of one image build. Only the stages that lead to the target are run, as in BuildKit."""

from __future__ import annotations

import re
from dataclasses import replace
from difflib import get_close_matches
from functools import partial

from pathway.engine import references, retired
from pathway.engine.expansion import expand
from pathway.engine.place import Making
from pathway.engine.products import BuildCall, Image, Job, Port, Startup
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
from pathway.model.need import Artifact, Demand, Kind
from pathway.model.trail import Loss
from pathway.model.tree import Tree
from pathway.model.value import Value, is_known
from pathway.rules import names
from pathway.rules.images import base_image
from pathway.stages.docker import base, leaks, platforms, registries, run
from pathway.stages.docker.context import context_of
from pathway.stages.docker.copy import Copy
from pathway.stages.docker.state import State, repository
from pathway.stages.docker.variables import Scopes


def build_image(
    site: Site, call: BuildCall, job: Job | None = None, artifact: Artifact | None = None, *, proviso: str = ""
) -> Image | None:
    site = site.unless(proviso, proviso)
    if not is_known(call.context + call.dockerfile + call.target) or "://" in call.context or "*" in call.dockerfile:
        site.not_followed(call.location, "image build", "its context, Dockerfile or target is chosen at run time")
        return None
    for tag in call.tags:
        references.check(site, tag, call.location)
        if call.pushed:
            registries.need_login(site, job, tag, call.location)
    file, name = call.tree.find(call.dockerfile), paths.shown(call.dockerfile)
    if paths.name(name) == "Dockerfile" and file is not None and file.origin and file.origin.endswith("dockerfile"):
        file = call.tree.find(call.dockerfile[: -len("Dockerfile")] + "dockerfile")  # Docker tries this spelling too
    if file is None and (site.pipeline.in_ci or _is_gone(site, call)) and not call.tree.witness(call.dockerfile):
        site.missing_file(name, call.location, call.tree.gap(call.dockerfile))
    elif file is None or file.origin is None or file.folder:
        site.not_followed(call.location, name, "this Dockerfile is not in the project")
    elif file.lost:
        site.need_file(name, file, call.location, "built")
    if file is None or file.origin is None or file.folder:
        return None
    with site.surviving_bad_input():
        parsed = site.project.parsed(file.origin, dockerfile.parse)
        site = _site_for(site, call, parsed, artifact or Artifact()).unless(proviso, proviso)
        site = site.unless("a command edits the Dockerfile before the build", file.edited)
        site.refused(*parsed.refusals)
        return _finish(site, call, parsed, job)
    return None


def _is_gone(site: Site, call: BuildCall) -> bool:
    """A descriptor's context is here without the Dockerfile, or a folder of its name elsewhere has that."""
    if call.name and call.tree.has(call.context) and call.tree.names(call.context):
        return True
    inside = paths.below(paths.CHECKOUT, call.context)
    if not inside or call.tree.find(call.context) is not None or site.project.ignored_by(f"{inside}/"):
        return False
    others = site.project.by_name.get(paths.name(call.dockerfile), ())
    return any(paths.name(paths.parent(other)) == paths.name(inside) for other in others)


def _site_for(site: Site, call: BuildCall, parsed: Dockerfile, artifact: Artifact) -> Site:
    folders = paths.ancestors(paths.parent(parsed.path))
    folder = next((folder for folder in folders if not names.is_a("generic_folders", paths.name(folder).lower())), "")
    variant = re.sub(r"(?i)[._-]?(docker|container)file", "", paths.name(parsed.path)).strip("._-")
    if names.is_a("variant_folders", paths.name(folder)):
        folder, variant = "", "-".join(filter(None, [paths.name(folder), variant]))
    target = "" if call.target == parsed.stages[-1].name else call.target
    default = "-".join(filter(None, [paths.name(folder) or site.project.name, variant]))
    service = site.walk.service((parsed.path, target), f"{default}:{target}" if target else default)
    if call.names_image and call.location.path.count("/") <= parsed.path.count("/"):
        site.walk.change(partial(service.suggest, call.name, 2))
    written = site.project.loaded.get(call.location.path, b"")
    for name in (
        paths.name(repository(tag)) for tag in call.tags if call.pushed or not site.pipeline.in_ci or "/" in tag
    ):
        if name and is_known(name) and name.encode() in written:
            site.walk.change(partial(service.suggest, name, 1))
    return Site(site.pipeline, service, artifact, in_image=True, walk=site.walk)


def _finish(site: Site, call: BuildCall, parsed: Dockerfile, job: Job | None) -> Image | None:
    stages = [stage.name for stage in parsed.stages]
    if call.target and call.target.lower() not in stages:
        defect = (
            f"{parsed.path} has no stage named {call.target} (it has: "
            f"{', '.join(filter(None, stages)) or 'no named stage'})"
        )
        site.broken(
            call.target,
            Kind.RESOURCE,
            Loss("stage-missing", call.location, defect, "name a stage that exists"),
            fatal=True,
        )
        return None
    builder = Builder(site, call, parsed, job.architecture if job else "")
    state = builder.stage(stages.index(call.target.lower()) if call.target else len(stages) - 1)
    leaks.report(site, state)
    for name, at in builder.scopes.emptied.items():
        site.note(
            "empty-value", at, name, f"an empty {name} replaces the ARG's default", "leave it out, if that is not meant"
        )
    for name, value in call.arguments.items():
        if (
            name not in builder.scopes.declared["ARG"]
            and name not in builder.scopes.globals
            and not name.startswith("BUILDKIT")
            and value.trail
        ):
            site.note(
                "build-arg-unused",
                call.location,
                name,
                f"no ARG in {parsed.path} takes {name}",
                "declare it, or stop passing it",
            )
    image = Image(
        call,
        site,
        parsed.path,
        state.tree,
        state.env,
        state.workdir,
        state.base,
        state.stock,
        state.entrypoint,
        state.command,
        state.exposed,
        list(call.tags),
        job=job,
        step=len(job.steps) if job else 0,
        system=state.system,
        health=state.health,
    )
    platforms.check_programs(site, image)
    platforms.check_final_stage(site, image)
    site.walk.images.append(image)
    site.pipeline.cycle.append(Making.IMAGE)
    if job is not None and not any(bundle.site.artifact is site.artifact for bundle in site.walk.bundles):
        site.artifact.parts += job.made
    if call.pushed:
        push(image)
    return image


def push(image: Image) -> None:
    image.site.artifact.ship()
    image.site.pipeline.shipments += 1
    image.site.pipeline.cycle.append(Making.PUSH)


class Builder:
    def __init__(self, site: Site, call: BuildCall, parsed: Dockerfile, builder: str) -> None:
        """`builder` is the architecture of the machine that builds, where that is known."""
        self.site, self.call, self.parsed, self.builder = site, call, parsed, builder
        self.scopes = Scopes(parsed, call)
        self.context = context_of(site, call, call.context)
        self.built: dict[int, State] = {}
        self.entered: list[int] = []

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
            state = base.start_from(Value(f"context/{reference.text}"), at)
        elif parent is not None:
            state = self.stage(parent).inherited()
        elif image := base.built_here(self.site, reference.text, self.parsed.path):
            state = base.continue_from(image)
        else:
            if fault := reference_fault(reference.text):
                remedy = "declare each ARG that it uses above the first FROM, with a value"
                self.site.refused(Refused(at, fault, remedy if "$" in stage.base else "correct it"))
            state = base.start_from(reference, at)
            if "@" not in reference.text:
                retired.check(
                    self.site, "image", reference.text.removeprefix("docker.io/").removeprefix("library/"), at
                )
        system, written = state.system, stage.start.flag("platform")
        if written and parent is None:
            architecture = platforms.of_stage(written, self.scopes.expand(written, outside).text, self.builder)
            system = replace(system, architecture=architecture)
        is_root = system.user is not None and system.user.is_root
        first = next((instruction.location for instruction in stage.instructions if is_root), None)
        state.system = replace(system, targets=platforms.targets_of(self.call.platforms), installs_at=first)
        return state

    def _index_of(self, name: str, before: int | None = None) -> int | None:
        known = [stage.name for stage in self.parsed.stages[:before]]
        if name.isdecimal() and int(name) < len(known):
            return int(name)
        return known.index(name.lower()) if name and name.lower() in known else None

    def _source(self, name: str | None, at: Location | None = None) -> Tree | None:
        if name is None:
            return self.context
        if folder := self.call.named_contexts.get(name):
            return context_of(self.site, self.call, folder) if self.call.tree.has(folder) else None
        index = self._index_of(name)
        if index is None and (image := base.built_here(self.site, name, self.parsed.path)):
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
        near = next(iter(get_close_matches(name.lower(), stages, 1)), None)
        defect = f"there is no stage named {name} (there is: {', '.join(stages) or 'no named stage'})"
        edits = (Substitute(at, f"={name}", f"={near}"),) if near else ()
        loss = Loss(
            "stage-missing", at, defect, f"write {near}" if near else "declare that stage", edits, False, bool(near)
        )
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
                texts = [self._text(state, instruction, text) for flag, text in instruction.flags if flag == "mount"]
                mounts = [
                    {key: value for key, _, value in (p.partition("=") for p in text.split(","))} for text in texts
                ]
                run.run(
                    self.site,
                    self.call,
                    state,
                    instruction,
                    self.scopes.environment(state, instruction),
                    mounts,
                    partial(self._source, at=at),
                )
                leaks.note_files(state, instruction, height)
            case "CMD":
                state.command = _startup(instruction)
            case "ENTRYPOINT":
                state.entrypoint = _startup(instruction)
                start, command = self.parsed.stages[self.entered[-1]].start.location, state.command
                is_own = command and command.location.path == start.path and command.location.line > start.line
                state.command = command if is_own else None
            case "EXPOSE":
                numbers = (
                    word.removesuffix("/tcp") for word in self._text(state, instruction, instruction.text).split()
                )
                state.exposed += tuple(Port(number, at, "EXPOSE") for number in numbers)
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
    words = instruction.exec_form
    return (
        Startup(tuple(words), instruction.location)
        if words is not None
        else Startup((instruction.text,), instruction.location, True)
    )
