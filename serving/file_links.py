"""A file's `links` column, whose cells hold as JSON what a request sends under that name."""

import json
from dataclasses import replace

import pandas as pd

from spillover.core.errors import InputError
from spillover.features.dataset.assemble import Applications
from spillover.serving.forms import Faulty, Fields, Form, Pairs
from spillover.serving.links import LINKS, as_declared, links_field, strays
from spillover.serving.scorer import Scorer

EXAMPLE = '[{"source_id": "P1", "target_id": "F1", "relation": "owner"}]'


def reads_links(scorer: Scorer) -> bool:
    """A lender's own column of that name wins, as it does in a request."""
    tables = map(scorer.bundle.schema.of, scorer.bundle.schema.record_tables)
    taken = any(LINKS in (*of.features, *of.protected, *of.ignored) for of in tables)
    return bool(scorer.bundle.spec.relations) and not taken


def with_links(scorer: Scorer, applications: Applications, cells: pd.Series, ids: pd.Series) -> Applications:
    def refusal(at: int, field: str | None, why: str) -> InputError:
        return InputError(f"Application {ids.iloc[at]}: `{field}` {why}")

    form = Form("Row", {LINKS: links_field(scorer)}, (), str, "a column")
    rows: list[Fields] = [{"firm_id": firm} for firm in applications.values["firm_id"]]
    for at, cell in cells.dropna().items():
        try:
            sent = json.loads(cell, object_pairs_hook=Pairs)
        except (ValueError, RecursionError):
            raise refusal(at, LINKS, f"must be blank, or JSON such as {EXAMPLE}.") from None
        try:
            rows[at] |= form.read(Pairs([(LINKS, sent)]))
        except Faulty as faulty:
            raise refusal(at, *faulty.wrong[0]) from None
    for at, stray in strays(scorer.feature_version, rows, applications.days):
        raise refusal(at, *stray)
    return replace(applications, links=as_declared(rows))
