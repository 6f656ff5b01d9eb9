"""What comes between the local gates and the trigger: the image, and the read-only checks of the target."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import dataclass, field

from pathway.audit import Audit, config
from pathway.deploy.target import AnyTarget, Check, ImageFacts, Inspection
from pathway.remote.errors import Rejected, patiently
from pathway.verify.recipe import image_of
from pathway.verify.session import open_session

_BUILD_SECONDS = 3600


@dataclass
class Preparation:
    target: AnyTarget
    audit: Audit
    service: str
    interval: float
    report: Callable[[str], None]
    image: ImageFacts = field(default_factory=ImageFacts)
    inspection: Inspection | None = None
    _is_given: bool = False
    _image_checks: list[Check] = field(default_factory=list)
    _pull_checks: list[Check] = field(default_factory=list)
    _target_checks: list[Check] = field(default_factory=list)

    @property
    def checks(self) -> list[Check]:
        return [*self._pull_checks, *self._image_checks, *self._target_checks]

    @property
    def lacks_image(self) -> bool:
        is_needed = self.target.needs_image or self._is_given or bool(self.target.settings.repository)
        return is_needed and not self.image.reference

    def check(self, given: str) -> None:
        """Read-only."""
        from pathway.deploy import image

        settings, recipe = self.target.settings, image_of(self.audit, self.service)
        self._is_given, self._pull_checks = bool(given), list(image.others_exist(self.audit, self.target.has_image))
        if given:
            seconds = config.seconds(settings.timeout)
            with open_session(self.audit, self.target.store, "image", seconds, self.report) as session:
                self.image, self._image_checks = image.given(session, given, recipe)
        elif self.lacks_image and not (settings.repository and recipe):
            hint = "pass --repository to build and push one" if recipe else "choose what to build with --service"
            self._image_checks = [Check("there is an image to deploy", False, f"{hint}, or --image")]
        self._inspect()

    def build(self, inputs: str) -> None:
        from pathway.deploy import image

        recipe, repository = image_of(self.audit, self.service), self.target.settings.repository
        if self._is_given or recipe is None or not repository or self.inspection is None:
            return
        # A registry with immutable tags refuses a second push of one, and a second build seldom has the same digest.
        tag = f"pathway-{inputs[:12]}-{os.urandom(3).hex()}"
        with open_session(self.audit, self.target.store, self.service, _BUILD_SECONDS, self.report) as session:
            self.image, self._image_checks = image.build_and_push(
                session, recipe, repository, tag, self.inspection.architectures
            )
        if self.image.reference:
            self._inspect()

    def _inspect(self) -> None:
        from pathway.deploy.image import known_ports

        self.report(f"checking {self.target.name}")
        facts = self.image._replace(ports=known_ports(self.audit, self.service))
        try:
            self.inspection = patiently(lambda: self.target.inspect(facts), self.interval)
            self._target_checks = self.inspection.checks
        except Rejected as error:
            self.inspection, self._target_checks = None, [Check("the target can be read", False, str(error))]
