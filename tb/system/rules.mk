# Tests of whole adapters, through the driver core.
SYSTEM_SUPPORT := tb/system/two_nodes.cpp tb/system/workload.cpp tb/system/actors.cpp tb/bench/rate.cpp

# The profiles that have what a program tests, if not all do.
SYSTEM_PROFILES_address      := $(PCIE_PROFILES)
SYSTEM_PROFILES_config       := $(PCIE_PROFILES)
SYSTEM_PROFILES_atomic       := card soc
SYSTEM_PROFILES_checksum     := card soc
SYSTEM_PROFILES_raw          := card soc
SYSTEM_PROFILES_host_stack   := card soc
SYSTEM_PROFILES_fast_key     := card soc
SYSTEM_PROFILES_shared_queue := card soc
SYSTEM_PROFILES_congestion   := card soc
SYSTEM_PROFILES_sharing      := card soc
SYSTEM_PROFILES_switch       := card soc
SYSTEM_PROFILES_isolation    := card small soc
SYSTEM_PROFILES_soak         := card small soc
SYSTEM_PROFILES_rate         := card soc
SYSTEM_PROFILES_endurance    := card
SYSTEM_PROFILES_infiniband   := card-ib soc-ib

# Those of them on which `make test` runs it. `make test-all` adds the rest.
SYSTEM_QUICK_address      := card
SYSTEM_QUICK_atomic       := card
SYSTEM_QUICK_checksum     := card
SYSTEM_QUICK_config       := small
SYSTEM_QUICK_congestion   := card
SYSTEM_QUICK_fast_key     := card
SYSTEM_QUICK_host_stack   := card
SYSTEM_QUICK_infiniband   := card-ib
SYSTEM_QUICK_isolation    := card
SYSTEM_QUICK_moderation   := small
SYSTEM_QUICK_protection   := edge
SYSTEM_QUICK_queue        := soc
SYSTEM_QUICK_random       := card
SYSTEM_QUICK_rate         := card soc
SYSTEM_QUICK_raw          := soc
SYSTEM_QUICK_recovery     := small
SYSTEM_QUICK_reset        := edge small
SYSTEM_QUICK_shared_queue := card
SYSTEM_QUICK_sharing      := card
SYSTEM_QUICK_soak         := soc
SYSTEM_QUICK_state        := small
SYSTEM_QUICK_switch       := card card-ib
SYSTEM_QUICK_traffic      := edge
SYSTEM_QUICK_unreliable   := small
SYSTEM_QUICK_wire         := card

# The transport's tests run on InfiniBand too.
$(foreach t,atomic checksum fast_key isolation protection queue random recovery reset \
  shared_queue state switch traffic unreliable wire,\
  $(eval SYSTEM_PROFILES_$t := $(or $(SYSTEM_PROFILES_$t),$(PROFILES)) card-ib))

$(foreach t,$(patsubst tb/system/%_test.cpp,%,$(wildcard tb/system/*_test.cpp)),\
  $(call system_test,$t,tb/system/$t_test.cpp $(SYSTEM_SUPPORT),$(SYSTEM_PROFILES_$t),\
    $(filter-out $(SYSTEM_QUICK_$t),$(or $(SYSTEM_PROFILES_$t),$(PROFILES)))))

$(SYSTEM)/bin/infiniband: | $(LANES_MODEL)
