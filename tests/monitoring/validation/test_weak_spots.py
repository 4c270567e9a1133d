import numpy as np
import pandas as pd
from scipy.special import expit

from spillover.monitoring.validation.weak_spots import search


def test_a_part_is_flagged_for_its_own_fault_and_not_for_the_whole_windows():
    random = np.random.default_rng(0)
    score, kind = random.normal(size=6000), random.choice(["a", "b", "c", "d", "e", "f"], 6000)
    values = pd.DataFrame({"score": score, "kind": kind.astype(object)})

    def flagged(logits):
        rows = pd.DataFrame(
            {"pd": expit(score - 2.5), "default": (random.random(6000) < expit(logits)).astype(int)}
        )
        return [(spot["name"], spot["fault"]) for spot in search(rows, values)["worst"] if spot["flagged"]]

    assert flagged(1.3 * score - 1.5) == []
    assert flagged(score - 2.5 + (kind == "b"))[0] == ("b", "PD too low")
    assert flagged(np.where(kind == "c", -2.1, score - 2.5))[0] == ("c", "ranks badly")
