"""`[features.derive]`: what an expression may be, and that its value never depends on the batch."""

from contextlib import closing
from datetime import date

import numpy as np
import pandas as pd
import pytest

from spillover import Lender
from spillover.core.errors import InputError
from spillover.core.settings.features import Features
from spillover.data.intake import review_book
from spillover.features.dataset.derived import derived_features
from spillover.features.dataset.expressions import Evaluator
from spillover.flows import monthly
from spillover.models.registry.versions import Registry
from spillover.serving.endpoint.requests import as_applications
from spillover.serving.files import file_scorer
from tests.data.lender import Folder, tables
from tests.support.scoring import as_json, in_process, make_current, post, scored

NAN = np.nan


@pytest.fixture(scope="module")
def derive(tmp_path_factory):
    project = Folder(tmp_path_factory.mktemp("derived")).write(
        tables("firms"), applications='protected = ["secured"]\nignore = ["staff"]'
    )
    with closing(review_book(project)) as review:

        def checked(expressions, figures=None):
            settings = project.settings.model_copy(update={"features": Features(derive=expressions)})
            return derived_features(review.stored, settings, figures)

        yield checked


def test_values_are_those_worked_by_hand_alone_and_in_a_batch(derive):
    rows = {
        "amount": np.array([100.0, 0.0, -5.0, NAN, 1e30]),
        "margin": np.array([0.5, 0.0, 0.0, 0.1, 1e-300]),
        "region": np.array(["Süd", "x'); --\0", None, "12", "North"], object),
        "history.cash.count_3m.Returned DD": np.arange(5.0),
        "date": np.array([18262.0, 18293, 18322, 18353, 18383]),
    }
    cases = {
        "ratio": ("Amount / margin", [200, NAN, NAN, NAN, NAN]),
        "filled": ("coalesce(amount / nullif(margin, 1e-300), -1)", [200, -1, -1, -1, -1]),
        "later": ("coalesce(ratio * 2, 7)", [400, 7, 7, 7, 7]),
        "logged": ("coalesce(log10(amount), -1)", [2, -1, -1, -1, 30]),
        "guarded": ("CASE WHEN amount > 0 AND ln(amount) > 1 THEN 1 ELSE 0 END", [1, 0, 0, 0, 1]),
        "whole": ("amount::INTEGER", [100, 0, -5, NAN, NAN]),
        "southern": ("region IN ('Süd', 'South')", [1, 0, NAN, 0, 0]),
        "coded": ("region = 12", [NAN, NAN, NAN, 1, NAN]),
        "season": ("month(date + INTERVAL 1 MONTH)", [2, 3, 4, 5, 6]),
        "returned": ("history.cash.count_3m.returned_dd * 2", [0, 2, 4, 6, 8]),
        "initial": ("left(region, 2)", ["Sü", "x'", None, "12", "No"]),
    }
    evaluate = Evaluator(derive({name: text for name, (text, _) in cases.items()}, list(rows)))
    batch = evaluate(rows)
    alone = [evaluate({name: column[[at]] for name, column in rows.items()}) for at in range(5)]
    for name, (_, expected) in cases.items():
        np.testing.assert_array_equal(batch[name], expected, name)
        np.testing.assert_array_equal(np.concatenate([row[name] for row in alone]), expected, name)


def test_a_faulty_expression_is_refused_with_its_cause(derive):
    causes = {
        "amount / avg(amount)": "cannot use `avg`",
        "geomean(amount)": "cannot use `geomean`",
        "unnest([amount, margin])": "cannot use `unnest`",
        "rank() OVER (ORDER BY amount)": "cannot use a window",
        "amount / (SELECT max(amount) FROM 'applications.csv')": "cannot use a subquery",
        "amount FROM 'applications.csv'": "must be one expression",
        "amount; SELECT 1": "must be one expression",
        "amount, margin": "must be one expression",
        "amount /": "not a valid SQL expression",
        "amount * random()": "cannot use `random`",
        "today() - date": "cannot use `today`",
        "current_date - date": "is the clock",
        "amount / levrage": "Did you mean `leverage`",
        "amount * secured": "is protected",
        "amount / staff": "is ignored",
        "default_date IS NULL": "not known on the day",
        "x + 1": "must be derived above",
        "region / 2": "`region` is a category",
        "amount > 'many'": "cannot be computed",
        "date + 1": "gives a DATE",
        "'amount'": "reads no column",
        "amount / history.aplications": "Did you mean `history.applications`",
    }
    for text, cause in causes.items():
        with pytest.raises(InputError, match=rf"\[features.derive\] `x` .*{cause}"):
            derive({"x": text}, ["history.applications"])
    with pytest.raises(InputError, match="is the name of a column"):
        derive({"leverage": "amount"})


def with_dates():
    """Young firms with thin margins default. The customer file has a founding, and a date written after a default."""
    book, random = tables("firms"), np.random.default_rng(1)
    loans, firms = book["applications"], book["firms"].drop_duplicates("firm_id").drop(columns="date")
    bad = loans["default_date"].notna()

    def days(mean):
        return pd.to_timedelta(random.exponential(mean).round(), "D")

    loans = loans.assign(
        amount=loans["amount"] * np.where(bad, 3, 1),
        incorporated=(loans["date"] - days(np.where(bad, 700, 4000))).where(loans.index % 9 > 0),
        closed=loans["default_date"],
        disbursed=loans["date"] + days(np.full(len(loans), 20)),
        owner_birth_date=loans["date"] - days(np.full(len(loans), 9000)),
    )
    firms = firms.assign(
        customer_since=pd.Timestamp("2019-01-01") - days(np.full(len(firms), 2000)),
        exported=pd.Timestamp("2019-01-01"),
        reviewed=firms["firm_id"]
        .map(loans.groupby("firm_id")["default_date"].max())
        .fillna(pd.Timestamp("2018-01-01")),
    )
    return {"applications": loans, "firms": firms}


@pytest.mark.integration
def test_dates_that_an_application_could_not_know_are_left_out(folder):
    book, static = with_dates(), {"firms": "static = true"}
    project = folder.write(book, **static)
    with closing(review_book(project)) as review:
        assert review.passed and review.stored.schema.of("applications").dates == ["incorporated"]
        left_out = {found.column for found in review.findings if found.rule == "not_a_feature"}
    assert left_out == {"closed", "disbursed", "owner_birth_date", "exported", "reviewed"}

    unused = folder.read(book, applications='ignore = ["incorporated"]', **static)
    assert folder.read(book, unused, **static).schema.of("applications").dates == []
    allowed = folder.read(book, unused, applications='allow = ["incorporated", "disbursed"]', **static)
    assert allowed.schema.of("applications").dates == ["disbursed", "incorporated"]


@pytest.mark.integration
def test_a_pd_with_ages_and_derived_features_is_the_same_in_training_in_a_file_and_in_a_request(
    folder, tmp_path
):
    derived = """horizon_months = 6
        [split]
        validation_from = 2020-09-01
        test_from = 2020-11-01
        [features.derive]
        burden = "amount * leverage / 1000"
        per_application = "burden / history.applications"
        area = "left(region, 1)"
        [labels]
        incorporated_age = "time in business"
    """
    project = folder.write(with_dates(), firms="static = true", target=derived)
    monthly.retrain(project, date(2021, 9, 1), ["logistic"])
    lender, registry = Lender(project.root), Registry(project)
    spec = registry.load(registry.get("1")).spec
    names = ["incorporated_age", "customer_since_age", "burden", "per_application", "area"]
    assert [feature.name for feature in spec.derived] == names and "incorporated" not in spec.columns

    trained = lender.predictions(1).set_index("application_id")["logistic"].tail(60)
    rows = pd.read_csv(
        project.root / "applications.csv", dtype={"firm_id": str}, keep_default_na=False, na_values=""
    )
    rows = rows.set_index("application_id").loc[trained.index].reset_index()
    np.testing.assert_allclose(scored(project, rows, tmp_path, version="1")["pd"], trained, atol=1e-6)
    typed = lender.table().set_index("application_id").loc[trained.index]
    np.testing.assert_allclose(lender.score(typed, 1)["pd"], trained, atol=1e-6)
    make_current(project, champion="1")
    with in_process(project) as client:
        sent = as_json(rows)
        answers = [
            *(post(client, [row])["scores"][0] for row in sent[:10]),
            *post(client, sent[10:])["scores"],
        ]
        np.testing.assert_allclose([answer["pd"] for answer in answers], trained, atol=1e-6)
        texts = {reason["text"] for answer in answers for reason in answer["reasons"]}
        assert any(text.startswith("Time in business lower than usual (") for text in texts)

        assert "YYYY-MM-DD" in post(client, [sent[0] | {"incorporated": 17000}], status=422)["error"]

    # The form's `leverage` overrides the stored one. A date that is later, or a placeholder, gives no age.
    row = sent[0] | {"amount": 5000, "leverage": 0.1}
    forms = [row | {"incorporated": day} for day in ("2019-03-02", "2021-03-02", "1900-01-01")]
    scorer = file_scorer(project)
    examples = scorer.examples(as_applications(scorer, forms, ["2021-03-01"] * 3))
    np.testing.assert_allclose(examples.column("incorporated_age"), [2, NAN, NAN], atol=0.01)
    assert examples.column("burden").tolist() == [0.5] * 3
