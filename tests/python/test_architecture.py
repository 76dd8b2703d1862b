"""The structure that docs/architecture.md describes, held against the source and its objects."""

import graphlib
import re
import shutil
import subprocess

import pytest
from places import BUILD, COMPILER, ROOT

LAYERS = [
    "os",
    "base",
    "runtime",
    "tensor",
    "autograd",
    "ops",
    "graph",
    "cpu",
    "cuda",
    "io",
    "train",
    "distributed",
    "doctor",
    "onnx",
]
SOURCES = sorted((ROOT / "lib").rglob("*.[ch]"))


def layer(path):
    return path.relative_to(ROOT / "lib").parts[0]


def symbols(source, option):
    built = BUILD / source.relative_to(ROOT).with_suffix(".o")
    if source.suffix != ".c" or not built.exists():
        return set()
    return set(subprocess.check_output(["nm", "-gj", option, built], text=True).split())


def test_each_folder_includes_only_those_below_it():
    assert {layer(path) for path in SOURCES} == set(LAYERS)
    for path in SOURCES:
        allowed = set(LAYERS[: LAYERS.index(layer(path)) + 1])
        if layer(path) in ("cpu", "cuda"):
            allowed = {"os", "base", "runtime", layer(path)}
        if layer(path) == "onnx":
            allowed = {"os", "base", "onnx"}
        assert set(re.findall(r'#include "lib/(\w+)/', path.read_text("utf-8"))) <= allowed, path


def test_only_the_os_layer_includes_the_systems_headers():
    standard = "ctype errno float inttypes limits math stdarg stdatomic stdbool stddef"
    standard += " stdint stdio stdlib string"
    ours = re.compile(r"cpuid|sanitizer/.*|cu(da|blas|dnn)\w*|" + standard.replace(" ", "|"))
    for path in SOURCES:
        headers = re.findall(r"#include <(.*)\.h>", path.read_text("utf-8"))
        assert layer(path) == "os" or all(map(ours.fullmatch, headers)), path


def test_only_the_os_layer_asks_which_system_this_is():
    folders = "include", "lib", "kernels", "programs", "examples", "bench", "tests"
    files = [path for folder in folders for path in (ROOT / folder).rglob("*.[ch]*")]
    question = re.compile(rb"^\s*#\s*(el)?if.*\b_+(WIN(32|64)|MINGW|linux|unix|MSC_VER)", re.M)
    asking = [path for path in files if path.is_file() and question.search(path.read_bytes())]
    assert asking == [ROOT / "lib/os/platform.h"]


@pytest.mark.parametrize("folders", [["cpu/conv"], ["tensor", "autograd"]], ids="+".join)
def test_files_do_not_call_each_other_in_a_cycle(folders):
    files = [path for folder in folders for path in (ROOT / "lib" / folder).glob("*.c")]
    home = {name: path for path in files for name in symbols(path, "--defined-only")}
    calls = {path: {home[name] for name in symbols(path, "-u") if name in home} for path in files}
    assert sum(map(len, calls.values())) > len(files)
    graphlib.TopologicalSorter(calls).prepare()


def test_every_function_that_hands_out_a_tensor_tells_the_scope():
    text = "".join(path.read_text("utf-8") for path in SOURCES if layer(path) != "onnx")
    first_lines = re.findall(
        r"^mt_status (mt_\w+)\([^{;]*mt_tensor \*\*[^{;]*\{\s*(\w+)", text, re.M
    )
    assert len(first_lines) > 20
    assert {name for name, line in first_lines if line != "ENTER_MAKING"} == {"mt_scope_end"}


def compiles(tree, source):
    command = [*COMPILER, "-fsyntax-only", "-D_GNU_SOURCE", "-Werror=switch"]
    command += ["-Werror=implicit-function-declaration", "-I.", f"-I{ROOT}/include", source]
    return subprocess.run(command, cwd=tree, capture_output=True).returncode == 0


UNARY, BINARY = "#define EACH_HOT_UNARY(X) \\\n", "#define EACH_HOT_BINARY(X) \\\n"
OPERATIONS, DTYPES = "kernels/common/operations.h", "kernels/common/dtypes.h"
OMISSIONS = {
    "a gradient": (
        OPERATIONS,
        UNARY,
        "X(NEW, new, TAKES_ALL, 1, a, a, SAVES_A)",
        "lib/ops/elementwise_gradient.c",
    ),
    "a binary gradient": (
        OPERATIONS,
        BINARY,
        "X(NEW, new, TAKES_ALL, 1, a, a, SAVES_A, SAVES_A)",
        "lib/ops/elementwise_gradient.c",
    ),
    "a row": (OPERATIONS, "    OP_ADD_THREE", ", OP_NEW", "lib/ops/elementwise.c"),
    "a dtype's codes": (
        DTYPES,
        "#define EACH_INTEGER_DTYPE(X) \\\n",
        "X(99, int7, int8_t, KIND_INTEGER, MT_INT64)",
        "lib/io/dlpack.c",
    ),
    "a half type's conversions": (
        DTYPES,
        "#define EACH_HALF_DTYPE(X) \\\n",
        'X(99, float8, uint8_t, KIND_FLOAT, MT_FLOAT32, "F8", "", DL_FLOAT)',
        "lib/tensor/host.c",
    ),
    "a backward function": (
        "lib/ops/softmax.c",
        '#include "lib/ops/formulas.h"\n',
        "KERNEL_OP(new_op, int, NULL, NULL);",
        "lib/ops/softmax.c",
    ),
}


@pytest.mark.parametrize("omission", OMISSIONS)
def test_leaving_a_case_out_does_not_compile(tmp_path, omission):
    changed, after, addition, source = OMISSIONS[omission]
    for folder in "lib", "kernels":
        shutil.copytree(ROOT / folder, tmp_path / folder)
    assert compiles(tmp_path, source)
    text = (tmp_path / changed).read_text("utf-8")
    assert after in text
    ending = " \\\n" if after.endswith("\\\n") else "\n"
    (tmp_path / changed).write_text(text.replace(after, after + addition + ending, 1), "utf-8")
    assert not compiles(tmp_path, source)
