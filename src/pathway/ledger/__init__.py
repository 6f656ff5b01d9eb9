"""What is kept between runs: one append-only ledger, and the files beside it."""
