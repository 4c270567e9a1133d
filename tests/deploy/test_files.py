"""The files in `deploy/`, as Compose and kubectl read them. No image is built."""

import re
import shlex
import subprocess
import tomllib

import kubernetes_validate
import pytest
import typer
import yaml

from spillover.cli.main import app
from spillover.core.telemetry import SWITCHES
from tests.deploy.stack import ROOT, compose_config
from tests.support.processes import program

DOCKERFILE = (ROOT / "deploy" / "Dockerfile").read_text()


@pytest.fixture
def manifests(deploy, make_secrets):
    make_secrets()
    return list(yaml.safe_load_all(subprocess.check_output([program("kubectl"), "kustomize", deploy])))


def pods(manifests):
    workloads = [found for found in manifests if found["kind"] in ("Deployment", "StatefulSet")]
    return {found["metadata"]["name"]: found["spec"]["template"]["spec"] for found in workloads}


def test_secrets_are_private_distinct_and_kept(deploy, make_secrets):
    make_secrets()
    files = [deploy / ".env", *(deploy / "secrets").iterdir()]
    before = [path.read_text() for path in files]
    make_secrets()

    assert [path.read_text() for path in files] == before
    assert not any(path.stat().st_mode & 0o077 for path in files)
    values = [line.partition("=")[2] for line in before[0].split()]
    assert len(set(values)) == len(values) == 8


@pytest.mark.system
def test_compose_has_no_default_password(deploy):
    done = compose_config(deploy)
    assert done.returncode and "run deploy/make-secrets" in done.stderr
    assert all(
        use.startswith(":?") for use in re.findall(r"\$\{\w+(.*?)\}", (deploy / "compose.yaml").read_text())
    )


def test_compose_publishes_only_the_proxy_beyond_loopback(services):
    published = {(name, port.get("host_ip")) for name, of in services.items() for port in of.get("ports", [])}
    assert published == {("proxy", None), ("prefect", "127.0.0.1"), ("endpoint", "127.0.0.1")}
    assert services["dashboards"]["network_mode"] == "service:proxy"
    for name, service in services.items():
        assert service["read_only"] and service["cap_drop"] == ["ALL"], name
        assert service["image"].startswith("spillover:") or not service["user"].startswith("0"), name


def test_manifests_fit_the_schemas(manifests):
    checked = [kubernetes_validate.validate(found, "1.33", strict=True) for found in manifests]
    assert len(checked) == len(manifests) > 20


def test_every_container_is_confined_limited_and_probed(manifests):
    for name, pod in pods(manifests).items():
        assert pod["securityContext"]["runAsNonRoot"], name
        for container in pod["containers"]:
            assert container["securityContext"]["readOnlyRootFilesystem"], name
            assert {"cpu", "memory"} <= set(container["resources"]["limits"]), name
            assert {"image", "readinessProbe", "livenessProbe"} <= set(container), name
    assert pods(manifests)["gpu-worker"]["containers"][0]["resources"]["limits"]["nvidia.com/gpu"] == 1
    assert {found["spec"].get("type") for found in manifests if found["kind"] == "Service"} == {None}


def test_every_variable_of_a_pod_has_a_value(manifests):
    secrets = {found["metadata"]["name"]: found["data"] for found in manifests if found["kind"] == "Secret"}
    for name, pod in pods(manifests).items():
        main, known = pod["containers"][0], set()
        for variable in main["env"]:
            # Kubernetes expands only those that come earlier, and leaves the others as they are written.
            assert set(re.findall(r"\$\((\w+)\)", variable.get("value", ""))) <= known, name
            if source := variable.get("valueFrom", {}).get("secretKeyRef"):
                assert source.get("optional") or source["key"] in secrets[source["name"]], name
            known.add(variable["name"])


def test_both_stacks_run_the_same_commands_and_spillover_takes_them(services, manifests):
    for name, pod in pods(manifests).items():
        main, service = pod["containers"][0], services[name]
        assert main["image"] == service["image"]
        if main["image"].startswith("spillover:"):
            assert main["args"] == service["command"]
            assert set(service["environment"]) <= {variable["name"] for variable in main["env"]}
        if main.get("args", [""])[0] == "spillover":
            _, command, *options = main["args"]
            typer.main.get_command(app).commands[command].make_context(command, options)


def test_the_image_is_not_root_and_does_not_phone_home():
    final = DOCKERFILE.rpartition("\nFROM ")[2].replace("\\\n", "")
    variables = [word for line in re.findall(r"^ENV (.*)", final, re.M) for word in shlex.split(line)]
    assert {f"{name}={value}" for name, value in SWITCHES.items()} <= set(variables)
    assert re.findall(r"^USER (.*)", final, re.M) == ["10001:10001"]


def test_the_extras_that_the_image_installs_exist():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    assert set(re.findall(r"--extra (\w+)", DOCKERFILE)) <= set(project["project"]["optional-dependencies"])
