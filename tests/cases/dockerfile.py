"""The build context and the Dockerfile."""

from tests.cases.parts import FIX, FROM_FILE, NEXT, PYTHON, STANDALONE, URL, Break
from tests.projects import NODE_IMAGE, PUSH, SERVER, SHIPPED, VITE, WORKFLOW, dockerfile, manifest, workflow

BROKEN = {
    "ignored env file": Break(
        files=FROM_FILE | {".dockerignore": "**/.*\n"},
        rule="context-excludes-file",
        at=".dockerignore",
        repair=FIX,
    ),
    "the Dockerfile's own ignore file": Break(
        files=FROM_FILE | {"Dockerfile.dockerignore": ".env/\n"},
        rule="context-excludes-file",
        at="Dockerfile.dockerignore",
        repair=FIX,
    ),
    "gcloudignore": Break(
        files=FROM_FILE
        | {".gcloudignore": ".env\n", WORKFLOW: workflow("- run: gcloud builds submit --tag gcr.io/p/web")},
        rule="context-excludes-file",
        at=".gcloudignore",
        repair={".gcloudignore": "x\n"},
    ),
    "ARG after its use": Break(
        files=SHIPPED | {"Dockerfile": dockerfile() + f"ARG {URL}\n"},
        rule="arg-not-declared",
        at="Dockerfile",
        repair=FIX,
    ),
    "fallback to loopback": Break(
        files=VITE
        | {"src/main.ts": f'fetch(import.meta.env.{URL} || "http://localhost:3000");\n', "Dockerfile": dockerfile()},
        rule="arg-not-declared",
        at="Dockerfile",
        repair=FIX,
    ),
    "standalone without its static files": Break(
        files=NEXT | {"Dockerfile": STANDALONE},
        rule="file-not-copied",
        at="Dockerfile",
        repair={"Dockerfile": STANDALONE + "COPY --from=b /app/.next/static .next/static\n"},
    ),
    "compiled import": Break(
        files={
            "package.json": manifest("tsc"),
            "tsconfig.json": '{"compilerOptions": {"outDir": "dist"}} // why',
            "src/a.ts": 'import { f } from "../shared/f.js";\nf();\n',
            "shared/f.js": "",
            "Dockerfile": (
                "FROM node AS b\nWORKDIR /app\nCOPY . .\nRUN npm run build\nFROM node\nWORKDIR /app\n"
                'COPY --from=b /app/dist ./dist\nCMD ["node", "dist/a.js"]\n'
            ),
        },
        rule="file-not-copied",
        at="Dockerfile",
        repair=FIX,
    ),
    "no such entrypoint": Break(
        files=SERVER | {"Dockerfile": NODE_IMAGE.replace("server", "index")},
        rule="file-missing",
        at="Dockerfile",
        repair=SERVER,
    ),
    "outside the context": Break(
        files={
            "api/Dockerfile": "FROM alpine\nCOPY ../lib /lib\n",
            "lib/a": "",
            "compose.yaml": "services: {a: {build: api}}\n",
        },
        rule="source-outside-context",
        at="api/Dockerfile",
        repair={"api/lib/a": ""},
    ),
    "spilled package": Break(
        files={"app/__main__.py": "", "Dockerfile": PYTHON % ("app .", '"-m", "app"')},
        rule="package-spilled",
        at="Dockerfile",
        repair={"Dockerfile": PYTHON % ("app app", '"-m", "app"')},
    ),
    "exec form": Break(
        files=SERVER | {"Dockerfile": NODE_IMAGE.replace('"]', '","$PORT"]')},
        rule="exec-form-variable",
        at="Dockerfile",
        repair=FIX,
    ),
    "a folder that no unknown command makes": Break(
        files=SERVER
        | {"Dockerfile": NODE_IMAGE + "COPY assets/ assets/\n"}
        | {WORKFLOW: workflow("- run: ant hello", PUSH.format(""))},
        rule="file-missing",
        at="Dockerfile",
        repair={"assets/a.svg": "<svg/>"},
        is_suspect=True,
    ),
    "a misspelt stage": Break(
        files=SHIPPED | {"Dockerfile": dockerfile("ARG VITE_API_URL").replace("=build ", "=builder ")},
        rule="stage-missing",
        at="Dockerfile",
        repair=FIX,
    ),
    "an install before any COPY": Break(
        files=SERVER
        | {"package.json": "{}"}
        | {"Dockerfile": "FROM node:22\nWORKDIR /app\nRUN npm install\nCOPY . .\n"},
        rule="file-not-copied",
        at="Dockerfile",
        repair=FIX,
    ),
    "a start command that names no file": Break(
        files=SERVER | {"Dockerfile": NODE_IMAGE.replace("server.js", "sever.js")},
        rule="file-missing",
        at="Dockerfile",
        repair=FIX,
    ),
}
