#include "ethernet_switch.h"

#include <algorithm>
#include <stdexcept>

#include "roce_frame.h"

namespace tb {
namespace {

constexpr uint64_t kControlMac = 0x0180c2000001, kOwnMac = 0x02fffffffffe;
constexpr uint32_t kPfc = 0x8808'0101;  // EtherType and opcode.
constexpr size_t kTypeAt = 12, kPrioritiesAt = 16, kQuantaAt = 18;
constexpr uint16_t kLongestPause = 0xffff;
constexpr uint8_t kCnp = 0x81, kEcnBits = 3;

bool is_cnp(const Frame& frame) {
  const auto packet = roce::parse(frame);
  return packet && packet->opcode == kCnp;
}

// False for a frame that is not RoCE, or whose sender would not understand.
bool mark(Frame& frame) {
  const auto packet = roce::parse(frame);
  if (!packet || (packet->traffic_class & kEcnBits) == 0) return false;
  frame[roce::layout(frame).ip + 1] |= packet->ipv6 ? kEcnBits << 4 : kEcnBits;
  if (!packet->ipv6) roce::fix_ip_checksum(frame);
  return true;
}

}  // namespace

bool is_mac_control(const Frame& frame) {
  return frame.size() >= 6 && read_big_endian(frame.data(), 6) == kControlMac;
}

Frame make_pause(unsigned priority, uint16_t quanta) {
  Frame frame;
  append_big_endian(frame, kControlMac, 6);
  append_big_endian(frame, kOwnMac, 6);
  append_big_endian(frame, kPfc, 4);
  append_big_endian(frame, 1U << priority, 2);
  frame.resize(kQuantaAt + size_t{2} * priority);
  append_big_endian(frame, quanta, 2);
  frame.resize(kMinFrameBytes);
  return frame;
}

std::optional<uint16_t> pause_quanta(const Frame& frame, unsigned priority) {
  if (frame.size() < kMinFrameBytes || !is_mac_control(frame) ||
      read_big_endian(&frame[kTypeAt], 4) != kPfc ||
      (read_big_endian(&frame[kPrioritiesAt], 2) >> priority & 1) == 0) {
    return std::nullopt;
  }
  return read_big_endian(&frame[kQuantaAt + size_t{2} * priority], 2);
}

EthernetSwitch::EthernetSwitch(const SwitchConfig& config, double cycles_per_byte,
                               uint64_t delay_cycles, uint64_t seed)
    : config_(config),
      cycles_per_byte_(cycles_per_byte),
      delay_cycles_(delay_cycles),
      random_(seed) {
  if (config.ecn_least_bytes > config.ecn_most_bytes) {
    throw std::invalid_argument("switch.ecn_least_bytes is above switch.ecn_most_bytes");
  }
}

void EthernetSwitch::expect(uint64_t cycle, unsigned to, Parcel parcel) {
  arrivals_.insert({cycle, {to, std::move(parcel)}});
}

void EthernetSwitch::advance(uint64_t cycle) {
  while (!arrivals_.empty() && arrivals_.begin()->first <= cycle) {
    admit(cycle, std::move(arrivals_.extract(arrivals_.begin()).mapped()));
  }
  for (const auto& [number, port] : ports_) {
    if (port.renews && *port.renews <= cycle) control_flow(number, cycle);
  }
}

void EthernetSwitch::admit(uint64_t cycle, Arrival arrival) {
  Port& port = ports_[arrival.to];
  const Frame& frame = arrival.parcel.frame;
  const unsigned from = arrival.parcel.from;
  if (arrival.is_own || is_cnp(frame)) {
    port.express.push_back(std::move(arrival.parcel));
  } else if (is_mac_control(frame)) {
    if (const auto quanta = pause_quanta(frame, config_.priority)) {
      port.resumes = cycle + cycles_of(*quanta);
      port.statistics.pauses_obeyed += *quanta != 0 ? 1 : 0;
    }
  } else if (config_.buffer_bytes != 0 &&
             port.statistics.queued_bytes + frame.size() > config_.buffer_bytes) {
    port.statistics.dropped++;
  } else {
    port.statistics.queued_bytes += frame.size();
    ports_[from].held_bytes += frame.size();
    port.data.push_back(std::move(arrival.parcel));
    control_flow(from, cycle);
  }
}

std::optional<EthernetSwitch::Parcel> EthernetSwitch::take(unsigned to, uint64_t cycle) {
  Port& port = ports_[to];
  const bool is_data = port.express.empty();
  if (is_data && (port.data.empty() || cycle < port.resumes)) return std::nullopt;
  std::deque<Parcel>& queue = is_data ? port.data : port.express;
  Parcel parcel = std::move(queue.front());
  queue.pop_front();
  if (is_data) {
    port.statistics.queued_bytes -= parcel.frame.size();
    ports_[parcel.from].held_bytes -= parcel.frame.size();
    control_flow(parcel.from, cycle);
    if (should_mark(port.statistics.queued_bytes) && mark(parcel.frame)) port.statistics.marked++;
  }
  return parcel;
}

void EthernetSwitch::control_flow(unsigned from, uint64_t cycle) {
  Port& port = ports_[from];
  const bool pauses = config_.pfc && port.held_bytes > config_.pfc_bytes / (port.renews ? 2 : 1);
  if (pauses ? port.renews > cycle : !port.renews) return;
  port.renews = pauses ? std::optional(cycle + cycles_of(kLongestPause / 2)) : std::nullopt;
  port.statistics.pauses_sent += pauses ? 1 : 0;
  const Parcel pause = {make_pause(config_.priority, pauses ? kLongestPause : 0), from};
  arrivals_.insert({cycle + delay_cycles_, {from, pause, /*is_own=*/true}});
}

bool EthernetSwitch::should_mark(uint64_t queued_bytes) {
  if (!config_.ecn || queued_bytes <= config_.ecn_least_bytes) return false;
  if (queued_bytes > config_.ecn_most_bytes) return true;
  const auto span = static_cast<double>(config_.ecn_most_bytes - config_.ecn_least_bytes);
  return static_cast<double>(random_() >> 11) * 0x1p-53 * span <
         config_.ecn_chance * static_cast<double>(queued_bytes - config_.ecn_least_bytes);
}

uint64_t EthernetSwitch::cycles_of(unsigned quanta) const {
  return static_cast<uint64_t>(64 * cycles_per_byte_ * quanta);
}

std::optional<uint64_t> EthernetSwitch::next_departure(unsigned to) const {
  const auto found = ports_.find(to);
  if (found == ports_.end()) return std::nullopt;
  if (!found->second.express.empty()) return 0;
  return found->second.data.empty() ? std::nullopt : std::optional(found->second.resumes);
}

std::optional<uint64_t> EthernetSwitch::next_arrival() const {
  std::optional<uint64_t> first;
  if (!arrivals_.empty()) first = arrivals_.begin()->first;
  for (const auto& [number, port] : ports_) {
    if (port.renews) first = std::min(first.value_or(*port.renews), *port.renews);
  }
  return first;
}

EthernetSwitch::Statistics EthernetSwitch::statistics(unsigned port) const {
  const auto found = ports_.find(port);
  return found != ports_.end() ? found->second.statistics : Statistics{};
}

}  // namespace tb
