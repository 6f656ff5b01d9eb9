"""The context that kubectl and Helm would choose. The Python client merges their files by other rules."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any, NamedTuple

from pathway.formats import document
from pathway.formats.document import Node
from pathway.model.errors import PathwayError

Json = dict[str, Any]
_KINDS = ("context", "cluster", "user")
_PATHS = ("certificate-authority", "client-certificate", "client-key", "tokenFile")


class Choice(NamedTuple):
    context: str
    namespace: str  # empty where the context names none
    cluster: Json
    user: Json

    def as_config(self) -> Json:
        """A kubeconfig that leaves nothing to choose."""
        entries = {"context": {"cluster": "chosen", "user": "chosen"}, "cluster": self.cluster, "user": self.user}
        return {"current-context": "chosen"} | {
            f"{kind}s": [{"name": "chosen", kind: entry}] for kind, entry in entries.items()
        }


def files() -> list[Path]:
    named = os.environ.get("KUBECONFIG") or os.path.expanduser("~/.kube/config")
    return [Path(name).absolute() for name in named.split(os.pathsep) if name]


def _unusable(reason: str) -> PathwayError:
    return PathwayError(f"No Kubernetes cluster is configured ({reason}). Set KUBECONFIG, or --context.")


def _read(file: Path) -> Node:
    try:
        return document.parse(file.read_text(encoding="utf-8-sig"), str(file))
    except UnicodeDecodeError as error:
        raise _unusable(f"{file} is not saved as UTF-8") from error
    except OSError as error:
        raise _unusable(f"{file}: {error.strerror}") from error


def _entries(root: Node, kind: str, file: Path) -> dict[str, Json]:
    """A path in an entry starts at the file that holds the entry."""
    found: dict[str, Json] = {}
    for item in root[f"{kind}s"]:
        name, written = item["name"].text, item[kind]
        if name in found:
            raise _unusable(f"{item.location} repeats the {kind} {name}")
        entry = found[name] = {key: node.plain() for key, node in written.mapping.items() if node.value}
        entry |= {key: str(file.parent / written[key].text) for key in _PATHS if key in entry}
        if os.sep in (command := written["exec"]["command"].text):
            entry["exec"]["command"] = str(file.parent / command)
    return found


def choose(context: str = "", *, needs_context: bool = True) -> Choice:
    """The first file to set the current context, or to define a name, wins. Missing files are passed over."""
    merged: dict[str, dict[str, Json]] = {kind: {} for kind in _KINDS}
    for file in filter(os.path.exists, files()):
        root = _read(file)
        context = context or root["current-context"].text
        for kind in _KINDS:
            merged[kind] = _entries(root, kind, file) | merged[kind]

    def named(kind: str, name: object) -> Json:
        if name and str(name) not in merged[kind]:
            raise _unusable(f"there is no {kind} {name}")
        return merged[kind][str(name)] if name else {}

    chosen = named("context", context)
    cluster, user = (named(kind, chosen.get(kind)) for kind in ("cluster", "user"))
    if needs_context and "server" not in cluster:
        raise _unusable(f"the context {context} names no server" if context else "no context is current")
    return Choice(context, str(chosen.get("namespace", "")), cluster, user)
