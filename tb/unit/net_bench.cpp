#include "net_bench.h"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <stdexcept>
#include <utility>

#include "tb/models/mac_pins.h"

namespace tb {
namespace {

constexpr unsigned log2(unsigned value) {
  unsigned bits = 0;
  while ((1U << bits) < value) bits++;
  return bits;
}

constexpr unsigned kLaneBits = log2(kDataBytes);
constexpr unsigned kQpBits = log2(PROFILE_NUM_QPS);
constexpr unsigned kPositionBits = log2(PROFILE_RX_BUFFER_BYTES) + 1;
constexpr unsigned kPayloadBits = log2(std::max(PROFILE_RAW_FRAME_BYTES, 4096U) + 1);
constexpr unsigned kOperandBits = PROFILE_HAS_ATOMICS != 0 ? 64 : 1;
constexpr std::array kServiceBits{roce::kRc, roce::kUc, roce::kUd};
constexpr uint64_t kQuietCycles = 300;
constexpr uint64_t kLoopbackCycles = 4096 / kDataBytes;  // Such a frame moves unseen.
constexpr uint64_t kMaxCycles = 5'000'000;

// Walks over the fields of a packed struct in a Verilated port, from the last field to the first.
class Fields {
 public:
  explicit Fields(void* port) : bytes_(static_cast<uint8_t*>(port)) {}

  Fields& put(uint64_t value, unsigned bits) {
    for (unsigned i = 0; i < bits; i++, at_++) {
      bytes_[at_ / 8] = (bytes_[at_ / 8] & ~(1U << at_ % 8)) | (value >> i & 1) << at_ % 8;
    }
    return *this;
  }
  uint64_t take(unsigned bits) {
    uint64_t value = 0;
    for (unsigned i = 0; i < bits; i++, at_++) {
      value |= static_cast<uint64_t>(bytes_[at_ / 8] >> at_ % 8 & 1) << i;
    }
    return value;
  }

 private:
  uint8_t* bytes_;
  unsigned at_ = 0;
};

// The four fields of a packet_t that the headers after the BTH share.
struct Shared {
  uint64_t address;
  uint32_t key, length, word;
};

Shared shared_fields(const roce::Packet& packet, unsigned handle) {
  Shared shared{packet.address, packet.key, packet.length, packet.immediate};
  if (roce::has_aeth(packet.opcode)) shared.word = uint32_t{packet.syndrome} << 24 | packet.msn;
  if (roce::has_ieth(packet.opcode)) shared.word = packet.invalidate_key;
  if (packet.opcode == roce::kAtomicAck) shared.address = packet.original;
  if (roce::is_atomic(packet.opcode)) {
    shared.length = packet.swap_or_add >> 32;
    shared.word = packet.swap_or_add;
  }
  if (roce::has_deth(packet.opcode)) {
    shared.address = uint64_t{packet.qpn} << 32 | handle;
    shared.key = packet.qkey;
  }
  return shared;
}

void put_packet(Fields fields, unsigned qp, unsigned handle, const roce::Packet& packet) {
  const Shared shared = shared_fields(packet, handle);
  fields.put(packet.payload.size(), kPayloadBits)
      .put(packet.compare, kOperandBits)
      .put(shared.word, 32)
      .put(shared.length, 32)
      .put(shared.key, 32)
      .put(shared.address, 64)
      .put(packet.psn, 24)
      .put(packet.ack_request ? 1 : 0, 1)
      .put(packet.solicited ? 1 : 0, 1)
      .put(roce::operation_of(packet.opcode), 8)
      .put(qp, kQpBits);
}

// All but payload_bytes. Each field is given to every header that may have it.
roce::Packet take_packet(Fields& fields) {
  roce::Packet packet;
  packet.compare = fields.take(kOperandBits);
  packet.immediate = packet.invalidate_key = fields.take(32);
  packet.syndrome = packet.immediate >> 24;
  packet.msn = packet.immediate & 0xffffff;
  packet.length = fields.take(32);
  packet.swap_or_add = uint64_t{packet.length} << 32 | packet.immediate;
  packet.key = packet.qkey = fields.take(32);
  packet.address = packet.original = fields.take(64);
  packet.source_qpn = packet.address >> 32;
  packet.psn = fields.take(24);
  packet.ack_request = fields.take(1) != 0;
  packet.solicited = fields.take(1) != 0;
  packet.opcode = fields.take(8);
  packet.qpn = fields.take(kQpBits);
  return packet;
}

void append(Bytes& to, const void* port, size_t from, size_t size) {
  const auto* bytes = static_cast<const uint8_t*>(port) + from;
  to.insert(to.end(), bytes, bytes + size);
}

void load(void* port, const Bytes& data) { std::memcpy(port, data.data(), data.size()); }

}  // namespace

std::vector<Format> formats() {
  std::vector<Format> all;
  for (unsigned vlan = 0; vlan <= PROFILE_HAS_VLAN; vlan++) {
    for (unsigned ipv6 = 0; ipv6 <= PROFILE_HAS_IPV6; ipv6++) all.push_back({vlan != 0, ipv6 != 0});
  }
  return all;
}

std::vector<uint8_t> opcodes(hca_service service) {
  if (service == HCA_SERVICE_UD) return {roce::kSendOnly, roce::kSendOnlyImm};
  std::vector<uint8_t> all(service == HCA_SERVICE_UC ? roce::kWriteOnlyImm + 1 : roce::kAck + 1);
  std::iota(all.begin(), all.end(), 0);
  if (service == HCA_SERVICE_RC && PROFILE_HAS_ATOMICS != 0) {
    all.insert(all.end(), {roce::kAtomicAck, roce::kCompareSwap, roce::kFetchAdd});
  }
  if (service == HCA_SERVICE_RC && PROFILE_HAS_FAST_KEYS != 0) {
    all.insert(all.end(), {roce::kSendLastInv, roce::kSendOnlyInv});
  }
  return all;
}

Frame transport_view(const roce::Packet& packet, std::optional<unsigned> qp) {
  const roce::Packet blank;
  roce::Packet view = packet;
  view.destination_mac = view.source_mac = view.destination_ip = view.source_ip = 0;
  view.traffic_class = view.identification = view.udp_checksum = view.congestion = 0;
  view.fragment = blank.fragment;
  view.hop_limit = blank.hop_limit;
  view.source_port = blank.source_port;
  view.migration = blank.migration;
  view.pkey = blank.pkey;
  view.vlan_tag.reset();
  view.ipv6 = false;
  view.qpn = qp.value_or(packet.qpn % PROFILE_NUM_QPS);
  if (roce::has_deth(view.opcode)) {
    view.ack_request = false;
  } else {
    view.opcode = roce::operation_of(view.opcode);
  }
  return roce::build(view);
}

NetBench::NetBench(uint64_t seed) : random_(seed) {
  context_.randReset(2);
  context_.randSeed(static_cast<int>(seed));
  dut_ = std::make_unique<Vdut>(&context_);
  dut_->table_write_i = 0;
  dut_->tx_fragment_i = 0;
  dut_->fw_tx_i = 0;
  dut_->rx_read_i = dut_->rx_read_row_i = dut_->rx_release_i = 0;
  dut_->mac_rx_bytes_i = dut_->mac_rx_last_i = dut_->mac_rx_bad_i = 0;
  drive_transport();
  drive_firmware();
  drive_mac();
  drive_ring();
  dut_->clk_i = 0;
  dut_->rst_i = 1;
  dut_->eval();
  clock();
  dut_->rst_i = 0;
  while (dut_->clearing_o != 0) tick();
}

Path NetBench::random_path(unsigned qp, hca_service service, Format format) {
  Path path{};
  load(&path, random_bytes(sizeof path));
  path.local_qpn = (1 + below((1U << (24 - kQpBits)) - 2)) * PROFILE_NUM_QPS + qp;
  path.valid = 1;
  path.service = service;
  if (service != HCA_SERVICE_UD) path.peer = below(roce::kGroupQpn);
  path.pkey |= 0x8001;
  path.loopback = 0;
  path.local_mac &= ~kGroupMac;
  path.remote_mac &= ~kGroupMac;
  path.vlan_tag = format.vlan ? path.vlan_tag | 1U << below(12) : 0;
  path.ipv6 = format.ipv6 ? 1 : 0;
  return path;
}

Path NetBench::add_path(unsigned qp, hca_service service, Format format) {
  const Path path = random_path(qp, service, format);
  write_path(qp, path);
  return path;
}

Path NetBench::add_loopback(unsigned qp) {
  Path path = random_path(qp, HCA_SERVICE_RC, {});
  path.loopback = 1;
  path.peer = path.local_qpn;
  path.remote_mac = path.local_mac;
  path.remote_ipv4 = path.local_ipv4;
  write_path(qp, path);
  return path;
}

void NetBench::write_path(unsigned qp, const Path& path) {
  const hca_address_context& address = path;
  const hca_path_context& context = path;
  write_table(HCA_TABLE_ID_ADDRESS, qp, &address, sizeof address);
  write_table(HCA_TABLE_ID_PATH, qp, &context, sizeof context);
  services_[qp] = path.service;
}

void NetBench::write_handle(unsigned handle, const hca_address_context& address) {
  write_table(HCA_TABLE_ID_ADDRESS, PROFILE_NUM_QPS + handle, &address, sizeof address);
}

void NetBench::write_table(hca_table_id table, unsigned index, const void* entry, size_t bytes) {
  std::vector<uint32_t> words(bytes / 4);
  std::memcpy(words.data(), entry, bytes);
  for (size_t word = words.size(); word-- > 0;) {
    Fields fields(&dut_->table_write_i);
    fields.put(words[word], 32).put(word, 4).put(index, 18).put(table, 4).put(1, 1);
    tick();
  }
  dut_->table_write_i = 0;
}

roce::Packet NetBench::outgoing(const Path& path, uint8_t opcode, size_t bytes) {
  roce::Packet packet;
  packet.destination_mac = path.remote_mac;
  packet.source_mac = path.local_mac;
  if (path.vlan_tag != 0) packet.vlan_tag = static_cast<uint16_t>(path.vlan_tag);
  packet.traffic_class = path.traffic_class;
  packet.hop_limit = path.hop_limit;
  packet.source_ip = path.local_ipv4;
  packet.destination_ip = path.remote_ipv4;
  packet.ipv6 = path.ipv6 != 0;
  packet.flow_label = path.flow_label;
  packet.source_ipv6 = roce::make_ipv6(path.local_ipv6_high, path.local_ipv6_low);
  packet.destination_ipv6 = roce::make_ipv6(path.remote_ipv6_high, path.remote_ipv6_low);
  packet.source_port = 0xc000 + path.source_port;
  packet.pkey = path.pkey;

  const bool datagram = path.service == HCA_SERVICE_UD;
  packet.opcode = kServiceBits.at(path.service) | opcode;
  packet.qpn = datagram ? below(roce::kGroupQpn) : path.peer;
  packet.qkey = path.peer;
  packet.source_qpn = path.local_qpn;
  packet.solicited = acts(0.5);
  packet.ack_request = !datagram && acts(0.5);
  packet.psn = below(1 << 24);
  for (uint64_t* field :
       {&packet.address, &packet.swap_or_add, &packet.compare, &packet.original}) {
    *field = random_();
  }
  for (uint32_t* field : {&packet.key, &packet.length, &packet.immediate, &packet.invalidate_key}) {
    *field = random_();
  }
  packet.syndrome = random_();
  packet.msn = below(1 << 24);
  const bool bare =
      opcode == roce::kReadRequest || (opcode >= roce::kAck && opcode <= roce::kFetchAdd);
  if (!bare) packet.payload = random_bytes(bytes);
  return packet;
}

roce::Packet NetBench::incoming(const Path& path, uint8_t opcode, size_t bytes) {
  roce::Packet packet = outgoing(path, opcode, bytes);
  std::swap(packet.destination_mac, packet.source_mac);
  std::swap(packet.destination_ip, packet.source_ip);
  std::swap(packet.destination_ipv6, packet.source_ipv6);
  packet.qpn = path.local_qpn;
  packet.source_qpn = below(1 << 24);
  packet.ack_request = acts(0.5);
  return packet;
}

Bytes NetBench::random_bytes(size_t size) {
  Bytes bytes(size);
  for (uint8_t& byte : bytes) byte = random_();
  return bytes;
}

void NetBench::send(unsigned qp, const roce::Packet& packet, Fragments how) {
  send_datagram(qp, 0, packet, how);
}

void NetBench::send_datagram(unsigned qp, unsigned handle, const roce::Packet& packet,
                             Fragments how) {
  descriptors_.push_back({qp, handle, packet});
  if (how == Fragments::kAligned) return queue_beats(fragments_, packet.payload, kDataBytes, false);

  const bool cancel = how == Fragments::kCancelled;
  size_t left = cancel ? below(packet.payload.size() + 1) : packet.payload.size();
  const uint8_t* next = packet.payload.data();
  for (bool last = false; !last;) {
    Beat fragment{random_bytes(kDataBytes)};
    fragment.lane = acts(0.5) ? 0 : below(kDataBytes);
    const unsigned most = std::min<size_t>(left, kDataBytes - fragment.lane);
    fragment.bytes = acts(0.6) ? most : below(most + 1);
    std::copy_n(next, fragment.bytes, &fragment.data[fragment.lane]);
    next += fragment.bytes;
    left -= fragment.bytes;
    fragment.last = last = left == 0 && acts(0.8);
    fragment.bad = last && cancel;
    fragments_.push_back(fragment);
  }
}

void NetBench::send_from_firmware(const Frame& frame) {
  queue_beats(firmware_words_, frame, 4, false);
}

void NetBench::arrive(const Frame& frame, bool mac_error) {
  queue_beats(arriving_, frame, kDataBytes, mac_error);
}

void NetBench::queue_beats(std::deque<Beat>& beats, const Bytes& bytes, unsigned width, bool bad) {
  size_t at = 0;
  do {
    Beat beat{random_bytes(width)};
    beat.bytes = std::min<size_t>(width, bytes.size() - at);
    std::copy_n(bytes.data() + at, beat.bytes, beat.data.begin());
    at += beat.bytes;
    beat.last = at == bytes.size();
    beat.bad = beat.last && bad;
    beats.push_back(beat);
  } while (at < bytes.size());
}

uint64_t NetBench::settle() {
  const uint64_t start = last_movement_ = cycle_;
  while (cycle_ - last_movement_ < kQuietCycles + (busy() ? kLoopbackCycles : 0)) {
    if (cycle_ - start > kMaxCycles) throw std::runtime_error("the port never came to rest");
    tick();
  }
  return last_movement_ - start;
}

void NetBench::tick() {
  drive_ring();
  drive_transport();
  drive_firmware();
  drive_mac();
  dut_->eval();
  sample_transport();
  sample_firmware();
  sample_mac();
  for (size_t i = 0; i < counters_.size(); i++) counters_[i] += dut_->events_o >> i & 1;
  if (dut_->events_o != 0) last_movement_ = cycle_;
  clock();
}

void NetBench::clock() {
  dut_->clk_i = 1;
  dut_->eval();
  dut_->clk_i = 0;
  cycle_++;
}

bool NetBench::acts(double chance) {
  return chance >= 1 || std::bernoulli_distribution(chance)(random_);
}

void NetBench::drive_transport() {
  if (!descriptor_offered_ && !descriptors_.empty() && acts(pace.transport_tx)) {
    const Descriptor& next = descriptors_.front();
    put_packet(Fields(&dut_->tx_packet_i), next.qp, next.handle, next.packet);
    descriptors_.pop_front();
    descriptor_offered_ = true;
  }
  if (!fragment_offered_ && !fragments_.empty() && acts(pace.transport_tx)) {
    const Beat& next = fragments_.front();
    Fields fields(&dut_->tx_fragment_i);
    fields.put(next.bad ? 1 : 0, 1).put(next.last ? 1 : 0, 1);
    fields.put(next.bytes, kLaneBits + 1).put(next.lane, kLaneBits);
    load(&dut_->tx_fragment_bytes_i, next.data);
    fragments_.pop_front();
    fragment_offered_ = true;
  }
  dut_->tx_packet_valid_i = descriptor_offered_;
  dut_->tx_fragment_valid_i = fragment_offered_;
  dut_->rx_packet_ready_i = acts(pace.transport_rx);
}

void NetBench::sample_transport() {
  if (descriptor_offered_ && dut_->tx_packet_ready_o != 0) descriptor_offered_ = false;
  if (fragment_offered_ && dut_->tx_fragment_ready_o != 0) {
    fragment_offered_ = false;
    last_movement_ = cycle_;
  }
  if (dut_->rx_packet_valid_o == 0 || dut_->rx_packet_ready_i == 0) return;
  Fields fields(&dut_->rx_packet_o);
  Held& held = held_.emplace_back();
  held.discard = fields.take(1) != 0;
  held.releases = fields.take(1) != 0;
  held.route_bytes = fields.take(6);
  held.route_distance = fields.take(7);
  held.position = fields.take(kPositionBits);
  held.bytes = fields.take(kPayloadBits);
  held.packet = take_packet(fields);
  if (!held.discard && services_.at(held.packet.qpn) == HCA_SERVICE_UD) {
    held.packet.opcode |= roce::kUd;
    held.position -= held.route_distance;
    held.bytes += held.route_distance;
  }
  if (!first_descriptor_cycle) first_descriptor_cycle = cycle_;
  last_movement_ = cycle_;
}

// Reads the oldest packet a row at a time, then releases it.
void NetBench::drive_ring() {
  const bool was_reading = dut_->rx_read_i != 0;
  dut_->rx_read_i = dut_->rx_release_valid_i = 0;
  if (held_.empty()) return;
  Held& held = held_.front();
  if (was_reading) {
    const unsigned lane = (held.position + held.read.size()) % kDataBytes;
    append(held.read, &dut_->rx_read_bytes_o, lane,
           std::min<size_t>(kDataBytes - lane, held.bytes - held.read.size()));
  }
  if (!acts(pace.release)) return;
  last_movement_ = cycle_;
  if (!held.discard && held.read.size() < held.bytes) {
    dut_->rx_read_i = 1;
    dut_->rx_read_row_i = (held.position + held.read.size()) % PROFILE_RX_BUFFER_BYTES / kDataBytes;
    return;
  }
  dut_->rx_release_valid_i = held.releases;
  dut_->rx_release_i = (held.position + held.bytes) % (1U << kPositionBits);
  releases += held.releases ? 1 : 0;
  if (held.discard) {
    discarded++;
  } else {
    deliver(held);
  }
  held_.pop_front();
}

void NetBench::deliver(Held& held) {
  auto payload = held.read.begin();
  if (roce::has_deth(held.packet.opcode)) {
    routes.emplace_back(payload, payload + held.route_bytes);
    payload += held.route_distance;
  }
  held.packet.payload.assign(payload, held.read.end());
  delivered.push_back(roce::build(held.packet));
}

void NetBench::drive_firmware() {
  if (!word_offered_ && !firmware_words_.empty() && acts(pace.firmware_tx)) {
    const Beat& next = firmware_words_.front();
    Fields fields(&dut_->fw_tx_i);
    fields.put(next.last ? 1 : 0, 1).put(next.bytes, 3);
    for (const uint8_t byte : next.data) fields.put(byte, 8);
    firmware_words_.pop_front();
    word_offered_ = true;
  }
  dut_->fw_tx_valid_i = word_offered_;
  dut_->fw_rx_ready_i = acts(pace.firmware_rx);
}

void NetBench::sample_firmware() {
  if (word_offered_ && dut_->fw_tx_ready_o != 0) {
    word_offered_ = false;
    last_movement_ = cycle_;
  }
  if (dut_->fw_rx_valid_o == 0 || dut_->fw_rx_ready_i == 0) return;
  Fields fields(&dut_->fw_rx_o);
  const bool last = fields.take(1) != 0;
  const uint64_t bytes = fields.take(3);
  if (bytes == 0 || bytes > 4 || (bytes < 4 && !last)) throw std::runtime_error("a short word");
  for (uint64_t i = 0; i < bytes; i++) firmware_frame_.push_back(fields.take(8));
  if (last) firmware.push_back(std::exchange(firmware_frame_, {}));
  last_movement_ = cycle_;
}

void NetBench::drive_mac() {
  if (fabric != nullptr) {
    exchange_mac_pins(*dut_, *fabric, 0, cycle_);
    fabric->advance(cycle_);
    return;
  }
  dut_->mac_tx_ready_i = acts(pace.mac_tx);
  dut_->mac_rx_valid_i = !arriving_.empty() && acts(pace.mac_rx);
  if (dut_->mac_rx_valid_i == 0) return;
  const Beat& next = arriving_.front();
  load(&dut_->mac_rx_data_i, next.data);
  dut_->mac_rx_bytes_i = next.bytes;
  dut_->mac_rx_last_i = next.last;
  dut_->mac_rx_bad_i = next.bad;
  arriving_.pop_front();
  last_movement_ = cycle_;
}

void NetBench::sample_mac() {
  if (dut_->mac_tx_valid_o == 0) {
    if (!wire_frame_.empty()) throw std::runtime_error("a gap in a transmitted frame");
    return;
  }
  if (!first_wire_cycle) first_wire_cycle = cycle_;
  if (dut_->mac_tx_ready_i == 0) return;
  const bool last = dut_->mac_tx_last_o != 0;
  if (!last && dut_->mac_tx_bytes_o != kDataBytes) throw std::runtime_error("a short beat");
  append(wire_frame_, &dut_->mac_tx_data_o, 0, dut_->mac_tx_bytes_o);
  if (last) wire.push_back(std::exchange(wire_frame_, {}));
  last_movement_ = cycle_;
}

}  // namespace tb
