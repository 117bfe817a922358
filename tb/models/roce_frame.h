// Builds and decodes RoCEv2 frames, and InfiniBand packets with their VCRC. It shares nothing with
// the RTL. Link with -lz.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "frame.h"

namespace tb::roce {

constexpr uint16_t kUdpPort = 4791;
constexpr uint32_t kManagementQpn = 1;
constexpr uint32_t kGroupQpn = 0xffffff;

// Where each header starts in a frame of IPv4 with no VLAN tag. For any frame, see layout().
constexpr size_t kIpOffset = 14;
constexpr size_t kUdpOffset = 34;
constexpr size_t kBthOffset = 42;

enum Opcode : uint8_t {
  kSendFirst,
  kSendMiddle,
  kSendLast,
  kSendLastImm,
  kSendOnly,
  kSendOnlyImm,
  kWriteFirst,
  kWriteMiddle,
  kWriteLast,
  kWriteLastImm,
  kWriteOnly,
  kWriteOnlyImm,
  kReadRequest,
  kReadFirst,
  kReadMiddle,
  kReadLast,
  kReadOnly,
  kAck,
  kAtomicAck,
  kCompareSwap,
  kFetchAdd,
  kSendLastInv = 0x16,
  kSendOnlyInv,
};

// An opcode on the wire is one of each: kUd | kSendOnly.
constexpr uint8_t kRc = 0x00, kUc = 0x20, kUd = 0x60;
constexpr uint8_t service_of(uint8_t opcode) { return opcode & 0xe0; }
constexpr uint8_t operation_of(uint8_t opcode) { return opcode & 0x1f; }

bool has_reth(uint8_t opcode);
bool has_aeth(uint8_t opcode);
bool has_immediate(uint8_t opcode);
bool has_deth(uint8_t opcode);
bool has_ieth(uint8_t opcode);
bool is_atomic(uint8_t opcode);

using Ipv6 = std::array<uint8_t, 16>;
Ipv6 make_ipv6(uint64_t high, uint64_t low);

// Addresses are numbers, the first byte on the wire the most significant. Fields of headers that
// the opcode lacks are ignored by build() and left zero by parse(). All that follows the BTH of an
// opcode that is not listed above, or that its service lacks, is payload.
struct Packet {
  bool infiniband = false;  // It then has only this, a GRH if `ipv6`, and all from `opcode` on.
  struct {
    uint8_t vl = 0, sl = 0;
    uint16_t dlid = 0, slid = 0;
  } lrh;

  uint64_t destination_mac = 0;
  uint64_t source_mac = 0;
  std::optional<uint16_t> vlan_tag;  // Priority in bits 15:13, VLAN in 11:0.

  uint8_t traffic_class = 0;
  uint16_t identification = 0;
  uint16_t fragment = 0x4000;  // Flags and offset: Don't Fragment.
  uint8_t hop_limit = 64;
  uint32_t source_ip = 0;
  uint32_t destination_ip = 0;

  bool ipv6 = false;  // With `traffic_class`, `hop_limit` and these:
  uint32_t flow_label = 0;
  Ipv6 source_ipv6{};
  Ipv6 destination_ipv6{};

  uint16_t source_port = 0xc000;
  uint16_t udp_checksum = 0;

  uint8_t opcode = kSendOnly;
  bool solicited = false;
  bool migration = true;
  uint16_t pkey = 0xffff;
  uint8_t congestion = 0;  // FECN, BECN and six reserved bits.
  uint32_t qpn = 0;
  bool ack_request = false;
  uint32_t psn = 0;

  uint32_t qkey = 0;  // DETH.
  uint32_t source_qpn = 0;
  uint64_t address = 0;  // RETH and AtomicETH.
  uint32_t key = 0;
  uint32_t length = 0;
  uint64_t swap_or_add = 0;  // AtomicETH.
  uint64_t compare = 0;
  uint8_t syndrome = 0;  // AETH.
  uint32_t msn = 0;
  uint64_t original = 0;  // AtomicAckETH.
  uint32_t immediate = 0;
  uint32_t invalidate_key = 0;  // IETH.

  std::vector<uint8_t> payload;  // Without the pad.
};

// An SMP of zeros.
Packet make_smp(uint16_t slid, uint16_t dlid);

struct Layout {
  bool ipv6;
  size_t ip, udp, bth, extension;
};

// Where the headers of a frame start, if it is RoCEv2: only its EtherTypes are looked at.
// On InfiniBand, `ip` is the GRH's place and `udp` means nothing.
Layout layout(const Frame& frame);

// With right lengths, pad, IP checksum and ICRC, and no Ethernet padding.
Frame build(const Packet& packet);

// Nothing unless the frame is RoCEv2 with lengths that agree. Checksums are not looked at.
std::optional<Packet> parse(const Frame& frame);

// Whether the IP checksum, the ICRC and any VCRC are right.
bool intact(const Frame& frame);

// Make an edited frame's checksums right again. The frame must hold its whole IP datagram.
void fix_ip_checksum(Frame& frame);
void fix_icrc(Frame& frame);  // And any VCRC.

}  // namespace tb::roce
