// A fabric: the MACs and the cables, and for Ethernet a learning switch.
// InfiniBand's cables each lead to one other port, and its frames end with their VCRC. Link packets
// take their time on the wire, but only `flow_loss` harms them and no observer sees them.
//
// It has no clock. Each call names the current cycle, which may jump forward but never back.
// Forwarding is cut-through, so a frame that meets no other is late by just the wire's delay, and
// buffers are unlimited. That changes with any feature of `queues`. MAC control frames go no
// further than the switch, and observers see them only if it obeys them.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <list>
#include <memory>
#include <optional>
#include <random>
#include <unordered_map>
#include <vector>

#include "ethernet_switch.h"
#include "faults.h"
#include "frame.h"

namespace tb {

enum class LinkType { kRoce, kInfiniband };

// The defaults are the reference bench.
struct FabricConfig {
  LinkType link = LinkType::kRoce;
  uint32_t absent = 0;       // A bit for each node that is on another fabric.
  unsigned nodes = 2;        // Ports with an adapter on them, 1 to 16.
  unsigned data_bytes = 64;  // Width of the adapters' MAC port, 8 to 64.
  double cycle_ns = 4;
  double gigabits = 100;  // Preamble, padding, FCS and gap are counted, or the delimiters.
  double delay_ns = 100;  // From one port to another.
  double loss = 0;        // Chance of losing each frame.
  double flow_loss = 0;   // And each link packet.
  double stall = 0;       // Chance, below 1, that a MAC pauses in a cycle, each way.
  uint64_t seed = 1;
  std::vector<FaultRule> faults;
  SwitchConfig queues;
};

class Fabric {
 public:
  static constexpr unsigned kMaxNodes = 16;

  // Part of a frame at a MAC port. It is data_bytes long unless it is the last.
  struct Beat {
    const uint8_t* data = nullptr;
    unsigned bytes = 0;
    bool last = false;
    bool bad = false;  // With last: the FCS was wrong.
  };

  enum class Verdict { kPass, kDrop, kBadFcs };
  using Hook = std::function<Verdict(unsigned from, Frame& frame)>;
  using Trap = std::function<bool(unsigned from, const Frame& frame)>;
  using Observer = std::function<void(unsigned from, const Frame& frame, uint64_t time_ns)>;
  using ArrivalObserver = std::function<void(unsigned to, const Frame& frame, bool bad_fcs)>;
  using Receiver = std::function<void(const Frame& frame)>;

  struct Statistics {
    uint64_t frames = 0;  // That entered the wire.
    uint64_t lost = 0;    // By chance, by the hook or by a rule.
  };

  // Throws std::invalid_argument, naming the setting, if one is out of range.
  explicit Fabric(const FabricConfig& config);

  // A node's MAC port, each way at most once a cycle; mac_pins.h does this for a Verilated model.
  // transmit() takes the beat on offer, if any, and returns the MAC's ready. It throws
  // std::runtime_error if the adapter leaves a gap in a frame or offers a short beat inside one.
  bool transmit(unsigned node, uint64_t cycle, const std::optional<Beat>& beat);
  // The data stays valid until the next call on the fabric.
  std::optional<Beat> receive(unsigned node, uint64_t cycle);

  // One more port, for software. Returns its number; advance() delivers its frames.
  unsigned add_port(Receiver receiver);
  // Sends a frame from a port that add_port() made, as soon as that port's wire is free.
  void send(unsigned port, uint64_t cycle, Frame frame);
  // The same for one that has entered the wire before: it is not counted, harmed or observed again.
  void relay(unsigned port, uint64_t cycle, Frame frame);
  [[nodiscard]] bool wire_is_free(unsigned port, uint64_t cycle) const;

  // On InfiniBand: what one port sends goes to the other.
  void lead(unsigned from, unsigned to) { ports_.at(from).peer = to; }
  // Ends, as bad, any frame that a node has begun.
  void cut_short(unsigned node, uint64_t cycle);

  // Call in every cycle that is not skipped, if there are software ports, fault rules or queues.
  void advance(uint64_t cycle);

  // Hands a frame straight to one port, as it is: no padding, loss, hook or rule applies.
  void inject(unsigned port, Frame frame, bool bad_fcs = false);

  // Lets a test drop or alter each frame that chance has spared. A hook needs the whole frame, so
  // forwarding is store-and-forward while one is set. It may call send() and inject().
  void set_hook(Hook hook) { hook_ = std::move(hook); }
  // A frame for which the trap gives true goes no further, and does not count as lost. It comes
  // before chance and the hook, and also makes forwarding store-and-forward.
  void set_trap(Trap trap) { trap_ = std::move(trap); }
  // Observers see every frame as it was sent, lost or not, in the order of entering the wire.
  void observe(Observer observer) { observers_.push_back(std::move(observer)); }
  // These see each frame as a port takes its last beat: damaged, repeated or injected.
  void observe_arrivals(ArrivalObserver observer) {
    arrival_observers_.push_back(std::move(observer));
  }
  void set_loss(double loss);
  void set_flow_loss(double loss) { config_.flow_loss = loss; }
  // Rules apply to what chance and the hook have spared. They too make it store-and-forward.
  Faults& faults() { return faults_; }

  // Whether no frame is anywhere in the fabric.
  [[nodiscard]] bool quiet() const { return !next_event(); }
  // The first cycle, which may have passed, in which a port or any port must be served.
  [[nodiscard]] std::optional<uint64_t> next_event(unsigned port) const;
  [[nodiscard]] std::optional<uint64_t> next_event() const;

  [[nodiscard]] const FabricConfig& config() const { return config_; }
  [[nodiscard]] const Statistics& statistics() const { return statistics_; }
  [[nodiscard]] const EthernetSwitch* queues() const { return queues_ ? &*queues_ : nullptr; }

 private:
  // A frame on its way. It grows while its head is already being delivered.
  struct Transit {
    Frame bytes;
    std::vector<uint64_t> due;  // The cycle in which each beat reaches the far end.
    unsigned from = 0;
    double start = 0;  // In cycles.
    bool complete = false;
    bool held = false;  // For the trap, the hook and the rules.
    bool lost = false;  // By chance, unless the trap takes it.
    bool relayed = false;
    bool is_control = false;
    bool bad = false;
  };
  using TransitPtr = std::shared_ptr<Transit>;

  // A frame that a rule holds back.
  struct Late {
    TransitPtr transit;
    uint64_t cycle;
    unsigned overtaken_by;  // If not 0, so many more frames of its port release it sooner.
  };

  struct Port {
    TransitPtr sending;
    double transmit_free = 0;  // When each wire will have carried all that it was given.
    double receive_free = 0;
    std::deque<TransitPtr> arriving;
    size_t next_beat = 0;
    TransitPtr delivered;  // Keeps the last beat's data alive.
    Receiver receiver;
    std::optional<unsigned> peer;
  };

  // What the link adds to a frame, in bytes.
  struct Framing {
    unsigned before, after, gap, least;
  };

  void carry_whole(unsigned port, uint64_t cycle, Frame frame, bool relayed);
  void carry(unsigned from, uint64_t cycle, const Beat& beat, bool relayed = false);
  void begin_frame(const TransitPtr& transit);
  void end_frame(Port& port);
  void apply_faults(const Transit& sent);
  void overtake(const Transit& passing);
  void release(uint64_t cycle);
  [[nodiscard]] std::optional<unsigned> destination_of(const Frame& frame) const;
  void forward(const TransitPtr& transit);
  void dequeue(unsigned to, uint64_t cycle);
  void notify_observers();
  std::optional<Beat> deliver(unsigned to, uint64_t cycle);
  [[nodiscard]] size_t beats_in(const Frame& frame) const;

  [[nodiscard]] bool infiniband() const { return config_.link == LinkType::kInfiniband; }

  FabricConfig config_;
  Framing framing_;
  double cycles_per_byte_;
  std::deque<Port> ports_;
  std::unordered_map<uint64_t, unsigned> port_of_address_;
  std::deque<TransitPtr> unobserved_;
  std::vector<Observer> observers_;
  std::vector<ArrivalObserver> arrival_observers_;
  Hook hook_;
  Trap trap_;
  Faults faults_;
  std::optional<EthernetSwitch> queues_;
  std::list<Late> late_;
  std::mt19937_64 loss_random_, stall_random_;
  Statistics statistics_;
};

}  // namespace tb
