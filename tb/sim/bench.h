// The system bench: adapters, each with its host, on a fabric for each type of link. Calls block
// while simulated time passes, and a run repeats exactly from its options. A process may make any
// number of benches, one at a time. tb/sim/rdma.h has the driver's side.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <random>
#include <stdexcept>
#include <string>
#include <vector>

#include "tb/models/board.h"
#include "tb/models/enumeration.h"
#include "tb/models/fabric.h"
#include "tb/models/host_memory.h"
#include "tb/sim/model.h"
#include "tb/sim/node.h"
#include "tb/sim/options.h"

namespace tb {

constexpr uint64_t kMicrosecond = 1000;
constexpr uint64_t kMillisecond = 1000 * kMicrosecond;
constexpr uint64_t kSecond = 1000 * kMillisecond;

// A wait that cannot end. The message says what it was for and what each node was doing.
class Hang : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

namespace ib {
class Subnet;
}

// A size of the profile that benches run by default, by its name in the profile's file.
unsigned profile_size(const std::string& name);

class Bench {
 public:
  // Boots and enumerates the adapters and enables their VFs. Throws std::invalid_argument for a
  // wrong option.
  explicit Bench(const BenchOptions& options = {});
  ~Bench();
  Bench(const Bench&) = delete;
  Bench& operator=(const Bench&) = delete;

  [[nodiscard]] const BenchOptions& options() const { return options_; }  // With blanks filled in.
  [[nodiscard]] unsigned firmware_bytes() const;
  [[nodiscard]] bool on_axi() const { return profile_.has_axi; }
  Node& node(unsigned number) { return *nodes_.at(number); }
  Fabric& fabric(LinkType type) { return type == LinkType::kRoce ? ethernet_ : infiniband_; }
  Fabric& fabric() { return fabric(options_.link(0)); }
  ib::Subnet& subnet();  // Throws std::logic_error if no node is on InfiniBand.
  std::mt19937_64& random() { return random_; }  // For stimulus; the models have their own.

  [[nodiscard]] uint64_t cycle() const { return cycle_; }
  [[nodiscard]] uint64_t now_ns() const { return cycle_ * options_.cycle_ns; }
  [[nodiscard]] uint64_t clocked_cycles(unsigned node) const;  // Those that were not skipped.
  [[nodiscard]] Stall stall(unsigned node) const;

  // All that let time pass throw std::runtime_error if the RTL fails an assertion or breaks the
  // rules of a port, and the bench is then of no more use. They throw Hang if the adapters stay
  // busy for options().patience_cycles without writing to host memory.
  void run_for(uint64_t ns);
  // Asks `done` before every cycle in which anything happens. Also throws Hang if nothing is left
  // that could happen, or after `limit_ns`. `what` completes "waiting for".
  void run_until(const std::string& what, const std::function<bool()>& done,
                 uint64_t limit_ns = 60 * kSecond);
  void run_until_quiet();

  // Software that runs after every step, and must not block. It gives the time at which it has to
  // run even if nothing happens.
  using Background = std::function<std::optional<uint64_t>()>;
  void set_background(Background background);

  // Restarts a node's firmware by its PF's register, resets the link and enumerates again, with as
  // many of the options' VFs as it then has. Whatever was open on the node is void.
  void restart(unsigned node, uint32_t request);

  // Nothing is in flight and every adapter is idle, though a timer may be set.
  [[nodiscard]] bool quiet() const;
  // The next cycle in which anything happens, unless software acts first.
  [[nodiscard]] std::optional<uint64_t> next_cycle();
  // Runs that cycle, or only lets time pass if it is not before `end_cycle`.
  void step(uint64_t end_cycle);
  // Throws a Hang that names the outermost wait in progress.
  [[noreturn]] void give_up(const std::string& why) const;

  // Writes out the files of the options; throws if it cannot. The destructor cannot report that.
  void flush();

 private:
  struct Kernel;

  void boot();
  void open_trace();
  void run_to(uint64_t next, uint64_t end_cycle);  // As step(), once the next cycle is known.
  void check_ports();
  void run_background();

  const Profile& profile_;
  BenchOptions options_;
  Fabric ethernet_, infiniband_;
  std::unique_ptr<ib::Subnet> subnet_;
  std::vector<std::unique_ptr<Node>> nodes_;
  std::unique_ptr<Kernel> kernel_;
  std::mt19937_64 random_;
  Background background_;
  uint64_t background_cycle_ = UINT64_MAX;
  uint64_t cycle_ = 0;
  uint64_t fruitless_cycles_ = 0;
  std::vector<std::string> waits_;  // What the calls in progress wait for, outermost first.

  friend class Waiting;
};

// Names, while it lives, what the caller is waiting for, should the bench hang meanwhile.
class Waiting {
 public:
  Waiting(Bench& bench, const std::string& what);
  ~Waiting() { bench_.waits_.pop_back(); }
  Waiting(const Waiting&) = delete;
  Waiting& operator=(const Waiting&) = delete;

 private:
  Bench& bench_;
};

}  // namespace tb
