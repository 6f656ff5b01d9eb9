"""The names of a GitLab project's variables. Its REST API would send their values too, so GraphQL is asked."""

from __future__ import annotations

import os
from collections.abc import Iterator
from fnmatch import fnmatchcase
from functools import partial
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import requests

from pathway.engine.outside import DEFAULT_BRANCH, OTHER_REFS, Kept
from pathway.model.value import is_known
from pathway.remote.answers import INTERVAL, MOST_PAGES, Answer, listing, looked_up
from pathway.remote.errors import Rejected, Transient, patiently

_LIST = "list: FIELD(first: 100, after: $after) { nodes { NODE } pageInfo { hasNextPage endCursor } }"
_OF_PROJECT = "query($project: ID!, $after: String) { project(fullPath: $project) { repository { rootRef } LIST } }"
_OF_INSTANCE = "query($after: String) { LIST }"
_MAINTAINER = "a token with the read_api scope, and the Maintainer role"


def _query(frame: str, field: str, node: str) -> str:
    return frame.replace("LIST", _LIST).replace("FIELD", field).replace("NODE", node)


class _Place(NamedTuple):
    name: str
    query: str
    permission: str = _MAINTAINER


_PROJECT = _Place("the project's variables", _query(_OF_PROJECT, "ciVariables", "key protected environmentScope"))
_GROUPS = _Place("its groups'", _query(_OF_PROJECT, "inheritedCiVariables", "key protected environmentScope"))
_INSTANCE = _Place("the instance's", _query(_OF_INSTANCE, "ciVariables", "key protected"), "an administrator's token")
_BRANCH_RULES = _query(_OF_PROJECT, "branchRules", "name isProtected")


def server() -> str:
    host = os.environ.get("GITLAB_HOST") or os.environ.get("CI_SERVER_URL") or "gitlab.com"
    return (host if "://" in host else f"https://{host}").rstrip("/")


class Names:
    def __init__(self, project: str) -> None:
        self.project, self.token = project, os.environ.get("GITLAB_TOKEN", "")
        self._nodes: dict[str, list[Any] | Rejected] = {}
        self._default_branch = ""
        # Nobody can set a variable for the whole of gitlab.com.
        self._places = (
            (_PROJECT, _GROUPS) if urlsplit(server()).netloc == "gitlab.com" else (_PROJECT, _GROUPS, _INSTANCE)
        )

    def __call__(self, kept: Kept) -> Answer:
        if not self.token:
            return Answer(None, "there is no token in GITLAB_TOKEN")
        if not self.project:
            return Answer(None, f"no git remote is on {urlsplit(server()).netloc}; set CI_PROJECT_PATH")
        answer = self._looked_up(kept, with_protected=True)
        if not answer.exists or (unprotected := self._looked_up(kept, with_protected=False)).exists:
            return answer
        try:
            bare = [branch for branch in kept.branches if branch != OTHER_REFS and not self._is_protected(branch)]
        except Rejected as error:
            return Answer(None, f"it is protected, and the protected branches cannot be listed ({error})")
        if not bare:
            doubt = "it is protected, and the files do not limit its job to protected branches or tags"
            return Answer(None, doubt) if OTHER_REFS in kept.branches else answer
        branch = self._named(bare[0])
        if unprotected.exists is None:
            return Answer(None, f"it is protected, and the branch {branch} is not; {unprotected.detail}")
        return Answer(
            False, f"what the unprotected branch {branch} gets", "protect the branch, or unprotect the variable"
        )

    def _looked_up(self, kept: Kept, *, with_protected: bool) -> Answer:
        def names(place: _Place) -> Iterator[str]:
            for node in self._all(place.query):
                is_in_scope = not is_known(kept.scope) or fnmatchcase(kept.scope, node.get("environmentScope") or "*")
                if is_in_scope and (with_protected or not node["protected"]):
                    yield node["key"]

        places = (listing(place.name, place.permission, partial(names, place)) for place in self._places)
        return looked_up(kept.name, places, f"set it: glab variable set {kept.name}")

    def _named(self, branch: str) -> str:
        return self._default_branch if branch == DEFAULT_BRANCH else branch

    def _is_protected(self, branch: str) -> bool:
        rules = self._all(_BRANCH_RULES)
        return any(rule["isProtected"] and fnmatchcase(self._named(branch), rule["name"]) for rule in rules)

    def _all(self, query: str) -> list[Any]:
        """Each list is asked for once, even if it is refused."""
        if query not in self._nodes:
            try:
                self._nodes[query] = list(self._pages(query))
            except Rejected as error:
                self._nodes[query] = error
        if isinstance(found := self._nodes[query], Rejected):
            raise found
        return found

    def _pages(self, query: str) -> Iterator[Any]:
        after = None
        for _ in range(MOST_PAGES):
            page = patiently(partial(self._page, query, after), INTERVAL)
            yield from page["nodes"]
            if not page["pageInfo"]["hasNextPage"]:
                return
            after = page["pageInfo"]["endCursor"]
        raise Rejected("it has too many pages")

    def _page(self, query: str, after: str | None) -> Any:
        body = {"query": query, "variables": {"project": self.project, "after": after}}
        try:
            answer = requests.post(
                f"{server()}/api/graphql", json=body, headers={"Authorization": f"Bearer {self.token}"}, timeout=20
            )
            if answer.status_code == 429 or answer.status_code >= 500:
                wait = answer.headers.get("Retry-After", "")
                raise Transient(f"GitLab answered {answer.status_code}", int(wait) if wait.isdecimal() else 0)
            if not answer.ok:
                raise Rejected(f"GitLab answered {answer.status_code}", answer.status_code)
            data = answer.json().get("data") or {}
        except requests.RequestException as error:
            raise Transient(f"GitLab does not answer ({type(error).__name__})") from error
        owner = data.get("project") or data
        self._default_branch = (owner.get("repository") or {}).get("rootRef") or self._default_branch
        if (page := owner.get("list")) is None:  # this is how GraphQL refuses a field
            raise Rejected("GitLab does not show them", 403)
        return page
