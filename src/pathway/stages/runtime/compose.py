"""`docker compose`: build each service's image, and start it."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from posixpath import relpath

from pathway.engine import envfile, programs
from pathway.engine.call import Call, Options, Status
from pathway.engine.expansion import assignment
from pathway.engine.products import BuildCall, Container, Image, Port, Startup
from pathway.engine.result import Handed
from pathway.formats.document import Node
from pathway.formats.dotenv import Dialect
from pathway.model import paths
from pathway.model.edit import AddEntry, Edit
from pathway.model.layers import Copied, Unknown
from pathway.model.need import Artifact, Kind
from pathway.model.trail import Hop, Loss, Stage
from pathway.model.tree import Tree
from pathway.model.value import Value, absent, is_known, unknown
from pathway.rules import names
from pathway.stages.docker import arguments
from pathway.stages.docker.build import build_image, push
from pathway.stages.runtime import compose_choice, compose_start, compose_wires, container, fitness, service_images
from pathway.stages.runtime.compose_file import ComposeProject, as_key


def _env_files(call: Call) -> list[str]:
    named = call.env.get("COMPOSE_ENV_FILES")
    return [call.path(name) for name in named.text.split(",") if name] if named.present else []


def named_files(call: Call, env_files: Sequence[str] = (), directory: str = "") -> list[str]:
    """Those of COMPOSE_FILE, from the environment or else from the env files."""
    wanted = (env_files or _env_files(call))[::-1] or [paths.child(directory or call.cwd, ".env")]
    loaded = envfile.load(call.site.project, call.tree, wanted, Dialect.COMPOSE, call.env.get)

    def setting(name: str) -> str:
        own = call.env.get(name)
        value = envfile.first_of(absent() if own.doubt else own, loaded, name)
        return value.text if value.present else ""

    named = setting("COMPOSE_FILE")
    return [call.path(name) for name in named.split(setting("COMPOSE_PATH_SEPARATOR") or ":")] if named else []


def default_files(call: Call, env_files: Sequence[str] = (), directory: str = "") -> list[str]:
    folders = paths.ancestors(directory or call.cwd)
    return named_files(call, env_files, directory) or compose_choice.nearest(folders, paths.child, call.tree.has)


_VALUED = (
    "--build-arg --exit-code-from --scale -t --timeout --wait-timeout --pull --builder --ssh -m --memory --progress "
    "--attach --no-attach --provenance --sbom"
)


def compose(call: Call) -> Status:
    options = Options(
        call.argv[1:], "-f --file --env-file -p --project-name --profile --project-directory", stop_at_operand=True
    )
    verb, own = (
        next(iter(options.words), ""),
        Options(options.operands[1:], _VALUED),
    )
    given = [call.path(name) for name in options.texts("-f", "--file")]
    env_files = [call.path(name) for name in options.texts("--env-file")] or _env_files(call)
    directory = options.text("--project-directory") and call.path(options.text("--project-directory"))
    files = given or default_files(call, env_files, directory)
    call.machine.reached_outside |= verb not in ("build", "config")
    if verb == "push":
        for image in call.site.walk.images:
            if (
                image.job is call.machine.job
                and image.call.name
                and image.call.name in (own.words or [image.call.name])
            ):
                push(image)
    if verb not in ("build", "up") or not files or not all(map(is_known, files)):
        return programs.unknown_program(call) if verb in ("run", "exec", "cp") else programs.prints_only(call)
    # Only a bare `docker compose` in the project's root chooses as it will for `deploy`.
    is_bare = not (given or env_files or directory) and call.cwd == paths.CHECKOUT
    is_own_choice = is_bare and not call.env.get("COMPOSE_FILE").present
    first, second = paths.child(call.cwd, ".env"), paths.child(paths.parent(files[0]), ".env")
    if not (given or env_files or directory) and first != second and call.tree.has(first):
        # Compose has read the first to find its files, and it beats the one beside them.
        env_files = [path for path in (second, first) if call.tree.has(path)]
    project = ComposeProject(call, files, env_files, directory)
    call.machine.built_image = True
    for name in own.words if project.services and call.site.pipeline.in_ci else ():
        if re.fullmatch(r"[A-Za-z.][\w./-]*", name) and name not in project.services:
            defect, remedy = f"the Compose project has no service {name}", f"name one of {', '.join(project.services)}"
            loss = Loss("command-refused", call.location, defect, remedy, guess="it may be the value of a flag")
            call.site_if_it_stops.broken(name, Kind.RESOURCE, loss, fatal=True)
    extra = {name: value or call.env.get(name) for name, value in map(assignment, own.values("--build-arg"))}
    running = {}
    for name, service in project.services.items():
        if name in (own.words or [name]):
            with call.site.surviving_bad_input():
                described = ComposeService(project, name, service)
                if started := described.run(extra, starts=verb == "up", pushed=own.has("--push")):
                    running[name] = started
    compose_wires.check(project, running)
    compose_start.check(project, running)
    if running and project.images and not any(map(_is_for_development, project.origins)):
        file, name = ",".join(map(paths.shown, files)), options.text("-p", "--project-name")
        call.site.deploys_to(("file",) if is_own_choice else (), target="compose", file=file, name=name)
    return None


def _is_for_development(path: str) -> bool:
    return names.is_a("development", paths.name(path).lower())


class ComposeService:
    def __init__(self, project: ComposeProject, name: str, node: Node) -> None:
        self.project, self.name, self.node = project, name, node
        self.call, self.site = project.call, project.call.site
        self.folder = node["<folder>"].text or project.folder
        wanted = [self._path(entry["path"] or entry) for entry in node["env_file"]]
        self.env_files = envfile.load(self.site.project, self.call.tree, wanted, Dialect.COMPOSE, project.lookup)
        self.lacks_env_file = len(self.env_files) < len(wanted) or any(file.file.lost for file in self.env_files)
        self.environment = project.variables(node["environment"])

    def _path(self, node: Node) -> str:
        return paths.resolve(self.folder, self.project.text(node))

    def run(self, extra: dict[str, Value], *, starts: bool, pushed: bool) -> compose_wires.Running | None:
        # In CI, `compose up` mostly starts something to test against.
        is_deployment = not self.site.pipeline.in_ci or self.call.on_server or self._is_production()
        if self.node["build"]:
            # Services that share a build share its image, unless one of them offers the bundle something too late.
            offers = sorted(name for name in self.environment if names.is_a("browser", name))
            key = repr((self.folder, self.node["build"].plain(), self.node["env_file"].plain(), offers))
            if key not in self.project.built:
                self.project.built[key] = self._build(extra, pushed)
            image = self.project.built[key]
        else:
            image = (
                container.image_for(self.site.walk, self.project.text(self.node["image"]))
                if self.node["image"]
                else None
            )
        self.project.images |= {self.name: image} if image else {}
        if starts and is_deployment:
            return self._start(image)
        for variables in (self.environment, *(file.values for file in self.env_files)):
            self.site.walk.handed.append(Handed(image.site.service if image else None, self.node.heading, variables))
        return None

    def _start(self, image: Image | None) -> compose_wires.Running:
        walk, described = self.site.walk, self._container()
        if image is not None:
            walk.change(image.site.artifact.ship)
            self.site.pipeline.cycle.append("compose up")
        service = image.site.service if image else walk.service(("workload", self.name), self.name)
        site = replace(self.site, service=service, artifact=Artifact(shipped=True), running=True)
        doubtful = replace(site, gap=self.project.site.gap)
        volumes = self._volumes()
        holds_data = any(
            target.startswith(("/var/lib", "/bitnami")) and ("/" in source or source in self.project.shared["volumes"])
            for target, source in volumes
        )
        mounts = service_images.Mounts(tuple(target for target, _ in volumes), holds_data)
        reference = "" if self.node["build"] else self.project.text(self.node["image"])
        is_called = self.name in self.project.awaited
        doubt = "other services reach it directly, and nothing may use the published port" if is_called else ""
        started = service_images.start(
            site if image else doubtful, reference, image, described, mounts, ports_doubt=doubt
        )
        return compose_wires.Running(doubtful, described, started)

    def _is_production(self) -> bool:
        texts = (
            *map(paths.name, self.project.origins),
            self.node["build"]["target"].text,
            self.node["build"]["dockerfile"].text,
        )
        return any(names.is_a("production", text.lower()) for text in texts)

    def _build(self, extra: dict[str, Value], pushed: bool) -> Image | None:
        build, project = self.node["build"], self.project
        if "dockerfile_inline" in build:
            self.site.not_followed(build.location, self.name, "an inline Dockerfile is not read")
            return None
        hop = Hop(Stage.BUILD_CALL, build.heading, "passed in build.args")
        shares_build = project.builds[as_key(build)] > 1
        context = self._path(build["context"]) if "://" not in build["context"].text else build["context"].text
        dockerfile = paths.resolve(context, project.text(build["dockerfile"]) or "Dockerfile")

        def pointing_at(folder: str, file: str) -> tuple[Edit, ...]:
            wanted = {
                "context": (relpath(context, self.folder), relpath(folder, self.folder)),
                "dockerfile": (relpath(dockerfile, context), relpath(file, folder)),
            }
            return arguments.set_paths(build, build.heading, (), wanted)

        call = BuildCall(
            build.heading,
            self.call.tree,
            context,
            dockerfile,
            self._unpassed,
            {name: value.via(hop) for name, value in project.variables(build["args"]).items()} | extra,
            project.text(build["target"]),
            {name: unknown(name) for s in build["secrets"] for name in (s.text, s["source"].text, s["target"].text)},
            {name: self._path(node) for name, node in build["additional_contexts"].mapping.items()},
            (project.text(self.node["image"]),) if self.node["image"] else (),
            self.name,
            pushed,
            names_image=not shares_build,
            platforms=arguments.platforms(map(project.text, build["platforms"] or self.node["platform"])),
            pointing_at=pointing_at,
        )
        local = set() if self._is_production() else project.published
        return build_image(self.site, call, self.call.machine.job, Artifact(local_ports=local))

    def _unpassed(self, name: str) -> Value:
        build = self.node["build"]
        written = self.node["environment"].mapping.get(name)
        late = self.environment.get(name) or next(
            (file.values[name] for file in self.env_files if name in file.values), None
        )

        def repair(name: str, _: bool) -> tuple[str, tuple[Edit, ...]]:
            copied = written.location if written is not None and written else None
            return f"add {name} under build.args", (
                AddEntry(build.heading, ("args",), name, f"${{{name}}}", copied_from=copied),
            )

        if late is None or late.lost or not names.is_a("browser", name):
            return arguments.not_passed(name, self.project.lookup(name)._replace(meant=False), build.heading, repair)
        defect = f"{name} is given to the running container, but the bundle is made before that, in the build"
        remedy, edits = repair(name, True)
        loss = Loss(
            "build-value-at-run-time",
            build.heading if written is None else written.location,
            defect,
            remedy,
            edits,
            written is not None,
        )
        return late._replace(doubt="").dropped(loss, meant=False)

    def _container(self) -> Container:
        node, project = self.node, self.project
        # A shared env_file holds values for other services too, so it shows no intent for this one.
        shared = {name: value._replace(meant=False) for file in self.env_files for name, value in file.values.items()}
        variables, unset = container.variables_from(
            node.heading, self.env_files, shared | self.environment, "add {name} under environment"
        )
        if self.lacks_env_file:
            variables = {name: value for name, value in variables.items() if not value.lost}
            unset = container.open_to("its env_file is not in the project")
        ports = [
            Port(
                project.value(port["target"] or port).text.rpartition(":")[2].removesuffix("/tcp"),
                port.location,
                "ports",
                column=port.column,
            )
            for port in node["ports"]
        ]
        routed = (label for key, label in node["labels"].mapping.items() if key.endswith("loadbalancer.server.port"))
        ports += [Port(project.value(label).text, label.location, "Traefik's label") for label in routed]
        return Container(
            node.heading,
            "Compose",
            variables,
            unset,
            project.startup(node["entrypoint"]),
            project.startup(node["command"]),
            project.text(node["working_dir"]),
            tuple(ports),
            self._mount,
            bool(node["network_mode"]),
            health=self._health(),
            user=project.text(node["user"]),
            composed=project.composed(self.name),
            name=self.name,
            image_at=node["image"].location,
            is_job=self.name in project.run_to_their_end,
            is_aside=bool(node["profiles"]) and self.name not in project.awaited and not ports,
        )

    def _health(self) -> tuple[Startup, ...] | None:
        check = self.node["healthcheck"]
        test = check["test"]
        if check["disable"].true or not test:
            return () if check["disable"].true else None
        words = [self.project.text(word) for word in test]
        return fitness.health_command(words if isinstance(test.value, list) else ["CMD-SHELL", *words], test.location)

    def _volumes(self) -> list[tuple[str, str]]:
        """Each target, with its source."""
        mounts = []
        for volume in self.node["volumes"]:
            source, _, rest = self.project.text(volume).partition(":")
            mounts.append(
                (
                    self.project.text(volume["target"]) or rest.partition(":")[0],
                    self.project.text(volume["source"]) or source,
                )
            )
        mounts += [(config["target"].text, "") for config in self.node["configs"]]
        return sorted(mount for mount in mounts if mount[0])

    def _mount(self, tree: Tree) -> Tree:
        for target, source in self._volumes():
            place = paths.resolve(self.folder, source)
            tree = tree.add(Unknown(target, "a volume brings it"))
            if source.startswith(".") and self.call.tree.has(place):
                tree = tree.add(Copied(self.call.tree, place, target.rstrip("/") or "/", None))
        return tree
