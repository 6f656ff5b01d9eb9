"""The programs that build and push images: docker, podman, buildah and kaniko."""

from __future__ import annotations

import re
from posixpath import relpath

from pathway.engine import envfile, programs
from pathway.engine.call import Call, Options, Status
from pathway.engine.expansion import assignment
from pathway.engine.place import Fate
from pathway.engine.products import BuildCall, Container, Port, Startup
from pathway.engine.result import Handed
from pathway.engine.shell import redirects
from pathway.formats.dotenv import Dialect
from pathway.model import paths
from pathway.model.edit import Edit, Role, Substitute
from pathway.model.gap import COMPUTED_FLAGS, UNUSED_VARIANT
from pathway.model.trail import Loss
from pathway.model.value import Value, is_known, unknown
from pathway.stages.docker import arguments, bake, containers, naming, platforms, registries
from pathway.stages.docker.build import build_image, push
from pathway.stages.runtime import container

_BUILD_FLAGS = (
    "-f --file -t --tag --target --build-arg --secret --build-context --platform --cache-from --cache-to --label -o "
    "--output --progress --network --ssh --builder --iidfile --metadata-file --add-host --attest --annotation --format "
    "--shm-size --ulimit -m --memory --allow --no-cache-filter --arch --dockerfile --context -c --destination -d"
)
_COMMAND_END = re.compile(r" &&| #|; ")
_RUN_FLAGS = (
    "-e --env --env-file -p --publish -v --volume --mount --name --network --net -w --workdir -u --user --entrypoint "
    "--restart --platform -l --label --add-host -h --hostname -m --memory --cpus --log-driver --log-opt --gpus --link"
)


def docker(call: Call) -> Status:
    words = list(call.argv[1:])
    while words and words[0].text in ("buildx", "image", "builder", "container"):
        if words.pop(0).text == "buildx" and words and words[0].text == "create":
            return programs.prints_only(call)  # a builder, and no container
    verb, inner = words[0].text if words else "", call.running(words)
    if verb in ("build", "bud"):
        return _build(inner, Options(words[1:], _BUILD_FLAGS))
    if verb == "bake":
        return bake.from_command_line(inner)
    if verb == "compose":
        return programs.run(call.running(["docker-compose", *words[1:]]))
    operands = Options(words[1:]).words
    if verb == "tag" and len(operands) == 2:
        naming.need(call, operands[0])
        named = naming.images_named(call, operands[0])
        for image in named:
            image.tags.append(operands[1])
        if call.machine.job and not named:
            call.machine.job.has_other_images = True
    elif verb == "login":
        if call.machine.job:
            call.machine.job.logs_in_as_root.add(call.elevated)
        registries.log_in(call.machine.job, "".join(Options(words[1:], "-u --username -p --password").words[-1:]))
    elif verb in ("push", "save"):
        if verb == "push" and operands:
            registries.need_login(call.site, call.machine.job, operands[-1], call.location)
            registries.need_own_login(call)
            naming.need(call, operands[-1])
        call.machine.reached_outside |= verb == "push"
        for image in naming.images_named(call, operands[-1] if operands else ""):
            push(image)
    elif verb == "pull" or (operands[:1] == ["inspect"] and verb == "imagetools"):
        registries.need_image(call.site_if_it_stops, "".join(operands[-1:]), call.location, Fate.IN_A_REGISTRY)
    elif verb == "run":
        _run(inner, Options(words[1:], _RUN_FLAGS, stop_at_operand=True))
    if verb in ("pull", "run", "service") and call.on_server:
        options = Options(words[1:], f"{_RUN_FLAGS} --image", stop_at_operand=verb == "run")
        registries.check_deployed(
            call.site_if_it_stops, options.text("--image") or "".join(options.words[:1]), call.location
        )
    call.machine.reached_outside |= verb not in ("tag", "images", "inspect", "version", "info")
    return programs.unknown_program(call) if verb in ("run", "cp", "create", "save") else programs.prints_only(call)


def kaniko(call: Call) -> Status:
    options = Options(call.argv[1:], _BUILD_FLAGS)
    context = options.text("--context", "-c").removeprefix("dir://") or "."
    named = options.text("--dockerfile", "-f") or "Dockerfile"
    dockerfile = call.path(named) if call.tree.has(call.path(named)) else paths.resolve(call.path(context), named)
    options.operands = [Value(context)]
    options.flags += [("--file", Value(dockerfile)), *(("--tag", tag) for tag in options.values("--destination", "-d"))]
    if not options.has("--no-push"):
        options.flags.append(("--push", Value("")))
    return _build(call, options)


def _build(call: Call, options: Options) -> Status:
    computed = [word for word in options.operands if not is_known(word.text)]
    contexts = [word for word in options.words if is_known(word)] or [word.text for word in computed]
    if not contexts or "-" in (contexts[-1], options.text("-f", "--file")):
        call.site.not_followed(call.location, "image build", "it takes its Dockerfile or context from standard input")
        return None
    context = call.path(contexts[-1]) if "://" not in contexts[-1] else contexts[-1]
    named = options.text("-f", "--file")
    dockerfile = call.path(named) if named else paths.child(context, "Dockerfile")
    if not named and not call.tree.has(dockerfile) and call.tree.has(paths.child(context, "Containerfile")):
        dockerfile = paths.child(context, "Containerfile")

    def pointing_at(folder: str, file: str) -> tuple[Edit, ...]:
        new_context, new_file = relpath(folder, call.cwd), relpath(file, call.cwd)
        edits = [_respelt(call, contexts[-1], new_context)] if folder != context else []
        if named and file != dockerfile:
            edits.append(_respelt(call, named, new_file))
        elif not named and file != paths.child(folder, "Dockerfile"):
            edits.append(call.edit(f" {call.words[0]} ", f" {call.words[0]} -f {new_file} "))
        return sum(edits, ()) if all(edits) and new_file != "." else ()

    def repair(name: str, has_it: bool) -> tuple[str, tuple[Edit, ...]]:
        line, verb = call.site.project.line(call.location), f" {call.words[0]} "
        # A bare name takes only what is exported. Make and JSON would each need the other form escaped.
        holder, path = call.env.get(name).unexported_in, call.location.path
        argument = f'{name}="${name}"' if holder == path else name
        is_certain = not holder or (holder == path and not path.lower().endswith(("makefile", ".mk", ".json")))
        edit = Substitute(call.location, verb, f"{verb}--build-arg {argument} ")
        remedy = f"add --build-arg {argument}" + ("" if has_it else f", and set {name} for this command")
        return remedy, (edit,) if is_certain and verb in f"{line} " else ()

    passed, unpassed = arguments.collect([*options.values("--build-arg"), *computed], call.env, call.location, repair)
    outputs = ",".join(options.texts("-o", "--output"))
    build = BuildCall(
        call.location,
        call.tree,
        context,
        dockerfile,
        unpassed,
        passed,
        options.text("--target"),
        dict(secret(call, text) for text in options.texts("--secret")),
        {
            name: call.path(place)
            for name, _, place in (text.partition("=") for text in options.texts("--build-context"))
        },
        tuple(options.texts("-t", "--tag")),
        pushed=options.has("--push") or "push=true" in outputs or "type=registry" in outputs,
        platforms=arguments.platforms(options.texts("--platform")),
        pointing_at=pointing_at,
        as_written=call.as_written,
    )
    call.machine.built_image = True
    if len(build.platforms) > 1 and "docker " in call.site.project.line(call.location):
        platforms.need_builder(call.site, call.machine.job, call.location, "build for several platforms")
    call.machine.reached_outside |= build.pushed
    outdone = UNUSED_VARIANT if _is_outdone(call, build) else None
    image = build_image(call.site, build, call.machine.job, proviso=COMPUTED_FLAGS if computed else outdone)
    if image is not None and not call.site.pipeline.in_ci:
        image.site.artifact.ship()
    if outputs or options.has("--iidfile", "--metadata-file"):
        call.may_write("the build", outputs.replace("=", " "))
    return None


def _respelt(call: Call, word: str, new: str) -> tuple[Edit, ...]:
    """The edit of the word's one place in the command, which may go on over several lines."""
    at, found = call.location, list[Edit]()
    pattern = re.compile(rf"""(?:(?<=\s)|(?<=\s["'])|(?<=--file=)){re.escape(word)}(?![^\s"';)])""")
    start = re.search(rf"(docker|podman|buildah)[\w -]* {call.words[0]}\b", call.site.project.line(at))
    while line := call.site.project.line(at):
        first = start.end() if start and at == call.location else 0
        end = _COMMAND_END.search(line, first)
        matches = pattern.finditer(line, first, end.start() if end else len(line))
        found += (Substitute(at, word, new, match.start()) for match in matches)
        if end or not line.endswith("\\"):
            break
        at = at.down(1)
    return tuple(found) if len(found) == 1 else ()


def _is_outdone(call: Call, build: BuildCall) -> bool:
    """Whether this is a local script, and CI ships the same Dockerfile built from another folder."""
    shipped = (
        image.call for image in call.site.walk.images if image.site.pipeline.in_ci and image.site.artifact.shipped
    )
    others = (other for other in shipped if other.dockerfile == build.dockerfile and other.context != build.context)
    return not call.site.pipeline.in_ci and any(others)


def secret(call: Call, text: str) -> tuple[str, Value]:
    fields = arguments.fields(text)
    name, source = fields.get("id", ""), fields.get("src") or fields.get("source")
    if source and fields.get("type") != "env":
        return name, redirects.content(call, source)
    value = call.env.get(fields.get("env") or source or name)
    return name, unknown(name) if value.lost and not call.site.pipeline.in_ci else value


def _with_quotes(name: str, value: Value) -> Value:
    if value.lost or len(value.text) < 2 or value.text[0] + value.text[-1] not in ('""', "''"):
        return value
    at, defect = value.trail[0].location, f"--env-file takes no quoting, so the quotes become part of {name}"
    edits = (Substitute(at, value.text, value.text[1:-1], role=Role.VALUE),)
    return value.dropped(Loss("quotes-kept", at, defect, "remove the quotes", edits, safe=False))


def _run(call: Call, options: Options) -> None:
    containers.check_start(call, options)
    is_named = options.words and (is_known(options.words[0]) or call.on_server)
    images = naming.images_named(call, options.words[0]) if is_named else []
    where = Fate.IN_A_REGISTRY if call.on_server else Fate.IN_THE_ENGINE
    registries.need_image(call.site_if_it_stops, "".join(options.words[:1]), call.location, where)
    files = envfile.load(
        call.site.project, call.tree, map(call.path, options.texts("--env-file")), Dialect.DOCKER, call.env.get
    )
    given = {name: value or call.env.get(name) for name, value in map(assignment, options.values("-e", "--env"))}
    for file in files:
        file.values = {name: _with_quotes(name, value) for name, value in file.values.items()}
    variables, unset = container.variables_from(call.location, files, given, "add -e {name}")
    # A container that is neither detached nor published is a one-off command, not a deployment.
    is_deployment = options.has("-d", "--detach", "-p", "--publish", "--env-file")
    if not images or not is_deployment or options.has("-v", "--volume", "--mount"):
        call.site.walk.handed.append(Handed(None, call.location, variables))
        return
    if len(files) < len(options.texts("--env-file")) or not all(map(is_known, given)):
        unset = container.open_to("its variables come from a place that is not followed")
    entrypoint, rest = options.text("--entrypoint"), tuple(options.words[1:])
    container.start(
        call.site,
        images[-1],
        Container(
            call.location,
            "docker run",
            variables,
            unset,
            Startup((entrypoint,), call.location) if entrypoint else None,
            Startup(rest, call.location) if rest else None,
            options.text("-w", "--workdir"),
            tuple(Port(text.rpartition(":")[2], call.location, "-p") for text in options.texts("-p", "--publish")),
            host_network=options.text("--network", "--net") == "host",
            health=() if options.has("--no-healthcheck", "--health-cmd") else None,
            user=options.text("-u", "--user"),
        ),
    )
