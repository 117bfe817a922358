#include "tb/sim/bench.h"

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <fstream>
#include <iomanip>
#include <sstream>

#include "hca_regs.h"
#include "tb/models/firmware_image.h"
#include "tb/models/mac_pins.h"
#include "tb/models/pcap_file.h"
#include "tb/sim/adapter.h"
#include "tb/sim/installation.h"
#include "tb/sim/serial_model.h"
#include "tb/sim/subnet.h"
#include "tb/sim/subnet_manager.h"

// SystemC's library refers to this, though only its own main() calls it.
extern "C" int sc_main(int /*argc*/, char* /*argv*/[]) { return 1; }

namespace tb {
namespace {

constexpr unsigned kReferenceDataBytes = 64;
constexpr double kReferenceGigabits = 100;

// Gives each part of the bench a stream of its own, unrelated to those of nearby seeds.
uint64_t derive_seed(uint64_t seed, uint32_t part, uint32_t node = 0) {
  std::seed_seq words{static_cast<uint32_t>(seed), static_cast<uint32_t>(seed >> 32), part, node};
  return std::mt19937_64(words)();
}
enum Part : uint32_t { kStimulus, kWire, kHost, kModel };

BenchOptions checked_and_completed(BenchOptions options, const Profile& profile) {
  if (options.vfs > profile.max_vfs) {
    throw std::invalid_argument("profile " + options.profile + " has " +
                                std::to_string(profile.max_vfs) + " VFs, not " +
                                std::to_string(options.vfs));
  }
  const bool has_infiniband = !options.nodes_on(LinkType::kInfiniband).empty();
  if (has_infiniband && profile.sizes.at("DataVls") == 0) {
    throw std::invalid_argument("profile " + options.profile + " has no InfiniBand link");
  }
  if (options.subnet.lanes != 0 && (profile.data_bytes != kReferenceDataBytes ||
                                    (options.subnet.lanes != 1 && options.subnet.lanes != 4))) {
    throw std::invalid_argument("ib.lanes takes 0, or on a 512-bit profile 1 or 4");
  }
  if (options.has_guest && profile.has_axi) {
    throw std::invalid_argument("a guest needs PCIe, and profile " + options.profile + " has AXI");
  }
  if (!options.board.empty()) {
    if (profile.has_axi || profile.data_bytes != sizeof(uint64_t)) {
      throw std::invalid_argument("a board has a 64-bit PCIe profile, not " + options.profile);
    }
    if (options.pcie.max_payload > kSerialMaxPayload) {
      throw std::invalid_argument("a serial port carries an MPS of at most " +
                                  std::to_string(kSerialMaxPayload));
    }
    options.nodes = 1;
    options.cycle_ns = kSerialCycleNs;
    options.patience_cycles = UINT64_MAX;  // It never reports that it is idle.
  }
  if (options.firmware.empty()) options.firmware = default_firmware(options.profile);
  if (options.gigabits == 0) {
    options.gigabits = kReferenceGigabits * profile.data_bytes / kReferenceDataBytes;
  }
  options.pcie.data_bytes = options.axi.data_bytes = options.wire.data_bytes = profile.data_bytes;
  options.wire.nodes = options.nodes;
  options.wire.cycle_ns = static_cast<double>(options.cycle_ns);
  options.wire.gigabits = options.gigabits;
  options.wire.loss = options.loss;
  options.wire.seed = derive_seed(options.seed, kWire);
  return options;
}

FabricConfig wire_of(const BenchOptions& options, LinkType type) {
  FabricConfig wire = options.wire;
  wire.link = type;
  for (unsigned node = 0; node < options.nodes; node++) {
    if (options.link(node) != type) wire.absent |= 1U << node;
  }
  if (type == LinkType::kInfiniband && options.subnet.lanes != 0) {
    wire.gigabits = 8 * options.subnet.lanes / wire.cycle_ns;  // A symbol in each cycle.
  }
  return wire;
}

[[noreturn]] void file_error(const std::string& action, const std::string& path) {
  throw std::runtime_error("cannot " + action + " " + path + ": " + std::strerror(errno));
}

// SystemC elaborates once in each simulation context, so every bench brings its own.
class SimulationContext {
 public:
  SimulationContext() {
    if (in_use) throw std::logic_error("a process can run only one Bench at a time");
    in_use = true;
    sc_core::sc_curr_simcontext = sc_core::sc_default_global_context = new sc_core::sc_simcontext;
  }
  ~SimulationContext() {
    delete sc_core::sc_curr_simcontext;
    sc_core::sc_curr_simcontext = sc_core::sc_default_global_context = nullptr;
    in_use = false;
  }
  SimulationContext(const SimulationContext&) = delete;
  SimulationContext& operator=(const SimulationContext&) = delete;

 private:
  static inline bool in_use = false;
};

// An adapter between the models of its two links.
struct Slot {
  Slot(Bench& bench, Node& node, std::unique_ptr<Model> model)
      : adapter(node.name().c_str(), std::move(model), bench.options().cycle_ns),
        host((node.name() + "_host").c_str(),
             [&](HostPins& pins) { node.host.step(pins, bench.now_ns()); }),
        wire((node.name() + "_wire").c_str(),
             [&](MacPins& pins) {
               if (bench.options().link(node.number()) == LinkType::kInfiniband) {
                 return bench.subnet().exchange(node.number(), pins, bench.cycle());
               }
               exchange_mac_pins(pins, bench.fabric(LinkType::kRoce), node.number(), bench.cycle());
             }),
        board((node.name() + "_board").c_str(),
              [&](BoardPins& pins) { node.board.step(pins, bench.now_ns()); }) {
    adapter.board.bind(board.socket);
    adapter.host.bind(host.socket);
    adapter.mac.bind(wire.socket);
  }

  Adapter adapter;
  PinTarget<HostPins> host;
  PinTarget<MacPins> wire;
  PinTarget<BoardPins> board;
};

}  // namespace

struct Bench::Kernel {
  SimulationContext context;
  uint64_t units_per_ns = sc_core::sc_time(1, sc_core::SC_NS).value();
  std::deque<Slot> slots;
  std::optional<PcapWriter> pcap;
  std::ofstream trace;

  [[nodiscard]] sc_core::sc_time time_until(uint64_t ns) const {
    const uint64_t now = sc_core::sc_time_stamp().value();
    return sc_core::sc_time::from_value(std::max(ns * units_per_ns, now) - now);
  }
};

unsigned profile_size(const std::string& name) {
  static const Profile& profile = load_profile(BenchOptions::default_profile, false);
  const auto found = profile.sizes.find(name);
  if (found == profile.sizes.end()) throw std::invalid_argument("the profile has no " + name);
  return found->second;
}

Waiting::Waiting(Bench& bench, const std::string& what) : bench_(bench) {
  if (bench.waits_.empty()) bench.fruitless_cycles_ = 0;
  bench.waits_.push_back(what);
}

Bench::Bench(const BenchOptions& options)
    : profile_(load_profile(options.profile, !options.wave.empty())),
      options_(checked_and_completed(options, profile_)),
      ethernet_(wire_of(options_, LinkType::kRoce)),
      infiniband_(wire_of(options_, LinkType::kInfiniband)),
      kernel_(std::make_unique<Kernel>()),
      random_(derive_seed(options_.seed, kStimulus)) {
  for (unsigned number = 0; number < options_.nodes; number++) {
    const uint64_t seed = derive_seed(options_.seed, kHost, number);
    nodes_.push_back(std::make_unique<Node>(*this, number, seed));
    nodes_.back()->host.on_progress = [this] { fruitless_cycles_ = 0; };
  }
  if (const auto members = options_.nodes_on(LinkType::kInfiniband); !members.empty()) {
    subnet_ = std::make_unique<ib::Subnet>(infiniband_, members, options_.subnet);
  }
  if (!options_.pcap.empty()) {
    PcapWriter& pcap = kernel_->pcap.emplace(options_.pcap, /*erf=*/subnet_ != nullptr);
    for (const LinkType type : {LinkType::kRoce, LinkType::kInfiniband}) {
      fabric(type).observe([&pcap, type](unsigned, const Frame& frame, uint64_t ns) {
        pcap.write(frame, ns, type == LinkType::kInfiniband);
      });
    }
  }
  if (!options_.trace.empty()) open_trace();
  boot();
  if (subnet_ && options_.subnet.managed && options_.enumerate) ib::bring_up(*this);
}

ib::Subnet& Bench::subnet() {
  if (!subnet_) throw std::logic_error("no node is on InfiniBand");
  return *subnet_;
}

Bench::~Bench() = default;

void Bench::boot() {
  const std::vector<uint8_t> image =
      read_firmware(options_.firmware, options_.profile, profile_.firmware_bytes);
  for (const auto& node : nodes_) {
    node->board.preloaded = !options_.cold_boot;
    install_image(node->board.flash, image);
  }
  if (!options_.flash.empty()) node(0).board.flash.keep_in(options_.flash);
  if (!options_.console.empty()) node(0).board.connect_console(options_.console);
  if (!options_.wave.empty() && !std::ofstream(options_.wave)) file_error("write", options_.wave);

  ModelConfig config;
  config.nodes = options_.nodes;
  config.seed = derive_seed(options_.seed, kModel);
  config.cycle_ns = options_.cycle_ns;
  if (!options_.cold_boot) config.firmware = options_.firmware;
  config.wave = options_.wave;
  std::vector<std::unique_ptr<Model>> models;
  if (options_.board.empty()) {
    models = profile_.make_models(config);
  } else {
    models.push_back(connect_serial_model(options_.board));
  }
  for (const auto& node : nodes_) {
    kernel_->slots.emplace_back(*this, *node, std::move(models[node->number()]));
  }
  sc_core::sc_get_curr_simcontext()->initialize(/*no_crunch=*/true);

  if (!options_.enumerate) return;
  for (const auto& node : nodes_) {
    if (options_.has_guest && node->number() == 0) continue;
    const Waiting waiting(*this, node->name() + " to boot and enumerate");
    node->pci = node->host.discover();
    if (options_.vfs > 0) node->host.enable_vfs(node->pci, options_.vfs);
  }
}

void Bench::restart(unsigned number, uint32_t request) {
  Node& target = node(number);
  const Waiting waiting(*this, target.name() + " to restart");
  const uint64_t page = target.pci.pf.bars[0].address;
  target.host.mmio_write(page + HCA_FUNCTION_RESTART_OFFSET, &request, sizeof request);
  for (const uint64_t end = now_ns() + 5 * kSecond;
       target.host.read_dword(page + HCA_FUNCTION_FIRMWARE_OFFSET) == 0; run_for(kMillisecond)) {
    if (now_ns() > end) give_up("its firmware is not ready after 5 s");
  }
  target.host.start_again();
  target.pci = target.host.discover();
  target.host.enable_vfs(target.pci, std::min(options_.vfs, target.pci.total_vfs));
}

void Bench::open_trace() {
  kernel_->trace.open(options_.trace);
  if (!kernel_->trace) file_error("write", options_.trace);
  for (const auto& node : nodes_) {
    node->host.on_trace = [this, name = node->name()](uint64_t ns, bool from_device,
                                                      const std::string& text) {
      kernel_->trace << std::setw(12) << ns << " ns  " << name
                     << (from_device ? " -> host  " : " <- host  ") << text << '\n';
    };
  }
}

void Bench::flush() {
  if (kernel_->pcap) kernel_->pcap->flush();
  if (kernel_->trace.is_open() && !kernel_->trace.flush()) file_error("write", options_.trace);
}

unsigned Bench::firmware_bytes() const { return profile_.firmware_bytes; }

uint64_t Bench::clocked_cycles(unsigned node) const {
  return kernel_->slots.at(node).adapter.clocked_cycles();
}

Stall Bench::stall(unsigned node) const { return kernel_->slots.at(node).adapter.stall(); }

bool Bench::quiet() const {
  if (subnet_ && (!infiniband_.quiet() || subnet_->busy())) return false;
  return ethernet_.quiet() && std::all_of(nodes_.begin(), nodes_.end(), [this](const auto& node) {
           return node->host.quiet() && kernel_->slots[node->number()].adapter.idle();
         });
}

// The link models are passive and software may have given them work, so each is asked afresh.
std::optional<uint64_t> Bench::next_cycle() {
  uint64_t next = std::min(ethernet_.next_event().value_or(Adapter::kNever), background_cycle_);
  if (subnet_) {
    next = std::min(
        {next, infiniband_.next_event().value_or(next), subnet_->next_event().value_or(next)});
  }
  for (const auto& node : nodes_) {
    Slot& slot = kernel_->slots[node->number()];
    if (slot.adapter.next_cycle() > cycle_) {
      if (const auto ns = node->host.next_event_ns()) {
        slot.host.request_cycle(kernel_->time_until(*ns));
      }
      if (node->board.debug_access_waits()) slot.board.request_cycle(sc_core::SC_ZERO_TIME);
      const LinkType link = options_.link(node->number());
      if (link == LinkType::kInfiniband && subnet_->has_news(node->number())) {
        slot.wire.request_cycle(sc_core::SC_ZERO_TIME);
      }
      if (const auto cycle = fabric(link).next_event(node->number())) {
        slot.wire.request_cycle(kernel_->time_until(*cycle * options_.cycle_ns));
      }
    }
    next = std::min(next, slot.adapter.next_cycle());
  }
  if (next == Adapter::kNever) return std::nullopt;
  return std::max(next, cycle_);
}

void Bench::step(uint64_t end_cycle) {
  check_ports();
  run_to(next_cycle().value_or(end_cycle), end_cycle);
}

void Bench::run_to(uint64_t next, uint64_t end_cycle) {
  const bool acts = next < end_cycle;
  const uint64_t end = acts ? next + 1 : end_cycle;
  if (end <= cycle_) return;

  cycle_ = end - 1;
  if (acts) ethernet_.advance(cycle_);
  if (acts && subnet_) {
    infiniband_.advance(cycle_);
    subnet_->advance(cycle_);
  }
  sc_core::sc_start(kernel_->time_until(end * options_.cycle_ns));
  cycle_ = end;
  check_ports();
  if (background_) run_background();

  if (waits_.empty() && quiet()) fruitless_cycles_ = 0;
  if (acts && ++fruitless_cycles_ > options_.patience_cycles) {
    fruitless_cycles_ = 0;
    give_up(std::to_string(options_.patience_cycles) +
            " busy cycles brought the hosts nothing (patience.cycles)");
  }
}

void Bench::set_background(Background background) {
  background_ = std::move(background);
  background_cycle_ = Adapter::kNever;
  if (background_) run_background();
}

void Bench::run_background() {
  const std::optional<uint64_t> ns = background_();
  background_cycle_ = ns ? *ns / options_.cycle_ns : Adapter::kNever;
}

void Bench::check_ports() {
  for (const auto& node : nodes_) {
    const std::exception_ptr& failure = kernel_->slots[node->number()].adapter.failure();
    if (failure) std::rethrow_exception(failure);
    const std::string* violation = options_.strict_host ? node->host.violation() : nullptr;
    if (violation != nullptr) {
      throw std::runtime_error(node->name() + " broke a rule of " + node->host.name() + ": " +
                               *violation);
    }
  }
}

void Bench::run_for(uint64_t ns) {
  const Waiting waiting(*this, "time to pass");
  const uint64_t end = cycle_ + (ns + options_.cycle_ns - 1) / options_.cycle_ns;
  while (cycle_ < end) step(end);
}

void Bench::run_until(const std::string& what, const std::function<bool()>& done,
                      uint64_t limit_ns) {
  const Waiting waiting(*this, what);
  const uint64_t end = cycle_ + limit_ns / options_.cycle_ns;
  for (bool first = true; !done(); first = false) {
    if (first) check_ports();
    const std::optional<uint64_t> next = next_cycle();
    if (!next) give_up("nothing is left that could happen");
    if (cycle_ >= end) give_up("it did not come within " + std::to_string(limit_ns) + " ns");
    run_to(*next, end);
  }
}

void Bench::run_until_quiet() {
  run_until("the adapters to fall idle", [this] { return quiet(); });
}

void Bench::give_up(const std::string& why) const {
  std::ostringstream text;
  text << "no progress at " << now_ns() << " ns, waiting for "
       << (waits_.empty() ? "the adapters to fall idle" : waits_.front()) << ": " << why;
  for (const auto& node : nodes_) {
    const Adapter& adapter = kernel_->slots[node->number()].adapter;
    text << "\n  " << node->name() << " is " << (adapter.idle() ? "idle" : "busy");
    if (adapter.idle() && adapter.next_cycle() != Adapter::kNever) {
      text << " until " << adapter.next_cycle() * options_.cycle_ns << " ns";
    }
    if (!node->host.quiet()) text << "; " << node->host.name() << ": " << node->host.outstanding();
    if (node->memory.fault_count() > 0) text << "; " << node->memory.faults().front().text();
  }
  text << "\n  the wire has lost " << ethernet_.statistics().lost + infiniband_.statistics().lost
       << " of " << ethernet_.statistics().frames + infiniband_.statistics().frames << " frames";
  throw Hang(text.str());
}

}  // namespace tb
