import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from spillover import InputError, Lender
from spillover.cli.main import app
from spillover.flows.steps.recalibrating import recalibrate
from spillover.models.registry.versions import Registry
from spillover.monitoring.validation.rows import stored_rows
from spillover.serving.curves import read_horizons
from spillover.serving.decision_log.replay import replay
from tests.support.scoring import scored

NAMES = ["pd_6m", "pd_12m", "pd_60m"]


def test_horizons_are_whole_months():
    assert read_horizons("24, 6,6") == read_horizons(np.array([6, 24])) == [6, 24] and read_horizons(6) == [6]
    for faulty in ("", "6;12", "1y", "0", [6.5], [True], [None], -1, "٦"):
        with pytest.raises(InputError, match="whole months"):
            read_horizons(faulty)


def test_a_curve_is_the_same_in_a_file_over_http_in_the_export_and_on_replay(client, new, tmp_path):
    project = client.runtime.live.champion.scorer.project

    def ask(horizons):
        return client.post("/score", content=json.dumps({"applications": new, "horizons": horizons}))

    served = pd.DataFrame(ask([60, 6, 12]).json()["scores"])
    table = scored(project, pd.DataFrame(new), tmp_path, horizons=[6, 12, 60])
    np.testing.assert_allclose(table[NAMES], served[NAMES], 1e-5)
    assert (table["pd_12m"] == table["pd"]).all() and (table[NAMES].diff(axis=1).iloc[:, 1:] > 0).all(
        axis=None
    )
    # The book has 30 months.
    assert table["warnings"].str.contains("beyond_data").all() and "beyond_data" in ask([36]).text
    assert "beyond_data" not in ask([18]).text

    found = replay(project, served["decision_id"][3])
    assert found["matches"] and found["logged"]["pd_60m"] == served["pd_60m"][3]
    for faulty in ([61], [0], "6,12", [6.5], {"a": 6}):
        assert (ask(faulty).status_code, ask(faulty).json()["code"]) == (422, "invalid_horizons")

    options = [
        "--applications",
        tmp_path / "in.csv",
        "--out",
        tmp_path / "long.csv",
        "--project",
        project.root,
    ]
    app(["export-curves", *map(str, options)], standalone_mode=False)
    rows = pd.read_csv(tmp_path / "long.csv", dtype={"application_id": str})
    by_month = rows.pivot(index="application_id", columns="month").loc[table["application_id"]]
    np.testing.assert_allclose(by_month["cumulative_pd"][[6, 12, 60]], table[NAMES], 1e-5)
    np.testing.assert_allclose(by_month["marginal_pd"].cumsum(axis=1), by_month["cumulative_pd"])
    assert set(by_month["date"][2]) == {"2020-09-14"}
    assert by_month["extrapolated"][36].all() and not by_month["extrapolated"][18].any()


def test_a_recalibrated_version_keeps_its_curve_and_its_evidence(project):
    registry = Registry(project)
    version = recalibrate(project, "1", 0.1, "analyst-1")[0]
    before, after = (registry.load(of).hazard for of in (registry.get("1"), version))
    assert replace(after, typical_pd=before.typical_pd) == before and after.typical_pd == pytest.approx(0.1)
    rows = stored_rows(project, version)
    assert (rows["default_month"].between(1, 12) == rows["default"]).all()
    assert rows["months_followed"].min() == 12 and rows["default_month"].max() > 12
    assert "Mean cumulative PD" in registry.page(version).read_text()
    with pytest.raises(InputError, match="no month 61"):
        Lender(project.root).score(project.root / "applications.csv", horizons=[6, 61])
