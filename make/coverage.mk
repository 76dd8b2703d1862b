# Line coverage of lib/, by gcov, over the C and Python tests.

.PHONY: coverage

COVERAGE := $(BUILD)/coverage
GCOV ?= gcov

# Counts that raced would be wrong, and so would those that gcov derives from them.
ifdef COUNT_LINES
$(BUILD)/lib/%.o: private COMPILE += -Og --coverage -fprofile-update=atomic
endif
# The C tests' forked processes often end with _exit, which calls __gcov_dump if that is linked.
# The doctor ends with _Exit.
COUNTED_BUILD = BUILD=$(COVERAGE) LENDER=$(BUILD) BORROWED='$(ISAS)' COUNT_LINES=1 CFLAGS=-O2 \
    CPPFLAGS=-D_Exit=exit LDFLAGS='--coverage -u __gcov_dump'

coverage: $(KERNEL_OBJECTS) $(FATBIN) $(CUDASIM_MODULE)
	$(Q)$(MAKE) $(COUNTED_BUILD) all test-build
	$(Q)find $(COVERAGE) -name '*.gcda' -delete
	$(Q)$(COVERAGE)/tests/minitensor_tests --on cpu $(if $(WITH_CUDA),--on sim)
	$(Q)$(MAKE) $(COUNTED_BUILD) test-python
	$(Q)$(GCOV) --json-format --stdout $(SOURCES:%.c=$(COVERAGE)/%.o) 2>$(COVERAGE)/gcov.log | \
	    python3 make/count_lines.py $(COVERAGE)/uncovered.txt
