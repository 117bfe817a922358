# `make test` and `make test-all`. The root Makefile describes the lists.
PYTESTS += $(wildcard scripts/tests/test_*.py)

RUN_TESTS = VECTORS='$(if $(VECTORS),$(shell realpath -m -- '$(VECTORS)'))' \
            $(PYTHON) -m scripts.run_tests $(if $(ONLY),--only='$(ONLY)') \
            --times=$(BUILD)/reports/test-times.txt \
            --pytest $(PYTESTS) --gtest $(TESTS) $1 --check $(CHECKS) $2

.PHONY: test test-all
test: $(TESTS) $(CHECKS) $(TEST_NEEDS) | $(call tools,test)
	$(Q)$(RUN_TESTS)

test-all: $(TESTS) $(LONG_TESTS) $(CHECKS) $(LONG_CHECKS) $(TEST_NEEDS) $(LONG_NEEDS) \
          | $(call tools,test)
	$(Q)$(call RUN_TESTS,$(LONG_TESTS),$(LONG_CHECKS)) --long

# These two run `make test` in a build folder of their own. GOAL=test-all takes the long runs too.
GOAL ?= test
test_in = $(MAKE) --no-print-directory BUILD=$(BUILD)/$1 VENV=$(VENV) $(GOAL)

# A failed test fails the goal, but the report is still made.
.PHONY: coverage
coverage: | $(call tools,test)
	$(Q)rm -rf $(BUILD)/coverage/counts && mkdir -p $(BUILD)/coverage/counts $(BUILD)/reports
	$(Q)+HCA_COVERAGE=$(abspath $(BUILD))/coverage/counts HCA_REAL_VERILATOR='$(VERILATOR)' \
	  $(call test_in,coverage) VERILATOR=$(CURDIR)/scripts/coverage/verilator; status=$$?; \
	  $(PYTHON) -m scripts.coverage.report $(BUILD)/coverage/counts $(BUILD)/reports/uncovered.txt && \
	  exit $$status

# The verbs library is preloaded into Debian's programs, where ASan's own cannot come first.
# With ASan, GCC 12 warns of its own <regex>; the ordinary build keeps that warning.
.PHONY: test-sanitized
test-sanitized: | $(call tools,test)
	$(Q)+ASAN_OPTIONS=verify_asan_link_order=0 UBSAN_OPTIONS=print_stacktrace=1 \
	  LSAN_OPTIONS=suppressions=$(CURDIR)/scripts/foreign-leaks.txt:print_suppressions=0 \
	  $(call test_in,sanitized) SANITIZE='$(ASAN_UBSAN) -Wno-maybe-uninitialized'

# In a copy of the project, where only what differs is renewed.
.PHONY: mutants
mutants: | $(call tools,test)
	$(Q)mkdir -p $(BUILD)/mutants && for file in $(PROJECT_FILES); do \
	  cmp -s $$file $(BUILD)/mutants/$$file || cp --parents $$file $(BUILD)/mutants; done
	$(Q)$(PYTHON) -m scripts.mutants.run $(BUILD)/mutants --only='$(ONLY)' -- \
	  env -u MAKEFLAGS -u MAKELEVEL make MODEL_OPT=-O1 VENV=$(abspath $(VENV)) \
	  $(addprefix -o ,$(abspath $(SETUP)))
