#include "tb/models/root_complex.h"

#include <linux/pci_regs.h>

#include <algorithm>
#include <cstring>
#include <stdexcept>
#include <utility>

namespace tb {
namespace {

constexpr size_t kPageBytes = HostMemory::kPageBytes;
constexpr size_t kHostRcb = 64;       // Read completion boundary of a root complex,
constexpr size_t kEndpointRcb = 128;  // and of any other completer.
constexpr unsigned kHostTags = 256;
constexpr unsigned kHotResetCycles = 4;

size_t index(FlowClass flow) { return static_cast<size_t>(flow); }
unsigned data_credits(const Tlp& tlp) { return tlp.has_data() ? (tlp.dwords + 3U) / 4 : 0; }

bool is_final(const Tlp& completion) {
  return completion.status != CompletionStatus::kSuccess ||
         completion.byte_count + completion.lower_address % 4U <= completion.payload.size();
}

void require(bool holds, const char* rule) {
  if (!holds) throw std::invalid_argument(rule);
}

void validate(const RootComplexConfig& config) {
  const auto power_of_two = [](unsigned value, unsigned least, unsigned most) {
    return value >= least && value <= most && (value & (value - 1)) == 0;
  };
  const auto headers = [](unsigned count) { return count >= 1 && count <= 127; };
  const auto data = [&](unsigned units) {
    return units >= config.max_payload / 16 && units <= 2047;
  };
  require(power_of_two(config.data_bytes, 8, 64), "the datapath must be 8, 16, 32 or 64 bytes");
  require(power_of_two(config.max_payload, 128, 4096), "MPS must be a power of two, 128 to 4096");
  require(power_of_two(config.max_read_request, 128, 4096),
          "MRRS must be a power of two, 128 to 4096");
  require(config.tags == 32 || config.tags == 256, "PCIe tags must be 32 or 256");
  require(headers(config.posted_headers) && headers(config.non_posted_headers) &&
              headers(config.completion_headers),
          "PCIe header credits must be 1 to 127");
  require(data(config.posted_data) && data(config.completion_data),
          "PCIe data credits must be MPS / 16 to 2047");
  require(config.stall_chance >= 0 && config.stall_chance < 1,
          "the chance of a PCIe stall must be at least 0 and below 1");
  require(config.split_chance >= 0 && config.split_chance <= 1,
          "the chance of a split completion must be 0 to 1");
}

Tlp config_request(PciId id, unsigned offset, bool write) {
  const bool beyond = id >> 8 != RootComplex::kSecondaryBus;
  Tlp tlp;
  if (write) {
    tlp.type = beyond ? TlpType::kConfigWrite1 : TlpType::kConfigWrite0;
  } else {
    tlp.type = beyond ? TlpType::kConfigRead1 : TlpType::kConfigRead0;
  }
  tlp.completer = id;
  tlp.address = offset & 0xffcU;
  tlp.dwords = 1;
  tlp.first_enables = 0xf;
  return tlp;
}

// The rule that a completion breaks, given how many bytes its request still lacks, or null.
const char* completion_fault(const Tlp& request, size_t remaining, const Tlp& completion) {
  const Tlp first = Tlp::completion_for(request, completion.status);
  if (completion.traffic_class != request.traffic_class ||
      completion.attributes % 4 != request.attributes % 4) {
    return "does not echo the traffic class and attributes";
  }
  const bool success = completion.status == CompletionStatus::kSuccess;
  if (completion.has_data() != (success && !request.has_data())) {
    return "has data where none belongs, or lacks it";
  }
  if (completion.status == CompletionStatus::kRetry && !request.is_config()) {
    return "asks to retry what is not a config request";
  }
  if (!request.is_memory() && !request.is_config()) return nullptr;
  if (completion.byte_count != remaining) return "has the wrong byte count";
  if (completion.lower_address != (first.lower_address + first.byte_count - remaining) % 128) {
    return "has the wrong lower address";
  }
  if (!completion.has_data()) return nullptr;
  if (completion.payload.size() >= remaining + completion.lower_address % 4 + 4) {
    return "is longer than its request";
  }
  const size_t end = (completion.lower_address & ~3U) + completion.payload.size();
  return is_final(completion) || end % kEndpointRcb == 0 ? nullptr : "is not split at the RCB";
}

}  // namespace

uint32_t RootComplex::Reply::dword() const {
  if (status != CompletionStatus::kSuccess) return UINT32_MAX;
  uint32_t value = 0;
  std::copy_n(data.begin(), std::min(data.size(), sizeof value),
              reinterpret_cast<uint8_t*>(&value));
  return value;
}

RootComplex::RootComplex(const RootComplexConfig& config, HostMemory& memory)
    : config_(config), memory_(memory), random_(config.seed) {
  validate(config);
  const std::array<unsigned, 3> headers{config.posted_headers, config.non_posted_headers,
                                        config.completion_headers};
  const std::array<unsigned, 3> data{config.posted_data, 0, config.completion_data};
  for (size_t flow = 0; flow < headers.size(); flow++) {
    headers_left_[flow] = link_.header_limits[flow] = headers[flow];
    data_left_[flow] = link_.data_limits[flow] = data[flow];
  }
}

void RootComplex::config_read(PciId id, unsigned offset, Done done) {
  send(config_request(id, offset, false), std::move(done));
}

void RootComplex::config_write(PciId id, unsigned offset, uint32_t value, uint8_t byte_enables,
                               Done done) {
  Tlp tlp = config_request(id, offset, true);
  tlp.first_enables = byte_enables;
  tlp.payload.resize(sizeof value);
  std::memcpy(tlp.payload.data(), &value, sizeof value);
  send(
      std::move(tlp), done ? std::move(done) : [](const Reply&) {});
}

void RootComplex::mmio_read(uint64_t address, size_t size, Done done) {
  require(address % kPageBytes + size <= kPageBytes, "an MMIO read must lie within a 4 KiB page");
  send(Tlp::memory_read(address, size), std::move(done));
}

void RootComplex::mmio_write(uint64_t address, const void* data, size_t size) {
  for (size_t sent = 0; sent < size;) {
    const size_t part =
        std::min(size - sent, kWriteCombineBytes - (address + sent) % kWriteCombineBytes);
    send(Tlp::memory_write(address + sent, static_cast<const uint8_t*>(data) + sent, part));
    sent += part;
  }
}

void RootComplex::send(Tlp tlp, Done done) {
  unsent_.push_back({std::move(tlp), std::move(done), {}, 0});
}

void RootComplex::hot_reset() { hot_reset_cycles_ = kHotResetCycles; }

const LinkSignals& RootComplex::step(uint64_t now, const DeviceSignals& device) {
  for (; !returning_.empty() && returning_.front().due <= now; returning_.pop_front()) {
    const Credit& credit = returning_.front();
    const size_t flow = index(credit.flow);
    headers_left_[flow]++;
    link_.header_limits[flow]++;
    data_left_[flow] += static_cast<int>(credit.data);
    link_.data_limits[flow] = (link_.data_limits[flow] + credit.data) % 4096;
  }
  while (!upstream_.empty() && upstream_.front().due <= now) {
    const Timed arrival = std::move(upstream_.front());
    upstream_.pop_front();
    arrive(arrival.due, arrival.tlp);
  }
  link_.hot_reset = hot_reset_cycles_ != 0;
  if (link_.hot_reset) hot_reset_cycles_--;
  launch(now);
  drive(now, device);
  collect(now, device);
  return link_;
}

// Times of arrival rise strictly, so that they also give the order of issue.
void RootComplex::launch(uint64_t now) {
  for (; !unsent_.empty() && waiting_.size() < kHostTags; unsent_.pop_front()) {
    Waiting& next = unsent_.front();
    const FlowClass flow = next.request.flow_class();
    const uint64_t due = last_due_ = std::max(now + config_.link_delay_ns, last_due_ + 1);
    if (flow == FlowClass::kCompletion) {
      completions_.emplace(due, std::move(next.request));
    } else if (flow == FlowClass::kPosted) {
      posted_.push_back({due, std::move(next.request)});
    } else if (!next.done) {
      non_posted_.push_back({due, std::move(next.request)});
    } else {
      while (waiting_.count(next_tag_) != 0) next_tag_ = (next_tag_ + 1) % kHostTags;
      next.request.tag = next_tag_;
      next.remaining = Tlp::completion_for(next.request, CompletionStatus::kSuccess).byte_count;
      non_posted_.push_back({due, next.request});
      waiting_.emplace(next_tag_, std::move(next));
      next_tag_ = (next_tag_ + 1) % kHostTags;
    }
  }
}

// The oldest TLP goes first, but that the others pass a non-posted one that the device cannot take.
bool RootComplex::choose_next(uint64_t now, bool non_posted_ready) {
  const uint64_t posted = posted_.empty() ? UINT64_MAX : posted_.front().due;
  const uint64_t non_posted =
      non_posted_.empty() || !non_posted_ready ? UINT64_MAX : non_posted_.front().due;
  const uint64_t completion = completions_.empty() ? UINT64_MAX : completions_.begin()->first;
  const uint64_t first = std::min({posted, non_posted, completion});
  if (first > now) return false;
  if (first == posted || first == non_posted) {
    std::deque<Timed>& queue = first == posted ? posted_ : non_posted_;
    sending_ = std::move(queue.front().tlp);
    queue.pop_front();
  } else {
    sending_ = std::move(completions_.begin()->second);
    completions_.erase(completions_.begin());
  }
  link_.rx_header = sending_->encode();
  sent_bytes_ = 0;
  return true;
}

void RootComplex::drive(uint64_t now, const DeviceSignals& device) {
  if (!beat_held_) {
    link_.rx_valid =
        !chance(config_.stall_chance) && (sending_ || choose_next(now, device.rx_non_posted_ready));
  }
  if (!link_.rx_valid || !sending_) return;
  const size_t bytes = std::min<size_t>(sending_->payload.size() - sent_bytes_, config_.data_bytes);
  std::copy_n(sending_->payload.data() + sent_bytes_, bytes, link_.rx_data.begin());
  link_.rx_last = sent_bytes_ + bytes == sending_->payload.size();
  if (sent_bytes_ != 0) link_.rx_header.fill(UINT32_MAX);  // The device must have kept its own.
  beat_held_ = !device.rx_ready;
  if (beat_held_) return;
  sent_bytes_ += bytes;
  if (!link_.rx_last) return;
  delivered(now, *sending_);
  sending_.reset();
}

void RootComplex::delivered(uint64_t now, const Tlp& tlp) {
  if (on_trace) on_trace(now, false, tlp);
  if (tlp.is_completion() && is_final(tlp)) tags_busy_.reset(tlp.tag);
  if (tlp.flow_class() != FlowClass::kNonPosted) return;
  snoop_config_write(tlp, false);
  const auto waiting = waiting_.find(tlp.tag);
  if (waiting != waiting_.end()) waiting->second.reply.sent_ns = now;
}

// A function may master the bus from when it takes the write until it completes the one that
// forbids it.
void RootComplex::snoop_config_write(const Tlp& write, bool completed) {
  if (!write.is_config() || write.payload.empty() || write.address != PCI_COMMAND) return;
  const bool master = (write.payload[0] & PCI_COMMAND_MASTER) != 0;
  if (write.first_enables % 2 != 0 && master != completed) bus_masters_[write.completer] = master;
}

void RootComplex::collect(uint64_t now, const DeviceSignals& device) {
  link_.tx_ready = !chance(config_.stall_chance);
  if (!device.tx_valid || !link_.tx_ready) return;
  if (!receiving_) {
    receiving_ = Tlp::decode(device.tx_header);
    if (receiving_->has_data()) receiving_->payload.reserve(size_t{4} * receiving_->dwords);
  }
  Tlp& tlp = *receiving_;
  const size_t size = tlp.has_data() ? size_t{4} * tlp.dwords : 0;
  const size_t bytes = std::min<size_t>(size - tlp.payload.size(), config_.data_bytes);
  tlp.payload.insert(tlp.payload.end(), device.tx_data, device.tx_data + bytes);
  if (device.tx_last != (tlp.payload.size() == size)) violation(tlp, "does not end at its length");
  if (!device.tx_last) return;
  tlp.payload.resize(size);

  if (on_trace) on_trace(now, true, tlp);
  const size_t flow = index(tlp.flow_class());
  data_left_[flow] -= static_cast<int>(data_credits(tlp));
  if (--headers_left_[flow] < 0 || data_left_[flow] < 0) violation(tlp, "exceeds its credits");
  if (size > config_.max_payload) violation(tlp, "exceeds MPS");
  if (tlp.is_memory()) {
    check_request(tlp);
  } else if (tlp.is_completion()) {
    const auto waiting = waiting_.find(tlp.tag);
    if (waiting != waiting_.end() && tlp.status == CompletionStatus::kSuccess) {
      snoop_config_write(waiting->second.request, true);
    }
  } else if (!tlp.is_message()) {
    violation(tlp, "is of a type that an endpoint may not send");
  }
  upstream_.push_back({now + config_.link_delay_ns, std::move(tlp)});
  receiving_.reset();
}

void RootComplex::check_request(const Tlp& tlp) {
  const size_t size = size_t{4} * tlp.dwords;
  const auto reaches_top = [](unsigned enables) {
    return enables == 0x8 || enables == 0xc || enables >= 0xe;
  };
  const auto from_bottom = [](unsigned enables) {
    return enables != 0 && (enables & (enables + 1)) == 0;
  };
  if (!bus_masters_[tlp.requester]) violation(tlp, "was sent without Bus Master Enable");
  if (tlp.address % kPageBytes + size > kPageBytes) violation(tlp, "crosses 4 KiB");
  if (tlp.has_long_header() && tlp.address >> 32 == 0) violation(tlp, "needs a 3-dword header");
  if (tlp.dwords == 1 ? tlp.last_enables != 0
                      : !reaches_top(tlp.first_enables) || !from_bottom(tlp.last_enables)) {
    violation(tlp, "has illegal byte enables");
  }
  if (tlp.has_data()) return;
  if (size > config_.max_read_request) violation(tlp, "exceeds MRRS");
  if (tlp.tag >= config_.tags) violation(tlp, "needs Extended Tag");
  if (tags_busy_[tlp.tag]) violation(tlp, "reuses a busy tag");
  tags_busy_.set(tlp.tag);
}

void RootComplex::arrive(uint64_t now, const Tlp& tlp) {
  returning_.push_back({now + config_.link_delay_ns, tlp.flow_class(), data_credits(tlp)});
  if (tlp.is_completion()) {
    complete(now, tlp);
  } else if (tlp.is_memory()) {
    tlp.has_data() ? serve_write(tlp) : serve_read(now, tlp);
  } else if (tlp.is_message() && on_message) {
    on_message(tlp);
  }
}

void RootComplex::serve_write(const Tlp& write) {
  if (write.address >> 20 == kMsiAddress >> 20) {
    uint32_t data = 0;
    std::memcpy(&data, write.payload.data(), sizeof data);
    if (write.byte_span() != sizeof data) violation(write, "is an interrupt but not one dword");
    if (on_interrupt) on_interrupt(write.requester, data);
    if (on_msi) on_msi(write.address, data);
  } else if (write.byte_span() != 0) {
    memory_.write(write.requester, write.first_byte(), &write.payload[write.first_byte() % 4],
                  write.byte_span());
  }
}

void RootComplex::serve_read(uint64_t now, const Tlp& read) {
  std::vector<Tlp> completions;
  std::array<uint8_t, kPageBytes> data;
  const size_t size = size_t{4} * read.dwords;
  if (memory_.read(read.requester, read.address, data.data(), size)) {
    Tlp next = Tlp::completion_for(read, CompletionStatus::kSuccess);
    next.type = TlpType::kCompletionData;
    for (size_t start = 0, end = 0; start < size; start = end) {
      do {
        end = std::min(size, end + kHostRcb - (read.address + end) % kHostRcb);
      } while (end < size && std::min(size, end + kHostRcb) - start <= config_.max_payload &&
               !chance(config_.split_chance));
      next.dwords = (end - start) / 4;
      completions.push_back(next);
      completions.back().payload.assign(data.data() + start, data.data() + end);
      next.byte_count -= end - start - next.lower_address % 4;
      next.lower_address = (read.address + end) % 128;
    }
  } else {
    completions.push_back(Tlp::completion_for(read, CompletionStatus::kUnsupported));
  }
  if (on_read) {
    on_read(read, std::move(completions));
    return;
  }
  uint64_t due = 0;
  for (Tlp& completion : completions) {
    const uint64_t late = config_.reorder_ns == 0 ? 0 : random_() % (config_.reorder_ns + 1);
    due = std::max(due, now + config_.memory_latency_ns + config_.link_delay_ns + late);
    completions_.emplace(due, std::move(completion));
  }
}

void RootComplex::complete(uint64_t now, const Tlp& completion) {
  const auto found = waiting_.find(completion.tag);
  if (found == waiting_.end() || found->second.request.requester != completion.requester) {
    violation(completion, "answers no request");
    return;
  }
  Waiting& waiting = found->second;
  if (const char* rule = completion_fault(waiting.request, waiting.remaining, completion)) {
    violation(completion, rule);
  }
  if (completion.has_data()) {
    const size_t lead = completion.lower_address % 4;
    const size_t bytes = std::min(waiting.remaining, completion.payload.size() - lead);
    const uint8_t* first = &completion.payload[lead];
    waiting.reply.data.insert(waiting.reply.data.end(), first, first + bytes);
    waiting.remaining -= bytes;
    if (waiting.remaining != 0) return;
  }
  Waiting finished = std::move(waiting);
  waiting_.erase(found);
  finished.reply.status = completion.status;
  finished.reply.completer = completion.completer;
  finished.reply.answered_ns = now - config_.link_delay_ns;
  finished.done(finished.reply);
}

bool RootComplex::quiet() const { return waiting_.empty() && !next_event_ns(); }

std::optional<uint64_t> RootComplex::next_event_ns() const {
  if (!unsent_.empty() || sending_ || receiving_ || link_.rx_valid || link_.hot_reset ||
      hot_reset_cycles_ != 0) {
    return 0;
  }
  uint64_t next = completions_.empty() ? UINT64_MAX : completions_.begin()->first;
  for (const std::deque<Timed>* queue : {&posted_, &non_posted_, &upstream_}) {
    if (!queue->empty()) next = std::min(next, queue->front().due);
  }
  return next == UINT64_MAX ? std::nullopt : std::optional(next);
}

std::string RootComplex::outstanding() const {
  std::string text;
  const auto add = [&](const std::string& part) { text += (text.empty() ? "" : "; ") + part; };
  const auto count = [&](size_t number, const char* what) {
    if (number != 0) add(std::to_string(number) + what);
  };
  if (!waiting_.empty()) add("no answer yet to " + waiting_.begin()->second.request.text());
  if (sending_) add("the device has not taken " + sending_->text());
  if (receiving_) add("the device has not finished " + receiving_->text());
  count(unsent_.size() + posted_.size() + non_posted_.size(), " requests on their way down");
  count(completions_.size(), " completions on their way down");
  count(upstream_.size(), " TLPs on their way up");
  return text;
}

void RootComplex::violation(const Tlp& tlp, const char* rule) {
  if (violations_.size() < kViolationsKept) violations_.push_back(tlp.text() + ": " + rule);
}

bool RootComplex::chance(double probability) {
  return probability > 0 && static_cast<double>(random_() >> 11) * 0x1p-53 < probability;
}

}  // namespace tb
