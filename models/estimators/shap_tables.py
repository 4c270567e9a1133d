"""Tables of XGBoost's own TreeSHAP values, which are twenty times faster to look up than to compute.

Shapley values add up over leaves, and a leaf's part depends only on the way that a row turns at each split above it.
So XGBoost is asked once for every such pattern of turns, and a row looks up the patterns that it has.
"""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import xgboost
from scipy import sparse

# A table doubles with each level, and takes XGBoost as long to fill as a few rows for each pattern would.
DEEPEST, MOST_FORKS = 6, 30_000
# The values of this many rows stay in a processor's cache until they are added up.
ROWS = 32
# Asked at a time. XGBoost's time grows with the square of a model's outputs.
FORKS = 64

# In XGBoost's JSON schema.
Tree = dict[str, Any]
# A split with a leaf below it, as its tree and the nodes from the root to it.
Fork = tuple[Tree, list[int]]


@dataclass(frozen=True)
class ShapTables:
    # Of each distinct split: its threshold, and its input, counted again after the last if blanks go right.
    thresholds: np.ndarray
    inputs: np.ndarray
    # Levels x forks: the splits on the way to each fork.
    splits: np.ndarray
    # Levels x (forks x patterns): what the fork's leaves add to the input that is split at that level.
    table: np.ndarray
    # Inputs x (levels x forks), to add those up.
    sums: sparse.csr_array

    @classmethod
    def of(cls, booster: xgboost.Booster) -> "ShapTables | None":
        """None for trees that are too deep or too many, or have no split."""
        document = json.loads(booster.save_raw("json"))
        trees = document["learner"]["gradient_booster"]["model"]["trees"]
        forks = [fork for tree in trees for fork in _forks(tree, [0])]
        levels, width = max((len(path) for _, path in forks), default=0), booster.num_features()
        if not 0 < levels <= DEEPEST or len(forks) > MOST_FORKS:
            return None
        # A shorter way ends by repeating a split, where its table holds zeros.
        padded = [(tree, path + path[-1:] * (levels - len(path))) for tree, path in forks]
        features, conditions, blank_left = (
            np.array([[tree[part][node] for node in path] for tree, path in padded]).T
            for part in ("split_indices", "split_conditions", "default_left")
        )
        distinct, splits = np.unique(
            features + width * (blank_left == 0) + 1j * conditions, return_inverse=True
        )
        ones = np.ones(features.size, np.float32), (features.ravel(), np.arange(features.size))
        starts = range(0, len(forks), FORKS)
        return cls(
            distinct.imag.astype(np.float32)[:, None],
            distinct.real.astype(int),
            splits.reshape(features.shape),
            np.hstack([_asked_of_xgboost(document, forks[at : at + FORKS], levels) for at in starts]),
            sparse.csr_array(ones, shape=(width, features.size)),
        )

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        """Rows x inputs. Each row's values are the same to the last bit in any batch."""
        levels, forks = self.splits.shape
        columns = np.ascontiguousarray(inputs.T)
        filled = np.concatenate([np.fmax(columns, -np.inf), np.fmin(columns, np.inf)])
        goes_right = (filled.take(self.inputs, axis=0) >= self.thresholds).view(np.uint8)
        patterns = np.zeros((forks, len(inputs)), np.uint8)
        for splits in self.splits[::-1]:
            patterns += patterns
            patterns += goes_right.take(splits, axis=0)
        starts, values = np.arange(forks)[:, None] << levels, np.empty(inputs.shape)
        for row in range(0, len(inputs), ROWS):
            found = self.table.take(starts + patterns[:, row : row + ROWS], axis=1, mode="clip")
            values[row : row + ROWS] = (self.sums @ found.reshape(levels * forks, -1)).T
        return values


def _forks(tree: Tree, path: list[int]) -> Iterator[Fork]:
    children = tree["left_children"][path[-1]], tree["right_children"][path[-1]]
    if children[0] >= 0:
        splits = [child for child in children if tree["left_children"][child] >= 0]
        if len(splits) < 2:
            yield tree, path
        for child in splits:
            yield from _forks(tree, [*path, child])


def _asked_of_xgboost(document: dict[str, Any], forks: list[Fork], levels: int) -> np.ndarray:
    """The table, from a model with an output for each fork, on a row for each pattern."""
    patterns, count = range(2**levels), len(forks)
    going_right = [[pattern for pattern in patterns if pattern >> level & 1] for level in range(levels)]
    learner = document["learner"]
    learner["objective"] = {"name": "reg:squarederror", "reg_loss_param": {"scale_pos_weight": "1"}}
    learner["learner_model_param"] |= {
        "num_feature": str(levels),
        "num_target": str(count),
        "base_score": "[0]",
    }
    learner["gradient_booster"]["model"] |= {
        "trees": [_alone(*fork, going_right) | {"id": at} for at, fork in enumerate(forks)],
        "tree_info": list(range(count)),
        "iteration_indptr": [0, count],
        "gbtree_model_param": {"num_parallel_tree": "1", "num_trees": str(count)},
    }
    model = xgboost.Booster(model_file=bytearray(json.dumps(document, separators=(",", ":")).encode()))
    rows = xgboost.DMatrix(np.tile(patterns, (levels, 1)).T)
    values = model.predict(rows, pred_contribs=True, strict_shape=True)
    return np.ascontiguousarray(values.T[:levels]).reshape(levels, -1)


def _alone(tree: Tree, path: list[int], going_right: list[list[int]]) -> Tree:
    """A tree of only the way to a fork, whose other leaves are zero.

    Its inputs are numbered by the first level that splits on them. Each holds the pattern, as a category.
    """
    nodes = [0, *(tree[side][node] for node in path for side in ("left_children", "right_children"))]
    inputs, size = [tree["split_indices"][node] for node in path], len(nodes)
    places, categories = [nodes.index(node) for node in path], len(going_right[0])
    left, right, split, values = [-1] * size, [-1] * size, [0] * size, [0.0] * size
    for level, place in enumerate(places):
        left[place], right[place], split[place] = 2 * level + 1, 2 * level + 2, inputs.index(inputs[level])
    for place in (-2, -1):
        if tree["left_children"][nodes[place]] < 0:
            values[place] = tree["split_conditions"][nodes[place]]
    return {
        "tree_param": tree["tree_param"] | {"num_nodes": str(size), "num_feature": str(len(going_right))},
        "left_children": left,
        "right_children": right,
        "parents": [tree["parents"][0], *(place for place in places for _ in "lr")],
        "split_indices": split,
        "split_conditions": values,
        "split_type": [int(child >= 0) for child in left],
        "sum_hessian": [tree["sum_hessian"][node] for node in nodes],
        "categories_nodes": places,
        "categories": [pattern for level in going_right[: len(path)] for pattern in level],
        "categories_segments": list(range(0, categories * len(path), categories)),
        "categories_sizes": [categories] * len(path),
        "default_left": [0] * size,
        "base_weights": values,
        "loss_changes": [0.0] * size,
    }
