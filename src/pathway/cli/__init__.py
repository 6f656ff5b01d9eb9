"""The command line: parse, call, print. A command's module is loaded only when it runs."""

from __future__ import annotations

import gc
import io
import os
import signal
import sys
from collections.abc import Sequence
from enum import IntEnum
from importlib import import_module
from typing import NoReturn

from pathway.cli.arguments import build_parser
from pathway.model.errors import PathwayError
from pathway.model.masking import forget_withheld


class Exit(IntEnum):
    OK = 0
    FAILED = 1
    ERROR = 2
    REFUSED = 3


def run() -> NoReturn:
    """The console script. An audit makes many small objects and almost no garbage, so it is seldom collected."""
    gc.set_threshold(100_000)
    status = main()
    gc.freeze()
    sys.exit(status)


def main(argv: Sequence[str] | None = None) -> int:
    _prepare_streams()
    words = sys.argv[1:] if argv is None else argv
    options = build_parser(with_targets="deploy" in words).parse_args(words)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that a cancelled CI job cleans up too
    try:
        status = int(getattr(import_module(f"pathway.cli.{options.module}"), options.command)(options))
        sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except KeyboardInterrupt:
        return _fail(options.format, "Interrupted. Run the same command again to carry on.", 130)
    except PathwayError as error:
        return _fail(options.format, str(error))
    except OSError as error:
        return _fail(
            options.format,
            f"{error.filename or 'A file'}: {error.strerror or error}. Mend that, and run the command again.",
        )
    except Exception as error:
        if os.environ.get("PATHWAY_DEBUG"):
            raise
        return _fail(
            options.format,
            f"Internal error ({type(error).__name__}). Run it again with PATHWAY_DEBUG=1, and report what that prints.",
        )
    finally:
        forget_withheld()
    return status


def _prepare_streams() -> None:
    for name in ("stdout", "stderr"):
        stream = getattr(sys, name)
        if stream is None:  # closed by the caller, who wants only the exit status
            setattr(sys, name, open(os.devnull, "w", encoding="utf-8", errors="replace"))  # noqa: SIM115
        elif isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")


def _fail(output_format: str, message: str, status: int = Exit.ERROR) -> int:
    from pathway.output.terminal import say, show_json

    say(f"pathway: {message}")
    if output_format == "json":
        show_json({"error": message})
    return int(status)
