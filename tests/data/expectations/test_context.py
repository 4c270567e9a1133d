import json
import re
import shutil
import subprocess
import sys
from urllib.parse import unquote

import great_expectations as gx
import numpy as np
import pandas as pd
import pytest

from spillover.core.errors import InputError
from spillover.core.project import Project
from spillover.core.threads import side_by_side
from spillover.data.delivery import Delivery
from spillover.data.expectations import Expectations
from spillover.data.tables import Columns
from tests.data.expectations.suites import at_most, write_suite
from tests.data.lender import tables
from tests.support.books import read_book


def payments(project, *amounts):
    rows = pd.DataFrame(
        {
            "payer_id": "a",
            "payee_id": "b",
            "date": pd.Timestamp("2020-01-01"),
            "amount": np.array(amounts, float),
        }
    )
    origins = np.column_stack([np.zeros(len(rows), int), np.arange(2, len(rows) + 2)])
    return Delivery("payments", project.settings.tables.payments, rows, Columns(), ["p.csv"], origins)


def check(project, *amounts):
    expectations = Expectations(project)
    expectations.check_contract(payments(project, *amounts))
    return expectations.conclude()


def results(project):
    return sorted(project.root.glob("gx/uncommitted/validations/**/*.json"))


def linked(page):
    """Every page that can be reached from this one."""
    found, waiting = set(), [page.resolve()]
    while waiting:
        found.add(page := waiting.pop())
        links = re.findall(r'href="([^"#:]+)"', page.read_text(encoding="utf-8"))
        waiting += {(page.parent / unquote(link)).resolve() for link in links} - found
    return found


@pytest.fixture
def project(folder):
    return folder.settle({"applications": "a.csv", "payments": "p.csv"})


@pytest.mark.integration
def test_the_library_opens_a_copied_project_and_its_own_runs_join_the_site(folder, tmp_path_factory):
    book = folder.read(tables("firms"))
    root = shutil.copytree(folder.root, tmp_path_factory.mktemp("copy") / "moved")
    shutil.rmtree(folder.root / "gx")
    context = gx.get_context(project_root_dir=root)
    suite = context.suites.get("spillover.firms")
    assert {getattr(expectation, "column", None) for expectation in suite.expectations} == {
        None,
        "firm_id",
        "date",
    }
    store = context.validation_results_store
    assert [store.get(key).success for key in store.list_keys()] == [True, True]

    batches = context.data_sources.get("spillover").get_asset("firms").get_batch_definition("rows")
    definition = context.validation_definitions.add(
        gx.ValidationDefinition(name="v", data=batches, suite=suite)
    )
    actions = [gx.checkpoint.UpdateDataDocsAction(name="docs")]
    checkpoint = gx.Checkpoint(name="c", validation_definitions=[definition], actions=actions)
    assert context.checkpoints.add(checkpoint).run({"dataframe": book.tables["firms"]}).success
    assert (
        len([page for page in linked(root / "reports/data-quality.html") if "validations" in page.parts]) == 3
    )

    low = gx.expectations.ExpectColumnValuesToBeBetween(
        column="leverage", max_value=0.5, description="Is low"
    )
    context.suites.add(gx.ExpectationSuite("firms.limits", [low]))
    theirs = {
        path: path.read_bytes() for path in [root / "gx/great_expectations.yml", *root.glob("gx/*/firms/*")]
    }
    with pytest.raises(
        InputError, match=r"firms.csv, column `leverage`: Is low, of the suite `firms.limits`"
    ):
        read_book(Project.open(root))
    assert {path: path.read_bytes() for path in theirs} == theirs
    assert not (folder.root / "gx").exists()


def test_pages_keep_cells_as_text_and_name_no_other_host(folder):
    rows = tables()["applications"].replace("North", "<img src=x>$column")
    project = folder.write({"applications": rows})
    allowed = {"column": "region", "value_set": ["<script>"]}
    kinds = ["values_to_be_in_set", "distinct_values_to_be_in_set", "most_common_value_to_be_in_set"]
    write_suite(
        project,
        "applications <b>#1",
        *({"type": f"expect_column_{kind}", "kwargs": allowed, "notes": "<i>"} for kind in kinds),
        at_most("amount", 1) | {"description": "<u>"},
    )
    with pytest.raises(InputError):
        read_book(project)
    pages = linked(project.reports / "data-quality.html")
    assert pages == set(project.reports.resolve().rglob("*.html")) and len(pages) == 6
    text = "".join(page.read_text(encoding="utf-8") for page in pages if "data-docs" in page.parts)
    assert "&lt;img src=x&gt;$column" in text
    assert not re.search("<img|<script|<[biu]>|https?:", text)


def test_batches_make_one_result_which_outlasts_runs_without_the_table(project):
    expectations = Expectations(project)
    batches = [payments(project, 1, -2), payments(project, 3), payments(project, -4, 5, 6)]
    found = [findings for _, findings in side_by_side(expectations.check_contract, batches)]
    assert [[finding.rows["row"].tolist() for finding in each] for each in found] == [[[3]], [], [[2]]]
    assert expectations.conclude() == 7 == Expectations(project).conclude()
    (stored,) = results(project)
    (failed,) = (result for result in json.loads(stored.read_text())["results"] if not result["success"])
    assert failed["expectation_config"]["kwargs"]["column"] == "amount"
    assert (failed["result"]["element_count"], sorted(failed["result"]["partial_unexpected_list"])) == (
        6,
        [-4, -2],
    )
    shutil.rmtree(project.reports)
    Expectations(project).conclude()
    (page,) = project.reports.glob("data-docs/validations/**/*.html")
    assert "2 unexpected values found" in page.read_text(encoding="utf-8")


def test_results_are_few_and_private_and_go_with_their_table(folder, project, monkeypatch):
    monkeypatch.setattr("spillover.data.expectations.context.RESULTS_KEPT", 2)
    check(project, 1)
    (first,) = results(project)
    theirs = shutil.copytree(first.parent, first.parents[2] / "nightly" / first.parent.name) / first.name
    private = [project.root / "gx/uncommitted", project.reports / "data-docs"]
    for widened in private:
        widened.chmod(0o755)
    side_by_side(lambda amount: check(project, amount), [2, 3, 4])
    assert len(results(project)) == 3 and theirs.exists() and not first.exists()
    assert len(list(project.reports.glob("data-docs/validations/**/*.html"))) == 3
    assert [path.stat().st_mode & 0o777 for path in private] == [0o700, 0o700]
    assert Expectations(folder.settle({"applications": "a.csv"})).conclude() == 0
    assert results(project) == [theirs]


def test_a_context_that_cannot_be_written_stops_nothing(project, capsys):
    (project.root / "gx").write_text("a file")
    assert check(project, 1) == 7
    assert "not stored in gx/" in capsys.readouterr().err


@pytest.mark.integration
def test_a_run_with_nothing_new_does_not_import_the_library(project):
    write_suite(project, "payments", at_most("amount", 1))
    expectations, whole = Expectations(project), payments(project, 1)
    expectations.check_contract(whole)
    expectations.check_own("payments", "same", list(whole.rows), lambda _: whole)
    assert expectations.conclude() == 8
    code = f"""
import sys
import spillover.data.intake
from spillover.core.project import Project
from spillover.data.expectations import Expectations
run = Expectations(Project.open(sys.argv[1]))
print(run.check_own("payments", "same", {list(whole.rows)}, None), run.conclude(), "great_expectations" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", code, project.root], text=True) == "[] 8 False\n"
