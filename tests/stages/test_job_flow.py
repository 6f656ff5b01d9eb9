"""What a job makes, against what its later steps take. Each row is written with «wrong¦repaired»."""

import pytest

from tests.projects import VITE, WORKFLOW
from tests.stages.test_runner import FILES, IMAGE, LOGIN, PUSH, PUSHED, SSH, UPLOAD, findings, flow, run, sh, then
from tests.support import audited, breaks, commit, git, pathway, sides, suspects

MORE = {
    "ship.sh": "#!/bin/sh\n",
    "lint/package.json": '{"scripts": {"lint": "eslint .", "deploy:us": "ls"}}',
    "web/package.json": VITE["package.json"],
    "web/index.html": "",
    "k8s/shop-deployment.yaml": "apiVersion: apps/v1\nkind: Deployment\nmetadata:\n  name: shop\nspec:\n"
    "  selector: {matchLabels: {app: shop}}\n  template:\n    metadata: {labels: {app: shop}}\n"
    "    spec: {containers: [{name: shop, image: redis}]}\n",
    ".github/workflows/checks.yaml": "on: workflow_call\njobs: {a: {runs-on: ubuntu-latest, steps: [{run: ls}]}}\n",
}
BUILT = run("cd web", "npm install", "npm run build")
SYNC = "- uses: acme/s3-upload@v1\n  with:\n    source: "
SEND = (
    "- uses: appleboy/scp-action@v1\n  with:\n    host: a\n    key: b\n    source: conf/settings.toml\n    target: /srv"
)
ON_SERVER = "- uses: appleboy/ssh-action@v1\n  with:\n    host: a\n    key: b\n    script: "
CLUSTER = "- run: echo ${{ secrets.A }} > /tmp/kubeconfig"
TAKEN = "- uses: actions/download-artifact@v4\n  with: {name: app}"

# fmt: off
REPAIRED_BY_FIX = {
    "a site that is built in a folder": flow(BUILT, SYNC + "«¦web/»dist", PUSH),
    "a site under another name": flow(BUILT, SYNC + "web/«build¦dist»", PUSH),
    "a file that a step put elsewhere": sh("mkdir a b", "echo 1 > a/stamp.txt", "cp «b¦a»/stamp.txt ."),
    "the home for the checkout": sh("cd «~/¦»conf", "ls"),
    "the folder above the checkout": sh("cp «../¦»README.md conf"),
    "a file that was renamed": sh("cp k8s/«¦shop-»deployment.yaml a"),
    "a path in a variable": flow("- run: cp $FILE a\n  env:\n    FILE: «./conf/setings¦./conf/settings».toml", PUSH),
    "the source of a tag": flow(run(
        "docker build -t web-app .", f"docker tag web«¦-app» {IMAGE}", f"docker push {IMAGE}")),
    "a push under another tag": flow(run(
        f"docker build -t {IMAGE}:1 .", f"«¦docker tag {IMAGE}:1 {IMAGE}:2 && »docker push {IMAGE}:2")),
    "a push as another user": flow(
        LOGIN, run("docker build -t ghcr.io/acme/a .", "«sudo ¦»docker push ghcr.io/acme/a")),
    "a variable for a later step": flow(
        run("TAG=$(date +%s)«¦", 'echo "TAG=$TAG" >> "$GITHUB_ENV"»'), run(f"docker build --push -t {IMAGE}:$TAG .")),
    "a variable that each branch sets": flow(
        run("if [ -n ${{ vars.A }} ]; then", "  export TAG=a«¦", '  echo "TAG=$TAG" >> "$GITHUB_ENV"»', "else",
            "  export TAG=b«¦", '  echo "TAG=$TAG" >> "$GITHUB_ENV"»', "fi", "echo $TAG"),
        run(f"docker build --push -t {IMAGE}:$TAG .")),
    "sources on lines of their own": flow(
        SEND.replace("conf/settings.toml", "«|\n      conf/settings.toml\n      ¦conf/settings.toml,»README.md"), PUSH),
    "a source of the scp action that moved": flow(SEND.replace("conf/", "«¦conf/»"), PUSH),
    "two commands that need root": sh(
        "set -e \\", "&& «¦sudo »apt-get -y update \\", "&& «¦sudo »apt-get -y install jq"),
    "several variables that no shell expands": flow(
        LOGIN, PUSHED + "ghcr.io/acme/«$NAME:$TAG¦${{ env.NAME }}:${{ env.TAG }}»",
        top="permissions: write-all\nenv: {NAME: shop, TAG: one}\n"),
    "a star for a dash": flow(PUSH, "- run: ls").replace("- run: ls", "«*¦-» run: ls"),
    "a trigger with no colon": flow(PUSH, on="\n  push:\n  workflow_dispatch«¦:»"),
    "a branch that is not under its key": flow(PUSH, on="\n  push:\n    branches:\n    «¦  »main"),
    "a build after other commands": flow(
        f"- run: ls && docker build --push -t {IMAGE} -f «docker/¦»Dockerfile . && ls ."),
    "an action's Dockerfile in a variable": flow(
        LOGIN, PUSHED + "ghcr.io/acme/app:1\n    file: ${{ env.FILE }}",
        top="permissions: write-all\nenv:\n  FILE: «docker/¦»Dockerfile\n"),
    "a script that moved to the root": sh("«bin/¦./»ship.sh"),
    "a folder for scp": sh("scp «¦-r »-o StrictHostKeyChecking=no conf app@192.0.2.1:/srv"),
    "platforms that a space parts": flow(
        LOGIN, "- uses: docker/setup-buildx-action@v3",
        PUSHED + "ghcr.io/acme/app:1\n    platforms: linux/amd64«¦,» linux/arm64«¦,» linux/arm/v7"),
    "a mistyped script": flow(run("cd web", "npm install", "npm run build«S¦»"), PUSH),
    "a long name for vars": flow("- run: echo ${{ «variables¦vars».A }}", PUSH),
    "a stray backtick": flow("- run: echo ${{ github.«`¦»sha }}", PUSH),
    "a word with no quotes": flow("- run: ls\n  if: github.ref_name == «beta¦'beta'»", PUSH),
    "a secret in a condition that the step has": flow(
        "- run: ls\n  if: «secrets¦env».KEY != ''\n  env:\n    KEY: ${{ secrets.KEY }}", PUSH),
    "a server in the foreground": sh("docker run «¦-d »--name db -p 1:1 redis"),
    "another container's name": sh("docker rm -f «old¦db»", "docker run -d --name db redis"),
    "a port that one command lacks": sh(
        "ssh-keyscan -p 2222 192.0.2.1 > hosts", "ssh «¦-p 2222 »-o StrictHostKeyChecking=no app@192.0.2.1 ls"),
    "a mistyped program on the server": flow(ON_SERVER + "«ocker¦docker» ps", PUSH),
    "a Deployment of another name": flow(
        CLUSTER, run("kubectl apply -f k8s", "kubectl rollout status deploy/shop«s¦»")),
    "a value of another axis": flow(PUSH).replace(
        "    steps:", "    strategy:\n      matrix:\n        os: [a, b]\n        cpu: [x, y]\n"
        "        exclude:\n          - «cpu¦os»: a\n    steps:"),
    "a variable that nothing sets": flow("- run: ls\n  env:\n    HOST: ${{ «env¦vars».HOST }}", PUSH),
    "a bare tilde": flow(SEND.replace("/srv", "«~¦'~'»"), PUSH),
    "a test with no alternative": sh("ls ${{ vars.A == 'b' && '-l'«¦ || ''» }}"),
    "two apt commands on a line": sh("«¦sudo »apt-get update && «¦sudo »apt-get install -y jq"),
    "apt with its flags first": sh("«¦sudo »apt-get -q update"),
    "a test with no spaces": sh("if [«¦ »$HOME = a«¦ »]; then ls; fi"),
    "a title as an id": flow("- «id¦name»: List all\n  run: ls", PUSH),
    "a website for a registry": flow(
        "- uses: docker/login-action@v3\n  with:\n    registry: «hub.docker.com¦docker.io»\n    username: a\n"
        "    password: ${{ secrets.A }}", PUSH),
    "a job with no runner": flow(PUSH) + "  later:\n    steps:\n      - run: ls\n«¦    runs-on: ubuntu-latest\n»",
    "an entry on its key's line": flow("- uses: actions/setup-node@v4\n  with:« ¦\n    »node-version: 22", PUSH),
    "dashes in a script": sh("«- ¦»if true; then ls; fi", "«- ¦»ls"),
    "a list of branches": flow(PUSH, on="\n  push:\n«¦    branches:\n  »    - main"),
    "a called workflow's ending": flow(PUSH) + "  later:\n    uses: ./.github/workflows/checks.«yml¦yaml»\n",
    "two faults of YAML": flow(
        "- name: «a: b¦'a: b'»\n  run: ls", *["- run: ls"] * 8, "- name: «c: d¦'c: d'»\n  run: ls", PUSH),
}
REPAIRED_BY_HAND = {
    "npm test with no such script": flow(run("cd web", "npm install", "npm «test¦run build»"), PUSH),
    "a linter that is not installed": flow(run("cd lint", "«¦npm install && »npm run lint"), PUSH),
    "a property after a line's end": sh("java -Da=b \\« ¦»", "-Dc.d=e -version"),
    "prose for an output": sh('echo "«Built at: ¦at=»${{ github.sha }}" >> $GITHUB_OUTPUT'),
    "one text for the workflow's env": flow(PUSH, top="env: «A = ${{ secrets.A }}¦{A: b}»\n"),
    "a plain artifact for Pages": flow(
        "- uses: actions/upload-«¦pages-»artifact@v4\n  with: {path: conf}", "- uses: actions/deploy-pages@v4"),
    "a file that is sent with its folder": flow(SEND, ON_SERVER + "cat /srv/«¦conf/»settings.toml"),
    "a folder before a hole": sh("cd «deploy¦conf»/${{ vars.STAGE }}"),
    "a folder before a wildcard": sh("cp «settings¦conf»/*.toml ."),
    "an artifact's files in a folder": flow(run("mkdir out", "touch out/a.jar"), UPLOAD % ("app", "out/*.jar"), PUSH)
    + then(TAKEN, "- run: mv «app/¦»*.jar conf", PUSH, top="needs: deploy"),
    "a chart that is not there": sh("helm package «charts/shop¦conf»"),
    "a push of another secret's name": flow(run(
        "docker build -t ${{ secrets.LIVE }} .", "docker push ${{ secrets.«TEST¦LIVE» }}")),
    "an output that nothing writes": flow(
        "- id: cut\n  run: «npx cutter¦echo edition=1 >> $GITHUB_OUTPUT»",
        "- run: touch a${{ steps.cut.outputs.edition }}", PUSH),
    "the inputs of another action": flow(
        ON_SERVER.replace("appleboy/ssh-action@v1", "«actions/checkout@v4¦appleboy/ssh-action@v1»") + "ls", PUSH),
    "a file for a folder": sh("«touch¦mkdir» keys", "cd keys", "ls"),
    "a file beside an installer's program": sh(
        "curl -s https://example.com/install_tool.sh | bash", "cp tool «notes.md¦README.md» conf"),
    "a short commit": flow(f"- uses: acme/lint@«a1b2c3d¦{'a1b2' * 10}»", PUSH),
    "what tar leaves out, at the end": sh("tar -czf a.tgz «conf --exclude=a¦--exclude=a conf»"),
    "a Dockerfile for an unknown action": flow("- uses: acme/image@v1\n  with: {dockerfile: «api¦.»/Dockerfile}", PUSH),
    "a template's placeholder": flow(PUSHED + "example.com/«YOUR_IMAGE¦web»:1"),
    "a platform that does not exist": flow(PUSHED + IMAGE + "\n    platforms: linux/«x86¦amd64»"),
    "a self-hosted runner's clean checkout": sh("cp «notes.md¦README.md» a").replace("ubuntu-latest", "self-hosted"),
}
# fmt: on


@pytest.fixture
def project(tmp_path):
    return commit(tmp_path, FILES | MORE | {WORKFLOW: flow(PUSH)})


@pytest.mark.parametrize("name", REPAIRED_BY_FIX | REPAIRED_BY_HAND)
def test_a_mistake_is_found_and_its_repair_is_not(project, name):
    wrong, repaired = sides((REPAIRED_BY_FIX | REPAIRED_BY_HAND)[name])
    assert findings(project, repaired) == []
    assert findings(project, wrong) != []
    if name in REPAIRED_BY_FIX:
        assert pathway(project, "fix", "--unsafe", "--suspects").status == 0
        assert (project / WORKFLOW).read_text() == repaired


def test_what_follows_lines_that_are_not_valid_is_a_suspect_with_no_edit(project):
    conflict = "- name: a\n<<<<<<< ours\n  run: ls\n=======\n  run: pwd\n>>>>>>> theirs"
    text = (
        flow(conflict, *["- run: ls"] * 8, "- run: cp READNE.md a", PUSH)
        .replace("      <", "<")
        .replace("      =", "=")
    )
    commit(project, {WORKFLOW: text.replace("      >", ">")})
    assert {rule for rule, _, _ in breaks(project)} == {"file-refused"}
    assert {subject for _, _, subject in suspects(project)} == {"READNE.md"}
    pathway(project, "fix", "--unsafe", "--suspects")
    assert "READNE.md" in (project / WORKFLOW).read_text()


def test_a_clone_with_no_branches_takes_their_names_from_its_merges(project):
    commit(project, {WORKFLOW: flow(PUSH, on="{push: {branches: [master]}}")})
    assert suspects(project) == set()
    merge = git(project, "commit-tree", "HEAD^{tree}", "-p", "HEAD", "-p", "HEAD~", "-m", "Merge branch 'main' into a")
    git(project, "reset", "--hard", merge.strip())
    assert suspects(project) == {("never-started", WORKFLOW, "master")}


@pytest.mark.parametrize(
    "line", ["cp $PLACE.md a", "cp $PLACE/README.md a", "docker build --push -t ghcr.io/a/$PLACE ."]
)
def test_no_finding_shows_a_value_in_a_path_or_an_images_name(project, line):
    found = findings(project, flow(run(line), top="env: {PLACE: hushhush, A: '${{ secrets.A }}'}\n"))
    assert found
    assert "hushhush" not in str(found)


@pytest.mark.parametrize("line", [
    "${{ env.PLACE }} a", "python -m $PLACE", "npx $PLACE", "docker build -f $PLACE .",
    "docker build --target $PLACE .", "docker build --push -t ghcr.io/a/$API_KEY .", "make $PLACE",
    "cd web && npm run $PLACE", "cp ${PLACE}x.txt b", "${{ env.PLACE }}/bin/x a",
    "${{ env.PLACE }}/send.sh",
])  # fmt: skip
def test_no_step_stage_or_service_is_named_by_a_value(project, line):
    text = sh(line, top="env: {PLACE: hushhush, API_KEY: k9zq7xw81hush}\n")
    commit(project, {"Makefile": "a:\n\tls\n", "ops/send.sh": "#!/bin/sh\n", WORKFLOW: text})
    shown = pathway(project, "audit", "--no-record", "--format", "json")
    assert shown.json["pipelines"]
    assert "hush" not in shown.out


def test_an_edit_that_has_no_place_is_not_offered(project):
    text = sh("cp ${{ matrix.folder }}/settings.toml a")
    commit(project, {WORKFLOW: text.replace("    steps:", "    strategy: {matrix: {folder: [web]}}\n    steps:")})
    assert [row["fix"] for row in audited(project)["pathway"] if row["verdict"] == "broken"] == ["none"]


def test_bare_carriage_returns_end_a_workflows_lines(project):
    wrong, repaired = sides(flow(run("ls", "cp «READNE¦README».md a", "«¦sudo »apt-get install jq"), PUSH))
    expected = audited(commit(project, {WORKFLOW: wrong}))["defects_found"]
    assert len(expected) == 2
    assert audited(commit(project, {WORKFLOW: wrong.replace("\n", "\r")}))["defects_found"] == expected
    assert pathway(project, "fix", "--unsafe").status == 0
    assert (project / WORKFLOW).read_bytes() == repaired.replace("\n", "\r").encode()


@pytest.mark.parametrize(
    ("start", "found"), [("", {"index.yaml"}), (" HEAD", {"index.yaml"}), (" origin/pages", set())]
)
@pytest.mark.parametrize("flag", ["-b", "-B"])
def test_a_new_branch_has_other_files_only_if_it_starts_elsewhere(project, flag, start, found):
    commit(project, {WORKFLOW: sh("git fetch", f"git checkout {flag} a{start}", "cp index.yaml a")})
    assert {subject for _, _, subject in breaks(project) | suspects(project)} == found


@pytest.mark.parametrize(("goal", "found"), [("compile", {"file-missing"}), ("package", set())])
def test_maven_makes_a_jar_only_when_it_packages(tmp_path, goal, found):
    files = {
        "api/pom.xml": "<project><artifactId>shop</artifactId><version>1</version></project>",
        "Dockerfile": "FROM eclipse-temurin:21\nCOPY api/target/shop-1.jar /\n",
        WORKFLOW: flow(f"- run: mvn {goal}\n  env: {{MAVEN_ARGS: -B -f api/pom.xml}}", PUSH),
    }
    assert {rule for rule, _, _ in breaks(commit(tmp_path, files))} == found


KEPT_AS_IT_IS = {
    "another environment's script": sh("bash deploy-staging.sh"),
    "another image for a push": flow(run(f"docker build -t {IMAGE}:staging .", "docker push example.com/worker:prod")),
    "a port of a program on the server": sh(f"{SSH} 'redis-cli -p 6379 ping'", f"{SSH} ls"),
    "a pattern for tags in a list": flow(PUSH, on="\n  push:\n    - 'v*.*.*'"),
    "jobs among the jobs": flow(PUSH) + "  jobs:\n    a: {runs-on: ubuntu-latest}\n    steps: [{run: ls}]\n",
    "a fetched secret": flow(run("KEY=$(vault read a)", "ls"), run(f"docker build --push -t {IMAGE}:$KEY .")),
    "a fetched secret under a second name": flow(
        run("RAW=$(vault read a)", 'KEY="$RAW"'), run(f"docker build --push -t {IMAGE}:$KEY .")
    ),
    "a variable that a here-document repeats": flow(
        run("TAG=a", "cat > b <<E", "TAG=$TAG", "E"), run(f"docker build --push -t {IMAGE}:$TAG .")
    ),
    "a script for another place": flow(run("cd lint", "npm install", "npm run deploy:eu"), PUSH),
    "a value of two lines": flow(run('TAG="a', 'b"', "ls"), run(f"docker build --push -t {IMAGE}:$TAG .")),
    "two variables in one export": flow("- run: export TAG=a B=c", run(f"docker build --push -t {IMAGE}:$TAG .")),
    "a bare word for a ref": flow("- run: ls\n  if: github.ref == main", PUSH),
    "a mapping under a like-named input": flow(ON_SERVER + "ls\n    env:\n      A: b", PUSH),
    "half of a build's paths": flow(
        run(f"docker build --push -t {IMAGE} -f $PLACE/Dockerfile web"), top="env: {PLACE: gone}\n"
    ),
    "a job whose fields have slipped": flow(PUSH) + "  later:\n  runs-on: ubuntu-latest\n  steps: [{run: ls}]\n",
}


@pytest.mark.parametrize("name", KEPT_AS_IT_IS)
def test_fix_leaves_what_has_no_plain_answer(project, name):
    commit(project, {"deploy.sh": "ls\n", WORKFLOW: KEPT_AS_IT_IS[name]})
    pathway(project, "fix", "--unsafe", "--suspects")
    assert (project / WORKFLOW).read_text() == KEPT_AS_IT_IS[name]


@pytest.mark.parametrize("target", ["''", "${{ vars.STAGE }}"])
def test_an_actions_missing_dockerfile_is_reported_once_where_it_is_named(project, target):
    text = flow(LOGIN, PUSHED + f"ghcr.io/acme/app:1\n    target: {target}\n    file: Dockerfile.gone")
    rows = audited(commit(project, {WORKFLOW: text}))["pathway"]
    line = text[: text.index("file: Dockerfile.gone")].count("\n") + 1
    assert [row["location"] for row in rows if row["verdict"] == "broken"] == [f"{WORKFLOW}:{line}"]


def test_a_service_is_named_after_an_image_with_digits(project):
    commit(
        project, {WORKFLOW: flow("- run: docker build --push -t example.com/$NAME .", top="env: {NAME: s3uploader}\n")}
    )
    assert pathway(project, "audit", "--no-record", "--service", "s3uploader").status == 0


def test_only_the_missing_name_is_replaced_by_its_variables(project):
    text = flow(run("cd lint", "npm install", "npm run deploy:$PLACE"), PUSH, top="env: {PLACE: usa}\n")
    commit(project, {"lint/package.json": '{"scripts": {"deploy:usable": "ls"}}'})
    assert findings(project, text) == [
        ("script-missing", "lint/package.json has no script named deploy:$PLACE (it has: deploy:usable)")
    ]
