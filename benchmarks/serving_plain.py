"""The endpoints that `serving_latency.py` compares with: an empty one, and the champion served the plain way.

The plain way has a Feast column for each feature, pandas preprocessing and PyG's message passing. It gives the
same PD, with attributions and a durable log. It skips what Spillover also does: checking the request,
grouping and trying the reasons, warnings and the shadow.
"""

import json
import sqlite3
import sys
import warnings
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import spillover  # noqa: F401  (switches telemetry off before the libraries load)

# isort: split
import bentoml
import numpy as np
import pandas as pd
import torch
import xgboost
import yaml
from feast import Entity, FeatureStore, FeatureView, Field, FileSource, ValueType
from feast.types import Array, Float64, String
from torch_geometric.data import Data
from torch_geometric.nn import SimpleConv

from spillover.core.project import Project
from spillover.features.store.views import CONFIG
from spillover.models.neural.architectures import pooling
from spillover.models.neural.batches import Batch
from spillover.models.neural.model import POINT_WEIGHTS, POINTS
from spillover.models.preprocess import Preprocessor
from spillover.models.registry.versions import Registry
from spillover.serving.endpoint.requests import as_applications
from spillover.serving.endpoint.server import bind, run
from spillover.serving.files import file_scorer

EDGE_FIELDS = ("relation", "weight", "share")


def materialise(project: Project, rows: list[dict], folder: Path) -> None:
    """A store with only these applicants and their neighbours, which can only make it faster."""
    scorer = file_scorer(project)
    examples = scorer.examples(as_applications(scorer, rows, [row["date"] for row in rows]))
    firms = examples.frame().drop(columns=scorer.required)
    edges, around = np.split(examples.edges.cells, examples.edges.starts[1:-1]), examples.neighbours
    firms["neighbours"] = [list(around.ids[mine["node"]]) for mine in edges]
    for name in EDGE_FIELDS:
        firms[name] = [mine[name].astype(float).tolist() for mine in edges]
    tables = {
        "firm": (firms, [row["firm_id"] for row in rows]),
        "neighbour": (pd.DataFrame(around.profiles, columns=examples.spec.profile), around.ids),
    }
    (folder / "feature_store.yaml").write_text(
        yaml.safe_dump(CONFIG | {"online_store": {"type": "sqlite", "path": "online.db"}})
    )
    (folder / "columns.json").write_text(
        json.dumps({view: list(table) for view, (table, _) in tables.items()})
    )
    store = FeatureStore(str(folder))
    for view, (table, ids) in tables.items():
        lists = {"neighbours": Array(String)} | dict.fromkeys(EDGE_FIELDS, Array(Float64))
        types = [lists.get(name, String if table[name].dtype == object else Float64) for name in table]
        # Feast does not take every character in a name.
        table = table.set_axis([f"c{at}" for at in range(table.shape[1])], axis=1)
        fields = [Field(name=name, dtype=dtype) for name, dtype in zip(table, types, strict=True)]
        entity = Entity(name=view, join_keys=[view], value_type=ValueType.STRING)
        source = FileSource(name=view, path=str(folder / "unused.parquet"), timestamp_field="known")
        schema = [Field(name=view, dtype=String), *fields]
        store.apply([entity, FeatureView(name=view, entities=[entity], schema=schema, source=source)])
        table = table.astype(dict.fromkeys(table.select_dtypes("float32"), float))
        store.write_to_online_store(view, table.assign(**{view: ids}, known=datetime.now(UTC)))


def preprocess(fitted: Preprocessor, frame: pd.DataFrame) -> pd.DataFrame:
    columns = []
    for number in fitted.numbers:
        values = frame[number.name].astype(float)
        if fitted.recipe != "trees":
            values, ends = (
                values.fillna(number.median).clip(number.low, number.high),
                np.array([number.low, number.high]),
            )
            if number.unit:
                values, ends = (np.arcsinh((part - number.origin) / number.unit) for part in (values, ends))
            values = (values - ends[0]) / (ends[1] - ends[0] or 1)
        columns.append(values)
    columns += [frame[name].isna() for name in fitted.flags]
    for name, encoding in fitted.categories.items():
        values = frame[name].fillna(encoding.fill)
        columns += [values == dummy for dummy in encoding.dummies]
        columns += [values.map(encoding.effects).fillna(0)] if encoding.effects else []
    table = pd.concat(columns, axis=1, ignore_index=True).iloc[:, fitted.kept].astype(float)
    return table if fitted.recipe == "trees" else (table - fitted.mean) / np.maximum(fitted.deviation, 0.2)


@bentoml.service
class Empty:
    @bentoml.api
    async def score(self, applications: list[dict]) -> dict:
        return {}


@bentoml.service
class Plain:
    def __init__(self) -> None:
        registry, folder = Registry(Project.open(sys.argv[2])), Path(sys.argv[3])
        self.bundle, self.store = registry.load(registry.get()), FeatureStore(str(folder))
        self.columns = json.loads((folder / "columns.json").read_text())
        self.log = sqlite3.connect(folder / "log.db", check_same_thread=False)
        self.log.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; CREATE TABLE log (entry)"
        )
        torch.set_num_threads(1)
        convolution = SimpleConv("sum")

        def add_up(values: torch.Tensor, slot: torch.Tensor, slots: int) -> torch.Tensor:
            graph = Data(x=values, edge_index=torch.stack([torch.arange(len(slot)), slot]))
            return convolution((graph.x, None), graph.edge_index, size=(len(slot), slots))

        pooling.add_up = add_up

    @bentoml.api
    def score(self, applications: list[dict]) -> dict:
        (application,), (trees, network) = applications, self.bundle.model.parts.values()
        stored = self._read("firm", [application["firm_id"]])
        frame = pd.concat([pd.DataFrame(applications), stored], axis=1)
        matrix = xgboost.DMatrix(preprocess(trees.preprocessor, frame), nthread=1)
        shapley = trees._single.predict(matrix, pred_contribs=True, validate_features=False)[0]
        batch = self._batch(preprocess(network.preprocessor, frame), stored.iloc[0])
        logit = (shapley.sum() + network.whole(batch).mean().item()) / 2
        moves = np.zeros(batch.own.shape[1])
        for point, weight in zip(POINTS, POINT_WEIGHTS, strict=True):
            own = (batch.own * point).requires_grad_()
            network.whole(replace(batch, own=own, profiles=batch.profiles * point)).mean().backward()
            moves += (weight * own.grad * batch.own)[0].numpy()
        parts = [
            pd.Series(shapley[:-1], trees.preprocessor.sources),
            pd.Series(moves, network.preprocessor.sources),
        ]
        reasons = pd.concat(parts).groupby(level=0).sum().nlargest(4).to_dict()
        answer = {"pd": float(self.bundle.calibration.pds(np.array([logit]))[0]), "reasons": reasons}
        with self.log:
            self.log.execute(
                "INSERT INTO log VALUES (?)", [frame.to_json(orient="records") + json.dumps(answer)]
            )
        return {"scores": [answer]}

    def _read(self, view: str, ids: list[str]) -> pd.DataFrame:
        columns = {f"c{at}": name for at, name in enumerate(self.columns[view])}
        if not ids:
            return pd.DataFrame(columns=list(columns.values()))
        found = self.store.get_online_features(
            [f"{view}:{name}" for name in columns], [{view: one} for one in ids]
        )
        return found.to_df()[list(columns)].rename(columns=columns)

    def _batch(self, own: pd.DataFrame, firm: pd.Series) -> Batch:
        spec, scales = self.bundle.spec, self.bundle.model.parts["network"].whole.scales
        relation, weight, share = (
            torch.tensor(firm[name] or [], dtype=torch.float32) for name in EDGE_FIELDS
        )
        relation, profiles = relation.long(), self._read("neighbour", firm["neighbours"])
        mean, deviation = scales.weight[:, relation]
        unread = torch.zeros(0, len(spec.record_columns))
        return Batch(
            own=torch.tensor(own.to_numpy(np.float32)),
            applicant=torch.zeros_like(relation),
            relation=relation,
            family=torch.tensor(spec.relation_families)[relation],
            weight=((weight - mean) / deviation).clamp(-4, 4),
            share=share,
            profiles=scales.standard(torch.tensor(profiles.to_numpy(np.float32))),
            **dict.fromkeys(("periods", "members", "records", "record_edge", "month_sizes", "extra"), unread),
        )


if __name__ == "__main__":
    # BentoML would otherwise print a deprecation warning for each request, and seem slower than it is.
    warnings.simplefilter("ignore")
    with bind("127.0.0.1", 0) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        run(
            {"empty": Empty, "plain": Plain}[sys.argv[1]],
            listener,
            lambda: print(json.dumps({"url": url}), flush=True),
        )
