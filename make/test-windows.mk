# The Windows build's tests, which run under Wine. cross.mk leads here, from a Linux build in LENDER.

.PHONY: test-build test-windows test-windows-python

include make/cases.mk

TESTS := $(BUILD)/tests/minitensor_tests.exe
POSIX := tests/support/windows/posix
POSIX_OBJECTS := $(call objects_in,$(POSIX))
POSIX_FLAGS := -isystem $(POSIX) -include $(POSIX)/posix.h
# MinGW's POSIX threads were built for msvcrt.dll, which has another name for setjmp.
POSIX_LIBRARIES := -lpthread -Wl,-Xlink=-alternatename:_setjmp=__intrinsic_setjmp
in_wine = Z:$(subst /,\\,$(abspath $(1)))

# ---- The simulated driver and cuBLAS. cuDNN's proxy needs the real library, so it is left out ----

ifdef WITH_CUDA
CUDASIM_DRIVER := $(BUILD)/cudasim/cudasim_driver.dll
CUDASIM_CUBLAS := $(BUILD)/cudasim/cudasim_cublas.dll
CUDASIM := $(CUDASIM_DRIVER) $(CUDASIM_CUBLAS)
CUDASIM_DRIVER_OBJECTS := $(call objects_in,$(addprefix tests/cudasim/,. driver kernel))
CUDASIM_CUBLAS_OBJECTS := $(call objects_in,tests/cudasim/cublas)
STAND_INS := $(addprefix $(BUILD)/stand-ins/,130100/cublasLt64_13.dll 130200/cublasLt64_13.dll 130100/cublas64_13.dll)
TEST_FLAGS := $(CUDA_FLAGS) -DSTAND_INS='"$(call in_wine,$(BUILD)/stand-ins)"' \
    -DCUDASIM_DRIVER='"$(call in_wine,$(CUDASIM_DRIVER))"' -DCUDASIM_CUBLAS='"$(call in_wine,$(CUDASIM_CUBLAS))"'

# It asserts that each kernel's parameters have the sizes that nvcc gave them on Linux.
$(BUILD)/cudasim/module.o: $(LENDER)/cudasim/module.cc $(BUILD)/flags
	@mkdir -p $(@D)
	$(Q)$(CXX) -std=c++17 -O0 $(SYSTEM_FLAGS_windows) -D_GNU_SOURCE -ffp-contract=off -fno-strict-aliasing -I. -Iinclude \
	    $(CUDA_HEADERS) -Wno-unknown-pragmas -fno-exceptions -fno-rtti -MMD -MP -c $< -o $@

$(CUDASIM_DRIVER): $(CUDASIM_DRIVER_OBJECTS) $(BUILD)/cudasim/module.o
$(CUDASIM_CUBLAS): $(CUDASIM_CUBLAS_OBJECTS) $(CUDASIM_DRIVER)
$(CUDASIM): $(BUILD)/$(POSIX)/basics.o $(OS_BASE:%.c=$(BUILD)/%.o) $(MATH)
	$(Q)$(LINK_DLL) -Wl,--export-all-symbols $(POSIX_LIBRARIES)

$(BUILD)/stand-ins/%/cublasLt64_13.dll: tests/programs/windows/stand_in.c
	@mkdir -p $(@D)
	$(Q)$(LINK_DLL) $(SYSTEM_FLAGS_windows) -DLT_VERSION=$* $<
$(BUILD)/stand-ins/%/cublas64_13.dll: tests/programs/windows/stand_in.c $(BUILD)/stand-ins/%/cublasLt64_13.dll
	$(Q)$(LINK_DLL) $(SYSTEM_FLAGS_windows) $<
endif

# ---- The cases ----

TEST_OBJECTS := $(QUICK_OBJECTS) $(POSIX_OBJECTS) $(CUDASIM_DRIVER_OBJECTS) $(CUDASIM_CUBLAS_OBJECTS)
$(TEST_OBJECTS): EXTRA_FLAGS = $(POSIX_FLAGS) $(TEST_FLAGS)

# The ONNX library's plumbing has the core's names, and lld cannot make them local. So they change.
$(BUILD)/minitensor-onnx.a: $(ONNX_OBJECTS)
	$(Q)$(NM) --defined-only --extern-only $^ | \
	    awk 'NF == 3 && $$3 !~ /^(mt_|__)/ && !seen[$$3]++ { print $$3, $$3 ".onnx" }' > $@.names
	$(Q)rm -f $@ && llvm-ar qc $@ $^ && $(OBJCOPY) --redefine-syms=$@.names $@

IN_ucrtbase := malloc calloc realloc free _exit _aligned_malloc _aligned_free
IN_kernel32 := VirtualAlloc VirtualFree MapViewOfFile UnmapViewOfFile CreateThread ReadFile WriteFile \
    FlushFileBuffers SetFileInformationByHandle GetActiveProcessorGroupCount GetActiveProcessorCount \
    SetThreadGroupAffinity QueryInformationJobObject SetDllDirectoryW
WRAPPED := $(sort $(WRAPPED) $(IN_ucrtbase) $(IN_kernel32))

# lld would also wrap the jumps in MinGW's import libraries, and then a wrapper would call itself.
$(BUILD)/tests/%.a: make/test-windows.mk
	@mkdir -p $(@D)
	$(Q)printf '%s\n' 'LIBRARY $*.dll' EXPORTS $(IN_$*) > $@.def && $(DLLTOOL) -d $@.def -l $@

# Its stack is as small as that of a program from MSVC.
$(TESTS): $(QUICK_OBJECTS) $(POSIX_OBJECTS) $(OBJECTS) $(BUILD)/minitensor-onnx.a $(MATH) \
    $(BUILD)/tests/ucrtbase.a $(BUILD)/tests/kernel32.a
	$(Q)$(LINK) $(WRAPPED:%=-Wl,--wrap=%) -Wl,--stack,0x100000 $(POSIX_LIBRARIES) -lversion

test-build: $(TESTS) $(CUDASIM) $(STAND_INS)

WINE = tests/wine/run $(BUILD)
WITH_CUDASIM := $(if $(WITH_CUDA),MINITENSOR_LIBCUDA=Z:$(abspath $(CUDASIM_DRIVER)) \
    MINITENSOR_LIBCUBLAS=Z:$(abspath $(CUDASIM_CUBLAS)))

test-windows test-windows-python: DIST := $(BUILD)/dist

test-windows: windows test-build
	$(Q)$(WITH_CUDASIM) $(WINE) tests/programs/windows/run $(LENDER) $(DIST)/$(PACKAGE).zip
	$(Q)$(WINE) wine $(TESTS) --jobs $(CORES) $(ARGS)

test-windows-python: windows $(CUDASIM)
	$(Q)$(WITH_CUDASIM) $(WINE) tests/wine/python $(BUILD) $(DIST)/$(WHEEL) $(if $(WITH_CUDA),--gpu=sim) $(ARGS)

-include $(TEST_OBJECTS:.o=.d) $(BUILD)/cudasim/module.d
