"""The shortcuts that small steps take, against torch's own ways."""

import copy

import pytest
import torch

from crowdbench.engine.training.backbones import Dropout
from crowdbench.engine.training.update_rules import Adam


@pytest.mark.parametrize("rate", [0, 0.137, 0.5, 1])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_dropout_drops_its_share_and_scales_the_rest_as_torch_does(rate, dtype):
    torch.manual_seed(0)
    ones = torch.ones(400, 500, dtype=dtype, requires_grad=True)
    ours, theirs = Dropout(rate)(ones), torch.nn.Dropout(rate)(ones)
    assert torch.equal(ours.unique(), theirs.unique())
    assert (ours == 0).float().mean().item() == pytest.approx(rate, abs=0.005)
    assert torch.equal(torch.autograd.grad(ours.sum(), ones)[0], ours)
    assert Dropout(rate).eval()(ones) is ones


def test_dropout_draws_the_masks_that_the_stored_runs_were_trained_with():
    torch.manual_seed(0)
    ours = Dropout(0.3)(torch.ones(64, 256)) > 0
    torch.manual_seed(0)
    bits = torch.empty(64, 256, dtype=torch.int64).random_()
    assert torch.equal(ours, bits % 2**53 < 0.7 * 2**53)


@pytest.mark.parametrize("own", [{}, {"amsgrad": True, "betas": (0.5, 0.9)}, {"maximize": True, "eps": 0.1}])
def test_adam_steps_exactly_as_torchs(own):
    torch.manual_seed(0)
    network = torch.nn.Sequential(torch.nn.Linear(3, 3), torch.nn.Linear(3, 3))
    batches, ends = torch.randn(6, 5, 3), []
    for kind in (Adam, torch.optim.Adam):
        model = copy.deepcopy(network)
        groups = [{"params": model[0].parameters(), **own}, {"params": model[1].parameters(), "lr": 0.3}]
        optimizer = kind(groups, lr=0.1, weight_decay=0.01, fused=True)
        for step, batch in enumerate(batches):
            optimizer.zero_grad()
            # The second layer has its first gradient late, and none again afterwards.
            (model if step in (2, 4) else model[0])(batch).square().mean().backward()
            optimizer.step()
        ends.append([model.state_dict(), optimizer.state_dict()["state"]])
    torch.testing.assert_close(*ends, atol=0, rtol=0)
