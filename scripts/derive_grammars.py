"""Derives rules/programs/derived/ from the tools on PATH: `python -m scripts.derive_grammars [PROGRAM...]`.

rules/grammars.toml names the programs and explains the notation. Only their help and their own tables are read.
"""

import ast
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from datetime import date
from pathlib import Path

from pathway import rules
from scripts.derive_common import write_table

HOME = tempfile.TemporaryDirectory()
NOWHERE = {
    **dict.fromkeys(("HOME", "AZURE_CONFIG_DIR", "XDG_CONFIG_HOME"), HOME.name),
    "DOCKER_HOST": "unix:///nonexistent",
    "KUBECONFIG": os.devnull,
    "AWS_EC2_METADATA_DISABLED": "true",
    "WRANGLER_SEND_METRICS": "false",
    "COLUMNS": "500",
    "NO_COLOR": "1",
    "CI": "true",
    "COMPOSER_ALLOW_SUPERUSER": "1",
}
HEADING = re.compile(r" {0,2}([A-Z][A-Za-z &()/-]*?:|[A-Z][A-Z &]*?) *")
OPTION = re.compile(r" {1,8}(-[\w|-]+(?:(?:, ?| {1,2})--[\w.|-]+)*)(.*)")


def output(*command):
    done = subprocess.run(
        command, env=os.environ | NOWHERE, cwd=HOME.name, stdin=subprocess.DEVNULL, capture_output=True, text=True
    )
    return re.sub(r"\x1b\[[\d;]*m", "", done.stdout or done.stderr).replace("\xa0", " ")


def sections(text):
    """Each line of a help text, with the heading above it in lower case."""
    heading = ""
    for line in text.split("\n"):
        if (found := HEADING.fullmatch(line)) and len(found[1]) < 45:
            heading = found[1].lower().rstrip(":")
        elif line.strip():
            yield heading, line.rstrip()


def flags_in(text):
    for heading, line in sections(text):
        if (found := OPTION.fullmatch(line)) and "example" not in heading:
            rest = found[2]
            takes_one = re.match(r"=(?!false|true)| (?!\[<|\[\w+\](  |$))\S+( \S+)?(  |$)", rest)
            is_optional = re.match(r" ?\w*\[=", rest) or " [boolean]" in rest
            takes_one = takes_one or re.search(r"\[(string|number|array|choices)\b", rest)
            for name in re.findall(r"-[\w.-]+", found[1]):
                yield name.rstrip("."), "*" if rest.startswith(" [<") else "=" if takes_one and not is_optional else ""


def children_in(text, path):
    for heading, line in sections(text):
        if own := re.match(rf" +{re.escape(' '.join(path))} ([a-z][\w:-]*)( [<[]\S+)*(  |$)", line):
            if not re.search("example|usage|alias|learn", heading):
                yield own[1]
        elif "command" in heading and (
            listed := re.match(r" {0,4}([a-z][\w:-]*)\*?(, \w+)?( \[[^]]*\])*(  +\S| [A-Z])", line)
        ):
            yield from filter(None, (listed[1].rstrip(":"), (listed[2] or "")[2:]))


def operands_in(text, path):
    """From the line of usage. Only what it plainly demands is a least number, and only a plain list has a most."""
    lines = [
        line
        for heading, line in sections(text)
        if heading in ("usage", "")
        and re.match(
            rf"(?i) *(usage:)? *(docker )?{re.escape(path[0].removeprefix('docker-'))} {' '.join(path[1:])}\b", line
        )
    ]
    if len(lines) != 1:
        return ""
    rest = re.sub(r"(?i)\[(-*options|-*flags)\]", "", lines[0].partition(" ".join(path[1:]))[2])
    if re.search(r"(?i)command\b", rest):
        return "#..."
    plain = re.sub(r"\[:\w+\]|\[:TAG.@DIGEST\]| \| \S+", "", rest)
    words = re.findall(r"\[[^][]*\]|<[^<>]*>|[A-Z_]+", plain)
    if " ".join(words) != " ".join(plain.replace("...", "").split()) or re.search(r"\[-|\[\w+ \w", plain):
        return ""
    least = sum(word[0] != "[" for word in words)
    return f"#{least}-" + ("" if ".." in plain else str(len(words)))


def from_help(program, groups):
    def walk(path, inherited):
        text = output(*path, "list" if path == ["composer"] else "--help")
        flags = dict(flags_in(text + (output(*path, "options") if path == ["kubectl"] else "")))
        children = [name for name in dict.fromkeys(children_in(text, path)) if name != path[-1] and len(path) < 4]
        own = [name + kind for name, kind in flags.items() if inherited.get(name) != kind]
        yield path[1:], [*own, "" if children else operands_in(text, path)]
        for heading, line in sections(text):
            for alias in (each.split() for each in line.split(",")) if heading == "aliases" else ():
                alias = [word for word in alias if word not in ("docker", program.removeprefix("docker-"))]
                if alias and (len(alias) > 1 or "docker" not in line) and alias[:-1] in ([], path[1:-1]):
                    yield [*path[1:-1], alias[-1]], [f">{path[-1]}"] if alias[-1] != path[-1] else None
        for child in children:
            if child not in ("help", "completion") and (path[1:] or not groups or child in groups):
                yield from walk([*path, child], inherited | flags)
            else:
                yield [*path[1:], child], ["?"]

    return walk([program], {})


def beside(program, code, groups):
    """Runs code with the Python that the program is installed for."""
    python = Path(shutil.which(program)).resolve().with_name("python3")
    return json.loads(output(python, "-c", code, *groups))


AWS = """
import json, sys
from awscli.clidriver import create_clidriver

def walk(command, path):
    own, least, most = [], 0, 0
    for name, each in command.arg_table.items():
        model, nargs = getattr(each, "argument_model", None), getattr(each, "_nargs", None)
        if getattr(each, "positional_arg", False) or name == "outfile":
            count = 2 if path[0] == "s3" and path[-1] in ("cp", "mv", "sync") else 1
            least, most = least + count * (nargs not in ("?", "*")), most + count
            continue
        is_switch = each.cli_type_name == "boolean" or getattr(each, "_action", "") in ("store_true", "store_false")
        takes_many = nargs in ("+", "*") or (model is not None and model.type_name == "list")
        is_required = each.required and not is_switch
        own.append("!" * is_required + "--" + name + ("" if is_switch else "*" if takes_many else "="))
    children = command.subcommand_table
    yield path, own + ([] if children else [f"#{least}-{most}"])
    for name, child in children.items():
        is_wanted = any(all(map(str.__eq__, [*path, name], group.split())) for group in sys.argv[1:]) and name != "wait"
        yield from walk(child, [*path, name]) if is_wanted else [([*path, name], ["?"])]

print(json.dumps(list(walk(create_clidriver(), []))))
"""
AZ = """
import json, sys
from azure.cli.core import get_default_cli
from azure.cli.core.file_util import create_invoker_and_load_cmds_and_args

cli = get_default_cli()
create_invoker_and_load_cmds_and_args(cli)
found = [([], "--debug --verbose --only-show-errors --output= -o= --query= --subscription= --ids*".split())]
for name in cli.invocation.commands_loader.command_table:
    path = name.split()
    if not any(path[: len(group.split())] == group.split() for group in sys.argv[1:]):
        shared = max(n for n in range(len(path)) for group in sys.argv[1:] if path[:n] == group.split()[:n])
        found.append((path[: shared + 1], ["?"]))
        continue
    found += [(path[:length], []) for length in range(1, len(path))]
    own, has_operands = [], False
    for action in cli.invocation.parser.subparser_map[name]._actions:
        kind = "" if action.nargs == 0 else "=" if action.nargs is None else "*"
        has_operands |= not action.option_strings
        own += [str(option) + kind for option in action.option_strings if not option.startswith("--_")]
    found.append((path, own + ([] if has_operands else ["#0-0"])))
print(json.dumps(found))
"""


def from_gcloud(program, groups):
    """Its table for completion tells no list from a single value, and has no operands."""
    source = (Path(shutil.which(program)).resolve().parents[1] / "data/cli/gcloud_completions.py").read_text()

    def walk(node, path):
        yield path, [name + "=" * (kind != "bool") for name, kind in node["flags"].items()]
        for name, child in node["commands"].items():
            inner = [*path, name]
            is_wanted = any(all(map(str.__eq__, inner, group.split())) for group in groups)
            yield from walk(child, inner) if is_wanted else [(inner, ["?"])]

    return walk(ast.literal_eval(source.partition("STATIC_COMPLETION_CLI_TREE =")[2].strip()), [])


def derive(program, groups):
    if program in ("aws", "az"):
        found = beside(program, AWS if program == "aws" else AZ, groups)
    else:
        found = (from_gcloud if program == "gcloud" else from_help)(program, groups)
    table = {}
    for path, words in found:
        if words is not None and (words or " ".join(path) not in table):
            table[" ".join(path)] = " ".join(sorted(set(filter(None, words))))
    for name in list(table):
        table.setdefault(name.rpartition(" ")[0], "")
    return dict(sorted(table.items()))


if __name__ == "__main__":
    for name, wanted in rules.load("grammars")["programs"].items():
        if name in sys.argv[1:] or not sys.argv[1:]:
            write_table(
                f"programs/derived/{name}", {"date": date.today().isoformat(), "commands": derive(name, wanted)}
            )
