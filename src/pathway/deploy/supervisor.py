"""Runs a deploy command at most once, and outlives the `pathway` that started it."""

from __future__ import annotations

import json
import os
import subprocess
import sys
from pathlib import Path

from filelock import FileLock

from pathway.ledger.store import write_atomically
from pathway.model import looks
from pathway.model.masking import Scrubber, masked_output, printable


def main() -> None:
    order = json.load(sys.stdin)
    base = Path(order["base"])
    scrub = Scrubber()
    scrub.hide(*order["hidden"])
    for name in filter(looks.is_secret_name, os.environ):
        scrub.add(name, os.environ[name])
    del os.environ["PYTHONSAFEPATH"]
    # Making the log is the claim: a second supervisor for the same cycle fails here.
    with FileLock(base.with_suffix(".lock")), base.with_suffix(".log").open("x", encoding="utf-8", buffering=1) as log:
        process = subprocess.Popen(
            order["command"],
            shell=True,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
        )
        for line in process.stdout or ():
            log.write(printable(masked_output(scrub(line.rstrip()))) + "\n")
        write_atomically(base.with_suffix(".exit"), str(process.wait()).encode())


if __name__ == "__main__":
    main()
