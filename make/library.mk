# Compiles the core. linux.mk and windows.mk link it.

SYSTEM_FLAGS_linux := -pthread -fPIC -fno-semantic-interposition
# The C library is the UCRT, which Python and MSVC's programs use too.
SYSTEM_FLAGS_windows := -D_UCRT -D__USE_MINGW_ANSI_STDIO=0
os_sources = $(foreach name,$(1),$(wildcard lib/os/$(name).c lib/os/$(SYSTEM)/$(name).c))
# Every library and program needs these, if it has any part of lib/os.
OS_BASE := $(call os_sources,system text threads)

WARNINGS := -Wall -Wextra -Wshadow -Wmissing-prototypes -Werror=switch -Werror=implicit-function-declaration \
    $(if $(filter 1,$(WERROR)),-Werror)
SANITIZE_FLAGS := $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all -fno-omit-frame-pointer)
LANGUAGE := -std=c11 -D_GNU_SOURCE -I. -Iinclude
# These follow CFLAGS, so that nothing there can undo them: results' bits depend on them.
EXACT := -fno-fast-math -ffp-contract=off -fno-math-errno -fno-trapping-math -fno-strict-aliasing
# The archive makes hidden symbols local, which it cannot do to LTO's bytecode or to common symbols.
HIDDEN := -fvisibility=hidden -fno-lto -fno-common
COMPILE = $(CC) $(LANGUAGE) $(CPPFLAGS) $(CFLAGS) $(EXACT) $(WARNINGS) $(SANITIZE_FLAGS) \
    $(SYSTEM_FLAGS_$(SYSTEM)) $(HIDDEN) -MMD -MP

# Kernels are compiled once for each instruction set, and the library chooses at run time.
ISAS := $(if $(filter aarch64%,$(TARGET)),neon,avx512 avx2) portable
ISA_FLAGS_avx2 := -mavx2 -mfma -mf16c
ISA_FLAGS_avx512 := $(ISA_FLAGS_avx2) -mavx512f -mavx512bw -mavx512dq -mavx512vl
# gcc's first scheduling pass hoists loads until a tile's sums spill.
ISA_FLAGS_neon := $(if $(IS_GCC),-fno-schedule-insns)
# Low precision has variants with extensions. One that the compiler lacks is built without it.
EXTENSION_avx512_vnni := -mavx512vnni
EXTENSION_avx512_bf16 := -mavx512bf16
EXTENSION_avx2_vnni := -mavxvnni
EXTENSION_neon_dotprod := -march=armv8.2-a+dotprod
EXTENSION_neon_bf16 := -march=armv8.2-a+bf16
EXTENDED_avx512 := avx512_vnni/integers.o avx512_bf16/pairs.o
EXTENDED_avx2 := avx2_vnni/integers.o
EXTENDED_neon := neon_dotprod/integers.o neon_bf16/pairs.o
if_accepted = $(if $(1),$(shell $(CC) $(1) -E -x c /dev/null >/dev/null 2>&1 && echo $(1)))
isa_of = $(firstword $(subst _, ,$(1)))
kernel_flags = $(ISA_FLAGS_$(call isa_of,$(1))) -DISA_HEADER='"kernels/cpu/vec/$(call isa_of,$(1)).h"' \
    -DVARIANT=$(1) -DREAL_BITS=$(2)
KERNEL_TUNING ?= $(if $(SANITIZE),-O1,-O3) -g1
# The plain loops need only the vectoriser: the rest of -O3 would double their time to compile.
PLAIN_TUNING := $(if $(SANITIZE),,-O2 -ftree-vectorize $(if $(IS_GCC),-fvect-cost-model=dynamic))

CUDNN_SOURCES := $(addprefix lib/cuda/,cudnn.c cudnn_attention.c cudnn_cache.c cudnn_conv.c cudnn_graph.c cudnn_plan.c)
UNUSED_SOURCES := lib/cuda/absent.c $(if $(WITH_CUDNN),lib/cuda/cudnn_absent.c,$(CUDNN_SOURCES)) \
    $(if $(WITH_NCCL),,lib/cuda/nccl.c)
NO_CUDA_SOURCES := lib/cuda/absent.c lib/cuda/folders.c
CUDA_SOURCES := $(if $(WITH_CUDA),$(filter-out $(UNUSED_SOURCES),$(wildcard lib/cuda/*.c)),$(NO_CUDA_SOURCES))
SOURCES := $(CUDA_SOURCES) $(filter-out %/entry.c,$(call os_sources,*)) \
    $(filter-out lib/cuda/% lib/onnx/% lib/os/%,$(wildcard lib/*/*.c lib/*/*/*.c))
# BORROWED lists the instruction sets that are not compiled here.
kernel_objects = $(addprefix $(if $(filter $(1),$(BORROWED)),$(KERNELS_FROM),$(BUILD))/kernels/cpu/, \
    $(addprefix $(1)/,float32.o float64.o table.o halves.o integers.o) $(EXTENDED_$(1)))
KERNEL_OBJECTS := $(foreach isa,$(ISAS),$(call kernel_objects,$(isa)))
OBJECTS := $(KERNEL_OBJECTS) $(SOURCES:%.c=$(BUILD)/%.o)

# A change in these rebuilds everything.
SETTINGS := $(COMPILE) $(LDFLAGS) $(or $(WITH_CUDA),$(NO_CUDA)) $(NVCC) $(ARCHS) $(SPLIT_FATBIN) $(SUPPLIED_HEADERS) \
    $(CUDNN_HEADER) $(NCCL_HEADER) $(KERNEL_TUNING) $(BORROWED)

$(BUILD)/lib/cuda/%.o: EXTRA_FLAGS = $(CUDA_FLAGS)
$(BUILD)/%.o: %.c $(BUILD)/flags
	@mkdir -p $(@D)
	$(call announce,$(<D))
	$(Q)$(COMPILE) $(EXTRA_FLAGS) -c $< -o $@

define compile_kernels
@mkdir -p $(@D)
$(call announce,$(if $(filter kernels/%,$<),$(patsubst $(BUILD)/%.o,%,$@),$(<D)))
$(Q)$(COMPILE) $(KERNEL_TUNING) $(2) $(call kernel_flags,$*,$(1)) $(call if_accepted,$(EXTENSION_$*)) -c $< -o $@
endef

$(BUILD)/kernels/cpu/%/float32.o: kernels/cpu/real_table.c $(BUILD)/flags
	$(call compile_kernels,32)
$(BUILD)/kernels/cpu/%/float64.o: kernels/cpu/real_table.c $(BUILD)/flags
	$(call compile_kernels,64)
$(BUILD)/kernels/cpu/%/table.o: kernels/cpu/isa_table.c $(BUILD)/flags
	$(call compile_kernels,32,$(PLAIN_TUNING))
$(BUILD)/kernels/cpu/%/halves.o: kernels/cpu/half_table.c $(BUILD)/flags
	$(call compile_kernels,32,$(PLAIN_TUNING))
$(BUILD)/kernels/cpu/%/integers.o: kernels/cpu/integer_table.c $(BUILD)/flags
	$(call compile_kernels,32,$(PLAIN_TUNING))
$(BUILD)/kernels/cpu/%/pairs.o: kernels/cpu/pair_table.c $(BUILD)/flags
	$(call compile_kernels,32,$(PLAIN_TUNING))

define report_library
@echo "Built $(LIBRARY)$(if $(WITH_CUDA), with CUDA for $(addprefix sm_,$(ARCHS)), for the CPU only: $(NO_CUDA))" >&2
$(if $(WITH_CUDA),$(if $(NO_CUDNN),@echo "It has no convolution on GPUs: $(NO_CUDNN)" >&2))
$(if $(WITH_CUDA),$(if $(NO_NCCL),@echo "Its groups exchange GPU tensors through the host: $(NO_NCCL)" >&2))
endef

-include $(OBJECTS:.o=.d)
