# Builds the simulated driver, cuBLAS, cuDNN and NCCL, and their self-test. The main Makefile includes
# this, and gives it BUILD, the toolkit's, cuDNN's and NCCL's variables of make/cuda.mk,
# CC, CXX, WARNINGS, SANITIZE_FLAGS and Q.

CUDASIM_BUILD := $(BUILD)/cudasim
CUDASIM_DRIVER := $(CUDASIM_BUILD)/libcudasim_driver.so
CUDASIM_CUBLAS := $(CUDASIM_BUILD)/libcudasim_cublas.so
CUDASIM_SELFTEST := $(CUDASIM_BUILD)/cudasim_selftest

cudasim_objects = $(patsubst tests/cudasim/%.c,$(CUDASIM_BUILD)/%.o,$(wildcard tests/cudasim/$(1)/*.c))
CUDASIM_DRIVER_OBJECTS := $(call cudasim_objects,driver) $(call cudasim_objects,kernel) $(call cudasim_objects,linux)
CUDASIM_CUBLAS_OBJECTS := $(call cudasim_objects,cublas)
CUDASIM_SELFTEST_OBJECTS := $(call cudasim_objects,selftest)

# The proxy needs a real cuDNN that can plan without a GPU, as those from 9.8 on can.
REAL_CUDNN := $(abspath $(firstword $(wildcard $(addprefix $(CUDNN_HOME)/,lib64/libcudnn.so.9 lib/libcudnn.so.9 lib/*-linux-gnu/libcudnn.so.9))))
ifndef WITH_CUDNN
NO_CUDASIM_CUDNN := $(NO_CUDNN)
else ifeq ($(and $(REAL_CUDNN),$(shell grep -l CUDNN_ATTR_DEVICEPROP_JSON $(CUDNN_HEADER))),)
NO_CUDASIM_CUDNN := $(CUDNN_HOME) has no libcudnn of version 9.8 or later
else
CUDASIM_CUDNN := $(CUDASIM_BUILD)/libcudasim_cudnn.so
CUDASIM_CUDNN_OBJECTS := $(call cudasim_objects,cudnn)
CUDASIM_CUDNN_FLAGS := -DREAL_CUDNN='"$(REAL_CUDNN)"' -DSTUB_DRIVER='"$(dir $(REAL_CUDNN))stubs/libcuda.so"' -DCUDNN_DEVICES='"$(abspath tests/data)"'
endif
ifdef WITH_NCCL
CUDASIM_NCCL := $(CUDASIM_BUILD)/libcudasim_nccl.so
CUDASIM_NCCL_OBJECTS := $(call cudasim_objects,nccl)
endif
$(CUDASIM_CUDNN_OBJECTS) $(CUDASIM_NCCL_OBJECTS) $(CUDASIM_SELFTEST_OBJECTS): $(BUILD)/flags

# Two sets of kernels: the library's, and the self-test's own.
CUDASIM_KERNELS := $(CUDASIM_BUILD)/module $(CUDASIM_BUILD)/selftest/kernels
$(CUDASIM_BUILD)/module.ptx $(CUDASIM_BUILD)/module.cc: CUDASIM_SOURCE := kernels/cuda/module.cu
$(addprefix $(CUDASIM_BUILD)/selftest/kernels,.ptx .cc): CUDASIM_SOURCE := tests/cudasim/selftest/kernels.cu
$(CUDASIM_BUILD)/module.ptx: kernels/cuda/module.cu
$(CUDASIM_BUILD)/selftest/kernels.ptx: tests/cudasim/selftest/kernels.cu

CUDASIM_FLAGS = -O2 -g -fPIC -pthread -ffp-contract=off -fno-strict-aliasing -D_GNU_SOURCE -MMD -MP \
    -I. -Iinclude $(CUDA_HEADERS) $(CUDNN_FLAGS) $(CUDASIM_CUDNN_FLAGS) $(NCCL_FLAGS) $(SANITIZE_FLAGS)
# Never unloaded, like the real ones: the counts must outlast a dlclose.
CUDASIM_LINK = $(CC) -shared -pthread $(SANITIZE_FLAGS) -Wl,-Bsymbolic,-z,nodelete,-soname,$(@F)

# What runs on fibers runs under one lock, so ThreadSanitizer would only slow it down.
$(CUDASIM_BUILD)/kernel/%.o: CUDASIM_TUNING := -fno-sanitize=thread
$(CUDASIM_BUILD)/cublas/multiply.o $(CUDASIM_BUILD)/cudnn/convolve.o: CUDASIM_TUNING := -O3

$(CUDASIM_BUILD)/%.o: tests/cudasim/%.c tests/cudasim/cudasim.mk
	@mkdir -p $(@D)
	$(Q)$(CC) -std=c11 $(CUDASIM_FLAGS) $(WARNINGS) $(CUDASIM_TUNING) -c $< -o $@

# Only the kernels' signatures are read from it, so it need not be optimised.
$(CUDASIM_KERNELS:=.ptx):
	@mkdir -p $(@D)
	$(Q)$(NVCC) -std=c++17 -fmad=false -I. -Iinclude $(SUPPLIED_HEADERS) -Wno-deprecated-gpu-targets -MMD -MP -MF $@.d -MT $@ \
	    $(if $(IS_CUDA_12),,--Ofast-compile max) -ptx $(CUDASIM_SOURCE) -o $@

$(CUDASIM_KERNELS:=.cc): %.cc: %.ptx tests/cudasim/kernel/table.awk
	$(Q)awk -v source=$(CUDASIM_SOURCE) -f tests/cudasim/kernel/table.awk $< > $@.part && mv $@.part $@

# A build that has a lender takes the kernels from it. Only ASan's compiles them again.
CUDASIM_MODULE := $(if $(findstring address,$(SANITIZE)),$(BUILD),$(KERNELS_FROM))/cudasim/module.o
$(CUDASIM_BUILD)/module.o: $(KERNELS_FROM)/cudasim/module.cc
$(CUDASIM_BUILD)/selftest/kernels.o: $(CUDASIM_BUILD)/selftest/kernels.cc

# A misaligned access traps, and a null one faults, as on the device. Only gcc checks the alignment
# of every copy of a whole struct. More optimisation would triple the time to compile, and gain little.
$(CUDASIM_KERNELS:=.o): tests/cudasim/cudasim.mk
	@mkdir -p $(@D)
	$(Q)$(CXX) -std=c++17 $(CUDASIM_FLAGS) -Wall -Wextra $(filter -Werror,$(WARNINGS)) \
	    -Og -g1 -Wno-unknown-pragmas -fvisibility=hidden -fno-exceptions -fno-rtti -fno-sanitize=thread,null \
	    -fsanitize=alignment -fsanitize-undefined-trap-on-error -c $(filter %.cc,$^) -o $@

$(CUDASIM_DRIVER): $(CUDASIM_DRIVER_OBJECTS) $(CUDASIM_MODULE)
	$(Q)$(CUDASIM_LINK) $^ -lm -o $@

$(CUDASIM_CUBLAS): $(CUDASIM_CUBLAS_OBJECTS)
$(CUDASIM_BUILD)/libcudasim_nccl.so: $(CUDASIM_NCCL_OBJECTS)
$(CUDASIM_CUBLAS) $(CUDASIM_BUILD)/libcudasim_nccl.so: $(CUDASIM_DRIVER)
	$(Q)$(CUDASIM_LINK) -Wl,-rpath,'$$ORIGIN' $(filter %.o,$^) $(CUDASIM_DRIVER) -lm -o $@

# The real library's parts are linked beside the proxy, as they lie beside any libcudnn.
$(CUDASIM_BUILD)/libcudasim_cudnn.so: $(CUDASIM_CUDNN_OBJECTS) $(CUDASIM_DRIVER)
	$(Q)rm -f $(@D)/libcudnn_*.so.9 $(@D)/libcublasLt.so.*
	$(Q)ln -s $(wildcard $(dir $(REAL_CUDNN))libcudnn_*.so.9) \
	    $(firstword $(wildcard $(patsubst %,$(dir $(REAL_CUDNN))%/libcublasLt.so.1?,. ../../cu13/lib ../../cublas/lib))) $(@D)
	$(Q)$(CUDASIM_LINK) -Wl,-rpath,'$$ORIGIN' $^ -lm -ldl -o $@

# A cubin for 8.x and PTX for 9.0 onward, so that the self-test meets each way of loading.
$(CUDASIM_BUILD)/selftest/fatbin.o: tests/cudasim/selftest/kernels.cu
	@mkdir -p $(@D)
	$(Q)$(NVCC) -std=c++17 $(SUPPLIED_HEADERS) -gencode arch=compute_80,code=sm_80 -gencode arch=compute_90,code=compute_90 \
	    -fatbin $< -o $(@:.o=.bin)
	$(Q)$(CUDA_HOME)/bin/bin2c --const --type longlong --name fatbin $(@:.o=.bin) > $(@:.o=.c)
	$(Q)$(CC) -fPIC -c $(@:.o=.c) -o $@

$(CUDASIM_SELFTEST): $(CUDASIM_SELFTEST_OBJECTS) $(CUDASIM_DRIVER_OBJECTS) $(CUDASIM_CUBLAS_OBJECTS) \
    $(CUDASIM_CUDNN_OBJECTS) $(CUDASIM_NCCL_OBJECTS) $(CUDASIM_BUILD)/selftest/kernels.o $(CUDASIM_BUILD)/selftest/fatbin.o
	$(Q)$(CC) -pthread $(SANITIZE_FLAGS) $^ -lm -ldl -o $@

-include $(wildcard $(CUDASIM_BUILD)/*.d $(CUDASIM_BUILD)/*/*.d)
