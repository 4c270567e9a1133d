"""However Spillover is installed, it is whole and takes one importable name."""

import json
import shutil
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest
from docker.utils.build import tar as build_context
from uv import find_uv_bin

from tests.support.environments import environment_without_spillover, plain_variables
from tests.support.processes import program

pytestmark = pytest.mark.integration

ROOT = Path(__file__).parents[1]
# The top-level folders that are part of the package through a symlink in spillover/.
LINKED = ("features", "models", "serving", "monitoring", "flows")
# What a lender might leave in a clone.
STRAYS = (
    ".env",
    ".spillover/ledger.db",
    "applications.csv",
    "books/export.py",
    "deploy/secrets/tls.key",
    "features/notes.csv",
    "models/neural/.env",
    "spillover/data/loans.csv",
)
OFFLINE = ("--offline", "--no-cache", "--no-config", "--no-build-isolation")


def run(*command, cwd):
    done = subprocess.run(command, cwd=cwd, env=plain_variables(), capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def files_in(folder):
    """Every file but bytecode, as a path from the folder. Symlinks to folders are not followed."""
    paths = (path for path in folder.rglob("*") if path.is_file() and "__pycache__" not in path.parts)
    return {path.relative_to(folder).as_posix() for path in paths}


@pytest.fixture(scope="module")
def package_files():
    """Every module and template, by its path in an installed package."""
    folders = {"spillover": ROOT / "spillover"} | {f"spillover/{name}": ROOT / name for name in LINKED}
    return {f"{place}/{name}" for place, folder in folders.items() for name in files_in(folder)}


def make_clone(folder):
    """A copy of the repository with stray files. In the original, setuptools would pack an old build/."""
    for name in ("spillover", *LINKED, "tests", "benchmarks"):
        shutil.copytree(
            ROOT / name, folder / name, symlinks=True, ignore=shutil.ignore_patterns("__pycache__")
        )
    for name in ("pyproject.toml", "constraints.txt", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, folder)
    for name in STRAYS:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    return folder


def install(folder, *source):
    """Installs Spillover into a new environment, and gives its `python`."""
    python = environment_without_spillover(folder / "environment")
    run(find_uv_bin(), "pip", "install", *OFFLINE, "--python", python, "--no-deps", *source, cwd=folder)
    return python


def installed_files(python):
    """The files that the install added to the environment's libraries, which are all symlinks."""
    (libraries,) = python.parents[1].glob("lib/*/site-packages")
    added = (path for path in libraries.iterdir() if not path.is_symlink() and path.suffix != ".dist-info")
    return {f"{path.name}/{name}" for path in added for name in (files_in(path) if path.is_dir() else [""])}


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """Built from the sdist, as a package index's user gets it."""
    clone = make_clone(tmp_path_factory.mktemp("clone"))
    run(find_uv_bin(), "build", *OFFLINE, "--python", sys.executable, cwd=clone)
    return next(clone.glob("dist/*.whl"))


@pytest.fixture(scope="module")
def installed(wheel, tmp_path_factory):
    return install(tmp_path_factory.mktemp("installed"), wheel)


def test_the_wheel_holds_every_module_and_template_and_nothing_else(wheel, package_files):
    with zipfile.ZipFile(wheel) as archive:
        names = {entry.filename for entry in archive.infolist() if not entry.is_dir()}
    assert {name for name in names if ".dist-info/" not in name} == package_files


USERS_IMPORTS = "import models; from features import ratios"
OUR_IMPORTS = "import spillover; lender = spillover.Lender(sys.argv[1]); lender.score(lender.table().tail(1))"
NOTEBOOK = """
import sys
{}
{}
loans = ratios.doubled(lender.table().tail(5))
print(models.accept(lender.score(loans)["pd"]).to_json(orient="values"))
"""


@pytest.mark.parametrize(
    "imports",
    [(USERS_IMPORTS, OUR_IMPORTS), (OUR_IMPORTS, USERS_IMPORTS)],
    ids=["theirs first", "ours first"],
)
def test_a_notebook_uses_it_with_its_own_models_and_features(installed, trained, tmp_path, imports):
    from spillover import Lender

    (tmp_path / "models.py").write_text("def accept(pds):\n    return 1 - pds\n")
    (tmp_path / "features").mkdir()
    (tmp_path / "features" / "ratios.py").write_text(
        "def doubled(loans):\n    return loans.assign(amount=2 * loans['amount'])\n"
    )
    # `-c` puts the working folder first on the path, as a notebook does.
    printed = run(installed, "-c", NOTEBOOK.format(*imports), trained.root, cwd=tmp_path)
    lender = Lender(trained.root)
    loans = lender.table().tail(5)
    expected = 1 - lender.score(loans.assign(amount=2 * loans["amount"]))["pd"]
    assert json.loads(printed) == pytest.approx(list(expected), abs=1e-6)


def test_an_editable_install_exposes_only_spillover_and_follows_edits(tmp_path):
    clone = make_clone(tmp_path / "clone")
    python = install(tmp_path, "--editable", clone)
    (clone / "models" / "added.py").write_text("WORD = 'edited'")
    names = ["spillover", *LINKED, "core", "data", "tests", "benchmarks", "books", "deploy"]
    script = f"from importlib.util import find_spec; print(*filter(find_spec, {names}))"
    assert run(python, "-P", "-c", script, cwd=tmp_path).split() == ["spillover"]
    script = "from spillover.models.added import WORD; print(WORD)"
    assert run(python, "-c", script, cwd=tmp_path).split() == ["edited"]
    assert "retrain" in run(python.with_name("spillover"), "--help", cwd=tmp_path)


@pytest.mark.system
def test_it_installs_from_a_git_url(tmp_path, package_files):
    clone = make_clone(tmp_path / "clone")
    git = [program("git"), "-c", "user.name=test", "-c", "user.email=test@example.com"]
    for arguments in (["init"], ["add", "--all"], ["commit", "--no-gpg-sign", "--message", "All"]):
        run(*git, *arguments, cwd=clone)
    python = install(tmp_path, f"git+{clone.as_uri()}")
    assert installed_files(python) == package_files
    assert "retrain" in run(python.with_name("spillover"), "--help", cwd=tmp_path)


def test_the_images_context_holds_no_stray_file_and_installs_the_whole_package(tmp_path, package_files):
    """Docker's Python client packs the context, which is then installed as in the Dockerfile."""
    clone, context = make_clone(tmp_path / "clone"), tmp_path / "context"
    patterns = [
        line for line in (ROOT / ".dockerignore").read_text().splitlines() if not line.startswith("#")
    ]
    with build_context(clone, exclude=patterns) as packed, tarfile.open(fileobj=packed) as archive:
        archive.extractall(context, filter="data")
    assert files_in(context).isdisjoint(STRAYS)
    assert (context / "constraints.txt").exists()
    assert installed_files(install(tmp_path, context)) == package_files
