"""Loads the C library as `c`, and turns its failures into exceptions. Calls release the GIL."""

from __future__ import annotations

import ctypes
import os
import sys

from . import _abi, _system
from ._errors import BY_STATUS, Error, FileError, UnavailableError, file_error

# C's words for a cure, and ours.
_CURES = {
    "mt_cast": "astype",
    "with mt_where": "with where",
    "mt_onnx_load": "onnx.load",
    "mt_to_device": "Tensor.to",
    "MT_COPY_IF_NEEDED": "copy=None",
    "mt_memory_set_limit": "set_memory_limit",
    "call mt_matmul_into": "pass out=",
    "options->": "",
    "turn recording off with mt_set_recording": "use no_grad",
    "by mt_detach": "by detach()",
    "install cuDNN 9, or": "install this package's cuda12 or cuda13 extra, or",
    "install cuBLAS 12 or 13, or": "install this package's cuda12 or cuda13 extra, or",
    "install NCCL 2.14 or later, or": "install this package's cuda12 or cuda13 extra, or",
    "rebuild with `make CUDA=1`": "reinstall this package with CUDA=1 in the environment",
    "rebuild with `make CUDNN=1`": "reinstall this package with CUDNN=1 in the environment",
}
# The same for names, which a user's own, in quotes, may contain.
_NAMES = {
    " of mt_": " of ",
    "learning_rate": "lr",
    "positive_weight": "pos_weight",
    "running_variance": "running_var",
}
_OPERATIONS = {"tensor_data": "numpy or data_ptr", "to_host": "tolist", "format": "repr"}


def _open(path: str, functions: dict[str, tuple[type | None, ...]]) -> ctypes.CDLL:
    library = ctypes.CDLL(path)
    for name, (result, *arguments) in functions.items():
        function = getattr(library, name)
        function.restype, function.argtypes = result, arguments
    return library


def _load() -> ctypes.CDLL:
    named = os.environ.get("MINITENSOR_LIBRARY", "").strip()
    path = named or os.path.join(os.path.dirname(__file__), _system.CORE)
    try:
        return _open(path, _abi.FUNCTIONS)
    except OSError as error:
        if named:
            raise ImportError(f"cannot load the library in MINITENSOR_LIBRARY: {error}") from None
        raise ImportError(
            f"cannot load the C library: {error}; install the package with pip, which builds it, "
            "or name a copy in MINITENSOR_LIBRARY"
        ) from None
    except AttributeError as error:
        raise ImportError(f"{path} is not libminitensor, or is too old: {error}") from None


def load_onnx() -> ctypes.CDLL:
    """libminitensor-onnx, from beside the core."""
    path = os.path.join(os.path.dirname(c._name), _system.ONNX)
    try:
        return _open(path, _abi.ONNX_FUNCTIONS)
    except (OSError, AttributeError) as error:
        raise UnavailableError(f"cannot load the ONNX library: {error}") from None


def in_python_words(text: str) -> str:
    for theirs, ours in (_CURES if '"' in text else _CURES | _NAMES).items():
        text = text.replace(theirs, ours)
    return text


def failure(status: int) -> Error:
    """The exception for this thread's latest failure."""
    function, _, message = c.mt_last_error().decode(errors="replace").partition(": ")
    message = in_python_words(message)
    name = function.removeprefix("mt_").removeprefix("group_")
    for suffix in "_into", "_int", "_at", "_legacy", "_training", "_scalar":
        name = name.removesuffix(suffix)
    name = "compile" if name.startswith("graph_") else _OPERATIONS.get(name, name)
    name = name.replace("onnx_", "onnx.").removesuffix("_bytes")
    if name not in ("full", "scalar"):  # which also make zeros, and the operands that are numbers
        message = f"{name}: {message}"
    kind = BY_STATUS.get(status, Error)
    return file_error(c.mt_last_errno(), message) if kind is FileError else kind(message)


def check(status: int) -> None:
    if status:
        raise failure(status)


def _add_wheel_folders() -> None:
    """Tells the library where NVIDIA's wheels are. It opens nothing until a GPU is used."""
    for site in sys.path:
        root = os.path.join(site, "nvidia") if isinstance(site, str) else ""
        # Libraries are never taken from the working directory, which `python -m` puts on the path.
        if not os.path.isabs(root) or not os.path.isdir(root) or os.path.samefile(site, os.curdir):
            continue
        for wheel in _system.NVIDIA_WHEEL_FOLDERS:
            folder = os.path.join(root, wheel)
            if os.path.isdir(folder):
                c.mt_add_library_folder(os.fsencode(folder))  # it fails only past 64 folders


c = _load()
_add_wheel_folders()
