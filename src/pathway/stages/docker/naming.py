"""A name that a job tags or pushes, against those that it has given its images."""

from __future__ import annotations

import re
from collections.abc import Sequence

from pathway import rules
from pathway.engine.call import Call
from pathway.engine.products import Image
from pathway.engine.references import substitutions
from pathway.model import holes, paths
from pathway.model.edit import Edit, Substitute
from pathway.model.need import Kind
from pathway.model.trail import Loss
from pathway.model.value import HOLE, SECRET, is_known
from pathway.rules import names
from pathway.stages.docker.state import repository, with_tag

_STORED = (SECRET, "vars.")


def images_named(call: Call, reference: str) -> list[Image]:
    built = [image for image in call.site.walk.images if image.site.pipeline is call.site.pipeline]
    named = [image for image in built if repository(reference) in map(repository, image.tags)]
    if named or is_known(reference):
        return named
    return [image for image in built if image.job is call.machine.job][-1:]


def need(call: Call, reference: str) -> None:
    """Report a name that the job never gave, unless it may have got other images by then."""
    job, table = call.machine.job, rules.load("commands")
    if job is None or job.has_other_images or job.has_wrong_name:
        return
    own = [image for image in call.site.walk.images if image.job is job]
    if not own and not (images_named(call, reference) and job.logins is not None and not job.unfollowed_actions):
        return
    text = call.site.project.text(call.location.path)
    if call.location.path == job.location.path:
        text = "\n".join(text.split("\n")[job.location.line : call.location.line])
    wanted, tags = _in_full(reference), [_in_full(tag) for image in own for tag in image.tags]
    was_run = re.search(rf"docker (run|create) .* {re.escape(reference)}\s", text)
    if was_run or re.search(table["brings_images"], text) or "$" in wanted + "".join(tags):
        return
    if not any(_may_be_one(wanted, tag) for tag in tags):
        is_open = job.logins is None or job.unfollowed_actions or re.search(table["may_bring_images"], text)
        guess = "another step may have brought it" if is_open or (own and not (tags and "/" in wanted)) else ""
        guess = guess if all(map(is_known, (wanted, *tags))) else "the names may turn out the same"
        defect, remedy = "no step of this job gives an image this name", "use the name that is built, or tag it first"
        edits = _renaming(call, reference, own[0].tags) if len(own) == 1 and not own[0].site.artifact.shipped else ()
        loss = Loss("image-not-pushed", call.location, defect, remedy, edits, False, guess=guess)
        call.site_if_it_stops.broken("tag", Kind.RESOURCE, loss, fatal=True)
        job.has_wrong_name = True


def _in_full(reference: str) -> str:
    return with_tag(reference).removeprefix("docker.io/").removeprefix("library/")


def _may_be_one(one: str, other: str) -> bool:
    """Two stored names that differ, in the same place, are taken to hold different texts."""
    pairs = zip(HOLE.findall(one), HOLE.findall(other), strict=False)
    differ = any(a != b and a.startswith(_STORED) and b.startswith(_STORED) for a, b in pairs)
    return holes.may_equal(one, other) and not (differ and HOLE.sub("*", one) == HOLE.sub("*", other))


def _renaming(call: Call, wanted: str, tags: Sequence[str]) -> tuple[Edit, ...]:
    """Only where both names are spelt out, and plainly mean one thing."""
    line, text, built = (
        call.site.project.line(call.location),
        call.site.project.text(call.location.path),
        "".join(tags[:1]),
    )
    one, other = sorted((paths.name(repository(each)) for each in (wanted, built)), key=len)
    is_spelt = re.search(rf" (-t|--tag)[ =]{re.escape(built)}\s", text)
    if tags[1:] or not is_spelt or one not in other or names.are_of_two_places(wanted, built):
        return ()
    if f"docker tag {wanted} " in line:
        pushes = substitutions(call.site, call.location, rf"docker push ({re.escape(wanted)})$", built)
        return (Substitute(call.location, f"tag {wanted} ", f"tag {built} "), *pushes)
    # Others count on the name that is pushed, so the image gets that one too.
    if pushed := re.fullmatch(rf"[ -]*(?:run: +)?((sudo )?docker push {re.escape(wanted)})", line):
        return (Substitute(call.location, pushed[1], f"{pushed[2] or ''}docker tag {built} {wanted} && {pushed[1]}"),)
    return ()
