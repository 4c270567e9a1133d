"""Reads one table's files into typed rows, a few million cells at a time."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from spillover.core.contracts import Type, column_name, contract_of, is_firm_feed
from spillover.core.erased import Erased
from spillover.core.errors import InputError
from spillover.core.project import Project
from spillover.core.settings.tables import ExposureSettings, FirmFeedSettings
from spillover.data import limits
from spillover.data.delivery import Delivery
from spillover.data.findings import Finding, merged
from spillover.data.parsing.column_kinds import is_yes_no
from spillover.data.parsing.conversion import Converter, Part
from spillover.data.parsing.text import read_text
from spillover.data.pseudonymising import without_erased
from spillover.data.reading.applications import numbered
from spillover.data.reading.booking import could_be_status, few_words, misnamed_values, unasked_decisions
from spillover.data.reading.headers import expected_headers, name_columns, names_of
from spillover.data.reading.outcomes import closing_dates, repaid_loans
from spillover.data.reading.own_columns import not_features, own_types, settings_faults
from spillover.data.reading.required_columns import check_columns, check_outcome
from spillover.data.reading.set_aside import named_columns, reworded, role_faults, set_aside
from spillover.data.reading.spool import Spool, SpooledCells
from spillover.data.sources.base import Request
from spillover.data.sources.files import SourceFile
from spillover.data.sources.formats import open_source
from spillover.data.storage import tables
from spillover.data.storage.tables import StoredBook, runs
from spillover.data.tables import Columns, Kind


class ReadAll(Exception):
    """What a few files show may change how the others are read, so all must be read together."""


@dataclass(frozen=True)
class Conventions:
    """What was decided from all of a table's files. It lets a new file be read without the others."""

    # The names of all columns, read or not, and by file those whose cells were read.
    headers: frozenset[str]
    layouts: dict[str, frozenset[str]]
    types: dict[str, Type]
    left_out: dict[str, str]
    # The words of each column that could be the lending decision, which shows only beside the others.
    words: dict[str, frozenset[str]]
    # As `Converter` has them.
    proofs: list[tuple[tuple[str, str, str], str]]
    currencies: dict[str, str]
    decimals: dict[str, str]
    # Whether a feed about firms has the header `account_id` in place of `firm_id`.
    by_account: bool = False

    @property
    def proved(self) -> set[tuple[str, str, str]]:
        return {(kind, column, proof) for (kind, _, column), proof in self.proofs}


class TableReader:
    def __init__(self, project: Project, name: str, previous: StoredBook | None, spool: Spool) -> None:
        self.project, self.name, self.previous, self.spool = project, name, previous, spool
        self.contract, self.settings = contract_of(name), project.settings.tables.given[name]
        self.booked = project.settings.target.booked if name == "applications" else None
        if self.booked:
            columns = self.settings.columns | {"booked": self.booked.column}
            self.settings = self.settings.model_copy(update={"columns": columns})
        self._by_account = False
        self.roles = named_columns(project.settings)

    def read(
        self, files: Sequence[SourceFile], take: Callable[[Delivery], None]
    ) -> tuple[Conventions, list[Finding]]:
        """Give `take` all the rows, in file order and with blanks for the cells that the findings report."""
        parts, layouts = self._parts(files)
        headers = frozenset().union(*layouts.values())
        self._check_layouts(layouts, headers)
        present = set().union(*(part.cells for part in parts))
        types = {column: kind for column, kind in self.contract.columns.items() if column in present}
        aside: dict[str, Type] = dict.fromkeys(self._set_aside(headers).values(), "number")
        # The benchmark is a feature of no table.
        theirs = sorted(
            present - {*types, *aside, self.roles.get("benchmark")} - names_of(self.settings.ignore)
        )
        own, left_out = own_types(self.name, self.settings, parts, theirs, self.previous)
        own |= aside
        conventions = Conventions(headers, {}, types | own, left_out, {}, [], {}, {}, self._by_account)
        conventions, findings, _ = self._convert(parts, conventions, take)
        return conventions, findings

    def read_more(
        self,
        files: Sequence[SourceFile],
        known: Conventions,
        blank: Collection[str],
        take: Callable[[Delivery], None],
    ) -> Conventions:
        """Like `read`, of some files only. `blank` are the columns in which the others have no value."""
        parts, layouts = self._parts(files)
        ours = known.headers & set(self.contract.columns)
        for file, named in layouts.items():
            # A file that was read before may have been the only one with the column that it now lacks.
            if not (known.headers if file in known.layouts else ours) <= named <= known.headers:
                raise ReadAll
        for column, kind in known.types.items():
            pieces = [part.column(column) for part in parts if len(part.rows)]
            newly_filled = column in blank and any(
                read_text(piece).null_count < len(piece) for piece in pieces
            )
            if newly_filled or (kind == "yes_no" and pieces and not is_yes_no(column, pieces, self.settings)):
                raise ReadAll
        others = [(key, proof) for key, proof in known.proofs if key[1] not in layouts]
        kept = {file: layout for file, layout in known.layouts.items() if file not in layouts}
        now, findings, in_doubt = self._convert(parts, replace(known, proofs=others, layouts=kept), take)
        same = (
            now.proved == known.proved
            and all(
                column in now.words and now.words[column] <= words for column, words in known.words.items()
            )
            and now.currencies == known.currencies
            and frozenset().union(*now.layouts.values()) == frozenset().union(*known.layouts.values())
        )
        if findings or in_doubt or not same:
            raise ReadAll
        return replace(now, words=known.words)

    def columns(self, conventions: Conventions) -> Columns:
        # What one table protects is protected in all.
        protected = names_of(
            column for table in self.project.settings.tables.given.values() for column in table.protected
        )
        aside = self._set_aside(conventions.headers)
        kinds: dict[str, Kind] = {
            column: "category" if kind == "category" else "number"
            for column, kind in conventions.types.items()
            if column not in self.contract.columns and column not in aside.values()
        }
        features = {column: kind for column, kind in kinds.items() if column not in protected}
        # A request may carry the status, like any other column that is not read.
        headers = conventions.headers | ({column_name(self.booked.column)} if self.booked else set())
        columns = Columns(
            features=features,
            groups=sorted(names_of(self.settings.groups) & set(features)),
            protected={column: kind for column, kind in kinds.items() if column in protected},
            ignored=sorted(headers - set(conventions.types) | set(aside.values())),
            yes_no=[column for column in features if conventions.types[column] == "yes_no"],
            dates=[column for column in features if conventions.types[column] == "day"],
            static=self.settings.is_static,
            closed=list(self.settings.closed) if isinstance(self.settings, ExposureSettings) else [],
            weight=aside.get("weight", ""),
            benchmark=aside.get("benchmark", ""),
        )
        if not isinstance(feed := self.settings, FirmFeedSettings):
            return columns
        feed = feed.model_copy(update={"by_account": feed.by_account or conventions.by_account})
        return replace(
            columns,
            # A sum of flags is a count.
            yes_no=[] if feed.by_account else columns.yes_no,
            by_account=feed.by_account,
            account_months=feed.months_summed("period_end" in conventions.types),
        )

    def is_numbered(self, conventions: Conventions) -> bool:
        return self.name == "applications" and "application_id" not in conventions.types

    def column_findings(self, conventions: Conventions) -> Iterator[Finding]:
        """Those that need no cell."""
        yield from settings_faults(self.name, self.settings, set(conventions.headers), self.previous)
        yield from not_features(self.name, self.settings, conventions.left_out)
        if self.name == "applications":
            yield from role_faults(
                self.project.settings, conventions.headers, self._set_aside(conventions.headers)
            )

    def _set_aside(self, headers: Collection[str]) -> dict[str, str]:
        accepted = self.previous.schema.of(self.name) if self.previous else Columns()
        return set_aside(self.project.settings, headers, accepted) if self.name == "applications" else {}

    def _convert(
        self, parts: list[Part], known: Conventions, take: Callable[[Delivery], None]
    ) -> tuple[Conventions, list[Finding], bool]:
        """Also gives whether the cells were too few to tell their time zone."""
        types, target, findings = known.types, self.project.settings.target, list[Finding]()
        # Conversion empties the parts, so what the checks need of them is taken first.
        layouts = {part.file: frozenset(part.cells) for part in parts}
        statuses = {column for layout in layouts.values() for column in layout if could_be_status(column)}
        words = {}
        if self.booked:
            findings += misnamed_values(parts, self.booked)
        elif self.name == "applications":
            wordy = {column for column, kind in types.items() if kind in ("category", "outcome")}
            findings += unasked_decisions(parts, statuses | wordy, target)
            words = few_words(parts, {*statuses, *wordy, *known.words})
        converter = Converter(self.name, self.settings, target, proofs=dict(known.proofs))
        converter.study(parts, types)
        done, files = 0, list(layouts)
        for run in runs(
            {at: len(part.rows) * len(types) for at, part in enumerate(parts)}, tables.BATCH_CELLS
        ):
            some, repaid = [parts[at] for at in run], {}
            if self.name == "applications" and "default_date" in types and "default" not in types:
                repaid = repaid_loans(some, statuses | ({"booked"} & set(types)), target)
            rows = without_erased(converter.read(some, types), self.name, Erased.of(self.project.state))
            if self.is_numbered(known):
                rows.insert(0, "application_id", numbered(done, len(rows)))
            origins = np.concatenate(
                [
                    np.column_stack([np.full_like(part.rows, files.index(part.file)), part.rows])
                    for part in some
                ]
            )
            delivery = Delivery(
                self.name, self.settings, rows, self.columns(known), files, origins, self.is_numbered(known)
            )
            findings += closing_dates(delivery, repaid)
            take(delivery)
            done += len(rows)
            for part in some:
                part.cells.clear()
        conventions = replace(
            known,
            layouts=known.layouts | layouts,
            words=words,
            proofs=list(converter.proofs.items()),
            currencies=known.currencies | converter.currencies,
            decimals=known.decimals | converter.decimals,
        )
        faults = [reworded(fault, self._set_aside(known.headers)) for fault in converter.findings(types)]
        return conventions, [*merged(findings), *faults], converter.zone_in_doubt

    def _parts(self, files: Sequence[SourceFile]) -> tuple[list[Part], dict[str, frozenset[str]]]:
        """The files' cells and, by file, the names of all columns, read or not."""
        name, settings, ignored = self.name, self.settings, names_of(self.settings.ignore)
        parts, layouts, size = [], {}, 0
        for file in files:
            request = Request(
                file.fetch(), file.name, name, settings, expected_headers(name, settings), self.spool.folder
            )
            source = open_source(request)
            named = name_columns(name, settings, source.headers, source.name)
            if is_firm_feed(name) and "account_id" in named and "firm_id" not in {*named, *settings.columns}:
                named["firm_id"], self._by_account = named.pop("account_id"), True
            layouts[file.name] = frozenset(named)
            check_columns(request, named, source.headers)
            if (size := size + source.size) > limits.TABLE_CELLS:
                raise request.refusal(
                    f"the table is over the limit of {limits.TABLE_CELLS:,} cells. Leave out the oldest months."
                )
            wanted = {
                column: position
                for column, position in named.items()
                if column in self.contract.columns
                or (name == "applications" and column in self.roles.values())
                or (self.contract.has_features and column not in ignored)
                or (name == "applications" and could_be_status(column))
            }
            for part in Part.each(source, wanted, tables.BATCH_CELLS / max(len(wanted), 1)):
                parts.append(replace(part, cells=SpooledCells(self.spool, part.cells)))
        nothing = Part(
            file.name, np.zeros(0, np.int32), dict.fromkeys(wanted, pa.array([], pa.large_string()))
        )
        return parts or [nothing], layouts

    def _check_layouts(self, layouts: dict[str, frozenset[str]], headers: frozenset[str]) -> None:
        for file, named in layouts.items():
            # A blank flag means unknown, but a blank default date would mean a good loan.
            if lacking := sorted(headers & set(self.contract.columns) - named - {"default"}):
                raise InputError(
                    f"{file} has no column `{lacking[0]}`, which the table's other files have. Add it, even if blank."
                )
        if self.name == "applications":
            check_outcome(self.project.settings, self.settings, set(headers))
