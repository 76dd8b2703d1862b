# Finds the CUDA toolkit, and builds the kernels' fatbin. Sets WITH_CUDA, WITH_CUDNN and WITH_NCCL
# to 1 or to nothing.

$(foreach name,CUDA CUDNN NCCL,$(if $(filter-out 0 1,$($(name))),$(error $(name) is "$($(name))", but must be 0, 1 or unset)))

ifeq ($(CUDA_HOME),)
CUDA_HOME := $(patsubst %/bin/nvcc,%,$(realpath $(shell command -v nvcc || echo /usr/local/cuda/bin/nvcc)))
endif
NVCC := $(or $(NVCC),$(CUDA_HOME)/bin/nvcc)
# conda keeps the headers under targets/.
CUDA_INCLUDE := $(patsubst %/cuda.h,%,$(firstword $(wildcard $(CUDA_HOME)/include/cuda.h $(CUDA_HOME)/targets/*/include/cuda.h)))

# $(call header_in,PREFIX,NAME), and the first prefix that has the header. Python is asked for its
# wheels last, being the slowest.
header_in = $(firstword $(wildcard $(addsuffix /$(2),$(1)/include $(1)/include/*-linux-gnu $(1)/targets/*/include)))
first_with = $(firstword $(foreach prefix,$(1),$(if $(call header_in,$(prefix),$(2)),$(prefix))))
wheels = $(addsuffix /nvidia/$(1),$(shell $(or $(PYTHON),python3) -c \
    'import site, sys; print(*sys.path, *site.getsitepackages(), site.getusersitepackages())' 2>/dev/null))
find_home = $(or $(call first_with,$(CUDA_HOME) $(CONDA_PREFIX) /usr/local /usr,$(1)),$(call first_with,$(call wheels,$(2)),$(1)))

# $(call supply,HOME,HEADER,NAME): where a header is that the toolkit lacks. It must be for the same
# CUDA, so only that version's wheel will do. From CUDA 13 on, the wheels share a folder.
toolkit_lacks = $(if $(wildcard $(CUDA_INCLUDE)/$(1)),,$(1))
supply = $(if $(call toolkit_lacks,$(2)),$(call first_with,$(or $(1),$(call wheels,$(if $(IS_CUDA_12),$(3),cu$(CUDA_MAJOR)))),$(2)))
wheel_of = nvidia-$(1)$(if $(IS_CUDA_12),-cu12)

ifeq ($(CUDA),0)
NO_CUDA := the build was given CUDA=0
else ifeq ($(and $(CUDA_HOME),$(wildcard $(NVCC))),)
NO_CUDA := no CUDA toolkit was found (install one, and put nvcc on PATH or set CUDA_HOME)
else ifeq ($(CUDA_INCLUDE),)
NO_CUDA := the toolkit in $(CUDA_HOME) lacks cuda.h (install its cudart-dev package)
else
TOOLKIT_VERSION := $(shell awk '/define CUDA_VERSION / { print int($$3 / 1000) "." int($$3 % 1000 / 10) }' $(CUDA_INCLUDE)/cuda.h)
CUDA_MAJOR := $(basename $(TOOLKIT_VERSION))
IS_CUDA_12 := $(filter 12,$(CUDA_MAJOR))
override CUBLAS_HOME := $(call supply,$(CUBLAS_HOME),cublas_v2.h,cublas)
override CURAND_HOME := $(call supply,$(CURAND_HOME),curand_philox4x32_x.h,curand)
LACKING := $(strip $(if $(CUBLAS_HOME),,$(if $(call toolkit_lacks,cublas_v2.h),cublas)) \
    $(if $(CURAND_HOME),,$(if $(call toolkit_lacks,curand_philox4x32_x.h),curand)))
ifneq ($(filter 7 8 9 10 11,$(CUDA_MAJOR)),)
NO_CUDA := the toolkit in $(CUDA_HOME) is CUDA $(TOOLKIT_VERSION) (install 12 or later)
else ifneq ($(LACKING),)
NO_CUDA := the toolkit in $(CUDA_HOME) lacks the headers of $(subst $() , and ,$(subst blas,BLAS,$(subst rand,RAND,$(LACKING)))) \
    (install $(foreach name,$(LACKING),lib$(name)-dev), or pip install $(foreach name,$(LACKING),$(call wheel_of,$(name))))
else
WITH_CUDA := 1
endif
endif

ifeq ($(CUDA):$(WITH_CUDA),1:)
$(error CUDA=1, but $(NO_CUDA))
endif

# pip hides these lines, so a library without CUDA also carries the reason, for its own messages.
ifneq ($(CUDA),0)
LOCAL_ARCHS := $(shell nvidia-smi --query-gpu=compute_cap --format=csv,noheader 2>/dev/null | sed -n 's/^\([0-9]*\)\.\([0-9]\)$$/\1\2/p')
ifneq ($(and $(NO_CUDA),$(LOCAL_ARCHS)$(wildcard /dev/nvidiactl),$(filter-out clean help,$(or $(MAKECMDGOALS),all))),)
$(warning This machine has an NVIDIA GPU, but the build leaves CUDA out, because $(NO_CUDA). CUDA=0 silences this)
endif
endif
$(BUILD)/lib/cuda/absent.o: private COMPILE += $(NO_CUDA_FLAGS)
NO_CUDA_FLAGS := -DWHY_NO_CUDA=$(call quote,"$(subst ",\",$(subst \,\\,$(NO_CUDA)))")

# Only cuDNN 9 and later have this header.
cudnn_header = $(call header_in,$(1),cudnn_graph.h)

ifndef WITH_CUDA
NO_CUDNN := $(NO_CUDA)
else ifeq ($(CUDNN),0)
NO_CUDNN := CUDNN=0
else ifneq ($(CUDNN_HOME),)
NO_CUDNN := $(if $(call cudnn_header,$(CUDNN_HOME)),,$(CUDNN_HOME) has no include/cudnn_graph.h)
else
override CUDNN_HOME := $(call find_home,cudnn_graph.h,cudnn)
NO_CUDNN := $(if $(CUDNN_HOME),,no headers of cuDNN 9 were found (install it, or set CUDNN_HOME))
endif
ifeq ($(NO_CUDNN),)
WITH_CUDNN := 1
CUDNN_HEADER := $(abspath $(call cudnn_header,$(CUDNN_HOME)))
# Named in full, because its folder may hold another toolkit's headers too.
CUDNN_FLAGS := -DCUDNN_HEADER='"$(CUDNN_HEADER)"'
else ifeq ($(CUDNN),1)
$(error CUDNN=1, but $(NO_CUDNN))
endif

ifndef WITH_CUDA
NO_NCCL := $(NO_CUDA)
else ifeq ($(SYSTEM),windows)
NO_NCCL := it has no NCCL on Windows
else ifeq ($(NCCL),0)
NO_NCCL := NCCL=0
else
NCCL_HEADER := $(abspath $(foreach home,$(or $(NCCL_HOME),$(call find_home,nccl.h,nccl)),$(call header_in,$(home),nccl.h)))
NO_NCCL := $(if $(NCCL_HEADER),,$(if $(NCCL_HOME),$(NCCL_HOME) has no include/nccl.h,nccl.h was not found (install NCCL, or set NCCL_HOME)))
endif
ifeq ($(NO_NCCL),)
WITH_NCCL := 1
NCCL_FLAGS := -DNCCL_HEADER='"$(NCCL_HEADER)"'
else ifeq ($(NCCL),1)
$(error NCCL=1, but $(NO_NCCL))
endif

# Nothing tells a C program where Python's wheels are, so make does for those that it runs on a GPU.
WHEEL_FOLDERS := $(strip $(wildcard $(CUBLAS_HOME:%=%/lib) $(CURAND_HOME:%=%/lib)) \
    $(patsubst %/include/,%/lib,$(filter %/nvidia/cudnn/include/ %/nvidia/nccl/include/,$(dir $(CUDNN_HEADER) $(NCCL_HEADER)))))
ifneq ($(WHEEL_FOLDERS),)
run doctor test-gpu test-large bench-gpu: export LD_LIBRARY_PATH := $(subst $() ,:,$(strip $(LD_LIBRARY_PATH) $(WHEEL_FOLDERS)))
endif

ifdef WITH_CUDA
KNOWN_ARCHS := $(shell $(NVCC) --list-gpu-code | sed -n 's/^sm_\([0-9]*\)$$/\1/p' | sort -nu)
# Code for 8.0 also runs on 8.6 and 8.9. Any other card from 7.5 on compiles the PTX.
DEFAULT_ARCHS := $(or $(filter $(LOCAL_ARCHS),$(KNOWN_ARCHS)),$(filter 70 75 80 90,$(KNOWN_ARCHS)))
ARCHS := $(if $(filter all,$(CUDA_ARCHS)),$(KNOWN_ARCHS),$(filter $(or $(CUDA_ARCHS),$(DEFAULT_ARCHS)),$(KNOWN_ARCHS)))
ifneq ($(filter-out all $(KNOWN_ARCHS),$(CUDA_ARCHS)),)
$(error CUDA_ARCHS is "$(CUDA_ARCHS)", but this nvcc knows only $(KNOWN_ARCHS), or all)
endif

FATBIN := $(KERNELS_FROM)/kernels/cuda/module.fatbin
# The stronger compression needs the driver of CUDA 12.4. The wheel's code for Blackwell and its PTX need a
# later one anyway, so there they go into a second fatbin that has it.
LATE_FATBIN := $(if $(SPLIT_FATBIN),$(FATBIN:module.fatbin=late.fatbin))
LATE_ARCHS := $(if $(SPLIT_FATBIN),$(filter 1%,$(ARCHS)))
# These come after the toolkit's own folder, because a wheel's may hold another cuda.h.
SUPPLIED_HEADERS := $(addprefix -isystem ,$(abspath $(dir $(foreach home,$(CUBLAS_HOME),$(call header_in,$(home),cublas_v2.h)) \
    $(foreach home,$(CURAND_HOME),$(call header_in,$(home),curand_philox4x32_x.h)))))
# The compiler's own folder must not be named with -isystem: that breaks its #include_next.
CUDA_HEADERS := $(addprefix -isystem ,$(filter-out /usr/include,$(CUDA_INCLUDE))) $(SUPPLIED_HEADERS)
CUDA_FLAGS := $(CUDA_HEADERS) $(CUDNN_FLAGS) $(NCCL_FLAGS) -DTOOLKIT_VERSION='"$(TOOLKIT_VERSION)"' \
    $(if $(LATE_FATBIN),-DLATE_FATBIN_PATH='"$(LATE_FATBIN)"') \
    -DFATBIN_PATH='"$(FATBIN)"' -DFATBIN_ARCHS='"$(addprefix sm_,$(ARCHS))"'

# Nothing newer than 8.0 is used, so those architectures share one run of the slow front end.
virtual_arch = $(if $(filter 5% 6% 7%,$(1)),$(1),80)

cubins = $(foreach arch,$(1),-gencode arch=compute_$(call virtual_arch,$(arch)),code=sm_$(arch))
PTX := -gencode arch=compute_75,code=compute_75
$(BUILD)/kernels/cuda/module.fatbin: CODE = $(call cubins,$(filter-out $(LATE_ARCHS),$(ARCHS))) $(if $(LATE_FATBIN),,$(PTX))
$(BUILD)/kernels/cuda/late.fatbin: CODE = $(call cubins,$(LATE_ARCHS)) $(PTX) -compress-mode=size

# -fmad=false keeps the bits of random numbers and shared formulas the same as the CPU's; kernels
# that gain from an FMA spell it out.
$(BUILD)/kernels/cuda/module.fatbin $(LATE_FATBIN): kernels/cuda/module.cu make/cuda.mk $(BUILD)/flags
	@mkdir -p $(@D)
	$(call announce,the GPU's kernels for $(addprefix sm_,$(ARCHS)))
	$(Q)$(NVCC) -std=c++17 -fmad=false -I. -Iinclude $(SUPPLIED_HEADERS) -Wno-deprecated-gpu-targets -MMD -MP -MF $@.d \
	    $(if $(filter 1,$(WERROR)),-Werror all-warnings) $(CODE) --threads 0 -Xfatbin -compress-all -fatbin $< -o $@

$(BUILD)/lib/cuda/module.o: $(FATBIN) $(LATE_FATBIN)
-include $(addsuffix .d,$(FATBIN) $(LATE_FATBIN))
endif
