"""`--online`: whether the images that a project pulls exist, and how its base images are really set up."""

from __future__ import annotations

import re
from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress

from pathway.engine.description import ImageSettings
from pathway.engine.outside import Pulled
from pathway.engine.walk import Walk
from pathway.model.need import Kind
from pathway.model.trail import Hop, Loss, Stage
from pathway.remote.errors import Rejected
from pathway.remote.registry import NoSuchImage, Published, look_up
from pathway.stages.docker.state import repository

_SIDE_BY_SIDE = 8
_REFERENCE = re.compile(r"[a-z0-9][a-z0-9._:/-]*(:\w[\w.-]*)?(@sha256:[0-9a-f]{64})?")


class Registries:
    """Each image is asked for once."""

    def __init__(self) -> None:
        self._answers: dict[str, Future[Published]] = {}

    def ask(self, pulls: Iterable[Pulled]) -> list[Pulled]:
        """Those that can be asked for: a name with a variable or a placeholder in it cannot."""
        pulls = [each for each in pulls if each.place.artifact.shipped and _REFERENCE.fullmatch(each.reference)]
        with ThreadPoolExecutor(_SIDE_BY_SIDE) as pool:
            for reference in {each.reference for each in pulls} - self._answers.keys():
                self._answers[reference] = pool.submit(look_up, reference)
        return list({(each.reference, each.location, each.architectures): each for each in pulls}.values())

    def bases_of(self, walk: Walk) -> dict[str, ImageSettings]:
        found = {}
        for pulled in self.ask(each for each in walk.pulled if each.is_base):
            with suppress(Rejected, NoSuchImage):
                found[pulled.reference] = self._answers[pulled.reference].result().settings
        return found

    def fault(self, walk: Walk, pulled: Pulled) -> Loss | None:
        """Raises Rejected where the registry does not say."""
        try:
            published = self._answers[pulled.reference].result()
        except NoSuchImage as error:
            guess = "" if error.is_certain else "it may be built on the machine that uses it"
            if any(repository(tag) == repository(pulled.reference) for image in walk.images for tag in image.tags):
                guess = "the project builds this image, and may not have pushed it yet"
            return Loss("not-published", pulled.location, str(error), "name one that exists", guess=guess)
        if lacking := [each for each in pulled.architectures if each not in published.architectures]:
            defect = (
                f"{pulled.reference} is not published for {lacking[0]}, only for {', '.join(published.architectures)}"
            )
            return Loss("not-published", pulled.location, defect, "take another image, or leave that platform out")
        return None

    def settle(self, walk: Walk) -> None:
        for pulled in self.ask(walk.pulled):
            site, name, at = walk.at(pulled.place), pulled.reference, pulled.location
            try:
                loss = self.fault(walk, pulled)
            except Rejected as error:
                site.unverified("not-published", at, name, str(error), "run `pathway audit --online` again")
            else:
                site.need(name, Kind.RESOURCE, at, (loss or Hop(Stage.ORIGIN, at, "its registry has it"),))
