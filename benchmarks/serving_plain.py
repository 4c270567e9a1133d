"""The endpoints that `serving_latency.py` compares with: an empty one, and the champion served the plain way.

The plain way has a Feast column for each feature, joins them in pandas and calls the same model. It gives the
same PD, with attributions and a durable log. It skips what Spillover also does: checking the request,
grouping and trying the reasons, warnings and the shadow.
"""

import json
import sqlite3
import sys
import warnings
from datetime import UTC, datetime
from pathlib import Path

import spillover  # noqa: F401  (switches telemetry off before the libraries load)

# isort: split
import bentoml
import numpy as np
import pandas as pd
import torch
import yaml
from feast import Entity, FeatureStore, FeatureView, Field, FileSource, ValueType
from feast.types import Array, Float64, String

from spillover.core.project import Project
from spillover.features import names
from spillover.features.dataset.examples import LINK, RECENT, Examples, Neighbours
from spillover.features.ragged import Ragged, cells
from spillover.features.store.views import CONFIG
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

    @bentoml.api
    def score(self, applications: list[dict]) -> dict:
        stored = self._read("firm", [applications[0]["firm_id"]])
        frame = pd.concat([pd.DataFrame(applications), stored], axis=1)
        examples = self._examples(frame)
        reasons = (
            pd.Series(self.bundle.attributions(examples)[0], examples.spec.factors).nlargest(4).to_dict()
        )
        answer = {"pd": float(self.bundle.pds(examples)[0]), "reasons": reasons}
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

    def _examples(self, frame: pd.DataFrame) -> Examples:
        """Of one application. The default model reads no periods and no neighbour's earlier records."""
        spec, firm = self.bundle.spec, frame.iloc[0]
        ids, width = list(firm["neighbours"] or []), len(spec.record_columns)
        edges = cells(LINK, node=np.arange(len(ids)), **{name: firm[name] or [] for name in EDGE_FIELDS})
        return Examples(
            spec,
            frame[spec.columns].to_numpy(np.float32, na_value=np.nan),
            frame[[column.name for column in spec.categories]].to_numpy(object),
            np.zeros((1, names.PERIODS, len(spec.event_kinds)), np.float32),
            np.full((1, len(spec.groups), width), np.nan, np.float32),
            known=np.ones(1, bool),
            in_default=np.zeros(1, bool),
            edges=Ragged.of_lengths([len(ids)], edges),
            neighbours=Neighbours(
                np.array(ids, object),
                self._read("neighbour", ids).to_numpy(np.float32, na_value=np.nan),
                Ragged.of_lengths(np.zeros(len(ids), int), np.empty(0, RECENT)),
                np.empty((0, width), np.float32),
            ),
        )


if __name__ == "__main__":
    # BentoML would otherwise print a deprecation warning for each request, and seem slower than it is.
    warnings.simplefilter("ignore")
    with bind("127.0.0.1", 0) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        listener.listen()
        print(json.dumps({"url": url}), flush=True)
        run({"empty": Empty, "plain": Plain}[sys.argv[1]], listener)
