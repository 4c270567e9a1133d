"""Links that a request declares."""

import json
import re
from datetime import date

import jsonschema
import pandas as pd
import pytest

from spillover.core.errors import InputError
from spillover.flows import monthly
from spillover.serving import limits
from spillover.serving.decision_log.decisions import read_decisions
from spillover.serving.decision_log.replay import replay
from tests.support import copy_project
from tests.support.bank import AS_OF, asking, owner
from tests.support.processes import eventually
from tests.support.scoring import in_process, post, scored

GOOD = owner("MS-FAILED", "FRESH")


@pytest.mark.parametrize(
    ("links", "field"),
    [
        ("MS-FAILED", "links"),
        (GOOD, "links"),
        ([GOOD] * (limits.LINKS + 1), "links"),
        ([GOOD, "MS-FAILED"], "links[1]"),
        ([GOOD, owner("MS-FAILED", "FERSH")], "links[1]"),
        ([owner("FRESH", "FRESH")], "links[0]"),
        ([GOOD | {"source_id": " "}], "links[0].source_id"),
        ([GOOD | {"target_id": ["FRESH"]}], "links[0].target_id"),
        ([{"source_id": "A", "target_id": "FRESH"}], "links[0].relation"),
        ([GOOD | {"weight": -1}], "links[0].weight"),
        ([GOOD | {"weight": float("nan")}], "links[0].weight"),
        ([GOOD | {"wieght": 1}], "links[0].wieght"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_faulty_link_is_named_with_its_row(client, links, field):
    rows = [asking("FRESH", links=[GOOD]), asking("FRESH", application_id="B", links=links)]
    refusal = post(client, rows, status=422)
    assert [(e["row"], e["application_id"], e["field"]) for e in refusal["errors"]] == [(1, "B", field)]


def test_links_need_a_firm_and_have_a_limit_for_the_whole_request(client):
    assert "`firm_id`" in post(client, [asking(None, links=[GOOD])], status=422)["error"]
    rows = [asking("FRESH", links=[GOOD] * limits.LINKS)] * (limits.REQUEST_LINKS // limits.LINKS + 1)
    assert post(client, rows, status=413)["code"] == "too_many_links"


def test_what_means_the_same_scores_the_same(client):
    unweighted = {"Source ID": " MS-FAILED ", "target_id": "AC-1", "relation": "owner"}
    plain = asking("SUPPLIER", links=[owner("MS-FAILED", "SUPPLIER")])
    rows = [
        plain,
        plain | {"links": [unweighted] * 2},
        plain | {"status": "declined", "period_end": "2020-12-31"},
    ]
    rows += [plain | {"links": links} for links in (None, [], [owner("MS-SOUND", "SUPPLIER")])]
    *pds, sound = [score["pd"] for score in post(client, rows)["scores"]]
    assert pds == pytest.approx([pds[0]] * 3 + [pds[3]] * 2, abs=1e-6)
    assert pds[0] >= max(pds[3], sound)


def test_a_file_declares_them_as_a_request_does(bank, client, tmp_path):
    sent = [[GOOD], None, [owner("MS-FAILED", "FRESH") | {"weight": 0.3}, owner("NOBODY", "FRESH")], []]
    rows = [asking("FRESH", links=links) for links in sent]
    expected = [score["pd"] for score in post(client, rows)["scores"]]
    table = pd.DataFrame(rows).assign(links=[json.dumps(links) for links in sent])
    assert list(scored(bank, table, tmp_path)["pd"]) == pytest.approx(expected, abs=1e-5)
    assert abs(expected[0] - expected[1]) > 1e-3
    for cell, told in [
        ("MS-FAILED", "`links` must be blank, or JSON"),
        (json.dumps(GOOD), "`links` must be a list"),
        (json.dumps([GOOD | {"weight": -1}]), "`links[0].weight` must be 0 or more"),
        (json.dumps([owner("MS-FAILED", "FERSH")]), "`links[0]` must have the application's `firm_id`"),
    ]:
        with pytest.raises(InputError, match=re.escape(f"Application B: {told}")):
            scored(bank, table[:2].assign(application_id=["A", "B"], links=[None, cell]), tmp_path)


def test_a_relation_that_training_never_saw_is_warned_of(client):
    (score,) = post(client, [asking("FRESH", links=[GOOD | {"relation": "onwer"}])])["scores"]
    assert "unseen_relation" in [warning["code"] for warning in score["warnings"]]


def test_the_schema_describes_them(client):
    schema = client.get("/openapi.json").json() | {"$ref": "#/components/schemas/Application"}
    valid = jsonschema.Draft202012Validator(schema).is_valid
    assert valid(asking("FRESH", links=[GOOD], status="drawn", period_end="2020-12-31"))
    assert not any(valid(asking("FRESH", links=[GOOD | bad])) for bad in ({"weight": -1}, {"relation": None}))


def test_they_are_logged_replayed_and_shadowed(bank, tmp_path):
    project, day = copy_project(bank, tmp_path / "project"), "2021-01-29"
    monthly.retrain(project, AS_OF, ["xgboost-graph"], seed=1)
    rows = [asking("FRESH", day, links=[GOOD]), asking("FRESH", day), asking("FAILED", day)]

    def logged():
        return read_decisions(project, date(2021, 1, 29), date(2021, 1, 30))

    with in_process(project) as client:
        scores = post(client, rows)["scores"]
        eventually(lambda: logged()["challenger_pd"].notna().all())
    declared, alone, in_default = logged()["challenger_pd"]
    assert abs(declared - alone) > 1e-3 and in_default == 1
    assert logged()["request"][0]["links"] == [GOOD]
    for score in scores[::2]:
        replayed = replay(project, score["decision_id"])
        assert replayed["matches"] and replayed["recomputed"]["pd"] == score["pd"]
