"""GitHub's REST API, and the names of a repository's secrets and variables."""

from __future__ import annotations

import os
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property, partial
from typing import Any
from urllib.parse import quote, urlsplit

import requests

from pathway.engine.outside import Keeper, Kept
from pathway.model.value import is_known
from pathway.remote.answers import INTERVAL, MOST_PAGES, Answer, Listing, listing, looked_up
from pathway.remote.errors import Rejected, Transient, patiently

Json = dict[str, Any]
_ENTERPRISE_TOKENS = ("GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN")


def _is_hosted(host: str) -> bool:
    """Whether GitHub runs it. Any other host is an Enterprise Server."""
    return f".{host}".endswith((".github.com", ".ghe.com"))


def _default_api() -> str:
    if host := os.environ.get("GH_HOST", "").lower():
        return f"https://api.{host}" if _is_hosted(host) else f"https://{host}/api/v3"
    return os.environ.get("GITHUB_API_URL") or "https://api.github.com"


def _asked_wait(headers: Mapping[str, str]) -> float | None:
    """The seconds that a rate limit has left to run, if the reply is about one."""
    after, reset = headers.get("Retry-After", ""), headers.get("X-RateLimit-Reset", "")
    if after.isdecimal():
        return float(after)
    if headers.get("X-RateLimit-Remaining") == "0":
        return max(int(reset) - time.time(), 0) if reset.isdecimal() else 0
    return None


class Api:
    def __init__(self, endpoint: str = "") -> None:
        self.url = (endpoint or _default_api()).rstrip("/")
        host = urlsplit(self.url).netloc
        self.host = host.removeprefix("api.") if _is_hosted(host) else host
        variables = (*(() if _is_hosted(host) else _ENTERPRISE_TOKENS), "GH_TOKEN", "GITHUB_TOKEN")
        self.token, self.token_variables = (
            next(filter(None, map(os.environ.get, variables)), ""),
            " or ".join(variables),
        )
        self.headers = {"Accept": "application/vnd.github+json"}
        if self.token:
            self.headers["Authorization"] = f"Bearer {self.token}"

    def request(self, path: str, body: Json | None = None, **query: Any) -> requests.Response:
        try:
            answer = requests.request(
                "POST" if body else "GET", self.url + path, params=query, json=body, headers=self.headers, timeout=20
            )
        except requests.RequestException as error:
            raise Transient(f"GitHub does not answer ({type(error).__name__})") from error
        status, wait = answer.status_code, _asked_wait(answer.headers)
        if status == 429 or status >= 500 or (status == 403 and wait is not None):
            raise Transient(f"GitHub answered {status}", wait or 0)
        if not answer.ok:
            with suppress(ValueError, KeyError, TypeError):
                raise Rejected(f"GitHub answered {status}: {answer.json()['message']}", status)
            raise Rejected(f"GitHub answered {status}", status)
        return answer

    def get(self, path: str, **query: Any) -> Json:
        try:
            found: Json = self.request(path, **query).json()
        except ValueError as error:
            raise Transient("GitHub's answer was cut short") from error
        return found


class Names:
    def __init__(self, api: Api, repository: str) -> None:
        self.api, self.repository = api, repository
        self._listings: dict[str, Listing] = {}

    def __call__(self, kept: Kept) -> Answer:
        if not self.api.token:
            return Answer(None, f"there is no token in {self.api.token_variables}")
        if not self.repository:
            return Answer(None, f"no git remote is on {self.api.host}; set GITHUB_REPOSITORY")
        kind = "secret" if kept.keeper is Keeper.GITHUB_SECRET else "variable"
        environment = f" --env {kept.scope}" if kept.scope and is_known(kept.scope) else ""
        return looked_up(
            kept.name, self._places(f"{kind}s", kept.scope), f"set it: gh {kind} set {kept.name}{environment}"
        )

    def _places(self, kinds: str, environment: str) -> Iterator[Listing]:
        permission = f"the token's `{kinds.title()}: read` permission"
        yield self._listing(f"the repository's {kinds}", f"actions/{kinds}", kinds, permission)
        if not is_known(environment):
            yield Listing("", refusal="which environment the job runs in is known only in the run")
        elif environment:
            path = f"environments/{quote(environment, safe='')}/{kinds}"
            yield self._listing(
                f"the {environment} environment's", path, kinds, "the token's `Environments: read` permission"
            )
        if self._has_organization:
            yield self._listing("the organization's", f"actions/organization-{kinds}", kinds, permission)

    @cached_property
    def _has_organization(self) -> bool:
        with suppress(Rejected, KeyError, TypeError):
            return bool(
                patiently(partial(self.api.get, f"/repos/{self.repository}"), INTERVAL)["owner"]["type"] != "User"
            )
        return True

    def _listing(self, place: str, path: str, kinds: str, permission: str) -> Listing:
        if path not in self._listings:
            self._listings[path] = listing(place, permission, partial(self._names, path, kinds))
        return self._listings[path]

    def _names(self, path: str, kinds: str) -> Iterator[str]:
        """The reply for variables holds their values too, and GitHub has no other. Only the names leave here."""
        seen = 0
        for page in range(1, MOST_PAGES):
            try:
                reply = patiently(
                    partial(self.api.get, f"/repos/{self.repository}/{path}", per_page=30, page=page), INTERVAL
                )
            except Rejected as error:
                if error.status == 404 and path.startswith("environments/"):
                    return  # a run makes the environment that it names, empty
                raise
            try:
                names, total = [entry["name"].upper() for entry in reply[kinds]], int(reply["total_count"])
            except (KeyError, TypeError, ValueError, AttributeError) as error:
                raise Rejected("GitHub's answer cannot be read") from error
            yield from names
            seen += len(names)
            if not names or seen >= total:
                return
        raise Rejected("it has too many pages")
