"""A small project for each format that is read. Its break shows only if the file is read, and @@ stands for a value."""

from typing import NamedTuple

from tests.projects import LISTEN, NEEDS_DATABASE, NODE_IMAGE, SERVER, VITE, WORKFLOW, deployment, workflow


class Sample(NamedTuple):
    path: str
    text: str
    beside: dict

    def files(self, value="zq7marker"):
        files = self.beside | {self.path: self.text}
        return {path: text.replace("@@", value) for path, text in files.items()}


IMAGE = "registry.example.com/web:1"
BUILD = f"docker build -t {IMAGE} --push ."
BUILT = SERVER | {WORKFLOW: workflow(f"- run: {BUILD}")}
GONE = "docker build -f Gone ."
COMPOSE = "services:\n  web:\n    build: .\n    ports: ['80:8080']\n"
PROBE = "readinessProbe: {tcpSocket: {port: 8080}}\n"
ECS = '{"name": "web", "image": "IMAGE", "portMappings": [{"containerPort": 8080}], ENV}'.replace("IMAGE", IMAGE)


def chart(flags=""):
    return SERVER | {
        WORKFLOW: workflow(f"- run: {BUILD}", f"- run: helm upgrade --install web chart {flags}"),
        "chart/Chart.yaml": "apiVersion: v2\nname: web\nversion: 1.0.0\n",
        "chart/values.yaml": "port: 8080\na: {b: c}\n",
        "chart/templates/web.yaml": deployment(
            PROBE.replace("8080", "{{ .Values.port }} ") + "args: [node, server.js, {{ .Values.a.b | quote }}]\n"
        ),
    }


def proxy(image, mount):
    return SERVER | {
        "compose.yaml": f"services:\n  api: {{build: .}}\n  proxy: {{image: {image}, volumes: [{mount}]}}\n"
    }


def terraform(value, more=""):
    container = ECS.replace("ENV", f'"environment": [{{"name": "A", "value": {value}}}]')
    task = f'resource "aws_ecs_task_definition" "web" {{\n  container_definitions = jsonencode([{container}])\n}}\n'
    return task + more


SPRING = {
    "Dockerfile": "FROM maven:3.9-eclipse-temurin-21\nCOPY . .\nRUN mvn package\nCMD java -jar target/a-1.jar\n",
    "compose.yaml": COMPOSE,
    "pom.xml": """<project>
<parent><groupId>org.springframework.boot</groupId><artifactId>spring-boot-starter-parent</artifactId>
<version>3.4.1</version></parent><artifactId>a</artifactId><version>1</version>
<dependencies><dependency><artifactId>spring-boot-starter-web</artifactId></dependency></dependencies>
<build><plugins><plugin><artifactId>spring-boot-maven-plugin</artifactId></plugin></plugins></build>
</project>
""",
    "src/main/java/A.java": "@SpringBootApplication class A { public static void main(String[] a) {} }\n",
}
DOTNET = {
    "Dockerfile": "FROM mcr.microsoft.com/dotnet/sdk:8.0\nWORKDIR /src\nCOPY . .\nRUN dotnet publish -o /out\n"
    "CMD dotnet /out/A.dll\n",
    "compose.yaml": "services: {web: {build: .}}\n",
    "A.csproj": '<Project Sdk="Microsoft.NET.Sdk.Web">\n'
    "<PropertyGroup><TargetFramework>net8.0</TargetFramework></PropertyGroup>\n</Project>\n",
    "Program.cs": "var builder = WebApplication.CreateBuilder(args);\n"
    'var a = builder.Configuration["Pay:Id"] ?? throw new Exception();\n'
    'var b = builder.Configuration["Pay:Url"] ?? throw new Exception();\nbuilder.Build().Run();\n',
}
PROPERTIES = "src/main/resources/application.properties"
NGINX = proxy("nginx:1.27", "./nginx.conf:/etc/nginx/conf.d/default.conf")

SAMPLES = {
    "dotenv": Sample(
        "app.env",
        'DATABASE_ULR="@@"\n',
        SERVER | {"server.js": NEEDS_DATABASE, "compose.yaml": "services: {web: {build: ., env_file: app.env}}\n"},
    ),
    "Dockerfile": Sample("Dockerfile", NODE_IMAGE + 'ENV A="@@"\nCOPY gone /\n', {"server.js": LISTEN}),
    "Compose": Sample("compose.yaml", COMPOSE + "    environment:\n      - A=@@\n", SERVER),
    "Compose by its content": Sample("stack.yml", COMPOSE + '    environment: {A: "${B:-@@}"}\n', SERVER),
    "Kubernetes": Sample("k8s/web.yaml", deployment(PROBE + 'env: [{name: A, value: "@@"}]\n'), BUILT),
    "a Secret": Sample(
        "k8s/web.yaml",
        deployment(PROBE, "---\napiVersion: v1\nkind: Secret\nmetadata: {name: a}\nstringData: {b: '@@'}\n"),
        BUILT,
    ),
    "Helm values": Sample("chart/values.yaml", 'port: 8080\na: {b: "@@"}\n', chart()),
    "Helm -f": Sample("live.yaml", 'port: 8081\na: {b: "@@"}\n', chart("-f live.yaml")),
    "Helm --set": Sample(WORKFLOW, chart("--set a.b=@@")[WORKFLOW], chart()),
    "Kustomize": Sample(
        "k8s/kustomization.yaml",
        'resources: [web.yaml]\nconfigMapGenerator: [{name: a, literals: ["A=@@"]}]\n',
        BUILT | {"k8s/web.yaml": deployment(PROBE)},
    ),
    "Terraform": Sample("main.tf", terraform("var.a", 'variable "a" {\n  default = "@@"\n}\n'), BUILT),
    "tfvars": Sample(
        "terraform.tfvars",
        'port = 8080\na = "@@"\n',
        BUILT | {"main.tf": terraform("var.a", 'variable "a" {}\nvariable "port" {}\n').replace("8080", "var.port")},
    ),
    "ECS": Sample(
        "task.json",
        '{"family": "web", "containerDefinitions": [ALL]}\n'.replace(
            "ALL", ECS.replace("ENV", '"environment": [{"name": "A", "value": "@@"}]')
        ),
        BUILT,
    ),
    "fly.toml": Sample("fly.toml", 'app = "web"\n[http_service]\ninternal_port = 8080\n[env]\nA = "@@"\n', SERVER),
    "Render": Sample(
        "render.yaml",
        "services:\n  - {type: web, name: web, runtime: docker, dockerfilePath: Gone,\n"
        '     envVars: [{key: A, value: "@@"}]}\n',
        SERVER,
    ),
    "Netlify": Sample("netlify.toml", '[build]\ncommand = "npm run gone"\n[build.environment]\nA = "@@"\n', VITE),
    "Vercel": Sample("vercel.json", '{"buildCommand": "npm run gone", "env": {"A": "@@"}}\n', VITE),
    "Railway": Sample("railway.json", '{"deploy": {"startCommand": "A=@@ node gone.js"}}\n', SERVER),
    "Procfile": Sample("Procfile", "web: A=@@ node gone.js\n", {"package.json": "{}\n", "app.json": "{}\n"}),
    "GitHub Actions": Sample(WORKFLOW, workflow(f"- run: {GONE}", top='env: {A: "@@"}\n'), SERVER),
    "GitLab CI": Sample(".gitlab-ci.yml", f'build:\n  script: [{GONE}]\n  variables: {{A: "@@"}}\n', SERVER),
    "CircleCI": Sample(
        ".circleci/config.yml",
        f"version: 2.1\njobs:\n  build:\n    machine: true\n    steps: [checkout, run: {GONE}]\n"
        '    environment: {A: "@@"}\n',
        SERVER,
    ),
    "Azure Pipelines": Sample("azure-pipelines.yml", f'steps:\n  - script: {GONE}\nvariables: {{A: "@@"}}\n', SERVER),
    "Cloud Build": Sample(
        "cloudbuild.yaml",
        'steps:\n  - {name: gcr.io/cloud-builders/docker, args: [build, -f, Gone, .], env: ["A=@@"]}\n',
        SERVER,
    ),
    "CodeBuild": Sample(
        "buildspec.yml",
        f'version: 0.2\nphases: {{build: {{commands: [{GONE}]}}}}\nenv: {{variables: {{A: "@@"}}}}\n',
        SERVER,
    ),
    "bake": Sample(
        "docker-bake.hcl",
        'target "default" {\n  dockerfile = "Gone"\n  args = { A = "@@" }\n}\n',
        SERVER | {WORKFLOW: workflow("- run: docker buildx bake --push")},
    ),
    "Makefile": Sample("Makefile", f"A ?= @@\nall:\n\t{GONE}\n", SERVER | {WORKFLOW: workflow("- run: make")}),
    "package.json": Sample(
        "package.json",
        '{"scripts": {"start": "node gone.js --password @@"}}\n',
        {"Dockerfile": "FROM node:22\nCOPY . .\nCMD npm start\n"},
    ),
    "properties": Sample(PROPERTIES, "pay.id=@@\nserver.port=8081\n", SPRING),
    "Spring YAML": Sample("src/main/resources/application.yml", 'server: {port: 8081}\npay: {id: "@@"}\n', SPRING),
    "pom.xml": Sample("pom.xml", SPRING["pom.xml"], SPRING | {PROPERTIES: "server.port=8081\npay.id @@\n"}),
    "appsettings": Sample("appsettings.json", '{"Pay": {"Id": "@@"}}\n', DOTNET),
    "nginx": Sample("nginx.conf", "server {\n  location / {\n    proxy_pass http://apii:3000;\n  }\n}\n", NGINX),
    "Caddyfile": Sample(
        "Caddyfile", ":80 {\n  reverse_proxy api:3001\n}\n", proxy("caddy:2", "./Caddyfile:/etc/caddy/Caddyfile")
    ),
}
