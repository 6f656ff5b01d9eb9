"""What Helm says of a release: what an upgrade would apply, and which revision to go back to."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable
from typing import NamedTuple

from pathway.deploy.target import Json
from pathway.formats.document import Node
from pathway.stages.runtime.kubernetes import pod_template

_UNKNOWN_KIND = re.compile(r'no matches for kind "(\w+)" in version "([^"/]+)/')
_HAS_FAILED = re.compile(r'(Release|Upgrade|Rollback) "[^"]*" failed')


class Rendering(NamedTuple):
    resources: list[Node]
    hooks: list[Node]  # those that this install or upgrade runs
    is_server_side: bool = False
    doubt: str = ""  # why Helm's own dry run could not be had

    @classmethod
    def of(cls, documents: Iterable[Node], action: str, *, is_server_side: bool = False, doubt: str = "") -> Rendering:
        found = [(each, _listed(each, "helm.sh/hook")) for each in documents if each]
        hooks = [each for each, events in found if events & {f"pre-{action}", f"post-{action}"}]
        return cls([each for each, events in found if not events], hooks, is_server_side, doubt)

    def made(self) -> set[tuple[str, str]]:
        """The kind and the name of everything that is there afterwards."""
        staying = (each for each in self.hooks if "hook-succeeded" not in _listed(each, "helm.sh/hook-delete-policy"))
        return {(each["kind"].text, each["metadata"]["name"].text) for each in (*self.resources, *staying)}

    def may_make(self, name: str) -> bool:
        """Whether an operator's resource names it, or a hook's program is told of it."""
        told = [each for each in (*self.resources, *self.hooks) if "." in each["apiVersion"].text]
        for template in filter(None, map(pod_template, self.hooks)):
            for container in (*template["spec"]["initContainers"], *template["spec"]["containers"]):
                told += [container["command"], container["args"], *(entry["value"] for entry in container["env"])]
        return bool(re.search(rf"(?<![\w.-]){re.escape(name)}(?![\w.-])", json.dumps([each.plain() for each in told])))


def _listed(resource: Node, annotation: str) -> set[str]:
    return set(resource["metadata"]["annotations"][annotation].text.lower().replace(",", " ").split())


def lacks_only(refusal: str, definitions: Iterable[Node]) -> bool:
    """Whether Helm refuses just for kinds that these CustomResourceDefinitions would bring."""
    unknown = set(_UNKNOWN_KIND.findall(refusal))
    own = {(each["spec"]["names"]["kind"].text, each["spec"]["group"].text) for each in definitions}
    return bool(unknown) and unknown <= own


def last_good(history: list[Json]) -> int:
    """Of `helm history`, where none is deployed. A failed rollback marks even a failed revision as superseded."""
    ended = [each for each in history if not each["status"].startswith("pending")]
    good = [each for each in ended if each["status"] == "superseded" and not _HAS_FAILED.match(each["description"])]
    return int((good or ended or history)[-1]["revision"])
