"""An mpi4py communicator as a group's transport. This is minitensor_mpi.h's counterpart."""

from __future__ import annotations

import ctypes
import os
import sys
import time

from . import _abi, _arguments
from ._errors import ArgumentError, GroupError, UnavailableError
from ._library import c, check

TYPE_CHECKING = False
if TYPE_CHECKING:
    from threading import Timer
    from typing import Any

# Where Open MPI's, MPICH's and Slurm's launchers say how many ranks they started.
SIZE_VARIABLES = "OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"

_pointer, _int = ctypes.c_void_p, ctypes.c_int32
_AllReduce = ctypes.CFUNCTYPE(None, _pointer, _pointer, _int, _int, _int, _pointer)
_Broadcast = ctypes.CFUNCTYPE(None, _pointer, _pointer, _int, _int, _pointer)
_Test = ctypes.CFUNCTYPE(None, _pointer, ctypes.POINTER(_int), _pointer)


def load() -> Any:
    """mpi4py's MPI module, whose import starts MPI."""
    try:
        from mpi4py import MPI
    except (ImportError, RuntimeError) as error:  # the second is for want of an MPI library
        raise UnavailableError(
            f"cannot load mpi4py: {error}; install an MPI, and this package's mpi extra"
        ) from None
    return MPI


def launched_world() -> Any:
    """COMM_WORLD, or None if no launcher started several ranks."""
    name = next((name for name in SIZE_VARIABLES if os.environ.get(name, "").isdecimal()), None)
    if name is None:  # other launchers give only a rank
        return load().COMM_WORLD if "PMIX_RANK" in os.environ or "PMI_RANK" in os.environ else None
    if (size := int(os.environ[name])) < 2:
        return None
    world = load().COMM_WORLD
    if world.Get_size() < size:  # each would train alone, and overwrite the others' files
        raise GroupError(
            f"{name} is {size}, but MPI sees {world.Get_size()} of the ranks; use the mpirun of "
            "the MPI that mpi4py loads, give srun an --mpi option that it supports, or unset it"
        )
    return world


def _meet(comm: Any, timeout: float) -> None:
    """The calls that make a communicator cannot be given up, so this first waits for every rank."""
    request, start = comm.Ibarrier(), time.monotonic()
    try:
        while not request.Test():
            if (waited := time.monotonic() - start) > timeout:
                raise GroupError(f"some rank did not come to make the group in {timeout:g} s")
            time.sleep(min(waited / 100, 1e-3))
    except BaseException:
        abort_at_exit()
        raise


class Transport:
    """It has a duplicate of the communicator, so it never meets the caller's messages."""

    def __init__(self, comm: Any, timeout: float) -> None:
        if not hasattr(comm, "Dup"):
            raise _arguments.wrong_type("comm", comm, "an mpi4py communicator")
        self.mpi = mpi = load()
        if not mpi.Is_initialized() or mpi.Is_finalized():
            raise GroupError("MPI has not been initialised, or has been finalised")
        if not isinstance(comm, mpi.Intracomm) or comm == mpi.COMM_NULL:
            raise ArgumentError("comm must be an intra-communicator, and not COMM_NULL")
        self.struct = struct = _abi.Transport()
        check(c.mt_transport_init(struct, ctypes.sizeof(struct)))
        try:
            _meet(comm, timeout)
            host = comm.Split_type(mpi.COMM_TYPE_SHARED)
            struct.local_rank, struct.local_ranks = host.Get_rank(), host.Get_size()
            host.Free()
            self._comm = comm.Dup()
        except mpi.Exception as error:
            raise GroupError(f"cannot duplicate the communicator: {error}") from None
        self._comm.Set_errhandler(mpi.ERRORS_RETURN)
        struct.rank, struct.ranks = comm.Get_rank(), comm.Get_size()

        self._memory = (getattr(mpi, "buffer", None) or mpi.memory).fromaddress  # 4 renamed it
        self._types = {
            _abi.FLOAT32: (mpi.FLOAT, 4),
            _abi.FLOAT64: (mpi.DOUBLE, 8),
            _abi.INT32: (mpi.INT32_T, 4),
            _abi.INT64: (mpi.INT64_T, 8),
        }
        self._request = mpi.REQUEST_NULL
        self._callbacks = (
            _AllReduce(self._all_reduce),
            _Broadcast(self._broadcast),
            _Test(self._test),
        )
        struct.all_reduce, struct.broadcast, struct.test = (
            ctypes.cast(callback, _pointer) for callback in self._callbacks
        )

    def _all_reduce(self, _: None, data: int, count: int, dtype: int, op: int, error: int) -> None:
        kind, size = self._types[dtype]
        message = self._memory(data, count * size), kind
        how = self.mpi.MAX if op == _abi.GROUP_MAX else self.mpi.SUM
        self._request = self._call(error, self._comm.Iallreduce, self.mpi.IN_PLACE, message, how)

    def _broadcast(self, _: None, data: int, nbytes: int, root: int, error: int) -> None:
        message = self._memory(data, nbytes), self.mpi.BYTE
        self._request = self._call(error, self._comm.Ibcast, message, root)

    def _test(self, _: None, is_done: Any, error: int) -> None:
        is_done[0] = bool(self._call(error, self._request.Test))

    def _call(self, error: int, function: Any, *arguments: object) -> Any:
        cause, result = b"", None
        try:
            if self.mpi.Is_finalized():
                cause = b"MPI has been finalised"
            else:
                result = function(*arguments)
        except self.mpi.Exception as raised:
            cause = f"MPI: {raised}".encode(errors="replace")
        cause = cause[: _abi.TRANSPORT_ERROR_SIZE - 1]
        ctypes.memmove(error, cause, len(cause) + 1)
        return result

    def release(self) -> None:
        if not self.mpi.Is_finalized():
            self._comm.Free()


def abort_at_exit() -> None:
    """MPI_Finalize would wait for ranks that are waiting for this one."""
    from mpi4py.run import set_abort_status

    if not (mpi := load()).Is_finalized() and mpi.COMM_WORLD.Get_size() > 1:
        set_abort_status(1)


def abort_later(seconds: float, error: BaseException) -> Timer:
    """Starts a timer that prints the error and ends the job, unless it is cancelled."""
    import threading
    import traceback

    def abort() -> None:
        world = load().COMM_WORLD
        sys.stdout.flush()
        # In one write, or the launcher's own report of the abort may cut into it.
        sys.stderr.write(
            f"{''.join(traceback.format_exception(error))}Rank {world.Get_rank()} ends the job, "
            f"after waiting {seconds:g} s to tell the others of that error\n"
        )
        sys.stderr.flush()
        world.Abort(1)

    timer = threading.Timer(seconds, abort)
    timer.daemon = True
    timer.start()
    return timer
