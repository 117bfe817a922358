#include "fabric.h"

#include <algorithm>
#include <cmath>
#include <stdexcept>
#include <string>

#include "ib_packet.h"

namespace tb {
namespace {

// A frame that outgrows the first mostly fills the MTU, and gets its room at once.
constexpr size_t kShortFrameBytes = 256, kFullFrameBytes = 4224;

constexpr unsigned kPreambleBytes = 8;
constexpr unsigned kFcsBytes = 4;
constexpr unsigned kGapBytes = 12;
constexpr size_t kAddressBytes = 6;

// How far a MAC may run ahead of its wire. This keeps the wire full across a frame's short last
// beat.
constexpr double kSlackCycles = 2;

void require(bool holds, const char* rule) {
  if (!holds) throw std::invalid_argument(std::string("fabric: ") + rule);
}

[[noreturn]] void breach(unsigned node, const char* what) {
  throw std::runtime_error("node " + std::to_string(node) + " " + what + " at its MAC port");
}

bool chance(double probability, std::mt19937_64& random) {
  return probability > 0 && static_cast<double>(random() >> 11) * 0x1p-53 < probability;
}

}  // namespace

Fabric::Fabric(const FabricConfig& config)
    : config_(config),
      framing_(infiniband() ? Framing{1, 1, 0, 1}
                            : Framing{kPreambleBytes, kFcsBytes, kGapBytes, kMinFrameBytes}),
      cycles_per_byte_(8 / (config.gigabits * config.cycle_ns)),
      faults_(config.seed + 1),
      loss_random_(config.seed),
      stall_random_(~config.seed) {
  require(config.nodes >= 1 && config.nodes <= kMaxNodes, "the number of nodes must be 1 to 16");
  require(config.data_bytes >= 8 && config.data_bytes <= 64, "the width must be 8 to 64 bytes");
  require(config.cycle_ns > 0, "the cycle must be longer than 0 ns");
  require(config.gigabits >= 0.001, "the rate must be at least 0.001 Gb/s");
  require(config.delay_ns >= 0 && config.delay_ns <= 1e12, "the delay must be 0 to 1e12 ns");
  require(config.stall >= 0 && config.stall < 1,
          "the chance of a stall must be 0 or more, below 1");
  set_loss(config.loss);
  ports_.resize(config.nodes);
  if (!infiniband() && config.queues.has_queues()) {
    queues_.emplace(config.queues, cycles_per_byte_,
                    static_cast<uint64_t>(config.delay_ns / config.cycle_ns), config.seed + 2);
  }
  for (const FaultRule& rule : config.faults) {
    const auto absent = [&](std::optional<unsigned> port) {
      return port && *port != FaultRule::kWire && *port >= config.nodes;
    };
    if (absent(rule.from) || absent(rule.to)) {
      throw std::invalid_argument("fault '" + rule.text + "': the nodes are 0 to " +
                                  std::to_string(config.nodes - 1));
    }
    faults_.add(rule);
  }
}

void Fabric::set_loss(double loss) {
  require(loss >= 0 && loss <= 1, "the chance of loss must be 0 to 1");
  config_.loss = loss;
}

bool Fabric::transmit(unsigned node, uint64_t cycle, const std::optional<Beat>& beat) {
  const Port& port = ports_[node];
  if (!beat) {
    if (port.sending) breach(node, "left a gap in a frame");
    return true;
  }
  if (beat->bytes == 0 || beat->bytes > config_.data_bytes ||
      (!beat->last && beat->bytes != config_.data_bytes)) {
    breach(node, "offered a beat of the wrong length");
  }
  if (!wire_is_free(node, cycle)) return false;
  if (chance(config_.stall, stall_random_)) return false;
  carry(node, cycle, *beat);
  return true;
}

std::optional<Fabric::Beat> Fabric::receive(unsigned node, uint64_t cycle) {
  dequeue(node, cycle);
  if (ports_[node].arriving.empty() || chance(config_.stall, stall_random_)) return std::nullopt;
  return deliver(node, cycle);
}

unsigned Fabric::add_port(Receiver receiver) {
  ports_.emplace_back().receiver = std::move(receiver);
  return static_cast<unsigned>(ports_.size() - 1);
}

void Fabric::send(unsigned port, uint64_t cycle, Frame frame) {
  carry_whole(port, cycle, std::move(frame), /*relayed=*/false);
}

void Fabric::relay(unsigned port, uint64_t cycle, Frame frame) {
  carry_whole(port, cycle, std::move(frame), /*relayed=*/true);
}

bool Fabric::wire_is_free(unsigned port, uint64_t cycle) const {
  return ports_[port].transmit_free < static_cast<double>(cycle) + kSlackCycles;
}

void Fabric::cut_short(unsigned node, uint64_t cycle) {
  const uint8_t byte = 0;
  if (!ports_[node].sending) return;
  ports_[node].sending->bad = true;
  carry(node, cycle, {&byte, 1, /*last=*/true});
}

void Fabric::carry_whole(unsigned port, uint64_t cycle, Frame frame, bool relayed) {
  require(port >= config_.nodes && port < ports_.size(), "send() needs a port from add_port()");
  frame.resize(std::max<size_t>(frame.size(), framing_.least));
  for (size_t at = 0; at < frame.size(); at += config_.data_bytes) {
    const auto bytes =
        static_cast<unsigned>(std::min<size_t>(config_.data_bytes, frame.size() - at));
    carry(port, cycle, {&frame[at], bytes, at + bytes == frame.size()}, relayed);
  }
}

void Fabric::advance(uint64_t cycle) {
  release(cycle);
  if (queues_) queues_->advance(cycle);
  for (unsigned number = config_.nodes; number < ports_.size(); number++) {
    Port& port = ports_[number];
    dequeue(number, cycle);
    while (const std::optional<Beat> beat = deliver(number, cycle)) {
      if (beat->last && !beat->bad) port.receiver(port.delivered->bytes);
    }
  }
}

void Fabric::inject(unsigned port, Frame frame, bool bad_fcs) {
  require(port < ports_.size() && !frame.empty(), "inject() needs a port and at least one byte");
  auto transit = std::make_shared<Transit>();
  transit->due.resize(beats_in(frame));
  transit->bytes = std::move(frame);
  transit->complete = true;
  transit->bad = bad_fcs;
  ports_[port].arriving.push_back(std::move(transit));
}

std::optional<uint64_t> Fabric::next_event(unsigned port) const {
  const Port& state = ports_[port];
  if (state.sending) return 0;
  if (state.arriving.empty()) return queues_ ? queues_->next_departure(port) : std::nullopt;
  const std::vector<uint64_t>& due = state.arriving.front()->due;
  return due[std::min(state.next_beat, due.size() - 1)];
}

std::optional<uint64_t> Fabric::next_event() const {
  std::optional<uint64_t> first = queues_ ? queues_->next_arrival() : std::nullopt;
  for (unsigned port = 0; port < ports_.size(); port++) {
    const std::optional<uint64_t> event = next_event(port);
    if (event && (!first || *event < *first)) first = event;
  }
  for (const Late& late : late_) first = std::min(first.value_or(late.cycle), late.cycle);
  return first;
}

// Puts a beat on its port's wire, behind whatever is still going out.
void Fabric::carry(unsigned from, uint64_t cycle, const Beat& beat, bool relayed) {
  Port& port = ports_[from];
  port.transmit_free = std::max(port.transmit_free, static_cast<double>(cycle));
  const bool first = !port.sending;
  if (first) {
    port.sending = std::make_shared<Transit>();
    port.sending->from = from;
    port.sending->relayed = relayed;
    port.sending->start = port.transmit_free;
  }
  Transit& transit = *port.sending;
  const size_t before = transit.bytes.size();
  if (before == kShortFrameBytes) {
    transit.bytes.reserve(kFullFrameBytes);
    transit.due.reserve(kFullFrameBytes / config_.data_bytes);
  }
  transit.bytes.insert(transit.bytes.end(), beat.data, beat.data + beat.bytes);
  if (beat.last && transit.bytes.size() < framing_.least) transit.bytes.resize(framing_.least);

  const size_t wire_bytes = (first ? framing_.before : 0) + transit.bytes.size() - before +
                            (beat.last ? framing_.after : 0);
  port.transmit_free += static_cast<double>(wire_bytes) * cycles_per_byte_;
  const double arrival = port.transmit_free + config_.delay_ns / config_.cycle_ns;
  for (size_t beats = beats_in(transit.bytes); transit.due.size() < beats;) {
    transit.due.push_back(static_cast<uint64_t>(arrival));
  }

  if (first) begin_frame(port.sending);
  if (beat.last) end_frame(port);
}

void Fabric::begin_frame(const TransitPtr& transit) {
  const bool is_link_packet = infiniband() && transit->bytes.size() == ib::kLinkPacketBytes;
  if (is_link_packet || transit->relayed) {
    if (!is_link_packet || !chance(config_.flow_loss, loss_random_)) forward(transit);
    return;
  }
  transit->is_control = !infiniband() && is_mac_control(transit->bytes);
  if (transit->is_control) {
    if (config_.queues.pfc) unobserved_.push_back(transit);
    return;
  }
  statistics_.frames++;
  unobserved_.push_back(transit);
  transit->lost = chance(config_.loss, loss_random_);
  transit->held = transit->lost || trap_ || hook_ || !faults_.empty() || queues_;
  if (!transit->held) forward(transit);
}

void Fabric::end_frame(Port& port) {
  const TransitPtr transit = std::move(port.sending);
  port.transmit_free += framing_.gap * cycles_per_byte_;
  transit->complete = true;
  const Frame& frame = transit->bytes;
  if (transit->is_control) {
    if (queues_ && config_.queues.pfc) {
      queues_->expect(transit->due.back(), transit->from, {frame, transit->from});
    }
  } else if (!infiniband()) {
    port_of_address_[read_big_endian(&frame[kAddressBytes], kAddressBytes)] = transit->from;
  } else if (transit->from < config_.nodes && ib::is_packet(frame)) {
    port_of_address_[ib::slid_of(frame)] = transit->from;
  }
  notify_observers();
  if (!transit->held || (trap_ && trap_(transit->from, frame))) return;
  if (transit->lost) {
    statistics_.lost++;
  } else {
    apply_faults(*transit);
  }
}

void Fabric::apply_faults(const Transit& sent) {
  auto transit = std::make_shared<Transit>(sent);
  const Hook hook = hook_;  // It may replace itself.
  const Verdict verdict = hook ? hook(sent.from, transit->bytes) : Verdict::kPass;
  transit->bytes.resize(std::max<size_t>(transit->bytes.size(), framing_.least));
  const auto named = [this](unsigned port) {
    return port < config_.nodes ? port : FaultRule::kWire;
  };
  std::optional<unsigned> to = destination_of(transit->bytes);
  if (infiniband() && ports_[sent.from].peer < config_.nodes) to = ports_[sent.from].peer;
  if (to) to = named(*to);
  const Faults::Fate fate = verdict == Verdict::kDrop
                                ? Faults::Fate{0}
                                : faults_.decide(named(sent.from), to, transit->bytes);
  if (fate.copies == 0) {
    statistics_.lost++;
    return;
  }
  transit->due.resize(beats_in(transit->bytes), sent.due.back());
  transit->bad = sent.bad || verdict == Verdict::kBadFcs || fate.bad_fcs;

  if (fate.hold_ns == 0) {
    for (unsigned copy = 0; copy < fate.copies; copy++) forward(transit);
    overtake(*transit);
  } else {
    const double hold = std::ceil(static_cast<double>(fate.hold_ns) / config_.cycle_ns);
    const uint64_t cycle = sent.due.back() + static_cast<uint64_t>(hold);
    late_.insert(late_.end(), fate.copies, {transit, cycle, fate.overtaken_by});
  }
}

// Forwards, right behind a frame, those that waited for it to pass.
void Fabric::overtake(const Transit& passing) {
  late_.remove_if([&](Late& late) {
    const bool waits = late.transit->from == passing.from && late.overtaken_by != 0;
    if (!waits || --late.overtaken_by != 0) return false;
    forward(late.transit);
    return true;
  });
}

void Fabric::release(uint64_t cycle) {
  late_.remove_if([&](const Late& late) {
    if (late.cycle <= cycle) forward(late.transit);
    return late.cycle <= cycle;
  });
}

// Nothing for a frame that is flooded.
std::optional<unsigned> Fabric::destination_of(const Frame& frame) const {
  if (infiniband() && !ib::is_packet(frame)) return std::nullopt;
  const uint64_t address =
      infiniband() ? ib::dlid_of(frame) : read_big_endian(frame.data(), kAddressBytes);
  const bool group = infiniband() ? address >= ib::kFirstGroupLid : (frame[0] & 1) != 0;
  const auto known = port_of_address_.find(address);
  if (group || known == port_of_address_.end()) return std::nullopt;
  return known->second;
}

void Fabric::forward(const TransitPtr& transit) {
  if (infiniband()) {
    if (const auto peer = ports_[transit->from].peer) ports_[*peer].arriving.push_back(transit);
    return;
  }
  const std::optional<unsigned> destination = destination_of(transit->bytes);
  for (unsigned to = 0; to < ports_.size(); to++) {
    const bool absent = to < config_.nodes && (config_.absent >> to & 1) != 0;
    if (to == transit->from || absent || to != destination.value_or(to)) continue;
    if (queues_) {
      queues_->expect(transit->due.back(), to, {transit->bytes, transit->from, transit->bad});
    } else {
      ports_[to].arriving.push_back(transit);
    }
  }
}

void Fabric::dequeue(unsigned to, uint64_t cycle) {
  if (!queues_ || !ports_[to].arriving.empty()) return;
  if (auto parcel = queues_->take(to, cycle)) inject(to, std::move(parcel->frame), parcel->bad);
}

void Fabric::notify_observers() {
  while (!unobserved_.empty() && unobserved_.front()->complete) {
    const TransitPtr transit = std::move(unobserved_.front());
    unobserved_.pop_front();
    const auto time_ns = static_cast<uint64_t>(std::llround(transit->start * config_.cycle_ns));
    for (const Observer& observer : observers_) observer(transit->from, transit->bytes, time_ns);
  }
}

// The next beat for a port, once it has arrived and the port's own wire has room for it.
std::optional<Fabric::Beat> Fabric::deliver(unsigned to, uint64_t cycle) {
  Port& port = ports_[to];
  if (port.arriving.empty()) return std::nullopt;
  const Transit& transit = *port.arriving.front();
  const auto now = static_cast<double>(cycle);
  if (port.next_beat >= transit.due.size() || transit.due[port.next_beat] > cycle ||
      port.receive_free >= now + kSlackCycles) {
    return std::nullopt;
  }
  const size_t at = port.next_beat++ * config_.data_bytes;
  Beat beat;
  beat.data = &transit.bytes[at];
  beat.bytes =
      static_cast<unsigned>(std::min<size_t>(config_.data_bytes, transit.bytes.size() - at));
  beat.last = transit.complete && port.next_beat == transit.due.size();
  beat.bad = beat.last && transit.bad;

  const unsigned wire_bytes =
      beat.bytes + (beat.last ? framing_.after + framing_.gap + framing_.before : 0);
  port.receive_free = std::max(port.receive_free, now) + wire_bytes * cycles_per_byte_;
  if (beat.last) {
    port.delivered = std::move(port.arriving.front());
    port.arriving.pop_front();
    port.next_beat = 0;
    if (infiniband() && (to >= config_.nodes || !ib::is_packet(transit.bytes))) return beat;
    for (const ArrivalObserver& observer : arrival_observers_)
      observer(to, transit.bytes, beat.bad);
  }
  return beat;
}

size_t Fabric::beats_in(const Frame& frame) const {
  return (frame.size() + config_.data_bytes - 1) / config_.data_bytes;
}

}  // namespace tb
