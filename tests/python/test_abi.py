"""Holds the package's ctypes declarations against the compiler and the library."""

import ctypes
import re
import subprocess

from places import BUILD, COMPILER, LIBRARY, ROOT

import minitensor as mt
from minitensor import _abi, _errors

INCLUDE = ROOT / "include"
TEXT = "".join((INCLUDE / f"minitensor{part}.h").read_text("utf-8") for part in ("", "_onnx"))
HEADER = re.sub(r"/\*.*?\*/", "", TEXT, flags=re.S)
STRUCTS = {
    name: getattr(_abi, name.removeprefix("mt_").title().replace("_", ""))
    for name in re.findall(r"\} (mt_\w+);", HEADER)
}


def test_every_exported_function_is_declared():
    onnx = BUILD / "libminitensor-onnx.so.1"
    for library, functions in (LIBRARY, _abi.FUNCTIONS), (onnx, _abi.ONNX_FUNCTIONS):
        symbols = subprocess.check_output(["nm", "-D", "--defined-only", library], text=True)
        assert set(re.findall(r" T (\w+)", symbols)) == set(functions)


def test_constants_and_structs(tmp_path):
    facts = {f"MT_{name}": value for name, value in vars(_abi).items() if isinstance(value, int)}
    facts["MT_NO_LIMIT"] = f"{facts['MT_NO_LIMIT']}u"
    names = (
        "INVALID_ARGUMENT SHAPE DTYPE OUT_OF_MEMORY UNAVAILABLE DEVICE IO GRADIENT GROUP".split()
    )
    kinds = [
        mt.ArgumentError,
        mt.ShapeError,
        mt.DTypeError,
        mt.OutOfMemoryError,
        mt.UnavailableError,
        mt.DeviceError,
        mt.FileError,
        mt.GradientError,
        mt.GroupError,
    ]
    assert re.findall(r"MT_ERR_(\w+)", HEADER) == names
    facts |= {f"MT_ERR_{names[kinds.index(kind)]}": n for n, kind in _errors.BY_STATUS.items()}
    for name, struct in STRUCTS.items():
        facts[f"sizeof({name})"] = ctypes.sizeof(struct)
        for field, ctype in struct._fields_:
            facts[f"offsetof({name}, {field})"] = getattr(struct, field).offset
            facts[f"sizeof((({name} *)0)->{field})"] = ctypes.sizeof(ctype)
            facts[f"_Generic((({name} *)0)->{field}, double: 1, default: 0)"] = int(
                ctype is ctypes.c_double
            )
    checks = [f'_Static_assert({left} == {right}, "{left}");' for left, right in facts.items()]
    (tmp_path / "facts.c").write_text("\n".join(["#include <minitensor_onnx.h>", *checks]))
    subprocess.run([*COMPILER, "-fsyntax-only", f"-I{INCLUDE}", tmp_path / "facts.c"], check=True)


def test_dtypes():
    library = ctypes.CDLL(LIBRARY)
    library.mt_dtype_name.restype = ctypes.c_char_p
    for number in range(_abi.FLOAT32, _abi.BOOL + 1):
        dtype = getattr(mt, library.mt_dtype_name(number).decode())
        assert (dtype._number, dtype.itemsize) == (number, library.mt_dtype_size(number))
