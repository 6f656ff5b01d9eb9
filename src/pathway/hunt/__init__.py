"""For when one cycle was not enough. All of it reads the one ledger and the one audit."""
