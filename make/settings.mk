# The caller's settings: those that are dropped, and those that `make install` remembers.

ifneq ($(words $(BUILD)),1)
$(error BUILD is "$(BUILD)", but must be one path without spaces)
endif

# sudo changes PATH and clears the environment, so a lone `make install` takes the last build's
# value for each setting that it is not given.
REMEMBERED := CC CPPFLAGS CFLAGS LDFLAGS WERROR SANITIZE CUDA CUDA_HOME CUDA_ARCHS NVCC \
    CUBLAS_HOME CURAND_HOME CUDNN CUDNN_HOME NCCL NCCL_HOME LENDER BORROWED
recall = $(if $(filter undefined default,$(origin $(1))),$(eval $(1) := $$(value built_$(1))))
ifeq ($(MAKECMDGOALS):$(notdir $(wildcard $(BUILD)/settings.mk)),install:settings.mk)
include $(BUILD)/settings.mk
$(foreach name,$(REMEMBERED),$(call recall,$(name)))
endif

CFLAGS ?= -O2 -g
# Kernels are most of a build's time, so a test's build may take some from the one that LENDER names.
KERNELS_FROM := $(or $(LENDER),$(BUILD))

# No later flag undoes these on every compiler. They change results' bits, or link in start-up code
# that changes the floating-point mode of each process that loads the library.
INEXACT := -ffast-math -funsafe-math-optimizations -fsingle-precision-constant -ffp-model=% \
    -ffp-eval-method=% -fdenormal-fp-math% -mfpmath=% -mdaz-ftz -mpc32 -mpc64 -mpc80
exact = $(patsubst -Ofast,-O3,$(filter-out $(INEXACT),$(1)))
$(foreach name,CC CPPFLAGS CFLAGS LDFLAGS,$(eval override $(name) := $$(call exact,$$($(name)))))

TARGET := $(shell $(CC) -dumpmachine)
SYSTEM := $(if $(findstring mingw,$(TARGET))$(findstring windows,$(TARGET)),windows,linux)
IS_GCC := $(if $(findstring clang,$(shell $(CC) --version)),,1)
VERSION = $(shell awk '/define MT_VERSION_(MAJOR|MINOR|PATCH) / { printf "%s%s", dot, $$3; dot = "." }' \
    include/minitensor.h)

quote = '$(subst ','\'',$(1))'

# The cards are recorded as found, and nvcc only if it does not follow from CUDA_HOME.
as_built_CUDA_ARCHS = $(ARCHS)
as_built_NVCC = $(filter-out $(CUDA_HOME)/bin/nvcc,$(NVCC))
as_built = $(if $(value as_built_$(1)),$(as_built_$(1)),$($(1)))

# Rewritten only when SETTINGS change, which then rebuilds everything.
$(BUILD)/flags: FORCE
	@mkdir -p $(@D)
	@settings=$(call quote,$(SETTINGS)); \
	if [ -e $@ ]; then \
	    [ "$$(cat $@)" != "$$settings" ] || exit 0; \
	    echo "Rebuilding $(BUILD), because the compiler, its flags or the CUDA settings changed" >&2; \
	fi; \
	rm -f $@ $(BUILD)/settings.mk; \
	printf 'define built_%s\n%s\nendef\n' \
	    $(foreach name,$(REMEMBERED),$(name) $(call quote,$(call as_built,$(name)))) \
	    > $(BUILD)/settings.mk; \
	printf '%s\n' "$$settings" > $@
