"""Seeded properties of what we parse and match."""

import os
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pathway.engine.call import Call, Machine
from pathway.engine.expansion import expand
from pathway.engine.shell.interpreter import run_script
from pathway.engine.walk import Walk
from pathway.formats import dockerfile, document, dotenv, expression, hcl, makefile, shell
from pathway.formats.dockerignore import DockerIgnore
from pathway.languages.javascript.syntax import imports, module
from pathway.languages.python import interpreter as python
from pathway.languages.reading import reads
from pathway.languages.reading.source import Source as Code
from pathway.model.environment import Environment
from pathway.model.errors import InputError
from pathway.model.location import Location
from pathway.model.tree import Tree
from pathway.model.value import Value
from pathway.project.survey import Survey
from pathway.project.worktree import WorkingTree
from pathway.stages.checkout import workstation

PIECES = [
    *"\"'`$(){}[]<>|&;:=,*#!\\\n\t -./aB1",
    "FROM x\n",
    "RUN ",
    "<<E",
    "\nE\n",
    "${{",
    "}}",
    "if ",
    "then ",
    "fi",
    "import.meta",
    ".env",
    "process",
    "const ",
    "os.environ",
    "os.Getenv(",
    "export ",
]
noise = st.lists(st.sampled_from(PIECES), max_size=30).map("".join)
names = st.from_regex(r"[a-z]{1,4}", fullmatch=True)
values = st.from_regex(r"[a-z0-9/:@.-]{8,20}", fullmatch=True)
PARSERS = {
    "Dockerfile": dockerfile.parse,
    "YAML": document.parse_all,
    "HCL": hcl.parse,
    "Makefile": makefile.parse,
    "dockerignore": DockerIgnore,
    "dotenv": lambda text, _: [dotenv.parse(text, dialect) for dialect in dotenv.Dialect],
    "expression": lambda text, _: expression.split(text),
    "shell": lambda text, _: shell.parse(text),
    "JavaScript": lambda text, path: (module.parse(text.encode(), path), imports.find(text.encode(), path)),
    "Python": lambda text, _: (reads.module_of(Code(text.encode(), "python")), python.imports(text.encode())),
    "Go": lambda text, _: reads.module_of(Code(text.encode(), "go")),
}


@pytest.mark.parametrize("name", PARSERS)
@given(text=noise)
def test_a_parser_answers_or_names_the_line(name, text):
    try:
        assert PARSERS[name](text, "file.ts") is not None
    except InputError as error:
        named = error.location
    else:
        return
    # A text that ends too soon is at fault just past its last line.
    assert (named.path, 1 <= named.line <= text.count("\n") + 2) == ("file.ts", True)


@pytest.mark.parametrize(
    ("name", "sound", "faulty"),
    [
        ("Dockerfile", "FROM a{}\n", "RUN cat <<E\n"),
        ("YAML", "a{}: b\n", "c: d: e\n"),
        ("YAML", "a{}: b\n", "c: *gone\n"),
        ("YAML", "a{}: b\n", "c: \x01\n"),
        ("HCL", "a{} = 1\n", "b = = 1\n"),
    ],
)
@settings(max_examples=10)
@given(above=st.integers(1, 30), below=st.integers(0, 3))
def test_the_line_that_is_named_is_the_faulty_one(name, sound, faulty, above, below):
    lines = [sound.format(number) for number in range(above + below)]
    with pytest.raises(InputError) as raised:
        PARSERS[name]("".join([*lines[:above], faulty, *lines[above:]]), "file")
    assert raised.value.location == Location("file", above + 1)


@given(name=names, folder=names, decoration=st.sampled_from(["{}", "/{}", "./{}", "{}/", "  {}  ", "x/../{}"]))
def test_a_docker_pattern_is_cleaned_and_anchored(name, folder, decoration):
    ignore = DockerIgnore(decoration.format(f".{name}"), "")
    assert ignore.excluding(f".{name}") and ignore.excluding(f".{name}/{folder}")
    assert not ignore.excluding(f"{folder}/.{name}")


@given(folder=names, name=names)
def test_the_last_docker_pattern_wins(folder, name):
    path = f"{folder}/{name}"
    assert not DockerIgnore(f"{folder}\n!{path}", "").excluding(path)
    assert DockerIgnore(f"!{path}\n**/{name}", "").excluding(path)


@given(value=values, form=st.sampled_from(["A={}", "export A={}", 'A="{}"', "A='{}'", "  A = {} # why\r", "A: {}"]))
def test_dotenv_spellings_give_one_value(value, form):
    (entry,) = dotenv.parse(f"# note\n\n{form.format(value)}\n", dotenv.Dialect.DOTENV)
    assert (entry.name, expand(entry.value, Environment().get).text, entry.line) == ("A", value, 3)
    assert expand(dotenv.parse(f'A="{value}"', dotenv.Dialect.DOCKER)[0].value, Environment().get).text == f'"{value}"'


WORDS = [
    "$A",
    '"$A"',
    "${B:-x y}",
    '"${E:-d}"',
    "${E-d}",
    "'$A'",
    "a\\ b",
    "${A:+set}",
    "${P##*/}",
    "${P%/*}",
    '"$(echo $A)"',
    "x$U",
    '""',
    '"a $A b"',
]
STATEMENTS = [
    "printf '[%s]' {w} {v}",
    "X={w}; printf '[%s]' $X",
    'if [ -n "$E" ]; then echo {w}; else echo {v}; fi',
    'for i in {w} {v}; do echo "$i"; done',
    "f() {{ printf '[%s]' \"$@\"; }}; f {w} {v}",
    "(A=inner); echo {w}",
    "echo {w} > f && echo {v} >> f; cat f",
    '[ "$A" = no ] || echo {w}',
    "case $P in a/*) echo {w};; *) echo {v};; esac",
    "export Y={w}; sh -c 'echo \"$Y\"'",
]


@given(
    statements=st.lists(
        st.tuples(st.sampled_from(STATEMENTS), st.sampled_from(WORDS), st.sampled_from(WORDS)), min_size=1, max_size=3
    )
)
def test_the_shell_prints_what_bash_prints(tmp_path_factory, statements):
    folder, variables = tmp_path_factory.mktemp("shell"), {"A": "one two", "E": "", "P": "a/b/c"}
    script = "\n".join(statement.format(w=first, v=second) for statement, first, second in statements)
    real = subprocess.run(
        ["bash", "-c", script], cwd=folder, env=variables | {"PATH": os.environ["PATH"]}, capture_output=True, text=True
    )
    env = Environment({name: Value(text) for name, text in variables.items()})
    project = WorkingTree(folder)
    call = Call(
        Walk(project, Survey(project), workstation(project)).begin("", Location("")),
        Machine(Tree()),
        env,
        "/",
        Location(""),
    )
    run_script(call, script)
    assert "".join(value.text for value in call.stdout) == real.stdout
