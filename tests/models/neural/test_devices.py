"""Training on CUDA: as far as a CPU can tell, and for real where there is a GPU."""

import copy

import numpy as np
import pytest
import torch

from spillover.models.catalogue import MODELS, make_model, model_class
from spillover.models.neural.architectures.pooling import Pooling, PoolingOptions
from spillover.models.neural.model import NeuralModel
from spillover.models.neural.training import predict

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
