"""What a machine holds besides its files: programs, toolchains, users, an architecture and a C library.

`Machine.system` is an immutable `System`. A FROM makes one from the base image's data, each RUN hands it to the next,
and a container starts with its image's. A CI runner's knows only what the job's steps set up.

A model of a program speaks to it through these:

- `need_program(call, name, why)` where it starts another program, and `has_program` to ask without a report;
- `supply(call, programs)` where it installs some, and `may_supply(call)` where the files do not show which;
- `toolchain(call, name)` for the pinned version, and `need_toolchain` to hold that against what a manifest asks;
- `provide_toolchain` where it installs or switches one;
- `need_writable(call, path)` where it makes a file, which only root may do in a folder of root's.

Toolchains are named as `rules/images/` names them.
"""

from pathway.engine.description import BUILDER, Account, System, Toolchain
from pathway.engine.system.programs import has_program, may_have_libc, may_supply, need_program, supply
from pathway.engine.system.toolchains import dotted, need_toolchain, provide_toolchain, toolchain
from pathway.engine.system.users import need_writable

__all__ = [
    "BUILDER",
    "Account",
    "System",
    "Toolchain",
    "dotted",
    "has_program",
    "may_have_libc",
    "may_supply",
    "need_program",
    "need_toolchain",
    "need_writable",
    "provide_toolchain",
    "supply",
    "toolchain",
]
