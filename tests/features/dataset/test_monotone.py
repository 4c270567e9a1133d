"""What `[features] monotone` binds, beside the columns that it names."""

from contextlib import closing

import pytest

from spillover.core.errors import InputError
from spillover.core.settings.features import Features
from spillover.data.intake import review_book
from spillover.features.dataset.derived import derived_features
from spillover.features.dataset.monotone import bindings
from tests.data.lender import Folder, tables

UP, DOWN = 1, -1


@pytest.fixture(scope="module")
def bind(tmp_path_factory):
    """`amount`, `staff` and `leverage` are positive, and `margin` has both signs."""
    project = Folder(tmp_path_factory.mktemp("monotone")).write(
        tables("firms"), applications='protected = ["secured"]'
    )
    with closing(review_book(project)) as review:

        def bound(monotone, excluded=(), **derive):
            features = Features(monotone=monotone, derive=derive, exclude=excluded)
            derived = derived_features(
                review.stored, project.settings.model_copy(update={"features": features})
            )
            return bindings(review.stored, features, derived)

        yield bound


def test_a_direction_passes_to_the_features_of_a_column_and_to_the_inputs_of_a_feature(bind):
    found = bind(
        {"Amount": "up"}, per_head="staff / amount", share="amount / (amount + staff)", small="share < 0.999"
    )
    assert found.directions == {"amount": UP, "per_head": DOWN, "share": UP, "small": DOWN}
    found = bind({"per_head": "up"}, per_head="amount / staff", size="ln(staff)", other="margin * leverage")
    assert (found.directions, found.gaps) == ({"per_head": UP, "amount": UP, "staff": DOWN, "size": DOWN}, [])
    assert bind({}, clean="history.defaulted = 0").directions["clean"] == DOWN


def test_an_input_that_cannot_follow_its_feature_is_named_and_left_free(bind):
    found = bind({"profit": "down"}, profit="margin * amount")
    assert found.directions == {"profit": DOWN, "margin": DOWN}
    (gap,) = found.gaps
    assert "by way of `amount`" in gap and gap.endswith("exclude `amount`.")
    assert not bind({"profit": "down"}, ["amount"], profit="margin * amount").gaps
    found = bind({"debt": "up", "cover": "down"}, debt="amount / staff", cover="leverage / staff")
    assert "staff" not in found.directions and len(found.gaps) == 2


def test_what_cannot_be_bound_is_refused_with_its_cause(bind):
    for monotone, derive, cause in [
        ({"amount": "up"}, {"x": "amount * margin"}, "`x` does not keep to one direction as `amount` rises"),
        (
            {"amount": "up"},
            {"x": "if(amount > 9000, 'large', 'small')"},
            "`x` does not keep to one direction",
        ),
        (
            {"amount": "up", "x": "up"},
            {"x": "1 / amount"},
            "`x` would have to be bound down, and is bound up",
        ),
        ({"levrage": "up"}, {}, "Did you mean `leverage`"),
        ({"region": "up"}, {}, "is a category"),
        ({"secured": "up"}, {}, "is ignored or protected"),
        ({"history.defaulted": "down"}, {}, "always bound up"),
    ]:
        with pytest.raises(InputError, match=cause):
            bind(monotone, **derive)
    assert bind({"amount": "up"}, ["x"], x="amount * margin").directions == {"amount": UP}
