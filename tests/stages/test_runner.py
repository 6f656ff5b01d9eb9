"""What a step counts on from GitHub's runner. Each row is two workflows, written as one with «wrong¦repaired»."""

import pytest

from tests.projects import SERVER, WORKFLOW, workflow
from tests.support import audited, breaks, commit, git, sides

FILES = SERVER | {"README.md": "# app\n", "conf/settings.toml": "", "docs/mkdocs.yml": "site_name: app\n"}
IMAGE = "registry.example.com/web"
PUSH = f"- run: docker build --push -t {IMAGE}:1 ."
BUILD = "- uses: docker/build-push-action@v6\n  with:\n    context: .\n    "
PUSHED = f"{BUILD}push: true\n    tags: "
RULES = f"- id: meta\n  uses: docker/metadata-action@v5\n  with:\n    images: {IMAGE}\n    tags: |\n      "
BY_RULES = PUSHED + "${{ steps.meta.outputs.tags }}"
LOGIN = "- uses: docker/login-action@v3\n  with: {registry: ghcr.io, username: a, password: '${{ github.token }}'}"
FTP = "- uses: SamKirkland/FTP-Deploy-Action@v4.3.5\n  with:\n    username: a\n    password: ${{ secrets.A }}\n    "
UPLOAD = "- uses: actions/upload-artifact@v4\n  with: {name: %s, path: %s}"
PAGES = "- uses: actions/upload-pages-artifact@v3\n  with: {path: docs}"
GRANTED = "permissions: write-all\nenv: {GH_TOKEN: '${{ github.token }}'}\n"
SECRET = "\n  env: {KEY: '${{ secrets.KEY }}'}"
SSH = "ssh -o StrictHostKeyChecking=no app@host.example.com"
TAGS, MAIN = "{push: {tags: [v*]}}", "{push: {branches: [main]}}"


def flow(*steps, on="push", top=GRANTED):
    return workflow(*steps, top=top).replace("on: push", f"on: {on}", 1)


def run(*lines):
    return "- run: |\n" + "\n".join(f"    {line}" for line in lines)


def sh(*lines, **more):
    return flow(run(*lines), PUSH, **more)


def then(*steps, top):
    """A second job."""
    return f"  later:\n    {top}\n" + workflow(*steps).partition("  deploy:\n")[2]


def findings(project, text):
    (project / WORKFLOW).write_text(text)
    result = audited(project)
    rows = [row for row in result["pathway"] if row["verdict"] == "broken"]
    return [(row["rule"], row["defect"]) for row in rows + [row for row in result["unverified"] if row.get("suspect")]]


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = commit(tmp_path_factory.mktemp("app"), FILES | {WORKFLOW: flow(PUSH)})
    git(folder, "remote", "add", "origin", "https://github.com/acme/app.git")
    for branch in ("HEAD", "main", "release/one"):
        git(folder, "update-ref", f"refs/remotes/origin/{branch}", "HEAD")
    return folder


# fmt: off
ROWS = {
    "file-missing": [
        ("no folder out to write into", sh("«¦mkdir out; »echo a > out/a.txt")),
        ("no folder out to write into", sh("«¦mkdir out; »cp README.md out/a.md")),
        ("no folder out/a to write into", sh("mkdir «¦-p »out/a/b")),
        ("no folder out to write into", sh("«¦mkdir out; »tar czf out/a.tgz conf")),
        ("no folder ~/.ssh", sh("«¦mkdir -p ~/.ssh; »echo a > ~/.ssh/config")),
        ("assets", sh("tar czf a.tgz «assets¦conf»")),
        ("assets", sh("zip -r a.zip assets«¦ conf»")),
        ("NOTES.md", sh('gh release create "$GITHUB_REF_NAME" -F «NOTES¦README».md', on=TAGS)),
        ("packs one of another name",
         flow(run("zip -r app-$GITHUB_SHA.zip conf"), UPLOAD % ("a", "'«web¦app»-*.zip'"), PUSH)),
        ("~ in quotes", sh("mkdir -p ~/app", 'cd "«~¦$HOME»/app"')),
        ("gives up, since there is no", sh("if [ ! -f «VERSION¦README.md» ]; then exit 1; fi")),
        ("test is false, since there is no", sh("test -f «VERSION¦README.md»")),
        ("no conf/lint.toml here", sh("yamllint -c conf/«lint¦settings».toml .")),
        ("starts at the machine's root", sh("yamllint -c «/¦»conf/settings.toml .")),
        ("conf/settings.toml", flow("- uses: acme/lint@v1\n  with: {file: «¦conf/»settings.toml}", PUSH)),
        ("it has settings.toml", sh(f"{SSH} 'app --config «setings¦settings».toml'")),
        ("finds no mkdocs.yml", sh("pip install mkdocs", "«¦cd docs; »mkdocs build")),
        ("has no workflow site.yml", sh("gh workflow run «site¦deploy».yml")),
        ("a package that no step builds", flow("- run: «ls¦pip install build && python -m build»",
         "- uses: pypa/gh-action-pypi-publish@release/v1")),
        ("deploy_key",
         flow(run("«¦install -m 600 /dev/stdin deploy_key <<< $KEY; »" + SSH + " -i deploy_key ls") + SECRET)),
    ],
    "command-refused": [
        ("docker becomes an argument", flow(f"- run: «>¦|»\n    echo start\n    docker build --push -t {IMAGE} .")),
        ("each backslash puts a space", flow("- run: «>¦|»\n    curl https://example.com \\\n    --fail", PUSH)),
        ("this EOF is indented", sh("cat > a.txt <<EOF", "a", "«  ¦»EOF")),
        ("makes the fi below an argument", sh('if [ -n "$CI" ]; then', "  echo a« \\¦»", "fi")),
        ("may have several lines", sh('echo "log=$(git log«¦ -1» --oneline)" >> $GITHUB_OUTPUT')),
        ("quotes make all of this one word", sh('«"echo a"¦echo a»')),
        ("its text holds a /", sh("sed -i '«s/a/b/c/¦s|a|b/c|»' README.md")),
        ("lacks its closing /", sh("sed -i 's/a/b«¦/»' README.md")),
        ("takes A=... for the program", sh("timeout 5 «¦env »A=b ls")),
        ("a count of nought", sh("set -o pipefail", "N=$(ls | «grep a¦{ grep a || true; }» | wc -l)")),
        ("SSH_KEY has several lines", sh('echo «¦"»${{ secrets.SSH_KEY }}«¦"» > $RUNNER_TEMP/key')),
        ("// starts no comment", sh("ls «//¦#» all")),
        ("part of the flag --all", sh("ls --all«,¦» conf")),
        ("expands TAG and does not set it", sh("«$¦»TAG=a")),
        ("labels has several lines",
         flow(RULES + "type=sha", run("echo «¦'»${{ steps.meta.outputs.labels }}«¦'»"), BY_RULES)),
        ("a cache in a registry needs a name", flow(f"{PUSHED}{IMAGE}\n    cache-from: type=registry«¦,ref={IMAGE}»")),
        ("no version called latest",
         flow("- uses: actions/setup-go@v5\n  with:\n    go-version: «latest¦stable»", PUSH)),
        ("builder named other", flow(f"{PUSHED}{IMAGE}\n    builder: «other¦default»")),
        ("does not end in a slash", flow(FTP + "server: example.com\n    server-dir: www«¦/»")),
        ("bare host, with no ftp://", flow(FTP + "server: «ftp://¦»example.com")),
        ("do not exist for darwin/amd64", flow(f"{PUSHED}{IMAGE}\n    platforms: «darwin¦linux»/amd64")),
        ("root as its ordinary user", flow(PUSH)
         .replace("    steps:", "    services:\n      db:\n        image: mysql:8\n        env:\n"
         "          MYSQL_ROOT_PASSWORD: a\n          MYSQL_USER: «root¦app»\n    steps:")),
        ("a space after the comma", sh("aws ec2 describe-tags --no-sign-request --filters Name=a,« ¦»Values=b")),
        ("takes one registry", sh("echo a | docker login -u a --password-stdin ghcr.io« ls¦; ls»")),
        ("git remote add is given too few operands", sh("git remote add «¦other »https://example.com/a.git")),
        ("which is not JavaScript", sh("echo ls > a.sh", "«node¦bash» a.sh")),
        ("which is not a shell script", sh("«bash¦node» server.js")),
        ("cp takes s3:// for a folder", sh("«¦aws --no-sign-request s3 »cp README.md s3://bucket")),
        ("under github.rest",
         flow("- uses: actions/github-script@v7\n  with: {script: 'github.«¦rest.»repos.get()'}", PUSH)),
        ("makes a commit, which needs an author", sh("pip install mike", "«¦git config user.name a; »mike deploy 1")),
        ("packer has no plugins", sh("«¦packer init .; »packer build .")),
        ("needs its providers",
         flow("- uses: hashicorp/setup-terraform@v3", run("«¦terraform init; »terraform apply"))),
        ("git merge needs an author", sh("git fetch", "git merge «¦--ff-only »origin/main")),
        ("refuses --unshallow", sh("git fetch« --unshallow¦»").replace("@v4", "@v4\n        with: {fetch-depth: 0}")),
        ("create-pull-request finds no branch",
         flow("- uses: peter-evans/create-pull-request@v7«¦\n  with: {base: main}»", PUSH, on=TAGS)),
        ("without the input password",
         flow("- uses: docker/login-action@v3\n  with: {username: a«¦, password: '${{ secrets.A }}'»}", PUSH)),
        ("without the input java-version",
         flow("- uses: actions/setup-java@v4\n  with: {distribution: zulu«¦, java-version: 21»}", PUSH)),
    ],
    "file-refused": [
        ("the shell refuses", sh('if [ -n "$CI" ]«¦; then»', "  echo a", "fi")),
        ("no event pusch", flow(PUSH, on="[«pusch¦push»]")),
        ("release has no type publish", flow(PUSH, on="{release: {types: [publish«¦ed»]}}")),
        ("a schedule has five fields", flow(PUSH, on="{schedule: [cron: '0 0 * *«¦ *»']}")),
        ("no field branch", flow(PUSH, on="{push: {branch«¦es»: [main]}}")),
        ("names no trigger", flow(PUSH, on="«¦push»")),
        ("a job's id has only", flow(PUSH).replace("deploy:", "deploy«.¦-»web:")),
        ("has two @", flow("- uses: actions/setup-node@«@¦»v4", PUSH)),
        ("never closed", sh("echo ${{ github.sha }«¦}» ${{ github.ref }}")),
        ("no field timeout", flow(PUSH + "\n  timeout«¦-minutes»: 5")),
    ],
    "image-not-pushed": [
        ("no known registry", flow(LOGIN, PUSHED + "«ghrc¦ghcr».io/acme/app")),
        ("which Docker refuses", flow(f"{PUSHED}«ref=¦»{IMAGE}")),
        ("more parts than Docker Hub takes",
         flow(LOGIN.replace("ghcr", "docker").replace("github.token", "secrets.A"), PUSHED + "acme/«web/¦»app")),
        ("Artifact Registry takes", flow(PUSHED + "us-docker.pkg.dev/acme/«¦images/»app")),
        ("these are taken for one", flow(f"{PUSHED}{IMAGE}:1« ¦,»{IMAGE}:2")),
        ("pushed with no tag", flow(f"{BUILD}push: true«¦\n    tags: {IMAGE}»")),
        ("no rule of type commit", flow(RULES + "type=«commit¦sha»", BY_RULES)),
        ("type semver with no pattern", flow(RULES + "type=semver«¦,pattern={{version}}»", BY_RULES, on=TAGS)),
        ("knows no such event", flow(RULES + "type=ref,event=«push¦branch»", BY_RULES, on=MAIN)),
        ("on a manual start", flow(RULES + "type=ref,event=tag«¦\n      type=sha»", BY_RULES,
         on="{push: {tags: [v*]}, workflow_dispatch: {}}")),
        ("gives an image this name",
         flow(run(f"docker build -t {IMAGE}:$GITHUB_SHA .", f"docker push {IMAGE}:«latest¦$GITHUB_SHA»"))),
        ("gives an image this name",
         flow(run("docker build -t site .", f"docker tag «shop¦site» {IMAGE}", f"docker push {IMAGE}"))),
        ("deploys a tag that", flow(PUSH, run(f"{SSH} docker pull {IMAGE}:«2¦1»"))),
        ("deploys an image that", flow(PUSH, run(f"{SSH} docker pull «other¦registry».example.com/web:1"))),
        ("does not wait for deploy, which pushes", flow(PUSH)
         + then(run(f"{SSH} docker pull {IMAGE}:1"), top="«name¦needs»: deploy")),
        ("pushed to gcr.io, where",
         flow(run("«¦echo $KEY | docker login -u a --password-stdin gcr.io; »docker build --push -t gcr.io/acme/app .")
         + SECRET)),
    ],
    "artifact-missing": [
        ("cannot hold a /", flow(UPLOAD % ("a«/¦-»b", "conf"), PUSH)),
        ("(there is: none)", flow("«- run: ls¦" + UPLOAD % ("site", "conf") + "»")
         + then("- uses: actions/download-artifact@v4\n  with: {name: site}", PUSH, top="needs: deploy")),
        ("downloads every artifact, and does not wait", flow(UPLOAD % ("a", "conf"))
         + then("- uses: actions/download-artifact@v4", PUSH, top="«name¦needs»: deploy")),
        ("deploys the pages, and does not wait", flow(PAGES)
         + then("- uses: actions/deploy-pages@v4", top="«name¦needs»: deploy")),
        ("from its own version 4 on", flow(PAGES, "- uses: actions/deploy-pages@v«2¦4»")),
        ("no step uploads one", flow(f"«- run: ls¦{PAGES}»", "- uses: actions/deploy-pages@v4")),
        ("cannot be read by each other's",
         flow(UPLOAD % ("a", "conf"), "- uses: actions/download-artifact@v«3¦4»", PUSH)),
    ],
    "not-granted": [
        ("another account on ghcr.io", flow(LOGIN, PUSHED + "ghcr.io/«other¦acme»/app")),
        ("goes to another repository", sh("git push")
         .replace("@v4", "@v4\n        with: {repository: acme/site«¦, token: '${{ secrets.PAT }}'»}")),
        ("writes to site",
         flow("- uses: softprops/action-gh-release@v2\n  with: {repository: acme/«site¦app»}", on=TAGS)),
        ("gcloud has no account", flow(run("«¦gcloud auth login --cred-file=$KEY; »gcloud app deploy") + SECRET)),
        ("az has no account", flow(run("«¦az login --identity; »az webapp restart -n a") + SECRET, PUSH)),
        ("pushes a chart",
         flow(run("«¦helm registry login example.com; »helm push $KEY oci://example.com/a") + SECRET, PUSH)),
    ],
    "not-fetched": [
        ("needs origin/main", sh("git diff origin/main", on=TAGS)
         .replace("@v4", "@v4«¦\n        with: {fetch-depth: 0}»")),
        ("nothing is checked out", flow("- run: dotnet publish")
         .replace("uses: actions/checkout@v4", "«run: ls¦uses: actions/checkout@v4»")),
    ],
    "program-missing": [
        ("runs frobnicate", sh("«¦pipx install frobnicate; »frobnicate")),
        ("trivy", flow("«- run: ls¦- uses: aquasecurity/setup-trivy@v0.2.3»", "- run: trivy fs .", PUSH)),
        ("runs pyinstaller", sh("«¦pip install pyinstaller; »pyinstaller --version")),
        ("cache runs poetry", flow("- run: «ls¦pipx install poetry»",
         "- uses: actions/setup-python@v5\n  with: {cache: poetry}", PUSH)),
        ("cannot run docker/build-push-action", flow(PUSHED + IMAGE).replace("ubuntu", "«macos¦ubuntu»")),
    ],
    "package-not-installed": [
        ("runs the module twine", sh("«¦pip install twine; »python -m twine --version")),
    ],
    "ci-variable-missing": [
        ("nothing sets TARGET", flow(run("curl $TARGET") + "«¦\n  env: {TARGET: a}»", PUSH)),
        ("the step sets DEPLOY_HOTS", flow(run("curl $DEPLOY_HOST") + "\n  env:\n    DEPLOY_«HOTS¦HOST»: a", PUSH)),
        ("as one variable, VERSION_linux", sh("VERSION=1", "touch «$VERSION¦${VERSION}»_linux")),
        ("under `set -u`", sh("set -u", 'echo "${TARGET«¦:-}»«}¦»"')),
        ("logs in with AWS_ACCESS_KEY_ID",
         flow("- run: aws s3 cp README.md s3://a/\n  env: {«KEY¦AWS_ACCESS_KEY_ID»: '${{ secrets.KEY }}'}")),
        ("logs in with CARGO_REGISTRY_TOKEN",
         flow("- run: cargo publish\n  env: {«KEY¦CARGO_REGISTRY_TOKEN»: '${{ secrets.KEY }}'}")),
    ],
    "condition-never-true": [
        ("inside single brackets", sh('if «¦[»[ -n "$CI" && -n "$HOME" ]«¦]»; then echo a; fi')),
        ("the image is never pushed",
         flow(f"{BUILD}tags: {IMAGE}\n    push: " + "${{ github.event_name == '«release¦push»' }}")),
        ("on release, every job is skipped", flow(PUSH, on="{push: {}«, release: {}¦»}")
         .replace("    steps:", "    if: github.event_name == 'push'\n    steps:")),
    ],
    "never-started": [
        ("a pattern for tags", flow(PUSH, on="{push: {«branches¦tags»: [v*.*.*]}}")),
        ("no branch under release/", flow(PUSH, on="{push: {branches: [main, release«*¦/**»]}}")),
    ],
    "name-unknown": [
        ("no branch master", sh("git fetch origin «master¦main»")),
        ("no action actions/setup-rust", flow("- uses: actions/setup-«rust¦node»@v4", PUSH)),
        ("no action codecov/codecov-actions", flow("- uses: codecov/codecov-action«s¦»@v5", PUSH)),
        ("no version @3", flow("- uses: hashicorp/setup-terraform@«¦v»3", PUSH)),
        ("no version @V4", flow("- uses: actions/setup-node@«V¦v»4", PUSH)),
        ("no commit", flow(*[f"- uses: acme/lint@{'ab' * 20}"] * 2, f"- uses: acme/lint@{'ab' * 19}a«¦b»", PUSH)),
    ],
    "expression-misread": [
        ("a brace is left over", sh("touch ${{ github.sha }}«}¦»")),
        ("so it is no JSON",
         flow("- run: touch ${{ fromJSON(env.NAME) }}", PUSH, top="env:\n  NAME: |\n    «'a'¦\"a\"»\n")),
    ],
    "input-unknown": [
        ("does nothing under `with`",
         flow("- uses: acme/lint@v1\n  with:\n    a: b\n  «  ¦»continue-on-error: true", PUSH)),
    ],
    "scope-ends": [("next starts at the root again", flow("- run: cd conf«¦ && ls»", PUSH))],
    "toolchain-too-old": [("3.10 as the number 3.1", flow(PUSH, top='env:\n  python_version: «3.10¦"3.10"»\n'))],
    "shell-syntax-not-expanded": [
        ("stays in the image's name", flow("- uses: acme/scan@v1\n  with:\n    image: web:«$(date)¦1»", PUSH)),
    ],
}
# fmt: on
CASES = [pytest.param(rule, piece, text, id=piece) for rule, rows in ROWS.items() for piece, text in rows]


@pytest.mark.parametrize(("rule", "piece", "text"), CASES)
def test_a_mistake_is_found_and_its_repair_is_not(project, rule, piece, text):
    wrong, repaired = sides(text)
    found = findings(project, wrong)
    assert any(each == rule and piece in defect for each, defect in found), found
    assert findings(project, repaired) == []


def test_a_tool_may_be_named_on_a_later_line_of_the_command_that_fetches_it(project):
    fetched = run("curl -sSL \\", "  https://example.com/buf \\", "  -o /usr/local/bin/buf")
    assert findings(project, flow(fetched, "- run: buf lint", PUSH)) == []
    assert [rule for rule, _ in findings(project, flow("- run: buf lint", PUSH))] == ["program-missing"]


def test_a_workflow_whose_triggers_are_commented_out_is_no_break(project):
    (project / WORKFLOW).write_text(flow(PUSH).replace("on: push", "# on:\n#   push:"))
    assert breaks(project) == set()
    (project / WORKFLOW).write_text(flow(PUSH).replace("on: push", ""))
    assert {rule for rule, _, _ in breaks(project)} == {"file-refused"}
