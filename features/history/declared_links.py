"""Links that an applicant declares on its form, as arrays of keys."""

from typing import Any

import numpy as np

from spillover.features import names
from spillover.features.days import NEVER
from spillover.features.keys import name_key, text_keys
from spillover.features.ragged import cells

# `inward` and `outward` are the relation's keys as its target and its source see it.
DECLARED = np.dtype(
    [
        *[(name, "<i8") for name in ("source", "target", "day", "end")],
        *[(name, "<u4") for name in ("inward", "outward")],
        ("weight", "<f8"),
    ]
)


def declared_links(sources: Any, targets: Any, relations: Any, weights: Any) -> np.ndarray:
    """From sequences of equal length. A weight may be NaN or None."""
    distinct, which = np.unique(np.asarray(relations, object), return_inverse=True)
    ways = {
        way: np.array([name_key(names.link(family, relation)) for relation in distinct], np.uint32)[which]
        for way, family in (("inward", names.LINK_IN), ("outward", names.LINK_OUT))
    }
    ends = {"source": text_keys(sources), "target": text_keys(targets)}
    return cells(
        DECLARED, **ends, **ways, weight=np.nan_to_num(np.array(weights, float), nan=1), day=-NEVER, end=NEVER
    )
