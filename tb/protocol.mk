# $(call protocol_test,PROGRAM,SOURCES): a GoogleTest program around C code that parses packets,
# which is always built with ASan and UBSan.
PROTOCOL_OBJ := $(BUILD)/protocol

$(PROTOCOL_OBJ)/%.c.o: %.c | $(SETUP)
	$(call say,CC,$< (sanitized))
	$(Q)ccache $(CC) -std=c11 -O1 -g1 $(ASAN_UBSAN) -I. -D_GNU_SOURCE -MMD -MP -c -o $@ $<

$(PROTOCOL_OBJ)/%.cpp.o: %.cpp | $(SETUP)
	$(call say,CXX,$<)
	$(Q)ccache $(CXX) -std=c++17 -Wall -Wextra -Werror -I. -MMD -MP -c -o $@ $<

-include $(wildcard $(PROTOCOL_OBJ)/*/*/*.d)

define protocol_test_rule
TESTS += $1
$1: $(2:%=$(PROTOCOL_OBJ)/%.o) $(call host_objects,tb/models/pcap_file.cpp tb/models/roce_frame.cpp)
	$$(call say,LINK,$$@)
	$(Q)$(CXX) $(ASAN_UBSAN) -o $$@ $$^ -lgtest -lgtest_main -pthread -lpcap -lz
endef
protocol_test = $(eval $(call protocol_test_rule,$1,$2))
