import pytest

from spillover.core.errors import InputError
from spillover.core.people import account, author
from spillover.core.settings import Settings


def test_a_team_under_independent_approval_must_name_a_versions_maker():
    given = {"tables": {"applications": {"path": "loans.csv"}}, "promotion": {"independent_approval": True}}
    assert author(Settings.model_validate(given), None) == account()
    provider = {"issuer": "https://login.example.com", "client_id": "spillover", "approver": ["committee"]}
    team = Settings.model_validate(given | {"access": {"oidc": provider}})
    assert author(team, "modeller-1") == "modeller-1"
    with pytest.raises(InputError, match="--by"):
        author(team, None)
