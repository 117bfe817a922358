# `make help` lists the targets. Each folder's rules.mk adds to the lists below.
PROFILE ?= card
VECTORS ?=
BUILD   := build
VERSION := $(file <VERSION)
PROFILES := $(basename $(notdir $(wildcard rtl/top/profiles/*.sv)))

ifeq ($(filter $(PROFILE),$(PROFILES)),)
$(error no profile '$(PROFILE)': rtl/top/profiles holds $(PROFILES))
endif

ifneq ($(words $(CURDIR)),1)
$(error make cannot build in a folder whose path has a space: $(CURDIR))
endif

.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
.SECONDARY:
.SUFFIXES:
SHELL := bash
.SHELLFLAGS := -o pipefail -c

# Use every core, unless the command line or a parent make says how many, or `clean` is a goal.
ifeq ($(MAKELEVEL)$(filter clean,$(MAKECMDGOALS)),0)
MAKEFLAGS += -j$(shell nproc)
endif

ALL         :=# What plain `make` builds.
TESTS       :=# GoogleTest programs. Suites named Long* run only in `make test-all`.
LONG_TESTS  :=# The same, for `make test-all` only.
PYTESTS     :=# Files for pytest. Tests named test_long_* run only in `make test-all`.
CHECKS      :=# Programs that are one test each: exit 0 passes, 77 skips.
LONG_CHECKS :=# The same, for `make test-all` only.
TEST_NEEDS  :=# What else must be built before the tests run.
LONG_NEEDS  :=# The same, for `make test-all` only.

# One line of progress for each step; V=1 shows the commands too.
Q   := $(if $(V),,@)
say  = @printf '  %-9s %s\n' '$1' '$2'; mkdir -p $(@D)

include scripts/rules.mk
include rtl/rules.mk rtl/board/rules.mk
include firmware/rules.mk sw/rules.mk tb/rules.mk tb/protocol.mk $(wildcard tb/*/rules.mk)
include scripts/ship.mk scripts/test.mk scripts/lint.mk scripts/fpga/rules.mk scripts/fpga/boards.mk
include scripts/sweep/rules.mk

define HELP
make            build the programs and the firmware
make sim        boot two adapters and run the demonstration
make test       run the tests; ONLY=REGEX chooses some, VECTORS=FOLDER adds real captures
make test-all   the same, with the long runs
make test-interop  only those with Linux in QEMU: the kernel driver, and Soft-RoCE as a peer
make test-sanitized  run the tests with all host code under ASan and UBSan
make coverage   run the tests, and report the RTL's line coverage
make mutants    plant faults one at a time, and check that a test finds each
make bench      measure the reference bench; PARTS=LIST chooses some parts
make bench-rfdts  measure each method of RFDTS, and the board as its sender
make firmware   build the firmware image of PROFILE and SKU (a file of firmware/sku)
make linux-source  gather the kernel module's sources, for DKMS or kbuild
make lint       check the RTL, C, C++ and Python; `make format` fixes their layout
make docs       regenerate docs/registers.md
make synth      map to an FPGA and report area by block; TOP=MODULE measures one block
make pnr        place and route that, and report the clock rate and critical path
make bitstream  build the bitstream and flash image of BOARD: $(BOARDS)
make flash      write them to an attached board
make board-sim  build the simulator of that board
make synth-sweep  measure what a VF costs in each storage; `make sweep-docs` publishes it
make install    put the programs, firmware and librfdts under PREFIX; install-guest adds the guest
make dist       pack those, and the sources, in $(BUILD)/dist
make clean      remove $(BUILD)/

PROFILE=NAME is one of: $(PROFILES). V=1 shows commands. Missing tools are installed as needed.
docs/building.md has the details.
endef

.PHONY: all clean help
all: $(ALL)

clean:
	rm -rf $(BUILD)

help:
	$(info $(HELP))@:
