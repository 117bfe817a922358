// The embedded core running its firmware, among models of the host, the datapath and the port.
// Every stream stalls at random, and DMA data returns out of order.
#pragma once

#include <gtest/gtest.h>

#include <array>
#include <cstring>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <random>
#include <set>
#include <string>
#include <vector>

#include "profile.h"
#include "sw/driver/hca.h"
#include "tb/models/frame.h"
#include "tb/models/host_memory.h"

class Vdut;
class VerilatedContext;

class McuBench {
 public:
  static constexpr unsigned kNode = 2;
  static constexpr uint32_t kPfIp = 0xc6122001;  // 198.18.32.1
  static constexpr uint64_t kPfMac = 0x020000030000;
  static constexpr uint64_t kCycleNs = 4;
  static constexpr uintptr_t kHugeBase = 0x100'0000'0000;  // Of the platform's 2 MiB pages.
  static constexpr uintptr_t kHugeBytes = 0x8000'0000;

  struct Doorbell {
    uint32_t kind, queue, value;
    bool operator==(const Doorbell& other) const {
      return kind == other.kind && queue == other.queue && value == other.value;
    }
  };

  McuBench();
  ~McuBench();

  void run(uint64_t cycles);
  void run_until(const std::function<bool()>& done);  // Throws if that takes too long.
  void pass(uint64_t ns);                             // Skips time while the core sleeps.
  void settle();                                      // Until it sleeps.
  bool busy() const;
  bool firmware_ready() const;
  uint64_t cycles() const { return cycles_; }
  uint64_t now_ns() const { return now_ns_; }

  uint32_t read_register(unsigned fn, uint32_t offset);
  void write_register(unsigned fn, uint32_t offset, uint32_t value, unsigned byte_enable = 0xf);
  uint32_t read_config(unsigned fn, uint32_t offset);
  void write_config(unsigned fn, uint32_t offset, uint32_t value);
  void withdraw_config_after(unsigned fn, uint32_t offset, uint64_t cycles);
  void reset_function(unsigned fn);
  void set_events(const std::array<uint32_t, 3>& events);  // Core, net and host.
  void receive(const tb::Frame& frame);

  // The mailbox without the driver.
  void start_command(unsigned fn, hca_command command, const void* args = nullptr, size_t size = 0);
  bool command_busy(unsigned fn);
  hca_status finish_command(unsigned fn);
  uint32_t created(unsigned fn);
  std::vector<uint8_t> reply(unsigned fn, size_t bytes);

  hca_platform platform(unsigned fn);

  // The last value written to an entry of a table.
  template <class Entry>
  Entry entry(hca_table_id table, uint32_t index) {
    Entry value;
    std::memcpy(&value, tables_[{table, index}].data(), sizeof value);
    return value;
  }
  size_t valid_entries();  // Keys, owners and paths.

  tb::HostMemory memory;
  std::vector<std::string> steps;           // Control operations, and writes to word 0 of a table.
  std::map<unsigned, uint32_t> last_index;  // Of each table, the entry last written.
  std::set<uint32_t> failed_qps;
  unsigned control_cycles = 10;
  uint32_t entropy = 1;
  std::vector<tb::Frame> sent;
  std::function<void(const tb::Frame&)> on_sent;
  bool link_stalled = false;
  std::vector<Doorbell> doorbells;
  std::vector<uint8_t> pushed;
  int allocations = 0;        // That the driver holds, of every kind.
  int allocations_left = -1;  // Before one fails; negative for no limit.

 private:
  struct Function;
  struct Beat {
    uint64_t due;
    uint16_t row;
    bool error;
    std::array<uint8_t, PROFILE_DATA_BYTES> bytes;
  };

  Function& function(unsigned fn);
  bool may_allocate();
  bool chance() { return random_() % 4 != 0; }
  void tick();
  void drive();
  void sample_datapath();
  void sample_dma();
  void sample_frames();
  void sample_requests();
  uint32_t access_register(unsigned fn, uint32_t offset);
  void start_config(unsigned fn, uint32_t offset, bool write, uint32_t value);

  std::unique_ptr<VerilatedContext> context_;
  std::unique_ptr<Vdut> dut_;
  std::mt19937 random_{1};
  uint64_t cycles_ = 0, now_ns_ = 0, quiet_ = 0, written_due_ = 0, control_age_ = 0;
  std::map<std::pair<unsigned, uint32_t>, std::array<uint32_t, 16>> tables_;
  std::map<unsigned, std::unique_ptr<Function>> functions_;
  std::vector<Beat> beats_;
  std::deque<tb::Frame> arriving_;
  size_t arrived_bytes_ = 0;
  tb::Frame leaving_;
  bool register_valid_ = false, config_valid_ = false, reset_valid_ = false;
  uint32_t register_data_ = 0, config_data_ = 0;
};

// A bench, and the driver's calls with their statuses checked.
class McuTest : public testing::Test {
 protected:
  struct Client {
    hca_device* device;
    hca_pd* pd;
    hca_cq* cq;
  };

  void TearDown() override;
  Client open(unsigned fn);
  void close(const Client& client);
  static hca_qp_config qp_config(const Client& client, hca_qp_caps caps = {16, 16, 1, 1, 0});
  static hca_qp* create_qp(const Client& client, hca_qp_caps caps = {16, 16, 1, 1, 0});
  static hca_qp_attributes to_state(hca_qp_state state, uint32_t remote_ip = McuBench::kPfIp);
  static void advance(hca_qp* qp, hca_qp_state last);  // From RESET.
  static uint32_t index_of(const hca_qp* qp) { return hca_qp_number(qp) % PROFILE_NUM_QPS; }
  static uint32_t index_of(const hca_mr* mr) {
    return (hca_mr_key(mr) >> HCA_KEY_INDEX_SHIFT) % PROFILE_NUM_KEYS;
  }

  McuBench bench;

 private:
  std::set<hca_device*> devices_;
};

// Throws the status's text unless it is OK.
void must(hca_status status);

std::string firmware_image();
