"""Every interpreted program. Importing a module registers its commands with the shell."""

from importlib import import_module

_MODULES = (
    "commands.text", "commands.files", "commands.wrappers", "commands.make", "packages.managers", "packages.turbo",
    "bundler.run", "process.node", "process.python", "process.servers", "process.products", "docker.cli",
    "runtime.compose", "runtime.deploy_commands", "ci.cloudbuild",
)  # fmt: skip


def load_programs() -> None:
    for name in _MODULES:
        import_module(f"pathway.stages.{name}")
