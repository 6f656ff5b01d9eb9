"""Times whole processes, and prints the figures of docs/figures.md."""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.large import compose_services, deployments
from tests.support import commit, docker_settings, files_of, fixture, git

PATHWAY = [sys.executable, "-m", "pathway"]
AUDIT = [*PATHWAY, "audit", "--no-record"]


def measure(commands, cwd, runs):
    """The median seconds for the commands one after another, after one warm-up, and the peak memory in MB."""
    seconds, peak = [], 0
    for _ in range(runs + (runs > 1)):
        started = time.perf_counter()
        for command in commands:
            process = subprocess.Popen(command, cwd=cwd, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
            peak = max(peak, os.wait4(process.pid, 0)[2].ru_maxrss / 1024)
        seconds.append(time.perf_counter() - started)
    return statistics.median(seconds[-runs:]), peak


def _linters(folder):
    files = git(folder, "ls-files").split("\n")
    dockerfiles = [path for path in files if "dockerfile" in Path(path).name.lower() and not path.endswith("ignore")]
    workflows = [path for path in files if path.startswith(".github/workflows/") and path.endswith((".yml", ".yaml"))]
    commands = [["hadolint", *dockerfiles]] if dockerfiles else []
    return commands + ([["actionlint", *workflows], ["zizmor", "--offline", *workflows]] if workflows else [])


def _timed_helm(folder):
    """A PATH whose `helm` notes the nanoseconds of each call of the real one, and the file of those notes."""
    notes, script = folder / "helm-times", folder / "helm"
    script.write_text(
        f'#!/bin/sh\nbegan=$(date +%s%N)\n{shutil.which("helm")} "$@"\nstatus=$?\n'
        f'echo "$began $(date +%s%N)" >> {notes}\nexit $status\n'
    )
    script.chmod(0o755)
    return f"{folder}{os.pathsep}{os.environ['PATH']}", notes


def _seconds_in_helm(project):
    """The time for which at least one `helm` ran, during one audit."""
    with tempfile.TemporaryDirectory() as folder:
        path, notes = _timed_helm(Path(folder))
        notes.touch()
        subprocess.run(AUDIT, cwd=project, env=os.environ | {"PATH": path}, capture_output=True, check=False)
        total = covered = 0
        for began, ended in sorted(tuple(map(int, line.split())) for line in notes.read_text().splitlines()):
            total += max(0, ended - max(began, covered))
            covered = max(covered, ended)
    return total / 1e9


def peers(options):
    if missing := [name for name in ("hadolint", "actionlint", "zizmor", "helm") if not shutil.which(name)]:
        sys.exit(f"Put these on PATH first: {', '.join(missing)}")
    rows = []
    print(f"{'':48}{'pathway':>9}{'helm':>9}{'linters':>9}{'ratio':>9}")
    for folder in options.repositories:
        if not (linters := _linters(folder)):
            continue
        in_helm = _seconds_in_helm(folder)
        own, theirs = measure([AUDIT], folder, options.runs)[0] - in_helm, measure(linters, folder, options.runs)[0]
        rows.append([own, in_helm, theirs, own / theirs])
        print(f"{folder.name:48}" + "".join(f"{figure:9.2f}" for figure in rows[-1]), flush=True)
    for summary in (statistics.median, max):
        print(f"{summary.__name__:48}" + "".join(f"{summary(column):9.2f}" for column in zip(*rows, strict=True)))


def _monorepo(folder, services, modules):
    """Half of each service's files are modules that its entry leads to, and half are not code."""
    files = {}
    for service in range(services):
        own = {path: text for path, text in files_of("founding-healthy").items() if not path.startswith(".github")}
        own["src/main.ts"] += 'import "./m0";\n'
        for number in range(modules):
            imports = "".join(
                f'import "./m{child}";\n' for child in (2 * number + 1, 2 * number + 2) if child < modules
            )
            own[f"src/m{number}.ts"] = f"{imports}export const f = (x: number) => x + {number};\n"
            own[f"content/{number % 10}/{number}.md"] = f"# Page {number}\n"
        files |= {f"apps/s{service}/{path}": text for path, text in own.items()}
    steps = "".join(f"      - run: docker build --push -t r/s{n} apps/s{n}\n" for n in range(services))
    files[".github/workflows/ship.yml"] = (
        f"on: push\njobs:\n  ship:\n    runs-on: x\n    steps:\n      - uses: actions/checkout@v4\n{steps}"
    )
    return len(files), commit(folder, files)


def monorepo(options):
    for services in (5, 50):
        with tempfile.TemporaryDirectory() as folder:
            count, project = _monorepo(Path(folder), services, 500)
            subprocess.run(AUDIT, cwd=project, check=True, capture_output=True)
            seconds, peak = measure([AUDIT], project, options.runs)
            print(f"{count} files, {services} services: {seconds:.2f} s, {peak:.0f} MB")


def growth(options):
    """Fails if ten times the services cost more than twelve times the time."""
    ratios = []
    for make, most in ((compose_services, 300), (deployments, 400)):
        seconds = []
        for count in (most // 10, most):
            with tempfile.TemporaryDirectory() as folder:
                project = commit(Path(folder), make(count))
                subprocess.run(AUDIT, cwd=project, check=True, capture_output=True)
                seconds.append(measure([AUDIT], project, options.runs)[0])
        tenth, whole = seconds
        ratios.append(whole / tenth)
        print(f"{make.__name__}: {most // 10} in {tenth:.2f} s, {most} in {whole:.2f} s: {ratios[-1]:.1f} times")
    if max(ratios) > 12:
        sys.exit("Ten times the services cost more than twelve times the time.")


def verify(options):
    """A second run with nothing changed, against the builder's own cached build and a start that is waited for."""
    os.environ.update(docker_settings())
    start = "c=$(docker run -dp 127.0.0.1::80 $(docker build -q .))"
    start += "; until curl -so /dev/null $(docker port $c 80); do :; done"
    with tempfile.TemporaryDirectory() as folder:
        project = fixture("founding-healthy", Path(folder))
        bare, whole = (
            measure([command], project, options.runs)[0]
            for command in (["sh", "-c", f"{start}; docker rm -f $c"], [*PATHWAY, "verify"])
        )
        print(f"a cached build and a start {bare:.2f} s, pathway verify {whole:.2f} s: it adds {whole - bare:.2f} s")


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--runs", type=int, default=5)
kinds = parser.add_subparsers(required=True)
for benchmark in (peers, monorepo, growth, verify):
    kinds.add_parser(benchmark.__name__).set_defaults(run=benchmark)
kinds.choices["peers"].add_argument("repositories", nargs="+", type=Path, help="checkouts to time the tools on")
arguments = parser.parse_args()
arguments.run(arguments)
