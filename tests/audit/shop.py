"""A project with two environments, deployed in several ways."""

SERVICE = """services:
  api:
    build: .
    environment:
      DATABASE_URL: ${DATABASE_URL}
      SESSION_KEY: ${SESSION_KEY}
"""
CACHE = "  cache:\n    image: redis:7\n"
SETTINGS = 'import os\n\nDATABASE_URL = os.environ["DATABASE_URL"]\nSESSION_KEY = os.environ["SESSION_KEY"]\n'
STAGING, PRODUCTION = ".github/workflows/deploy-staging.yml", ".github/workflows/deploy-production.yml"


def deploy(environment):
    return f"""name: Deploy {environment}
on: push
jobs:
  deploy:
    runs-on: ubuntu-latest
    environment: {environment}
    steps:
      - uses: actions/checkout@v4
      - run: docker build --push -t example.com/shop/api-{environment} .
      - uses: appleboy/ssh-action@v1
        with:
          script: |
            echo "DATABASE_URL=${{{{ secrets.DATABASE_URL }}}}" > .env
            echo "SESSION_KEY=${{{{ secrets.SESSION_KEY }}}}" >> .env
            docker compose exec cache redis-cli ping
            sh ops/migrate.sh
"""


SHOP = {
    "Dockerfile": 'FROM python:3.12-slim\nWORKDIR /app\nCOPY . .\nCMD ["python", "-m", "shop.main"]\n',
    "shop/__init__.py": "",
    "shop/main.py": 'import os\n\nfrom shop import settings\n\nprint(os.getenv("LOG_LEVEL", "info"))\n',
    "shop/settings.py": SETTINGS,
    "shop/jobs.py": "from shop import settings\n",
    "ops/migrate.sh": "true\n",
    "ops/supervisord.conf": "[program:jobs]\ncommand=python -m shop.jobs\n",
    "compose.yaml": SERVICE + CACHE,
    ".env.example": "DATABASE_URL=postgres://made-up.example.com/shop\nSESSION_KEY=\n",
    ".gitignore": ".env\n",
    STAGING: deploy("staging"),
    PRODUCTION: deploy("production"),
    "infra/main.tf": 'variable "size" {}\n',
    "infra/staging.tfvars": 'size = "tiny-one"\n',
    "infra/production.tfvars": 'size = "huge-one"\n',
}
