// Compiled once for each profile, and once more for its variant that can write waveforms.
#include <cstring>
#include <limits>
#include <stdexcept>

#include "Vhca.h"
#include "Vhca___024root.h"
#include "profile.h"
#include "tb/sim/model.h"
#include "verilated.h"
#include "verilated_syms.h"
#if VM_TRACE
#include "verilated_fst_c.h"
#endif

namespace tb {
namespace {

constexpr unsigned kResetCycles = 8;
constexpr uint64_t kPicosecondsPerNs = 1000;

// What the models of one bench share. They are all clocked in one cycle before any is in the next.
struct Shared {
  VerilatedContext context;
  uint64_t cycle_ns = 0;
  uint64_t seed = 0;
#if VM_TRACE
  VerilatedFstC wave;
  std::vector<Vhca*> risen;  // Clocked at `risen_ns` and not yet in the waveform.
  uint64_t risen_ns = 0;
#endif
};

#if VM_TRACE
// One dump holds every model, so a cycle is written once it is known to be over.
void dump_cycle(Shared& shared) {
  if (shared.risen.empty()) return;
  const uint64_t edge_ps = shared.risen_ns * kPicosecondsPerNs;
  shared.wave.dump(edge_ps);
  for (Vhca* top : shared.risen) {
    top->clk_i = 0;
    top->eval();
  }
  shared.wave.dump(edge_ps + shared.cycle_ns * kPicosecondsPerNs / 2);
  shared.risen.clear();
}
#endif

class VerilatedAdapter : public Model {
 public:
  VerilatedAdapter(std::shared_ptr<Shared> shared, unsigned node)
      : shared_(std::move(shared)),
        name_("hca" + std::to_string(node)),
        top_(&shared_->context, name_.c_str()) {
    top_.node_i = node;
#if VM_TRACE
    top_.trace(&shared_->wave, std::numeric_limits<int>::max());
#endif
  }

  ~VerilatedAdapter() override {
#if VM_TRACE
    dump_cycle(*shared_);
    shared_->wave.close();
#endif
  }

  void reset() {
    drive(Pins());
    top_.rst_i = 1;
    for (unsigned cycle = 0; cycle < kResetCycles; cycle++) {
      set_clock(false);
      set_clock(true);
    }
    top_.rst_i = 0;
    set_clock(false);
  }

  void clock(Pins& pins) override {
#if VM_TRACE
    if (pins.time_i != shared_->risen_ns) dump_cycle(*shared_);
    shared_->risen_ns = pins.time_i;
    shared_->risen.push_back(&top_);
#endif
    Verilated::threadContextp(&shared_->context);  // Where a failed assertion is noted.
    shared_->context.time(pins.time_i * kPicosecondsPerNs);
    drive(pins);
    set_clock(true);
    sample(pins);
#if !VM_TRACE
    lower_clock();
#endif
    if (shared_->context.gotFinish()) {
      throw std::runtime_error(name_ + " failed an assertion at " + std::to_string(pins.time_i) +
                               " ns");
    }
  }

  [[nodiscard]] Stall stall() const override { return *stall_; }

 private:
  [[nodiscard]] const Stall* find_stall_probe() const {
    const std::string top = PROFILE_HAS_AXI != 0 ? ".hca_axi" : ".hca_pcie";
    const std::string scope = name_ + top + ".u_hca.u_datapath.u_tx.u_stall_probe";
    return static_cast<Stall*>(
        shared_->context.scopeFind(scope.c_str())->varFind("cause")->datap());
  }

  void set_clock(bool level) {
    top_.clk_i = level;
    top_.eval();
  }

  // Nothing happens on a falling edge, yet this Verilator evaluates all the logic behind the inputs
  // for one. It is enough that the model forgets the rising edge.
  void lower_clock() {
#if VERILATOR_VERSION_INTEGER == 5006000
    top_.rootp->__Vtrigrprev__TOP__clk_i = 0;
#else
    set_clock(false);
#endif
  }

  // Verilator keeps a wide port as little-endian words.
  template <typename Port, typename Bytes>
  static void copy_in(Port& port, const Bytes& bytes) {
    static_assert(sizeof port <= sizeof bytes);
    std::memcpy(static_cast<void*>(&port), &bytes, sizeof port);
  }
  template <typename Bytes, typename Port>
  static void copy_out(Bytes& bytes, const Port& port) {
    static_assert(sizeof port <= sizeof bytes);
    std::memcpy(&bytes, &port, sizeof port);
  }

  // Stands for a board's noise source, but repeats with the seed.
  [[nodiscard]] uint32_t noise(uint64_t ns) const {
    constexpr uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;
    return ((shared_->seed << 8 | top_.node_i) * kGoldenRatio ^ ns) * kGoldenRatio >> 32;
  }

  void drive(const Pins& pins) {
    top_.time_i = pins.time_i;
    top_.entropy_i = noise(pins.time_i);
#if PROFILE_HAS_AXI
    drive_axi_pins(top_, pins);
#else
    top_.pcie_hot_reset_i = pins.pcie_hot_reset_i;
    copy_in(top_.pcie_rx_header_i, pins.pcie_rx_header_i);
    copy_in(top_.pcie_rx_data_i, pins.pcie_rx_data_i);
    top_.pcie_rx_last_i = pins.pcie_rx_last_i;
    top_.pcie_rx_valid_i = pins.pcie_rx_valid_i;
    top_.pcie_tx_ready_i = pins.pcie_tx_ready_i;
    top_.pcie_tx_ph_limit_i = pins.pcie_tx_ph_limit_i;
    top_.pcie_tx_pd_limit_i = pins.pcie_tx_pd_limit_i;
    top_.pcie_tx_nph_limit_i = pins.pcie_tx_nph_limit_i;
    top_.pcie_tx_cplh_limit_i = pins.pcie_tx_cplh_limit_i;
    top_.pcie_tx_cpld_limit_i = pins.pcie_tx_cpld_limit_i;
#endif
    copy_in(top_.mac_rx_data_i, pins.mac_rx_data_i);
    top_.mac_rx_bytes_i = pins.mac_rx_bytes_i;
    top_.mac_rx_last_i = pins.mac_rx_last_i;
    top_.mac_rx_bad_i = pins.mac_rx_bad_i;
    top_.mac_rx_valid_i = pins.mac_rx_valid_i;
    top_.mac_tx_ready_i = pins.mac_tx_ready_i;
    copy_in(top_.ib_report_i, pins.ib_report_i);
    top_.preloaded_i = pins.preloaded_i;
    top_.flash_data_i = pins.flash_data_i;
    top_.console_divisor_i = pins.console_divisor_i;
    top_.debug_valid_i = pins.debug_valid_i;
    top_.debug_write_i = pins.debug_write_i;
    top_.debug_address_i = pins.debug_address_i;
    top_.debug_data_i = pins.debug_data_i;
  }

  void sample(Pins& pins) const {
    pins.idle_o = top_.idle_o;
    pins.wake_valid_o = top_.wake_valid_o;
    pins.wake_time_o = top_.wake_time_o;
#if PROFILE_HAS_AXI
    sample_axi_pins(pins, top_);
#else
    pins.pcie_rx_ready_o = top_.pcie_rx_ready_o;
    pins.pcie_rx_np_ready_o = top_.pcie_rx_np_ready_o;
    copy_out(pins.pcie_tx_header_o, top_.pcie_tx_header_o);
    copy_out(pins.pcie_tx_data_o, top_.pcie_tx_data_o);
    pins.pcie_tx_last_o = top_.pcie_tx_last_o;
    pins.pcie_tx_valid_o = top_.pcie_tx_valid_o;
#endif
    copy_out(pins.mac_tx_data_o, top_.mac_tx_data_o);
    pins.mac_tx_bytes_o = top_.mac_tx_bytes_o;
    pins.mac_tx_last_o = top_.mac_tx_last_o;
    pins.mac_tx_valid_o = top_.mac_tx_valid_o;
    copy_out(pins.ib_control_o, top_.ib_control_o);
    pins.flash_select_n_o = top_.flash_select_n_o;
    pins.flash_clock_o = top_.flash_clock_o;
    pins.flash_drive_o = top_.flash_drive_o;
    pins.flash_data_o = top_.flash_data_o;
    pins.console_o = top_.console_o;
    pins.debug_done_o = top_.debug_done_o;
    pins.debug_halted_o = top_.debug_halted_o;
    pins.debug_data_o = top_.debug_data_o;
  }

  std::shared_ptr<Shared> shared_;
  std::string name_;
  Vhca top_;
  const Stall* stall_ = find_stall_probe();
};

std::vector<std::unique_ptr<Model>> make_models(const ModelConfig& config) {
  const auto shared = std::make_shared<Shared>();
  shared->cycle_ns = config.cycle_ns;
  shared->seed = config.seed;
  VerilatedContext& context = shared->context;
  Verilated::threadContextp(&context);
  context.threads(1);
  context.fatalOnError(false);
#if VM_TRACE
  context.traceEverOn(true);
#endif
  context.randReset(2);
  context.randSeed(static_cast<int>(config.seed % std::numeric_limits<int>::max()) + 1);
  const std::string preload = "+firmware=" + config.firmware;
  const char* arguments[] = {preload.c_str()};
  context.commandArgs(config.firmware.empty() ? 0 : 1, arguments);

  context.assertOn(false);  // Until reset has replaced the random state.
  std::vector<std::unique_ptr<Model>> models;
  for (unsigned node = 0; node < config.nodes; node++) {
    auto model = std::make_unique<VerilatedAdapter>(shared, config.first_node + node);
    model->reset();
    models.push_back(std::move(model));
  }
  context.assertOn(true);
#if VM_TRACE
  shared->wave.open(config.wave.c_str());
#endif
  return models;
}

}  // namespace
}  // namespace tb

const tb::Profile hca_profile = {PROFILE_DATA_BYTES,   PROFILE_NUM_VFS, PROFILE_FIRMWARE_BYTES,
                                 PROFILE_HAS_AXI != 0, {PROFILE_SIZES}, tb::make_models};
