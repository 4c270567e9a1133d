import re

import pytest

from spillover import InputError
from spillover.core.project import Project
from spillover.serving.decision_log.replay import replay
from spillover.serving.files import file_scorer
from spillover.serving.reasons import export
from spillover.serving.reasons.catalogue import Catalogue, read_catalogues
from tests.support.scoring import applications, in_process, post, scored


@pytest.mark.parametrize(
    ("template", "value", "usual", "text"),
    [
        ("{value} / {usual}", 1234567.0, 0.0512345, "1.234.567 / 0,0512"),
        ("{value:.0%} / {usual:,.1f}", -0.25, 2500.0, "-25% / 2.500,0"),
        ("{value} / {usual}", 0.51104, 0.511, "0,51104 / 0,511"),
        ("{{{value}}} / {usual}", "property", "{value}", "{Grundstück} / {value}"),
    ],
)
def test_values_are_written_in_the_catalogues_language(template, value, usual, text):
    german = Catalogue(decimal=",", thousands=".", values={"collateral": {"property": "Grundstück"}})
    assert german.filled(template, "collateral", value, usual) == text


@pytest.mark.parametrize(
    ("line", "error"),
    [
        ('"amount.high" = "{value.__class__}"', "holds {value.__class__}. Use {value} or {usual}"),
        ('"amount.high" = "{value!r}"', "holds {value!r}"),
        ('"amount.high" = "{value:>999999999}"', "has the format"),
        ('"amount.high" = "{value"', "not paired"),
        ('"amount.high" = " "', "at least 1 character"),
        ('"amount.hihg" = "x"', "Did you mean `amount.high`"),
        ('peer_groups = "x"', "Did you mean `peer_group`"),
        ('peer_group = "{value}"', "no value to give"),
        ('amount.high = "x"', "A code goes in quotes"),
        ('"amount.high" = x', "not valid TOML"),
    ],
)
def test_a_faulty_catalogue_is_named_with_its_fault(tmp_path, line, error):
    (tmp_path / "reasons").mkdir()
    (tmp_path / "reasons" / "de.toml").write_text(f"[reasons]\n{line}")
    with pytest.raises(InputError, match=f"reasons/de.toml.*{re.escape(error)}".replace(".*", "(?s:.*)", 1)):
        read_catalogues(Project(tmp_path))


def test_a_translation_reaches_files_and_requests_and_no_change_of_it_fails_a_replay(project, new, tmp_path):
    path, rows = project.root / "reasons" / "de.toml", applications(project).tail(40)
    export.export(file_scorer(project), "de")
    path.write_text(
        re.sub(r'(?m)^("overdraft_use.high" =).*', r'\1 "Konto zu {value:.0%}"', path.read_text())
    )
    project = Project.open(project.root)
    assert export.export(file_scorer(project), "de")["added"] == 0
    project = Project.open(project.root)

    german, english = (scored(project, rows, tmp_path, language=language) for language in ("DE", None))
    reworded = english["code_1"] == "overdraft_use.high"
    assert reworded.any() and (german["reason_1"] == english["reason_1"]).equals(~reworded)
    percent = [f"Konto zu {float(value):.0%}" for value in english["value_1"][reworded]]
    assert list(german["reason_1"][reworded]) == percent

    with in_process(project) as client:
        answer = client.post("/score", json={"applications": new, "language": "de"}).json()
        refused = client.post("/score", json={"applications": new, "language": "fr"})
        assert "Konto" in str(answer) and "Konto" not in str(post(client, new))
    assert refused.status_code == 422 and "only in en, de" in refused.json()["error"]

    path.write_text("not TOML")
    with (project.root / "spillover.toml").open("a") as settings:
        settings.write('[reasons]\ndisclose = ["*"]\nwithhold = ["overdraft_use.*"]\n')
    both = next(of for of in answer["scores"] if "Konto" in str(of) and "peer_group" in str(of))
    assert replay(Project.open(project.root), both["decision_id"])["differences"] == []
