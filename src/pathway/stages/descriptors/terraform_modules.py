"""Every Terraform module, whether or not it runs a container: one that is refused stops the whole apply."""

from __future__ import annotations

from pathway.engine.walk import Walk
from pathway.model import paths
from pathway.model.location import Location
from pathway.project.survey import Survey


def find(survey: Survey) -> list[str]:
    return list({paths.parent(path): path for path in survey.files if path.endswith((".tf", ".tofu"))}.values())


def walk(walk: Walk, path: str) -> None:
    from pathway.stages.terraform import refusals

    site, folder = walk.aside(f"{paths.parent(path) or '.'} (Terraform)", Location(path)), paths.parent(path)
    is_applied = not walk.plans or any(
        paths.below(plan.folder, folder) is not None or "module" in folder for plan in walk.plans
    )
    with site.surviving_bad_input():
        site.unless("no pipeline applies this folder", not is_applied).refused(
            *refusals.of_module(walk.project, folder)
        )
        for name, at in refusals.remote_calls(walk.project, folder):
            site.step(at, name, "this module is not in the project")
