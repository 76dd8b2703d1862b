"""Seeds, generators and forks."""

import copy
import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from places import DATA

import minitensor as mt

TENSORFLOW = json.loads((DATA / "philox_tensorflow.json").read_text())


def check_draw(t, case):
    tolerance = 0 if case["distribution"] == "uniform" else 4e-6 if t.dtype is mt.float32 else 1e-13
    assert t[:7].tolist() + t[-3:].tolist() == pytest.approx(case["values"], abs=tolerance, rel=0)


def test_draws_are_tensorflows(device):
    for case in TENSORFLOW["stateless"]:
        draw = getattr(mt.random, case["distribution"])
        check_draw(draw(case["count"], seed=case["seed"], dtype=case["dtype"]), case)
    generator = mt.random.Generator()
    generator.state = TENSORFLOW["generator"][0]["before"]
    for case in TENSORFLOW["generator"]:
        assert json.loads(json.dumps(generator.state)) == case["before"]
        draw = getattr(generator, case["distribution"])
        check_draw(draw(case["count"], dtype=case["dtype"]), case)


@pytest.mark.parametrize("name", ["normal", "uniform", "bits"])
def test_seeds_offsets_and_outputs(device, name):
    draw = getattr(mt.random, name)
    whole = draw(12, seed=7)
    assert whole.device == device
    assert whole.tolist() == draw(12, seed=(7, 0), device="cpu").tolist()
    assert whole.tolist() == getattr(mt.random.Generator(7), name)(12).tolist()
    assert whole[5:].tolist() == draw(7, seed=7, offset=5, out=mt.empty_like(whole)[:4:-1]).tolist()
    assert draw(4, seed=-1).tolist() == draw(4, seed=2**64 - 1).tolist()
    assert draw(4).tolist() != draw(4).tolist()


def test_parameters():
    standard = mt.random.normal(5, seed=1).numpy()
    assert mt.random.normal(5, mean=3, stddev=2, seed=1).tolist() == (standard * 2 + 3).tolist()
    unit = mt.random.uniform(5, seed=1).numpy()
    assert mt.random.Generator(1).uniform(5, low=-1, high=3).tolist() == (unit * 4 - 1).tolist()


def test_a_generator_is_saved_by_a_copy_and_unmoved_by_a_failure():
    generator = mt.random.Generator()
    saved = copy.deepcopy(generator)
    with pytest.raises(ValueError, match="stddev"):
        generator.normal(3, stddev=-1)
    assert generator.normal(3).tolist() == saved.normal(3).tolist()


def test_threads_that_share_a_generator_never_repeat_a_draw():
    shared, alone = mt.random.Generator(1), mt.random.Generator(1)
    with ThreadPoolExecutor(4) as pool:
        firsts = list(pool.map(lambda _: shared.bits(50000)[0].item(), range(200)))
    assert sorted(firsts) == sorted(alone.bits(50000)[0].item() for _ in range(200))


@pytest.mark.linux
def test_only_unseeded_draws_differ_between_forked_workers(python):
    program = """
        import os, warnings, minitensor as mt
        warnings.simplefilter("ignore", DeprecationWarning)
        sources = mt.random, mt.random.Generator(), mt.random.Generator(1)
        mt.random.normal(10**6)
        for _ in range(3):
            if os.fork() == 0:
                print([source.bits(10**6)[:4].tolist() for source in sources], flush=True)
                os._exit(0)
            os.wait()
    """
    draws = np.array([json.loads(line) for line in python(program).splitlines()])
    assert [len(np.unique(draws[:, i], axis=0)) for i in range(3)] == [3, 3, 1]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"seed": 2**64}, "seed is 18446744073709551616"),
        ({"seed": 1.0}, "seed must be an integer"),
        ({"seed": (1, 2, 3)}, "integer or a pair"),
        ({"offset": 1}, "needs a seed"),
        ({"seed": 1, "offset": -1}, "offset is -1"),
        ({"mean": "1"}, "mean must be a number"),
        ({"dtype": mt.int32}, "floating-point"),
    ],
)
def test_bad_arguments(options, words):
    with pytest.raises(mt.Error, match=words):
        mt.random.normal(2, **options)


def test_bad_outputs_and_states():
    with pytest.raises(mt.ShapeError, match=r"shape is \(2,\), out is \(3,\)"):
        mt.random.normal(2, out=mt.empty(3))
    with pytest.raises(mt.DTypeError, match="dtype is float64, out is float32"):
        mt.random.normal(2, dtype=mt.float64, out=mt.empty(2))
    with pytest.raises(mt.ArgumentError, match="4 words"):
        mt.random.Generator().state = {"counter": [0], "key": [0, 0]}
