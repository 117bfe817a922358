// The Verilated adapter behind an interface that no profile changes. Each profile is one shared
// library, built from verilated_model.cpp and loaded by name.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "hca_regs.h"
#include "tb/models/axi_pins.h"
#include "tb/models/board_pins.h"

namespace tb {

// The ports of the tops in rtl/top. A narrow profile uses the first bytes of each data bus.
using DataBus = std::array<uint8_t, 64>;

struct PciePins {
  bool pcie_hot_reset_i = false;
  std::array<uint32_t, 4> pcie_rx_header_i{};
  DataBus pcie_rx_data_i{};
  bool pcie_rx_last_i = false;
  bool pcie_rx_valid_i = false;
  bool pcie_rx_ready_o = false;
  bool pcie_rx_np_ready_o = false;
  std::array<uint32_t, 4> pcie_tx_header_o{};
  DataBus pcie_tx_data_o{};
  bool pcie_tx_last_o = false;
  bool pcie_tx_valid_o = false;
  bool pcie_tx_ready_i = false;
  uint8_t pcie_tx_ph_limit_i = 0;
  uint16_t pcie_tx_pd_limit_i = 0;
  uint8_t pcie_tx_nph_limit_i = 0;
  uint8_t pcie_tx_cplh_limit_i = 0;
  uint16_t pcie_tx_cpld_limit_i = 0;
};

// A profile uses one of the two.
struct HostPins : PciePins, AxiPins {};

struct MacPins {
  DataBus mac_rx_data_i{};
  uint8_t mac_rx_bytes_i = 0;
  bool mac_rx_last_i = false;
  bool mac_rx_bad_i = false;
  bool mac_rx_valid_i = false;
  DataBus mac_tx_data_o{};
  uint8_t mac_tx_bytes_o = 0;
  bool mac_tx_last_o = false;
  bool mac_tx_valid_o = false;
  bool mac_tx_ready_i = false;
  hca_ib_report ib_report_i{};
  hca_ib_control ib_control_o{/*disabled=*/1, 0, 0, 0, 0};
  bool ib_news = false;  // Not a pin: the report has changed.
};

struct Pins : HostPins, MacPins, BoardPins {
  uint64_t time_i = 0;
  bool idle_o = false;
  bool wake_valid_o = false;
  uint64_t wake_time_o = 0;

  // Whether the coming edge could change anything.
  [[nodiscard]] bool need_clock() const {
    return !idle_o || (wake_valid_o && wake_time_o <= time_i) || pcie_rx_valid_i ||
           pcie_hot_reset_i || offers_input() || mac_rx_valid_i || ib_news || debug_valid_i;
  }
};

struct ModelConfig {
  unsigned nodes = 1;
  unsigned first_node = 0;
  uint64_t seed = 1;  // Of the initial contents of every register and memory.
  uint64_t cycle_ns = 4;
  std::string firmware;  // A file to put in the embedded core's RAM, or empty.
  std::string wave;      // An FST file for all the models, or empty.
};

// What the stage that makes packets does in a cycle, or what it waits for: see stall_probe.sv.
enum class Stall : uint8_t { kMaking, kWire, kPayload, kAcks, kScheduler, kWqes, kNothing };
constexpr size_t kStallCauses = 7;

// A new model has just left reset.
class Model {
 public:
  virtual ~Model() = default;

  // One rising edge: takes the inputs and leaves the outputs that follow it. Throws
  // std::runtime_error if an assertion of the RTL fails.
  virtual void clock(Pins& pins) = 0;
  [[nodiscard]] virtual Stall stall() const { return Stall::kNothing; }  // In the last cycle.
};

struct Profile {
  unsigned data_bytes;
  unsigned max_vfs;
  unsigned firmware_bytes;
  bool has_axi;
  std::map<std::string, unsigned> sizes;  // All that its file gives, by their names there.
  std::vector<std::unique_ptr<Model>> (*make_models)(const ModelConfig& config);  // One a node.
};

}  // namespace tb

extern "C" __attribute__((visibility("default"))) const tb::Profile hca_profile;
