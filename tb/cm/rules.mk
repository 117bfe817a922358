# Connection management: the protocol under ASan and UBSan, its port on the RTL, and rdma_cm as
# programs meet it under hca-sim.
$(call protocol_test,$(BUILD)/cm/protocol,$(CM_PROTOCOL_SOURCES) tb/cm/wire.cpp \
  tb/cm/protocol_test.cpp tb/cm/linux_test.cpp)

$(BUILD)/cm/rdmacm: $(PROTOCOL_OBJ)/tb/cm/rdmacm_test.cpp.o
	$(call say,LINK,$@)
	$(Q)$(CXX) -o $@ $^ -lrdmacm -libverbs -lgtest -pthread

$(call system_test,cm_port,tb/cm/port_test.cpp,small)
$(SYSTEM)/bin/cm_port: $(CM_OBJECTS)

TESTS   += $(BUILD)/cm/rdmacm
PYTESTS += $(wildcard tb/cm/test_*.py)
