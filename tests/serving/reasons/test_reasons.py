import re
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from spillover.core.settings.reasons import ReasonSettings
from spillover.data.reading.applications import read_applications
from spillover.features import names
from spillover.features.dataset.assemble import Applications
from spillover.features.dataset.feature_spec import Column, FeatureSpec
from spillover.models.adverse import adverse_sides
from spillover.serving.files import file_scorer
from spillover.serving.reasons.applicant import Disclosure
from spillover.serving.reasons.export import built_in
from spillover.serving.reasons.findings import GENERAL
from spillover.serving.reasons.phrases import is_good_news, phrase
from spillover.serving.reasons.topics import FEWEST_PARTIES, Topic
from spillover.serving.reasons.wording import describe


@pytest.fixture(scope="module", params=["champion", "challenger"])
def scoring(rivals, request):
    scorer = file_scorer(rivals, request.param)
    rows = next(read_applications(rivals, rivals.root / "applications.csv", scorer.bundle.inputs)).tail(400)
    applications = Applications.of(rows)
    return scorer, applications, scorer.score(applications, analyst=True)


def test_undoing_the_top_reason_lowers_the_pd_more_than_undoing_a_random_factor(scoring):
    scorer, _, scores = scoring
    model, spec = scorer.bundle.model, scorer.bundle.spec
    rows = np.flatnonzero([bool(found) for found in scores.reasons])
    examples = scores.examples.take(rows)
    missing, unusual = scorer.ranking.compare(examples)
    topics = scorer.ranking.topics.of(examples, missing)
    read = np.isin(spec.factors, list(model.inputs))
    rng = np.random.default_rng(0)

    def fall(chosen):
        undone = scorer.ranking.undo(examples, topics == np.array(chosen)[:, None])
        return model.logits(examples) - model.logits(undone)

    places = [spec.places.get(scores.reasons[row][0].feature) for row in rows]
    top = fall([Topic.NETWORK if place is None else topics[at, place] for at, place in enumerate(places)])
    random = fall(
        [rng.choice(np.unique(of[read & differs])) for of, differs in zip(topics, unusual, strict=True)]
    )
    assert len(rows) > 300
    assert (top > 0).all()
    assert top.mean() > 3 * max(random.mean(), 0)
    assert (top >= random - 1e-6).mean() > 0.85


def test_sending_the_typical_value_of_a_named_column_lowers_the_pd(scoring):
    scorer, applications, scores = scoring
    spec, checked = scorer.bundle.spec, 0
    before = scorer.bundle.model.logits(scores.examples)
    for name in (column.name for column in spec.numbers):
        rows = [at for at, found in enumerate(scores.reasons) if name in (reason.feature for reason in found)]
        if rows:
            some = applications.take(np.array(rows))
            typical = replace(
                some, values=some.values | {name: np.full(len(rows), scorer.bundle.typical[name])}
            )
            assert (scorer.bundle.model.logits(scorer.examples(typical)) < before[rows]).all()
            checked += len(rows)
    assert checked > 200


def test_reasons_are_ranked_distinct_read_by_the_model_and_say_which_way(scoring):
    scorer, _, scores = scoring
    spec, typical = scorer.bundle.spec, scorer.bundle.typical
    for row, found in enumerate(scores.reasons):
        impacts = [reason.impact for reason in found]
        assert len(found) == len({reason.text for reason in found}) <= 4
        assert impacts == sorted(impacts, reverse=True) and all(impact > 0 for impact in impacts)
        subjects = [reason.feature.removeprefix(names.GROUP).partition(".")[0] for reason in found]
        assert subjects.count("sector") <= 1
        assert sum(reason.feature.startswith("history.event") for reason in found) <= 1
        for reason in found:
            # A group's default rate goes under the name of the group.
            assert {reason.feature, f"{reason.feature}.default_rate"} & {
                *scorer.bundle.model.inputs,
                "neighbours",
            }
            assert not re.search(r"_|[a-z]\.[a-z]|embedding|None|[{}]", reason.text)
            if reason.feature in spec.roles:
                value = scores.examples.column(reason.feature)[row]
                way = "missing" if np.isnan(value) else "high" if value > typical[reason.feature] else "low"
                assert reason.direction in (way, "missing")
                if reason.direction == "low" and reason.text.startswith("No "):
                    assert value == 0


def test_the_lenders_labels_are_used(scoring):
    _, _, scores = scoring
    texts = {reason.text for found in scores.reasons for reason in found if reason.feature == "overdraft_use"}
    assert texts and all("share of the overdraft in use" in text.lower() for text in texts)


def test_the_applicant_gets_the_analysts_causes_with_general_reasons_for_the_withheld_ones(scoring):
    scorer, applications, whole = scoring
    told, frame, exported = scorer.score(applications).reasons, whole.examples.frame(), built_in(scorer)
    for row, (reasons, causes) in enumerate(zip(told, whole.reasons, strict=True)):
        impacts = Counter()
        for cause in causes:
            impacts[cause.applicant_code] += cause.impact
        assert {reason.code: reason.impact for reason in reasons} == pytest.approx(impacts)
        for reason in reasons:
            assert reason.code in exported
            assert not re.search(r"[FP]\d{4}|region|sector|co_owned|finances|risk|recent than", str(reason))
            assert "default" not in str(reason) or reason.feature.startswith(names.HISTORY)
            if reason.code in GENERAL:
                assert (reason.value, reason.usual) == (None, None)
            elif reason.value is not None:
                assert reason.value == pytest.approx(frame.loc[row, reason.feature])
                assert reason.usual == pytest.approx(scorer.bundle.typical[reason.feature])
    codes = {reason.code for reasons in told for reason in reasons}
    assert {"overdraft_use.high", "peer_group"} <= codes
    assert not codes & {"revenue_growth.high", "profit_margin.high", "leverage.low", "overdraft_use.low"}


def test_the_analyst_gets_names_and_a_lender_can_disclose_only_what_singles_out_nobody(trained):
    scorer = file_scorer(trained)
    rows = next(read_applications(trained, trained.root / "applications.csv", scorer.bundle.inputs)).tail(600)
    scores = scorer.score(Applications.of(rows), analyst=True)
    edges, payer = scores.examples.edges, scorer.bundle.spec.relations.index(names.PAYER)
    named = [(row, of) for row, found in enumerate(scores.reasons) for of in found if of.parties]
    assert any("has defaulted" in reason.text for _, reason in named)
    for row, reason in named:
        around = scores.examples.neighbours.ids[edges.take(np.array([row])).cells["node"]]
        assert reason.parties[0]["id"] in reason.text and {party["id"] for party in reason.parties} <= {
            *around
        }

    settings = ReasonSettings(disclose=["*"], withhold=["overdraft_use.*"])
    told = [{of.code for of in Disclosure(scorer.bundle, settings).reasons(found)} for found in scores.causes]
    customers = np.bincount(edges.owners, edges.cells["relation"] == payer, len(edges))
    assert customers[["neighbours.payer.high" in codes for codes in told]].min() >= FEWEST_PARTIES
    assert {"sector.value", "business_relationships"} <= set().union(*told)
    assert not any("overdraft_use.high" in codes for codes in told)


def test_good_news_is_known_by_its_meaning_or_by_trainings_defaults():
    assert is_good_news("history.statement_age", "low") and is_good_news("history.cash.trend_in_3m", "high")
    assert is_good_news("history.events.verdict=won", "some")
    assert is_good_news("history.tape.arrears", "some") is False
    assert is_good_news("default_notices", "low") is None
    values = np.repeat([-1.0, 1.0, np.nan], 100)
    assert adverse_sides(values, (np.arange(300) % 100 < np.repeat([30, 10, 90], 100)) * 1.0, 0) == ["low"]
    assert adverse_sides(values, (np.arange(300) % 100 < np.repeat([21, 20, 20], 100)) * 1.0, 0) == []


def test_an_unknown_firm_is_not_told_four_times_that_its_figures_are_missing(trained):
    scorer = file_scorer(trained)
    rows = next(read_applications(trained, trained.root / "applications.csv", scorer.bundle.inputs)).tail(50)
    stated = {
        c.name for c in (*scorer.bundle.spec.numbers, *scorer.bundle.spec.categories) if c.table == "firms"
    }
    for found in scorer.score(Applications.of(rows.assign(firm_id="new"))).reasons:
        assert sum(reason.feature in stated for reason in found) <= 1
        assert sum(reason.feature.startswith(("network", "neighbours")) for reason in found) <= 1


def test_every_factor_has_its_own_name_in_words(trained):
    spec = file_scorer(trained).bundle.spec
    words = [describe(factor, spec, trained.settings.labels) for factor in spec.factors]
    assert len(set(words)) == len(words)
    assert not [text for text in words if re.search(r"[_=]|\w\.\w", text)]


@pytest.mark.parametrize(
    ("factor", "way", "words"),
    [
        ("network.degree.link_in:personal_investor", "high", "more personal investors than usual"),
        ("network.degree.link_out:owner", "low", "fewer companies with the firm as owner than usual"),
        ("network.degree.link_in:GF", "none", "no managing directors on record"),
        (
            "network.concentration.link_in:branch",
            "some",
            "one or more parties with branch links to the firm on record",
        ),
        ("network.concentration.link_out:branch", "none", "no branches on record"),
        ("network.concentration.payer", "high", "greater reliance on a few customers than usual"),
        # Links can have no weight, so this does not say that there are none.
        ("network.volume.link_in:owner", "none", "weaker ties to owners than usual"),
        ("network.volume.payer", "low", "turnover on the account lower than usual"),
        (
            "history.events.verdict=case_lost",
            "some",
            "one or more events on the firm's record (verdict: case lost)",
        ),
        ("history.events.claim total", "some", "claim (total over recent events) higher than usual"),
        ("paid_in", "none", "paid in lower than usual"),
        ("paid_in", "missing", "no information on paid in"),
    ],
)
def test_reasons_read_as_in_a_letter(factor, way, words):
    number, area = Column("paid_in", "firms", "paid_in"), Column("area", "firms", "area")
    network = [factor] * factor.startswith(names.NETWORK)
    spec = FeatureSpec([number], [area], [], network, [area], [], [], [], [], True)
    labels = {"GF": "managing director", "link_out:branch": "branches"}
    _, template = phrase(factor, way, spec, labels | {"network.volume.payer": "turnover on the account"})
    assert re.sub(r" \([^(]*\{usual}\)$", "", template) == words.capitalize()
