// The queues of a store-and-forward Ethernet switch: a finite buffer at each output, ECN marking,
// and priority flow control. CNPs and pauses go ahead of all other frames, which share one
// priority.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <random>

#include "frame.h"

namespace tb {

struct SwitchConfig {
  uint64_t buffer_bytes = 0;  // At each output; 0 for no limit.
  // A frame that leaves so much behind it is marked: never below the least, always above the most,
  // and between them with a chance that rises to `ecn_chance`.
  bool ecn = false;
  uint64_t ecn_least_bytes = 40'000;
  uint64_t ecn_most_bytes = 60'000;
  double ecn_chance = 0.2;
  // An input is paused from when so much of its data waits, until half of that is left.
  bool pfc = false;
  uint64_t pfc_bytes = 100'000;
  unsigned priority = 3;

  [[nodiscard]] bool has_queues() const { return buffer_bytes != 0 || ecn || pfc; }
};

// Whether a frame, of which six bytes are enough, is for the port at the other end of its cable.
bool is_mac_control(const Frame& frame);
// IEEE 802.1Qbb. A quantum is the time of 512 bits.
Frame make_pause(unsigned priority, uint16_t quanta);
std::optional<uint16_t> pause_quanta(const Frame& frame, unsigned priority);

class EthernetSwitch {
 public:
  struct Parcel {
    Frame frame;
    unsigned from = 0;
    bool bad = false;
  };

  // Of one port.
  struct Statistics {
    uint64_t queued_bytes = 0;  // Now.
    uint64_t dropped = 0, marked = 0;
    uint64_t pauses_sent = 0, pauses_obeyed = 0;
  };

  // Throws std::invalid_argument. Its own pauses take `delay_cycles` to arrive.
  EthernetSwitch(const SwitchConfig& config, double cycles_per_byte, uint64_t delay_cycles,
                 uint64_t seed);

  // A frame will have arrived whole in that cycle. A pause is for the port that it came from.
  void expect(uint64_t cycle, unsigned to, Parcel parcel);
  // What a port whose wire is free sends next. Cycles never go back.
  std::optional<Parcel> take(unsigned to, uint64_t cycle);
  void advance(uint64_t cycle);

  [[nodiscard]] std::optional<uint64_t> next_departure(unsigned to) const;
  [[nodiscard]] std::optional<uint64_t> next_arrival() const;
  [[nodiscard]] Statistics statistics(unsigned port) const;

 private:
  struct Arrival {
    unsigned to;
    Parcel parcel;
    bool is_own = false;
  };

  struct Port {
    std::deque<Parcel> express, data;
    uint64_t resumes = 0;
    uint64_t held_bytes = 0;         // That came in here and still wait.
    std::optional<uint64_t> renews;  // While it is asked to pause.
    Statistics statistics;
  };

  void admit(uint64_t cycle, Arrival arrival);
  void control_flow(unsigned from, uint64_t cycle);
  bool should_mark(uint64_t queued_bytes);
  [[nodiscard]] uint64_t cycles_of(unsigned quanta) const;

  SwitchConfig config_;
  double cycles_per_byte_;
  uint64_t delay_cycles_;
  std::mt19937_64 random_;
  std::multimap<uint64_t, Arrival> arrivals_;
  std::map<unsigned, Port> ports_;
};

}  // namespace tb
