"""A change as a witness: what it takes away, and what it newly needs, is in doubt though no stage proves it lost."""
