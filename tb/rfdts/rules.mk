# RFDTS: its rings under ThreadSanitizer, its library through a probe, and its command.
$(BUILD)/rfdts/rings: tb/rfdts/rings.c sw/rfdts/pool.c $(wildcard sw/rfdts/*.h) | $(SETUP)
	$(call say,CC,$< (TSan))
	$(Q)$(filter-out $(SANITIZE),$(CC)) -std=c11 $(HOST_CPPFLAGS) -O1 -g -Wall -Wextra -Werror -fsanitize=thread -o $@ \
	  $(filter %.c,$^)

$(BUILD)/rfdts/probe: $(call host_objects,tb/rfdts/probe.c) $(RFDTS_LIBRARY)
	$(call say,LINK,$@)
	$(Q)$(CC) -o $@ $^ $(RFDTS_LDLIBS) $(patsubst %,-Xlinker --wrap=%,ibv_reg_mr ibv_reg_mr_iova2 mmap)

$(BUILD)/rfdts/rogue: $(call host_objects,tb/rfdts/rogue.c)
	$(call say,LINK,$@)
	$(Q)$(CC) -o $@ $^ $(RFDTS_LDLIBS)

PYTESTS    += $(wildcard tb/rfdts/test_*.py)
TEST_NEEDS += $(patsubst %,$(BUILD)/rfdts/%,rings probe rogue) $(BUILD)/bin/rfdts-example

.PHONY: bench-rfdts
bench-rfdts: $(call simulation_files,card) $(HCA_SIM_FILES) $(call board_simulation_files,ecpix5) \
             | $(call tools,test) $(call tools,bench)
	@mkdir -p $(BUILD)/reports
	$(Q)$(HCA_SIM) -- rfdts bench --csv $(BUILD)/reports/rfdts.csv --plot $(BUILD)/reports/rfdts.svg
	$(Q)$(PYTHON) -m tb.rfdts.board

bench-plots: docs-rfdts-plot
.PHONY: docs-rfdts-plot
docs-rfdts-plot: bench-rfdts
	$(Q)cp $(BUILD)/reports/rfdts.svg docs/rfdts.svg
