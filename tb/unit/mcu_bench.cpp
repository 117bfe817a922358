#include "mcu_bench.h"

#include <verilated.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <stdexcept>
#include <utility>

#include "Vdut.h"

namespace {

constexpr uint64_t kReadCycles = 125;  // The reference bench's 500 ns.
constexpr uint64_t kQuietCycles = 32;
constexpr uint64_t kMostCycles = 3000000;
constexpr unsigned kTickShift = 10;

#define NAME(value, name, text) name,
constexpr const char* kTableNames[] = {HCA_TABLE_ID_LIST(NAME)};
constexpr const char* kControlNames[] = {HCA_CONTROL_OP_LIST(NAME)};
#undef NAME

}  // namespace

// This program is BUILD/unit/PROFILE/mcu.
std::string firmware_image() {
  const auto folder = std::filesystem::canonical("/proc/self/exe").parent_path();
  return folder / "../../firmware" / PROFILE_NAME / "full.img";
}

struct McuBench::Function {
  McuBench* bench;
  unsigned fn;
  std::array<uint8_t, HCA_PAGE_BYTES> mailbox;
  uint64_t mailbox_bus;
};

McuBench::McuBench() : context_(new VerilatedContext) {
  const std::string preload = "+firmware=" + firmware_image();
  const char* arguments[] = {preload.c_str()};
  context_->commandArgs(1, arguments);
  context_->randReset(2);
  context_->randSeed(1 + testing::UnitTest::GetInstance()->random_seed() * GTEST_FLAG_GET(shuffle));
  dut_ = std::make_unique<Vdut>(context_.get());
  dut_->node_i = kNode;
  set_events({});
  dut_->rst_i = 1;
  run(2);
  dut_->rst_i = 0;
}

McuBench::~McuBench() = default;

void McuBench::drive() {
  dut_->now_i = now_ns_ >> kTickShift;
  dut_->entropy_i = entropy;
  dut_->clearing_i = cycles_ < PROFILE_NUM_QPS;
  dut_->control_ready_i = control_age_ >= control_cycles;
  const bool failed = failed_qps.count(static_cast<uint16_t>(dut_->control_o)) != 0;
  dut_->control_result_i = failed ? HCA_QP_STATUS_FAILED_MASK : 0;
  dut_->register_valid_i = register_valid_;
  dut_->config_valid_i = config_valid_;
  dut_->reset_valid_i = reset_valid_;

  dut_->read_ready_i = chance();
  dut_->write_ready_i = chance();
  dut_->written_i = written_due_ != 0 && written_due_ == cycles_;
  const auto beat = std::find_if(beats_.begin(), beats_.end(),
                                 [this](const Beat& b) { return b.due <= cycles_; });
  dut_->data_valid_i = beat != beats_.end();
  if (beat != beats_.end()) {
    dut_->data_row_i = beat->row;
    dut_->data_error_i = beat->error;
    std::memcpy(static_cast<void*>(&dut_->data_i), beat->bytes.data(), PROFILE_DATA_BYTES);
    beats_.erase(beat);
  }

  dut_->tx_ready_i = !link_stalled && chance();
  dut_->rx_valid_i = !arriving_.empty();
  if (!arriving_.empty()) {
    const size_t left = arriving_.front().size() - arrived_bytes_;
    dut_->rx_data_i = random_();
    dut_->rx_bytes_i = std::min<size_t>(left, 4);
    dut_->rx_last_i = left <= 4;
    std::memcpy(&dut_->rx_data_i, &arriving_.front()[arrived_bytes_], dut_->rx_bytes_i);
  }
}

void McuBench::sample_datapath() {
  if (dut_->table_valid_o) {
    EXPECT_FALSE(dut_->clearing_i) << "a table write was lost";
    tables_[{dut_->table_id_o, dut_->table_index_o}].at(dut_->table_word_o) = dut_->table_data_o;
    last_index[dut_->table_id_o] = dut_->table_index_o;
    if (dut_->table_word_o == 0) steps.emplace_back(kTableNames[dut_->table_id_o]);
  }
  control_age_ = dut_->control_valid_o ? control_age_ + 1 : 0;
  if (dut_->control_valid_o && dut_->control_ready_i) {
    hca_control control;
    std::memcpy(&control, &dut_->control_o, sizeof control);
    if (control.op == HCA_CONTROL_OP_QP_RESET) failed_qps.erase(control.index);
    if (control.op == HCA_CONTROL_OP_QP_QUERY_SEND || control.op == HCA_CONTROL_OP_QP_QUERY_RECV)
      return;
    steps.emplace_back(kControlNames[control.op]);
    if (control.argument != 0) steps.back() += " " + std::to_string(control.argument);
  }
}

void McuBench::sample_dma() {
  if (dut_->read_valid_o && dut_->read_ready_i) {
    for (uint64_t i = 0; i < dut_->read_beats_o; i++) {
      Beat beat{cycles_ + kReadCycles + random_() % 16, uint16_t(dut_->read_row_o + i), false, {}};
      beat.error = !memory.read(dut_->read_fn_o, dut_->read_address_o + i * PROFILE_DATA_BYTES,
                                beat.bytes.data(), PROFILE_DATA_BYTES);
      beats_.push_back(beat);
    }
  }
  if (dut_->write_valid_o && dut_->write_ready_i) {
    memory.write(dut_->write_fn_o, dut_->write_address_o,
                 reinterpret_cast<const uint8_t*>(&dut_->write_data_o), dut_->write_bytes_o);
    written_due_ = cycles_ + 1 + random_() % 8;
  }
}

void McuBench::sample_frames() {
  if (dut_->rx_valid_i && dut_->rx_ready_o) {
    arrived_bytes_ = dut_->rx_last_i ? 0 : arrived_bytes_ + 4;
    if (dut_->rx_last_i) arriving_.pop_front();
  }
  if (dut_->tx_valid_o && dut_->tx_ready_i) {
    for (unsigned i = 0; i < dut_->tx_bytes_o; i++) leaving_.push_back(dut_->tx_data_o >> 8 * i);
    if (!dut_->tx_last_o) return;
    sent.push_back(std::exchange(leaving_, {}));
    if (on_sent) on_sent(sent.back());
  }
}

void McuBench::sample_requests() {
  if (dut_->register_ready_o) register_data_ = dut_->register_data_o;
  if (dut_->config_ready_o) config_data_ = dut_->config_data_o;
  register_valid_ &= !dut_->register_ready_o;
  config_valid_ &= !dut_->config_ready_o;
  reset_valid_ &= !dut_->reset_ready_o;
}

void McuBench::tick() {
  drive();
  dut_->clk_i = 0;
  dut_->eval();
  if (!dut_->rst_i) {
    sample_datapath();
    sample_dma();
    sample_frames();
    sample_requests();
  }
  dut_->clk_i = 1;
  dut_->eval();
  const bool active =
      busy() || dut_->clearing_i || !beats_.empty() || !arriving_.empty() || dut_->register_valid_i;
  quiet_ = active ? 0 : quiet_ + 1;
  cycles_++;
  now_ns_ += kCycleNs;
}

void McuBench::run(uint64_t cycles) {
  while (cycles-- > 0) tick();
}

void McuBench::run_until(const std::function<bool()>& done) {
  for (const uint64_t end = cycles_ + kMostCycles; !done(); tick())
    if (cycles_ == end) throw std::runtime_error("the embedded core makes no progress");
}

void McuBench::pass(uint64_t ns) {
  for (const uint64_t end = now_ns_ + ns; now_ns_ < end; tick()) {
    if (quiet_ < kQuietCycles) continue;
    const uint64_t wake = dut_->wake_valid_o ? dut_->wake_tick_o << kTickShift : end;
    now_ns_ = std::clamp(wake, now_ns_, end);
    quiet_ = 0;
  }
}

void McuBench::settle() {
  quiet_ = 0;
  run_until([this] { return quiet_ >= kQuietCycles; });
}

bool McuBench::busy() const { return dut_->busy_o; }
bool McuBench::firmware_ready() const { return dut_->firmware_ready_o; }
void McuBench::set_events(const std::array<uint32_t, 3>& events) {
  for (size_t group = 0; group < events.size(); group++) dut_->events_i[group] = events[group];
}
void McuBench::receive(const tb::Frame& frame) { arriving_.push_back(frame); }

uint32_t McuBench::access_register(unsigned fn, uint32_t offset) {
  dut_->register_fn_i = fn;
  dut_->register_offset_i = offset;
  register_valid_ = true;
  run_until([this] { return !register_valid_; });
  return register_data_;
}

uint32_t McuBench::read_register(unsigned fn, uint32_t offset) {
  dut_->register_write_i = 0;
  return access_register(fn, offset);
}

void McuBench::write_register(unsigned fn, uint32_t offset, uint32_t value, unsigned byte_enable) {
  dut_->register_write_i = 1;
  dut_->register_data_i = value;
  dut_->register_enable_i = byte_enable;
  access_register(fn, offset);
}

void McuBench::start_config(unsigned fn, uint32_t offset, bool write, uint32_t value) {
  dut_->config_fn_i = fn;
  dut_->config_offset_i = offset;
  dut_->config_write_i = write;
  dut_->config_enable_i = 0xf;
  dut_->config_data_i = value;
  config_valid_ = true;
}

uint32_t McuBench::read_config(unsigned fn, uint32_t offset) {
  start_config(fn, offset, false, 0);
  run_until([this] { return !config_valid_; });
  return config_data_;
}

void McuBench::write_config(unsigned fn, uint32_t offset, uint32_t value) {
  start_config(fn, offset, true, value);
  run_until([this] { return !config_valid_; });
}

void McuBench::withdraw_config_after(unsigned fn, uint32_t offset, uint64_t cycles) {
  start_config(fn, offset, false, 0);
  run(cycles);
  config_valid_ = false;
  run(1);
}

void McuBench::reset_function(unsigned fn) {
  dut_->reset_fn_i = fn;
  reset_valid_ = true;
  run_until([this] { return !reset_valid_; });
}

McuBench::Function& McuBench::function(unsigned fn) {
  auto& function = functions_[fn];
  if (!function) function = std::make_unique<Function>(Function{this, fn, {}, 0});
  return *function;
}

void McuBench::start_command(unsigned fn, hca_command command, const void* args, size_t size) {
  Function& f = function(fn);
  if (f.mailbox_bus == 0) f.mailbox_bus = memory.map(fn, f.mailbox.data());
  run_until([this] { return firmware_ready(); });
  f.mailbox.fill(0);
  std::memcpy(f.mailbox.data(), &command, sizeof command);
  if (args != nullptr) std::memcpy(&f.mailbox[sizeof command], args, size);
  write_register(fn, HCA_MAILBOX_LOW_OFFSET, f.mailbox_bus);
  write_register(fn, HCA_MAILBOX_HIGH_OFFSET, f.mailbox_bus >> 32);
  write_register(fn, HCA_MAILBOX_CONTROL_OFFSET, HCA_MAILBOX_CONTROL_BUSY_MASK);
}

bool McuBench::command_busy(unsigned fn) {
  return (read_register(fn, HCA_MAILBOX_CONTROL_OFFSET) & HCA_MAILBOX_CONTROL_BUSY_MASK) != 0;
}

hca_status McuBench::finish_command(unsigned fn) {
  run_until([&] { return !command_busy(fn); });
  return hca_status(register_data_ >> HCA_MAILBOX_CONTROL_STATUS_SHIFT);
}

std::vector<uint8_t> McuBench::reply(unsigned fn, size_t bytes) {
  const uint8_t* start = &function(fn).mailbox[HCA_REPLY_OFFSET];
  return {start, start + bytes};
}

uint32_t McuBench::created(unsigned fn) {
  hca_created reply;
  std::memcpy(&reply, &function(fn).mailbox[HCA_REPLY_OFFSET], sizeof reply);
  return reply.handle;
}

size_t McuBench::valid_entries() {
  return std::count_if(tables_.begin(), tables_.end(), [this](const auto& item) {
    const auto [table, index] = item.first;
    if (table == HCA_TABLE_ID_PATH)
      return entry<hca_path_context>(HCA_TABLE_ID_PATH, index).valid != 0;
    const bool has_valid = table == HCA_TABLE_ID_KEY || table == HCA_TABLE_ID_SRQ_OWNER ||
                           table == HCA_TABLE_ID_QP_OWNER || table == HCA_TABLE_ID_CQ_OWNER ||
                           table == HCA_TABLE_ID_ADDRESS_OWNER;
    return has_valid && (item.second[0] & 1) != 0;
  });
}

bool McuBench::may_allocate() {
  const bool refused = allocations_left == 0;
  if (allocations_left >= 0) allocations_left--;
  if (refused) return false;
  allocations++;
  return true;
}

hca_platform McuBench::platform(unsigned fn) {
  static constexpr auto self = [](void* context) { return static_cast<Function*>(context); };
  hca_platform p{};
  p.context = &function(fn);
  p.read_register = [](void* c, uint32_t offset) {
    return self(c)->bench->read_register(self(c)->fn, offset);
  };
  p.write_register = [](void* c, uint32_t offset, uint32_t value) {
    self(c)->bench->write_register(self(c)->fn, offset, value);
  };
  p.write_doorbell = [](void* c, uint32_t, uint32_t offset, uint32_t value) {
    self(c)->bench->doorbells.push_back(
        {offset / HCA_DOORBELL_STRIDE, value >> 16, value & 0xffff});
  };
  p.push = [](void* c, uint32_t, uint32_t, const void* data, size_t size) {
    const auto* bytes = static_cast<const uint8_t*>(data);
    self(c)->bench->pushed.assign(bytes, bytes + size);
  };
  p.alloc = [](void* c, size_t size) {
    return self(c)->bench->may_allocate() ? std::calloc(1, size) : nullptr;
  };
  p.free = [](void* c, void* block) {
    self(c)->bench->allocations--;
    std::free(block);
  };
  p.alloc_dma = [](void* c, size_t pages, uint64_t* bus) -> void* {
    if (!self(c)->bench->may_allocate()) return nullptr;
    auto* block = static_cast<uint8_t*>(std::calloc(pages, HCA_PAGE_BYTES));
    for (size_t i = 0; i < pages; i++)
      bus[i] = self(c)->bench->memory.map(self(c)->fn, block + i * HCA_PAGE_BYTES);
    return block;
  };
  p.free_dma = [](void* c, void* block, size_t pages, const uint64_t* bus) {
    for (size_t i = 0; i < pages; i++) self(c)->bench->memory.unmap(self(c)->fn, bus[i]);
    self(c)->bench->allocations--;
    std::free(block);
  };
  // No test here moves a region's data, so a page's bus address is simply its own.
  p.map_page = [](void* c, uintptr_t page, bool, uint64_t* bus) {
    *bus = page;
    return self(c)->bench->may_allocate();
  };
  p.unmap_page = [](void* c, uintptr_t page, uint64_t bus) {
    self(c)->bench->allocations -= page == bus ? 1 : 0;
  };
  p.map_huge_page = [](void* c, uintptr_t page, bool, uint64_t* bus) {
    *bus = page;
    return page - kHugeBase < kHugeBytes && self(c)->bench->may_allocate();
  };
  p.unmap_huge_page = p.unmap_page;
  p.relax = [](void* c, uint32_t ns) { self(c)->bench->pass(ns); };
  p.now_ns = [](void* c) { return self(c)->bench->now_ns(); };
  return p;
}

void must(hca_status status) {
  if (status != HCA_STATUS_OK) throw std::runtime_error(hca_status_text(status));
}

void McuTest::TearDown() {
  for (hca_device* device : devices_) hca_close(device);
  EXPECT_EQ(bench.allocations, 0);
}

McuTest::Client McuTest::open(unsigned fn) {
  const hca_platform platform = bench.platform(fn);
  Client client{};
  must(hca_open(&platform, &client.device, nullptr));
  devices_.insert(client.device);
  must(hca_create_pd(client.device, &client.pd));
  must(hca_create_cq(client.device, 64, nullptr, nullptr, &client.cq));
  return client;
}

void McuTest::close(const Client& client) {
  devices_.erase(client.device);
  must(hca_close(client.device));
}

hca_qp_config McuTest::qp_config(const Client& client, hca_qp_caps caps) {
  hca_qp_config config{};
  config.send_cq = config.recv_cq = client.cq;
  config.caps = caps;
  return config;
}

hca_qp* McuTest::create_qp(const Client& client, hca_qp_caps caps) {
  const hca_qp_config config = qp_config(client, caps);
  hca_qp* qp = nullptr;
  must(hca_create_qp(client.pd, &config, &qp));
  return qp;
}

hca_qp_attributes McuTest::to_state(hca_qp_state state, uint32_t remote_ip) {
  hca_qp_attributes a{};
  a.state = state;
  a.change = HCA_QP_CHANGE_STATE_MASK;
  if (state == HCA_QP_STATE_INIT) a.change |= HCA_QP_CHANGE_ACCESS_MASK;
  if (state == HCA_QP_STATE_RTR)
    a.change |= HCA_QP_CHANGE_PATH_MASK | HCA_QP_CHANGE_MTU_MASK | HCA_QP_CHANGE_REMOTE_QPN_MASK |
                HCA_QP_CHANGE_RECV_PSN_MASK | HCA_QP_CHANGE_RESPONDER_DEPTH_MASK |
                HCA_QP_CHANGE_RNR_TIMER_MASK;
  if (state == HCA_QP_STATE_RTS)
    a.change |= HCA_QP_CHANGE_SEND_PSN_MASK | HCA_QP_CHANGE_READ_DEPTH_MASK |
                HCA_QP_CHANGE_ACK_TIMEOUT_MASK | HCA_QP_CHANGE_RETRY_COUNT_MASK |
                HCA_QP_CHANGE_RNR_RETRY_MASK;
  a.access = HCA_ACCESS_REMOTE_READ_MASK;
  a.route = hca_ipv4_route(remote_ip);
  a.remote_qpn = 0xabcdef;
  a.recv_psn = 111;
  a.send_psn = 222;
  a.mtu = 3;
  a.route.traffic_class = 0x68;
  a.responder_depth = 5;
  a.read_depth = 9;
  a.rnr_timer = 12;
  a.ack_timeout = 14;
  a.retry_count = 6;
  a.rnr_retry = 7;
  return a;
}

void McuTest::advance(hca_qp* qp, hca_qp_state last) {
  for (unsigned state = HCA_QP_STATE_INIT; state <= last; state++) {
    const hca_qp_attributes attributes = to_state(hca_qp_state(state));
    must(hca_modify_qp(qp, &attributes));
  }
}
