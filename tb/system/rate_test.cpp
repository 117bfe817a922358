// The reference bench's rates, in simulated cycles. `make bench` measures them at length.
#include "tb/bench/rate.h"

#include <gtest/gtest.h>

#include <numeric>

namespace tb {
namespace {

TEST(Rates, OneQpKeepsUpWithShortAndLongMessages) {
  Bench bench;
  Function a(bench, 0), b(bench, 1);
  EXPECT_LT(measure_rate(a, b, {HCA_WQE_OP_WRITE, kShortMessageBytes, 2048}).cycles_per_message, 4);

  const Rate rate = measure_rate_both_ways(a, b, {HCA_WQE_OP_WRITE, kLongMessageBytes, 16, 4});
  EXPECT_GT(rate.overall_gigabits, 0.95 * wire_limit_gigabits(bench.options()));
  const uint64_t cycles = std::accumulate(rate.stalls.begin(), rate.stalls.end(), uint64_t{0});
  EXPECT_GT(rate.stalls[static_cast<size_t>(Stall::kWire)], cycles * 3 / 4);
}

}  // namespace
}  // namespace tb
