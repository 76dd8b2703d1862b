"""Random integers, draws by weight, dropout, and the default generator."""

import numpy as np
import pytest

import minitensor as mt


def test_random_integers_are_a_fraction_of_the_stream(device):
    words = mt.random.bits((50, 4), seed=3).numpy().view("uint64").tolist()
    for low, high in (-3, 4), (0, 3 * 2**61), (-(2**63), 2**63 - 1):
        wanted = [low + ((upper << 64 | lower) * (high - low) >> 128) for upper, lower in words]
        assert mt.randint(low, high, 50, seed=3).tolist() == wanted
    assert mt.randint(0, 256, (2, 500), seed=1, dtype="uint8").max() > 250
    for low, high in (1, 1), (0, 257), (-1, 2):
        with pytest.raises(mt.ArgumentError, match="uint8 must hold"):
            mt.randint(low, high, 1, dtype="uint8")


def test_multinomial_follows_the_weights(device):
    weights, count = mt.asarray([0.0, 1, 0, 3, 4, 0]), 4000
    rows = mt.broadcast_to(weights, (count, 6))
    pairs = mt.multinomial(rows, 2, seed=1).numpy()
    for drawn in (
        mt.multinomial(weights, count, True, seed=2).numpy(),
        mt.multinomial(rows, seed=3).numpy(),
        pairs[:, 0],
    ):
        shares = np.bincount(drawn.ravel(), minlength=6) / count
        assert (
            shares == pytest.approx(weights.numpy() / 8, abs=0.03) and not shares[[0, 2, 5]].any()
        )
    assert (pairs[:, 0] != pairs[:, 1]).all()
    assert np.mean(pairs[pairs[:, 0] == 4, 1] == 3) == pytest.approx(0.75, abs=0.04)


@pytest.mark.parametrize("weights", [[1.0, 2, -1], [1.0, 2, np.nan], [1.0, 2, np.inf], [0.0, 0, 1]])
def test_multinomial_refuses_bad_weights(device, weights):
    with pytest.raises(mt.ArgumentError, match="negative or not finite, or has too few"):
        mt.multinomial(mt.asarray(weights), 2).tolist()


@pytest.mark.parametrize("dtype", ["float32", "float64", "bfloat16"])
def test_dropout_keeps_what_a_uniform_draw_says(device, dtype):
    generator, twin = mt.random.Generator(5), mt.random.Generator(5)
    x = mt.full((41, 50), 3.0, dtype=dtype, requires_grad=True)
    y = mt.dropout(x.T, 0.25, generator=generator)
    kept = twin.uniform((50, 41)) >= 0.25
    y.sum().backward()
    assert (y == 4 * kept).all() and generator.state == twin.state
    assert (mt.asarray(4 / 3, dtype=dtype) * kept == x.grad.T).all()
    assert mt.dropout(x, 0.5, training=False) is x
    assert mt.dropout(mt.full(2, np.nan), 1.0).tolist() == [0, 0]
    with pytest.raises(mt.ArgumentError, match=r"p is 1\.5"):
        mt.dropout(x, 1.5, training=False)


def test_the_default_generator_can_be_seeded(python):
    program = """
        import sys, minitensor as mt
        if sys.argv[1]:
            mt.manual_seed(int(sys.argv[1]))
        print(mt.nn.Linear(3, 2).weight.tolist(), end=' ')
        print(mt.dropout(mt.ones(9)).tolist(), mt.randint(0, 99, 3).tolist())
    """
    first, again, other, fresh, fresher = (
        python(program, seed) for seed in ("1", "1", "2", "", "")
    )
    assert first == again and len({first, other, fresh, fresher}) == 4
