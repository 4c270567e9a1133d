"""Default episodes from the tape, against tapes worked by hand and a naive reference."""

from datetime import date

import numpy as np
import pandas as pd
import pytest

from spillover.core.errors import InputError
from spillover.data import versions
from spillover.data.intake import review_book
from spillover.data.tape.defaults import merged_episodes
from spillover.data.tape.facilities import facilities
from spillover.data.tape.reconciliation import reconcile
from spillover.features.days import to_days
from spillover.features.history.aliases import Aliases
from spillover.features.history.default_episodes import DefaultEpisodes
from spillover.features.history.labels import mature_outcomes
from spillover.features.keys import text_keys

pytestmark = pytest.mark.integration

ENDS = pd.date_range("2021-01-31", periods=24, freq="ME")
RULE = '[target.default]\nstatuses = ["Written off"]'
ROWS = {
    ".": (10_000, 0, 0, "ACTIVE"),
    "L": (10_000, 900, 91, "ACTIVE"),
    "9": (10_000, 900, 90, "ACTIVE"),
    "a": (10_000, 500, 120, "ACTIVE"),
    "h": (10_000, 300, 120, "ACTIVE"),
    "s": (10_000, 300, 30, "ACTIVE"),
    "B": (80_000, 0, 0, "ACTIVE"),
    "W": (0, 0, 0, "WRITTEN_OFF"),
    "M": (0, 0, 0, "Matured"),
}


def tape(**facilities):
    """Each facility, named FIRM_NUMBER, has a letter of `ROWS` or a space for each month-end."""
    rows = [
        (name, name.split("_")[0], day, *ROWS[letter])
        for name, letters in (facilities | {"other_1": "." * len(ENDS)}).items()
        for day, letter in zip(ENDS, letters, strict=False)
        if letter != " "
    ]
    columns = ["facility_id", "firm_id", "date", "balance", "arrears", "days_past_due", "status"]
    return pd.DataFrame(rows, columns=columns)


def reviewed(folder, rows, loans=(("other", "2021-01-05"),), more=None, **settings):
    applications = pd.DataFrame(loans, columns=["firm_id", "date"])
    book = {"applications": applications, "exposures": rows} | (more or {})
    review = review_book(folder.write(book, **{"target": RULE} | settings))
    review.conclude()
    return review


def listed(book):
    episodes = merged_episodes(book.outcomes)[["firm_id", "default_date", "cure_date"]]
    return {(firm, start, None if pd.isna(cure) else cure) for firm, start, cure in episodes.to_numpy()}


def test_episodes_worked_by_hand(folder):
    exposures = tape(
        cured_1="..LL......",
        relapse_1="L..L.....L",
        ninety_1="999",
        small_1="aaa",
        summed_1=".h.",
        summed_2=".s",
        diluted_1="LLM",
        diluted_2="B",
        lost_1=".W",
        back_1=".W",
        back_2="     ...",
        open_1=" " * 21 + "L..",
    )
    # A stray row before a month's end moves nobody's cure.
    stray = exposures.tail(1).assign(facility_id="stray", date=ENDS[6] - pd.Timedelta(days=2))
    exposures = pd.concat([exposures, stray])
    by_hand = [("cured", 2, 6), ("relapse", 0, 6), ("relapse", 9, 12), ("summed", 1, 4), ("diluted", 1, 4)]
    by_hand += [("lost", 1, None), ("back", 1, 7), ("open", 21, None)]
    expected = {(firm, ENDS[start], cure and ENDS[cure]) for firm, start, cure in by_hand}
    assert listed(reviewed(folder, exposures).stored) == expected


def naive_episodes(exposures, days, absolute, relative, probation):
    found, current, clean, lost = set(), {}, {}, {}
    for day, rows in exposures.groupby("date"):
        for firm in exposures["firm_id"].unique():
            own = rows[rows["firm_id"] == firm]
            material = own["arrears"].sum() > max(absolute, relative * own["balance"].sum())
            if (own["status"] == "WRITTEN_OFF").any() or (own["days_past_due"].max() > days and material):
                current.setdefault(firm, day)
                clean[firm], lost[firm] = 0, (own["status"] == "WRITTEN_OFF").any()
            elif firm in current and (len(own) or clean[firm] or not lost[firm]):
                clean[firm] += 1
                if clean[firm] == probation:
                    found.add((firm, current.pop(firm), day))
    return found | {(firm, start, None) for firm, start in current.items()}


@pytest.mark.parametrize("seed", range(3))
def test_episodes_equal_a_naive_reference(folder, seed):
    random = np.random.default_rng(seed)
    letters = [*ROWS, *"....    "]
    exposures = tape(**{f"F{n % 8}_{n}": "".join(random.choice(letters, 24)) for n in range(12)})
    if seed:
        # Last working days, and a month that never came.
        exposures = exposures[exposures["date"] != ENDS[7]]
        exposures = exposures.assign(date=exposures["date"].map(pd.offsets.BDay().rollback))
    days, absolute, relative, probation = [(90, 500, 0.01, 3), (30, 0, 0.05, 1), (89, 299, 0, 5)][seed]
    rule = f"{RULE}\ndays_past_due = {days}\nabsolute = {absolute}\nrelative = {relative}"
    rule += f"\nprobation_months = {probation}"
    book = reviewed(folder, exposures.sample(frac=1, random_state=0), target=rule).stored
    assert listed(book) == naive_episodes(exposures, days, absolute, relative, probation)


def in_default(book, firm, *days):
    episodes = DefaultEpisodes.of(book.outcomes, Aliases.of(book.outcomes))
    return episodes.known_in_default(text_keys([firm] * len(days)), to_days(list(days))).tolist()


def test_a_late_tape_tells_of_a_default_and_of_its_cure_late(folder):
    book, late = (reviewed(folder, tape(F_1=".LM"), exposures=f"lag_days = {lag}").stored for lag in (0, 10))
    assert in_default(book, "F", "2021-02-27", "2021-02-28", "2021-05-30", "2021-05-31") == [0, 1, 1, 0]
    assert in_default(late, "F", "2021-03-09", "2021-03-10", "2021-06-09", "2021-06-10") == [0, 1, 1, 0]
    assert listed(late) == listed(book)


def test_a_loan_has_a_label_only_where_the_tape_covers_its_horizon(folder):
    loans = [("F", "2020-12-20"), ("F", "2021-01-10"), ("F", "2021-06-01"), ("other", "2021-12-31")]
    review = reviewed(folder, tape(F_1="....L"), [*loans, ("other", "2022-01-01"), ("other", "2024-01-01")])
    outcomes = mature_outcomes(review.stored.outcomes, review.project.settings.target, date(2025, 1, 1))
    np.testing.assert_array_equal(outcomes, [np.nan, 1, np.nan, 0, np.nan, np.nan])
    # January's tape is hidden then, and the horizon of the second loan ends in January.
    outcomes = mature_outcomes(review.stored.outcomes, review.project.settings.target, date(2022, 1, 20))
    assert np.isnan(outcomes).all()
    assert "defaults_start_late" in {finding.rule for finding in review.findings}


def test_a_tape_with_no_default_is_a_book_too(folder):
    review = reviewed(folder, tape())
    assert listed(versions.open_book(review.project, review.keep().version)) == set()


def test_delivered_defaults_are_combined_and_reconciled(folder):
    delivered = pd.DataFrame(
        [
            ("same", "2021-02-28", None),
            ("near", "2021-02-10", "2021-02-20"),
            ("early", "2021-01-05", "2021-12-01"),
            ("court", "2022-03-03", None),
            ("old", "2015-03-03", "2016-01-01"),
        ],
        columns=["firm_id", "default_date", "cure_date"],
    )
    exposures = tape(same_1=".LM", near_1=".LM", early_1="...LM", unlisted_1="L")
    review = reviewed(folder, exposures, more={"defaults": delivered}, defaults='accept = ["ids_unmatched"]')
    book = versions.open_book(review.project, review.keep().version)
    assert reconcile(book).set_index("firm_id")["result"].to_dict() == {
        "same": "agreed",
        "near": "agreed",
        "early": "dates differ",
        "court": "delivered only",
        "old": "outside the tape",
        "unlisted": "tape only",
    }
    assert "defaults_differ" in {finding.rule for finding in review.findings}
    assert {
        ("same", ENDS[1], None),
        ("early", pd.Timestamp("2021-01-05"), pd.Timestamp("2021-12-01")),
    } < listed(book)
    assert in_default(book, "same", "2022-06-01") == [True]
    # The next delivery is compared with what was delivered, not with what was derived.
    assert review_book(review.project, book.version).passed


def test_a_facility_closes_by_its_status_or_by_leaving_the_tape(folder):
    exposures = tape(F_1="..MM", F_2=" ..", F_3=".M." + "." * 21, F_4=". .W")
    closed = facilities(reviewed(folder, exposures).stored).set_index("facility_id")["close_date"]
    assert closed.dropna().to_dict() == {"F_1": ENDS[2], "F_2": ENDS[3], "F_4": ENDS[3]}


@pytest.mark.parametrize(
    ("spoil", "target", "message"),
    [
        (lambda rows: rows.assign(balance=-rows["balance"]), RULE, "owed_is_negative"),
        (lambda rows: rows.drop(columns="days_past_due"), "[target.default]", "nobody would default"),
        (lambda rows: rows.drop(columns="status"), RULE, "no `status`"),
        (lambda rows: rows, RULE.replace("Written", "Writen"), "unknown_status"),
        (lambda rows: pd.concat([rows, rows.tail(1)]), RULE, "duplicate_key"),
        (lambda rows: rows.assign(lgd=45), RULE, "lgd_range"),
        (lambda rows: rows, "", r"add \[target.default\]"),
    ],
)
def test_a_tape_that_would_give_wrong_defaults_is_refused(folder, spoil, target, message):
    with pytest.raises(InputError, match=message):
        reviewed(folder, spoil(tape(F_1=".LW")), target=target)
