"""A shell's variables: those that it exports, and those that only it can see."""

from __future__ import annotations

from copy import copy

from pathway.model.edit import InsertLine
from pathway.model.environment import Environment, best
from pathway.model.location import Location
from pathway.model.trail import Hop, Loss, Stage
from pathway.model.value import Value, absent, either


class Variables:
    def __init__(self, inherited: Environment) -> None:
        self.exported = inherited
        self.private: dict[str, Value] = {}
        self.arrays: dict[str, list[Value]] = {}
        self.assigned: dict[str, Location] = {}
        self.sourced_at: dict[str, Location] = {}
        self.expanded: set[str] = set()
        self.export_all = False
        self.unsure = False
        self.sourcing: Location | None = None

    def copy(self) -> Variables:
        twin = copy(self)
        twin.private, twin.arrays, twin.assigned = dict(self.private), dict(self.arrays), dict(self.assigned)
        twin.sourced_at = dict(self.sourced_at)
        return twin

    def get(self, name: str) -> Value:
        self.expanded.add(name)
        return self.private[name] if name in self.private else self.exported.get(name)

    def stamped(self, name: str, value: Value, at: Location) -> Value:
        stage = Stage.SHELL if value.trail else Stage.ORIGIN
        return value.via(Hop(stage, at, f"assigned to {name}"))._replace(blank=value.lost)

    def assign(self, name: str, value: Value, at: Location, *, export: bool = False, surely: bool = False) -> None:
        value, before = self.stamped(name, value, at), self.private.get(name, self.exported.get(name))
        if self.unsure and not surely and not (before.lost and value.lost):
            value = either(Value("") if before.lost else before, value)
        self.assigned[name] = at
        if export or self.export_all or (name not in self.private and (before.present or before.blank)):
            self.private.pop(name, None)
            self.exported = self.exported.set({name: value})
        else:
            self.private[name] = value
            if self.sourcing:
                self.sourced_at[name] = self.sourcing

    def export(self, name: str) -> None:
        if name in self.private:
            self.exported = self.exported.set({name: self.private.pop(name)})

    def unset(self, name: str) -> None:
        if not self.unsure:
            self.private.pop(name, None)
            self.exported = self.exported.set({name: absent()})

    def doubt(self, reason: str) -> None:
        self.exported = self.exported.doubted(reason)
        self.private = {name: value for name, value in self.private.items() if not value.lost}

    def for_child(self) -> Environment:
        self.expanded |= self.assigned.keys() - self.private.keys()
        env, private = self.exported, dict(self.private)
        if not private:
            return env

        def lookup(name: str) -> Value:
            return self._as_child_sees(name, private[name], env.get(name)) if name in private else env.outer(name)

        exported = {name: value for name, value in env.variables.items() if not (value.doubt and name in private)}
        return Environment(exported, lookup, is_open=env.is_open)

    def _as_child_sees(self, name: str, own: Value, inherited: Value) -> Value:
        own = own._replace(unexported_in=self.sourced_at.get(name, self.assigned[name]).path)
        # That the caller's shell might have it too weighs less than a file that is sourced to supply it.
        if inherited.doubt and name in self.sourced_at and not self.exported.is_open:
            return self._unexported(name, own)
        if inherited.doubt and not inherited.lost:
            doubt = f"{name} is assigned but not exported, so it is passed on only if it was already set outside"
            return own._replace(doubt=own.doubt or doubt)
        return best(inherited, self._unexported(name, own))

    def _unexported(self, name: str, value: Value) -> Value:
        if source := self.sourced_at.get(name):
            defect = f"sourcing the file sets {name} in this shell only, and exports nothing"
            loss = Loss(
                "not-exported", source, defect, "put `set -a` before it", (InsertLine(source, "set -a"),), False
            )
            return value.dropped(loss, meant=False)
        at = self.assigned[name]
        loss = Loss("not-exported", at, f"{name} is assigned but not exported", f"write `export {name}=...`")
        return value.dropped(loss, meant=False)

    def left_behind(self) -> dict[str, tuple[Value, Location]]:
        """What this shell set, which ends with it. A variable that it used itself was not meant for later."""
        found = {}
        for name, at in self.assigned.items():
            value = self.private.get(name, self.exported.get(name))
            found[name] = (value._replace(meant=value.meant and name not in self.expanded), at)
        return found
