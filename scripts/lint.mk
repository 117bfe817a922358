# `make lint`, `make format` and `make docs`. Each check of each file leaves a stamp.
LINT_TOOLS := $(call tools,lint)

# From version 22 it skips system headers, which makes it three times as fast on the tests.
CLANG_TIDY ?= clang-tidy-22

sources = $(sort $(shell find $(wildcard firmware scripts sw tb) -name '$1'))
C_SOURCES    := $(call sources,*.c) $(call sources,*.cpp)
C_FILES      := $(C_SOURCES) $(call sources,*.h)
PYTHON_FILES := $(call sources,*.py)

.PHONY: lint lint-rtl lint-c lint-python format docs
lint: lint-rtl lint-c lint-python $(LINT)/docs.ok
lint-rtl: $(PROFILES:%=$(LINT)/%/$(or $(TOP),top).ok) $(if $(TOP),,$(BOARDS:%=$(LINT)/board-%.ok))
lint-c: $(C_FILES:%=$(LINT)/%.format) $(C_SOURCES:%=$(LINT)/%.tidy)
lint-python: $(LINT)/python.ok

# A single block uses only some of the packages' constants.
lint_top = $(or $(TOP),$(call rtl_top,$*))
$(LINT)/%/$(or $(TOP),top).ok: rtl/top/profiles/lint.vlt $(RTL_PATTERN)
	$(call say,LINT,$(lint_top) ($*))
	$(Q)$(VERILATOR) --lint-only -Wall --assert --top-module $(lint_top) \
	  $(if $(filter hca_%,$(lint_top)),,-Wno-UNUSEDPARAM) $< $(call rtl_sources,$*)
	@touch $@

define lint_board_rule
$(LINT)/board-$1.ok: rtl/top/profiles/lint.vlt rtl/board/lint.vlt $(call board_simulation_sources,$1)
	$$(call say,LINT,$1)
	$(Q)$(VERILATOR) --lint-only -Wall --assert --top-module board_harness $$^
	@touch $$@
endef
$(foreach b,$(BOARDS),$(eval $(call lint_board_rule,$b)))

$(LINT)/%.format: % $(wildcard .clang-format */.clang-format) | $(LINT_TOOLS)
	@mkdir -p $(@D)
	$(Q)clang-format --dry-run -Werror $<
	@touch $@

# clang-tidy sees each file as it is built for `card`, and reports the compiler's warnings too.
VERILATOR_INCLUDE = $(shell $(VERILATOR) --getenv VERILATOR_ROOT)/include
TIDY_COMMON = -Wall -Wextra -I$(GEN) -I$(GEN)/card -I$(GEN)/card/sku/full
$(LINT)/%.c.tidy: TIDY_LANGUAGE = -std=c11
$(LINT)/%.cpp.tidy: TIDY_LANGUAGE = -std=c++17
$(LINT)/sw/%.tidy: TIDY_FLAGS = $(HOST_CPPFLAGS)
$(LINT)/tb/%.tidy: TIDY_FLAGS = $(HOST_CPPFLAGS) -I. \
                                -isystem $(VERILATOR_INCLUDE) -isystem $(VERILATOR_INCLUDE)/vltstd
$(LINT)/firmware/%.tidy: TIDY_FLAGS = --target=riscv32 $(FIRMWARE_CFLAGS) \
                                      -isystem /usr/lib/picolibc/riscv64-unknown-elf/include

$(foreach source,$(C_SOURCES),$(if $(UNIT_MODEL_$(source)), \
  $(eval $(call tidy_with_model,$(source),$(UNIT_MODEL_$(source))/Vdut.mk))))

$(LINT)/%.tidy: % $(wildcard .clang-tidy */.clang-tidy) \
                | $(REGS_H) $(GEN)/card/sku/full/sku.h $(LINT_TOOLS)
	$(call say,TIDY,$<)
	$(Q)$(CLANG_TIDY) --quiet $< -- $(TIDY_LANGUAGE) $(TIDY_FLAGS) $(TIDY_COMMON) $(TIDY_MODEL) \
	  -Wp,-MMD,$@.d -Wp,-MT,$@ -Wp,-MP > $@.log 2>&1 || { cat $@.log; exit 1; }
	@touch $@
-include $(wildcard $(C_SOURCES:%=$(LINT)/%.tidy.d))

$(LINT)/python.ok: $(PYTHON_FILES) pyproject.toml | $(LINT_TOOLS)
	$(call say,LINT,Python)
	$(Q)$(VENV)/bin/ruff check --quiet $(PYTHON_FILES)
	$(Q)$(VENV)/bin/ruff format --quiet --diff $(PYTHON_FILES)
	$(Q)$(VENV)/bin/mypy --no-error-summary $(PYTHON_FILES)
	@touch $@

$(LINT)/docs.ok: $(GEN)/registers.md $(wildcard docs/registers.md)
	$(call say,LINT,docs/registers.md)
	$(Q)cmp -s $< docs/registers.md || { echo 'docs/registers.md is stale: run `make docs`'; exit 1; }
	@touch $@

docs: $(GEN)/registers.md
	$(Q)cp $< docs/registers.md

format: | $(LINT_TOOLS)
	$(Q)clang-format -i $(C_FILES)
	$(Q)$(VENV)/bin/ruff format --quiet $(PYTHON_FILES)
