from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import expit

from spillover.models.base import Labelled
from spillover.models.ensemble.lasso import Lasso
from spillover.models.own.invented import tabular


def test_repeating_a_firms_rows_is_no_evidence_and_a_direction_holds():
    rng, firms = np.random.default_rng(0), np.arange(800).repeat(12)
    traits = pd.DataFrame(rng.normal(size=(800, 20))).add_prefix("x")
    defaults = (rng.random(800) < expit(traits["x0"] - traits["x1"] - 2.5)).to_numpy(float)[firms]
    examples = tabular(traits.iloc[firms].reset_index(drop=True))

    def read(spec, clusters):
        lasso = Lasso(spec)
        lasso.fit(Labelled(examples, defaults, firms=clusters), None, 0)
        return lasso.inputs

    assert read(examples.spec, firms) == {"x0", "x1"}
    assert len(read(examples.spec, None)) > 5
    assert "x1" not in read(replace(examples.spec, monotone={"x1": 1}), firms)
