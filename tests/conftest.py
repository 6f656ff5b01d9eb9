"""Every test names its own Docker engine, cluster and credentials, and never finds the machine's."""

import os
import shutil
import socket

import pytest
from filelock import FileLock
from hypothesis import settings

from tests.support import docker_settings, write

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=150)
settings.load_profile("seeded")
_RIG = "start the tests with `python -m tests.rig`, or set "


@pytest.fixture(autouse=True)
def _isolated(monkeypatch, tmp_path_factory):
    nowhere = tmp_path_factory.getbasetemp() / "nowhere"
    for name in [
        name
        for name in os.environ
        if name.startswith(
            ("AWS_", "GITHUB_", "GH_", "DOCKER_", "KUBERNETES_", "GOOGLE_", "GITLAB_", "CI_", "HELM_", "COMPOSE_")
        )
    ]:
        monkeypatch.delenv(name)
    own = {
        "DOCKER_HOST": f"unix://{nowhere}", "KUBECONFIG": nowhere, "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_ACCESS_KEY_ID": "testing", "AWS_SECRET_ACCESS_KEY": "testing", "AWS_CONFIG_FILE": nowhere,
        "AWS_SHARED_CREDENTIALS_FILE": nowhere, "GOOGLE_APPLICATION_CREDENTIALS": nowhere, "PATHWAY_DEBUG": "1",
        "COLUMNS": "1000", "DOCKER_CONFIG": nowhere,
    }  # fmt: skip
    for name, value in own.items():
        monkeypatch.setenv(name, str(value))


@pytest.fixture
def nothing_outside(_isolated, monkeypatch, tmp_path_factory):
    """A project's files name real registries. Their requests end at a port of ours that takes no connection."""
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("https_proxy", f"http://127.0.0.1:{closed.getsockname()[1]}")
        monkeypatch.setenv("no_proxy", "127.0.0.1,localhost")
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture
def docker(_isolated, monkeypatch):
    if "PATHWAY_TEST_DOCKER_HOST" not in os.environ:
        pytest.skip(f"needs Docker: {_RIG}PATHWAY_TEST_DOCKER_HOST")
    for name, value in docker_settings().items():
        monkeypatch.setenv(name, value)


@pytest.fixture
def the_shop_alone(tmp_path_factory):
    """The example has one name and fixed ports, so tests that deploy it take turns."""
    with FileLock(tmp_path_factory.getbasetemp().parent / "shop.lock"):
        yield


@pytest.fixture
def registry(docker):
    if "PATHWAY_TEST_REGISTRY" not in os.environ:
        pytest.skip(f"needs a registry: {_RIG}PATHWAY_TEST_REGISTRY")
    return os.environ["PATHWAY_TEST_REGISTRY"]


@pytest.fixture
def cluster(_isolated, monkeypatch):
    if "PATHWAY_TEST_KUBECONFIG" not in os.environ:
        pytest.skip(f"needs a cluster: {_RIG}PATHWAY_TEST_KUBECONFIG")
    from tests.deploy.platforms import Cluster

    monkeypatch.setenv("KUBECONFIG", os.environ["PATHWAY_TEST_KUBECONFIG"])
    with Cluster() as running:
        yield running


@pytest.fixture
def program():
    def find(name):
        return shutil.which(name) or pytest.skip(f"needs {name} on PATH")

    return find


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"a skip fails in CI: {report.longrepr}"
    return report


@pytest.fixture
def stand_in_bundler(tmp_path_factory, monkeypatch):
    """An npm and a vite that take no time, for tests of what is done with a verification."""
    vite = "#!/bin/sh\nmkdir -p dist && cat .env > dist/main.js\n"
    folder = write(tmp_path_factory.mktemp("bin"), {"vite": vite, "npm": '#!/bin/sh\n[ "$1" != run ] || vite\n'})
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")
