"""Command lines, read by their programs' own grammars. Each row is written with «wrong¦repaired»."""

import os
import random
import re
import subprocess

import pytest

from pathway.engine import grammar
from pathway.rules import grammars
from tests.stages.test_runner import IMAGE, SSH, findings, project, sh  # noqa: F401
from tests.support import sides

AWS = "AWS_ACCESS_KEY_ID=${{ secrets.A }} aws"
# fmt: off
ROWS = [
    ("has no flag --force-revision", "az containerapp update -n a -g b «--force-revision ¦»--image a/b:1"),
    ("has no flag --yes", f"/opt/cosign verify «--yes ¦»--key k {IMAGE}:1"),
    ("has no flag --upgraded", "pip install --upgrade«d¦» pip"),
    ("has no flag -altDeploy", "mvn -v -«¦D»altDeploy=a"),
    ("has no command migrate", "/opt/wrangler d1 «migrate¦migrations» apply shop"),
    ("has no command upgarde", "helm «upgarde¦version»"),
    ("needs --application-name", f"{AWS} deploy create-deployment «¦--application-name a »--description b"),
    ("too few operands", "gh release upload v1«¦ README.md»"),
    ("too many operands", "git config «git config ¦»--global user.email a@example.com"),
    ("too many operands", f"{AWS} s3 cp README.md s3://shop/«a ¦»b"),
    ("no value for --name", "docker network create a; docker run -d --name «¦db »--rm redis"),
    ("hands all after its first operand", "docker run «redis -d -p 1:1¦-d -p 1:1 redis»"),
    ("a space beside the =", "docker run -d -e A« ¦»=b redis"),
    ("only before its command", f"{SSH} docker compose «pull --file a.yml¦--file a.yml pull»"),
    ("takes the path of a key's file", f"{SSH.replace('ssh', 'ssh «-i ${{ secrets.SSH_KEY }}¦»')} ls"),
    ("for the name of a file", '«cat¦echo» "${{ secrets.DOT_ENV }}" > .env'),
    ("holds no variable", 'touch "«${date +%s}¦$(date +%s)»"'),
    ("a space follows this backslash", "ls \\« ¦»\n    conf"),
    ("with no | before it", "echo ${{ secrets.A }} «¦| »base64 -d > a"),
    ("is a folder, which cp leaves out", "cp «¦-r »conf copy"),
    ("the server's shell refuses", f'{SSH} "cd app && ls« &&¦»"'),
]
WORKING = [
    "docker run -d --rm -p1:1 -eA=b --net host redis --save 1 --port 2",
    f"{AWS} s3 sync conf s3://shop --delete --no-progress --cache-con max-age=1",
    f"{AWS} ecs update-service --cli-input-json file://conf/settings.toml",
    "gcloud config get-value project",
    "docker scout cves redis",
    "cp README{,-old}.md",
    'docker build ${{ vars.FLAGS }} -t web .',
    "gh release edit v1 --notes-file - <<EOF\n    text\n    EOF",
    "helm lint",
    "gcloud auth configure-docker -q",
    "mvn -v -P release -pl build",
    "sudo apt-get install -y --install-recommends jq",
    "docker compose --profile build -f a.yml version",
    "echo a | docker build -t a - 2>&1",
    "docker build -t web .; docker run --rm redis:7 true; docker tag redis:7 example.com/redis",
    "pipx install uv; UV_PROJECT=conf uv sync --locked --dev",
    "echo '${project.version}' > a",
]
# fmt: on


@pytest.mark.parametrize(("piece", "line"), ROWS)
def test_a_mistake_is_found_and_its_repair_is_not(project, piece, line):  # noqa: F811
    wrong, repaired = sides(sh(line))
    assert any(piece in defect for _, defect in findings(project, wrong))
    assert findings(project, repaired) == []


@pytest.mark.parametrize("line", WORKING)
def test_what_its_program_takes_is_left_alone(project, line):  # noqa: F811
    assert findings(project, sh(line)) == []


def test_a_flag_that_a_variable_gives_is_not_named(project):  # noqa: F811
    assert findings(project, sh("MORE=--hush", "docker pull ${MORE}hush redis")) == []


@pytest.mark.parametrize("seed", range(40))
def test_docker_refuses_the_same_lines(tmp_path, program, seed):
    chance = random.Random(seed)
    words = chance.choice(
        ["tag a:1 b:1", "push --quiet a:1", "pull --platform linux/amd64 a", "network create a"]
    ).split()
    index = chance.randrange(1 + (words[0] == "network"), len(words))
    words[index : index + 1] = chance.choice([[], [words[index]], [words[index], "more"], ["--zeal", words[index]]])
    nowhere = {"DOCKER_HOST": f"unix://{tmp_path}/none.sock", "DOCKER_CONFIG": str(tmp_path)}
    real = subprocess.run([program("docker"), *words], env=os.environ | nowhere, capture_output=True, text=True)
    is_refused = bool(re.search("Usage:|--help", real.stderr))
    assert bool(grammar.read(grammars.command("docker"), words).faults) == is_refused, (words, real.stderr)


@pytest.mark.parametrize("program", ["aws", "az", "docker", "gcloud", "gh", "helm", "kubectl", "mvn", "git"])
def test_any_words_can_be_read(program):
    chance, pieces = (
        random.Random(program),
        ["-", "--", "-=", "--a=", "-xyz", "", "run", "s3", "cp", "-f", "\ue000a\ue001"],
    )
    for _ in range(300):
        words = chance.choices(pieces, k=chance.randrange(6))
        assert all(fault.defect for fault in grammar.read(grammars.command(program), words).faults)
