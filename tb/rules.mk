# The system bench as a library, and the model of each profile that it loads.
#
#   $(call system_test,NAME,C++ SOURCES[,PROFILES[,PROFILES FOR test-all ONLY]])
#
# compiles one GoogleTest program, and links to it as $(BUILD)/system/PROFILE/NAME. Run by that
# name, its tb::Bench has that profile unless told otherwise. PROFILE-ib is one on InfiniBand.
BENCH_LIBRARY := $(BUILD)/lib/libhca-bench.so
BENCH_SOURCES := $(wildcard tb/models/*.cpp tb/traffic/*.cpp) tb/tlm/soc_adapter.cpp \
                 sw/serial/serial_port.c \
                 $(filter-out tb/sim/verilated_%.cpp %/test_main.cpp,$(wildcard tb/sim/*.cpp))
BENCH_LDLIBS  := -L$(BUILD)/lib -lhca-bench -Wl,-rpath,'$$ORIGIN/../lib:$$ORIGIN/../../lib'
COMPILE_CXX    = ccache $(CXX) -std=c++17 $(HOST_CPPFLAGS) $(HOST_FLAGS)

# $(call simulation_files,PROFILE): what a program that links the library needs to run.
simulation_files = $(BUILD)/lib/hca/$1/model.so $(BUILD)/firmware/$1/full.img

$(HOST_OBJ)/%.cpp.o: %.cpp VERSION | $(REGS_H)
	$(call say,CXX,$<)
	$(Q)$(COMPILE_CXX) -c -o $@ $<

$(BENCH_LIBRARY): $(call host_objects,$(BENCH_SOURCES)) $(DRIVER_OBJECTS)
	$(call say,LINK,$@)
	$(Q)$(CXX) -shared -Wl,-z,defs,-Bsymbolic-functions -o $@ $^ -lsystemc -libmad -lpcap -lz -ldl

# A model is faster with AVX2, and then runs only on a processor that has it. MODEL_ARCH= does without.
MODEL_ARCH ?= $(shell grep -qsw avx2 /proc/cpuinfo && echo -march=x86-64-v3)
$(call host_objects,tb/sim/installation.cpp): HOST_CPPFLAGS += \
  $(if $(filter %x86-64-v3,$(MODEL_ARCH)),-DHCA_MODELS_NEED_AVX2)

# Standard output belongs to the program under simulation, so the model prints to standard error.
MODEL_CXXFLAGS := -std=c++17 $(MODEL_ARCH) -fPIC -fvisibility=hidden -I$(CURDIR) -DVL_PRINTF=model_printf \
                  -DVL_VPRINTF=model_vprintf -include $(CURDIR)/tb/sim/model_print.h
MODEL_OPTIONS  := --cc --exe --assert -O3 --x-initial unique --x-assign fast --prefix Vhca \
                  --output-split 40000 --output-split-cfuncs 2000 --flatten --expand-limit 128 \
                  -fno-reloop

# $(call model_rule,FILE NAME,VERILATOR OPTIONS,OPTIMIZATION)
define model_rule
$(BUILD)/$1/%/Vhca.mk: $(RTL_PATTERN) tb/sim/stall_probe.sv tb/rules.mk
	$$(call say,VERILATE,$$(call rtl_top,$$*) ($$*))
	$(Q)$(VERILATOR) $(MODEL_OPTIONS) $2 --top-module $$(call rtl_top,$$*) \
	  --Mdir $$(@D) -o ../../lib/hca/$$*/$1.so \
	  -CFLAGS '$(MODEL_CXXFLAGS) -I../../gen -I../../gen/$$*' -LDFLAGS -shared \
	  $$(call rtl_sources,$$*) tb/sim/stall_probe.sv $(abspath tb/sim/verilated_model.cpp)
	@touch $$@

$(BUILD)/lib/hca/%/$1.so: $(BUILD)/$1/%/Vhca.mk $(GEN)/%/profile.h tb/sim/verilated_model.cpp \
                          tb/sim/model.h tb/sim/model_print.h $(REGS_H)
	@mkdir -p $$(@D)
	$(Q)+$(MAKE) --no-silent $(call in_model,$$(<D),Vhca) OPT_FAST=$3 \
	  | sed -un 's|.* -c -o \(\S*\)\.o .*|  CXX       \1 ($$*)|p'
	@touch $$@
endef
MODEL_OPT ?= -O3
$(eval $(call model_rule,model,,$(MODEL_OPT)))
$(eval $(call model_rule,model-wave,--trace-fst --trace-structs,-O1))

$(eval $(call tidy_with_model,tb/sim/verilated_model.cpp,$(BUILD)/model/card/Vhca.mk))

# The InfiniBand physical layer, which a bench with lanes puts at each end of every cable.
LANES_MODEL := $(BUILD)/lib/hca/lanes.so
LANES_RTL   := $(call rtl_packages,card) \
               $(filter rtl/common/% rtl/ib/%,$(RTL_MODULES))

$(BUILD)/lanes/Vlanes.mk: $(LANES_RTL) tb/rules.mk
	$(call say,VERILATE,ib_lanes)
	$(Q)$(VERILATOR) $(MODEL_OPTIONS) --prefix Vlanes --top-module ib_lanes --Mdir $(@D) \
	  -o ../lib/hca/lanes.so -CFLAGS '$(MODEL_CXXFLAGS) -I../gen' -LDFLAGS -shared $(LANES_RTL) \
	  $(abspath tb/sim/verilated_lanes.cpp)
	@touch $@

$(LANES_MODEL): $(BUILD)/lanes/Vlanes.mk tb/sim/verilated_lanes.cpp tb/sim/lanes_model.h $(REGS_H)
	$(call say,MODEL,$@)
	$(Q)+$(MAKE) -s $(call in_model,$(<D),Vlanes) OPT_FAST=-O1 > $(<D)/make.log 2>&1 \
	  || { cat $(<D)/make.log; exit 1; }
	@touch $@

$(eval $(call tidy_with_model,tb/sim/verilated_lanes.cpp,$(BUILD)/lanes/Vlanes.mk))

SYSTEM := $(BUILD)/system

$(SYSTEM)/obj/%.o: %.cpp | $(REGS_H)
	$(call say,CXX,$<)
	$(Q)$(COMPILE_CXX) -O0 -c -o $@ $<
-include $(wildcard $(SYSTEM)/obj/*/*/*.d)

define system_program_rule
$(SYSTEM)/bin/$1: $(patsubst %.cpp,$(SYSTEM)/obj/%.o,$2 tb/sim/test_main.cpp) | $(BENCH_LIBRARY)
	$$(call say,LINK,$$@)
	$(Q)$(CXX) -o $$@ $$^ $$(BENCH_LDLIBS) -lgtest -libmad -pthread
endef

# $(call system_link_rule,NAME,PROFILE,LIST OF TESTS)
define system_link_rule
$3 += $(SYSTEM)/$2/$1
$(SYSTEM)/$2/$1: $(SYSTEM)/bin/$1 | $(call simulation_files,$(2:-ib=))
	@mkdir -p $$(@D)
	$(Q)ln -sf ../bin/$1 $$@
endef

system_test = $(eval $(call system_program_rule,$1,$2)) \
  $(foreach p,$(filter-out $4,$(or $3,$(PROFILES))),$(eval $(call system_link_rule,$1,$p,TESTS))) \
  $(foreach p,$4,$(eval $(call system_link_rule,$1,$p,LONG_TESTS)))
