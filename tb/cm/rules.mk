# Connection management: the protocol under ASan and UBSan, its port on the RTL, and rdma_cm as
# programs meet it under hca-sim.
CM_TEST_FLAGS := -O1 -g1 -fsanitize=address,undefined -fno-sanitize-recover=all -I. -MMD -MP

$(BUILD)/cm/%.c.o: %.c | $(SETUP)
	$(call say,CC,$< (sanitized))
	$(Q)ccache $(CC) -std=c11 $(CM_TEST_FLAGS) -c -o $@ $<

$(BUILD)/cm/%.cpp.o: %.cpp | $(SETUP)
	$(call say,CXX,$<)
	$(Q)ccache $(CXX) -std=c++17 -Wall -Wextra -Werror -I. -MMD -MP -c -o $@ $<

-include $(wildcard $(BUILD)/cm/*/*/*.d)

$(BUILD)/cm/protocol: $(patsubst %,$(BUILD)/cm/%.o,$(filter-out %/cm_port.c,$(CM_SOURCES)) \
                        tb/cm/wire.cpp tb/cm/protocol_test.cpp tb/cm/linux_test.cpp) \
                      $(call host_objects,tb/models/pcap_file.cpp tb/models/roce_frame.cpp)
	$(call say,LINK,$@)
	$(Q)$(CXX) -fsanitize=address,undefined -o $@ $^ -lgtest -lgtest_main -pthread -lpcap -lz

$(BUILD)/cm/rdmacm: $(BUILD)/cm/tb/cm/rdmacm_test.cpp.o
	$(call say,LINK,$@)
	$(Q)$(CXX) -o $@ $^ -lrdmacm -libverbs -lgtest -pthread

$(call system_test,cm_port,tb/cm/port_test.cpp,small)
$(SYSTEM)/bin/cm_port: $(CM_OBJECTS)

TESTS   += $(BUILD)/cm/protocol $(BUILD)/cm/rdmacm
PYTESTS += $(wildcard tb/cm/test_*.py)
