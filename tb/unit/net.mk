NET_MODELS := $(addprefix tb/models/,ethernet_switch.cpp fabric.cpp fault_rule.cpp faults.cpp \
                                    numbers.cpp pcap_file.cpp roce_frame.cpp)

# Only on a narrow datapath do the optional headers span many beats.
NET_NARROW := small+GroupMembers.16+HasAtomics.1+HasFastKeys.1+HasIpv6.1+HasVlan.1

NET_TESTS := $(wildcard tb/unit/net_*.cpp) $(NET_MODELS)
$(call unit_test,net_port,net_port,$(NET_TESTS),card)
$(call unit_test,net_port,net_port,$(NET_TESTS),small $(NET_NARROW),,LONG_TESTS)

$(call model_test,fabric,tb/unit/fabric_test.cpp tb/unit/faults_test.cpp tb/models/wire_socket.cpp \
  $(NET_MODELS))
