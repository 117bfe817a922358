# Block tests: a GoogleTest program around one Verilated module, built for the profiles named, or
# else for the PCIe ones, which have both widths.
#
#   $(call unit_test,NAME,TOP MODULE,C++ SOURCES[,PROFILES[,EXTRA RTL[,LONG_TESTS]]])
#
# gives $(BUILD)/unit/PROFILE/NAME; with LONG_TESTS, only for `make test-all`. The model's class is
# Vdut. Each *.mk here declares some.
UNIT_CXXFLAGS := -std=c++17 -Wall -Wextra -I$(CURDIR) -I$(CURDIR)/$(GEN)
UNIT_LDLIBS   := -lgtest -lgtest_main -pthread -lz -lpcap
RTL_LIBRARY   := $(addprefix -y ,$(sort $(dir $(RTL_MODULES))))

define unit_test_rule
$(or $6,TESTS) += $(BUILD)/unit/$4/$1
$(foreach source,$(filter tb/unit/%,$3),$(eval UNIT_MODEL_$(source) ?= $(BUILD)/unit/$4/$1.obj))
$(BUILD)/unit/$4/$1.obj/Vdut.mk: $3 $5 $(filter-out %/boot_rom.sv,$(call rtl_sources,$4)) \
                                $(wildcard tb/unit/*.mk)
	@mkdir -p $$(@D)
	$(Q)$(VERILATOR) --cc --exe --assert --x-initial unique --prefix Vdut --top-module $2 \
	  --Mdir $$(@D) -o ../$1 -CFLAGS '$(UNIT_CXXFLAGS) -I$(CURDIR)/$(GEN)/$4' \
	  -LDFLAGS '$(UNIT_LDLIBS)' $(RTL_LIBRARY) -y $(GEN)/$4 $(call rtl_packages,$4) $5 \
	  $(filter %/$2.sv,$(RTL_MODULES)) $(abspath $3)
	@touch $$@

$(BUILD)/unit/$4/$1: $(BUILD)/unit/$4/$1.obj/Vdut.mk $(wildcard tb/unit/*.h tb/models/*.h) \
                     $(REGS_H) $(GEN)/$4/profile.h
	$$(call say,UNIT,$$@)
	$(Q)+$(MAKE) -s $(call in_model,$$@.obj,Vdut) OPT_FAST=-O1 \
	  > $$@.log 2>&1 || { cat $$@.log; exit 1; }
	@touch $$@
endef
unit_test = $(foreach p,$(or $4,$(PCIE_PROFILES)),$(eval $(call unit_test_rule,$1,$2,$3,$p,$5,$6)))

# $(call model_test,NAME,C++ SOURCES): $(BUILD)/unit/NAME, which tests the benches' models alone.
define model_test_rule
TESTS += $(BUILD)/unit/$1
$(BUILD)/unit/$1: $(2:%=$(BUILD)/unit/models/%.o)
	$$(call say,UNIT,$$@)
	$(Q)$(CXX) -o $$@ $$^ $(UNIT_LDLIBS)
endef
model_test = $(eval $(call model_test_rule,$1,$2))

$(BUILD)/unit/models/%.o: % $(wildcard tb/models/*.h) | $(SETUP)
	@mkdir -p $(@D)
	$(Q)ccache $(CXX) $(UNIT_CXXFLAGS) -Werror -c -o $@ $<

include $(filter-out %/rules.mk,$(wildcard tb/unit/*.mk))
