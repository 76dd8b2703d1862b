# The tests. Other builds, for sanitizers and emulators, go in folders of their own under BUILD.

.PHONY: test check test-python test-torch test-resnet test-transformers test-onnx test-build test-gpu rehearse-gpu test-older-cards test-large test-sanitize test-neon test-avx512

include make/cases.mk

TESTS := $(BUILD)/tests/minitensor_tests
STATIC_TESTS := $(BUILD)/static/minitensor_tests
LARGE_TESTS := $(BUILD)/tests/large_tests
LARGE_OBJECTS := $(call objects_in,tests/support tests/large)
TEST_OBJECTS := $(sort $(QUICK_OBJECTS) $(LARGE_OBJECTS))

ifdef WITH_CUDA
include tests/cudasim/cudasim.mk
CUDASIM := $(CUDASIM_DRIVER) $(CUDASIM_CUBLAS) $(CUDASIM_CUDNN) $(CUDASIM_NCCL)
CURAND := $(firstword $(wildcard $(addsuffix /libcurand.so.10,$(CUDA_HOME)/lib64 $(CUDA_HOME)/lib)))
TEST_FLAGS := $(CUDA_FLAGS) -DCUDA_ROOT='"$(CUDA_HOME)"' $(if $(CURAND),-DCURAND_LIBRARY='"$(CURAND)"') \
    -DCUDASIM_DRIVER='"$(abspath $(CUDASIM_DRIVER))"' -DCUDASIM_CUBLAS='"$(abspath $(CUDASIM_CUBLAS))"' \
    $(if $(CUDASIM_CUDNN),-DCUDASIM_CUDNN='"$(abspath $(CUDASIM_CUDNN))"' $(CUDASIM_CUDNN_FLAGS)) \
    $(if $(CUDASIM_NCCL),-DCUDASIM_NCCL='"$(abspath $(CUDASIM_NCCL))"')
WITH_CUDASIM := MINITENSOR_LIBCUDA=$(abspath $(CUDASIM_DRIVER)) MINITENSOR_LIBCUBLAS=$(abspath $(CUDASIM_CUBLAS)) \
    MINITENSOR_LIBCUDNN=$(abspath $(or $(CUDASIM_CUDNN),/no/such/libcudnn.so.9)) \
    MINITENSOR_LIBNCCL=$(abspath $(or $(CUDASIM_NCCL),/no/such/libnccl.so.2))
endif

$(TEST_OBJECTS): EXTRA_FLAGS = $(TEST_FLAGS)
# Most of these tests' time goes to their own loops.
$(BUILD)/tests/large/%.o: private COMPILE += -O3

WRAPPED += aligned_alloc mmap munmap fopen pthread_create openat pread write fsync linkat renameat
$(TESTS) $(STATIC_TESTS): $(QUICK_OBJECTS)
$(LARGE_TESTS): $(LARGE_OBJECTS)
$(TESTS) $(STATIC_TESTS) $(LARGE_TESTS): $(OBJECTS) $(BUILD)/minitensor-onnx.o
	@mkdir -p $(@D)
	$(Q)$(CC) -pthread $(SANITIZE_FLAGS) $(LDFLAGS) $(WRAPPED:%=-Wl,--wrap=%) $^ -o $@ -lm -ldl

test-build: $(TESTS) $(CUDASIM)

$(BUILD)/tests/reload: tests/programs/reload.c include/minitensor.h
	@mkdir -p $(@D)
	$(Q)$(CC) $(LANGUAGE) $(WARNINGS) $< -o $@ -ldl

$(BUILD)/tests/spy.so: tests/programs/spy.c include/minitensor.h
	@mkdir -p $(@D)
	$(Q)$(CC) $(LANGUAGE) $(WARNINGS) -shared -fPIC $< -o $@ -ldl

PYTEST = CC=$(call quote,$(CC)) PYTHON=$(call quote,$(PYTHON)) tests/python/run $(BUILD)
PYTEST_ON_SIM = $(WITH_CUDASIM) $(PYTEST) $(if $(WITH_CUDA),--gpu=sim)

TESTED := all test-build $(CUDASIM_SELFTEST) $(BUILD)/tests/spy.so $(BUILD)/tests/reload

# The two suites run side by side. With a make of their own, the last line tells of either's failure.
test: $(TESTED)
	$(Q)MAY_SKIP=1 $(MAKE) check $(if $(ARGS),,test-python)

# It has a worker more than there are cores, because many tests wait for other processes.
test-python: all $(CUDASIM) $(BUILD)/tests/spy.so
	$(Q)$(PYTEST_ON_SIM) $(or $(ARGS),-p xdist.plugin -n $$(($(CORES) + 1)) --dist worksteal)

# With the benchmark's PyTorch, unless PYTHON has one.
test-torch test-resnet test-transformers test-onnx: PYTHON := $(or $(PYTHON),$(BUILD)/peers/bin/python)
test-torch: all $(if $(PYTHON),,$(BUILD)/peers/installed)
	$(Q)$(PYTEST) tests/python/test_torch*.py $(ARGS)

test-resnet: PUBLISHED := resnets
test-transformers: PUBLISHED := transformers
test-resnet test-transformers: all $(if $(PYTHON),,$(BUILD)/peers/installed)
	$(Q)$(PYTEST) tests/python/published_$(PUBLISHED).py -s $(ARGS)

test-onnx: all $(CUDASIM) $(if $(PYTHON),,$(BUILD)/peers/installed)
	$(Q)$(PYTEST_ON_SIM) tests/python/published_onnx.py -s $(ARGS)

check: $(TESTED) test-install $(if $(WITH_CUDA),$(if $(SUPPLIED_HEADERS),,test-toolkit))
ifdef WITH_CUDA
	$(Q)$(CUDASIM_SELFTEST)
	$(if $(CURAND),,@echo "SKIPPED: the comparison with cuRAND, because $(CUDA_HOME) has no libcurand")
	$(if $(CUDASIM_CUDNN),,@echo "SKIPPED: convolution on the simulated GPU, because $(NO_CUDASIM_CUDNN)")
	$(if $(CUDASIM_NCCL),,@echo "SKIPPED: NCCL on the simulated GPU, because $(NO_NCCL)")
else
	@echo "SKIPPED: the simulated GPU and the comparison with cuRAND, because $(NO_CUDA)"
endif
	$(Q)$(WITH_CUDASIM) CC='$(CC)' CXX='$(CXX)' tests/programs/run $(BUILD) $(if $(WITH_CUDA),gpu)
	$(Q)$(TESTS) --jobs $(CORES) $(ARGS)

test-gpu: all $(TESTS) $(BUILD)/tests/spy.so
	$(Q)CC=$(call quote,$(CC)) PYTHON=$(call quote,$(PYTHON)) tests/gpu/run $(BUILD) $(ARGS)

rehearse-gpu: test-build bench-build $(BUILD)/tests/spy.so $(if $(PYTHON),,$(BUILD)/peers/installed)
	$(if $(and $(CUDASIM_CUDNN),$(CUDASIM_NCCL)),,$(error The rehearsal needs the toolkit, cuDNN 9.8 or later, and nccl.h))
	+$(Q)$(WITH_CUDASIM) tests/gpu/rehearse $(BUILD) $(or $(PYTHON),$(abspath $(BUILD))/peers/bin/python)

test-older-cards: test-build
	$(if $(CUDASIM_CUDNN),,$(error Planning for older cards needs the toolkit, and cuDNN 9.8 or later))
	$(Q)$(TESTS) --jobs $(CORES) --on sim75 --on sim80 $(ARGS)

test-large: $(LARGE_TESTS) all
	$(Q)$< $(if $(filter --on,$(ARGS)),,--on cpu) $(ARGS)
	$(if $(ARGS),,$(Q)MAY_SKIP=1 $(PYTEST) tests/python/large_ranks.py)

# The sanitizers' own locks do not survive fork. ASan's child hangs if another thread was in malloc,
# and TSan cannot start threads in the child of any threaded process. SANITIZE_ON may list the
# instruction sets and GPUs to run on.
ABSENT_ISAS = $(if $(shell grep -m1 avx512vl /proc/cpuinfo),,avx512)
UNSANITIZED = $(if $(SANITIZE_ON),$(filter-out $(SANITIZE_ON),$(ISAS)),$(ABSENT_ISAS))
SANITIZED_BUILD = LENDER=$(BUILD) BORROWED='$(UNSANITIZED)' CFLAGS='-O1 -g1' test-build
test-sanitize: $(KERNEL_OBJECTS) $(FATBIN) $(CUDASIM_MODULE)
	$(Q)$(MAKE) BUILD=$(BUILD)/asan SANITIZE=address,undefined $(SANITIZED_BUILD)
	$(Q)$(MAKE) BUILD=$(BUILD)/tsan SANITIZE=thread $(SANITIZED_BUILD)
	$(Q)$(BUILD)/asan/tests/minitensor_tests $(SANITIZE_ON:%=--on %) --skip forked_mid_operation $(ARGS)
	$(Q)$(BUILD)/tsan/tests/minitensor_tests $(SANITIZE_ON:%=--on %) /threads.c released_bits threads_share \
	    convolutions_do_not_depend --skip forked_child

# qemu-user itself aborts on threads in a forked child.
test-neon:
	$(Q)$(MAKE) BUILD=$(BUILD)/neon CC=aarch64-linux-gnu-gcc CUDA=0 CFLAGS=-O2 LDFLAGS=-static test-build
	$(Q)qemu-aarch64 $(BUILD)/neon/tests/minitensor_tests --on neon --skip forked_child $(ARGS)

# Bochs rounds float16 ties wrongly, and its vcvttpd2uqq saturates from 2^63, so the tests that meet
# either cannot run there.
$(STATIC_TESTS): private override LDFLAGS += -static -s
test-avx512: $(STATIC_TESTS)
	$(Q)tests/bochs/run $(<D) $< --on avx512 --skip float16_ties --skip casts_of_special_values $(ARGS)

-include $(TEST_OBJECTS:.o=.d)
