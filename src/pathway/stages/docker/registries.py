"""The logins that pushing an image takes, and whether an image is where a later step asks for it."""

from __future__ import annotations

import re

from pathway import rules
from pathway.engine.call import Call
from pathway.engine.place import Fate
from pathway.engine.products import Job
from pathway.engine.references import substitutions
from pathway.engine.walk import Site
from pathway.model import holes, paths
from pathway.model.location import Location
from pathway.model.need import Kind
from pathway.model.trail import Loss
from pathway.model.value import HOLE, is_known
from pathway.stages.docker.state import repository, with_tag

# The others are often reached through a cloud's own helper, with no `docker login`.
_ONLY_BY_LOGIN = ("docker.io", "ghcr.io", "quay.io")
_OF_CLOUDS = ("gcr.io", "pkg.dev", "amazonaws.com", "ecr.aws", "azurecr.io", "digitalocean.com")


def _registry(address: str) -> str:
    host = address.rpartition("//")[2].partition("/")[0].lower()
    return "docker.io" if not host or host.endswith(("docker.io", "docker.com")) else host


def log_in(job: Job | None, address: str, lacking: Loss | None = None, *, with_own_token: bool = False) -> None:
    if job is not None and _registry(address) == "ghcr.io":
        job.has_own_token, job.own_token_lacks = with_own_token, lacking
    if job is not None and job.logins is not None:
        job.logins = job.logins | {_registry(address)} if is_known(_registry(address)) else None


def need_login(site: Site, job: Job | None, reference: str, at: Location) -> None:
    first, slash, _ = reference.partition("/")
    label = "".join(HOLE.findall(first)) if HOLE.fullmatch(first) else ""
    is_guessed = bool(re.search(r"(?i)user(_?name)?$", label))
    if is_guessed or label.startswith("github.owner"):
        first = "owner"  # an account's name has no dot, so it is no host
    if job is None or not slash or " " in first or not is_known(first) or "$" in first:
        return
    registry = _registry(first) if "." in first or ":" in first or first == "localhost" else "docker.io"
    if registry == "ghcr.io" and (loss := job.own_token_lacks):
        guess = loss.guess or ("a step may log in anew" if job.logins is None else "")
        site.broken("packages", Kind.RESOURCE, loss._replace(guess=guess))
    elif registry == "ghcr.io" and job.has_own_token:
        _need_own_account(site, reference.split("/")[1], at)
    elif (
        job.logins is not None
        and registry not in job.logins
        and (registry in _ONLY_BY_LOGIN or _is_a_clouds(site, registry))
    ):
        if registry not in _ONLY_BY_LOGIN and not _is_spelt(site, registry, at):
            registry = "its registry"
        named = sorted(job.logins.intersection(_ONLY_BY_LOGIN))
        others = f"; it logs in only to {', '.join(named)}" if named and len(named) == len(job.logins) else ""
        shown = "the image" if is_guessed or not _is_spelt(site, reference, at) else repository(reference)
        defect = f"{shown} is pushed to {registry}, where this job has not logged in{others}"
        remedy = f"log in to {registry} first, or name the registry that is meant"
        if job.step and job.step.path != at.path:
            at = job.step  # the login belongs in the workflow, and not in the script
        guess = f"the action {job.unfollowed_actions[0]} may log in" if job.unfollowed_actions else ""
        if is_guessed or registry not in _ONLY_BY_LOGIN:
            guess = guess or "the name may hold another registry, or a helper log in"
        site.broken(registry, Kind.RESOURCE, Loss("image-not-pushed", at, defect, remedy, guess=guess))


def _is_spelt(site: Site, reference: str, at: Location) -> bool:
    """A name that a variable gives, whole or in part, is never shown."""
    lines = (site.project.line(at.down(count)) for count in range(20))
    return any(repository(reference) in line and not re.match(r" *[A-Z_]+[:=]", line) for line in lines)


def need_own_login(call: Call) -> None:
    """A login is kept in the home of whoever makes it, and sudo has another."""
    job, text = call.machine.job, call.site.project.text(call.location.path)
    is_other = job and job.logs_in_as_root == {not call.elevated}
    if is_other and call.in_workflow and not re.search(r"sudo -\w*E|DOCKER_CONFIG|--config", text):
        defect = "the login and the push are made as different users, so the push has no credentials"
        edits = call.edit("sudo docker push", "docker push") or call.edit("docker push", "sudo docker push")
        loss = Loss("not-granted", call.location, defect, "use sudo for both or neither", edits, False)
        call.site_if_it_stops.broken("login", Kind.RESOURCE, loss._replace(guess="sudo may keep the home"), fatal=True)


def _is_a_clouds(site: Site, registry: str) -> bool:
    """One that takes a login or a helper, where the workflow has credentials and sets up no helper."""
    text = site.project.text(site.pipeline.location.path)
    has_secrets, has_helper = re.search(r"secrets\.|id-token", text), re.search("configure-docker|cred.?helper", text)
    helped = re.findall(r"configure-docker +(?:-\S+ +)*([a-z][\w.,-]+(?!\S))?", text)
    if helped and registry.endswith("pkg.dev") and not re.search(r"configure-docker.*[$\\\"']|cred.?helper", text):
        has_helper = has_helper if any(registry in hosts.split(",") for hosts in helped) else None
    return bool(registry.endswith(_OF_CLOUDS) and has_secrets and not has_helper)


def _need_own_account(site: Site, account: str, at: Location) -> None:
    """A job's own token writes only to the packages of the repository's owner."""
    owner = site.project.on_github.partition("/")[0].lower()
    is_once_its_own = f"github.com/{account}/" in site.walk.survey.head("README.md").decode(errors="replace").lower()
    if owner and re.fullmatch(r"[a-z0-9-]+", account) and account != owner and not is_once_its_own:
        defect = f"this pushes to another account on ghcr.io, and the job's token holds only for {owner}"
        edits = substitutions(site, at, rf"ghcr\.io/({account})/", owner)
        loss = Loss("not-granted", at, defect, f"write ghcr.io/{owner}", edits, False, guess="this may be a fork")
        site.broken("packages", Kind.RESOURCE, loss)


def check_deployed(site: Site, text: str, at: Location) -> None:
    """An image that this pipeline pushes, and that a later step names with a tag which it was not given."""
    images = (image for image in site.walk.images if image.site.pipeline is site.pipeline)
    given = [with_tag(tag) for image in images if image.site.artifact.shipped for tag in image.tags]
    for reference in (
        re.findall(r"[^\s=,]+/[^\s=,]+:[^\s=,@]+(?!\S*@)|^[\w-]+\.[^\s=,:@]+/[^\s=,:@]+$", text) if given else ()
    ):
        own = [_tag(tag) for tag in given if repository(tag) == repository(reference)]
        alike = [tag for tag in given if _is_alike(repository(tag), repository(reference))]
        is_lacking = not any(holes.may_equal(tag, _tag(reference)) for tag in own) if own else bool(alike)
        if is_lacking and "$" not in reference:
            if re.search(rules.load("commands")["names_images_unseen"], site.project.text(site.pipeline.location.path)):
                return
            defect, remedy = (
                f"this deploys {'a tag' if own else 'an image'} that the workflow does not push",
                "name what is pushed",
            )
            loss = Loss("image-not-pushed", at, defect, remedy, guess="another run may have pushed it")
            site.broken("tag", Kind.RESOURCE, loss, fatal=True)


def _is_alike(one: str, other: str) -> bool:
    """Two names that cannot be the same, and that differ only in their registry or account, or in one more part."""
    is_related = paths.name(one) == paths.name(other) or one.startswith(f"{other}/") or other.startswith(f"{one}/")
    return is_related and "/" in one and not holes.may_equal(one, other)


def need_image(site: Site, reference: str, at: Location, where: Fate) -> None:
    """Only for an image that the same workflow builds with an action."""
    pipeline, name, wanted = site.pipeline, repository(reference), _tag(reference)
    own = {_tag(each): fate for each, fate in pipeline.references.items() if repository(each) == name}
    if not own or "@" in reference:
        return
    if re.search(rules.load("commands")["moves_images"], site.project.text(pipeline.location.path)):
        return
    if all(wanted in pipeline.tags_lacked.get(tag, ()) for tag in own):
        defect, remedy = "this asks for a tag that no rule of metadata-action gives", "add a rule, or name its digest"
    elif own.get(wanted, where) >= where:
        return
    elif where is Fate.IN_A_REGISTRY:
        defect, remedy = "this asks for an image that is not pushed", "push it, or give this step the same condition"
    else:
        defect, remedy = "this asks for an image that is neither pushed nor loaded", "build it with `load: true`"
    loss = Loss("image-not-pushed", at, defect, remedy, guess="another run may have pushed it")
    site.broken("tag", Kind.RESOURCE, loss, fatal=True)


def _tag(reference: str) -> str:
    return with_tag(reference).rpartition(":")[2]
