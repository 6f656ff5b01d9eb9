"""The compose target on an engine behind a real SSH server."""

import json
import os
import shutil
import socket
import subprocess
import time
from pathlib import Path

import pytest

from tests.support import commit, pathway, write


def _free_port():
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        return free.getsockname()[1]


@pytest.fixture
def server(docker, program, tmp_path_factory, monkeypatch):
    """Gives the server's log. Only through it can the engine be reached."""
    home, port, sshd = tmp_path_factory.mktemp("ssh"), _free_port(), program("sshd")
    for key in ("host", "user"):
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", home / key], check=True)
    client = f"-F none -i {home}/user -oUserKnownHostsFile={home}/known -oStrictHostKeyChecking=no -oLogLevel=ERROR"
    settings = [
        f"ListenAddress 127.0.0.1:{port}",
        f"HostKey {home}/host",
        f"AuthorizedKeysFile {home}/user.pub",
        "StrictModes no",
        "PidFile none",
        "MaxStartups 100",
        f"SetEnv PATH={Path(shutil.which('docker')).parent} DOCKER_HOST={os.environ['DOCKER_HOST']}",
    ]
    files = {
        "sshd_config": "\n".join(settings) + "\n",
        "passwd": f"root:*:0:0::{home}:/bin/sh\nsshd:*:99:99::/:/bin/false\n",
        "bin/ssh": f'#!/bin/sh\nexec {program("ssh")} {client} "$@"\n',
    }
    write(home, files)
    for folder in ("/var/empty", "/run/sshd"):  # each build of the server confines itself to one of these
        Path(folder).mkdir(exist_ok=True)
    # It wants accounts of its own too, which the machine is spared.
    start = f"mount --bind {home}/passwd /etc/passwd && exec {sshd} -D -f {home}/sshd_config -E {home}/log"
    with subprocess.Popen(["unshare", "--mount", "sh", "-c", start]) as process:
        while process.poll() is None and not ((home / "log").exists() and "listening" in (home / "log").read_text()):
            time.sleep(0.05)
        assert process.poll() is None, (home / "log").read_text()
        monkeypatch.setenv("PATH", f"{home}/bin{os.pathsep}{os.environ['PATH']}")
        monkeypatch.setenv("DOCKER_HOST", f"ssh://root@127.0.0.1:{port}")
        yield home / "log"
        process.terminate()


def test_one_rollout_goes_over_ssh(tmp_path, server):
    name = f"ssh-{os.urandom(4).hex()}"
    service = {"image": "busybox:1.36", "command": "sleep 999", "network_mode": "none", "stop_signal": "SIGKILL"}
    commit(tmp_path, {"compose.yaml": json.dumps({"name": name, "services": {"web": service}})})
    try:
        run = pathway(tmp_path, "deploy", "--once", "--target", "compose")
        assert (run.status, "on ssh://" in run.out, "Deployed" in run.out) == (0, True, True), run.out + run.err
        assert "Accepted publickey" in server.read_text()
        assert "already live" in pathway(tmp_path, "deploy", "--once", "--target", "compose").out
    finally:
        subprocess.run(["docker", "compose", "-p", name, "down", "-t", "0"], check=True, capture_output=True)
