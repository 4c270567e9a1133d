"""Several `[[tables.firms]]`, from the files to the answer."""

from datetime import date

import numpy as np
import pandas as pd
import pytest

import spillover
from spillover.core.errors import InputError
from spillover.data.expectations.context import Context
from spillover.flows import monthly
from tests.data.lender import FIRMS, MONTHS, Folder, tables
from tests.support.scoring import as_json, in_process, post, scored

BY_ACCOUNT = 'columns = { account_id = "IBAN" }'


def export():
    random, book = np.random.default_rng(0), tables("firms")
    loans = book["applications"]
    fails = loans["margin"] + random.normal(0, 0.25, len(loans)) < -0.1
    loans["default_date"] = (loans["date"] + pd.Timedelta(days=3)).where(fails)
    accounts = pd.DataFrame({"IBAN": [f"{kind}-{firm}" for kind in "ab" for firm in FIRMS]})
    balances = accounts.merge(pd.DataFrame({"date": MONTHS.to_timestamp(how="end").normalize()}), "cross")
    pulled = pd.to_datetime(["2020-01-10", "2020-07-10", "2021-01-10"]).repeat(len(FIRMS) - 1)
    return book | {
        "customers": pd.DataFrame({"firm_id": FIRMS, "founder": random.choice(["f", "m"], len(FIRMS))}),
        "bureau": pd.DataFrame(
            {
                "firm_id": np.tile(FIRMS[1:], 3),
                "date": pulled,
                "leverage": random.random(len(pulled)).round(3),
            }
        ),
        "balances": balances.assign(balance=random.normal(0, 1000, len(balances)).round()),
        "aliases": pd.DataFrame(
            {"alias_id": accounts["IBAN"], "firm_id": np.tile(FIRMS, 2), "date": "2019-01-01"}
        ),
    }


@pytest.mark.integration
def test_a_pd_is_the_same_in_training_in_a_file_and_over_http(tmp_path):
    book = export()
    project = Folder(tmp_path).write(
        book,
        customers='static = true\nprotected = ["founder"]',
        bureau="stale_days = 100",
        balances=BY_ACCOUNT,
        target="horizon_months = 1",
    )
    monthly.retrain(project, date(2021, 9, 1), ["logistic"])
    lender, loans = spillover.Lender(tmp_path), book["applications"].drop(columns="default_date")
    loans = loans.assign(date=loans["date"].astype(str))
    trained = lender.predictions().set_index("application_id")
    rows = loans[loans["application_id"].isin(trained.index)].iloc[::20]
    expected = pytest.approx(list(trained.loc[rows["application_id"], "logistic"]), abs=1e-5)
    assert list(scored(project, rows, tmp_path)["pd"]) == expected
    assert "founder" in next(project.reports.glob("validation*.html")).read_text()

    now = rows.head(2).assign(firm_id=FIRMS[:2], date="2021-09-02")
    stated = now.assign(**{"bureau.leverage": 0.25})
    figures, overridden = lender.features(now), lender.features(stated)
    last = book["balances"].query("IBAN.str.endswith('0001') and date > '2021-08-01'")
    assert figures["balance"].iloc[0] == last["balance"].sum()
    assert list(overridden["bureau.leverage"]) == [0.25] * 2
    assert list(overridden["firms.leverage"]) == list(figures["firms.leverage"])
    with in_process(project) as client:
        assert [score["pd"] for score in post(client, as_json(rows))["scores"]] == expected
        for asked in (stated, now):
            scores = post(client, as_json(asked))["scores"]
            written = scored(project, asked, tmp_path)["pd"]
            assert [score["pd"] for score in scores] == pytest.approx(list(written), abs=1e-5)
        # Which feed's it is cannot be told.
        assert "leverage" in str(post(client, as_json(now.assign(leverage=0.25)), status=422))
    assert "No `bureau` row" in str(scores[0]["warnings"])
    assert "latest record from bureau is over 100 days old" in str(scores[1]["warnings"])


@pytest.mark.integration
def test_each_feed_is_checked_under_its_own_name(tmp_path):
    book, folder = export(), Folder(tmp_path)
    del book["customers"], book["firms"]
    with pytest.raises(InputError, match=r"(?s)balances.*none of its 6,000 rows names a firm"):
        folder.read({name: book[name] for name in book.keys() - {"aliases"}}, balances=BY_ACCOUNT)
    assert "spillover.bureau" in Context(folder.settle({"applications": "x"})).suites()

    del book["bureau"]
    found = folder.findings(book, balances='columns = { firm_id = "IBAN" }')
    assert found["several_accounts"] is False
    book["firms"] = book.pop("balances").rename(columns={"IBAN": "Account ID"})
    assert folder.read(book).schema.of("firms").closed_after == 2
    assert "spillover.bureau" not in Context(folder.settle({"applications": "x"})).suites()
