"""Checks each read in a bundle: whether the bundler has the value, and replaces that spelling."""

from __future__ import annotations

from collections.abc import Mapping
from fnmatch import fnmatchcase
from typing import Any

from pathway.engine.near_miss import with_near_miss
from pathway.engine.products import Bundle
from pathway.formats.source import is_loopback_url
from pathway.languages.interface import unless_empty
from pathway.languages.javascript.bundler.demand import demand_of
from pathway.languages.javascript.bundler.sources import FoundRead, Sources
from pathway.languages.javascript.bundler.supply import Supply
from pathway.languages.javascript.syntax.module import module_of
from pathway.languages.javascript.syntax.script import Script
from pathway.model import paths
from pathway.model.edit import Edit, InsertLine, Role, Substitute
from pathway.model.location import Location
from pathway.model.need import Demand, Kind
from pathway.model.trail import Hop, Loss, Stage
from pathway.model.value import Value, secrets_in
from pathway.rules import names

_SPLITTING = frozenset({"optional-env", "bracket-env", "owner-alias"})
_OBJECTS = {"meta": "import.meta.env", "process": "process.env"}


class Inlining:
    def __init__(self, sources: Sources, supply: Supply, bundle: Bundle) -> None:
        self.sources, self.supply, self.bundle = sources, supply, bundle
        self.settings, self.site, self.profile = sources.settings, sources.site, bundle.profile
        self._skips_schema = self.settings.call.env.get("SKIP_ENV_VALIDATION").present
        self.by_name: dict[str, list[FoundRead]] = {}

    def run(self) -> None:
        for found in self.sources.reads():
            if any(fnmatchcase(found.read.name, pattern) for pattern in self.profile.builtin):
                continue
            if self._is_read_at_run_time(found):
                self.bundle.server_reads += [(found.read, found.path)] if found.proven else []
            else:
                self.by_name.setdefault(found.read.name, []).append(found)
        for name, reads in self.by_name.items():
            self._judge(name, reads)

    def _is_public(self, name: str) -> bool:
        return name.startswith(tuple(self.settings.prefixes or ()))

    def _is_read_at_run_time(self, found: FoundRead) -> bool:
        read, profile = found.read, self.profile
        if read.source in profile.private_sources or self._key(found) in self.settings.definitions:
            return False
        if not profile.has_server:
            return "server" in read.traits or not found.in_browser
        if (read.source in profile.sources or "schema" in read.traits) and self._is_public(read.name):
            return False
        return not (profile.client_directive and self.sources.has_directive(found.path, profile.client_directive))

    def _key(self, found: FoundRead) -> str:
        return f"{_OBJECTS.get(found.read.source)}.{found.read.name}"

    def _judge(self, name: str, reads: list[FoundRead]) -> None:
        outcomes = [(found, *self._outcome(found)) for found in reads]
        working = [outcome for outcome in outcomes if outcome[2] is None]
        demand = demand_of(
            self.sources, self.supply, name, reads, lost=any(value.lost or loss for _, value, loss in outcomes)
        )
        strongest = max(working, key=lambda outcome: (outcome[0].in_browser, outcome[0].read.demand), default=None)
        # A guarded read in a spelling that fails is only a fallback when another read of the name works.
        failing = [o for o in outcomes if o[2] and (not working or (o[0].proven and o[0].read.demand))]
        for found, value, loss in [*([strongest] if strongest else []), *failing]:
            for other in reads if not self._skips_schema else ():
                value = unless_empty(other.read, value) if other.proven else value
            if value.lost and demand is Demand.REQUIRED:
                others = {other: found for other, found in self.supply.available().items() if other not in self.by_name}
                value = with_near_miss(self.settings.call.site.project, name, value, others)
            if loss is None:
                self.bundle.inlined[name] = value
                self._check_contents(found, value)
                value = value.via(Hop(Stage.BUNDLER, self.settings.call.location, f"inlined by {self.profile.name}"))
            else:
                self.bundle.inlined.setdefault(name, value)
                value = self._dropped(found, value, loss)
            fatal = found.read.source in self.profile.private_sources
            self.site.need_variable(name, value, found.location, demand, "read", browser=found.in_browser, fatal=fatal)
        for found, value, _ in working:
            self._note_cast(found, value)

    def _dropped(self, found: FoundRead, value: Value, loss: Loss) -> Value:
        if self.settings.is_open and loss.rule != "read-not-inlined":
            return Value("", doubt=f"{self.profile.name}'s configuration may define it in a way that is not read")
        if not found.proven:
            return value.dropped(loss, meant=False)
        # A file that a bundler loads and that defines the very name shows what the author meant.
        evident = bool(value.trail) and (value.present or (value.supplied and self._is_public(found.read.name)))
        return value.dropped(loss)._replace(meant=evident and not value.doubt)

    def _outcome(self, found: FoundRead) -> tuple[Value, Loss | None]:
        read, at, profile = found.read, found.location, self.profile
        if defined := self.settings.definitions.get(self._key(found)):
            definition, where = defined
            loads_files = self.settings.mentions(("loadEnv", "dotenv")) or profile.package == "next"
            lookup = self.supply.value if loads_files else self.settings.call.env.get
            value = lookup(definition.variable)
            if value.lost and self.settings.mentions(("dotenv",)) and not self.supply.files:
                value = Value("", doubt="the configuration loads a .env file itself")
            value = Value("") if not definition.variable or (definition.defaulted and not value.meant) else value
            return value.via(Hop(Stage.BUNDLER, where, "defined for the bundle")), self._spelling(found)
        value = self.supply.value(read.name)
        if read.source in profile.private_sources:
            return value, None
        if value.lost and self.settings.is_open and not value.supplied:
            value = Value("", doubt=f"{profile.name}'s configuration may define it in a way that is not read")
        if read.source not in profile.sources and "schema" not in read.traits:
            plain = f"{_OBJECTS[profile.sources[0]]}.{read.name}"
            edits = tuple(e._replace(at=at, new=plain) for e in read.rewrite[:1] if "destructured" not in read.traits)
            defect = f"{read.name} is read from {_OBJECTS.get(read.source)}, which {profile.name} does not fill"
            return value, Loss(
                "wrong-env-object", at, defect, f"read {plain}", edits if self._is_public(read.name) else ()
            )
        if self.settings.prefixes is None and not self.settings.env_files:
            defect = f"{profile.name} is not told to replace {self._key(found)}"
            return value, Loss("not-defined-for-bundle", at, defect, f"define {self._key(found)} in its configuration")
        if self.settings.prefixes is not None and not self._is_public(read.name):
            # Once the read has its prefix, it gets what is set under that name.
            prefixed = self.supply.value(next(iter(self.settings.prefixes), "") + read.name)
            return prefixed if value.lost and prefixed.present else value, self._without_prefix(found, value)
        return value, self._spelling(found)

    def _without_prefix(self, found: FoundRead, value: Value) -> Loss:
        name, prefix = found.read.name, next(iter(self.settings.prefixes or ()), "")
        defect = f"{self.profile.name} hands only names that start with {prefix} to the browser, and {name} does not"
        if names.is_secret(name):
            return Loss(
                "missing-prefix", found.location, defect, "it looks secret: use it on a server, not in the browser"
            )
        origin = value.trail[0].location if value.trail else None
        edits: tuple[Edit, ...] = ()
        at_read = Substitute(found.location, name, prefix + name)
        for whole in found.read.rewrite[:1]:
            if whole.old.count(name) == 1 and "destructured" not in found.read.traits:
                at_read = whole._replace(at=found.location, new=whole.old.replace(name, prefix + name))
        if self.supply.value(prefix + name).present:
            edits = (at_read,)
        elif origin and paths.name(origin.path).startswith(".env"):
            edits = (at_read, Substitute(origin, name, prefix + name, role=Role.NAME))
        remedy = f"rename it to {prefix}{name}, here and where it is set"
        return Loss("missing-prefix", found.location, defect, remedy, edits, False)

    def _spelling(self, found: FoundRead) -> Loss | None:
        read = found.read
        for form in self.profile.lost if found.in_browser and "schema" not in read.traits else ():
            if form["trait"] not in read.traits or self._is_rescued(found, form):
                continue
            versions = self.settings.package.major_versions(self.profile.package) if "before_major" in form else {0}
            if form.get("unproven") or not versions:
                reason = f"{read.name} {form['why']}"
                if not versions:
                    reason += ", and no lock file or range gives the version"
                self.site.unverified("read-not-inlined", found.location, read.name, reason, "run `pathway verify`")
                continue
            if max(versions) >= form.get("before_major", 1):
                continue
            remedy = f"read {self._key(found)} directly"
            return Loss("read-not-inlined", found.location, f"{read.name} {form['why']}", remedy, self._rewrite(found))
        return None

    def _is_rescued(self, found: FoundRead, form: Mapping[str, Any]) -> bool:
        """Whether the module holds an expression in one piece that makes the bundler replace this spelling too."""
        project, texts = self.site.project, form.get("unless_beside")
        majors = self.settings.package.major_versions(self.profile.package) if texts else set()
        if not texts or (majors and majors.isdisjoint(form["beside_majors"])):
            return False
        in_one_piece = any(not read.traits & _SPLITTING for read in module_of(project, found.path).reads)
        script = Script(project.read(found.path), found.path)
        return in_one_piece or any(any(script.tokens(text)) for text in texts)

    def _check_contents(self, found: FoundRead, value: Value) -> None:
        name = found.read.name
        if not value.present or not found.in_browser or not found.proven or found.read.source.endswith("private"):
            return
        texts = (name, *secrets_in(value.text))
        exposed = any(names.is_a("never_in_browser", text) and names.is_secret(text) for text in texts)
        if exposed and secrets_in(value.text):
            defect = f"{name} holds a CI secret, and {self.profile.name} writes it into files that every visitor gets"
            loss = Loss("secret-in-bundle", found.location, defect, "use it on a server only, and replace the secret")
            self.site.broken(name, Kind.VARIABLE, loss, value.trail)
        elif exposed and value.text:
            text = f"{name} is named like a secret, and every visitor gets its value"
            self.site.note("secret-in-bundle", found.location, name, text, "use it on a server only")
        elif is_loopback_url(value.text) and self.site.pipeline.in_ci and value.trail and not self.settings.developing:
            text = f"{name} reaches the bundle as a loopback address, which means each visitor's own machine"
            self.site.note("loopback-value", value.trail[0].location, name, text, "give this pipeline its own value")

    def _note_cast(self, found: FoundRead, value: Value) -> None:
        if "cast" in found.read.traits and found.read.source == "meta":
            text = "a cast on import.meta is harmless by itself; a ?. or an alias beside it is what loses values"
            remedy = f"read {self._key(found)} directly"
            self.site.note("cast-on-import-meta", found.location, found.read.name, text, remedy, self._rewrite(found))

    def _rewrite(self, found: FoundRead) -> tuple[Edit, ...]:
        edits = tuple(edit._replace(at=edit.at._replace(path=found.path)) for edit in found.read.rewrite)
        if edits and "cast" in found.read.traits and found.read.source == "meta" and not self._has_client_types():
            # The cast was there because TypeScript does not know import.meta.env.
            return (InsertLine(Location(found.path, 1), '/// <reference types="vite/client" />'), *edits)
        return edits

    def _has_client_types(self) -> bool:
        project, root = self.site.project, self.sources.root
        nearby = (
            paths.child(at, name) for at in (root, paths.child(root, "src")) for name in project.folders.get(at, ())
        )
        declarations = (path for path in nearby if path.endswith(".d.ts") or "tsconfig" in path)
        return any(b"/client" in project.read(path) for path in declarations)
