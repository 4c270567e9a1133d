"""Keeps credentials out of the messages that other libraries and servers word."""

import os
import re
from collections.abc import Iterable
from urllib.parse import quote, quote_plus

SECRET_NAME = re.compile(r"secret|token|pass|pwd|key|credential|connection_string", re.IGNORECASE)


def environment_secrets() -> list[str]:
    # A short value is a switch, and would be found all over a message.
    return [value for name, value in os.environ.items() if SECRET_NAME.search(name) and len(value) > 5]


def without(secrets: Iterable[str], message: str) -> str:
    """The message on one short line, with no secret and nothing before the host of a URL."""
    spellings = {form for s in secrets if s for form in (s, quote(s, safe=""), quote_plus(s), repr(s)[1:-1])}
    for secret in sorted(spellings, key=len, reverse=True):
        message = message.replace(secret, "***")
    return " ".join(re.sub(r"://\S*@", "://", message).split())[:400]
