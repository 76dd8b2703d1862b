"""Checks the GPU kernels' machine code for what makes them fast, which needs no GPU.

Usage: machine_code.py FATBIN NVCC
"""

import os
import re
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

ARCHITECTURES = "sm_80", "sm_90"
HOT = "(float32|float16|bfloat16)"
MAPS = (
    r"dense_\w+|elementwise|cast|normalize|norm_gradient|update|(long_)?softmax|row_norm(_gradient)?"
    "|cross_entropy_gradient|pool|pool_gradient"
)
FOLDS = "(sum|extreme|moments|norm_sums)_(along|across)|(long_)?softmax|cross_entropy"
MOVES = r"(copy|transpose|gather)_\w+|choose_(float16|int32|int64)|scatter_\w+"

# What it is, the kernels that must have it, and its instruction.
WANTED = [
    ("a 128-bit load", f"({MAPS}|{FOLDS}|pool_winners)_{HOT}|{MOVES}", r"LDG\.E\S*\.128"),
    ("a 128-bit store", f"({MAPS})_{HOT}|{MOVES}", r"STG\.E\S*\.128"),
    ("a shuffle", rf"({FOLDS})_[a-z0-9]+", r"SHFL\."),
    ("float16's widening", f"({MAPS}|{FOLDS})_float16", r"HADD2\.F32"),
    ("float16's rounding", f"(?!cast)({MAPS})_float16|cast_float32", r"F2FP\.(F16\.F32\.)?PACK_AB"),
    ("bfloat16's rounding", f"(?!cast)({MAPS})_bfloat16|cast_float32", r"F2FP\.BF16\."),
]
# No kernel may have these, in or out of a loop. An integer division starts from a reciprocal.
REFUSED = [
    ("a spill, or an array in local memory", r"\b(LDL|STL)\b"),
    ("an integer division", r"I2F\.U(64|32)\.RP"),
]

# CUDA's own sine keeps an array in local memory, and floor_divide has to divide.
EXEMPT = {"rare_elementwise_any"}

# It breaks every rule, to show that each can fail.
SLOW_KERNEL = """
#define SLOW(name) extern "C" __global__ void name(long *x, long n) { \\
    long kept[64]; for (int i = 0; i < 64; i++) kept[i] = x[i * n] / n; *x = kept[*x & 63]; }
SLOW(softmax_float16) SLOW(softmax_bfloat16)
"""


def kernels_in(binary, architecture):
    tools = next(Path(sysconfig.get_path("purelib")).glob("nvidia/*/bin/cuobjdump")).parent
    listing = subprocess.check_output(
        [tools / "cuobjdump", "-sass", "-arch", architecture, binary],
        env=os.environ | {"NVDISASM_PATH": str(tools)},
        text=True,
    )
    names_and_code = re.split(r"Function : (\w+)", listing)[1:]
    return dict(zip(names_and_code[::2], names_and_code[1::2], strict=True))


def faults_of(kernels):
    for name, code in kernels.items():
        for what, names, instruction in WANTED:
            if re.fullmatch(names, name) and not re.search(instruction, code):
                yield name, f"lacks {what}"
        for what, instruction in REFUSED:
            if name not in EXEMPT and re.search(instruction, code):
                yield name, f"has {what}"


def check_the_rules(nvcc, architecture):
    with tempfile.TemporaryDirectory() as folder:
        source, binary = Path(folder, "slow.cu"), Path(folder, "slow.fatbin")
        source.write_text(SLOW_KERNEL)
        subprocess.run([nvcc, f"-arch={architecture}", "-fatbin", source, "-o", binary], check=True)
        found = {fault for _, fault in faults_of(kernels_in(binary, architecture))}
    assert len(found) == len(WANTED) + len(REFUSED), f"a slow kernel shows only {found}"


def main(fatbin, nvcc):
    failed = False
    for architecture in ARCHITECTURES:
        check_the_rules(nvcc, architecture)
        kernels = kernels_in(fatbin, architecture)
        if not kernels:
            sys.exit(f"{fatbin} has no code for {architecture}; build with CUDA_ARCHS='80 90'")
        faults = list(faults_of(kernels))
        for name, fault in faults:
            print(f"{architecture}: {name} {fault}")
        print(f"{architecture}: {len(kernels)} kernels, {len(faults)} faults")
        failed |= bool(faults)
    sys.exit(failed)


if __name__ == "__main__":
    main(*sys.argv[1:])
