"""Kustomize's two kinds of patch, and the targets that choose their resources."""

from __future__ import annotations

import re

from pathway.formats.document import Node


class NoSuchPath(Exception):
    pass


def merged(base: Node, patch: Node) -> Node:
    """A strategic merge. Items are matched by their key, and the patch's come first, as Kustomize has them."""
    if patch["$patch"].text == "replace":
        return patch.holding({key: node for key, node in patch.mapping.items() if key != "$patch"})
    if base.mapping and isinstance(patch.value, dict):
        fields = base.mapping | {key: merged(base[key], node) for key, node in patch.mapping.items()}
        return base.holding({key: node for key, node in fields.items() if node or key not in patch})
    if isinstance(patch.value, list) and isinstance(base.value, list):
        for key in ("mountPath", "containerPort", "port", "name"):
            if all(key in item for item in (*base, *patch)):
                old = {item[key].text: item for item in base}
                new = {item[key].text: merged(old.get(item[key].text, item), item) for item in patch}
                items = [*new.values(), *(item for name, item in old.items() if name not in new)]
                return base.holding([item for item in items if item["$patch"].text != "delete"])
    return patch


def _steps(pointer: Node) -> list[str]:
    return [step.replace("~1", "/").replace("~0", "~") for step in pointer.text.split("/")[1:]]


def _changed(node: Node, steps: list[str], operation: str, value: Node) -> Node:
    if not steps:
        return value
    step, rest = steps[0], steps[1:]
    if isinstance(node.value, list):
        items, inserts = list(node), operation == "add" and not rest
        last = len(items) if inserts else len(items) - 1
        index = int(step) if step.isdecimal() else last if step == "-" else -1
        if not 0 <= index <= last:
            raise NoSuchPath
        if inserts:
            items.insert(index, value)
        elif operation == "remove" and not rest:
            del items[index]
        else:
            items[index] = _changed(items[index], rest, operation, value)
        return node.holding(items)
    if not isinstance(node.value, dict) or (step not in node and (rest or operation == "remove")):
        raise NoSuchPath
    if operation == "remove" and not rest:
        return node.holding({key: child for key, child in node.mapping.items() if key != step})
    return node.holding(node.mapping | {step: _changed(node[step], rest, operation, value)})


def operated(resource: Node, operation: Node) -> Node | None:
    """After one operation of a JSON patch; None where it is not followed."""
    verb = operation["op"].text
    if verb in ("add", "replace", "remove"):
        return _changed(resource, _steps(operation["path"]), verb, operation["value"])
    return resource if verb == "test" else None


def is_target(target: Node, resource: Node, names: list[str]) -> bool | None:
    """None where the target is written in a way that is not followed."""
    wanted = {"kind": [resource["kind"].text], "name": names}
    if "/" in (version := resource["apiVersion"].text):
        wanted["group"] = [version.partition("/")[0]]
    for key, texts in wanted.items():
        if not re.fullmatch(r"[\w.|()-]*(\.\*[\w.|()-]*){0,2}", pattern := target[key].text):
            return None
        try:
            if pattern and not any(re.fullmatch(pattern, text) for text in texts):
                return False
        except re.error:
            return None
    for key, table in (("labelSelector", "labels"), ("annotationSelector", "annotations")):
        for term in filter(None, target[key].text.split(",")):
            if not (pair := re.fullmatch(r"\s*([\w./-]+)==?([\w.-]+)\s*", term)):
                return None
            if resource["metadata"][table][pair[1]].text != pair[2]:
                return False
    return target["namespace"].text in ("", resource["metadata"]["namespace"].text) or None
