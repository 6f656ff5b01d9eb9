"""`python -m tests.generated model 1000` or `... repair 100`, with a Docker engine as the tests have it."""

import argparse
import sys
from concurrent.futures import ProcessPoolExecutor

from tests.generated import oracle

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("kind", choices=("model", "repair"))
parser.add_argument("count", type=int)
parser.add_argument("--first-seed", type=int, default=0)
options = parser.parse_args()
seeds = range(options.first_seed, options.first_seed + options.count)

with ProcessPoolExecutor() as pool:
    results = []
    for seed, result in zip(
        seeds, pool.map(oracle.compare if options.kind == "model" else oracle.repair, seeds), strict=True
    ):
        results.append(result)
        if result[0] != result[1] if options.kind == "model" else not result[0]:
            print(f"seed {seed}: {result}", flush=True)

if options.kind == "model":
    wrong = sum(predicted != observed for predicted, observed in results)
    built = [observed for _, observed in results if observed != oracle.FAILS]
    arrived = sum(value is not None for observed in built for value in observed.values())
    print(
        f"{len(results)} pipelines, {wrong} disagreements ({len(built)} built; "
        f"{arrived} of {4 * len(built)} values arrived)"
    )
else:
    wrong = sum(not green for green, _ in results)
    print(
        f"{len(results) - wrong} of {len(results)} green on the first build; "
        f"one fix a build needs {sum(n for _, n in results)} builds"
    )
sys.exit(bool(wrong))
