"""What the evaluation of one root module may cost. A few lines of HCL can double a value again and again."""

from __future__ import annotations

from pathway.formats.document import Node
from pathway.model import limits
from pathway.model.errors import InputError
from pathway.model.location import Location

_CHARACTERS_A_STEP = 16
_STEPS_AN_EXPRESSION = 20


class Budget:
    def __init__(self) -> None:
        self._steps = self._modules = 0
        # By identity, since values share their parts. Keeping the collection keeps its id from being used again.
        self._sizes: dict[int, tuple[object, int, int]] = {}

    def spend(self, steps: int, at: Location) -> None:
        self._steps += steps
        if self._steps > limits.TERRAFORM_STEPS:
            raise InputError(at, f"working out its values takes more than the limit of {limits.TERRAFORM_STEPS} steps")

    def admit(self, value: Node, at: Location) -> Node:
        """Pay for the result of an expression."""
        members, characters = self._size(value)
        check_size(at, members, characters)
        self.spend(_STEPS_AN_EXPRESSION + members + characters // _CHARACTERS_A_STEP, at)
        return value

    def admit_module(self, depth: int, at: Location) -> None:
        self._modules += 1
        if depth > limits.NESTING:
            raise InputError(at, f"modules form a circle, or nest deeper than the limit of {limits.NESTING}")
        if self._modules > limits.TERRAFORM_MODULES:
            raise InputError(at, f"it makes more than the limit of {limits.TERRAFORM_MODULES} instances of modules")

    def _size(self, node: Node) -> tuple[int, int]:
        """Its members and its characters, were it written out in full."""
        if not isinstance(node.value, list | dict):
            return 1, len(node.text)
        if id(node.value) not in self._sizes:
            members, characters = 1, sum(map(len, node.mapping))
            for child in node.value if isinstance(node.value, list) else node.value.values():
                size = self._size(child)
                members, characters = members + size[0], characters + size[1]
            self._sizes[id(node.value)] = node.value, members, characters
        return self._sizes[id(node.value)][1:]


def check_size(at: Location, members: int = 0, characters: int = 0) -> None:
    if members > limits.YAML_NODES:
        raise InputError(at, f"a value here expands to more than the limit of {limits.YAML_NODES} values")
    if characters > limits.FILE_BYTES:
        raise InputError(at, f"a value here expands to more than the limit of {limits.FILE_BYTES // 2**20} MiB")
