"""Secrets that stay in an image: in its configuration, its history, or a layer."""

from __future__ import annotations

from pathway.engine import envfile
from pathway.engine.expansion import assignment
from pathway.engine.walk import Site
from pathway.formats.dockerfile import Instruction
from pathway.formats.dotenv import Dialect
from pathway.model import paths
from pathway.model.need import Kind
from pathway.model.trail import Loss
from pathway.model.value import Value, absent, secrets_in
from pathway.rules import names
from pathway.stages.docker.state import State


def _is_secret(name: str, value: Value) -> bool:
    """A CI secret often holds a public value, so one of its two names has to say that it is secret."""
    labels = secrets_in(value.text)
    is_public = names.is_a("browser", name) and not names.is_a("never_in_browser", name)
    # The job's own token expires with the job.
    is_lasting = any(label != "GITHUB_TOKEN" for label in labels)
    return value.present and is_lasting and not is_public and any(map(names.is_secret, (name, *labels)))


def note_variables(state: State, instruction: Instruction, changed: list[str]) -> None:
    for name in changed:
        value = state.visible[name]
        if _is_secret(name, value):
            place, verb = ("configuration", "inspect") if instruction.keyword == "ENV" else ("history", "history")
            defect = f"the CI secret in {name} stays in the image's {place}, where `docker {verb}` shows it"
            remedy = "pass it as a build secret (RUN --mount=type=secret), or give it to the container at run time"
            label = secrets_in(value.text)[0]
            known = label if label in state.leaks else name
            state.leaks[known] = (value.trail, Loss("secret-in-image", instruction.location, defect, remedy))


def note_files(state: State, instruction: Instruction, since: int) -> None:
    """What a layer holds when its instruction ends stays in the image, whatever removes it later."""
    for path in state.tree.written(since):
        file = state.tree.find(path)
        if path in state.leaks or file is None or file.written is None or not file.present:
            continue
        for line in file.written.lines():
            name, value = assignment(line)
            if _is_secret(name if value else "", line):
                defect = f"{path} holds the CI secret {secrets_in(line.text)[0]}, and stays in a layer of the image"
                remedy = "keep the file out of the final stage, or mount it as a build secret"
                loss = Loss("secret-in-image", instruction.location, defect, remedy)
                state.leaks[path] = (line.trail + file.trail, loss)


def report(site: Site, state: State) -> None:
    for subject, (trail, loss) in state.leaks.items():
        site.broken(subject, Kind.FILE if "/" in subject else Kind.VARIABLE, loss, trail)
    path = paths.child(state.workdir, ".env")
    for file in envfile.load(site.project, state.tree, [path], Dialect.DOTENV, lambda _: absent()):
        exposed = [name for name, value in file.values.items() if names.is_secret(name) and value.text]
        if exposed and file.file.present and not file.file.tracked and file.file.trail:
            text = f"{file.file.origin} holds {exposed[0]}, and is copied into the final image"
            site.note("secret-in-image", file.file.trail[-1].location, exposed[0], text, "list it in .dockerignore")
