"""`uv pip install` into this Python's environment, from wherever pip is set to install.

uv is several times faster than pip, but reads neither pip.conf nor the PIP_ variables that lead to a bank's mirror.
"""

import ast
import os
import subprocess
import sys

# pip's option, uv's variable, and what separates its values there.
VARIABLES = {
    "index-url": ("UV_INDEX_URL", " "),
    "extra-index-url": ("UV_EXTRA_INDEX_URL", " "),
    "find-links": ("UV_FIND_LINKS", ","),
    "trusted-host": ("UV_INSECURE_HOST", " "),
    "cert": ("SSL_CERT_FILE", " "),
    "client-cert": ("SSL_CLIENT_CERT", " "),
    "proxy": ("ALL_PROXY", " "),
}
# The later wins, as in pip.
SECTIONS = ("global", "install", ":env:")


def pip_settings() -> dict[str, str]:
    listed = subprocess.check_output([sys.executable, "-m", "pip", "config", "list"], text=True)
    given = dict(line.split("=", 1) for line in listed.splitlines())
    return {
        name.removeprefix(f"{section}."): ast.literal_eval(value)
        for section in SECTIONS
        for name, value in given.items()
        if name.startswith(f"{section}.")
    }


def main() -> int:
    pip = pip_settings()
    # In variables, since an address may hold a password. Like pip, uv then looks in every index.
    variables = {"UV_INDEX_STRATEGY": "unsafe-best-match"} | {
        variable: separator.join(pip[option].split())
        for option, (variable, separator) in VARIABLES.items()
        if pip.get(option)
    }
    no_index = ["--no-index"] * (pip.get("no-index", "").lower() in ("1", "true", "yes", "on"))
    uv = [sys.executable, "-m", "uv", "pip", "install", *no_index, *sys.argv[1:]]
    return subprocess.call(uv, env=variables | dict(os.environ))


if __name__ == "__main__":
    sys.exit(main())
