import os
from contextlib import ExitStack

import pytest

from tests.deploy import platforms, real_platforms
from tests.support import commit, git


class NoCluster(platforms.Server):
    def answer(self, request, body):
        return 404, {}


@pytest.fixture
def no_cluster(monkeypatch):
    """An address of our own for kubectl, some builds of which ask for the server's version before any command."""
    with NoCluster() as server:
        monkeypatch.setenv("KUBERNETES_MASTER", server.url)
        yield server.url


@pytest.fixture
def arrange(request, tmp_path, monkeypatch):
    """Starts a platform, and gives a function that makes a fresh project and a fresh workload on it."""
    with ExitStack() as stack:

        def start(name):
            if name in ("deployment", "statefulset", "daemonset"):
                platform = request.getfixturevalue("cluster")
                (tmp_path / "kubeconfig").write_text(platform.proxied_config())
                platform.env = {"KUBECONFIG": str(tmp_path / "kubeconfig")}
            else:
                kinds = {
                    "ecs": platforms.Ecs,
                    "cloudrun": platforms.CloudRun,
                    "github": platforms.GitHub,
                    "github-204": lambda: platforms.GitHub(details=False),
                    "helm": lambda: real_platforms.Helm(request.getfixturevalue("cluster")),
                    "compose": lambda: request.getfixturevalue("docker") or real_platforms.Compose(tmp_path),
                    "command": lambda: platforms.Command(tmp_path),
                }
                platform = stack.enter_context(kinds[name]())
            for variable, value in platform.env.items():
                monkeypatch.setenv(variable, value)

            def fresh(files=(), **container):
                if isinstance(platform, platforms.Cluster):
                    platform.create(name, **container)
                    platform.flags += ["--image", platforms.IMAGE]
                else:
                    platform.create(**container)
                own = getattr(platform, "files", {})
                project = commit(tmp_path / os.urandom(4).hex(), {"README": "", **own, **dict(files)})
                platform.commit, platform.requests, platform.fault = git(project, "rev-parse", "HEAD"), 0, None
                return project

            return platform, fresh

        yield start


@pytest.fixture(autouse=True)
def _asks_no_real_registry(nothing_outside):
    pass
