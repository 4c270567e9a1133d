"""Which candidate a retrain registers."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from spillover.flows.steps.retraining import select


@pytest.mark.parametrize(
    ("noise", "refitted", "expected"), [(0.4, True, "second"), (0.4, False, "first"), (3, True, "first")]
)
def test_a_refitted_model_gives_way_only_to_a_significantly_better_one(noise, refitted, expected):
    rng = np.random.default_rng(0)
    risk, luck, error = rng.normal(size=(3, 200))
    dataset = SimpleNamespace(
        rows_of=lambda _: np.arange(200),
        outcomes=(risk + luck > 1).astype(float),
        firms=np.arange(1, 201),
        sample=SimpleNamespace(marks=pd.DataFrame({"purged": np.zeros(200, bool)})),
    )
    worse = risk + noise * error
    # After a refit, its PDs know the outcomes, and must count for nothing.
    second = {"pds": dataset.outcomes, "held_out": worse} if refitted else {"pds": worse, "held_out": None}
    candidates = {"first": SimpleNamespace(pds=risk, held_out=None), "second": SimpleNamespace(**second)}
    assert select(dataset, candidates) == expected
