"""Builds a Bento of the endpoint's code alone. BentoML packs a whole folder, so it is given a clean one."""

import os
import shutil
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from tempfile import TemporaryDirectory

from packaging.requirements import Requirement

from book.errors import InputError
from book.files import atomic
from book.offline import SWITCHES

PACKAGES = ("book", "features", "models", "serving")
DESCRIPTION = "Spillover's scoring endpoint. Set SPILLOVER_PROJECT to a project's folder."


def build(out: Path) -> str:
    """Write the Bento as one file, for `bentoml import`, and give its tag."""
    if out.suffix != ".bento" or out.is_dir():
        raise InputError(f"{out} is not a .bento file. Choose another --out.")
    with TemporaryDirectory() as scratch:
        os.environ["BENTOML_HOME"] = str(Path(scratch, "home"))
        import bentoml
        from bentoml._internal.bento.build_config import BentoEnvSchema

        source = Path(scratch, "source")
        _copy_code(source)
        bento = bentoml.bentos.build(
            "service:Spillover",
            description=DESCRIPTION,
            build_ctx=str(source),
            envs=[BentoEnvSchema(name, value) for name, value in SWITCHES.items() if value],
            # Locking would ask a package index, and write its address and any password into the Bento.
            python={"packages": _requirements(), "lock_packages": False},
        )
        with atomic(out) as partial:
            bentoml.export_bento(bento.tag, str(partial.resolve()))
        return str(bento.tag)


def _copy_code(source: Path) -> None:
    root = Path(__file__).parents[2]
    for package in PACKAGES:
        for file in (*(root / package).rglob("*.py"), *(root / package).rglob("templates/*")):
            copy = source / file.relative_to(root)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, copy)
    (source / "service.py").write_text("from serving.endpoint.service import Spillover\n")


def _requirements() -> list[str]:
    """At the versions installed here, which are the ones that trained the models."""
    pinned = []
    for wanted in map(Requirement, metadata.requires("spillover") or ()):
        if not wanted.marker or wanted.marker.evaluate({"extra": ""}):
            extras = f"[{','.join(sorted(wanted.extras))}]" * bool(wanted.extras)
            with suppress(metadata.PackageNotFoundError):
                pinned.append(f"{wanted.name}{extras}=={metadata.version(wanted.name).partition('+')[0]}")
    return pinned
