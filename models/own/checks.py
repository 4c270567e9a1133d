"""What Spillover relies on in every model. Its own models pass the same checks."""

import pickletools
import zipfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import cached_property
from json import dumps, loads
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose, assert_array_equal

from spillover.features.dataset.examples import Examples
from spillover.features.dataset.feature_spec import FeatureSpec
from spillover.models.base import Labelled, Model
from spillover.models.catalogue import options_of
from spillover.models.metrics import auc
from spillover.models.own.invented import small_book, tabular, unlinked

LEAST_AUC = 0.65


@dataclass(frozen=True)
class Subject:
    """A fitted model and the rows that it learned from. The checks that fit another use `options`."""

    model: Model
    train: Labelled
    validation: Labelled
    options: dict[str, Any]

    @cached_property
    def some(self) -> Examples:
        return self.validation.examples.take(np.arange(60))

    def fitted(self, train: Labelled, validation: Labelled, seed: int = 0) -> Model:
        model = _made(type(self.model), train.examples.spec, self.options)
        model.fit(train, validation, seed)
        return model


def check_model(model: type[Model], options: dict[str, Any] | None = None) -> None:
    """Fit a `Model` subclass on small invented books, and raise an `AssertionError` that lists the checks it fails.

    `options` are those of its `[models]` section.
    """
    train, validation = small_book(1200, 0), small_book(400, 1)
    fitted = _made(model, train.examples.spec, options or {})
    fitted.fit(train, validation, 0)
    subject, errors = Subject(fitted, train, validation, options or {}), {}
    for check in CHECKS:
        try:
            check(subject)
        except Exception as error:
            errors[check.__name__] = error
    if errors:
        lines = [f"- {name}: {type(error).__name__}: {str(error).strip()}" for name, error in errors.items()]
        head = f"{model.__name__} fails {len(errors)} of {len(CHECKS)} checks:"
        raise AssertionError("\n".join([head, *lines])) from next(iter(errors.values()))


def it_learns(subject: Subject) -> None:
    logits = subject.model.logits(subject.train.examples)
    _require(np.shape(logits) == (len(subject.train),), "`logits` must give one number for each row.")
    found = auc(subject.train.defaults, logits)
    _require(
        found > LEAST_AUC, f"Its training AUC is {found:.2f}. A higher logit must mean a likelier default."
    )


def a_row_scores_the_same_alone_shuffled_and_repeated(subject: Subject) -> None:
    model, some, why = (
        subject.model,
        subject.some,
        "A row's logit must not depend on the rows that come with it.",
    )
    logits, mixed = model.logits(some), np.random.default_rng(0).integers(len(some), size=400)
    alone = [model.logits(some.take(np.array([row])))[0] for row in range(len(some))]
    assert_allclose(alone, logits, atol=4e-6, err_msg=why)
    assert_allclose(model.logits(some.take(mixed)), logits[mixed], atol=4e-6, err_msg=why)


def it_leaves_its_examples_as_they_were(subject: Subject) -> None:
    rows = subject.some.take(np.arange(len(subject.some)))
    before = [values.copy() for _, values in rows.arrays()]
    subject.model.logits(rows)
    subject.model.attributions(rows)
    for (name, values), earlier in zip(rows.arrays(), before, strict=True):
        _require(
            values.tobytes() == earlier.tobytes(), f"Scoring changed `{name}`, which other models read too."
        )


def it_reloads_from_plain_files(subject: Subject) -> None:
    model, why = subject.model, "`load` must restore all that `fit` learned."
    loaded = _made(type(model), model.spec, loads(dumps(asdict(model.options))))
    with TemporaryDirectory() as scratch:
        model.save(folder := Path(scratch))
        for path in filter(Path.is_file, folder.rglob("*")):
            _require(
                not _holds_a_pickle(path), f"{path.name} holds a pickle, and loading one can run any code."
            )
        loaded.load(folder)
    assert_allclose(loaded.logits(subject.some), model.logits(subject.some), atol=4e-7, err_msg=why)
    _require(loaded.inputs == model.inputs, why)


def it_scores_blanks_extremes_and_new_categories_with_no_links(subject: Subject) -> None:
    spec = subject.model.spec
    table = np.full((2, len(spec.columns)), np.nan)
    table[1, : len(spec.numbers)] = 1e30
    rows = unlinked(spec, table, np.array([[value] * len(spec.categories) for value in (None, "never seen")]))
    for method in (subject.model.logits, subject.model.attributions):
        _require(
            np.isfinite(method(rows)).all(), f"`{method.__name__}` must be finite whatever a form holds."
        )


def attributions_follow_the_logit_and_name_only_its_inputs(subject: Subject) -> None:
    model, some, factors = subject.model, subject.some, np.array(subject.model.spec.factors)
    moves = model.attributions(some)
    _require(moves.shape == (len(some), len(factors)), "`attributions` must be rows x `spec.factors`.")
    _require(
        np.corrcoef(moves.sum(axis=1), model.logits(some))[0, 1] > 0.6,
        "A row's attributions must add up to about its logit less a typical one's.",
    )
    _require(
        set(factors[moves.any(axis=0)]) <= model.inputs <= set(factors),
        "`inputs` must name every factor with an attribution, and only `spec.factors`.",
    )
    why = "A row's attributions must not depend on the rows that come with it."
    assert_allclose(model.attributions(some.take(np.array([5]))), moves[[5]], atol=1e-4, err_msg=why)


def the_seed_decides_the_model(subject: Subject) -> None:
    train = subject.train.take(np.arange(700))
    first, second = (subject.fitted(train, subject.validation, 3).logits(subject.some) for _ in range(2))
    assert_array_equal(first, second, err_msg="All randomness must come from `seed`.")


def it_honours_sample_weights(subject: Subject) -> None:
    # Most rows say the opposite of the few that carry the weight.
    heavy, (risk, defaults) = np.arange(300) % 3 == 0, _one_column()
    examples = tabular(pd.DataFrame({"x": np.where(heavy, risk, -risk)}))
    rows = Labelled(examples, defaults, weights=np.where(heavy, 50.0, 1.0))
    found = auc(defaults[heavy], subject.fitted(rows, rows).logits(examples)[heavy])
    _require(found > LEAST_AUC, "`fit` must weigh each row by `train.weights`, where those are not None.")


def it_fits_a_book_of_one_category_or_one_constant(subject: Subject) -> None:
    risk, defaults = _one_column()
    for column in (np.where(risk > 0.5, "weak", "sound"), np.ones(len(risk))):
        rows = Labelled(tabular(pd.DataFrame({"x": column})), defaults)
        model = subject.fitted(rows, rows)
        _require(np.isfinite(model.logits(rows.examples)).all(), "`logits` must be finite.")
        _require(
            model.attributions(rows.examples).shape == (len(rows), 1), "`attributions` has the wrong shape."
        )


CHECKS: tuple[Callable[[Subject], None], ...] = (
    it_learns,
    a_row_scores_the_same_alone_shuffled_and_repeated,
    it_leaves_its_examples_as_they_were,
    it_reloads_from_plain_files,
    it_scores_blanks_extremes_and_new_categories_with_no_links,
    attributions_follow_the_logit_and_name_only_its_inputs,
    the_seed_decides_the_model,
    it_honours_sample_weights,
    it_fits_a_book_of_one_category_or_one_constant,
)


def _made(model: type[Model], spec: FeatureSpec, options: dict[str, Any]) -> Model:
    return model(spec, options_of(model, options, model.__name__))


def _one_column() -> tuple[np.ndarray, np.ndarray]:
    random = np.random.default_rng(0)
    risk = random.normal(size=300)
    return risk, (risk + random.normal(size=300) > 1).astype(float)


def _holds_a_pickle(path: Path) -> bool:
    """As pickle and joblib write one, or in a zip, as `torch.save` does. It is parsed and never run."""
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            return any(name.endswith(".pkl") for name in archive.namelist())
    with suppress(ValueError), path.open("rb") as file:
        return next(pickletools.genops(file))[0].name == "PROTO" and file.read(1) in b"\x95c}]("
    return False


def _require(holds: Any, message: str) -> None:
    if not holds:
        raise AssertionError(message)
