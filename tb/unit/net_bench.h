// Plays the transport, firmware and the MAC around net_port. Tests queue work, call settle(), and
// look at what came out. The bench checks the port's stream contracts as it goes.
#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <random>
#include <vector>

#include "Vdut.h"
#include "hca_regs.h"
#include "profile.h"
#include "tb/models/fabric.h"
#include "tb/models/roce_frame.h"

namespace tb {

using Bytes = std::vector<uint8_t>;
constexpr unsigned kDataBytes = PROFILE_DATA_BYTES;
constexpr uint64_t kGroupMac = uint64_t{1} << 40;  // The bit that makes a MAC address a group's.

// Which of the optional headers a path's frames have.
struct Format {
  bool vlan = false, ipv6 = false;
};

// What this profile has.
std::vector<Format> formats();
std::vector<uint8_t> opcodes(hca_service service);

// A QP's entries of both tables. An address handle uses only the second.
struct Path : hca_path_context, hca_address_context {};

// What the transport learns of a packet, as the frame that would carry it with no addresses. The
// QP's index stands for its number.
Frame transport_view(const roce::Packet& packet, std::optional<unsigned> qp = std::nullopt);

class NetBench {
 public:
  // The chance that each of the port's neighbours acts in a cycle.
  struct Pace {
    double transport_tx = 1, transport_rx = 1, release = 1;
    double firmware_tx = 1, firmware_rx = 1;
    double mac_tx = 1, mac_rx = 1;
  };
  enum class Fragments { kAligned, kScattered, kCancelled };

  explicit NetBench(uint64_t seed = 1);

  // A path with random addresses, which is also written to the port.
  Path add_path(unsigned qp, hca_service service = HCA_SERVICE_RC, Format format = {});
  Path add_loopback(unsigned qp);  // The QP is its own peer.
  Path random_path(unsigned qp, hca_service service, Format format);
  void write_path(unsigned qp, const Path& path);
  void write_handle(unsigned handle, const hca_address_context& address);
  void write_table(hca_table_id table, unsigned index, const void* entry, size_t bytes);

  // A packet with random fields and payload, as the port must send it on a path or may receive it.
  // The path's service is added to the opcode.
  roce::Packet outgoing(const Path& path, uint8_t opcode, size_t bytes);
  roce::Packet incoming(const Path& path, uint8_t opcode, size_t bytes);
  Bytes random_bytes(size_t size);
  unsigned below(size_t limit) { return static_cast<unsigned>(random_() % limit); }

  void send(unsigned qp, const roce::Packet& packet, Fragments how = Fragments::kScattered);
  void send_datagram(unsigned qp, unsigned handle, const roce::Packet& packet,
                     Fragments how = Fragments::kScattered);
  void send_from_firmware(const Frame& frame);
  void arrive(const Frame& frame, bool mac_error = false);

  // Runs until nothing has moved for a while. Returns the cycles up to the last movement.
  uint64_t settle();
  void tick();
  void set_time(uint32_t ticks) { dut_->now_i = ticks; }  // Of 1,024 ns. It otherwise stands still.

  [[nodiscard]] uint64_t count(hca_net_counter counter) const { return counters_[counter]; }
  [[nodiscard]] bool busy() const { return dut_->busy_o != 0; }
  [[nodiscard]] uint64_t cycle() const { return cycle_; }

  Pace pace;
  Fabric* fabric = nullptr;  // If set, node 0 of it stands for the bench's own MAC.

  std::vector<Frame> wire, firmware;
  std::vector<Frame> delivered;  // Each a transport_view().
  std::vector<Bytes> routes;     // The IP header of each datagram among them.
  uint64_t discarded = 0, releases = 0;
  std::optional<uint64_t> first_wire_cycle, first_descriptor_cycle;

 private:
  struct Beat {
    Bytes data;
    unsigned lane = 0, bytes = 0;
    bool last = false, bad = false;
  };
  struct Descriptor {
    unsigned qp, handle;
    roce::Packet packet;
  };
  struct Held {  // A received packet whose bytes, from its IP header if a datagram, are being read.
    roce::Packet packet;
    unsigned position, bytes, route_distance, route_bytes;
    bool releases, discard;
    Bytes read;
  };

  bool acts(double chance);
  void queue_beats(std::deque<Beat>& beats, const Bytes& bytes, unsigned width, bool bad);
  void drive_transport();
  void drive_firmware();
  void drive_mac();
  void drive_ring();
  void deliver(Held& held);
  void sample_transport();
  void sample_firmware();
  void sample_mac();
  void clock();

  std::mt19937_64 random_;
  VerilatedContext context_;
  std::unique_ptr<Vdut> dut_;
  uint64_t cycle_ = 0, last_movement_ = 0;
  std::array<uint64_t, HCA_NET_COUNTER_COUNT> counters_{};

  std::map<unsigned, unsigned> services_;
  std::deque<Descriptor> descriptors_;
  std::deque<Beat> fragments_, firmware_words_, arriving_;
  bool descriptor_offered_ = false, fragment_offered_ = false, word_offered_ = false;
  std::deque<Held> held_;
  Frame wire_frame_, firmware_frame_;
};

}  // namespace tb
