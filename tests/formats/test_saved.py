"""However a file is saved, the audit reads it rightly or says that it cannot."""

import subprocess

import pytest

from tests.formats.samples import DOTNET, NGINX, PROPERTIES, SAMPLES, SPRING
from tests.support import audited, write


def found(folder, files):
    """The breaks and suspects, and the files that are refused or cannot be read."""
    record = audited(write(folder, files))
    rows = [*(row for row in record["pathway"] if row["verdict"] == "broken"), *record["unverified"]]
    named = {row["location"].partition(":")[0] for row in rows if row["rule"] in ("file-refused", "unreadable-file")}
    return {(row["rule"], row["subject"]) for row in rows if "defect" in row and row["rule"] != "file-refused"}, named


def with_accent(path, text):
    if path.endswith(".json"):
        return text.replace("marker", "markér")
    return text + ("<!-- é -->\n" if path.endswith(".xml") else "# é\n")


# The tools that refuse each way. Every other format has to give the same result as before.
REFUSES_A_BOM = ("nginx", "properties")
REFUSES_LATIN_1 = ("Compose", "Compose by its content", "Helm values", "Helm -f", "Kustomize")


@pytest.mark.parametrize("name", SAMPLES)
def test_a_file_is_read_the_same_or_is_named(tmp_path, name):
    path, files = SAMPLES[name].path, SAMPLES[name].files()
    text = files[path]
    expected, named = found(tmp_path, files)
    assert (bool(expected), named) == (True, set())

    assert found(tmp_path, {path: text.replace("\n", "\r\n").encode()}) == (expected, set())
    assert found(tmp_path, {path: text.encode("utf-8-sig")}) == (expected, {path} if name in REFUSES_A_BOM else set())
    latin = with_accent(path, text).encode("latin-1")
    assert found(tmp_path, {path: latin}) == (expected, {path} if name in REFUSES_LATIN_1 else set())
    for encoding in ("utf-16-le", "utf-16-be"):
        assert path in found(tmp_path, {path: ("\ufeff" + text).encode(encoding)})[1], encoding


# Where these are cut, what is left is a whole file.
_HAS_NO_END = ("Dockerfile", "Compose", "Helm --set", "GitHub Actions", "Procfile", "Makefile", "properties")


@pytest.mark.parametrize("name", [name for name in SAMPLES if name not in _HAS_NO_END])
def test_a_file_that_is_cut_short_is_named(tmp_path, name):
    path, files = SAMPLES[name].path, SAMPLES[name].files()
    assert path in found(tmp_path, files | {path: files[path].rstrip()[:-1]})[1]


@pytest.mark.parametrize(
    "text",
    ["server.port 8081\n", "server.port:8081", "server.\\\n  port = 80\\\n  81\n", "! a\nserver\\u002eport\t8081\n"],
)
def test_properties_are_read_in_each_spelling(tmp_path, text):
    assert found(tmp_path, SPRING | {PROPERTIES: text}) == ({("port-mismatch", "8080")}, set())


def test_a_continued_property_sets_no_other(tmp_path):
    assert found(tmp_path, SPRING | {PROPERTIES: "a=b\\\n  server.port=8081\n"}) == (set(), set())


def test_appsettings_may_have_comments_which_set_nothing(tmp_path):
    text = '{ // "Url": "a"\n "Pay": {"Id": "b//c", /* d */ },\n}\n'
    assert found(tmp_path, DOTNET | {"appsettings.json": text}) == ({("runtime-variable-missing", "Pay__Url")}, set())


PASS = "proxy_pass http://apii:3000;"
NGINX_TEXTS = {
    'location / { proxy_pass "http://apii:3000"; }': True,
    "location / { proxy_pass\n'http://apii:3000'\n; }": True,
    f'location / {{ add_header A "#b}}"; {PASS} }}': True,
    f"location /a#b {{ {PASS} }}": True,
    f"location / {{ # it's {{\n{PASS} }}": True,
    f'location / {{ return 200 "a; {PASS}"; }}': False,
    f"# {PASS}\n": False,
}


@pytest.mark.parametrize("text", NGINX_TEXTS)
def test_nginx_is_read_with_its_quotes_and_comments(tmp_path, text):
    expected = {("host-unreachable", "apii")} if NGINX_TEXTS[text] else set()
    assert found(tmp_path, NGINX | {"nginx.conf": f"server {{ {text} }}"}) == (expected, set())


NOT_FOR_NGINX = [
    "server { listen 80 }",
    "server { } }",
    'server { root "a; }',
    "server { } gzip on",
    "\ufeffserver { }",
]


@pytest.mark.parametrize("text", NOT_FOR_NGINX)
def test_what_nginx_refuses_is_named(tmp_path, text):
    assert found(tmp_path, NGINX | {"nginx.conf": text}) == (set(), {"nginx.conf"})


def test_an_include_of_nginx_is_never_opened(tmp_path):
    write(tmp_path, {"outside.conf": "server {"})
    assert found(tmp_path / "a", NGINX | {"nginx.conf": f"include {tmp_path}/outside.conf;"}) == (set(), set())


def test_real_nginx_agrees(tmp_path, program):
    def says(text):
        folders = "".join(f"{kind}_temp_path .;" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
        main = f"pid pid; events {{}} http {{ access_log off; {folders} include own.conf; }}"
        # The unknown last directive stops nginx before it opens a port, and an address needs no look-up.
        own = text.replace("apii:3000", "127.0.0.1:99999")
        write(tmp_path, {"main.conf": f"{main} stop;", "own.conf": own})
        command = [program("nginx"), "-t", "-e", "stderr", "-p", tmp_path, "-c", "main.conf"]
        return subprocess.run(command, capture_output=True, text=True, check=False).stderr

    for text, passes_on in NGINX_TEXTS.items():
        assert ("invalid port in upstream" if passes_on else 'directive "stop"') in says(f"server {{ {text} }}")
    assert [text for text in NOT_FOR_NGINX if "own.conf" not in says(text)] == []


@pytest.mark.parametrize(
    ("name", "command"),
    [
        ("Compose", "docker-compose config"),
        ("Helm values", "helm template chart"),
        ("Helm -f", "helm template chart -f live.yaml"),
        ("Kustomize", "kustomize build k8s"),
    ],
)
def test_the_real_tool_refuses_latin_1(tmp_path, program, name, command):
    path, files, (tool, *words) = SAMPLES[name].path, SAMPLES[name].files(), command.split()
    for encoding, status in (("utf-8", 0), ("latin-1", 1)):
        write(tmp_path, files | {path: with_accent(path, files[path]).encode(encoding)})
        assert subprocess.run([program(tool), *words], cwd=tmp_path, capture_output=True).returncode == status
