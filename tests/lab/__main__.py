"""`python -m tests.lab COMMAND...` runs the command beside the lab's engine. Needs root."""

import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.rig import tools
from tests.rig.services import Namespace

HERE = Path(__file__).parent
_RESOLVER = "198.18.0.1"


def _base_system(home):
    root = home / "root"
    if not root.exists():
        words = ["apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian"]
        mirror = subprocess.check_output(words, text=True).split()[0]
        part, flags = home / "root.part", ["--variant=minbase", "--include=ca-certificates,netbase,tzdata"]
        subprocess.run(["debootstrap", *flags, "bookworm", part, mirror], check=True, stdout=subprocess.DEVNULL)
        # Builds trust what this machine trusts, so that a package mirror works for them too.
        shutil.copytree(
            "/usr/local/share/ca-certificates", part / "usr/local/share/ca-certificates", dirs_exist_ok=True
        )
        shutil.copy("/etc/ssl/certs/ca-certificates.crt", part / "etc/ssl/certs")
        shutil.copy("/etc/ssl/certs/ca-certificates.crt", part / "etc/ssl/lab.crt")
        part.rename(root)
    return root


def _open_to(namespace, hosts):
    """Each host gets an address inside, which is relayed to the real one. No other name resolves."""
    records = []
    for number, host in enumerate(hosts, 2):
        address = f"198.18.0.{number}"
        subprocess.run([*namespace.enter, "ip", "address", "add", address, "dev", "lo"], check=True)
        records.append(f"--host-record={host},{address}")
        for port in (80, 443):
            relay = namespace.scratch / f"{number}-{port}.sock"
            outside = ["socat", "-t30", f"UNIX-LISTEN:{relay},fork,backlog=500", f"TCP:{host}:{port}"]
            namespace.processes.append(subprocess.Popen(outside, stderr=subprocess.DEVNULL))
            namespace.start("socat", "-t30", f"TCP-LISTEN:{port},bind={address},fork,backlog=500", f"UNIX:{relay}")
    subprocess.run([*namespace.enter, "ip", "address", "add", _RESOLVER, "dev", "lo"], check=True)
    alone = ["--conf-file=/dev/null", "--no-resolv", "--no-hosts", "--pid-file=", "--bind-interfaces", "--local=/#/"]
    namespace.start("dnsmasq", "--keep-in-foreground", *alone, f"--listen-address={_RESOLVER}", *records)


def main(command):
    if missing := [name for name in ("debootstrap", "socat", "dnsmasq", "iptables") if not shutil.which(name)]:
        sys.exit(f"Install these first: {', '.join(missing)}")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    rig = Path(os.environ.get("PATHWAY_RIG_TOOLS") or Path(tempfile.gettempdir(), "pathway-rig-tools"))
    home = Path(tempfile.gettempdir(), "pathway-lab")
    tools.install(rig)
    (home / "client").mkdir(parents=True, exist_ok=True)
    plugins = {"cliPluginsExtraDirs": [str(rig / "debian/usr/libexec/docker/cli-plugins")]}
    (home / "client/config.json").write_text(json.dumps(plugins))
    (home / "daemon.json").write_text(json.dumps({"dns": [_RESOLVER]}))
    root = _base_system(home)
    with tempfile.TemporaryDirectory(prefix="lab-") as scratch, Namespace(Path(scratch)) as namespace:
        os.environ |= {
            "PATH": os.pathsep.join([str(HERE / "bin"), *tools.folders(rig), os.environ["PATH"]]),
            "DOCKER_HOST": f"unix://{scratch}/docker.sock",
            "DOCKER_CONFIG": str(home / "client"),
            "KUBECONFIG": os.devnull,
            "AWS_EC2_METADATA_DISABLED": "true",
            "LAB_HOME": str(home),
            "LAB_DOCKER": str(rig / "debian/usr/bin/docker"),
            "LAB_OUTSIDE": str(os.getpid()),
        }
        _open_to(namespace, os.environ.get("PATHWAY_LAB_HOSTS", "").split())
        namespace.start(
            "dockerd", f"--host={os.environ['DOCKER_HOST']}", f"--data-root={home}/data", f"--exec-root={scratch}/exec",
            f"--pidfile={scratch}/docker.pid", f"--config-file={home}/daemon.json",
            "--iptables=false", "--ip-forward=false", "--ip-masq=false", ready=("docker", "info"),
        )  # fmt: skip
        if subprocess.run(["docker", "image", "inspect", "lab/root"], capture_output=True, check=False).returncode:
            subprocess.run("tar -c . | docker import - lab/root", shell=True, cwd=root, check=True)
        # Steps that run outside a container, such as Maven before a build, use the lab's resolver too.
        (home / "resolv.conf").write_text(f"nameserver {_RESOLVER}\n")
        resolving = ["unshare", "--mount", "sh", "-c", 'mount --bind "$0" /etc/resolv.conf && exec "$@"']
        return subprocess.run([*namespace.enter, *resolving, home / "resolv.conf", *command], check=False).returncode


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
