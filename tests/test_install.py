"""`make install` follows pip's settings, and the package suits each machine."""

import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from spillover.models import libraries


@pytest.mark.integration
@pytest.mark.parametrize("by_variable", [False, True], ids=["pip.conf", "PIP_INDEX_URL"])
def test_it_installs_from_the_mirror_that_pip_is_set_to(tmp_path, by_variable):
    (listing := tmp_path / "mirror" / "only-mirrored").mkdir(parents=True)
    with zipfile.ZipFile(listing / "only_mirrored-1-py3-none-any.whl", "w") as wheel:
        about = "only_mirrored-1.dist-info"
        wheel.writestr("only_mirrored.py", "")
        wheel.writestr(f"{about}/METADATA", "Metadata-Version: 2.1\nName: only-mirrored\nVersion: 1\n")
        wheel.writestr(f"{about}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr(f"{about}/RECORD", "")
    (listing / "index.html").write_text(f'<a href="{Path(wheel.filename).name}">wheel</a>')
    mirror, elsewhere = listing.parent.as_uri(), (tmp_path / "elsewhere").as_uri()
    (tmp_path / "pip.conf").write_text(f"[global]\nindex-url = {elsewhere if by_variable else mirror}\n")
    variables = {"PIP_CONFIG_FILE": str(tmp_path / "pip.conf")} | (
        {"PIP_INDEX_URL": mirror} if by_variable else {}
    )
    script = Path(__file__).parents[1] / "scripts" / "install.py"
    command = [
        sys.executable,
        script,
        "--offline",
        "--no-cache",
        "--target",
        tmp_path / "target",
        "only-mirrored",
    ]
    subprocess.run(command, env=variables, check=True)
    assert (tmp_path / "target" / "only_mirrored.py").exists()


def test_a_cpu_driver_and_a_gpu_worker_have_the_same_libraries(monkeypatch):
    def versions_with(installed):
        def version(name):
            if name not in installed:
                raise libraries.PackageNotFoundError(name)
            return installed[name]

        monkeypatch.setattr(libraries, "version", version)
        return libraries.library_versions.__wrapped__()

    driver = versions_with({"xgboost-cpu": "3.2.0", "torch": "2.13.0+cpu"})
    assert driver == versions_with({"xgboost": "3.2.0", "torch": "2.13.0+cu130"})
    assert driver != versions_with({"xgboost": "3.4.1", "torch": "2.13.0"})
