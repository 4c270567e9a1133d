"""What the log keeps to know a retry: hashes, since a body and its key may hold more than a decision needs."""

import hashlib
import json

PREFIX = b"sha256:"


def hashed_key(key: str) -> str:
    return hashlib.sha256(key.encode()).hexdigest()


def fingerprint(body: bytes) -> bytes:
    """The same for a client that spaces, orders or rounds its JSON anew, as in 1.0 for 1."""
    try:
        body = json.dumps(json.loads(body, parse_float=_number), sort_keys=True).encode()
    except (ValueError, RecursionError):
        body = b"not JSON:" + body
    return PREFIX + hashlib.sha256(body).hexdigest().encode()


def as_logged(stored: bytes) -> bytes:
    """The fingerprint of a logged request. Release 0.1.0 logged the body itself."""
    return stored if stored.startswith(PREFIX) else fingerprint(stored)


def _number(text: str) -> int | float:
    return int(value) if (value := float(text)).is_integer() else value
