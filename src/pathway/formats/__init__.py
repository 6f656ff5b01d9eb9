"""One parser a format. Each gives typed nodes with positions, and no verdicts."""
