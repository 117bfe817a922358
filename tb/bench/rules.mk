BENCH_PROGRAM := $(BUILD)/bench/bench

$(BENCH_PROGRAM): $(call host_objects,$(wildcard tb/bench/*.cpp)) | $(BENCH_LIBRARY)
	$(call say,LINK,$@)
	$(Q)$(CXX) -o $@ $^ $(BENCH_LDLIBS) -ljansson

# The profile of the same width on the other attachment, which is measured beside PROFILE.
BESIDE ?= $(patsubst $(PROFILE):%,%,$(filter $(PROFILE):%,card:soc soc:card small:edge edge:small))

.PHONY: bench
bench: $(foreach p,$(PROFILE) $(BESIDE),$(call simulation_files,$p)) $(BENCH_PROGRAM) $(BENCH_LIBRARY)
	@mkdir -p $(BUILD)/reports
	$(Q)PARTS='$(PARTS)' $(BENCH_PROGRAM) $(PROFILE) $(BUILD)/reports/bench.json $(BESIDE)

.PHONY: bench-plots
bench-plots: bench | $(call tools,sweep)
	$(Q)gnuplot -e "data='$(BUILD)/reports/sharing.txt'" tb/bench/sharing.gnuplot > docs/sharing.svg
