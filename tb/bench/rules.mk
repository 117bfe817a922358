BENCH_PROGRAM := $(BUILD)/bench/bench

$(BENCH_PROGRAM): $(call host_objects,$(filter-out %/instructions.cpp,$(wildcard tb/bench/*.cpp))) | $(BENCH_LIBRARY)
	$(call say,LINK,$@)
	$(Q)$(CXX) -o $@ $^ $(BENCH_LDLIBS) -ljansson

# The profile of the same width on the other attachment, which is measured beside PROFILE.
BESIDE ?= $(patsubst $(PROFILE):%,%,$(filter $(PROFILE):%,card:soc soc:card small:edge edge:small))

INSTRUCTIONS_PROGRAM := $(BUILD)/bench/instructions

$(INSTRUCTIONS_PROGRAM): $(call host_objects,$(patsubst %,tb/bench/%.cpp,instructions measure rate)) \
                         | $(BENCH_LIBRARY)
	$(call say,LINK,$@)
	$(Q)$(CXX) -o $@ $^ $(BENCH_LDLIBS)
$(call host_objects,tb/bench/instructions.cpp) $(BUILD)/lint/tb/bench/instructions.cpp.tidy: \
  | $(call tools,bench)

.PHONY: bench bench-plots
bench: $(foreach p,$(PROFILE) $(BESIDE),$(call simulation_files,$p)) $(BENCH_PROGRAM) \
       $(INSTRUCTIONS_PROGRAM) $(BENCH_LIBRARY) $(BUILD)/bin/hca-sim $(RFDTS) \
       | $(call tools,bench)
	@mkdir -p $(BUILD)/reports
	$(Q)PARTS='$(PARTS)' $(BENCH_PROGRAM) $(PROFILE) $(BUILD)/reports/bench.json $(BESIDE)

bench-plots: bench
	$(Q)cp $(BUILD)/reports/{lengths,sharing}.svg docs
