"""Checks that Node's version suits a project's tools."""

from __future__ import annotations

from pathway import rules
from pathway.engine import system
from pathway.engine.call import Call
from pathway.languages import builds
from pathway.languages.javascript.packages.manifest import Package
from pathway.model.location import Location
from pathway.model.need import Kind
from pathway.model.trail import Loss


def need_node_for(call: Call, tool: str, major: int, asked_at: Location) -> None:
    if oldest := rules.load("javascript")["oldest_node"].get(tool, {}).get(str(major)):
        system.need_toolchain(call, "node", (int(oldest),), asked_at, f"{tool} {major}")


def need_node(call: Call, package: Package, tool: str) -> None:
    table, node = rules.load("javascript"), system.toolchain(call, "node")
    is_known = tool in (*table["oldest_node"], *table["needs_md4"])
    if node is None or not is_known or not (majors := package.major_versions(tool)):
        return
    at = package.locate("ependencies", tool)
    need_node_for(call, tool, min(majors), at)
    given = call.env.get("NODE_OPTIONS")
    allows_md4 = given.doubt or "legacy-provider" in " ".join([*call.words, given.text])
    if max(majors) <= table["needs_md4"].get(tool, 0) and node.version >= (17,) and not allows_md4:
        defect = f"{tool} {max(majors)} stops with ERR_OSSL_EVP_UNSUPPORTED on {node.source}"
        remedy = f"set NODE_OPTIONS=--openssl-legacy-provider for the build, or upgrade {tool}"
        call.site.broken(tool, Kind.PROGRAM, Loss("toolchain-too-new", node.location, defect, remedy), fatal=True)


def need_engines(call: Call, package: Package) -> None:
    """Only the lowest version that any alternative of the range allows is looked at."""
    if oldest := builds.oldest_allowed(package.table("engines").get("node", ""))[:1]:
        system.need_toolchain(call, "node", oldest, package.locate("engines", "node"), "the engines field")
