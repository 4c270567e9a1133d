import numpy as np
import pytest
from scipy.special import expit

from spillover.models.calibration import Calibration


def test_defaults_that_training_saw_set_the_level_but_not_the_slope():
    random = np.random.default_rng(0)
    logits = random.normal(-3, 1, 40_000)
    defaults = (random.random(len(logits)) < expit(logits)).astype(float)
    learned = (defaults == 1) & (random.random(len(logits)) < 0.3)
    logits += 2 * learned

    plain, fitted = (Calibration.fit(logits, defaults, 0.0003, {}, marks) for marks in (None, learned))

    assert plain.slope > 1.2
    assert fitted.slope == pytest.approx(1, abs=0.08)
    assert fitted.pds(logits).mean() == pytest.approx(defaults.mean(), rel=1e-3)


def test_a_window_whose_every_default_was_seen_keeps_its_level():
    logits = np.linspace(-5, 0, 200)
    defaults = (np.arange(200) % 20 == 19).astype(float)
    fitted = Calibration.fit(logits, defaults, 0.0003, {}, defaults == 1)
    assert fitted.slope == pytest.approx(1, abs=0.1)
    assert fitted.pds(logits).mean() == pytest.approx(0.05, rel=1e-2)
