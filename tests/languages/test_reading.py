"""Which variables each language's code, and its settings libraries, cannot start without."""

import pytest

from tests.support import audited, commit

NODE = ("main.js", 'FROM node:22\nWORKDIR /app\nCOPY . .\nCMD ["node", "main.js"]\n', {})
PYTHON = ("main.py", 'FROM python:3.12\nWORKDIR /app\nCOPY . .\nCMD ["python", "main.py"]\n', {})
RUBY = ("main.rb", 'FROM ruby:3.3\nWORKDIR /app\nCOPY . .\nCMD ["ruby", "main.rb"]\n', {})
GO = (
    "main.go",
    'FROM golang:1.23\nWORKDIR /app\nCOPY . .\nRUN go build -o /shop .\nCMD ["/shop"]\n',
    {"go.mod": "module shop\n\ngo 1.23\n"},
)
RUST = (
    "src/main.rs",
    'FROM rust:1.85\nWORKDIR /app\nCOPY . .\nRUN cargo build\nCMD ["target/debug/shop"]\n',
    {"Cargo.toml": '[package]\nname = "shop"\nversion = "0.1.0"\n'},
)
STOP = "; err != nil {\n\t\tpanic(err)\n\t}\n}\n"


def go(fields, loader):
    return f"package main\n\ntype C struct {{\n{fields}\n}}\n\nfunc main() {{\n\tvar c C\n\tif err := {loader}{STOP}"


# In each, NEEDED is required and SPARE is only read.
SOURCES = {
    "a second reason to throw": (NODE, "const a = process.env.SPARE;\nif (!b || !process.env.NEEDED) throw b;"),
    "a function called at load": (
        NODE,
        "function a() { if (!process.env.NEEDED) throw 1 }\nfunction b() { if (!process.env.SPARE) throw 1 }\na();",
    ),
    "a filtered list": (
        NODE,
        "const all = ['NEEDED'];\nconst lacking = all.filter((k) => !process.env[k]);\n"
        "for (const k of ['SPARE']) { if (!process.env[k]) console.warn(k) }\nif (lacking.length > 0) throw lacking;",
    ),
    "envalid": (NODE, "// envalid\ncleanEnv(process.env, { NEEDED: str(), SPARE: port({ default: 1 }) });"),
    "joi": (NODE, "Joi.object({ NEEDED: Joi.string().required(), SPARE: Joi.string() }).validate(process.env);"),
    "Nest": (NODE, "// @nestjs/config\nconfig.getOrThrow('NEEDED');\nconfig.get('SPARE');"),
    "convict and env-var": (NODE, "// env-var\nenv.get('NEEDED').required();\nconvict({ a: { env: 'SPARE' } });"),
    "environs": (PYTHON, "from environs import Env\nenv = Env()\na = env.int('NEEDED')\nb = env.bool('SPARE', False)"),
    "a list in Python": (
        PYTHON,
        "import os\nlacking = [k for k in ['NEEDED'] if not os.getenv(k)]\nos.getenv('SPARE')\n"
        "if lacking:\n    raise E",
    ),
    "a helper that raises again": (
        PYTHON,
        "import os\ndef get(n):\n    try:\n        return os.environ[n]\n    except KeyError:\n        raise E(n)\n"
        "get('NEEDED')\nif debug:\n    get('SPARE')",
    ),
    "a value that is replaced": (
        PYTHON,
        "import os\na = os.getenv('SPARE')\nif not a:\n    a = f()\nif not a:\n    raise E\nos.environ['NEEDED']",
    ),
    "pydantic": (PYTHON, "class S(BaseSettings):\n    needed: str\n    spare: int = Field(3)\ns = S()"),
    "raise unless": (RUBY, "raise 'no' unless ENV['NEEDED']\nputs 'no' unless ENV['SPARE']"),
    "cleanenv": (GO, go('A string `env:"NEEDED" env-required:"true"`\nB int `env:"SPARE"`', "cleanenv.ReadEnv(&c)")),
    "a nested struct": (
        GO,
        go('D D\n}\n\ntype D struct {\nA string `env:"NEEDED,required"`\nB int `env:"SPARE"`', "env.Parse(&c)"),
    ),
    "envconfig": (
        GO,
        go('A string `envconfig:"needed" required:"true"`\nB int `envconfig:"spare"`', 'envconfig.Process("", &c)'),
    ),
    "viper": (
        GO,
        'package main\n\nfunc main() {\n\tviper.AutomaticEnv()\n\tviper.GetInt("spare")\n'
        '\tif viper.GetString("needed") == "" {\n\t\tpanic(1)\n\t}\n}\n',
    ),
    "envy": (RUST, "struct C { needed: String, spare: Option<u8> }\nfn main() { envy::from_env::<C>().unwrap(); }"),
    "clap": (
        RUST,
        'use clap::Parser;\nstruct C {\n#[arg(long, env = "NEEDED")]\na: String,\n'
        '#[arg(env, default_value = "1")]\nspare: u8,\n}\nfn main() { C::parse(); }',
    ),
}


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize("name", SOURCES)
def test_only_the_required_variable_is_missed(name, line_end, tmp_path):
    (path, dockerfile, others), code = SOURCES[name]
    files = {path: f"{code}\n".replace("\n", line_end), "Dockerfile": dockerfile, **others}

    def verdicts(environment):
        compose = f"services:\n  web:\n    build: .\n    environment: {{{environment}}}\n"
        rows = audited(commit(tmp_path / "shop", {**files, "compose.yaml": compose}))["pathway"]
        return {(row["subject"], row["verdict"]) for row in rows if row["subject"] in ("NEEDED", "SPARE")}

    assert {subject for subject, verdict in verdicts("") if verdict == "broken"} == {"NEEDED"}
    assert verdicts("NEEDED: a, SPARE: b") == {("NEEDED", "ok"), ("SPARE", "ok")}
