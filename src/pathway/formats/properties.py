"""Java's `.properties` files as document nodes, one for each part that `#---` sets apart."""

from __future__ import annotations

import re

from pathway.formats.document import Node
from pathway.model.errors import Refused
from pathway.model.location import Location


def parse_all(text: str, path: str) -> list[Node]:
    import javaproperties

    parts: list[dict[str, Node]] = [{}]
    at = Location(path, 1)
    try:
        for element in javaproperties.parse(text):
            if isinstance(element, javaproperties.KeyValue):
                parts[-1][element.key] = Node(element.value, at)
            elif element.source.rstrip() in ("#---", "!---"):
                parts.append({})
            at = at.down(len(re.findall(r"\r\n?|\n", element.source)))
    except javaproperties.InvalidUEscapeError as error:
        raise Refused(at, "a \\u is not followed by four hex digits", "write each backslash twice") from error
    return [Node(part, Location(path, 1)) for part in parts]
