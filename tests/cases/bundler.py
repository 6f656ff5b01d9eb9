"""What a bundler loses."""

from tests.cases.parts import ENV, FIX, FROM_FILE, NEXT, PUBLISH, URL, Break
from tests.projects import READ, SHIPPED, VITE, WORKFLOW, dockerfile, manifest, workflow

BROKEN = {
    "dist against build": Break(
        files=FROM_FILE | {"Dockerfile": dockerfile(output="build")},
        rule="output-elsewhere",
        at="Dockerfile",
        repair=FIX,
    ),
    "no standalone output": Break(
        files=NEXT | {"next.config.js": "module.exports = {};\n"},
        rule="output-elsewhere",
        at="next.config.js",
        repair=NEXT,
    ),
    "process.env in a Vue file": Break(
        files=FROM_FILE
        | {
            "src/main.ts": 'import "./A.vue";\n',
            "src/A.vue": f"<template/>\n<script setup>\nfetch(process.env.{URL});\n</script>\n",
        },
        rule="wrong-env-object",
        at="src/A.vue",
        repair=FIX,
    ),
    "no prefix": Break(
        files=FROM_FILE | {".env": "API_URL=x\n", "src/main.ts": READ.replace("VITE_", "")},
        rule="missing-prefix",
        at="src/main.ts",
        repair=FIX,
    ),
    "destructured in Next.js": Break(
        files=NEXT
        | {"app/page.jsx": '"use client";\nconst { NEXT_PUBLIC_URL: url = "/" } = process.env;\nfetch(url);\n'},
        rule="read-not-inlined",
        at="app/page.jsx",
        repair=FIX,
        is_suspect=True,
    ),
    "development mode only": Break(
        files=FROM_FILE | {".env": None, ".env.development": ENV},
        rule="wrong-mode",
        at=".env.development",
        repair={".env.production": ENV},
    ),
    "webpack": Break(
        files={
            WORKFLOW: workflow("- run: A_URL=x npm run build", PUBLISH),
            "package.json": manifest("webpack"),
            "src/index.js": "fetch(process.env.A_URL);\n",
        },
        rule="not-defined-for-bundle",
        at="src/index.js",
        repair={
            "webpack.config.js": 'module.exports = { plugins: [new DefinePlugin({ "process.env.A_URL": "1" })] };\n'
        },
    ),
    "a committed .env.local": Break(
        files=FROM_FILE | {".env.local": f"{URL}=http://localhost:3000\n"},
        rule="local-file-wins",
        at=".env.local",
        repair={".dockerignore": ".env.local\n"},
    ),
    "a helper that throws": Break(
        files=VITE
        | {
            "Dockerfile": dockerfile(),
            "src/main.ts": "import { must } from './must';\nmust(import.meta.env.VITE_KEY);\n",
            "src/must.ts": "export const must = (v) => { if (!v) throw new Error(); return v; };\n",
        },
        rule="arg-not-declared",
        at="Dockerfile",
        repair=FIX,
    ),
    "a configuration that throws": Break(
        files=SHIPPED
        | {"vite.config.js": "if (!process.env.SITE) throw new Error();\nexport default {};\n", WORKFLOW: None},
        rule="arg-not-declared",
        at="Dockerfile",
        repair=FIX,
    ),
    "a start script that only prints it": Break(
        files=VITE
        | {
            "start.sh": "#!/bin/sh\necho $VITE_API_URL\nexec nginx\n",
            "Dockerfile": dockerfile() + 'COPY start.sh /\nCMD ["/start.sh"]\n',
        },
        rule="arg-not-declared",
        at="Dockerfile",
        repair=FIX,
    ),
}
