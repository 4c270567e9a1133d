"""All that one review of a book asks of Great Expectations."""

import threading
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime

from spillover.core.files import digest
from spillover.core.progress import say
from spillover.core.project import Project
from spillover.data.delivery import Delivery
from spillover.data.expectations import contract, data_docs, own
from spillover.data.expectations.context import OURS, Context, replace_text
from spillover.data.expectations.validation import COUNTS, Json, combined
from spillover.data.findings import Finding


class Expectations:
    """Safe to call from several threads. The library is imported only to validate something or to write a page."""

    def __init__(self, project: Project) -> None:
        self._context = Context(project)
        self._suites = list(self._context.suites().values())
        self._lock = threading.Lock()
        # By table and expectation, the result over the batches so far.
        self._contracts: dict[str, dict[str, Json]] = {}
        # The tables of which any row was checked in this review.
        self._checked: set[str] = set()
        # By table and suite, the verdicts that are new.
        self._verdicts: dict[tuple[str, str], own.Verdict] = {}

    def check_contract(self, batch: Delivery) -> tuple[list[Json], list[Finding]]:
        """Hold some of a table's rows to its contract, before their `date` is moved by the lag."""
        results, findings = contract.check(batch)
        self.recall(batch.name, results)
        self._checked.add(batch.name)
        return results, findings

    def recall(self, table: str, results: Sequence[Json]) -> None:
        """Count an earlier run's results for rows that have not changed, so that the table's result is of all rows."""
        with self._lock:
            so_far = self._contracts.setdefault(table, {})
            for result in results:
                key = digest(result["expectation_config"])
                so_far[key] = combined(so_far[key], result) if key in so_far else result

    def check_own(self, table: str, content: str, columns: Sequence[str], read: own.Read) -> list[Finding]:
        """Run the lender's suites for a table, unless they have already judged this content.

        `read` gives the chosen columns of the whole table, and the same content always in the same order.
        """
        failures = []
        for suite in self._suites:
            if suite.table == table and not suite.is_ours:
                verdict = own.judge(self._context, suite, content, columns, read)
                failures += verdict.failures
                if verdict.results is not None:
                    with self._lock:
                        self._verdicts[table, suite.name] = verdict
        # Every book has applications, so a suite of no table is told of once.
        strays = own.unused(self._context, self._suites) if table == "applications" else []
        return own.findings(table, failures, columns, read) + strays

    def conclude(self) -> int:
        """Store the results and bring Data Docs up to date. Gives how many expectations the tables' suites hold."""
        try:
            with self._lock, self._context.writing():
                self._store()
                self._context.prune()
                data_docs.write_site(self._context)
        except OSError as error:
            # The verdicts stand, as in a project of which only `.spillover` and `reports` can be written.
            say(f"Warning: the results were not stored in gx/, so Data Docs are not current: {error}")
        tables = self._context.project.settings.tables.given
        sizes = {suite.name: suite.size for suite in self._context.suites().values() if suite.table in tables}
        return sum((sizes | {f"{OURS}.{table}": len(ran) for table, ran in self._contracts.items()}).values())

    def _store(self) -> None:
        context, now = self._context, datetime.now(UTC)
        suites = context.suites()
        for table, results in self._contracts.items():
            name = f"{OURS}.{table}"
            if name not in suites or suites[name].is_ours:
                context.store_contract(table, [result["expectation_config"] for result in results.values()])
            # The last result may be that of a delivery which has since been withdrawn.
            if table in self._checked or _counts(context.last_results(name)) != _counts(results.values()):
                context.store_result(name, table, list(results.values()), now)
        for (table, name), verdict in self._verdicts.items():
            context.store_result(name, table, verdict.results or [], now)
            replace_text(context.verdict_path(name), verdict.as_text())


def _counts(results: Iterable[Json]) -> list[list[object]]:
    return [
        [result["success"], *map(result["result"].get, (*COUNTS, "observed_value"))] for result in results
    ]
