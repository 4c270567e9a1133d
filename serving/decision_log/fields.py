"""Which of a request's fields the log keeps."""

import logging

from spillover.serving.links import LINKS
from spillover.serving.model_cache import ModelCache
from spillover.serving.scorer import Scorer


def fields_to_log(model_cache: ModelCache, champion: Scorer, challenger: str | None) -> frozenset[str]:
    """Those that a replay or the challenger reads, and the protected ones, which fairness figures need."""
    schema = champion.feature_version.schema
    fields = {
        *champion.types,
        *(name for table in schema.record_tables for name in schema.of(table).protected),
    }
    # A column of the lender's own may have that name.
    if LINKS not in model_cache.columns(champion.feature_version):
        fields.add(LINKS)
    if challenger:
        try:
            fields |= model_cache.scorer(challenger, champion.feature_version.id).types.keys()
        except Exception as error:
            # Whatever is wrong with a challenger must not stop the champion.
            logging.getLogger("spillover").warning("the challenger's fields are not logged: %s", error)
    return frozenset(fields)
