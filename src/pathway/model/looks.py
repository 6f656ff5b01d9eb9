"""What a name or a value looks like, which decides whether it may be shown."""

from __future__ import annotations

import re
from functools import lru_cache

# Wider than `secret` in names.toml, which accuses a project of a leak. This one only hides.
_SECRET_NAME = re.compile(
    r"(?:secrets?|passw(?:or)?d|passphrase|token|credentials?|(?:api|access|secret|private|master)key|service_role\w*"
    r"|(?:^|_)(?:pass|pat|salt|dsn|auth|authorization|cookie)|_pwd|(?<!public)(?<!cache)_key|secret_key\w*"
    r"|database_url|mongo\w*_uri|connection_?strings?)(?:_?\d+|_(?:base64|b64|hash|value|prod|production|staging))?$"
)
_WORD_BREAK = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|[\W_]+")
_WORD = re.compile(r"[A-Za-z][a-z]{0,13}|[A-Z]{1,14}")
# A piece of a path or a host name: words and then a number, or something as short as `k8s`.
# Few words of two letters count, as in `IfNotPresent`, since a random key is full of such pairs.
_PIECE = re.compile(r"(?:[a-z]{0,20}+(?:[A-Z][a-z]{2,20}+|If|No|On){0,5}|[A-Z]{1,14})\d{0,8}|\w{1,5}")
_LOCATOR = re.compile(r"(?:[\w.*/~^@:,+-]|[=<>!~]=(?=\d)|[<>](?=\d))+")
_EMAIL = re.compile(r"[^/@]+@[A-Za-z][\w-]*\.")
_LOCAL_URL = re.compile(r"https?://(?:(?:localhost|127\.0\.0\.1|0\.0\.0\.0)(?::\d+)?/?)?")  # or only its start


@lru_cache(maxsize=4096)
def is_secret_name(name: str) -> bool:
    """For any spelling: `DB_PASSWORD`, `db.password`, `dbPassword` or `--db-password`."""
    return bool(_SECRET_NAME.search(_WORD_BREAK.sub("_", name[-100:]).strip("_").lower()))


def is_word(text: str) -> bool:
    return bool(_WORD.fullmatch(text))


def is_made_of_words(text: str) -> bool:
    """Whether it is words and numbers with signs between them, as no generated key is."""
    if len(text) > 300 or "://" in text or not _LOCATOR.fullmatch(text) or _EMAIL.match(text):
        return False
    return all(_PIECE.fullmatch(piece) for piece in re.findall(r"[^\W_]+", text))


def is_locator(text: str) -> bool:
    """Whether it is a version, a path, a port or a host name."""
    if _LOCAL_URL.fullmatch(text):
        return True
    return bool(re.search(r"[./]|[:@=]v?\d|^v?\d{1,5}$|^localhost$", text)) and is_made_of_words(text)
