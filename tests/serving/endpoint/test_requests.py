import asyncio
import json
import threading
from datetime import date

import pandas as pd
import pytest

from spillover.core.project import Project
from spillover.serving import limits
from spillover.serving.decision_log.decisions import read_decisions
from spillover.serving.decision_log.replay import replay
from spillover.serving.endpoint import answers
from spillover.serving.limits import Refusal
from spillover.serving.scorer import Scorer
from tests.support.processes import eventually
from tests.support.scoring import in_process, make_current, post, scored


def codes(score):
    return {warning["code"] for warning in score["warnings"]}


@pytest.mark.parametrize(
    ("change", "code"),
    [
        ({"firm_id": "never seen"}, "unknown_firm"),
        ({"firm_id": None}, "unknown_firm"),
        ({"firm_id": "never seen"}, "no_links"),
        ({"product": "hovercraft"}, "unseen_category"),
        ({"amount": None}, "missing_value"),
        ({"amount": None}, "unusual_blank"),
        ({"date": "2020-08-01"}, "stale_features"),
        ({"date": None}, "stale_features"),
        ({"date": "2023-01-01"}, "stale_statement"),
    ],
)
def test_an_odd_application_gets_a_score_and_a_warning(client, new, change, code):
    complete = new[0] | {"grant_amount": 1000, "collateral": "property", "overdraft_use": 0.5}
    plain, odd = post(client, [complete, complete | change])["scores"]
    assert code in codes(odd) - codes(plain)
    assert 0 < odd["pd"] < 1 and odd["snapshot_date"] == "2020-07-01"


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("amount", "50000"),
        ("amount", True),
        ("amount", float("nan")),
        ("amount", float("inf")),
        ("amount", 10**400),
        ("amount", 1e31),
        ("amount", [[1]]),
        ("product", 5),
        ("product", "x" * 1001),
        ("product", "\ud800"),
        ("firm_id", 1.5),
        ("date", "03/04/2020"),
        ("date", "2020-02-30"),
        ("date", "9999-01-01"),
        ("owner_sex", {"a": 1}),
        ("amuont", 1),
        ("AMOUNT", 1),
    ],
    ids=lambda value: ascii(value)[:20],
)
def test_a_faulty_field_is_named_with_its_row(client, new, field, value):
    refusal = post(client, [new[0], new[1] | {field: value}], status=422)
    assert [(e["row"], e["application_id"], e["field"]) for e in refusal["errors"]] == [
        (1, new[1]["application_id"], field)
    ]
    assert field in refusal["error"]


def test_a_misspelt_field_is_named_before_the_one_that_it_leaves_missing(client, new):
    new[0]["amuont"] = new[0].pop("amount")
    assert "Did you mean `amount`?" in post(client, new[:1], status=422)["error"]


def test_a_field_that_is_usually_blank_may_be_null_without_a_warning(client, new):
    complete = new[0] | {"purpose": "equipment", "collateral": "property", "grant_amount": None}
    assert "missing_value" not in codes(post(client, [complete])["scores"][0])


def test_a_placeholder_for_no_value_means_in_a_request_what_it_means_in_a_file(project, new, tmp_path):
    settings = project.root / "spillover.toml"
    settings.write_text(settings.read_text().replace("protected =", 'missing = ["999"]\nprotected ='))
    project = Project.open(project.root)
    rows = [
        row | {"overdraft_use": value, "leverage": value} for value in (999, None, 998) for row in new[:10]
    ]
    with in_process(project) as client:
        scores = post(client, rows)["scores"]
    pds = [score["pd"] for score in scores]
    assert pds == pytest.approx(list(scored(project, pd.DataFrame(rows), tmp_path)["pd"]), abs=1e-5)
    assert pds[:10] == pytest.approx(pds[10:20], abs=1e-6) != pds[20:]
    assert "overdraft_use" in str(scores[0]["warnings"])


def test_a_missing_field_is_named_and_nothing_of_the_request_is_logged(client, new):
    del new[1]["overdraft_use"]
    rows = [row | {"date": "2020-07-29"} for row in new[:2]]
    assert post(client, rows, status=422)["errors"][0]["field"] == "overdraft_use"
    assert read_decisions(client.runtime.live.model_cache.project, date(2020, 7, 29), date(2020, 7, 30)).empty


def test_values_are_read_as_a_files_cells_are(client, new):
    row = new[0]
    untidy = row | {"firm_id": f" {row['firm_id']} ", "product": row["product"] + "\xa0"}
    untidy |= {"date": f"{row['date']}T09:30:00", "Term Months": untidy.pop("term_months")}
    plain, other = post(client, [row, untidy])["scores"]
    assert other["pd"] == pytest.approx(plain["pd"], abs=1e-6) and codes(other) == codes(plain)


@pytest.mark.parametrize(
    ("body", "status", "code"),
    [
        (b"", 400, "invalid_json"),
        (b'{"applications": [\xff]}', 400, "invalid_json"),
        (b"[" * 100_000, 400, "too_deep"),
        (b"[]", 422, "invalid_body"),
        (b'{"applications": []}', 422, "invalid_body"),
        (b'{"applications": {"a": 1}}', 422, "invalid_body"),
        (b'{"applications": [{}], "version": 2}', 422, "invalid_body"),
        (b'{"applications": [[["amount", 1]]]}', 422, "invalid_field"),
        (json.dumps({"applications": [{}] * (limits.APPLICATIONS + 1)}), 413, "too_many_applications"),
        (b" " * (limits.BODY_BYTES + 1), 413, "body_too_large"),
        (iter([b" " * limits.BODY_BYTES, b" "]), 413, "body_too_large"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 30 else "",
)
def test_a_faulty_body_is_refused(client, body, status, code):
    answer = client.post("/score", content=body)
    assert (answer.status_code, answer.json()["code"]) == (status, code)


def test_too_many_months_without_a_snapshot_are_refused(client, new):
    rows = [new[0] | {"date": f"{year}-01-01"} for year in range(1950, 1951 + limits.COMPUTED_MONTHS)]
    assert post(client, rows, status=413)["code"] == "too_many_months"


def test_overload_is_refused_while_the_queue_is_still_full(client, new, monkeypatch):
    free, decide = threading.Event(), answers.decide
    monkeypatch.setattr(answers, "decide", lambda *arguments: free.wait() and decide(*arguments))
    monkeypatch.setattr(limits, "WAITING_REQUESTS", 3)
    body = json.dumps({"applications": new[:1]}).encode()

    async def flood():
        waiting = [asyncio.create_task(client.runtime.score(body, None)) for _ in range(3)]
        await asyncio.sleep(0)
        try:
            with pytest.raises(Refusal) as refused:
                await client.runtime.score(body, None)
            assert (refused.value.status, client.post("/score", content=body).headers["retry-after"]) == (
                429,
                "1",
            )
        finally:
            free.set()
        return await asyncio.gather(*waiting)

    assert len(asyncio.run(flood())) == 3
    post(client, new[:1])


def together(client, *requests):
    """Each request is (body, key). They arrive at once, and so make one batch."""

    async def send():
        calls = [client.runtime.score(json.dumps(body).encode(), key) for body, key in requests]
        return await asyncio.gather(*calls, return_exceptions=True)

    return [found if isinstance(found, Exception) else json.loads(found) for found in asyncio.run(send())]


@pytest.mark.parametrize("joined", [False, True])
def test_a_batch_gives_each_request_its_own_answer_and_its_own_fault(client, new, monkeypatch, joined):
    """The champion here is a `blend`, whose last bits would move if its requests were joined."""
    if joined:
        monkeypatch.setattr(client.runtime.live.champion.scorer.bundle.model, "exact_in_any_batch", True)
    bodies = [{"applications": new[at : at + 1 + at % 3]} for at in range(12)]
    bodies[3]["horizons"] = [6]
    bodies[5]["applications"] = [new[5] | {"application_id": None, "product": "hovercraft", "amount": None}]
    bodies[6]["applications"] = [new[6] | {"firm_id": None, "leverage": 0.9}]
    alone = [client.post("/score", json=body).json()["scores"] for body in bodies]
    score, append_all, commits, sizes = Scorer.score, client.runtime.log.append_all, [], []

    def failing(scorer, applications, **options):
        sizes.append(len(applications))
        if 13.0 in applications.values["amount"]:
            raise ArithmeticError
        return score(scorer, applications, **options)

    monkeypatch.setattr(Scorer, "score", failing)
    monkeypatch.setattr(
        client.runtime.log, "append_all", lambda entries: commits.append(len(entries)) or append_all(entries)
    )
    bodies.insert(8, {"applications": [new[0] | {"amount": 13}]})
    found = together(client, *((body, None) for body in bodies))
    assert isinstance(found.pop(8), ArithmeticError) and sum(commits) == 12 and len(commits) <= 2
    assert (max(sizes) > 3) == joined
    for scores, answer in zip(alone, found, strict=True):
        for one, other in zip(scores, answer["scores"], strict=True):
            assert one.keys() == other.keys() and abs(other["pd"] - one["pd"]) <= 1e-6 * joined
            assert all(one[name] == other[name] for name in ("application_id", "grade", "warnings"))
            assert [r["text"] for r in one["reasons"]] == [r["text"] for r in other["reasons"]]
    assert replay(client.runtime.live.model_cache.project, found[7]["scores"][1]["decision_id"])["matches"]


def test_a_key_that_comes_twice_in_a_batch_makes_one_decision(client, new):
    runtime, rows = client.runtime, [[row | {"date": "2020-07-28"}] for row in (new[0], new[0], new[1])]
    bodies = [json.dumps({"applications": sent}).encode() for sent in rows]
    questions = [answers.Question.read(runtime.live.champion, body, key="twice") for body in bodies]
    first, again, other = answers.decide(questions, runtime.log)
    assert answers.repeat(again.exchange, bodies[1]) == first.exchange.answer and not again.decisions
    with pytest.raises(Refusal, match="another request"):
        answers.repeat(other.exchange, bodies[2])
    assert len(read_decisions(runtime.live.model_cache.project, date(2020, 7, 28), date(2020, 7, 29))) == 1


def test_explain_gives_attributions_and_neighbours_and_score_names_none(client, new):
    explained = max(post(client, new[:10], "/explain")["scores"], key=lambda score: len(score["neighbours"]))
    effects = [abs(neighbour["effect"]) for neighbour in explained["neighbours"]]
    assert effects == sorted(effects, reverse=True) and effects[0] > 0
    assert {
        a["feature"] for a in explained["attributions"]
    } == client.runtime.live.champion.scorer.bundle.model.inputs
    answer = json.dumps(post(client, new[:10]))
    assert not any(neighbour["neighbour"] in answer for neighbour in explained["neighbours"])


def test_with_only_a_portfolio_champion_it_serves_ratings_until_there_is_another(project, new):
    make_current(project, champion=None, portfolio_champion="P1")
    with in_process(project) as client:
        assert client.get("/rating?firm_id=A").json()["code"] == "not_rated"
        assert post(client, new[:1], status=404)["code"] == "no_champion"
        assert list(client.get("/openapi.json").json()["paths"]) == ["/rating", "/readyz"]
        assert "spillover_update_refused 0.0" in client.get("/metrics").text
        make_current(project, champion="1")
        eventually(lambda: client.post("/score", json={"applications": new[:1]}).is_success)


def test_the_schema_has_the_books_fields_and_the_metrics_count(client, new):
    application = client.get("/openapi.json").json()["components"]["schemas"]["Application"]
    assert "overdraft_use" in application["required"] and "leverage" not in application["required"]
    assert application["properties"]["leverage"]["title"] == "debt relative to assets"
    grade = post(client, new[:1])["scores"][0]["grade"]
    assert client.get("/F0000001").status_code == 404
    metrics = client.get("/metrics").text
    assert f'spillover_decisions_total{{grade="{grade}",model_version="1"}}' in metrics
    assert "F0000001" not in metrics
