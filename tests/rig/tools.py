"""Unpacks the programs that the rig needs into one folder. Nothing is installed on the machine itself."""

import subprocess
from pathlib import Path

_DEBIAN = ("containerd", "runc", "tini", "busybox-static", "docker-registry", "nginx")
# Debian 12's Docker is too old for heredocs. Debian 13's runs on both.
_DEBIAN_13 = ("docker.io", "docker-cli", "docker-buildx")
_CONDA = (
    "etcd",
    "kubernetes-server",
    "kubernetes-client",
    "kubernetes-node",
    "docker-compose=2.39",  # later ones build only with a newer buildx than Debian has
    "kustomize",
    "kubernetes-helm",
    "actionlint",
    "openssh",
    "nodejs=22",
    "gradle",
    "dotnet-sdk=8",
    "dotnet-aspnetcore=8",
    "go-nocgo",
    "rust",
)
_POSTGRES = "postgresql=16"


def _run(*command, cwd=None):
    done = subprocess.run(command, cwd=cwd, text=True, capture_output=True, check=False)
    if done.returncode:
        raise SystemExit(f"{' '.join(map(str, command))} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


def folders(home):
    return [str(home / name) for name in ("debian/usr/bin", "debian/usr/sbin", "conda/bin", "conda/lib/dotnet")]


def install(home):
    done = home / "installed"
    wanted = repr((_DEBIAN, _DEBIAN_13, _CONDA, _POSTGRES))
    if done.exists() and done.read_text() == wanted:
        return
    downloads = home / "downloads"
    (home / "apt/lists/partial").mkdir(parents=True, exist_ok=True)
    downloads.mkdir(exist_ok=True)
    _run("apt-get", "update")
    _run("apt-get", "download", *_DEBIAN, cwd=downloads)
    mirror = _run("apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian").split()[0]
    keys = "/usr/share/keyrings/debian-archive-keyring.gpg"
    (home / "apt/sources.list").write_text(f"deb [signed-by={keys}] {mirror} trixie main\n")
    settings = {
        "Etc::SourceList": home / "apt/sources.list",
        "Etc::SourceParts": "-",
        "State::Lists": home / "apt/lists",
        "Cache": home / "apt",
    }
    newer = ["apt-get", *(f"-oDir::{key}={value}" for key, value in settings.items())]
    newer.append("-oAcquire::IndexTargets::deb::Contents-deb::DefaultEnabled=false")  # apt-file's lists are not needed
    _run(*newer, "update")
    _run(*newer, "download", *_DEBIAN_13, cwd=downloads)
    for package in downloads.glob("*.deb"):
        _run("dpkg", "-x", package, home / "debian")
    verb = "install" if Path(home, "conda/conda-meta").exists() else "create"
    _run("micromamba", verb, "-q", "-y", "-p", home / "conda", "-c", "conda-forge", *_CONDA)
    if not (home / "postgres").exists():  # apart from the rest, as all of it goes into an image
        _run("micromamba", "create", "-q", "-y", "-p", home / "postgres", "-c", "conda-forge", _POSTGRES)
    compose = home / "debian/usr/libexec/docker/cli-plugins/docker-compose"
    compose.unlink(missing_ok=True)
    compose.symlink_to(home / "conda/bin/docker-compose")
    done.write_text(wanted)
