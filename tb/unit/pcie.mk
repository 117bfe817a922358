# The PCIe attachment: on both profiles, and with each other choice of storage for the VFs.
PCIE_MODELS   := $(addprefix tb/models/,tlp.cpp host_memory.cpp root_complex.cpp pci_bus.cpp \
                                        enumeration.cpp)
PCIE_BENCH    := tb/unit/pcie_bench.cpp firmware/vf_registers.c $(PCIE_MODELS)
PCIE_TESTS    := $(wildcard tb/unit/pcie_*_test.cpp) $(PCIE_BENCH)
PCIE_STORAGES := small+VfStorage.1 small+VfStorage.2 small+VfStorage.3 small+VfMemoryWait.9

$(call unit_test,pcie,pcie_dut,$(PCIE_TESTS),card,tb/unit/pcie_dut.sv)
$(call unit_test,pcie,pcie_dut,$(PCIE_TESTS),small $(PCIE_STORAGES),tb/unit/pcie_dut.sv,LONG_TESTS)

# Config space with the most VFs that it is meant for.
$(call unit_test,pcie,pcie_dut,tb/unit/pcie_config_test.cpp $(PCIE_BENCH),small+NumVfs.16384,\
  tb/unit/pcie_dut.sv,LONG_TESTS)

$(call model_test,root_complex,tb/unit/root_complex_test.cpp $(PCIE_MODELS))
