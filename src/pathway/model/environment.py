"""The variables that a process sees."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from pathway.model.value import Value, absent, hole

Lookup = Callable[[str], Value]


class Environment:
    """Immutable. Every name has an answer: `outer` says how an unlisted one would have had to get here."""

    __slots__ = ("is_open", "outer", "variables")

    def __init__(
        self, variables: Mapping[str, Value] | None = None, outer: Lookup = lambda _: absent(), *, is_open: bool = False
    ) -> None:
        self.variables = variables or {}
        self.outer = outer
        self.is_open = is_open  # `outer` already allows that any name may be set

    def get(self, name: str) -> Value:
        found = self.variables.get(name)
        return self.outer(name) if found is None else found

    def set(self, variables: Mapping[str, Value]) -> Environment:
        return Environment({**self.variables, **variables}, self.outer, is_open=self.is_open)

    def offer(self, variables: Mapping[str, Value]) -> Environment:
        """Add each value where it is a better route than the one that the name already has."""
        return self.set({name: best(self.get(name), value) for name, value in variables.items()})

    def doubted(self, reason: str) -> Environment:
        """After something that may have set any variable."""

        def possible(name: str, value: Value) -> Value:
            return Value(hole(name), doubt=reason) if value.lost else value

        outer = self.outer
        variables = {name: possible(name, value) for name, value in self.variables.items()}
        if self.is_open:
            return Environment(variables, outer, is_open=True)
        return Environment(variables, lambda name: possible(name, outer(name)), is_open=True)


def best(*routes: Value) -> Value:
    """The route that delivers; else one that might; else the one that the author most evidently meant.

    Routes come in their order of precedence, so the first of equals wins.
    """
    return min(routes, key=lambda value: (value.lost, bool(value.doubt), not value.supplied, not value.meant))
