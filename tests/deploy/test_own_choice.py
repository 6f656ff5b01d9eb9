"""We choose the context and the files that the user's own kubectl, Helm and Compose would. No server is needed."""

import json
import os
import random
import re
import subprocess
from urllib.parse import urlsplit

import pytest

from pathway.deploy.targets import compose as compose_target
from pathway.engine.walk import Walk
from pathway.model import paths
from pathway.model.errors import PathwayError
from pathway.model.location import Location
from pathway.model.value import Value
from pathway.project.survey import Survey
from pathway.project.worktree import WorkingTree
from pathway.remote.cluster import Cluster
from pathway.stages.checkout import workstation
from pathway.stages.runtime.compose import default_files
from pathway.stages.workstation import call_on_workstation
from tests.deploy.platforms import Server
from tests.support import breaks, commit, pathway, write

SET_UPS = 200
BASES = ["compose.yaml", "compose.yml", "docker-compose.yaml", "docker-compose.yml"]
OVERRIDES = [name.replace(".", ".override.") for name in BASES]


def answer_of(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    return None if done.returncode else json.loads(done.stdout)


def kubeconfig(rng, number, url):
    def some():
        return rng.sample("abc", rng.choice([0, 2, 3, 3, 3]))

    def context():
        namespace = rng.choice([{}, {"namespace": ""}, {"namespace": f"space-{rng.randrange(99)}"}])
        return {"cluster": rng.choice("abc"), "user": rng.choice(["a", "b", "c", ""]), **namespace}

    config = {
        "contexts": [{"name": name, "context": context()} for name in some()] or None,
        "clusters": [{"name": name, "cluster": {"server": f"{url}/{number}/{name}"}} for name in some()],
        "users": [
            {"name": name, "user": rng.choice([{"token": f"{number}-{name}"}, {"tokenFile": "token"}])}
            for name in some()
        ],
        **rng.choice([{}, {"current-context": ""}, *({"current-context": name} for name in "abc")]),
    }
    as_yaml = "".join(f"{key}: {json.dumps(value)}\r\n" for key, value in config.items())
    return rng.choice([json.dumps(config), as_yaml, f"\ufeff{as_yaml}"])


def test_the_context_is_kubectl_s(tmp_path, monkeypatch, program, no_cluster):
    kubectl, usable = program("kubectl"), 0
    for seed in range(SET_UPS):
        rng, home = random.Random(seed), tmp_path / str(seed)
        files = {
            f"{folder}/config": kubeconfig(rng, number, no_cluster)
            for number, folder in enumerate([".kube", "one", "t wo"])
        }
        write(home, files | {name.replace("config", "token"): name for name in files} | {"empty": ""})
        names = [*files, str(home / "one/config"), "empty", "missing", "", "~/.kube/config"]
        monkeypatch.chdir(home)
        monkeypatch.setenv("HOME", str(home))
        monkeypatch.setenv("KUBECONFIG", os.pathsep.join(rng.sample(names, rng.choice([0, 3, 4, 5, 6, 7]))))
        context = rng.choice(["", "", "a", "b"])
        shown = answer_of(kubectl, "config", "view", "--minify", "--raw", "--output=json", f"--context={context}")
        if shown is None:
            with pytest.raises(PathwayError, match="No Kubernetes cluster is configured"):
                Cluster(context)
            continue
        ours, usable = Cluster(context), usable + 1
        user = shown["users"][0] if shown["users"] else {"user": {}}
        token = user["user"].get("token")
        if (
            "tokenFile" in user["user"]
        ):  # kubectl shows it as written, and reads it beside the file that defines the user
            listed = [name for name in os.environ["KUBECONFIG"].split(os.pathsep) if os.path.isfile(name)] or files
            texts = {name: (home / name).read_text() for name in listed}
            token = os.path.relpath(
                next(name for name, text in texts.items() if f'"name": "{user["name"]}", "user"' in text)
            )
        assert (ours.context, ours.host, ours.namespace, list(ours.api.configuration.api_key.values())) == (
            shown["current-context"],
            shown["clusters"][0]["cluster"]["server"],
            shown["contexts"][0]["context"].get("namespace", "default"),
            [f"Bearer {token}"] if token else [],
        ), seed
    assert SET_UPS / 2 < usable < SET_UPS


class Api(Server):
    """A cluster with no release, which refuses the rest, and notes who asks."""

    def __init__(self):
        super().__init__()
        self.callers = set()

    def answer(self, request, body):
        self.callers.add("helm" if "helm" in request.headers.get("User-Agent", "").lower() else "pathway")
        if urlsplit(request.path).path.endswith(("/secrets", "/nodes")):
            return 200, {"metadata": {}, "items": []}
        return 403, {"message": "no"}


@pytest.mark.parametrize(("variable", "flags", "expected"), [
    ("", [], "staging"),
    ("HELM_KUBECONTEXT", [], "prod"),
    ("HELM_KUBECONTEXT", ["--context", "staging"], "staging"),
    ("HELM_KUBEAPISERVER", [], "prod"),
])  # fmt: skip
def test_helm_and_its_checks_reach_the_same_cluster(tmp_path, monkeypatch, program, variable, flags, expected):
    program("helm")
    with Api() as staging, Api() as prod:
        servers = {"staging": staging, "prod": prod}
        for name, server in servers.items():
            contexts = [{"name": name, "context": {"cluster": name}}]
            clusters = [{"name": name, "cluster": {"server": server.url}}]
            write(tmp_path, {name: json.dumps({"current-context": name, "contexts": contexts, "clusters": clusters})})
        monkeypatch.chdir(tmp_path)
        monkeypatch.setenv("HOME", str(tmp_path))
        monkeypatch.setenv("KUBECONFIG", f"staging{os.pathsep}prod")
        if variable:
            monkeypatch.setenv(variable, "prod" if variable == "HELM_KUBECONTEXT" else prod.url)
        project = commit(tmp_path / "p", {"chart/Chart.yaml": "apiVersion: v2\nname: web\nversion: 1.0.0\n"})
        pathway(project, "deploy", "--target", "helm", "--name", "web", "--chart", "chart", *flags)
    assert {name: each.callers for name, each in servers.items() if each.callers} == {expected: {"helm", "pathway"}}


def compose_set_up(rng):
    """The files, the environment, and the folder to work in. Each file adds its name to a merged list."""
    folder = rng.choice(["", "app", "app/sub"])
    names = [paths.child(each, name) for each in ("", "app") for name in rng.sample(BASES, rng.choice([0, 1, 1, 2, 3]))]
    names += [paths.child(each, name) for each in ("", "app") for name in rng.sample(OVERRIDES, rng.randrange(4))]
    others = ["one.yaml", "t wo.yaml", "deep/three.yaml"]
    names += [paths.child(folder, name) for name in others]
    files = {name: json.dumps({"services": {"web": {"image": "x:${TAG:-none}", "cap_add": [name]}}}) for name in names}

    def settings(chance):
        separator = rng.choice([":", ":", ",", ";"])
        found = {
            "COMPOSE_FILE": separator.join(rng.sample(others, rng.randint(1, 3))),
            "COMPOSE_PATH_SEPARATOR": separator,
        }
        return found if rng.random() < chance else {}

    for name in {".env", "app/.env", *(paths.child(folder, each) for each in ("a.env", "b.env", "deep/.env"))}:
        files[name] = ""
    for name in sorted(name for name in files if name.endswith(".env")):
        own = settings(0.3) | rng.choice([{}, {"TAG": f"t{rng.randrange(999)}"}])
        line = rng.choice(['{}="{}"\n', "export {}='{}'\r\n", "{}={}\n"])
        files[name] = "".join(line.format(*each) for each in own.items())
    variables = settings(0.15) | rng.choice([{}, {}, {}, {"COMPOSE_ENV_FILES": rng.choice(["a.env", "a.env,b.env"])}])
    return files, variables, folder


def audit_s_choice(root, variables, folder):
    project = WorkingTree(root)
    walk = Walk(project, Survey(project, []), workstation(project))
    call = call_on_workstation(walk.aside("", Location("")), folder)
    call.env = call.env.set({name: Value(text) for name, text in variables.items()})
    return [paths.shown(file) for file in default_files(call)]


def test_the_files_are_compose_s(tmp_path, monkeypatch, program):
    compose, usable = program("docker-compose"), 0
    for seed in range(SET_UPS):
        files, variables, folder = compose_set_up(random.Random(seed))
        root = write(tmp_path / f"p{seed}", files)
        with monkeypatch.context() as changed:
            for name, value in variables.items():
                changed.setenv(name, value)
            theirs = answer_of(compose, "config", "--format", "json", cwd=root / folder)
            chosen = compose_target.chosen_files([compose], root / folder)
            named = compose_target.naming(chosen)
        ours = [file.relative_to(root).as_posix() for file in chosen]
        assert audit_s_choice(root, variables, folder) == ours, seed
        if theirs is None:
            assert ours == [], seed
            continue
        assert ours == theirs["services"]["web"]["cap_add"], seed
        if chosen[0].parent != root / folder:  # then two .env files are read
            assert answer_of(compose, "config", "--format", "json", cwd=root / folder, env=named) == theirs, seed
        usable += 1
    assert SET_UPS / 2 < usable < SET_UPS


BUILT = {"Dockerfile": "FROM nginx\n", "compose.yaml": "services:\n  web: {build: .}\n"}
MISSPELT = "services:\n  web: {depends_on: [databse]}\n"


def proposed(project):
    """The flags that are offered, and the files that the JSON names."""
    (found,) = pathway(project, "deploy", "--format", "json").json["deploy"]["proposals"]
    return re.findall(r"Found +(.*)", pathway(project, "deploy").out), found["file"]


@pytest.mark.parametrize(("files", "at"), [
    ({"docker-compose.override.yml": MISSPELT}, "docker-compose.override.yml"),
    ({"compose.override.yml": MISSPELT, "compose.override.yaml": "services: {}\n"}, "compose.override.yml"),
    ({".env": "COMPOSE_FILE=compose.yaml:ops/live.yaml\n", "ops/live.yaml": MISSPELT}, "ops/live.yaml"),
])  # fmt: skip
def test_the_audit_reads_what_compose_takes(tmp_path, files, at):
    assert {place for _, place, _ in breaks(commit(tmp_path, BUILT | files))} == {at}


def test_a_proposal_leaves_compose_its_own_choice(tmp_path, monkeypatch):
    live = {
        ".env": "COMPOSE_FILE=compose.yaml:compose.live.yaml\n",
        "compose.live.yaml": "services:\n  web: {init: true}\n",
    }
    assert proposed(commit(tmp_path / "own", BUILT | live)) == (["--target compose"], "compose.yaml,compose.live.yaml")
    below = commit(tmp_path / "below", {f"ops/{name}": text for name, text in (BUILT | live).items()})
    files = "ops/compose.yaml,ops/compose.live.yaml"
    assert proposed(below) == ([f"--target compose --file {files}"], files)
    monkeypatch.setenv("COMPOSE_FILE", "ops/compose.yaml")
    assert proposed(below) == (["--target compose"], files)
