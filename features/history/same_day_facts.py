"""What an application may see of its own day, not only of the month before: aliases, defaults and its form."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from spillover.data.lookup import Finder
from spillover.data.tables import Book
from spillover.features.days import NEVER, to_days
from spillover.features.history.aliases import Aliases
from spillover.features.history.declared_links import DECLARED, declared_links
from spillover.features.history.default_episodes import DefaultEpisodes
from spillover.features.history.excerpts import Excerpts
from spillover.features.history.padded_ids import APPLICATION, PADDED, PaddedIds
from spillover.features.keys import row_keys, text_keys
from spillover.features.ragged import Ragged

FILE = "register.npz"


@dataclass(frozen=True)
class SameDayFacts:
    """Facts that count from their own day. They are small, so every feature source holds them in memory."""

    aliases: Aliases
    episodes: DefaultEpisodes
    # The links declared on forms, and the key of the application that declared each.
    links: np.ndarray
    applications: np.ndarray
    relations: list[str]
    padded_ids: PaddedIds

    @classmethod
    def of(cls, excerpts: Excerpts) -> "SameDayFacts":
        stored, as_of = excerpts.book, excerpts.as_of
        # Defaults that were made from the loans' own outcomes put no firm in default.
        tables = {name: rows for name, rows in excerpts.lasting.tables.items() if name in stored.tables}
        for name in stored.schema.record_tables & stored.tables.keys():
            sizes = stored.tables[name].sizes(as_of)
            tables[name] = stored.tables[name].read(["firm_id"], sizes).iloc[: sum(sizes.values())]
        book = Book(tables, stored.schema)
        aliases, table, padded_ids = Aliases.of(book), book.tables.get("links"), PaddedIds.of(book)
        episodes = DefaultEpisodes.of(book, aliases)
        if table is None or "application_id" not in table:
            return cls(aliases, episodes, np.empty(0, DECLARED), np.empty(0, np.int64), [], padded_ids)
        table = table[table["application_id"].notna()]
        weights = table.get("weight", np.full(len(table), np.nan))
        links = declared_links(table["source_id"], table["target_id"], table["relation"], weights)
        links["day"] = to_days(table["date"])
        links["end"] = to_days(table["end_date"]) if "end_date" in table else NEVER
        return cls(
            aliases,
            episodes,
            links,
            text_keys(table["application_id"]),
            sorted(table["relation"].unique()),
            padded_ids,
        )

    def declared_by(self, application_ids: np.ndarray) -> Ragged:
        find, by_application = self._declared
        return by_application.take(find(self.padded_ids.restore(APPLICATION, text_keys(application_ids))))

    def fingerprint(self) -> list[int]:
        links = pd.DataFrame(self.links).assign(application=self.applications)
        parts = (self.aliases.rows, self.episodes.rows, links, self.padded_ids.rows)
        return [int(row_keys(pd.DataFrame(part)).sum()) for part in parts]

    def save(self, folder: Path) -> None:
        parts = {
            "aliases": self.aliases.rows,
            "spells": self.episodes.rows,
            "padded_ids": self.padded_ids.rows,
            "relations": np.array(self.relations, str),
        }
        np.savez(folder / FILE, allow_pickle=False, links=self.links, applications=self.applications, **parts)

    @classmethod
    def load(cls, folder: Path) -> "SameDayFacts":
        with np.load(folder / FILE) as stored:
            return cls(
                Aliases(stored["aliases"]),
                DefaultEpisodes(stored["spells"]),
                stored["links"],
                stored["applications"],
                stored["relations"].tolist(),
                # Release 0.1.0 stored none.
                PaddedIds(stored.get("padded_ids", np.empty(0, PADDED))),
            )

    @cached_property
    def _declared(self) -> tuple[Finder, Ragged]:
        keys, owners = np.unique(self.applications, return_inverse=True)
        return Finder(keys), Ragged.grouped(owners, self.links, len(keys))
