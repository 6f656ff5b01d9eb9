"""Two pipelines that build one Dockerfile are each judged as if the other were not there."""

import pytest

from tests.support import breaks, commit

BUILD = "docker build -t acme/app ."
PUSH = "docker push acme/app"
BASE = "docker build -t acme/base --build-arg PLACE={} base"
WITH_EXTRA = f"{BUILD} --build-context extra=/tmp/extra"


def workflow(*commands):
    steps = "".join(f"      - run: {command}\n" for command in commands)
    return (
        "on: push\njobs:\n  one:\n    runs-on: ubuntu-latest\n    steps:\n"
        # A checkout that leaves nothing out is the same in every workflow.
        "      - uses: actions/checkout@v4\n        with: {submodules: true}\n"
        f"      - uses: docker/login-action@v3\n{steps}"
    )


# The files, the commands of the first pipeline, and those of the second, which is broken.
CASES = {
    "a base image whose name is put together": (
        {
            "base/Dockerfile": "FROM alpine:3.20\nARG PLACE\nCOPY tool.conf /app/$PLACE\n",
            "base/tool.conf": "x\n",
            "Dockerfile": "ARG OWNER=acme\nFROM $OWNER/base AS base\nFROM scratch\nCOPY --from=base /app/tool.conf /\n",
            "make.sh": f"{BUILD}\n",
        },
        [BASE.format("tool.conf"), "sh make.sh", PUSH],
        [BASE.format("elsewhere.txt"), "sh make.sh", PUSH],
    ),
    "a named context outside the checkout": (
        {
            "Dockerfile": "FROM alpine:3.20\nCOPY --from=extra setup.sh /\nRUN sh /setup.sh\n",
            "plain.sh": "echo ready\n",
            "fetching.sh": "git --version\n",
        },
        ["mkdir /tmp/extra", "cp plain.sh /tmp/extra/setup.sh", WITH_EXTRA, PUSH],
        ["mkdir /tmp/extra", "cp fetching.sh /tmp/extra/setup.sh", WITH_EXTRA, PUSH],
    ),
    "a secret that is missed only at start": (
        {
            "Dockerfile": "FROM alpine:3.20\nWORKDIR /app\nCOPY start.sh .\n"
            'RUN --mount=type=secret,id=licence,env=LICENCE echo "LICENCE=$LICENCE" > settings\n'
            'CMD ["sh", "start.sh"]\n',
            "start.sh": 'set -e\nexport $(cat settings | xargs)\n: "${LICENCE:?}"\n',
        },
        [BUILD, PUSH, "docker run -d acme/app"],
        [BUILD, PUSH, "docker run -d acme/app"],
    ),
    "a build that publishes by itself": (
        {"Dockerfile": "FROM python:3.12\nCOPY . .\nRUN pip install twine && twine upload *.whl\n", "make.sh": BUILD},
        ["sh make.sh"],
        ["sh make.sh", "cat notes/release.txt"],
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_a_pipeline_keeps_its_breaks_when_another_comes_before_it(tmp_path, name):
    files, first, second = CASES[name]
    files = files | {".github/workflows/b.yml": workflow(*second)}
    other = {".github/workflows/a.yml": workflow(*first)}
    alone = breaks(commit(tmp_path / "alone", files))
    assert alone
    assert alone <= breaks(commit(tmp_path / "both", files | other))
