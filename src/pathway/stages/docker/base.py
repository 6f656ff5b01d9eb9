"""FROM: the state in which a base image leaves a stage."""

from __future__ import annotations

from dataclasses import replace

from pathway.engine.products import Image
from pathway.engine.system import Account, System, Toolchain
from pathway.engine.system.programs import BIN_FOLDERS
from pathway.engine.walk import Site, Walk
from pathway.model import paths
from pathway.model.file import FOLDER, File
from pathway.model.location import Location
from pathway.model.trail import Hop
from pathway.model.tree import Layer, Tree
from pathway.model.value import Value, is_known, unknown
from pathway.rules import names
from pathway.rules.images import BaseImage, Listing, base_image, unlisted_image
from pathway.stages.docker.state import State, is_stock, repository, with_tag


class BaseFiles(Layer):
    """A well-known image holds nothing outside the system's folders and those that its data names."""

    def __init__(self, image: BaseImage | None) -> None:
        self.image = image if image and image.listing is not Listing.PARTIAL else None
        standard = BIN_FOLDERS if self.image and self.image.has_program("sh") else ()
        self.folders = {"/", *(above for folder in standard for above in paths.ancestors(folder))}

    def find(self, path: str) -> File | None:
        return FOLDER if path in self.folders else None

    def witness(self, path: str) -> str:
        return "the base image may hold it" if self.image is None or self._may_hold(self.image, path) else ""

    def _may_hold(self, image: BaseImage, path: str) -> bool:
        own = filter(None, (place.rstrip("/") for place in image.paths))
        around = [place for place in own if any(paths.fits(above, place) for above in paths.ancestors(path))]
        if names.is_a("left_empty", path) and "/." not in path:
            return any(names.is_a("left_empty", place) for place in around)
        if around:
            return True
        if image.distribution is None:
            return path.startswith(("/dev", "/proc", "/sys", "/etc"))
        return names.is_a("system_folders", path[1:].partition("/")[0])


def _described(walk: Walk, reference: str) -> BaseImage | None:
    """What its registry says of an image replaces what the tables do."""
    image = base_image(reference) if is_known(reference) else None
    if (real := walk.bases.get(reference)) is None:
        return image
    image = image or unlisted_image(reference)
    env = {name: text or image.env.get(name) for name, text in real.env.items()}
    return replace(image, **real._replace(env=env)._asdict())


def family_of(walk: Walk, reference: str) -> BaseImage | None:
    """The image, or else its newest namesake, which lays out its files and starts in the same way."""
    image = _described(walk, reference)
    if reference in walk.bases:
        return image
    if image is not None and image.listing is not Listing.PARTIAL:
        return image
    name = repository(reference)
    return (base_image(name) if is_known(name) else None) or image


def start_from(walk: Walk, reference: Value, at: Location) -> State:
    family, image = family_of(walk, reference.text), _described(walk, reference.text)
    env = {
        name: unknown(name) if text is None or "$" in text or family is not image else Value(text)
        for name, text in (family.env if family else {}).items()
    }
    return State(
        reference.text,
        Tree(BaseFiles(family)),
        (family and family.workdir) or "/",
        _system(image, reference, at) if image else System(origin=at),
        env,
        dict(env),
        stock=is_stock(reference.text) or (family is not None and base_image(family.name) is not None),
    )


def _system(image: BaseImage, reference: Value, at: Location) -> System:
    # A version that comes from an ARG is edited where that gets its value.
    written_at = next((step.location for step in reference.trail if isinstance(step, Hop)), at)
    shown = reference.text.partition("@")[0]
    return System(
        image,
        shown,
        at,
        libc=image.libc,
        toolchains={name: Toolchain(version, written_at, shown) for name, version in image.toolchains.items()},
        user=Account(image.user.partition(":")[0], at) if image.user else None,
        root_folders={"/": at} if image.user else {},
    )


def built_here(site: Site, reference: str, dockerfile: str) -> Image | None:
    """The image that this pipeline has built under that very name."""
    full = with_tag(reference)
    spellings = {full, full.removesuffix(":latest")}
    for image in reversed(site.walk.images):
        is_named = not spellings.isdisjoint(image.tags) and image.site.pipeline is site.pipeline
        if is_named and image.dockerfile != dockerfile and "ONBUILD" not in site.project.text(image.dockerfile).upper():
            return image
    return None


def continue_from(image: Image) -> State:
    return State(
        image.base,
        image.tree,
        image.workdir,
        replace(image.system, targets=()),
        dict(image.variables),
        dict(image.variables),
        entrypoint=image.entrypoint,
        command=image.command,
        health=image.health,
        exposed=image.exposed,
        has_files=True,
        stock=image.stock_base,
    )
