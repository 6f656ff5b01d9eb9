"""A health check against the address that the server binds."""

from tests.cases.parts import NEXT
from tests.support import breaks, commit


def test_a_standalone_next_server_binds_the_containers_name(tmp_path):
    dockerfile = (
        "FROM node:22 AS build\nWORKDIR /app\nCOPY . .\nRUN npm install && npm run build\nFROM node:22\n"
        "COPY --from=build /app/.next/standalone ./\nCOPY --from=build /app/.next/static ./.next/static\n"
        '%sHEALTHCHECK CMD curl -f http://localhost:3000/\nCMD ["node", "server.js"]\n'
    )
    files = {name: text for name, text in NEXT.items() if not name.startswith(".github")}
    found = breaks(commit(tmp_path / "shop", files | {"Dockerfile": dockerfile % ""}))
    assert found == {("listens-on-host-name", "Dockerfile", "HOSTNAME")}
    assert not breaks(commit(tmp_path / "shop", {"Dockerfile": dockerfile % "ENV HOSTNAME=0.0.0.0\n"}))
