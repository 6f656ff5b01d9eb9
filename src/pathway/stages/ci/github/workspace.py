"""What an action or a publishing command expects to find on the runner."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping

from pathway import rules
from pathway.engine import references
from pathway.engine.call import Call, Options
from pathway.engine.place import Fate
from pathway.engine.products import Image
from pathway.engine.system import runner
from pathway.model import holes, paths
from pathway.model.edit import Edit
from pathway.model.layers import Possible
from pathway.model.location import Location
from pathway.model.need import Kind
from pathway.model.trail import Loss, losses
from pathway.model.value import Value, is_known
from pathway.rules.actions import action as known_action
from pathway.stages.ci import goreleaser
from pathway.stages.ci.github import npm
from pathway.stages.ci.github.scope import Scope
from pathway.stages.ci.github.state import JobState
from pathway.stages.docker import registries

_ARCHIVES = (".zip", ".tar.gz", ".tgz", ".tar.xz", ".tar.zst", ".tar")
_MAY_MAKE_PROGRAMS = r"chmod|\btar |unzip|install -|(go|cargo) build|\bmake |\.sh\b"


def check_action(job: JobState, call: Call, scope: Scope, name: str, inputs: Mapping[str, Value]) -> None:
    table = rules.load("actions/prerequisites")
    if (taken := table["takes_image"].get(name)) and taken["input"] in inputs:
        reference, at = inputs[taken["input"]].text.strip(), job.step["with"][taken["input"]].location
        if "only_a_name" in taken:
            references.check(call.site, reference, at, is_reuse=True)
        where = Fate.IN_A_REGISTRY if "from_a_registry" in taken else Fate.IN_THE_ENGINE
        registries.need_image(call.site, reference, at, where)
        registries.check_deployed(call.site, reference, at)
    if scope.is_foreign or scope.run.is_rehearsal:
        return
    if name in table["publishes_by_default"] and inputs.keys().isdisjoint(table["publishes_by_default"][name][1:]):
        _need_output(call, table["publishes_by_default"][name][0], name)
    if name in table["takes_output"]:
        key = table["takes_output"][name]
        listed = re.split(r"[,\s]+", inputs.get(key, Value("")).text.strip())
        _need_archives(job, call, listed, job.step["with"][key].location)
    elif name in table["reads_by_default"] and not job.clones and scope.is_hosted:
        usual, key = table["reads_by_default"][name]
        # The paths that a known action is given are judged with its other inputs.
        if key not in inputs or known_action(name) is None:
            _need_checkout(call, name, inputs.get(key, Value(usual)).text)


def _need_output(call: Call, written: str, publisher: str) -> None:
    if not call.tree.expect(call.path(written)) and not call.tree.guess(call.path(written)):
        defect, remedy = f"{publisher} publishes {written}, and no step of this job makes it", "build or download it"
        loss = Loss("file-missing", call.location, defect, remedy, guess="a step may make it unseen")
        call.site.broken(written, Kind.FILE, loss, fatal=True)


def _need_checkout(call: Call, name: str, path: str) -> None:
    if is_known(path) and not call.tree.expect(call.path(path)):
        defect, remedy = f"{name} reads {path}, and nothing is checked out", "add actions/checkout before this step"
        edits, guess = runner.step_before(call, runner.CHECKOUT_STEP), "another step may fetch it"
        loss = Loss("not-fetched", call.location, defect, remedy, edits, False, guess=guess)
        call.site.broken(path, Kind.FILE, loss, fatal=True)


def check_command(job: JobState, call: Call) -> None:
    command = " ".join(call.words[:2])
    allows = rules.load("actions/prerequisites")["needs_clean_checkout"].get(command)
    if call.program in ("ssh", "scp") and job.scope.is_hosted and not call.may_fail:
        _need_ssh_files(job, call)
    if not job.clones and job.scope.is_hosted and not call.may_fail and not call.tree.expect(call.path("any")):
        _need_project(call)
    if re.match("gh release|aws s3 cp|scp ", " ".join(call.words)) and not call.may_fail:
        _need_archives(
            job, call, [word for word in call.words[1:] if ":" not in word and word[:1] != "-"], call.location
        )
    if call.may_fail or paths.CHECKOUT not in job.clones or not is_known(call.cwd):
        return
    _need_manifest(call)
    if (
        allows
        and all(map(is_known, call.words))
        and not re.search(allows, " ".join(call.words))
        and not re.search("git.* (commit|stash|clean)|exclude|git-checks", job.text)
    ):
        _need_clean_checkout(call, command)
    if (
        command == "goreleaser release"
        and all(map(is_known, call.words))
        and not re.search(allows, " ".join(call.words))
    ):
        _need_tagged_commit(job, call)
    if command in ("npm publish", "pnpm publish") and "--dry-run" not in call.words:
        npm.need_login(job, call)
        npm.need_own_repository(job, call)
        for entry_point in npm.unbuilt_entry_point(call):
            _need_output(call, entry_point, call.program)
    if command == "goreleaser release" and job.scope.is_hosted and not job.scope.is_foreign:
        _need_templates_variables(job, call)


def _need_manifest(call: Call) -> None:
    line, project = " ".join(call.words), call.site.project
    entry = next((each for each in rules.load("commands")["needs_a_manifest"] if re.match(each["words"], line)), None)
    if entry is None or not call.env.variables.keys().isdisjoint(rules.load("commands")["sends_elsewhere"]):
        return
    if not call.tree.has(call.cwd) or paths.below(paths.CHECKOUT, call.cwd) is None:
        return
    folders, patterns = paths.ancestors(call.cwd)[: None if "upward" in entry else 1], entry["files"].split()
    places = [paths.child(folder, pattern) for folder in folders if folder != "/" for pattern in patterns]
    if any(call.tree.glob(place) or call.tree.witness(place.replace("*", "any")) for place in places):
        return
    fitting = (
        path for path in (*project.modes, *project.folders) if any(paths.fits(paths.name(path), p) for p in patterns)
    )
    if others := sorted({paths.parent(path) for path in fitting}):
        defect = f"{call.program} finds no {patterns[0]} in {paths.shown(call.cwd)}; there is one in {others[0] or '.'}"
        edits = () if others[1:] else runner.start_in(call, paths.in_checkout(others[0]))
        loss = Loss("file-missing", call.location, defect, "run it there", edits, False, guess="a step may write one")
        call.site.broken(patterns[0], Kind.FILE, loss, fatal=True)


def _need_project(call: Call) -> None:
    works_on_it = re.match(rules.load("actions/prerequisites")["work_on_the_project"], " ".join(call.words))
    if works_on_it and not call.tree.names(call.cwd):
        defect, remedy = f"{call.program} works on the project, and nothing is checked out", "add actions/checkout"
        edits, guess = runner.step_before(call, runner.CHECKOUT_STEP), "another step may fetch it"
        loss = Loss("not-fetched", call.location, defect, remedy, edits, False, guess=guess)
        call.site.broken("checkout", Kind.FILE, loss, fatal=True)
        call.machine.add(Possible(paths.CHECKOUT, "the checkout is reported as missing"))


def _need_archives(job: JobState, call: Call, listed: Iterable[str], at: Location) -> None:
    """A job that packs an archive by hand, and uploads one of another name."""
    for written in (each for each in listed if each.endswith(_ARCHIVES) and each[0] != "!"):
        path, made = call.path(written), job.hosted.archives
        wanted = paths.name(path) if "**" in path or not is_known(path[:2]) else path
        may_be_there = call.tree.glob(path) or re.search(
            r"\b(mv|cp|curl|wget|7z|gzip|xz|zstd|bzip2|archive) |download-|Compress-", job.text
        )
        if made and not may_be_there and not any(holes.may_equal(f"*{wanted}", each) for each in made):
            defect = "this uploads an archive, and the job packs one of another name"
            loss = Loss("file-missing", at, defect, "name the one that is made", guess="a build may make it too")
            call.site.broken("archive", Kind.FILE, loss, fatal=True)


def _need_tagged_commit(job: JobState, call: Call) -> None:
    scope, text = job.in_step, call.site.project.text(job.job.location.path)
    if re.search(r"(?i)git tag|[-_]tag|tag[-_]|semantic|release-please|\bref:|bump", text):
        return
    if all(scope.per_trigger(lambda trigger: trigger.ref.startswith(("refs/heads/", "refs/pull/"))).values()):
        defect, remedy = "GoReleaser refuses a commit that has no tag", "add --snapshot, or run it only for tags"
        loss = Loss("release-without-tag", call.location, defect, remedy, guess="the commit may have one")
        call.site.broken("goreleaser", Kind.RESOURCE, loss, fatal=True)


def _need_templates_variables(job: JobState, call: Call) -> None:
    """GoReleaser stops at a template that names a variable which is not set."""
    project = call.site.project
    if call.cwd != paths.CHECKOUT or any(word.startswith(("-f", "--config", "--s")) for word in call.words):
        return
    for path in goreleaser.NAMES & project.modes.keys() if not job.scope.may_export else ():
        text = re.sub(r"(?m)#.*", "", project.text(path))
        for name in dict.fromkeys(re.findall(r"\.Env\.(\w+)", text)):
            is_seen_to = re.search(rf'\b{name}=|"{name}"|env_files', text)
            if not is_seen_to and (lost := losses(call.env.get(name).trail)) and not call.env.get(name).supplied:
                loss = lost[0]._replace(defect=f"{path} uses {name}, and {lost[0].defect}")
                call.site.broken(name, Kind.RESOURCE, loss._replace(guess="that part may be skipped"), fatal=True)


def _need_ssh_files(job: JobState, call: Call) -> None:
    """A runner knows no server's key, and ssh ignores a private key that others can read."""
    text, options = job.text + " ".join(call.words), Options(call.argv[1:], "-i -p -P -o")
    if "secrets." not in str(job.job.plain()) or not call.in_workflow:
        return
    key = call.find(options.text("-i")) if options.text("-i") else None
    may_know = job.hosted.unfollowed_actions or re.search(
        r"(?i)known_?hosts|StrictHostKey|ssh[/_]config|\.sh\b| -F ", text
    )
    edits: tuple[Edit, ...] = ()
    if not may_know and options.words:
        defect, remedy = "the runner does not know the server's key", "add it to ~/.ssh/known_hosts first"
    elif key and key.written and not re.search(r"chmod|umask|install -", text):
        defect, remedy = "others can read the private key, so it is ignored", "run `chmod 600` on it first"
        edits = runner.step_before(call, f"run: chmod 600 {options.text('-i')}") if call.cwd == paths.CHECKOUT else ()
    else:
        return
    loss = Loss(
        "command-refused",
        call.location,
        f"{call.program} fails: {defect}",
        remedy,
        edits,
        False,
        guess="a step may see to that",
    )
    call.site.broken(call.program, Kind.PROGRAM, loss, fatal=True)


def _need_clean_checkout(call: Call, command: str) -> None:
    for path in call.tree.written():
        name = paths.below(paths.CHECKOUT, path)
        if name and paths.below(call.cwd, path) and call.tree.has(path) and not call.site.project.ignored_by(name):
            defect = f"{command} refuses a checkout with changes, and an earlier step writes {name}"
            remedy, guess = "write it outside the checkout, or have git ignore it", "the step may leave it as it was"
            loss = Loss("command-refused", call.location, defect, remedy, guess=guess)
            call.site.broken(name, Kind.FILE, loss, fatal=True)
            return


def check_images(job: JobState, scope: Scope, images: list[Image]) -> None:
    """An artifact keeps no executable bit, so an image cannot start a program that came straight from one."""
    if not images or "actions/download-artifact" not in job.text or re.search(_MAY_MAKE_PROGRAMS, job.text):
        return
    project = scope.site.project
    for path in (image.dockerfile for image in images if image.dockerfile in project.modes):
        text = project.text(path)
        for name in re.findall(r'(?m)^(?:ENTRYPOINT|CMD) +\[ *"[^"]*?([\w-]+)"', text) if "chmod" not in text else ():
            if name not in project.by_name and re.search(rf"(?m)^COPY (?!.*--from)(.*[ /])?{name}( |$)", text):
                defect = f"{path} starts {name}, which has lost its executable bit in an artifact"
                remedy, guess = "run `chmod +x` on it after the download", "it may come from another step"
                loss = Loss("not-executable", job.step.location, defect, remedy, guess=guess)
                scope.wiring.broken(name, Kind.FILE, loss)
                return
