"""Runs the code in the README and docs/, and checks their links and names.

A C block is a whole program. A page's Python blocks run in order, as one. An unlabelled block that
comes straight after either is what it prints on the CPU.
"""

import os
import re
import subprocess
import sys
import textwrap
from typing import NamedTuple

import pytest
from launching import launch, tool
from places import BUILD, COMPILER, DATA, NO_DRIVER, ROOT

import minitensor as mt

PAGES = ["README.md", "CHANGELOG.md", *sorted(f"docs/{p.name}" for p in ROOT.glob("docs/*.md"))]
FENCED = re.compile(r"^ *(`{3,}|~{3,})(.*)\n((?s:.*?))^ *\1\n", re.M)
NOT_RUN = {"", "sh", "json", "cmake", "dockerfile"}
LOOKS_LIKE_CODE = re.compile(r"#include|^\s*(import|from) \w|\bmt[._][\w.]+\(|;$", re.M)


class Block(NamedTuple):
    language: str
    code: str
    output: str | None


def read(name):
    return (ROOT / name).read_text("utf-8")


def prose(page):
    return FENCED.sub("", read(page))


def blocks(page, language=None):
    text, found = read(page), []
    for block in FENCED.finditer(text):
        after = FENCED.match(text, block.end() + 1)
        output = after[3] if after and not after[2] else None
        found.append(Block(block[2], textwrap.dedent(block[3]), output))
    return [block for block in found if language in (None, block.language)]


def check_output(block, printed, device):
    if block.output is not None:
        assert printed.strip() == block.output.replace(" on cpu", f" on {device}").strip()


@pytest.fixture(autouse=True)
def model_file(tmp_path):
    (tmp_path / "model.onnx").symlink_to(DATA / "small.onnx")


def settings_for(request, code, device):
    """On the CPU, "auto" must find no GPU."""
    if "conv" in code or "mt.onnx" in code:
        request.getfixturevalue("cudnn")
    hidden = NO_DRIVER if device == "cpu" else {}
    return {"MINITENSOR_DEVICE": device, **hidden}


@pytest.mark.parametrize("page", PAGES)
def test_no_code_escapes(page):
    for block in blocks(page):
        if block.language not in ("c", "python"):
            assert block.language in NOT_RUN and not LOOKS_LIKE_CODE.search(block.code), block
    assert re.findall(r"```.*|~~~.*|<pre.*|\n\n(?: {4}|\t).*", prose(page)) == []


C_BLOCKS = {f"{page}-{n}": block for page in PAGES for n, block in enumerate(blocks(page, "c"), 1)}


@pytest.mark.parametrize("name", C_BLOCKS)
def test_c_blocks_run(request, name, device, tmp_path):
    block, program = C_BLOCKS[name], tmp_path / "program"
    uses_mpi = "minitensor_mpi.h" in block.code
    compiler = [tool("mpicc")] if uses_mpi else COMPILER
    flags = "-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror", f"-I{ROOT}/include"
    linking = f"-L{BUILD}", "-lminitensor-onnx", "-lminitensor", f"-Wl,-rpath,{BUILD}"
    command = [*compiler, *flags, "-x", "c", "-", "-o", program, *linking]
    subprocess.run(command, input=block.code.encode(), check=True)

    settings = settings_for(request, block.code, device)
    if uses_mpi:
        printed = launch(2, program, cwd=tmp_path, **settings)
    else:
        printed = subprocess.check_output(
            [program], cwd=tmp_path, env=os.environ | settings, text=True, timeout=120
        )
    check_output(block, printed, device)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")])
def test_python_blocks_run(request, python, page, device, tmp_path):
    found, divider = blocks(page, "python"), "<the next block>"
    program = f"print({divider!r})\n".join(block.code for block in found)
    settings = settings_for(request, program, device)
    outputs = python(program, cwd=tmp_path, **settings).split(divider)
    for block, printed in zip(found, outputs, strict=True):
        check_output(block, printed, device)
    if "distributed.world" in program:
        launch(2, sys.executable, "-Werror", "-c", program, cwd=tmp_path, **settings)


def test_the_readme_shows_the_product_example_and_its_output():
    shown = [block.code for block in blocks("README.md", "c") if block.output]
    assert read("examples/product.c").partition("\n")[2] in shown


def anchors(page):
    """As GitHub makes them."""
    headings = re.findall(r"^#+ (.+)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES)
def test_links_resolve(page):
    broken = []
    for link in re.findall(r"(?:\]\(|^\[.+\]: +)(?!https?:)([^)\s]+)", prose(page), re.M):
        name, _, anchor = link.partition("#")
        target = (ROOT / page).parent / name if name else ROOT / page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    assert broken == []


def test_the_c_names_exist():
    name = re.compile(r"\b(?:mt|MT)_\w+")
    declared = name.findall("".join(map(read, ROOT.glob("include/*.h"))))
    assert {each for page in PAGES for each in name.findall(read(page))} - set(declared) == set()


def test_every_python_name_is_in_the_manual():
    manual = prose("docs/python.md") + prose("docs/operations.md")
    named = set(re.findall(r"\w+", " ".join(re.findall(r"`(.+?)`", manual))))
    members = {name for name in vars(mt.Tensor) if not name.startswith("_")}
    assert (set(mt.__all__) | members) - named == set()


def test_every_onnx_operator_is_in_the_manual():
    tables = [
        read(path).partition("\nconst operator_row")[2] for path in ROOT.glob("lib/onnx/ops/*.c")
    ]
    names = {"If", "Identity", *re.findall(r'[{(]\s*"([\w.]+)",', "".join(tables))}
    section = prose("docs/onnx.md").partition("| Family | Operators |")[2].partition("\n\n")[0]
    rows = re.findall(r"^\| (?:`(.+)`|.+) \| (.+) \|$", section, re.M)
    assert {f"{domain}.{n}".lstrip(".") for domain, row in rows for n in row.split(", ")} == names


def test_every_variable_is_in_the_table():
    sources = [*ROOT.glob("lib/**/*.c"), *ROOT.glob("python/**/*.py")]
    text = "".join(map(read, sources))
    prefixes = "MINITENSOR|CUDA|CUBLAS_EMULATE|NCCL|NVIDIA|CONDA|LD|OMP|OMPI|PMI|PMIX|SLURM"
    used = set(re.findall(rf'"((?:{prefixes})_[A-Z0-9_]+)"', text))
    section = prose("docs/devices.md").partition("## Settings")[2].partition("\n## ")[0]
    first_cells = " ".join(re.findall(r"^\|(.*?)\|", section, re.M))
    assert set(re.findall(r"`(\w+)`", first_cells)) == used
