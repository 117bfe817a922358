// The InfiniBand physical layer, with the link layer above it, over lanes.
#include <string>

#include "ib_checks.h"

namespace tb::ib {
namespace {

constexpr unsigned control(unsigned x, unsigned y) { return 0x100 | y << 5 | x; }
constexpr unsigned kCom = control(28, 5), kSkp = control(28, 0), kSdp = control(27, 7);
constexpr unsigned kEgp = control(29, 7), kNoSymbol = 0x200;

struct CodeGroup {
  unsigned disparity, code;
};

CodeGroup reference_code(unsigned symbol, unsigned disparity) {
  static constexpr std::array<CodeGroup, 1024> kGroups{{
#include "ib_code_groups.inc"
  }};
  return kGroups[(symbol & 0x100) << 1 | disparity << 8 | (symbol & 0xff)];
}

bool exists(unsigned symbol) {
  const unsigned x = symbol & 31, y = symbol >> 5 & 7;
  return symbol < 0x100 || x == 28 || (y == 7 && (x == 23 || x == 27 || x == 29 || x == 30));
}

unsigned reference_symbol(unsigned code, unsigned disparity) {
  for (unsigned symbol = 0; symbol < kNoSymbol; symbol++) {
    if (exists(symbol) && reference_code(symbol, disparity).code == code) return symbol;
  }
  return kNoSymbol;
}

class IbPhy : public testing::Test, protected Bench {
 protected:
  IbPhy() : Bench(/*use_lanes=*/true) {}

  bool physically(PhysicalState state, uint64_t within_ns = 0) {
    return run_until(
        [&] { return a.pins.physical_state_o == state && b.pins.physical_state_o == state; },
        within_ns);
  }

  void expect_clean_traffic(size_t count, size_t longest) {
    const Traffic traffic(*this, count, longest);
    settle();
    EXPECT_IS(traffic.missing(), 0);
  }

  // What a's lanes carry for so long, decoded by the reference. A disparity error is kNoSymbol.
  using Lanes = std::array<std::vector<unsigned>, 4>;
  Lanes listen(size_t symbols) {
    Lanes lanes;
    std::array<unsigned, 4> disparities{};
    for (size_t time = 0; time < symbols; time++, step()) {
      for (size_t lane = 0; lane < 4; lane++) {
        const unsigned code = a.pins.lanes_tx_o >> 10 * lane & 0x3ff;
        unsigned& disparity = disparities[lane];
        if (time < 8 && reference_symbol(code, disparity) == kNoSymbol) disparity ^= 1;
        lanes[lane].push_back(reference_symbol(code, disparity));
        disparity = reference_code(lanes[lane].back(), disparity).disparity;
      }
    }
    return lanes;
  }
};

size_t place_of(const std::vector<unsigned>& lane, const std::vector<unsigned>& run, size_t from) {
  return std::search(lane.begin() + from, lane.end(), run.begin(), run.end()) - lane.begin();
}

TEST_F(IbPhy, CodesAsAnotherImplementationDoesAndRefusesEveryOtherWord) {
  Vdut& pins = a.pins;
  for (const unsigned disparity : {0, 1}) {
    pins.disparity_i = disparity;
    unsigned valid = 0;
    for (pins.code_i = 0; pins.code_i < 1024; pins.code_i++) {
      const unsigned symbol = reference_symbol(pins.code_i, disparity);
      pins.symbol_i = symbol % kNoSymbol;
      pins.eval();
      EXPECT_IS(pins.code_error_o, symbol == kNoSymbol);
      if (symbol == kNoSymbol) continue;
      valid++;
      EXPECT_IS(pins.symbol_o, symbol);
      EXPECT_IS(pins.code_o, pins.code_i);
      EXPECT_IS(pins.encoded_disparity_o, reference_code(symbol, disparity).disparity);
      EXPECT_IS(pins.decoded_disparity_o, pins.encoded_disparity_o);
    }
    EXPECT_IS(valid, 256 + 12);
  }
}

TEST_F(IbPhy, PutsSetsAndPacketsOnTheLanesInTheirFormat) {
  run(20);
  Lanes lanes = listen(40);
  for (size_t lane = 0; lane < 4; lane++) {
    std::vector<unsigned> ts1(16, 2 << 5 | 10);
    ts1[0] = kCom;
    ts1[1] = std::array<unsigned, 4>{0, 1, 2, 4}[lane];
    EXPECT_WITHIN(place_of(lanes[lane], ts1, 0), 0, 15);
  }

  activate();
  a.send(packet(0, 200));
  lanes = listen(9000);
  std::vector<unsigned> striped, framed{kSdp};
  for (size_t i = 0; i < 4 * lanes[0].size(); i++) striped.push_back(lanes[i % 4][i / 4]);
  for (const uint8_t byte : a.sent.at(0).packet) framed.push_back(byte);
  framed.push_back(kEgp);
  EXPECT_WITHIN(place_of(striped, framed, 0), 0, 400);
  EXPECT_IS(place_of(striped, framed, 0) % 4, 0);
  EXPECT_IS(place_of(striped, {kNoSymbol}, 0), striped.size());
  for (const std::vector<unsigned>& lane : lanes) {
    const size_t first = place_of(lanes[0], {kCom, kSkp, kSkp, kSkp}, 0);
    EXPECT_WITHIN(place_of(lane, {kCom, kSkp, kSkp, kSkp}, first + 1) - first, 4096, 4608);
  }
}

TEST_F(IbPhy, TrainsAt4xThroughSkewAndSwappedPairs) {
  a.lanes.delay_bits = {3, 63, 27, 48};
  b.lanes.delay_bits = {69, 10, 9, 35};
  a.lanes.swapped = 0b0100;
  b.lanes.swapped = 0b1011;
  EXPECT_SO(physically(kLinkUp, 500 * kMs));
  EXPECT_WITHIN(now_ns, 100 * kMs, 100 * kMs + 10 * kUs);
  EXPECT_SO(a.pins.wide_o && b.pins.wide_o);
  EXPECT_IS(b.pins.inverted_o, a.lanes.swapped);
  EXPECT_IS(a.pins.inverted_o, b.lanes.swapped);
  activate();

  const Packets packets = send(a, 2, 10, 4096 + 24);
  for (size_t bytes = kShortest; bytes <= 200; bytes += 4) send(b, 2, 1, bytes);
  settle();
  EXPECT_SO(b.received[2] == packets && a.received[2].size() == 45);
  // Nothing but a few skip sets and flow-control packets lies between them.
  EXPECT_WITHIN(a.sent.back().cycle - a.sent[0].cycle, 9 * 1031, 9 * 1031 + 20);
  for (const Port* port : ports()) {
    EXPECT_IS(port->counters[kSymbolErrors] + port->counters[kRcvErrors], 0);
  }
}

TEST_F(IbPhy, PutsUpWithPausesAndWithSkipsAddedAndRemoved) {
  pause_percent = 20;
  a.lanes.delay_bits = b.lanes.delay_bits = {41, 2, 25, 17};
  a.lanes.skip_changes = b.lanes.skip_changes = 0.8;
  activate();
  expect_clean_traffic(30, kLongest);
  EXPECT_IS(a.counters[kSymbolErrors] + a.counters[kRecoveries], 0);
}

TEST_F(IbPhy, FallsBackTo1xWithANarrowPeer) {
  b.pins.allow_4x_i = 0;
  a.lanes.delay_bits[0] = 7;
  a.lanes.swapped = 1;
  activate();
  EXPECT_SO(a.pins.lanes_tx_on_o == 1 && b.pins.lanes_tx_on_o == 1);
  const Packets longest = send(a, 2, 2, kLongest);
  expect_clean_traffic(20, 200);
  EXPECT_SO(b.received[2] == longest);
}

TEST_F(IbPhy, FallsBackTo1xWhenALaneBreaksInOneDirection) {
  activate();
  a.lanes.broken = 0b0100;
  run(100);
  EXPECT_SO(both_are(kDown, 20 * kMs));
  activate();
  EXPECT_SO(!a.pins.wide_o && !b.pins.wide_o);
  expect_clean_traffic(5, 200);

  a.lanes.broken = 0;
  a.pins.restart_i = 1;
  run(100);
  activate();
  EXPECT_SO(a.pins.wide_o && b.pins.wide_o);
}

TEST_F(IbPhy, DoesNotTrainWithoutACommonWidth) {
  a.pins.allow_1x_i = b.pins.allow_4x_i = 0;
  EXPECT_SO(!run_until([&] { return a.pins.link_up_o || b.pins.link_up_o; }, 260 * kMs));
}

TEST_F(IbPhy, PollsWithItsTrueTimesUntilADisabledPeerIsEnabled) {
  b.pins.disabled_i = 1;
  run(1);
  EXPECT_SO(run_until([&] { return a.pins.lanes_tx_on_o == 0; }, 3 * kMs));
  EXPECT_WITHIN(now_ns, 2 * kMs, 2 * kMs + 2 * kUs);
  EXPECT_SO(run_until([&] { return a.pins.lanes_tx_on_o != 0; }, 200 * kMs));
  EXPECT_WITHIN(now_ns, 102 * kMs, 102 * kMs + 4 * kUs);
  wait(50 * kMs);
  EXPECT_IS(a.pins.physical_state_o, kPolling);
  EXPECT_SO(b.pins.physical_state_o == kDisabled && b.pins.lanes_tx_on_o == 0);

  b.pins.disabled_i = 0;
  EXPECT_SO(physically(kLinkUp, 101 * kMs));
}

TEST_F(IbPhy, WaitsForAPeerThatStartedLater) {
  wait(11 * kMs);
  b.pins.restart_i = 1;
  EXPECT_SO(physically(kLinkUp, 101 * kMs));
}

TEST_F(IbPhy, PassesOnThatAPacketEndedWithEbp) {
  activate();
  a.lanes.marking = 1;
  send(a, 0, 3, 128);
  settle();
  EXPECT_IS(b.counters[kRcvMarked], 3);
  EXPECT_IS(b.counters[kRcvPackets] + b.counters[kRcvErrors] + b.counters[kSymbolErrors], 0);
}

TEST_F(IbPhy, RecoversFromASlipOfTheLanesAndStaysActive) {
  activate();
  const Traffic traffic(*this, 10, 1024);
  run(500);
  a.lanes.delay_bits = {0, 23, 0, 0};
  settle();
  EXPECT_SO(physically(kLinkUp) && both_are(kActive));
  EXPECT_WITHIN(traffic.missing(), 1, 4);
  for (const Port* port : ports()) {
    EXPECT_IS(port->counters[kRecoveries], 1);
    EXPECT_IS(port->counters[kDowned], 0);
  }
}

// Bit errors and lost flow-control packets, then a pulled cable that comes back changed.
void endure(uint32_t seed, double bit_errors, size_t packets) {
  SCOPED_TRACE(seed);
  Bench bench(/*use_lanes=*/true, seed);
  const auto set_noise = [&](double scale) {
    for (Port* port : bench.ports()) {
      port->lanes.bit_errors = scale * bit_errors;
      port->lanes.link_loss = port->lanes.skip_changes = scale * 0.3;
    }
  };
  const auto plug_in = [&] {
    for (Port* port : bench.ports()) {
      for (unsigned& delay : port->lanes.delay_bits) delay = bench.random() % 40;
      port->lanes.swapped = bench.random() % 16;
      port->lanes.pulled = false;
    }
    set_noise(1);
    EXPECT_SO(bench.both_are(kInitialize, 500 * kMs));
    set_noise(0);     // A recovery takes an Armed port down, and this manager does not try again.
    bench.run(5000);  // The next skip set brings back a lane that an error has shifted.
    bench.activate();
    EXPECT_SO(bench.a.pins.wide_o);
  };
  plug_in();
  set_noise(1);
  const Traffic noisy(bench, packets, 2048);
  bench.wait(20 * kMs);
  EXPECT_SO(bench.both_are(kActive));
  EXPECT_WITHIN(noisy.missing(), 1, 3 * packets);
  for (const Port* port : bench.ports()) {
    EXPECT_IS(port->counters[kXmitPackets] + port->counters[kXmitDiscards], 2 * packets);
    EXPECT_SOME(port->counters[kSymbolErrors]);
    EXPECT_SOME(port->counters[kRcvErrors]);
  }

  const Traffic cut(bench, 10, 2048);
  bench.run(1000);
  bench.a.lanes.pulled = bench.b.lanes.pulled = true;
  EXPECT_SO(bench.both_are(kDown, 11 * kMs));
  EXPECT_SOME(cut.missing());
  for (const Port* port : bench.ports()) EXPECT_IS(port->counters[kDowned], 1);
  bench.wait(bench.random() % 200 * kMs);
  plug_in();

  const Traffic after(bench, 10, 2048);
  bench.settle();
  EXPECT_IS(after.missing(), 0);
  expect_whole_credit(bench, bench.a, bench.b, 0);
  expect_whole_credit(bench, bench.b, bench.a, 1);
}

TEST(IbLanes, LeakNoCreditThroughBitErrorsLostFlowControlAndAPulledCable) { endure(1, 2e-5, 60); }

TEST(LongIbLanes, EndureManyCables) {
  for (uint32_t seed = 2; seed < 22; seed++) endure(seed, seed % 2 == 0 ? 1e-5 : 1e-4, 200);
}

}  // namespace
}  // namespace tb::ib
