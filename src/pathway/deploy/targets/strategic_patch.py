"""The patch with which a client-side apply takes a workload from one manifest to the next.

See https://kubernetes.io/docs/tasks/manage-kubernetes-objects/update-api-object-kubectl-patch/
"""

from __future__ import annotations

from typing import Any

from pathway.deploy.target import Json

_NAMED = ("containers", "initContainers", "env", "volumes", "imagePullSecrets", "resourceClaims", "schedulingGates")
# The lists that are merged item by item, and what tells their items apart. Any other list is replaced.
_MERGE_KEYS = dict.fromkeys(_NAMED, "name") | {
    "ports": "containerPort",
    "volumeMounts": "mountPath",
    "volumeDevices": "devicePath",
    "hostAliases": "ip",
    "topologySpreadConstraints": "topologyKey",
}


def between(old: Json, new: Json, field: str = "") -> Json:
    """It sets what the new one has, removes what only the old one had, and leaves the rest to its owners."""
    patch: Json = dict.fromkeys(old.keys() - new.keys())
    for key, value in new.items():
        before = old.get(key)
        if isinstance(value, dict):
            patch[key] = between(before if isinstance(before, dict) else {}, value, key)
        elif key not in _MERGE_KEYS or not (_is_keyed(value, key) and _is_keyed(before, key)):
            patch[key] = value
        elif value != before:  # sent again, one port for both TCP and UDP would be merged into itself
            patch[key] = _items(before or [], value, key)
    if field in ("strategy", "volumes") and new:  # each holds one of several alternatives
        patch["$retainKeys"] = sorted(key for key, value in new.items() if value is not None)
    return patch


def _is_keyed(items: Any, field: str) -> bool:
    return isinstance(items, list) and all(isinstance(item, dict) and _MERGE_KEYS[field] in item for item in items)


def _items(old: list[Json], new: list[Json], field: str) -> list[Json]:
    key = _MERGE_KEYS[field]
    before, kept = {item[key]: item for item in old}, {item[key] for item in new}
    changed = [between(before[item[key]], item, field) if item[key] in before else item for item in new]
    return [*changed, *({key: name, "$patch": "delete"} for name in before if name not in kept)]
