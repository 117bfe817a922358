# hca-ipoib: its formats under ASan and UBSan, by the rules of tb/cm, and itself under hca-sim.
$(BUILD)/ipoib/wire: $(patsubst %,$(BUILD)/cm/%.o,sw/ipoib/wire.c sw/cm/cm_mad.c \
                       tb/ipoib/wire_test.cpp) \
                     $(call host_objects,tb/models/pcap_file.cpp tb/models/roce_frame.cpp)
	$(call say,LINK,$@)
	$(Q)$(CXX) -fsanitize=address,undefined -o $@ $^ -lgtest -lgtest_main -pthread -lpcap -lz

$(BUILD)/cm/sw/ipoib/wire.c.o: CM_TEST_FLAGS += -D_GNU_SOURCE

TESTS      += $(BUILD)/ipoib/wire
PYTESTS    += tb/ipoib/test_ipoib.py
TEST_NEEDS += $(call simulation_files,soc)
