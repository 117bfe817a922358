# hca-ipoib: its formats under ASan and UBSan, and itself under hca-sim.
$(call protocol_test,$(BUILD)/ipoib/wire,sw/ipoib/wire.c sw/cm/cm_mad.c tb/ipoib/wire_test.cpp)

PYTESTS    += tb/ipoib/test_ipoib.py
TEST_NEEDS += $(call simulation_files,soc)
