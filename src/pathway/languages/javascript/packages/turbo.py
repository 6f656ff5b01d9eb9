"""Follows Turborepo to the scripts that it runs, with the variables that it lets through."""

from __future__ import annotations

from dataclasses import replace
from fnmatch import fnmatchcase

from pathway import rules
from pathway.engine import programs
from pathway.engine.call import Call, Options, Status
from pathway.languages import builds
from pathway.languages.javascript.packages.managers import run_package_script
from pathway.languages.javascript.packages.manifest import Package, select, with_dependencies, workspace
from pathway.languages.javascript.syntax.config import UNKNOWN, Config
from pathway.model import paths
from pathway.model.edit import Substitute
from pathway.model.environment import Environment
from pathway.model.layers import Copied, Removed
from pathway.model.location import Location
from pathway.model.need import Kind
from pathway.model.trail import Loss
from pathway.model.value import Value, is_known
from pathway.rules import names
from pathway.rules.bundlers import profiles


def turbo(call: Call) -> Status:
    options = Options(call.argv[1:], "--filter -F --scope --env-mode --concurrency --cache-dir --out-dir --log-order")
    root, members = workspace(call.site.project, call.tree, call.cwd)
    if root is None or not all(map(is_known, call.words)):
        return programs.unknown_program(call)
    tasks = builds.without("run", options.words)
    if tasks[:1] == ["prune"]:
        _need_members(call, members, [*tasks[1:], *options.texts("--scope")])
        _prune(call, root, members, select([*tasks[1:], *options.texts("--scope")], members, call.cwd), options)
        return None
    filters = options.texts("--filter", "-F", "--scope") or ([call.cwd] if call.cwd != root.folder else [])
    done: set[tuple[str, str]] = set()

    def run(package: Package, task: str) -> None:
        if (package.folder, task) in done:
            return
        done.add((package.folder, task))
        owners = {root.folder: root, package.folder: package}.values()
        configs = [config for owner in owners if (config := _config(call, owner))]
        for dependency in _task_setting(configs, package, task, "dependsOn"):
            upstream = with_dependencies([package], members)[:-1] if dependency.startswith("^") else [package]
            for other in upstream:
                run(other, dependency.lstrip("^"))
        if task in package.table("scripts"):
            env = _environment(call, configs, package, task, options.text("--env-mode"))
            run_package_script(replace(call, env=env), package, task, options.after_dashes)

    for task in tasks:
        owner, _, name = task.rpartition("#")
        for package in select([owner] if owner else filters, members, root.folder):
            run(package, name)
    return None


def _config(call: Call, package: Package) -> Config | None:
    project = call.site.project
    files = (call.tree.find(paths.child(package.folder, name)) for name in ("turbo.json", "turbo.jsonc"))
    path = next((file.origin for file in files if file and file.present and file.origin), None)
    return project.remember(path, Config, lambda: Config(project.text(path).encode(), path)) if path else None


def _task_setting(configs: list[Config], package: Package, task: str, key: str) -> list[str]:
    """`package#task` stands in place of `task`, and a package's own file replaces each list that it has."""
    found: list[str] = []
    for config in configs:
        entries = (f"{table}.{name}" for name in (f"{package.name}#{task}", task) for table in ("tasks", "pipeline"))
        entry = next((entry for entry in entries if config.nodes(entry)), None)
        if entry and config.nodes(f"{entry}.{key}"):
            own = config.texts(f"{entry}.{key}")
            found = [*found, *own[1:]] if own[:1] == ["$TURBO_EXTENDS$"] else own
    return found


def _environment(call: Call, configs: list[Config], package: Package, task: str, mode: str) -> Environment:
    # Strict mode came with version 2, which also renamed "pipeline" to "tasks".
    from_env = call.env.get("TURBO_ENV_MODE")
    if not configs or not configs[0].nodes("tasks") or "loose" in (mode, configs[0].text("envMode"), from_env.text):
        return call.env
    used = (profile for profile in profiles() if profile.package in package.dependencies)
    inferred = [f"{prefix}*" for profile in used for prefix in profile.prefixes or () if prefix]
    allowed = [
        *rules.load("javascript")["turbo_passes"],
        *inferred,
        *configs[0].texts("globalEnv"),
        *configs[0].texts("globalPassThroughEnv"),
        *_task_setting(configs, package, task, "env"),
        *_task_setting(configs, package, task, "passThroughEnv"),
    ]
    denied = [pattern[1:] for pattern in allowed if pattern.startswith("!")]
    keys = (f"tasks.{package.name}#{task}", f"tasks.{task}")
    entries = (
        Location(c.path, node.start_point[0] + 1) for c in configs[::-1] for key in keys for node in c.nodes(key)
    )
    at = next(entries, Location(configs[0].path, 1))

    def lookup(name: str) -> Value:
        value = call.env.get(name)
        is_allowed = any(pattern == UNKNOWN or fnmatchcase(name, pattern) for pattern in allowed)
        if names.is_a("ambient", name) or (is_allowed and not any(fnmatchcase(name, pattern) for pattern in denied)):
            return value
        defect = f"Turborepo's strict mode keeps {name} from the task {task}"
        loss = Loss("turbo-strips-variable", at, defect, f'add "{name}" to the task\'s "env"')
        return value.dropped(loss, meant=names.is_a("browser", name))

    return Environment({name: lookup(name) for name in call.env.variables}, lookup)


def _need_members(call: Call, members: list[Package], wanted: list[str]) -> None:
    for name in set(wanted) - {member.name for member in members}:
        if meant := next((member.name for member in members if paths.name(member.folder) == name), None):
            defect = f"no package is named {name}; the one in that folder is {meant}"
            edits = (Substitute(call.location, name, meant),)
            loss = Loss("script-missing", call.location, defect, f"write {meant}", edits)
            call.site.broken(name, Kind.RESOURCE, loss, fatal=True)


def _prune(call: Call, root: Package, members: list[Package], chosen: list[Package], options: Options) -> None:
    kept = {package.folder for package in with_dependencies(chosen, members)}
    pruned = call.tree
    for member in members:
        pruned = pruned if member.folder in kept else pruned.add(Removed(member.folder))
    out = call.path(options.text("--out-dir") or "out")
    for folder in ("", "json", "full"):
        call.machine.add(Copied(pruned, root.folder, paths.child(out, folder), None))
