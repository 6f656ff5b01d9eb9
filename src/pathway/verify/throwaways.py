"""Databases, caches and brokers that no file starts: recognised by a service's settings, started, and wired in."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

from pathway import rules
from pathway.model import paths
from pathway.rules import stand_ins
from pathway.verify import health
from pathway.verify.markers import PREFIX
from pathway.verify.pulling import pull
from pathway.verify.session import Session

if TYPE_CHECKING:
    from docker import DockerClient

_LOGIN = {"user": "throwaway", "password": "made-up-1t0-Z", "database": "throwaway"}
_OUTSIDE_HOST = re.compile(r"(?i)(?:^|://|@|\(|(?:host|server|source)=|-h ?)((?:[a-z\d-]+\.)+[a-z]{2,})(?![\w@-])")
_URL = re.compile(r"(?P<scheme>[\w+:.-]+)://(?:.*@)?(?P<host>[^:/?,]*)[^?]*(?P<query>\?.*)?")


def _table(name: str) -> dict[str, Any]:
    table: dict[str, Any] = rules.load("stand_ins")[name]
    return table


def _part_of(name: str, text: str) -> str:
    if _URL.match(text):
        return "url"
    return next((part for part, pattern in _table("parts").items() if re.search(pattern, name.upper())), "")


def _host_in(name: str, text: str) -> str:
    if url := _URL.match(text):
        return url["host"]
    return text.partition(":")[0] if _part_of(name, text) in ("host", "address") and "/" not in text else ""


def host_of(kind: str) -> str:
    return f"throwaway-{kind}"


class Throwaways:
    def __init__(self, session: Session, client: DockerClient, folder: str) -> None:
        """`folder` is the part of the project that the service is built from."""
        self.session, self.client, self.folder = session, client, folder
        self.problems: dict[str, str] = {}  # of each kind that was asked for; empty where it runs

    @cached_property
    def _manifests(self) -> str:
        project, pattern = self.session.audit.project, rules.load("stand_ins")["manifests"]
        files = [path for name, found in project.by_name.items() if re.fullmatch(pattern, name) for path in found]
        own = [path for path in files if not self.folder or paths.below(self.folder, path)]
        return "\n".join(project.load(path, 2**18).decode(errors="replace") for path in sorted(own, key=len)[:30])

    def kinds_named_in(self, text: str) -> set[str]:
        services = _table("services").items()
        return {
            kind for kind, row in services if re.search(row["named"], text) or re.search(rf"\b{row['port']}\b", text)
        }

    def serves(self, name: str, kinds: Collection[str]) -> bool:
        """Whether the variable holds a part of the address of one of these."""
        return bool(_part_of(name, "")) and self._kind_of(name, {name: ""}) in kinds

    def _kind_of(self, name: str, settings: Mapping[str, str]) -> str:
        services, text = _table("services"), settings[name]
        url = _URL.match(text) if PREFIX not in text else None
        if named := [kind for kind, row in services.items() if re.search(row["named"], url["scheme"] if url else name)]:
            return named[0]
        for pattern, kinds in _table("either").items() if not url else ():
            if re.search(pattern, name.upper()):
                related = self.kinds_named_in(" ".join(v for n, v in settings.items() if re.search(pattern, n.upper())))
                driven = [kind for kind in kinds if re.search(services[kind]["drivers"], self._manifests)]
                return str([*(kind for kind in kinds if kind in related), *driven, *kinds][0])
        return ""

    def wire(
        self,
        settings: Mapping[str, str],
        is_unserved: Callable[[str, str], bool],
        called: Collection[str],
        may_set: Callable[[str], bool],
    ) -> dict[str, str]:
        """The settings that change. `is_unserved` takes a name and its host. `called` are kinds that it asked for."""
        kinds = {name: kind for name, text in settings.items() if text and (kind := self._kind_of(name, settings))}
        hosts = {name: host for name in kinds if (host := _host_in(name, settings[name]))}
        changes: dict[str, str] = {}
        for kind in sorted({*kinds.values(), *called}):
            own = [name for name in kinds if kinds[name] == kind]
            unserved = [name for name in own if name in hosts and is_unserved(name, hosts[name])]
            # An address that the descriptor itself gives stays, right or wrong, and so do the parts that go with it.
            if any(name in hosts and name not in unserved for name in own):
                chosen = [name for name in unserved if _part_of(name, settings[name]) == "url"]
            elif unserved:
                chosen = own
            else:
                usual = [name for name in _table("services")[kind]["usual"] if name not in settings]
                chosen = list(filter(may_set, (*own, *usual))) if kind in called else []
            if chosen:
                self._start(kind)
                changes |= _table("services")[kind].get("gives", {})
            for name, written in ((name, settings.get(name, "")) for name in chosen):
                if part := _part_of(name, written):
                    changes[name] = self._value(kind, name, part, written)
        return changes

    def outside_hosts(self, settings: Mapping[str, str], command: Iterable[str]) -> set[str]:
        """Those in whatever looks like a database's address, in any spelling."""
        texts = [text for name, text in settings.items() if stand_ins.is_a("holds_a_connection", name)]
        texts += [text for text in (*settings.values(), *command) if stand_ins.is_a("is_a_connection", text)]
        return {host for text in texts for host in _OUTSIDE_HOST.findall(text) if PREFIX not in host}

    def _value(self, kind: str, name: str, part: str, written: str) -> str:
        row = _table("services")[kind]
        login = _LOGIN if row.get("login", True) else {"user": "", "password": ""}
        own = {**_LOGIN, **login, "host": host_of(kind), "port": str(row["port"])}
        own |= {"address": f"{own['host']}:{own['port']}", "database": row.get("database", _LOGIN["database"])}
        if part != "url":
            return own[part]
        url = _URL.match(written) if PREFIX not in written else None
        scheme = re.sub(r"\+srv$|(?<=redis)s$|(?<=amqp)s$", "", url["scheme"]) if url else row["scheme"]
        if not url and re.search("JDBC|DATASOURCE", name):
            scheme = f"jdbc:{scheme}"
        elif not url and kind == "postgres" and "asyncpg" in self._manifests and "psycopg" not in self._manifests:
            scheme += "+asyncpg" if "sqlalchemy" in self._manifests.lower() else ""
        query = re.sub(r"(?<=sslmode=)[\w-]+", "disable", url["query"] or "") if url else ""
        query = "" if kind in ("mongo", "redis") else query  # such as a replica set's name, which this one has not
        credentials = f"{own['user']}:{own['password']}@" if own["user"] and not scheme.startswith("jdbc") else ""
        return f"{scheme}://{credentials}{own['address']}/{own['database']}{query}"

    def _start(self, kind: str) -> None:
        if kind in self.problems:
            return
        session, row = self.session, _table("services")[kind]
        session.markers.hide(_LOGIN["password"], name="password")
        self.problems[kind] = pull(session, self.client, row["image"])
        if not self.problems[kind]:
            session.runner.progress(f"starting a throwaway {kind}")
            environment = {name: text.format(**_LOGIN) for name, text in row.get("environment", {}).items()}
            container = self.client.containers.create(
                row["image"], environment=environment, labels=session.labels, **session.joining(host_of(kind))
            )
            container.start()
            self.problems[kind] = health.silence(session, container, {row["port"]})
