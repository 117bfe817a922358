// What the stages of the network port pass to each other.
package net_pkg;
  import profile_pkg::*;
  import hca_pkg::*;
  import packet_pkg::*;
  import header_pkg::*;

  // Describes one beat of a frame; its data travels beside it. Only a last beat may be short.
  typedef struct packed {
    beat_bytes_t bytes;
    logic        last;
    logic        bad;  // With `last` only: discard the frame.
    logic        loopback;  // The frame stays inside the adapter.
    logic        multicast;  // It goes to the wire, and then again with `loopback`.
  } beat_t;

  localparam int unsigned HeaderBeats = (HeaderBytes + DataBytes - 1) / DataBytes;
  localparam int unsigned MaxPayloadBytes = 4096;
  localparam int unsigned MaxPacketBytes = HeaderBytes + MaxPayloadBytes + IcrcBytes;
  localparam int unsigned LongestFrame =
      RawFrameBytes > MaxPacketBytes ? RawFrameBytes : MaxPacketBytes;

  // Frames to and from firmware, and the buffer that holds them in each direction.
  localparam int unsigned MaxSlowFrameBytes = 1518;
  localparam int unsigned SlowBufferBytes = 4096;

  // What the switch needs to know of a frame, beyond its beats.
  typedef struct packed {
    logic        cnp;
    logic        raw;  // The payload is the whole frame: no headers, and no ICRC.
    logic        trusted;  // Or else a raw frame must have the following.
    logic [47:0] mac;
    logic [11:0] vlan;
  } origin_t;

  // A packet's headers as they will be sent, the first byte in lane 0 of beat 0.
  typedef struct packed {
    data_t [HeaderBeats-1:0] beats;
    header_bytes_t           bytes;
    format_t                 format;
    origin_t                 origin;
    logic                    loopback;
    logic                    multicast;
  } header_image_t;

  // An entry of table ADDRESS: a QP's, or after them an address handle's.
  typedef logic [$clog2(NumQps + NumAddresses)-1:0] address_index_t;

  // What becomes of a received frame.
  typedef enum logic [3:0] {
    VerdictPacket,
    VerdictFirmware,
    VerdictMacError,
    VerdictOtherProtocol,
    VerdictMalformed,
    VerdictBadIcrc,
    VerdictOtherService,
    VerdictBadOpcode,
    VerdictRaw,  // It is only for raw queues.
    VerdictTooLong  // For them.
  } verdict_e;

  // What becomes of a packet, or of one copy of it, at its QP.
  typedef enum logic [3:0] {
    OutcomeAccepted,
    OutcomeNotForUs,  // Its own multicast with no member here, or a raw queue's second copy.
    OutcomeUnknownGroup,
    OutcomeUnknownQp,
    OutcomeWrongService,
    OutcomeWrongVlan,
    OutcomeWrongIpVersion,
    OutcomeWrongAddress,
    OutcomeWrongSource,
    OutcomeWrongPkey,
    OutcomeWrongQkey,
    OutcomeRaw,  // Accepted too.
    OutcomeNoRawQueue,
    OutcomeCnp
  } outcome_e;

  typedef logic [(HasIpv6 != 0 ? 127 : 31):0] ip_t;
  typedef logic [(HasVlan != 0 ? 11 : 0):0] vlan_t;

  // An IPv4 address in its IPv6 form, as far as this profile keeps one.
  function automatic ip_t mapped_ip(logic [31:0] ipv4);
    return ip_t'({16'hffff, ipv4});
  endfunction

  // The address by which table STEERING knows a MAC address.
  function automatic ip_t raw_key(logic [47:0] mac);
    return ip_t'({16'(regs_pkg::RawKeyPrefix), 64'b0, mac});
  endfunction

  // What the subnet manager has given the port. All zero on Ethernet.
  typedef struct packed {
    regs_pkg::port_address_t              address;
    logic [regs_pkg::PortPkeys-1:0][15:0] pkeys;
  } port_t;

  typedef struct packed {
    logic       member;
    logic       full;
    logic [4:0] index;
  } membership_t;

  // Each of these looks at only a part of the port.
  // verilator lint_off UNUSEDSIGNAL
  function automatic logic [6:0] path_mask(regs_pkg::port_address_t port);
    return ~(7'h7f << port.lmc);
  endfunction

  function automatic logic is_own_lid(regs_pkg::port_address_t port, logic [15:0] lid);
    return (lid ^ port.lid) >> port.lmc == '0;
  endfunction

  function automatic membership_t membership(port_t port, logic [14:0] partition);
    membership_t found = '0;
    for (int i = regs_pkg::PortPkeys - 1; i >= 0; i--)
      if (port.pkeys[i][14:0] == partition && partition != '0)
        found = '{member: 1'b1, full: found.full || port.pkeys[i][15], index: 5'(i)};
    return found;
  endfunction
  // verilator lint_on UNUSEDSIGNAL

  function automatic logic is_group_lid(logic [15:0] lid);
    return lid >= 16'(regs_pkg::FirstGroupLid) && lid != 16'(regs_pkg::PermissiveLid);
  endfunction

  // What an InfiniBand packet claims in place of a destination MAC address.
  typedef struct packed {
    logic [19:0] spare;
    logic        for_port;  // Its DLID is, and so is the prefix of any DGID.
    logic [6:0]  path_bits;
    logic [3:0]  sl;
    logic [15:0] slid;
  } lid_claim_t;

  // What a received packet says of itself, to be compared with its QP's path.
  typedef struct packed {
    logic [23-QpBits:0]  qpn_tag;
    regs_pkg::service_e  service;
    logic                steered;  // Its QP is found by its destination address,
    logic                group;  // which is a multicast group's.
    logic                own;  // This adapter sent it to a group.
    logic                cnp;
    logic                congested;
    logic                ipv6;  // Or it has a GRH.
    vlan_t               vlan;
    logic [47:0]         destination_mac;
    ip_t                 destination_ip;  // On InfiniBand, as table STEERING has it.
    ip_t                 source_ip;  // Of a raw frame, its source MAC address.
    logic [15:0]         pkey;
  } claim_t;

  typedef struct packed {
    packet_t      packet;
    claim_t       claim;
    rx_position_t position;
  } stored_packet_t;

  // Whether its frame stays in the ring until it is released. A datagram's IP header is wanted too.
  function automatic logic is_kept(bytes_t payload_bytes, regs_pkg::service_e service);
    return payload_bytes != '0 || service == regs_pkg::ServiceUd;
  endfunction

  // Why a frame goes to a raw queue.
  typedef enum logic [1:0] {ReachAddress, ReachGroups, ReachAll} reach_e;

  // One QP that a received packet goes to.
  typedef struct packed {
    qp_t    qp;
    reach_e reach;
    logic   none;  // There is no such QP.
    logic   last;
  } target_t;
endpackage
