"""Terraform's root modules that run containers, themselves or through local modules."""

from __future__ import annotations

import re
from dataclasses import replace

from pathway.engine.walk import Walk
from pathway.model import paths
from pathway.model.location import Location
from pathway.project.survey import Survey

_RUNS = re.compile(
    rb'resource\s+"(aws_ecs_task_definition|google_cloud_run_|kubernetes_(deployment|stateful_set|manifest))'
)
_CALLS = re.compile(rb'(?m)^\s*source\s*=\s*"(\.[^"]*)"')
_MOST_VARIANTS = 4


def find(survey: Survey) -> list[str]:
    files = {path: survey.head(path) for path in survey.files if path.endswith((".tf", ".tofu"))}
    first = {paths.parent(path): path for path in reversed(files)}
    running = {paths.parent(path) for path, head in files.items() if _RUNS.search(head)}
    calls = [
        (paths.parent(path), paths.relative_to(paths.parent(path), source.decode(errors="replace")))
        for path, head in files.items()
        for source in _CALLS.findall(head)
    ]
    while callers := {caller for caller, called in calls if called in running} - running:
        running |= callers
    return [first[folder] for folder in sorted(running - {called for _, called in calls})]


def walk(walk: Walk, path: str) -> None:
    from pathway.stages.terraform import command, values, workloads
    from pathway.stages.terraform.module import Module

    folder, project = paths.parent(path), walk.project
    site = walk.begin(f"{folder or '.'} (Terraform)", Location(path))
    with site.surviving_bad_input():
        listed = [
            file for file in walk.survey.files if file.endswith((".tfvars", ".tfvars.json")) and file.startswith(folder)
        ]
        loaded = [
            file
            for file in listed
            if paths.parent(file) == folder and re.search(r"(^|/)terraform\.tfvars|\.auto\.", file)
        ]
        own = {name: node for file in loaded for name, node in command.variables_in(project, file).items()}
        readings = [
            (replace(walk.at(plan.place), gap=None), plan.defaults | own | plan.given)
            for plan in walk.plans
            if plan.folder == folder
        ]
        if not readings:
            variants = [
                command.variables_in(project, file) for file in listed if file not in loaded and "example" not in file
            ]
            # With no pipeline and no file of variables, whoever applies it may give any variable a value.
            anything = {} if own else {values.UNKNOWN: values.unknown(site.pipeline.location)}
            readings = [(site, own | variant) for variant in variants or [anything]]
        if len(readings) > _MOST_VARIANTS:
            reason = f"only the first {_MOST_VARIANTS} of its {len(readings)} sets of variables are followed"
            site.not_followed(Location(path), folder or ".", reason)
        for place, given in readings[:_MOST_VARIANTS]:
            module = Module(project, folder, given)
            for start in (workloads.on_ecs, workloads.on_cloud_run, workloads.on_kubernetes):
                start(place, module)
