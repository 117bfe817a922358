// What the tests of the InfiniBand link layer and of its physical layer both check.
#pragma once

#include "ib_bench.h"

namespace tb::ib {

// One comparison for all counts, which compiles much faster than an EXPECT_EQ for each.
inline void expect_count(uint64_t actual, uint64_t least, uint64_t most, const char* what,
                         const char* file, int line) {
  if (actual < least || actual > most) {
    ADD_FAILURE_AT(file, line) << what << " is " << actual << ", not " << least << ".." << most;
  }
}
#define EXPECT_WITHIN(actual, least, most) \
  expect_count(actual, least, most, #actual, __FILE__, __LINE__)
#define EXPECT_IS(actual, expected) EXPECT_WITHIN(actual, expected, expected)
#define EXPECT_SOME(actual) EXPECT_WITHIN(actual, 1, UINT64_MAX)
#define EXPECT_SO(condition) EXPECT_IS(condition, true)

inline void expect_nothing_queued(const Port& port) {
  for (unsigned vl = 0; vl < kDataVls; vl++) EXPECT_IS(port.pins.queued_o[vl], 0);
}

// After two flow-control periods, a sender can fill its peer's buffer exactly.
inline void expect_whole_credit(Bench& bench, Port& from, Port& to, unsigned vl) {
  bench.wait(kMs);
  bench.wait(kMs);
  to.pins.rx_hold_i = 1 << vl;
  to.received[vl].clear();
  from.sent.clear();
  const Packets packets = bench.send(from, vl, kBufferBlocks + 1, kShortest);
  bench.settle();
  EXPECT_IS(from.sent.size(), kBufferBlocks);
  to.pins.rx_hold_i = 0;
  bench.settle();
  EXPECT_SO(to.received[vl] == packets);
  EXPECT_IS(to.counters[kOverruns], 0);
  expect_nothing_queued(from);
}

// Packets of random lengths on two VLs, in both directions.
class Traffic {
 public:
  Traffic(Bench& bench, size_t count, size_t longest) : bench_(bench) {
    for (size_t i = 0; i < 4 * count; i++) {
      const size_t bytes = kShortest + bench.random() % (longest - kShortest + 4) / 4 * 4;
      if (i < 4) bench.ports()[1 - i / 2]->received[i % 2].clear();
      packets_[i % 4].push_back(bench.send(*bench.ports()[i % 4 / 2], i % 2, 1, bytes)[0]);
    }
  }

  // What has arrived must be unchanged and in order.
  [[nodiscard]] size_t missing() const {
    size_t count = 0;
    for (size_t flow = 0; flow < 4; flow++) {
      const Packets& arrived = bench_.ports()[1 - flow / 2]->received[flow % 2];
      size_t matched = 0;
      for (const Packet& packet : packets_[flow]) {
        (matched < arrived.size() && arrived[matched] == packet ? matched : count)++;
      }
      EXPECT_IS(matched, arrived.size());
    }
    return count;
  }

 private:
  Bench& bench_;
  std::array<Packets, 4> packets_;
};

}  // namespace tb::ib
