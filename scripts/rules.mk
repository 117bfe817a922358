# Tools that the build depends on. A rule that needs one has an order-only prerequisite: $(SETUP)
# for the compilers and generators, or $(call tools,FLOW) for those of test, lint or synth too.
VENV   := $(BUILD)/venv
PYTHON := $(VENV)/bin/python
tools   = $(VENV)/$1.installed
SETUP  := $(call tools,build)

LINT := $(BUILD)/lint

# $(call tidy_with_model,SOURCE,FILE): the source includes Verilator's headers from beside FILE.
define tidy_with_model
$(LINT)/$1.tidy: TIDY_MODEL = -isystem $(dir $2)
$(LINT)/$1.tidy: | $2
endef

ASAN_UBSAN := -fsanitize=address,undefined -fno-sanitize-recover=all

export PYTHONDONTWRITEBYTECODE := 1
export CCACHE_BASEDIR := $(CURDIR)

# apt and pip each run one at a time, however many flows are being set up.
ONE_AT_A_TIME := flock $(VENV)/lock

define install_tools
	@mkdir -p $(VENV)
	$(Q)$(ONE_AT_A_TIME) bash scripts/install-packages scripts/debian-packages.txt $1
	$(call say,PIP,$<)
	$(Q)test -x $(VENV)/bin/pip || python3 -m venv $(VENV)
	$(Q)$(ONE_AT_A_TIME) $(PYTHON) -m pip install --quiet --disable-pip-version-check -r $<
	@touch $@
endef

$(SETUP): requirements.txt scripts/debian-packages.txt
	$(call install_tools,build)

$(call tools,%): scripts/requirements/%.txt scripts/debian-packages.txt | $(SETUP)
	$(call install_tools,$*)

# The WebAssembly Yosys compiles itself into a cache on its first run, and two must not do so at once.
YOSYS_READY := $(VENV)/yosys.ready
$(YOSYS_READY): $(call tools,synth)
	$(call say,YOSYS,first run)
	$(Q)$(YOSYS) -V > $@
