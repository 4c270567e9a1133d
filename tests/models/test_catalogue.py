"""What `validate` makes of the settings that name models and features."""

import subprocess
import sys

import pytest

from spillover import InputError, Lender
from tests.data.lender import tables


@pytest.mark.parametrize(
    ("section", "message"),
    [
        ("[models.xgbost]", "Did you mean `xgboost`"),
        ("[models.logistic]\npenality = 'l1'", "Did you mean `penalty`"),
        ("[training]\ncandidates = ['nowhere.module:Model']", "No module named 'nowhere'"),
        ('[models."json:JSONDecoder"]', "not a subclass of `spillover.Model`"),
        ('[models."spillover:Model"]', "lacks `attributions`, `fit`"),
        ("[features]\nexclude = ['margn', 'group.*']", "`margn` matches no feature. Did you mean `margin`"),
    ],
)
def test_validate_refuses_unknown_names(folder, monkeypatch, section, message):
    monkeypatch.setattr(sys, "path", list(sys.path))
    with pytest.raises(InputError, match=message):
        Lender(folder.write(tables(), target=section).root).validate()


@pytest.mark.integration
def test_a_network_with_no_options_is_checked_without_torch(folder):
    project = folder.write(
        {"applications": ""}, target="[training]\ncandidates = ['fusion']\n[models.ensemble]"
    )
    code = (
        "import sys; from spillover.core.project import Project; from spillover.flows.steps import validating;"
        "validating.check_settings(Project.open()); assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], cwd=project.root, check=True)
