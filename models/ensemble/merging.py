"""Several members' trees as one booster, so that scoring and TreeSHAP each take one call."""

import copy
import json
from collections.abc import Sequence

import numpy as np
import xgboost
from scipy.special import expit, logit

from spillover.models.estimators.trees import Boosted


def merged(members: Sequence[Boosted], weights: Sequence[float]) -> Boosted:
    """Its logit is the weighted sum of theirs. They were fitted on the same rows, and so read the same inputs."""
    trees, start = list[dict](), 0.0
    for member, weight in zip(members, weights, strict=True):
        document = json.loads(member.booster.save_raw("json"))
        settings, model = (
            document["learner"]["learner_model_param"],
            document["learner"]["gradient_booster"]["model"],
        )
        start += weight * logit(json.loads(settings["base_score"])[0])
        for tree in model["trees"]:
            # In XGBoost's JSON schema, a leaf keeps its value where a branch keeps its threshold.
            scales = np.where(np.array(tree["left_children"]) < 0, weight, 1)
            trees.append(
                tree | {"id": len(trees), "split_conditions": (scales * tree["split_conditions"]).tolist()}
            )
    # The last member's document takes all the trees, and loses its note of where boosting stopped.
    model |= {"trees": trees, "tree_info": [0] * len(trees), "iteration_indptr": list(range(len(trees) + 1))}
    model["gbtree_model_param"]["num_trees"] = str(len(trees))
    settings["base_score"], document["learner"]["attributes"] = f"[{expit(start):.9E}]", {}
    together = copy.copy(members[0])
    together.keep(xgboost.Booster(model_file=bytearray(json.dumps(document).encode())))
    return together
