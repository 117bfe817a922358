// The usual scene of a system test: a VF on each of two nodes, with random stalls and reordered
// completions, and a log of the RoCE packets between them.
#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <vector>

#include "tb/models/roce_frame.h"
#include "tb/sim/rdma.h"

// For the first line of a test.
#define NEEDS_PCIE() \
  if (profile_size("HasAxi") != 0) GTEST_SKIP() << "the profile is not on PCIe"
#define NEEDS_ETHERNET() \
  if (BenchOptions::default_link != LinkType::kRoce) GTEST_SKIP() << "the link is not Ethernet"
#define NEEDS_VFS() \
  if (profile_size("NumVfs") == 0) GTEST_SKIP() << "the profile has no VFs"

namespace tb {

// That function, or the PF of a profile without VFs.
inline unsigned vf_or_pf(unsigned function) { return profile_size("NumVfs") != 0 ? function : 0; }

constexpr uint32_t kPsnMask = 0xffffff;
constexpr uint8_t kNakSequence = 0x60;

struct Seen : roce::Packet {
  unsigned node = 0;  // That sent it.
  uint64_t time_ns = 0;
};

class TwoNodes : public testing::Test {
 public:
  // Stressed, with two VFs. The environment's SEED, if set, replaces the usual seed.
  static BenchOptions usual();

 protected:
  using Rule = std::function<bool(unsigned node, roce::Packet& packet)>;

  // The same, with a wire so slow that no receive buffer overflows.
  static BenchOptions slow_wire();
  explicit TwoNodes(const BenchOptions& options = usual());
  void TearDown() override;

  // From now on each RoCE packet passes only if `rule` says so, with whatever it changed.
  void filter(const Rule& rule);
  [[nodiscard]] std::vector<Seen> sent_by(unsigned node) const;

  std::vector<Seen> wire;     // As they were sent.
  std::vector<Seen> arrived;  // As they reached the other node, with a good FCS.
  Bench bench;
  Function a, b;
  bool host_faults_expected = false;
};

bool is_rnr_nak(const roce::Packet& packet);
std::vector<hca_event_kind> kinds(const std::vector<hca_event>& events);

// The same but for the ACK timeout, which is 131 us.
QpOptions impatient(QpOptions options = {});

}  // namespace tb
