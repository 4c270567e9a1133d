import logging

import pytest

from spillover.core.errors import InputError
from spillover.core.project import Project
from spillover.monitoring import webhook
from tests.support.webhook import webhook as mock_webhook

ALERT = {"kind": "new_category", "column": "product", "message": "New: <!channel>", "level": "alert"}
MONTH = {"month": "2021-12", "status": "alert", "version": "1", "simulated": True, "warnings": []}


@pytest.fixture
def receiver():
    with mock_webhook() as server:
        yield server


@pytest.fixture
def folder(tmp_path, receiver, monkeypatch):
    monkeypatch.delenv(webhook.VARIABLE, raising=False)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    settings = f'[tables.applications]\npath = "a.csv"\n[monitoring]\nwebhook = "{receiver.url}"'
    (tmp_path / "spillover.toml").write_text(settings)
    return Project.open(tmp_path)


def send(project, *alerts, warnings=()):
    month = MONTH | {"alerts": list(alerts), "warnings": list(warnings)}
    return webhook.notify(project, webhook.address(project), month)


def test_alerts_are_sent_once_and_new_ones_again(folder, receiver, caplog):
    caplog.set_level(logging.INFO)
    sent = [
        send(folder),
        send(folder, ALERT),
        send(folder, ALERT),
        send(folder, ALERT, ALERT | {"column": "x"}),
    ]
    assert sent == ["nothing_to_send", "sent", "already_sent", "sent"]
    assert [len(body["alerts"]) for body in receiver.bodies] == [1, 2]
    assert "&lt;!channel&gt;" in receiver.bodies[0]["text"]
    assert "s3cret" not in caplog.text


def test_a_back_tests_warning_is_sent_ahead_of_drift_and_again_as_an_alert(folder, receiver):
    too_low = {"kind": "calibration", "column": None, "message": "Too many defaults.", "level": "warning"}
    assert send(folder, warnings=[ALERT | {"level": "warning"}]) == "nothing_to_send"
    assert [send(folder, warnings=[too_low]) for _ in range(2)] == ["sent", "already_sent"]
    assert send(folder, too_low | {"level": "alert"}) == "sent"
    send(folder, *[ALERT] * 12, warnings=[too_low])
    assert [body["text"].splitlines()[1] for body in receiver.bodies] == ["- Too many defaults."] * 3


@pytest.mark.parametrize("status", [500, 307])
def test_a_refusal_is_told_and_retried(folder, receiver, capsys, status):
    receiver.status = status
    assert send(folder, ALERT) == "failed"
    assert f"status {status}" in capsys.readouterr().err
    receiver.status = 200
    assert (send(folder, ALERT), len(receiver.bodies)) == ("sent", 2)


def test_the_environment_wins_and_is_checked(folder, receiver, monkeypatch):
    monkeypatch.setenv(webhook.VARIABLE, receiver.url + "2")
    assert webhook.address(folder) == receiver.url + "2"
    monkeypatch.setenv(webhook.VARIABLE, "not an address")
    with pytest.raises(InputError, match=webhook.VARIABLE):
        webhook.address(folder)
