"""What Python's operations and a training step ask of the GPU, as the simulation counts it."""

from collections import Counter
from contextlib import contextmanager

import pytest
import train_resnet

import minitensor as mt

KINDS = {
    "launches": ["cuLaunchKernel", "cuMemcpyDtoDAsync_v2"],
    "waits": ["cuStreamSynchronize", "cuCtxSynchronize", "cuEventSynchronize"],
    "allocations": ["cuMemAlloc_v2", "cuMemHostAlloc"],
}


@contextmanager
def counting(sim):
    def so_far():
        return {
            kind: sum(sim.cudasim_calls(name.encode()) for name in names)
            for kind, names in KINDS.items()
        }

    counts, before = Counter(), so_far()
    yield counts
    counts.update({kind: count - before[kind] for kind, count in so_far().items()})


@pytest.mark.parametrize("dtype", ["float32", "float64", "float16", "bfloat16", "int32"])
def test_a_number_is_an_argument(sim, gpu, dtype):
    x = mt.ones(1001, dtype=dtype, device=gpu)
    with counting(sim) as counts:
        results = x * 2, 3 - x, x > 0
    assert (counts["launches"], counts["waits"]) == (3, 0)
    assert [each[-1].item() for each in results] == [2, 2, True]


def test_a_training_step_of_resnet_14(sim, gpu, gpu_cudnn):
    with mt.device(gpu):
        mt.manual_seed(1)
        network = train_resnet.ResNet(14)
        x, labels = mt.random.Generator(2).normal((2, 8, 8, 3)), mt.asarray([1, 7])
    optimizer = mt.optim.SGD(network.parameters(), 0.01, momentum=0.9, weight_decay=5e-4)
    losses = []
    for _ in range(5):
        with counting(sim) as counts:
            optimizer.zero_grad()
            loss = network.loss(x, labels)
            loss.backward()
            optimizer.step()
        losses.append(loss.item())
    print(counts)
    assert counts["launches"] <= 130 and counts["waits"] == counts["allocations"] == 0
    assert losses[-1] < losses[0]


def test_an_upload_from_pinned_memory_need_not_wait(sim, gpu):
    pinned = mt.empty_pinned(3, owner=gpu)
    pinned[...] = 5
    with counting(sim) as counts:
        made = pinned.to(gpu, non_blocking=True)
        given = pinned.to(gpu, out=mt.empty(3, device=gpu), non_blocking=True)
    assert counts["waits"] == 0
    del pinned
    assert made.tolist() == given.tolist() == [5, 5, 5]
