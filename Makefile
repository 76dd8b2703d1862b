# Builds libminitensor. `make help` lists the targets and variables.

BUILD ?= build
Q := $(if $(filter 1,$(V)),,@)
# $(call announce,WHAT) in a recipe shows progress, once for each WHAT.
announce = $(if $(or $(filter 1,$(V)),$(announced_$(subst $() ,_,$(1)))),, \
    $(eval announced_$(subst $() ,_,$(1)) := 1)@echo "Compiling $(1)" >&2)

CORES := $(shell env -u OMP_NUM_THREADS nproc)

# Use every core, unless the caller or a parent make has chosen. `clean` must not race a build.
ifeq ($(MAKELEVEL)$(filter -j%,$(MAKEFLAGS))$(filter clean,$(MAKECMDGOALS)),0)
MAKEFLAGS += -j$(CORES)
endif
MAKEFLAGS += --no-builtin-rules --no-print-directory
.DELETE_ON_ERROR:
.PHONY: all run doctor clean help FORCE

all:

include make/settings.mk
include make/cuda.mk
include make/library.mk
include make/onnx.mk
include make/check.mk
include make/$(SYSTEM).mk

all: $(LIBRARY) $(ONNX_LIBRARY) $(DOCTOR) $(CHECK) $(CHECK_LIBRARY) $(ONNX_COMMAND) $(COMMAND_LIBRARY)

run: $(CHECK)
	$(Q)$< $(ARGS)

doctor: $(DOCTOR)
	$(Q)$< $(ARGS)

-include $(BUILD)/programs/doctor.d

ifeq ($(SYSTEM),linux)
include $(addprefix make/,mpi.mk install.mk release.mk test.mk cross.mk coverage.mk fuzz.mk bench.mk lint.mk)
else
include make/test-windows.mk
endif

clean:
	rm -rf $(BUILD)

define HELP
make                the libraries, the commands and the examples, in $(BUILD)/
make run            checks that the CPU and a GPU are right and fast; pass it flags as ARGS="--help"
make doctor         what the devices and NVIDIA's libraries are, whether they work, and why not
make install        the libraries, the headers, the commands, and the files for pkg-config and CMake
make uninstall      removes them, given the same PREFIX, LIBDIR and DESTDIR
make wheel          a manylinux_2_28 wheel for all GPUs, in dist/; it needs micromamba, mamba or conda
make windows        cross-builds for Windows: a zip and a wheel, in dist/; it needs clang, lld and MinGW-w64
make test           the tests, on every instruction set here and on the simulated GPU
make check          their C part, which needs no network
make test-python    their Python part
make test-torch     layers, files and the DLPack exchange against PyTorch, which it installs
make test-resnet    the ResNet example against PyTorch, on published weights that it downloads
make test-transformers  the embedding and chat examples against transformers, likewise
make test-onnx      real ONNX models against ONNX Runtime, which it downloads or exports
make test-gpu       the cases that use a GPU, on a real one; JOBS at a time, TIMEOUT seconds each
make rehearse-gpu   test-gpu and bench-gpu on the simulated GPU, beside PyTorch, which it installs
make test-older-cards   the convolutions on simulated cards of compute capability 7.5 and 8.0
make test-large     tensors of over 2^31 elements, in 11 GiB; ARGS="--on gpu" for a GPU
make test-sanitize  the tests under ASan and UBSan, and the threaded ones under TSan
make test-neon      the tests for AArch64, under qemu-user
make test-avx512    the AVX-512 tests under Bochs, for machines that lack it
make test-windows   the Windows build's tests under Wine; test-windows-python, those in Python
make test-install   a program built against an installed copy, with pkg-config and with CMake
make test-flags     a build with packagers' flags, -Ofast and LTO among them
make test-pip       pip install of the checkout, a git URL, the sdist and the wheel
make test-abi       the library against its recorded ABI; `make record-abi` records additions
make test-sass      the GPU kernels' machine code: wide accesses, shuffles, no spill or division
make test-size      the stripped core without CUDA against its limit of 4 MB, and the ONNX library against 600 KB
make coverage       the lines of lib/ that the C and Python tests do not run, by gcov
make fuzz           libFuzzer on the file parsers, for FUZZ_SECONDS=600; it needs clang
make bench          the CPU beside PyTorch, NumPy and ONNX Runtime; ARGS="--help" for its flags
make bench-windows  the Windows build's speed under Wine, beside Linux's
make bench-gpu      a real GPU beside PyTorch, cuBLAS and cuRAND
make fit-conv       fits the prices by which the CPU chooses a convolution's method; fit-matmul, a product's
make lint           clang-format, clang-tidy, ruff, mypy and shellcheck; `make format` rewrites
make generate       the Python declarations and the manual's tables, from their sources
make clean

CUDA=0 or 1         leave the CUDA back end out, or insist on it (default: if nvcc is found)
CUDNN=0 or 1        the same for convolution on GPUs (default: if cuDNN's headers are found)
NCCL=0 or 1         the same for exchanges between GPUs (default: if nccl.h is found)
MPICC=mpicc         whose MPI the C training example links, if any; the library links none
CUDA_ARCHS="80 90"  GPU architectures, or all (default: this machine's, or a short list)
PREFIX=/usr/local   where to install; LIBDIR=lib is under it unless absolute; DESTDIR stages
CUDA_HOME, CUBLAS_HOME, CURAND_HOME, CUDNN_HOME, NCCL_HOME
CC, CXX, CPPFLAGS, CFLAGS, LDFLAGS, BUILD, WERROR=1, V=1
endef

help:
	$(info $(HELP))
	@:
