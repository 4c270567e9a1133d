import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit

from spillover.core.settings.risk import DEFAULT_GRADES, Promotion
from spillover.data.tables import TEXT, Book, Columns, Schema
from spillover.models.calibration import Calibration
from spillover.models.metrics import placements
from spillover.monitoring.promotion import gate, holdout
from spillover.monitoring.promotion.comparison import auc_of
from spillover.monitoring.segments import bands

SCALE = Calibration(1, 0, 0.0003, DEFAULT_GRADES)


def contest(count=8000, challenger_noise=0.3, champion_noise=0.3, seed=0):
    """Two noisy views of the same true log-odds."""
    rng = np.random.default_rng(seed)
    truth = rng.normal(-3.5, 1.3, count)
    return pd.DataFrame(
        {
            "default": (rng.random(count) < expit(truth)).astype(int),
            "pd": expit(truth + rng.normal(0, challenger_noise, count)),
            "champion_pd": expit(truth + rng.normal(0, champion_noise, count)),
        }
    )


def judge(rows, **policy):
    verdict = gate.compare(rows, SCALE, Promotion(**policy))
    return json.loads(json.dumps(verdict, allow_nan=False))


def shifted(pds, by):
    return expit(logit(pds) + by)


def test_an_equal_challenger_passes_and_the_bound_is_delongs():
    rows = contest()
    verdict = judge(rows)
    defaults, *scores = (rows[name].to_numpy() for name in rows)
    pairs = zip(*(placements(defaults, of) for of in scores), strict=True)
    error = np.sqrt(sum((new - old).var(ddof=1) / len(new) for new, old in pairs))
    assert verdict["passed"]
    assert verdict["auc"]["lower_bound"] == pytest.approx(verdict["auc"]["difference"] - 1.644854 * error)


def test_a_challenger_that_ranks_worse_fails_unless_the_margin_allows_it():
    rows = contest(challenger_noise=1.0)
    assert not judge(rows)["auc"]["passed"]
    assert judge(rows)["status"] == "failed"
    assert judge(rows, auc_margin=0.2)["auc"]["passed"]


@pytest.mark.parametrize("by", [-0.7, 0.7])
def test_the_same_ranking_at_the_wrong_level_fails_on_calibration(by):
    rows = contest()
    verdict = judge(rows.assign(pd=shifted(rows["champion_pd"], by)))
    assert verdict["auc"]["passed"]
    assert not verdict["passed"]
    assert "is significantly worse" in verdict["summary"]
    assert judge(rows.assign(pd=rows["champion_pd"], champion_pd=shifted(rows["champion_pd"], by)))["passed"]


def test_a_downturn_that_both_miss_alike_does_not_fail_a_twin():
    low = contest().assign(champion_pd=lambda rows: shifted(rows["champion_pd"], -0.7))
    assert judge(low.assign(pd=shifted(low["champion_pd"], -0.001)))["passed"]
    assert judge(low.assign(pd=low["champion_pd"]))["passed"]


def test_equally_good_models_seldom_fail_on_calibration():
    failures = sum(not judge(contest(2000, seed=seed))["calibration"]["passed"] for seed in range(60))
    assert failures <= 3


@pytest.mark.parametrize(
    ("defaults", "status"), [(0, "insufficient_data"), (29, "insufficient_data"), (30, "passed")]
)
def test_the_gate_needs_thirty_defaults(defaults, status):
    rows = contest().assign(pd=lambda rows: rows["champion_pd"])
    kept = rows[(rows["default"] == 0) | (rows["default"].cumsum() <= defaults)]
    assert judge(kept)["status"] == status


def test_copies_of_a_firms_application_do_not_narrow_the_interval():
    rows = contest(2000).rename_axis("firm_id").reset_index()
    assert auc_of(pd.concat([rows] * 4)).error == pytest.approx(auc_of(rows).error, rel=0.02)


def test_the_worst_segment_is_where_the_challenger_was_spoiled():
    rows = contest().assign(**{"segment.size": ["small", "large"] * 4000})
    rows.loc[rows["segment.size"] == "large", "pd"] = 0.05
    worst = judge(rows)["worst_segment"]
    assert (worst["by"], worst["segment"], worst["challenger"]) == ("size", "large", 0.5)


def test_grade_moves_and_flips_are_counted():
    rows = pd.DataFrame(
        [(1, 0.2, 0.05), (0, 0.2, 0.05), (0, 0.03, 0.12), (1, 0.01, 0.01), (0, 0.1, 0.09)],
        columns=["default", "pd", "champion_pd"],
    )
    verdict = judge(rows, fewest_defaults=2, cutoff=0.1)
    assert [verdict["grades"][key] for key in ("better", "worse", "two_or_more")] == [1, 2, 3]
    assert verdict["grades"]["counts"][3][5] == 2
    assert verdict["flips"]["now_declined"] == {"rows": 3, "defaults": 1}
    assert verdict["flips"]["now_accepted"] == {"rows": 1, "defaults": 0}


def test_a_challenger_gains_nothing_from_defaults_that_it_learned_from_other_loans():
    rows = contest(challenger_noise=1.0)
    learned = (rows["default"] == 1) & (rows.index % 2 == 0)
    rows.loc[learned, "pd"] = shifted(rows["pd"][learned], 2)
    assert judge(rows)["auc"]["passed"]
    verdict = judge(rows.assign(purged=learned))
    assert (verdict["auc"]["passed"], verdict["purged"]) == (False, learned.sum())
    assert verdict["rows"] == len(rows) - learned.sum()


def test_the_purge_does_not_reward_pds_that_are_too_low():
    rows = contest().assign(purged=lambda rows: (rows["default"] == 1) & (rows.index % 2 == 0))
    low = shifted(rows["champion_pd"], -0.7)
    assert not judge(rows.assign(pd=low))["calibration"]["passed"]
    assert judge(rows.assign(pd=rows["champion_pd"], champion_pd=low))["passed"]


def first(rows, **policy):
    return json.loads(json.dumps(gate.first_champion(rows, Promotion(**policy)), allow_nan=False))


def test_a_first_champion_must_beat_chance():
    rows = contest()
    assert first(rows)["passed"]
    assert not first(rows.assign(pd=rows["pd"].to_numpy()[::-1]))["passed"]


@pytest.mark.parametrize(("by", "passed"), [(-2, False), (-0.7, True), (0.7, True), (2, False)])
def test_a_first_champions_level_may_miss_only_by_what_the_cycle_explains(by, passed):
    verdict = first(contest().assign(pd=lambda rows: shifted(rows["pd"], by)))
    assert verdict["passed"] == passed
    assert ("spillover recalibrate" in verdict["remedy"]) != passed


@pytest.mark.parametrize("rule", [first, judge])
def test_too_few_defaults_are_insufficient_before_or_after_the_purge(rule):
    rows = contest().assign(pd=lambda rows: rows["champion_pd"])
    rows = rows[: np.flatnonzero(rows["default"])[29]]
    assert (rule(rows)["status"], rule(rows, fewest_defaults=29)["status"]) == ("insufficient_data", "passed")
    learned = rows.assign(purged=(rows["default"] == 1) & (rows["default"].cumsum() > 9))
    assert "gap_months" in rule(learned, fewest_defaults=29)["remedy"]


def applications(ids, index=None, **columns):
    return pd.DataFrame({"application_id": pd.array(list(ids), TEXT), **columns}, index)


def schema(*features, has_ids=True):
    return Schema({"applications": Columns(dict.fromkeys(features, "number"))}, has_ids)


def test_dated_rows_must_come_after_all_that_was_learned_and_not_be_redated():
    days = pd.to_datetime(["2020-01-10", "2020-02-10", "2020-03-10"])
    used = Book({"applications": applications("abc", ["train", "validation", "test"], date=days)}, schema())
    rows = applications("xyca", date=pd.to_datetime(["2020-01-20", "2020-02-10", "2020-03-10", "2020-04-01"]))
    assert holdout.unseen(used, rows, schema()).tolist() == [False, False, True, False]


def test_undated_rows_are_known_by_content_when_renumbered_and_given_a_new_column():
    learned = applications("123", ["train", "validation", "test"], amount=[10.0, 20.0, 30.0])
    used = Book({"applications": learned}, schema("amount", has_ids=False))
    rows = applications("1234", amount=[5.0, 10.0, 20.0, 30.0], age=[1.0, 2.0, 3.0, 4.0])
    found = holdout.unseen(used, rows, schema("age", "amount", has_ids=False))
    assert found.tolist() == [True, False, False, True]


def test_bands_keep_missing_and_rare_values_apart():
    sizes = bands(pd.Series([*range(1, 13), None], dtype=float))
    assert sizes.value_counts().to_dict() == {
        "up to 3": 3,
        "over 3 to 6": 3,
        "over 6 to 9": 3,
        "over 9": 3,
        "(missing)": 1,
    }
    sectors = bands(pd.Series([*"abcdefghij" * 2, "y", "z", None]))
    assert list(sectors[-3:]) == ["(other)", "(other)", "(missing)"]
