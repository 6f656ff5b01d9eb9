"""What following a stage yields. A result can be merged into a walk, thrown away, or used again elsewhere."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import NamedTuple

from pathway.engine.outside import Destination, Kept, Pinned, Pulled
from pathway.engine.place import Pipeline, Place, Step
from pathway.engine.products import Bundle, Image, Job
from pathway.engine.releases import Release
from pathway.engine.twin import twin
from pathway.formats.document import Node
from pathway.model.edit import Edit
from pathway.model.location import Location
from pathway.model.need import Need, Service
from pathway.model.value import Value


class Remark(NamedTuple):
    """Something that is neither ok nor broken: advice, or a thing that the files cannot decide."""

    rule: str
    location: Location
    subject: str
    text: str
    remedy: str
    unverified: bool
    site: Place
    edits: tuple[Edit, ...] = ()


class Applied(NamedTuple):
    """A folder of infrastructure that a pipeline applies. It is walked later, when every image has been built."""

    place: Place
    folder: str
    defaults: dict[str, Node]  # its own files override these
    given: dict[str, Node]


class Handed(NamedTuple):
    """The variables that one container is given. It may read any of them."""

    service: Service | None  # None where it is not started
    at: Location
    variables: Mapping[str, Value]


@dataclass(kw_only=True)
class Result:
    needs: list[Need] = field(default_factory=list)
    remarks: list[Remark] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)
    pipelines: list[Pipeline] = field(default_factory=list)
    images: list[Image] = field(default_factory=list)
    bundles: list[Bundle] = field(default_factory=list)
    plans: list[Applied] = field(default_factory=list)
    jobs: list[Job] = field(default_factory=list)
    reached: set[str] = field(default_factory=set)  # descriptors and scripts that some pipeline has run
    applied: dict[str, Place] = field(default_factory=dict)  # manifests, and where a pipeline applies each
    releases: list[Release] = field(default_factory=list)  # the charts that pipelines install
    handed: list[Handed] = field(default_factory=list)
    kept: list[Kept] = field(default_factory=list)
    pulled: list[Pulled] = field(default_factory=list)
    pinned: list[Pinned] = field(default_factory=list)
    destinations: list[Destination] = field(default_factory=list)
    values: set[tuple[str, str]] = field(default_factory=set)  # what Dockerfiles set, by name, to be kept out of logs
    services: dict[object, Service] = field(default_factory=dict)

    def extend(self, other: Result) -> None:
        for each in fields(Result):
            own, theirs = getattr(self, each.name), getattr(other, each.name)
            if isinstance(own, list):
                own.extend(theirs)
            else:
                own.update(theirs)

    def moved_to(self, place: Place) -> Result:
        """The result of one image's stages, as if they had been followed for another pipeline."""

        def moved(old: Place) -> Place:
            return twin(old, pipeline=place.pipeline, service=place.service, artifact=place.artifact)

        return Result(
            needs=[
                need._replace(pipeline=place.pipeline.name, service=place.service, artifact=place.artifact)
                for need in self.needs
            ],
            remarks=[remark._replace(site=moved(remark.site)) for remark in self.remarks],
            steps=[twin(step, place=moved(step.place)) for step in self.steps],
            bundles=[twin(bundle, site=moved(bundle.site)) for bundle in self.bundles],
            pulled=[each._replace(place=moved(each.place)) for each in self.pulled],
            pinned=[each._replace(place=moved(each.place)) for each in self.pinned],
            reached=self.reached,
            values=self.values,
        )
