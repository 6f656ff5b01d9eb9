"""A tool's output loses its values, and keeps its versions, paths, ports, hosts and error messages."""

import pytest

from pathway.audit import audit
from pathway.model import looks
from pathway.model.masking import Scrubber, masked_output
from pathway.rules import names
from tests.support import commit

READABLE = [
    "ERROR: No matching distribution found for flask==99.0",
    "ERROR: failed to solve: process did not complete successfully: exit code: 1",
    "#8 [3/5] RUN apt-get install -y curl=7.88.1-10 && pip install secretstorage==3.3 token==1.0",
    "env file /srv/app/.env not found: stat /srv/app/.env: no such file or directory",
    "level=info msg=listening host=0.0.0.0 PORT=8080 PWD=/app key=name",
    "start.sh: line 3: DB_PASSWORD: unbound variable",
    "sh: 1: JWT_SECRET: parameter not set",
    "  NEXTAUTH_SECRET: [ 'Required' ],",
    "cat: /run/secrets/db_password: No such file or directory",
    "Access denied for user 'root'@'172.18.0.3' (using password: YES)",
    "SyntaxError: Unexpected token: punc",
    "Error: missing secret: JWT_SECRET",
    "RUN --mount=type=secret,id=npm TOKEN=$NPM_TOKEN npm ci",
    "docker login --password-stdin registry.example.com",
    "KeyError: 'SECRET_KEY'",
]
MASKED = {
    "DB_PASSWORD=hunter2 PORT=80": "DB_PASSWORD=*** PORT=80",
    "  db.password: two words": "  db.password: ***",
    '{"apiKey":"a b","port":80}': '{"apiKey":***,"port":80}',
    r'msg="{\"client_secret\": \"abc\", \"port\": 80}"': r'msg="{\"client_secret\": ***, \"port\": 80}"',
    "{ host: 'db', password: 'abc' }": "{ host: 'db', password: *** }",
    "login --password abc --token='a b' --user me": "login --password *** --token=*** --user me",
    "sent Bearer abc.def to api": "sent Bearer *** to api",
    "> Authorization: Basic YTpi": "> Authorization: ***",
    "GET https://me:abc@db.internal:5432/a?token=abc": "GET https://***@db.internal:5432/a?token=***",
    "//npm.example.com/:_authToken=abc": "//npm.example.com/:_authToken=***",
    "SECRET_KEY = 'abc'": "SECRET_KEY = ***",
}


@pytest.mark.parametrize("line", READABLE)
def test_a_line_with_no_value_stays_as_it_is(line):
    assert masked_output(line) == line


@pytest.mark.parametrize("line", MASKED)
def test_what_is_given_to_a_secret_name_is_hidden(line):
    assert masked_output(line) == MASKED[line]


@pytest.mark.parametrize(
    "text",
    ["postgres", "3.12.10", "v20.11.1-alpine3.19", "/usr/lib/python3.12", "dist/main.js", "5432", "db.internal:80"],
)
def test_an_ordinary_value_is_hidden_only_under_a_secret_name(text):
    for name, shown in (("", text), ("SETTING", text), ("DB_PASSWORD", "***"), ("auth.apiKey", "***")):
        scrubber = Scrubber()
        scrubber.add(name, text)
        assert scrubber(f"got '{text}'.") == f"got '{shown}'."


@pytest.mark.parametrize(
    "text", ["zq7marker", "wJalrXUtnFEMI/K7MDENG/bPxRfiCY", "https://hooks.example.com/a", "me@example.com", "12345678"]
)
def test_any_other_value_is_hidden_whatever_its_name(text):
    scrubber = Scrubber()
    scrubber.add("", text)
    assert scrubber(f"a={text} b\\n{text} -p{text}") == "a=*** b\\n*** -p***"


def test_a_build_log_keeps_the_words_that_hold_a_value(tmp_path):
    files = {
        "Dockerfile": "FROM python:3.12\nARG FLASK=3.0.12\nENV APP_DIR=/srv/app DB_HOST=orders-db API_TOKEN=abcd\n",
        ".env": "POSTGRES_PASSWORD=postgres\nQUEUE=amqp://me:hunter2@queue\nUSE_TOKEN=1\n",
    }
    scrubber = audit(commit(tmp_path, files)).scrubber()
    readable = "1 flask==3.0.12 /srv/app/backends/postgresql/base.py orders-db abcde"
    assert scrubber(f"{readable} postgres abcd hunter2") == f"{readable} *** *** ***"


def test_every_name_that_the_audit_calls_secret_is_hidden():
    assert [name for name in names.listed("secret") if not looks.is_secret_name(name.replace("*", "A"))] == []
