"""Healthy projects of any size, in which each service calls the next ones."""

_APP = {
    "Dockerfile": 'FROM node:22-slim\nWORKDIR /app\nCOPY . .\nCMD ["node", "server.js"]\n',
    "server.js": 'if (!process.env.NEXT_URL) throw new Error();\nrequire("http").createServer().listen(3000);\n',
}

_SERVICE = """\
  {name}:
    build: .
    ports: ["{port}:3000"]
    environment:
      NEXT_URL: http://{next}:3000
      OTHER_URL: http://{other}:3000
      OUTSIDE_URL: http://elsewhere:9000
"""

_DEPLOYMENT = """\
---
apiVersion: v1
kind: ConfigMap
metadata: {{name: {name}}}
data: {{OTHER_URL: "http://{other}", OUTSIDE_URL: "http://elsewhere:9000"}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{name: {name}}}
spec:
  selector:
    matchLabels: {{team: shop, app: {name}}}
  template:
    metadata:
      labels: {{team: shop, app: {name}}}
    spec:
      containers:
        - name: app
          image: registry.example/app:1
          ports: [{{containerPort: 3000}}]
          env: [{{name: NEXT_URL, value: "http://{next}"}}]
          envFrom: [{{configMapRef: {{name: {name}}}}}]
---
apiVersion: v1
kind: Service
metadata: {{name: {name}}}
spec:
  selector: {{team: shop, app: {name}}}
  ports: [{{port: 80, targetPort: 3000}}]
"""


def _repeated(template, count):
    return "".join(
        template.format(name=f"s{n}", next=f"s{(n + 1) % count}", other=f"s{(n + 2) % count}", port=10000 + n)
        for n in range(count)
    )


def compose_services(count):
    return _APP | {"compose.yaml": "services:\n" + _repeated(_SERVICE, count)}


def deployments(count):
    script = "#!/bin/sh\ndocker build --push -t registry.example/app:1 .\nkubectl apply -f k8s.yaml\n"
    return _APP | {"k8s.yaml": _repeated(_DEPLOYMENT, count), "deploy.sh": script}
