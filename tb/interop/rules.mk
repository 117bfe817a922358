# Tests of the simulator, the verbs library and the hca command, mostly by others' programs.
export HCA_BUILD := $(BUILD)

PYTESTS    += $(wildcard tb/interop/test_*.py)
TESTS      += $(BUILD)/interop/verbs $(BUILD)/interop/verbs_services
TEST_NEEDS += $(foreach p,small edge,$(call simulation_files,$p)) \
              $(BUILD)/bin/rdma-write-example

$(call system_test,bench,tb/interop/bench_test.cpp,,card soc)

$(BUILD)/interop/verbs $(BUILD)/interop/verbs_services: $(BUILD)/interop/%: \
    $(call host_objects,tb/interop/%_test.cpp tb/interop/verbs_bench.cpp)
	$(call say,LINK,$@)
	$(Q)$(CXX) -o $@ $^ -libverbs -lgtest -pthread

# Against Soft-RoCE in a guest.
AGENT_OBJECTS := $(call host_objects,$(wildcard tb/interop/agent/*.cpp))
RXE_PROVIDER   = $(shell echo /usr/lib/x86_64-linux-gnu/libibverbs/librxe-rdmav*.so) \
                 /etc/libibverbs.d/rxe.driver
INTEROP_NEEDS := $(BUILD)/interop/hca-agent $(GUEST)/soft-roce.cpio $(HCA_SIM_FILES) \
                 $(call simulation_files,card)
TEST_NEEDS    += $(INTEROP_NEEDS)

$(BUILD)/interop/agent: $(call host_objects,tb/interop/agent/window_keys.c)
$(BUILD)/interop/hca-agent: $(call host_objects,tb/interop/agent/fast_keys.c) $(DRIVER_OBJECTS)
$(BUILD)/interop/agent $(BUILD)/interop/hca-agent: $(AGENT_OBJECTS)
	$(call say,LINK,$@)
	$(Q)$(CXX) -o $@ $^ -libverbs -pthread

# rxe asks for crc32 only when it runs, and libibverbs loads its provider only then.
$(GUEST)/soft-roce.cpio: $(GUEST_TOOLS) $(BUILD)/interop/agent $(BUILD)/bin/hca-window $(RFDTS)
	$(call initramfs,--modules crc32_generic rdma_rxe rdma_ucm 8021q --files $(RXE_PROVIDER) \
	  --programs ip rdma rping ibv_rc_pingpong ib_write_bw socat \
	  $(BUILD)/interop/agent $(BUILD)/bin/hca-window $(RFDTS))

.PHONY: test-interop
test-interop: $(INTEROP_NEEDS) $(call board_simulation_files,ecpix5) linux-test-files \
              | $(call tools,test)
	$(Q)$(PYTHON) -m scripts.run_tests --long --only='$(ONLY)' \
	  --pytest tb/interop/test_soft_roce.py tb/rfdts/test_linux.py $(wildcard tb/linux/test_*.py)
