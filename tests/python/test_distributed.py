"""Groups, alone and on real MPI processes."""

import os
import pickle
import re
import subprocess
import sys

import pytest
from launching import launch, tool
from places import BUILD, ROOT

import minitensor as mt

SEARCH = f"PYTHONPATH={ROOT}/python:{ROOT}/examples"
ON_RANKS = "env", SEARCH, sys.executable, "-Werror", ROOT / "tests/python/on_ranks.py"


@pytest.mark.parametrize("ranks", [2, 3])
def test_ranks_exchange_train_and_fail_together(ranks):
    steps = "values", "mirroring", "examples", "errors", "interrupts", "handlers_run_during_a_wait"
    printed = launch(ranks, *ON_RANKS, "cpu", *steps)
    assert printed.count("ok on") == ranks


def test_gpus_exchange_and_train(gpu, gpu_cudnn, request):
    """Two GPUs of the simulation go through its NCCL; one real GPU goes through the host."""
    is_simulated = request.config.getoption("gpu") == "sim"
    variables = {"CUDASIM_DEVICES": "name=A;name=B", "MINITENSOR_LOG": "info"}
    printed = launch(2, *ON_RANKS, "gpu", "values", "mirroring", **variables)
    assert "cudasim:" not in printed and printed.count("ok on gpu") == 2
    if is_simulated and os.path.exists(os.environ["MINITENSOR_LIBNCCL"]):
        assert "rank 1 exchanges through NCCL on gpu:1" in printed


def test_an_early_finalize():
    assert launch(2, *ON_RANKS, "cpu", "finalize_first").count("ok on") == 2


@pytest.mark.parametrize(
    ("how", "words"),
    [
        ("be_killed", "(?i)killed"),
        ("raise_while_the_others_wait", "RuntimeError: out of ideas"),
        ("raise_with_no_group_open", "RuntimeError: out of ideas"),
        ("exit_while_the_others_wait_elsewhere", "SystemExit: bad input\nRank 1 ends the job"),
        ("exit_early", "GroupError: barrier: rank 1 has left the group"),
        ("exit_with_two_groups_open", "GroupError: barrier: rank 1 has left the group"),
        ("exit_from_an_inner_group", "GroupError: barrier: rank 1 has left the group"),
        ("exit_while_the_others_wait_in_mpi", "close: rank 1 waited for the others for 0.3 s"),
        ("never_come", "barrier: rank . waited for the others for 0.3 s"),
        ("never_come_to_make_one", "did not come to make the group in 0.3 s"),
        ("be_interrupted", "KeyboardInterrupt"),
    ],
)
def test_the_job_ends_with_any_rank(how, words):
    printed = launch(3, *ON_RANKS, "cpu", how, succeeds=False)
    assert re.search(words, printed) and "ok on" not in printed


@pytest.mark.parametrize("kind", ["openmpi", "mpich"])
def test_the_header_with_each_mpi(kind, tmp_path):
    """By Debian's names for their tools."""
    source, program = ROOT / "tests/programs/mpi_ranks.c", tmp_path / "program"
    flags = [f"-I{ROOT}/include", "-pedantic", "-Wall", "-Wextra", "-Werror", source]
    links = [f"-L{BUILD}", "-lminitensor", f"-Wl,-rpath,{BUILD}", "-o", program]
    subprocess.run([tool(f"mpicc.{kind}"), "-std=c99", *flags, *links], check=True)
    as_cpp = "-xc++", "-fsyntax-only", "-DOMPI_SKIP_MPICXX", "-DMPICH_SKIP_MPICXX"
    subprocess.run([tool(f"mpicxx.{kind}"), *as_cpp, *flags], check=True)
    assert launch(3, program, launcher=f"mpirun.{kind}").count(" ok") == 3
    launch(3, program, tmp_path / "all gave up", launcher=f"mpirun.{kind}", succeeds=False)
    assert (tmp_path / "all gave up").exists()


def test_a_process_alone_needs_no_mpi(python):
    program = """
        import sys
        sys.modules["mpi4py"] = None
        import minitensor as mt
        try:
            with mt.distributed.world() as group:
                print(group, group.all_reduce(mt.ones(2), "mean").tolist(), group.device())
        except mt.UnavailableError as error:
            print(error)
    """
    assert python(program, SLURM_STEP_NUM_TASKS="1") == "Group(rank 0 of 1) [1.0, 1.0] cpu"
    assert "this package's mpi extra" in python(program, SLURM_STEP_NUM_TASKS="2")


def test_ranks_that_mpi_cannot_see_do_not_train_alone():
    command = sys.executable, "-c", "import minitensor; minitensor.distributed.world()"
    printed = launch(1, "env", "OMPI_COMM_WORLD_SIZE=4", *command, succeeds=False)
    assert "is 4, but MPI sees 1 of" in printed


def test_bad_arguments():
    with pytest.raises(TypeError, match="mpi4py communicator, not int"):
        mt.distributed.Group(0)
    with mt.distributed.Group() as group:
        with pytest.raises(TypeError, match="pickled"):
            pickle.dumps(group)
        with pytest.raises(mt.GradientError, match="no parameter has a gradient"):
            group.average_gradients([mt.ones(2)])
    group.close()
    assert repr(group) == "Group(rank 0 of 1, closed)"
