"""`python -m pathway`."""

from pathway.cli import run

run()
