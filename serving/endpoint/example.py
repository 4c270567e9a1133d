"""A first request, for someone who has just started the endpoint."""

import shlex
from collections.abc import Mapping
from pathlib import Path

from spillover.core.files import write_json
from spillover.core.tokens import Token


def write_request(path: Path, fields: Mapping[str, object]) -> Path:
    write_json(path, {"applications": [{"application_id": "example", **fields}]})
    return path


def curl(url: str, token: Token, request: Path) -> str:
    """A command that scores the file `request`. The shell fills the token in, so the text is safe in a log."""
    return (
        f'curl {shlex.quote(f"{url}/score")} -H "Authorization: Bearer {token.in_shell}" '
        f"-H 'Content-Type: application/json' -d {shlex.quote(f'@{request}')}"
    )


def rating_curl(url: str, token: Token) -> str:
    return f'curl {shlex.quote(f"{url}/rating?firm_id=ID")} -H "Authorization: Bearer {token.in_shell}"'
