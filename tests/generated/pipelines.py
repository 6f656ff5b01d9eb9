"""Small pipelines from a seed: arbitrary ones, and healthy ones with planted defects."""

import json
import random

from tests.rig.images import VITE

NAMES = ("VITE_A", "VITE_B", "VITE_C", "PLAIN_D")
_READS = (
    *["import.meta.env.{n}"] * 8, "import.meta.env?.{n}", 'import.meta.env["{n}"]', "(import.meta as any).env.{n}",
    "import.meta?.env?.{n}", "(import.meta as any)?.env?.{n}", 'import.meta["env"].{n}', "process.env.{n}",
    "(() => {{ const {{ {n} }} = import.meta.env; return {n}; }})()",
    "(() => {{ const env = import.meta.env; return env.{n}; }})()",
    "(() => {{ const meta = import.meta as any; return meta.env?.{n}; }})()",
    "(() => {{ const {{ env }} = import.meta; return env?.{n}; }})()",
)  # fmt: skip
_ENV_FILES = (".env", ".env.local", ".env.production", ".env.staging", ".env.development", ".env.production.local")
_ENTRIES = (
    "{n}={v}",
    '{n}="{v}"',
    "{n}='{v}'",
    "export {n}={v}",
    "{n} = {v} # why",
    "{n}={v}\r",
    "PART={v}\n{n}=${{PART}}",
)
_PATTERNS = (
    ".env",
    ".env*",
    "**/.env*",
    ".env/",
    "./.env",
    " .env",
    "/.env",
    "*.local",
    "**/*.local",
    "!.env",
    "!.env.production",
    "!**/.env",
    ".*",
    "*/.env",
    "web/.env*",
    ".env.[ps]*",
    ".en?",
    "#.env",
    " #.env",
    "*.md",
    "**/*.md",
    "**.production",
    "!web/.env.production",
    "src/lib",
    "**/lib",
    "!src/lib/util.ts",
    "!**/util.ts",
    "docs",
    "web/../.env",
    ".ENV",
    "*.ts",
)


def _project(folder, reads, script="vite build", apart=()):
    """The reads named in `apart` get a module each, since Vite decides module by module what to replace."""
    lines = {name: f"show({name!r}, () => {read});\n" for name, read in reads.items()}
    probes = "".join(f'import "./lib/{name.lower()}";\n' if name in apart else line for name, line in lines.items())
    modules = {
        f"{folder}src/lib/{name.lower()}.ts": f'import {{ show }} from "./util";\n{lines[name]}' for name in apart
    }
    manifest = {
        "name": "app",
        "private": True,
        "type": "module",
        "scripts": {"build": script},
        "devDependencies": {"vite": VITE},
    }
    return modules | {
        f"{folder}package.json": json.dumps(manifest, indent=2) + "\n",
        f"{folder}index.html": '<script type="module" src="/src/main.ts"></script>\n',
        f"{folder}src/main.ts": f'import {{ show }} from "./lib/util";\n{probes}',
        f"{folder}src/lib/util.ts": (
            "export function show(name: string, read: () => unknown) {\n"
            "  try { console.log(JSON.stringify([name, read() || null])); "
            "} catch { console.log(JSON.stringify([name, null])); }\n}\n"
        ),
    }


def _workflow(env, flags):
    variables = "".join(f"      {name}: {value}\n" for name, value in env.items())
    command = " ".join(["docker build", *flags, "-t registry.example.com/web --push ."])
    job = (
        f"    runs-on: ubuntu-latest\n    env:\n      UNUSED: x\n{variables}    steps:\n"
        f"      - uses: actions/checkout@v4\n"
    )
    return f"on: push\njobs:\n  deploy:\n{job}      - run: {command}\n"


def arbitrary(seed):
    """Each value names its origin, so that a wrong precedence shows as well as a loss."""
    draw = random.Random(seed)

    def some(items, chance):
        return [item for item in items if draw.random() < chance]

    def declarations(place, chance):
        forms = (
            "ARG {n}",
            "ARG {n}",
            "ARG {n}={v}",
            "ENV {n}={v}",
            "ENV {n} {v}",
            "ARG {n}\nENV {n}=${n}",
            "ENV {n}=${{{n}:-{v}}}",
            "ENV {n}=${n}",
            "RUN export {n}={v}",
        )
        return [draw.choice(forms).format(n=name, v=f"{place}-{name}") for name in some(NAMES, chance)]

    folder = draw.choice(["", "", "web/"])
    script = draw.choice(
        ["vite build"] * 3 + ["vite build --mode staging", "vite build -m development", "VITE_C=script vite build"]
    )
    files = _project(folder, {name: draw.choice(_READS).format(n=name) for name in NAMES}, script, some(NAMES, 0.6))
    for name in some(_ENV_FILES, 0.45):
        files[folder + name] = "".join(
            draw.choice(_ENTRIES).format(n=n, v=f"file{name}-{n}") + "\n" for n in some(NAMES, 0.6)
        )
    if settings := some(['envPrefix: ["VITE_", "PLAIN_"]', 'envDir: "settings"', 'build: { outDir: "site" }'], 0.1):
        files[f"{folder}vite.config.js"] = f"export default {{ {', '.join(settings)} }};\n"
        files[f"{folder}settings/.env"] = "VITE_A=settings-VITE_A\n"
    ignore_file = draw.choice([".dockerignore"] * 4 + ["Dockerfile.dockerignore", f"{folder}.dockerignore"])
    files[ignore_file] = "\n".join(draw.sample(_PATTERNS, draw.randint(0, 4))) + "\n"
    parts = [
        f"COPY {folder}package.json {folder}index.html ./",
        f"COPY {folder}src {draw.choice(['./src', 'src/', '/app/src'])}",
    ]
    copies = draw.choice(
        [[f"COPY {folder or '.'} ."]] * 5
        + [parts, [*parts, f"COPY {folder}.env* {folder}*.js* ./"], [*parts, f"COPY {folder}.env ./"]]
    )
    prefix = draw.choice(
        [""] * 4 + ["VITE_A=inline ", "export VITE_B=exported && ", "VITE_B=unexported; ", "VITE_A=$VITE_B "]
    )
    run = draw.choice(
        ["RUN {}npm run build"] * 3
        + ["RUN <<END\n{}npm run build\nEND", "RUN true \\\n\n  # why\n  && {}npm run build"]
    ).format(prefix)
    output = (
        "site"
        if any("outDir" in line for line in settings) and draw.random() < 0.8
        else draw.choice(["dist"] * 30 + ["build"])
    )
    lines = [draw.choice(["ARG {n}", "ARG {n}=global-{n}"]).format(n=name) for name in some(NAMES, 0.15)]
    lines += ["FROM node:22-vite AS base", "WORKDIR /app", *declarations("base", 0.25)]
    lines += ["FROM node:22-vite AS unused", "COPY missing.txt ."] * (draw.random() < 0.2)
    lines += [
        draw.choice(["FROM base AS build", "FROM node:22-vite AS build\nWORKDIR /app"]),
        *declarations("build", 0.45),
    ]
    lines += [*copies, run, *declarations("late", 0.1), "FROM scratch", f"COPY --from=build /app/{output} /"]
    files["Dockerfile"] = "\n".join(lines) + "\n"
    flags = [
        draw.choice(["--build-arg {n}", "--build-arg {n}=passed-{n}", '--build-arg {n}="${n}"']).format(n=name)
        for name in some(NAMES, 0.4)
    ]
    files[".github/workflows/deploy.yml"] = _workflow({name: f"ci-{name}" for name in some(NAMES, 0.5)}, flags)
    return files


EXPECTED = {"VITE_A": "file-value-a/x", "VITE_B": "ci-value-b/x", "VITE_C": "ci-value-c/x"}
_DEFECTS = (
    "env-ignored",
    "env-not-copied",
    "alias",
    "optional-chain",
    "no-arg",
    "arg-before-from",
    "arg-not-passed",
    "export-in-run",
    "module-not-copied",
    "module-ignored",
    "wrong-output",
    "letter-case",
    "process-env",
)


def planted(seed):
    """A pipeline whose bundle should show EXPECTED, and the one to four defects that keep it from doing so."""
    draw = random.Random(seed)
    defects = set(draw.sample(_DEFECTS, draw.randint(1, 4)))
    defects -= {"no-arg"} if "arg-before-from" in defects else set()
    folder = draw.choice(["", "web/"])
    reads = {
        "VITE_A": "meta.env?.VITE_A" if "alias" in defects else "import.meta.env.VITE_A",
        "VITE_B": "import.meta?.env?.VITE_B" if "optional-chain" in defects else "import.meta.env.VITE_B",
        "VITE_C": "process.env.VITE_C" if "process-env" in defects else "import.meta.env.VITE_C",
    }
    files = _project(folder, {name: f"`${{{read}}}/x`" for name, read in reads.items()}, apart=["VITE_B"])
    main = f"{folder}src/main.ts"
    files[main] = files[main].replace(";\n", ";\nconst meta = import.meta as any;\n", "alias" in defects)
    files[main] = files[main].replace("lib/util", "lib/Util", "letter-case" in defects)
    files[f"{folder}.env"] = "VITE_A=file-value-a\n"
    patterns = [
        "node_modules",
        *[draw.choice(["**/.env", "**/.env*", f"{folder}.env", f"{folder}.env/"])] * ("env-ignored" in defects),
    ]
    files[".dockerignore"] = (
        "\n".join(patterns + [draw.choice(["**/util.ts", f"{folder}src/lib"])] * ("module-ignored" in defects)) + "\n"
    )
    lines = ["ARG VITE_B"] * ("arg-before-from" in defects) + ["FROM node:22-vite AS build", "WORKDIR /app"]
    lines += [f"COPY {folder}package.json {folder}index.html ./"] + [f"COPY {folder}.env ./"] * (
        "env-not-copied" not in defects
    )
    lines += [f"COPY {folder}src/main.ts ./src/" if "module-not-copied" in defects else f"COPY {folder}src ./src"]
    lines += ["ARG VITE_B"] * (not defects & {"no-arg", "arg-before-from"})
    lines += ["ARG C", "RUN export VITE_C=$C" if "export-in-run" in defects else "ENV VITE_C=$C", "RUN npm run build"]
    lines += ["FROM scratch", f"COPY --from=build /app/{'build' if 'wrong-output' in defects else 'dist'} /"]
    files["Dockerfile"] = "\n".join(lines) + "\n"
    flags = ["--build-arg C"] + ["--build-arg VITE_B"] * ("arg-not-passed" not in defects)
    files[".github/workflows/deploy.yml"] = _workflow({"VITE_B": "ci-value-b", "C": "ci-value-c"}, flags)
    ending = draw.choice(["\n", "\n", "\r\n"])
    return {path: text.replace("\n", ending) for path, text in files.items()}, defects
