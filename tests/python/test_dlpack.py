"""DLPack with NumPy, and with a simulated library that has its own CUDA stream."""

import ctypes
import sys
import weakref
from ctypes import byref, c_size_t, c_void_p

import numpy as np
import pytest

import minitensor as mt
from minitensor import _capsules


class Legacy:
    """A producer from before DLPack 1."""

    def __init__(self, array):
        self.array, self.streams = array, []

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()

    def __dlpack__(self, stream=None):
        self.streams.append(stream)
        return self.array.__dlpack__(stream=stream)


def in_use(device="cpu"):
    return mt.memory_stats(device)["in_use"]


@pytest.mark.parametrize("wrap", [lambda x: x, Legacy], ids=["versioned", "legacy"])
def test_memory_is_shared_and_lives_as_long_as_either_side(wrap):
    array = np.zeros((2, 3), "int32")
    alive, t = weakref.ref(array), mt.from_dlpack(wrap(array.T))[1:]
    t[0, 1] = 7
    assert array[1, 1] == 7
    del array
    assert alive() is not None
    del t
    assert alive() is None

    before, t = in_use(), mt.zeros((2, 3))
    array = np.from_dlpack(wrap(t.T))
    t[0, 1] = 7
    del t
    assert array[1, 0] == 7 and in_use() > before
    del array
    assert in_use() == before


@pytest.mark.parametrize("version", [None, (0, 8), (1, 0), (2, 0)])
def test_a_capsule_is_freed_once_whether_or_not_it_is_taken(device, version):
    before = in_use(device)
    capsule = mt.ones(2).__dlpack__(max_version=version)
    assert ("versioned" in repr(capsule)) == (version in [(1, 0), (2, 0)])
    del capsule
    assert in_use(device) == before
    capsule = mt.ones(2).__dlpack__(max_version=version)
    t = mt.from_dlpack(capsule)
    with pytest.raises(BufferError, match="consumed already"):
        mt.from_dlpack(capsule)
    del capsule
    assert t.tolist() == [1, 1] and t.device == device
    del t
    assert in_use(device) == before


def test_a_capsule_may_die_while_an_exception_is_pending():
    before = in_use()
    with pytest.raises(ZeroDivisionError):
        [mt.ones(2).__dlpack__(), mt.from_dlpack(np.ones(2)).__dlpack__(max_version=(1, 0)), 1 / 0]
    assert in_use() == before


def test_a_foreign_deleter_in_python_does_not_see_a_pending_exception():
    calls, pointer_of = [], _capsules.pointer_of
    capsule = mt.ones(2).__dlpack__(max_version=(1, 0))
    slot = c_void_p.from_address(pointer_of(capsule, b"dltensor_versioned") + 16)
    deleter_type = ctypes.CFUNCTYPE(None, c_void_p)
    original = deleter_type(slot.value)
    deleter = deleter_type(lambda managed: calls.append(original(managed)))
    slot.value = ctypes.cast(deleter, c_void_p).value
    with pytest.raises(ZeroDivisionError):
        [mt.from_dlpack(capsule), 1 / 0]
    assert len(calls) == 1


def test_a_refused_capsule_stays_its_owners():
    array = np.zeros(2, "complex64")
    count, capsule = sys.getrefcount(array), array.__dlpack__()
    with pytest.raises(TypeError, match="complex64 is no dtype"):
        mt.from_dlpack(capsule)
    assert '"dltensor"' in repr(capsule)
    del capsule
    assert sys.getrefcount(array) == count
    with pytest.raises(TypeError, match="not list"):
        mt.from_dlpack([1])


def test_read_only_memory_is_never_written():
    array = np.frombuffer(bytes(8), "float32")
    t = mt.from_dlpack(array)
    writes = [
        lambda: t.__setitem__(0, 1),
        lambda: t[:1].__iadd__(1),
        lambda: mt.exp(t, out=t),
        lambda: mt.random.normal(2, out=t),
    ]
    for write in writes:
        with pytest.raises(ValueError, match="read-only"):
            write()
    assert not t.numpy().flags.writeable and not np.from_dlpack(t).flags.writeable
    mt.from_dlpack(Legacy(t))[0] = 1
    mt.from_dlpack(array, copy=True)[0] = 1
    with pytest.raises(BufferError, match="read-only"):
        t.__dlpack__(copy=False)
    assert array.tolist() == [0, 0]


def test_negative_strides_come_in_shared_and_go_out_copied():
    array = np.arange(3.0)
    t = mt.from_dlpack(array[::-1], copy=False)
    assert t.strides == (-1,)
    back = np.from_dlpack(t)
    assert back.tolist() == [2, 1, 0] and back.strides == (8,)
    with pytest.raises(BufferError, match="negative strides"):
        np.from_dlpack(t, copy=False)


def test_misaligned_memory_is_copied_or_refused():
    array = np.frombuffer(bytearray(25), "float64", offset=1)
    array[:] = 1, 2, 3
    assert mt.from_dlpack(array[::-2]).tolist() == mt.asarray(array[::-2]).tolist() == [3, 1]
    for take in mt.from_dlpack, mt.asarray:
        with pytest.raises(BufferError, match="not aligned"):
            take(array, copy=False)


def test_bad_requests_are_refused():
    t = mt.ones(1)
    with pytest.raises(ValueError, match="must be None on the CPU"):
        t.__dlpack__(stream=1)
    for device in (10, 0), (2, 63):
        with pytest.raises(BufferError):
            t.__dlpack__(dl_device=device)


def test_all_is_let_go_cleanly_at_exit(python, device):
    program = f"""
        import builtins, numpy as np, minitensor as mt

        class Late:
            def __del__(self):
                try:
                    self.tensor + self.tensor
                except Exception:
                    pass

        t = mt.ones(3, device="{device}")
        cycle = Late()
        cycle.tensor, cycle.cycle = mt.ones(3), cycle
        builtins.kept = [t, t.__dlpack__(), t.__dlpack__(max_version=(1, 0)), mt.ones(2).numpy()]
        np.kept = np.from_dlpack(mt.from_dlpack(np.from_dlpack(mt.from_dlpack(np.ones(3)))))
        used = np.ones(2).__dlpack__()
        mt.kept = mt.from_dlpack(used)
    """
    assert python(program, PYTHONMALLOC="debug") == ""


def test_crossing_devices(gpu):
    t = mt.asarray([1, 2], device=gpu)
    assert t.__dlpack_device__() == (2, 0) and mt.ones(1).__dlpack_device__() == (1, 0)
    assert np.from_dlpack(t, device="cpu").tolist() == [1, 2]
    assert mt.from_dlpack(np.ones(1), device=gpu).device == gpu
    assert mt.from_dlpack(Legacy(t), device="cpu").device == "cpu"
    assert mt.asarray(Legacy(t)).data_ptr() == t.data_ptr()
    with pytest.raises(BufferError, match="another device"):
        t.__dlpack__(dl_device=(1, 0), copy=False)
    with pytest.raises(BufferError, match="needs a copy"):
        mt.from_dlpack(np.ones(1), device=gpu, copy=False)
    with pytest.raises(ValueError, match="ambiguous"):
        t.__dlpack__(stream=0)


@pytest.fixture
def stream(sim):
    """One that does not wait for any other by itself."""
    handle = c_void_p()
    assert sim.cuStreamCreate(byref(handle), 1) == 0
    yield handle
    assert sim.cuStreamDestroy_v2(handle) == 0


@pytest.mark.parametrize("kind", ["own", "per-thread", "none"])
def test_a_consumers_stream_waits_for_ours(sim, gpu, stream, kind):
    t = mt.asarray([1], dtype=mt.int32, device=gpu)
    t += 1
    stream = c_void_p(2) if kind == "per-thread" else stream
    capsule, seen = t.__dlpack__(stream=-1 if kind == "none" else stream.value), ctypes.c_int32()
    assert sim.cudasim_pending() > 0, "the host must not have waited"
    assert sim.cuMemcpyDtoHAsync_v2(byref(seen), c_void_p(t.data_ptr()), c_size_t(4), stream) == 0
    assert sim.cuStreamSynchronize(stream) == 0
    assert seen.value == (1 if kind == "none" else 2)
    del capsule


def test_a_producer_is_given_our_stream(sim, gpu, stream):
    memory, value = mt.asarray([1], dtype=mt.int32, device=gpu), ctypes.c_int32(5)
    assert (
        sim.cuMemcpyHtoDAsync_v2(c_void_p(memory.data_ptr()), byref(value), c_size_t(4), stream)
        == 0
    )

    class Producer(Legacy):
        def __dlpack__(self, stream=None, own=stream):
            event = c_void_p()
            assert sim.cuEventCreate(byref(event), 2) == sim.cuEventRecord(event, own) == 0
            assert sim.cuStreamWaitEvent(c_void_p(stream), event, 0) == 0
            assert sim.cuEventDestroy_v2(event) == 0 and stream > 2
            return memory.__dlpack__(stream=-1)

    assert mt.from_dlpack(Producer(memory)).item() == 5


@pytest.mark.parametrize("share", ["np.from_dlpack(x)", "x.numpy()"])
def test_a_long_chain_of_round_trips_ends(python, share):
    program = f"""
        import minitensor as mt, numpy as np
        x = mt.ones(2)
        for _ in range(70000):
            x = mt.from_dlpack({share})
        del x
        print(mt.memory_stats()["in_use"])
    """
    assert python(program) == "0"
