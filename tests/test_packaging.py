import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[1]
PACKAGES = ("book", "features", "models", "serving", "monitoring", "flows", "spillover")


def test_the_wheel_holds_every_file_of_the_packages_and_no_other(tmp_path):
    # From a copy, since setuptools would pack whatever an earlier build left in build/.
    source = tmp_path / "source"
    for name in (*PACKAGES, "tests", "benchmarks"):
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__", ".*"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    expected = {str(path.relative_to(source)) for name in PACKAGES for path in (source / name).rglob("*.*")}
    # As a lender might leave in a clone.
    (source / "books").mkdir()
    (source / "books" / "export.py").touch()

    build = "from setuptools.build_meta import build_wheel; build_wheel('dist')"
    subprocess.run([sys.executable, "-c", build], cwd=source, check=True, capture_output=True)

    with zipfile.ZipFile(next(source.glob("dist/*.whl"))) as wheel:
        assert {name for name in wheel.namelist() if ".dist-info/" not in name} == expected
