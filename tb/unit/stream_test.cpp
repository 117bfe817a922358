// The detector's ring, with a source whose clock is unrelated to the core's.
#include <gtest/gtest.h>

#include <deque>
#include <memory>
#include <random>
#include <vector>

#include "Vdut.h"
#include "hca_regs.h"

namespace {

using Record = std::vector<uint64_t>;

class Ring {
 public:
  static constexpr uint64_t kCorePs = 20'000;

  Ring(unsigned beats, uint64_t source_ps) : beats_(beats), source_ps_(source_ps) {
    context_.randReset(2);
    context_.randSeed(static_cast<int>(source_ps));
    dut_ = std::make_unique<Vdut>(&context_);
    dut_->beats_i = beats;
    dut_->tvalid_i = dut_->write_i = 0;
    dut_->rst_i = 1;
    run(256);
    dut_->rst_i = 0;
    run(32);
  }

  // Each beat tells its record's number and its own.
  [[nodiscard]] static Record record(uint64_t number, unsigned beats) {
    Record made;
    while (made.size() < beats) made.push_back(number << 16 | made.size());
    return made;
  }

  void offer(uint64_t number, unsigned beats) {
    for (const uint64_t beat : record(number, beats)) offered_.emplace_back(beat, false);
    offered_.back().second = true;
  }

  [[nodiscard]] bool source_is_done() const { return offered_.empty(); }

  void settle() {
    while (!source_is_done()) run(1);
    run(100);
  }

  void run(unsigned cycles) {
    for (const uint64_t end = core_edge_ + cycles * kCorePs; core_edge_ < end;) {
      source_edge_ < core_edge_ ? clock_source() : clock_core();
    }
  }

  uint32_t read(uint32_t offset) {
    dut_->offset_i = offset;
    dut_->eval();
    return dut_->access_data_o;
  }

  void write(uint32_t offset, uint32_t value) {
    dut_->offset_i = offset;
    dut_->data_i = value;
    dut_->write_i = 1;
    run(1);
    dut_->write_i = 0;
  }

  void use(uint32_t records) {
    write(HCA_STREAM_CAPACITY_OFFSET, capacity_ = records);
    freed_ = 0;
  }

  // Takes and frees what has been written.
  std::vector<Record> take() {
    const uint32_t written = read(HCA_STREAM_WRITTEN_OFFSET);
    std::vector<Record> taken;
    run(2);
    for (; freed_ != written; freed_++) {
      const auto first = rows_.begin() + freed_ % capacity_ * beats_;
      taken.emplace_back(first, first + beats_);
    }
    write(HCA_STREAM_FREED_OFFSET, freed_);
    return taken;
  }

 private:
  void pulse(CData& clock) {
    for (const CData level : {1, 0}) {
      clock = level;
      dut_->eval();
    }
  }

  void clock_source() {
    if (dut_->tvalid_i == 0 && !offered_.empty() && random_() % 4 != 0) {
      dut_->tdata_i = offered_.front().first;
      dut_->tlast_i = static_cast<CData>(offered_.front().second);
      dut_->tvalid_i = 1;
    }
    dut_->aclk_i = 0;
    dut_->eval();
    const bool taken = dut_->tvalid_i != 0 && dut_->tready_o != 0;
    pulse(dut_->aclk_i);
    if (taken) offered_.pop_front();
    if (taken) dut_->tvalid_i = 0;
    source_edge_ += source_ps_;
  }

  // The host's stores, which go first, never come twice in a row.
  void clock_core() {
    dut_->write_ready_i = static_cast<CData>(dut_->write_ready_i == 0 || random_() % 3 != 0);
    dut_->clk_i = 0;
    dut_->eval();
    if (dut_->write_valid_o != 0 && dut_->write_ready_i != 0) rows_[dut_->row_o] = dut_->row_data_o;
    pulse(dut_->clk_i);
    core_edge_ += kCorePs;
  }

  VerilatedContext context_;
  std::unique_ptr<Vdut> dut_;
  std::mt19937 random_{1};
  unsigned beats_;
  uint64_t source_ps_, source_edge_ = 0, core_edge_ = 0;
  std::deque<std::pair<uint64_t, bool>> offered_;
  std::vector<uint64_t> rows_ = std::vector<uint64_t>(HCA_BOARD_RING_BYTES / 8);
  uint32_t capacity_ = 0, freed_ = 0;
};

TEST(StreamRing, EachRecordIsWholeAndInOrderOrElseCountedAtAnyClock) {
  constexpr unsigned kRecords = 3000;
  for (const uint64_t source_ps : {3'100, 8'000, 19'900, 71'000}) {
    for (const unsigned beats : {1, 4, 7}) {
      SCOPED_TRACE(std::to_string(source_ps) + " ps, " + std::to_string(beats) + " beats");
      Ring ring(beats, source_ps);
      std::mt19937 random(beats);
      ring.use(13);
      for (unsigned number = 1; number <= kRecords; number++) ring.offer(number, beats);
      uint64_t last = 0, count = 0;
      for (bool done = false; !done;) {
        done = ring.source_is_done();
        ring.run(done ? 100 : random() % (100 * beats));
        for (const Record& record : ring.take()) {
          ASSERT_GT(record[0] >> 16, last);
          last = record[0] >> 16;
          ASSERT_EQ(record, Ring::record(last, beats));
          count++;
        }
      }
      EXPECT_GT(count, kRecords / 10);
      EXPECT_LT(count, kRecords);
      EXPECT_EQ(ring.read(HCA_STREAM_DROPPED_OFFSET), kRecords - count);
      EXPECT_EQ(ring.read(HCA_STREAM_MALFORMED_OFFSET), 0U);
    }
  }
}

TEST(StreamRing, TheWholeRingFillsAndKeepsItsOldestRecords) {
  constexpr unsigned kRows = HCA_BOARD_RING_BYTES / 8;
  Ring ring(1, 8'000);
  ring.use(kRows);
  for (unsigned number = 0; number < kRows + 5; number++) ring.offer(number, 1);
  ring.settle();
  const std::vector<Record> taken = ring.take();
  ASSERT_EQ(taken.size(), kRows);
  EXPECT_EQ(taken.front(), Ring::record(0, 1));
  EXPECT_EQ(taken.back(), Ring::record(kRows - 1, 1));
  EXPECT_EQ(ring.read(HCA_STREAM_DROPPED_OFFSET), 5U);
}

TEST(StreamRing, ARecordOfAnotherLengthIsCountedAndSparesItsNeighbours) {
  Ring ring(4, 8'000);
  ring.use(3);
  ring.offer(1, 4);
  ring.offer(2, 4);
  for (const unsigned beats : {1, 3, 5, 260, 5000}) ring.offer(9, beats);
  ring.offer(3, 4);
  ring.settle();
  EXPECT_EQ(ring.take(), (std::vector{Ring::record(1, 4), Ring::record(2, 4), Ring::record(3, 4)}));
  EXPECT_EQ(ring.read(HCA_STREAM_MALFORMED_OFFSET), 5U);
  EXPECT_EQ(ring.read(HCA_STREAM_DROPPED_OFFSET), 0U);
}

TEST(StreamRing, StartsAtAWholeRecordWheneverItIsTurnedOn) {
  for (unsigned delay = 20; delay < 32; delay++) {
    Ring ring(4, 8'000);
    for (unsigned number = 0; number < 20; number++) ring.offer(number, 4);
    ring.run(delay);
    ring.use(100);
    ring.settle();
    const std::vector<Record> taken = ring.take();
    ASSERT_FALSE(taken.empty());
    EXPECT_EQ(taken.front(), Ring::record(20 - taken.size(), 4));
    EXPECT_EQ(ring.read(HCA_STREAM_DROPPED_OFFSET) + ring.read(HCA_STREAM_MALFORMED_OFFSET), 0U);
  }
}

}  // namespace
