"""Source lines keep their structure, and lose their literals."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pathway.privacy.source import READERS, Source
from tests.formats.test_properties import noise

LAST_LINES = [
    (
        "a.ts",
        "const u = import.meta.env['URL'] ?? `a ${b} c`; // d",
        "const u = import.meta.env['URL'] ?? `*** ${b} ***`; ***",
    ),
    ("a.vue", "<p>é</p>\n<script>f('é', 3000, 1)</script>", "***f('***', 3000, ***)***"),
    ("a.py", 'app.run(host="h", port=3000)', 'app.run(host="***", port=3000)'),
    ("a.go", 'package a\nvar b = os.Getenv("URL") + "c"', 'var b = os.Getenv("URL") + "***"'),
    ("a.tf", 'a = { b = "c ${d}" }', 'a = { b = "*** ${d}" }'),
    ("a.sh", 'A=b docker build --build-arg C="$D" -t e . # f', 'A=*** docker build --build-arg C="$D" -t *** . ***'),
    ("a.yml", "- run: npm ci --token ${{ secrets.A || 'b' }}", "- run: npm ci --token ${{ secrets.A || *** }}"),
    ("a.yml", 'a: {ports: ["80:3000"], b.c: d e, run: f}', 'a: {ports: ["80:3000"], b.c: ***, run: f}'),
    ("a.yml", "env:\n  run: a", "  run: ***"),
    ("a.yml", "a:\n  - B=${C:-d}", "  - B=${C:-***"),
    ("package.json", '{"scripts": {"a": "vite build --mode b"}}', '{"scripts": {"a": "vite build --mode ***"}}'),
    ("Dockerfile", "FROM a\nENV A=b \\\n  c=$D", "  c=$D"),
    ("Dockerfile", "FROM a\nCOPY --from=b --chown=c /d ./e", "COPY --from=b --chown=*** /d ./e"),
    ("Dockerfile", 'FROM a\nCMD ["a", "$URL"]', 'CMD ["a", "$URL"]'),
    ("Dockerfile", "FROM a\nRUN pip install flask==3.0 && cp a/b /c", "RUN pip install flask==3.0 && cp a/b /c"),
    ("Dockerfile", "FROM a\nRUN apk add curl && V=1.2 b --port=80 >/c", "RUN apk add curl && V=*** b --port=80 >/c"),
    ("Dockerfile", 'FROM a\nCMD ["a", "b.js", "--token", "c.d"]', 'CMD ["a", "b.js", "--token", "***"]'),
    (
        "a.sh",
        "a db.internal 5432 --password b.c --build-arg D=1.2",
        "a db.internal 5432 --password *** --build-arg D=***",
    ),
    ("a.sh", "echo a.b | docker login -p 1234", "echo *** | docker *** -p ***"),
    ("a.yml", "a: {image: b:1.2, environment: {port: 80}}", "a: {image: b:1.2, environment: {port: ***}}"),
    ("Makefile", "A ?= b c", "A ?= ***"),
    (".env.secrets", "export a.b=c d", "export a.b=***"),
    ("settings.ini", "URL = a", ""),
    ("a.ts", "f(`a\nb", ""),
]


@pytest.mark.parametrize(("path", "text", "shown"), LAST_LINES)
def test_a_line_shows_its_structure_and_its_subjects(path, text, shown):
    assert Source(text.encode(), path).line(text.count("\n") + 1, {"URL", "3000"}) == shown


@given(text=noise, patterns=st.sampled_from(list(READERS)))
def test_any_text_can_be_shown_or_hidden(text, patterns):
    source = Source(text.encode(), patterns.split()[0].replace("*", "a"))
    for number, line in enumerate(text.split("\n"), 1):
        assert set(source.line(number)) <= {*line, "*"}
