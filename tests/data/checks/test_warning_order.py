import numpy as np
import pandas as pd


def test_a_leak_is_printed_before_harmless_warnings(folder, capsys):
    random = np.random.default_rng(0)
    bad = random.random(600) < 0.2
    loans = pd.DataFrame({"score": (bad + random.normal(0, 0.45, 600)).round(3), "default": bad.astype(int)})
    names = {f"officer_{number}_name": [f"N{row}" for row in range(600)] for number in range(6)}
    folder.read({"applications": loans.assign(**names)})
    warnings = [line for line in capsys.readouterr().err.splitlines() if "Warning" in line]
    assert len(warnings) == 5 and "gives_outcome_away" in warnings[0]
