"""Hold the evaluator against GitHub's own test data.

python -m scripts.check_expressions PATH   # expressions/testdata, in a clone of actions/languageservices
"""

from __future__ import annotations

import json
import sys
from collections import Counter
from functools import reduce
from pathlib import Path
from typing import Any

from pathway.formats import evaluation, expression
from pathway.model.value import Value


def agrees(case: dict[str, Any]) -> bool:
    parsed, contexts = expression.parse(case["expr"]), case.get("contexts", {})
    if "err" in case:
        parts = list(expression.parts(parsed))
        called = {part.name for part in parts if isinstance(part, expression.Operation) and part.name.isalpha()}
        named = {part.path[0] for part in parts if isinstance(part, expression.Reference)}
        return parsed == expression.MALFORMED or bool(called - expression.FUNCTIONS.keys() or named - contexts.keys())
    result = evaluation.evaluate(parsed, lambda path: reduce(evaluation.item, path, contexts), "open")
    result = result.text if isinstance(result, Value) else result
    wanted = case["result"].get("value")
    return bool(result == wanted) and isinstance(result, bool) == isinstance(wanted, bool)


def main(folder: Path) -> None:
    counts: Counter[tuple[str, bool]] = Counter()
    for file in sorted(folder.glob("*.json")):
        for cases in json.loads(file.read_text(encoding="utf-8"), parse_int=float).values():
            for case in cases:
                kind, is_right = case["err"]["kind"] + " errors" if "err" in case else "results", agrees(case)
                counts[kind, is_right] += 1
                if not is_right:
                    print(f"{file.name}: {kind}: {case['expr'][:80]!r}")
    for kind in sorted({kind for kind, _ in counts}):
        print(f"{kind}: {counts[kind, True]} of {counts[kind, True] + counts[kind, False]}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
