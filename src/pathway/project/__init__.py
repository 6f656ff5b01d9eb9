"""The audited files: a working tree, or a git revision that is never checked out."""
