// A root port, its link and the path to host memory, stepped once a clock cycle (pcie_pins.h).
// Times are nanoseconds. Callbacks run inside a step; they may start requests but must not block.
#pragma once

#include <array>
#include <bitset>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <random>
#include <string>
#include <vector>

#include "tb/models/host_memory.h"
#include "tb/models/tlp.h"

namespace tb {

// The defaults are the reference bench.
struct RootComplexConfig {
  unsigned data_bytes = 64;  // Width of the adapter's datapath.
  uint64_t link_delay_ns = 200;
  uint64_t memory_latency_ns = 100;
  unsigned max_payload = 256;  // These three are what enumeration programs and the checks expect.
  unsigned max_read_request = 512;
  unsigned tags = 256;  // 32, or 256 with Extended Tag.

  // Up to 127 headers and 2,047 data units of 16 bytes. One returns a round trip after its use.
  unsigned posted_headers = 127;
  unsigned posted_data = 2047;
  unsigned non_posted_headers = 127;
  unsigned completion_headers = 8;
  unsigned completion_data = 64;

  double stall_chance = 0;  // Of each cycle, in each direction.
  double split_chance = 0;  // Of a completion ending at each 64-byte boundary that it meets.
  uint64_t reorder_ns = 0;  // Each completion is late by up to this, so tags overtake each other.
  uint64_t seed = 1;
};

// What the device presents to the link in one cycle, and what the link presents to it.
struct DeviceSignals {
  bool rx_ready = false;
  bool rx_non_posted_ready = false;
  bool tx_valid = false;
  bool tx_last = false;
  TlpHeader tx_header{};
  const uint8_t* tx_data = nullptr;
};

struct LinkSignals {
  bool hot_reset = false;
  bool rx_valid = false;
  bool rx_last = false;
  TlpHeader rx_header{};
  std::array<uint8_t, 64> rx_data{};
  bool tx_ready = false;
  std::array<uint8_t, 3> header_limits{};  // By FlowClass.
  std::array<uint16_t, 3> data_limits{};
};

class RootComplex {
 public:
  static constexpr uint8_t kSecondaryBus = 1;          // The PF is 01:00.0.
  static constexpr uint64_t kMsiAddress = 0xfee00000;  // Writes to this megabyte are interrupts.
  static constexpr size_t kWriteCombineBytes = 64;
  static constexpr size_t kViolationsKept = 64;

  struct Reply {
    CompletionStatus status = CompletionStatus::kSuccess;
    std::vector<uint8_t> data;  // The bytes asked for.
    PciId completer = 0;
    uint64_t sent_ns = 0;      // When the device took the request,
    uint64_t answered_ns = 0;  // and when the end of its answer left the device.
    uint32_t dword() const;    // All ones unless it succeeded.
  };
  using Done = std::function<void(const Reply&)>;

  // Throws std::invalid_argument, naming the setting, for one that PCIe does not allow.
  RootComplex(const RootComplexConfig& config, HostMemory& memory);
  const RootComplexConfig& config() const { return config_; }

  // Requests of the host's processor. They leave at the next step, in order but that a write may
  // pass a read. Config requests beyond the secondary bus go out as Type 1.
  void config_read(PciId id, unsigned offset, Done done);
  void config_write(PciId id, unsigned offset, uint32_t value, uint8_t byte_enables, Done done);
  void mmio_read(uint64_t address, size_t size, Done done);
  void mmio_write(uint64_t address, const void* data, size_t size);  // A TLP per 64-byte line.
  void send(Tlp tlp, Done done = {});  // Any TLP. A non-posted one with `done` is given a tag.
  void hot_reset();
  void forget_read(const Tlp& read) { tags_busy_.reset(read.tag); }  // It will get no completion.

  // An MSI, delivered after every write that the device sent before it.
  std::function<void(PciId requester, uint32_t data)> on_interrupt;
  std::function<void(uint64_t address, uint32_t data)> on_msi;  // The same, for a processor.
  std::function<void(const Tlp&)> on_message;
  // Each TLP as it crosses the device's port.
  std::function<void(uint64_t now, bool from_device, const Tlp&)> on_trace;
  // Takes over the completions made for a read: the callee passes what it likes to send().
  std::function<void(const Tlp& read, std::vector<Tlp> completions)> on_read;

  // One cycle, before its rising edge. `now` never decreases.
  const LinkSignals& step(uint64_t now, const DeviceSignals& device);

  // Nothing is in flight and no request awaits an answer.
  bool quiet() const;
  // When step() next has work, even if the device is idle. A time in the past means at once.
  std::optional<uint64_t> next_event_ns() const;
  std::string outstanding() const;  // For a message about a hang. Empty when quiet.

  // The device's departures from PCIe's rules: the first kViolationsKept.
  const std::vector<std::string>& violations() const { return violations_; }

 private:
  struct Timed {
    uint64_t due = 0;
    Tlp tlp;
  };
  struct Waiting {
    Tlp request;
    Done done;
    Reply reply;
    size_t remaining = 0;
  };
  struct Credit {
    uint64_t due;
    FlowClass flow;
    unsigned data;
  };

  void launch(uint64_t now);
  void drive(uint64_t now, const DeviceSignals& device);
  bool choose_next(uint64_t now, bool non_posted_ready);
  void delivered(uint64_t now, const Tlp& tlp);
  void collect(uint64_t now, const DeviceSignals& device);
  void check_request(const Tlp& tlp);
  void arrive(uint64_t now, const Tlp& tlp);
  void serve_read(uint64_t now, const Tlp& read);
  void serve_write(const Tlp& write);
  void complete(uint64_t now, const Tlp& completion);
  void snoop_config_write(const Tlp& write, bool completed);
  void violation(const Tlp& tlp, const char* rule);
  bool chance(double probability);

  RootComplexConfig config_;
  HostMemory& memory_;
  std::mt19937_64 random_;
  LinkSignals link_;

  std::deque<Waiting> unsent_;
  std::map<uint16_t, Waiting> waiting_;  // By tag.
  uint16_t next_tag_ = 0;
  uint64_t last_due_ = 0;
  std::deque<Timed> posted_, non_posted_;
  std::multimap<uint64_t, Tlp> completions_;  // By time of arrival at the device.
  std::optional<Tlp> sending_;
  size_t sent_bytes_ = 0;
  bool beat_held_ = false;
  unsigned hot_reset_cycles_ = 0;

  std::optional<Tlp> receiving_;
  std::deque<Timed> upstream_;
  std::deque<Credit> returning_;
  std::array<int, 3> headers_left_{}, data_left_{};
  std::bitset<1024> tags_busy_;
  std::bitset<65536> bus_masters_;
  std::vector<std::string> violations_;
};

}  // namespace tb
