import json

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from spillover import InputError, Lender
from spillover.cli.main import app
from spillover.models.registry.versions import Registry
from spillover.monitoring.cutoff.analysis import analyse
from spillover.monitoring.validation.rows import stored_rows


def test_the_command_counts_the_test_windows_loans_and_scores_the_rest_as_score_does(bank, tmp_path):
    # Registration has scored them.
    assert analyse(bank, score=False)["against"].keys() == {"decisions"}
    options = ["--at", "0.05", "--margin", "0.06", "--lgd", "0.5", "--project", str(bank.root)]
    done = CliRunner().invoke(app, ["cutoff", *options, "--out", str(tmp_path / "all.csv"), "--json"])
    at, everyone = json.loads(done.stdout)["at"], pd.read_csv(bank.root / "applications.csv")
    loans = stored_rows(bank, Registry(bank).get()).query("split == 'test'")
    days = pd.to_datetime(everyone["date"]).between(loans["date"].min(), loans["date"].max())
    others = Lender(bank.root).score(everyone[days & (everyone["status"] != "drawn")], reasons=False)["pd"]
    approved = loans[loans["pd"] < 0.05].merge(everyone[["application_id", "amount"]])

    assert (at["booked"], at["not_booked"]) == (len(approved), (others < 0.05).sum())
    assert at["approval_rate"] == pytest.approx(at["applications"] / (len(loans) + (others < 1).sum()))
    profit = approved["amount"] @ np.where(approved["default"], -0.5, 0.06)
    assert at["observed"] == pytest.approx({"bad_rate": approved["default"].mean(), "profit": profit})
    swapped_in = at["swaps"]["decisions"]["swap_in"]
    assert swapped_in["observed"]["bad_rate"] is None
    assert swapped_in["expected"]["all"]["bad_rate"] == pytest.approx(others[others < 0.05].mean())
    written = pd.read_csv(tmp_path / "all.csv").set_index("cutoff")
    assert written["observed.profit"][0.05] == pytest.approx(profit)
    assert (
        written["expected.all.profit"][0.06 / 0.56 - 1e-9 :].iloc[0] == written["expected.all.profit"].max()
    )
    assert f"{profit:,.0f}" in CliRunner().invoke(app, ["cutoff", *options]).stdout


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"cutoff": 8}, "is 800%"),
        ({"margin": float("nan")}, "margin must"),
        ({"against": "9"}, "no version 9"),
    ],
)
def test_a_faulty_choice_is_named(bank, given, message):
    with pytest.raises(InputError, match=message):
        analyse(bank, **given)
