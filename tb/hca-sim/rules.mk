HCA_SIM := $(BUILD)/bin/hca-sim
# With what it loads and runs, which make would not otherwise remake when only they are missing.
HCA_SIM_FILES := $(HCA_SIM) $(BENCH_LIBRARY) $(VERBS_LIBRARY) $(CM_AGENT) $(BUILD)/bin/hca $(IPOIB) \
                 $(RFDTS)

TEST_NEEDS += $(HCA_SIM_FILES)
ALL        += $(HCA_SIM_FILES) $(foreach p,$(PROFILES),$(call simulation_files,$p))

$(HCA_SIM): $(call host_objects,$(wildcard tb/hca-sim/*.cpp) tb/bench/measure.cpp tb/bench/rate.cpp) \
            | $(BENCH_LIBRARY) $(VERBS_LIBRARY) $(CM_AGENT) $(BUILD)/bin/hca $(IPOIB)
	$(call say,LINK,$@)
	$(Q)$(CXX) -o $@ $^ $(BENCH_LDLIBS)

.PHONY: sim
sim: $(call simulation_files,$(PROFILE)) $(HCA_SIM_FILES)
	$(Q)$(HCA_SIM) --profile $(PROFILE)
