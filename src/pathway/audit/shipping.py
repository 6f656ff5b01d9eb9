"""Which pipelines are not on the way to production. Only one that is can fail a run."""

from __future__ import annotations

import re

from pathway.engine.place import Pipeline
from pathway.engine.walk import Walk
from pathway.rules import names

_SPEAKS_OF_SHIPPING = re.compile(r"(?im)^[^#\n]*(deploy|publish|release|docker|image|build|kubectl|helm|ssh|upload)")


def pipelines_aside(walk: Walk) -> dict[str, str]:
    """By name, each with its reason."""
    building = {site.pipeline.name for site in walk.build_sites if site.artifact.shipped}
    shipping = {each.name for each in walk.pipelines if each.in_ci and (each.shipments or each.name in building)}

    def reason(pipeline: Pipeline) -> str:
        *folders, name = pipeline.location.path.lower().split("/")
        if pipeline.is_switched_off:
            return "this workflow's triggers are switched off"
        if put_away := next((folder for folder in folders if names.is_a("put_away", folder.strip("._"))), ""):
            return f"it lies in {put_away}/, and may no longer be in use"
        if pipeline.name in shipping:
            return ""
        if pipeline.in_ci:
            # A pipeline that stops at its break may never get to the step that shows it to ship.
            text = walk.survey.head(pipeline.location.path).decode(errors="replace")
            may_ship = names.is_a("shipping", name) or bool(_SPEAKS_OF_SHIPPING.search(text) and not shipping)
            return "" if may_ship else "nothing that this pipeline builds is shipped"
        named = pipeline.name if pipeline.is_a_script else pipeline.location.path
        if names.is_for_development(named):
            return "this pipeline is for development"
        if pipeline.is_a_script and shipping:
            return "CI does the shipping, and nothing runs this script"
        if pipeline.is_a_bare_dockerfile and building & shipping:
            return "CI ships other images, and nothing builds this one"
        return ""

    return {pipeline.name: why for pipeline in walk.pipelines if (why := reason(pipeline))}
