"""Which architecture a stage runs on, and whether the programs in the finished image fit it."""

from __future__ import annotations

import re
from dataclasses import replace

from pathway.engine import retired
from pathway.engine.call import Call, Machine, Product
from pathway.engine.products import Image, Job
from pathway.engine.system import BUILDER, runner
from pathway.engine.system.programs import BIN_FOLDERS
from pathway.engine.walk import Site
from pathway.model import paths
from pathway.model.environment import Environment
from pathway.model.location import Location
from pathway.model.need import Kind
from pathway.model.trail import Loss
from pathway.model.value import is_known

_NAMES_PLATFORM = re.compile(r"64|86|arm|darwin|windows|\.exe")


def architecture_of(platform: str) -> str:
    """`linux/arm/v7` is `arm`."""
    name = [*platform.split("/"), ""][1] if is_known(platform) else ""
    return {"x86_64": "amd64", "aarch64": "arm64"}.get(name, name)


def targets_of(platforms: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, map(architecture_of, platforms))))


def of_stage(written: str, expanded: str, builder: str) -> str:
    """From a FROM's --platform. Docker sets BUILDPLATFORM and TARGETPLATFORM, whatever default the file gives them."""
    if "BUILDPLATFORM" in written:
        return builder or BUILDER
    return "" if "TARGET" in written else architecture_of(expanded)


def need_builder(site: Site, job: Job | None, at: Location, wanted: str) -> None:
    """Docker's own driver builds for one platform at a time, and exports no cache."""
    if job and wanted and "builder" in job.lacks:
        defect = f"the runner's default builder cannot {wanted}, and no step sets up another"
        edits = runner.step_before_in(site, job, "uses: docker/setup-buildx-action@v3")
        loss = Loss("command-refused", at, defect, "add docker/setup-buildx-action before this step", edits, safe=False)
        guess = (
            "a newer runner's engine may" if retired.has_changed(site.project, "runners_may_have_containerd") else ""
        )
        site.broken("builder", Kind.PROGRAM, loss._replace(guess=guess), fatal=True)


def check_final_stage(site: Site, image: Image) -> None:
    system = image.system
    is_pinned = "BUILDPLATFORM" in site.project.line(system.origin) and system.image and system.image.distribution
    start = image.entrypoint or image.command
    first = start.words[0] if start and start.words else ""
    # A static program of the right platform runs whatever lies around it.
    uses_base = (
        not start or start.in_shell or first.endswith(".sh") or (system.image and system.image.has_program(first))
    )
    if is_pinned and uses_base and len(system.targets) > 1:
        defect = (
            f"the final stage has the builder's platform, so it cannot serve both {' and '.join(system.targets[:2])}"
        )
        site.broken("platform", Kind.PROGRAM, Loss("wrong-architecture", system.origin, defect, "take --platform out"))


def check_programs(site: Site, image: Image) -> None:
    """The start command is there to be run, and so is what lies on PATH under a name that says no platform."""
    machine = Machine(image.tree, system=image.system)
    start = image.entrypoint or image.command
    at = start.location if start else image.system.origin
    started = [paths.resolve(image.workdir, word) for word in (start.words[:1] if start else ())]
    on_path = (path for folder in BIN_FOLDERS for path in image.tree.glob(f"{folder}/*"))
    for path in (*started, *(path for path in on_path if not _NAMES_PLATFORM.search(paths.name(path)))):
        file, name = image.tree.find(path), paths.name(path)
        if file and isinstance(file.product, Product):
            call = Call(replace(site, running=True), machine, Environment(), "/", at)
            file.product.check_placement(call, name)
