"""Training on CUDA: as far as a CPU can tell, and for real where there is a GPU."""

import copy
from dataclasses import replace

import numpy as np
import pytest
import torch

from spillover.core.errors import InputError
from spillover.core.project import Project
from spillover.flows import monthly
from spillover.models.catalogue import MODELS, make_model, model_class
from spillover.models.neural.architectures.pooling import Pooling, PoolingOptions
from spillover.models.neural.batches import Tensors
from spillover.models.neural.model import NeuralModel
from spillover.models.neural.training import predict
from spillover.models.registry.versions import Registry
from spillover.models.training.candidates import fit_key
from tests.support import AS_OF

NETWORKS = [(name, {}) for name in MODELS if issubclass(model_class(name), NeuralModel)]
NETWORKS += [("fusion", {"gnn": "gin", "layers": "payments", "strategy": "simple-attention"}), ("blend", {})]


@pytest.fixture(scope="module", params=NETWORKS, ids=lambda chosen: chosen[0])
def model(request, dataset, windows):
    name, options = request.param
    if name == "blend":
        model = Pooling(dataset.spec, PoolingOptions(epochs=1))
    else:
        model = make_model(name, dataset.spec, options | {"epochs": 1})
    model.fit(*windows, 0)
    return model


def test_a_step_makes_its_tensors_where_the_data_is(model, some, monkeypatch):
    # PyG decides this with a small tensor of its own, which is meant to stay on the CPU.
    monkeypatch.setattr("torch_geometric.backend.use_segment_matmul", False)
    whole, rows = copy.deepcopy(model.gated_network).train().requires_grad_(), model.tensors(some)
    chosen = torch.arange(len(some))
    # A tensor made without naming a device now lands apart from the data, as it would beside a GPU.
    with torch.device("meta"):
        logits = whole(rows.batch(chosen))
        logits.sum().backward()
        scored = predict(model.gated_network, rows)
    assert logits.isfinite().all()
    np.testing.assert_allclose(scored, model.logits(some), atol=1e-6)


def test_every_tensor_moves_with_its_network(model):
    assert not [
        name
        for part in model.gated_network.modules()
        for name, kept in vars(part).items()
        if torch.is_tensor(kept)
    ]


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_a_network_trained_on_a_gpu_scores_alike_on_a_cpu(model, some):
    there = copy.copy(model)
    there.gated_network = copy.deepcopy(model.gated_network).cuda()
    np.testing.assert_allclose(model.logits(some), there.logits(some), atol=1e-4)


def asking_for(device, project):
    other = Project(project.root)
    training = project.settings.training.model_copy(update={"device": device})
    vars(other)["settings"] = project.settings.model_copy(update={"training": training})
    return other


def test_a_cpu_run_leaves_a_gpu_with_an_old_driver_alone(windows, some, monkeypatch):
    def refuse(*_):
        raise RuntimeError("The NVIDIA driver on your system is too old")

    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    monkeypatch.setattr("torch.cuda.device_count", lambda: 1)
    monkeypatch.setattr("torch.cuda.get_rng_state", refuse)
    model = make_model("dnn", some.spec, {"epochs": 1})
    model.fit(windows[0].take(np.arange(300)), windows[1], 0)
    assert np.isfinite(model.logits(some)).all()


def test_the_batches_do_not_depend_on_what_dropout_draws(windows, monkeypatch):
    """On a GPU, dropout draws nothing from the CPU's generator."""
    seen, cut = [], Tensors.batch
    monkeypatch.setattr(
        Tensors, "batch", lambda rows, chosen: seen.append(chosen.tolist()) or cut(rows, chosen)
    )
    rows = replace(windows[0].take(np.arange(300)), device="cpu")
    for dropout in (0, 0.5):
        make_model("dnn", rows.examples.spec, {"epochs": 2, "dropout": dropout}).fit(rows, rows, 0)
    assert seen[: len(seen) // 2] == seen[len(seen) // 2 :]


def test_the_device_that_a_fit_would_use_is_in_its_key(trained, dataset, monkeypatch):
    def key(device, name="fusion"):
        return fit_key(asking_for(device, trained), dataset, name, {}, 0)

    on_cpu = key("cpu")
    monkeypatch.setattr("torch.cuda.is_available", lambda: True)
    assert key("cpu") == on_cpu != key("auto") == key("cuda")
    assert key("cpu", "logistic") == key("cuda", "logistic")
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    assert key("auto") == on_cpu


def test_the_setting_reaches_every_fit_and_the_lineage(trained, dataset):
    other = copy.copy(dataset)
    other.project = asking_for("cpu", trained)
    train, validation = other.for_fitting()
    assert train.take(np.arange(5)).followed_by(validation).device == "cpu"
    registry = Registry(trained)
    version = registry.get()
    assert f"<th>Trained on</th><td>{version.results['device']}</td>" in registry.page(version).read_text()


def test_cuda_without_a_gpu_stops_a_run_before_its_first_step(trained, monkeypatch):
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    with pytest.raises(InputError, match=r'device is "cuda", but PyTorch .* set device = "auto"'):
        monthly.retrain(asking_for("cuda", trained), AS_OF, run=lambda name, *_: pytest.fail(name))
