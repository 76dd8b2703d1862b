"""Modules, layers, gradients and schedules beside PyTorch's."""

import numpy as np
import pytest
import torch

import minitensor as mt

# A layer, and the shape of its input.
LAYERS = """
Linear(5, 7); 2 3 5
Conv1d(4, 6, 3, 2, 1, groups=2); 2 4 9
Conv2d(3, 40, (3, 2), padding=1, bias=False); 2 3 5 6
ConvTranspose2d(4, 6, 3, 2, 1, 1, groups=2); 2 4 3 3
LayerNorm((3, 37)); 2 3 37
RMSNorm(70, 1e-3); 130 70
GroupNorm(2, 6); 3 6 5 7
GroupNorm(3, 6); 3 6
BatchNorm2d(3, momentum=None); 2 3 4 4
GELU(); 99
GELU(approximate="tanh"); 99
LeakyReLU(0.2, inplace=False); 99
ELU(0.5); 99
Softplus(2.0, 3.0); 99
Mish(); 99
Hardswish(); 99
Hardsigmoid(); 99
ReLU6(); 99
MaxPool2d(3, 2, 1); 1 2 7 7
AdaptiveAvgPool2d((2, 3)); 1 2 7 7
Flatten(); 2 3 4
Upsample(scale_factor=1.7); 2 3 5 6
Upsample((3, 17), mode="nearest-exact"); 2 3 5 6
Upsample(scale_factor=(2.3, 0.6), mode="bilinear"); 2 3 5 9
Upsample(scale_factor=1.5, mode="bilinear", recompute_scale_factor=True); 2 3 5 9
Upsample(11, mode="linear", align_corners=True); 2 3 5
Upsample((2, 1, 7), mode="trilinear"); 1 2 3 4 1
Upsample((13, 4), mode="bicubic"); 2 3 5 19
Upsample((1, 9), mode="bicubic", align_corners=True); 2 3 2 3
""".strip().splitlines()


def assert_close(ours, theirs, tolerance=1e-11):
    np.testing.assert_allclose(
        ours.numpy(), theirs.detach().numpy(), tolerance, tolerance, strict=True
    )


def compare(ours, theirs, *arrays, tolerance=1e-11):
    leaves = [mt.asarray(array, requires_grad=True) for array in arrays]
    twins = [torch.tensor(array, requires_grad=True) for array in arrays]
    got, wanted = ours(*leaves), theirs(*twins)
    assert_close(got, wanted, tolerance)
    gradient = np.asarray(np.random.default_rng(2).standard_normal(got.shape))
    got.backward(mt.asarray(gradient))
    wanted.backward(torch.tensor(gradient))
    for leaf, twin in zip(leaves, twins, strict=True):
        assert_close(leaf.grad, twin.grad, tolerance)


def twins_of(text):
    ours, theirs = (eval(text, dict(vars(nn))) for nn in (mt.nn, torch.nn))
    assert [*ours.state_dict()] == [*theirs.state_dict()]
    with torch.no_grad():
        for t in theirs.double().parameters():
            t.normal_()
    ours.to(mt.float64).load_state_dict(theirs.state_dict())
    return ours, theirs


def normal(*shape):
    return 3 * np.random.default_rng(shape).standard_normal(shape)


@pytest.mark.parametrize("case", LAYERS)
def test_layers(device, case):
    text, shape = case.split("; ")
    ours, theirs = twins_of(text)
    # PyTorch's slope of hardsigmoid is a float32.
    compare(
        ours,
        theirs,
        normal(*map(int, shape.split())),
        tolerance=1e-7 if "Hardsigmoid" in text else 1e-11,
    )
    twins = theirs.state_dict(keep_vars=True)
    for name, t in ours.state_dict().items():
        twin = twins[name]
        assert_close(t.grad if t.requires_grad else t, twin.grad if twin.requires_grad else twin)


@pytest.mark.parametrize(
    "text",
    [
        "Linear(90, 70)",
        "Conv2d(30, 70, 3, groups=2)",
        "ConvTranspose1d(40, 70, 2)",
        "Embedding(90, 70)",
        "MultiheadAttention(80, 2)",
    ],
)
def test_first_values(text):
    mt.manual_seed(1), torch.manual_seed(1)
    ours, theirs = (eval(text, dict(vars(nn))).state_dict() for nn in (mt.nn, torch.nn))
    for name, t in theirs.items():
        assert ours[name].std().item() == pytest.approx(
            t.std().item(), rel=0.05 if t.ndim > 1 else 0.3
        )


def test_embedding(device):
    ours, theirs = twins_of("Embedding(5, 3, padding_idx=-2)")
    ours([[3, 1], [1, 0]]).sum().backward()
    theirs(torch.tensor([[3, 1], [1, 0]])).sum().backward()
    assert_close(ours.weight.grad, theirs.weight.grad)


@pytest.mark.parametrize("batch_first", [False, True])
def test_multihead_attention(device, batch_first):
    ours, theirs = twins_of(f"MultiheadAttention(8, 2, batch_first={batch_first})")
    masks = {
        "attn_mask": np.triu(np.ones((3, 3), bool), 1),
        "key_padding_mask": np.eye(3, k=1, dtype=bool),
    }
    compare(
        lambda x, y: ours(x, y, y, **{name: mt.asarray(m) for name, m in masks.items()})[0],
        lambda x, y: theirs(
            x, y, y, need_weights=False, **{name: torch.tensor(m) for name, m in masks.items()}
        )[0],
        normal(3, 3, 8) / 9,
        normal(3, 3, 8)[::-1] / 9,
    )


@pytest.mark.parametrize(
    ("shapes", "options"),
    [
        ([(2, 3, 70, 5), (2, 3, 130, 5), (2, 3, 130, 9), (3, 1, 130)], {}),
        ([(1, 4, 70, 8), (1, 2, 90, 8), (1, 2, 90, 8)], {"is_causal": True, "enable_gqa": True}),
        ([(5, 4), (6, 4), (6, 3), (5, 6)], {"scale": 0.3}),
        ([(2, 3, 2, 5, 4), (3, 1, 6, 4), (2, 1, 2, 6, 4), (2, 1, 1, 5, 6)], {}),
        ([(1, 5, 4), (3, 6, 4), (3, 6, 4)], {}),
    ],
)
def test_attention(device, shapes, options):
    functions = mt.scaled_dot_product_attention, torch.nn.functional.scaled_dot_product_attention
    compare(
        *(lambda *inputs, f=f: f(*inputs, **options) for f in functions),
        *(normal(*shape) / (2 + i) for i, shape in enumerate(shapes)),
    )


@pytest.mark.parametrize("reduction", ["mean", "sum", "none"])
@pytest.mark.parametrize(
    ("name", "options"), [("MSELoss", {}), ("L1Loss", {}), ("HuberLoss", {"delta": 2.0})]
)
def test_losses(device, name, options, reduction):
    compare(
        *(getattr(nn, name)(reduction=reduction, **options) for nn in (mt.nn, torch.nn)),
        normal(4, 9),
        normal(9, 4).T,
    )


@pytest.mark.parametrize(
    "text",
    [
        "StepLR(o, 3, 0.5)",
        "MultiStepLR(o, [2, 5])",
        "ExponentialLR(o, 0.9)",
        "LinearLR(o)",
        "LambdaLR(o, lambda n: 1 / (n + 1))",
        "SequentialLR(o, [LinearLR(o, 0.1, total_iters=3), CosineAnnealingLR(o, 6, 0.01)], [3])",
    ],
)
def test_adamw_with_clipping_and_schedules(device, text):
    results = []
    for xp, start in (mt, mt.asarray(normal(9), copy=True)), (torch, torch.tensor(normal(9))):
        start.requires_grad = True
        optimizer = xp.optim.AdamW([start], 0.1, weight_decay=0.3)
        schedule = eval(text, vars(xp.optim.lr_scheduler) | {"o": optimizer})
        for _ in range(9):
            optimizer.zero_grad()
            (start**4).sum().backward()
            xp.nn.utils.clip_grad_norm_([start], 200)
            optimizer.step()
            schedule.step()
        results.append(start)
    assert_close(*results)
