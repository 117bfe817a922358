// Compares each received packet with its QP's path, and marks it `discard` if they differ. It is
// the last stage, so that a path which firmware has withdrawn stops even packets that were queued.
// Two cycles of latency, one packet a cycle. in_ready_o and read_o depend combinationally on
// out_ready_i.
module path_check
  import profile_pkg::*, regs_pkg::*, hca_pkg::*, packet_pkg::*, header_pkg::*, net_pkg::*;
(
  input  logic             clk_i,
  input  logic             rst_i,
  input  port_t            port_i,
  input  stored_packet_t   in_i,
  input  target_t          in_target_i,
  input  logic             in_valid_i,
  output logic             in_ready_o,

  output logic             read_o,  // To path_tables.
  output qp_t              read_qp_o,
  input  logic             found_i,
  input  path_context_t    path_i,
  input  address_context_t address_i,

  output rx_packet_t       out_o,
  output outcome_e         outcome_o,
  output logic             out_valid_o,
  input  logic             out_ready_i
);
  stored_packet_t stored_q;
  target_t target_q;
  logic held_q;

  wire claim_t claim = stored_q.claim;
  wire datagram = claim.service == ServiceUd;
  wire raw = HasRawQueues && claim.service == ServiceRaw;
  wire ipv6 = HasIpv6 != 0 && claim.ipv6;
  wire group = GroupMembers != 0 && claim.group;
  wire infiniband = HasInfiniband && port_i.address.infiniband;
  wire ib_address_context_t ib = address_i;
  wire lid_claim_t lids = claim.destination_mac;
  wire unused_fields = ^{claim.steered, path_i, address_i, ib, lids};

  wire passes = held_q && found_i && (!out_valid_o || out_ready_i);
  wire enters = in_valid_i && in_ready_o;
  wire reads_again = held_q && !found_i;
  assign in_ready_o = !held_q || passes;
  assign read_o = enters || reads_again;
  assign read_qp_o = reads_again ? target_q.qp : in_target_i.qp;

  // What follows the checks of the QP's number and service. QP 0 has no keys.
  function automatic outcome_e infiniband_outcome(logic in_partition, logic full_member);
    logic [63:0] guid = 64'(claim.destination_ip);
    logic addressed = !ipv6 ? ib.takes_local :
        group || guid == ib.local_guid || (datagram && guid == ib.remote_guid && guid != '0);
    logic from_peer = lids.slid == ib.dlid
        && (!ipv6 || claim.source_ip == ip_t'({ib.remote_prefix, ib.remote_guid}));
    logic own_full = full_member && (path_i.any_partition || path_i.pkey[15]);
    logic member = in_partition && (path_i.any_partition || claim.pkey[14:0] == path_i.pkey[14:0])
        && (claim.pkey[15] || own_full);

    if (!datagram && ipv6 != ib.has_grh) return OutcomeWrongIpVersion;
    if (!lids.for_port || !addressed) return OutcomeWrongAddress;
    if (!datagram && !from_peer) return OutcomeWrongSource;
    if (path_i.local_qpn == '0) return OutcomeAccepted;
    if (!member) return OutcomeWrongPkey;
    return datagram && stored_q.packet.key != path_i.peer ? OutcomeWrongQkey : OutcomeAccepted;
  endfunction

  // Several of a queue's filters may take a frame. Only the widest counts, so it gets one copy.
  function automatic outcome_e raw_outcome();
    raw_filter_t filter = path_i.peer;
    reach_e widest = filter.promiscuous ? ReachAll :
        filter.all_groups && claim.destination_mac[GroupMacBit] ? ReachGroups : ReachAddress;
    logic any_vlan = address_i.vlan_tag == '0 || filter.promiscuous;
    logic unused_bits = ^filter;

    if (target_q.none && claim.own) return OutcomeNotForUs;
    if (target_q.none || !path_i.valid || path_i.service != ServiceRaw) return OutcomeNoRawQueue;
    if (claim.own && claim.source_ip == ip_t'(address_i.local_mac)) return OutcomeNotForUs;
    if (target_q.reach != widest) return OutcomeNotForUs;
    return any_vlan || claim.vlan == vlan_t'(address_i.vlan_tag) ? OutcomeRaw : OutcomeWrongVlan;
  endfunction

  function automatic outcome_e outcome(logic in_partition, logic full_member);
    ip_t local_ip = mapped_ip(address_i.local_ipv4);
    ip_t remote_ip = mapped_ip(address_i.remote_ipv4);
    logic numbered = path_i.local_qpn == {claim.qpn_tag, stored_q.packet.qp};
    logic addressed, member;

    if (ipv6) begin
      local_ip  = ip_t'({address_i.local_ipv6_high, address_i.local_ipv6_low});
      remote_ip = ip_t'({address_i.remote_ipv6_high, address_i.remote_ipv6_low});
    end
    // A UD QP has a second IPv6 address where a peer's would be, and zero for any that it lacks.
    addressed = claim.destination_mac == address_i.local_mac
             && (claim.destination_ip == local_ip
                 || (datagram && ipv6 && claim.destination_ip == remote_ip))
             && claim.destination_ip != (ipv6 ? '0 : mapped_ip('0));
    // The same partition, not the invalid one, and at least one end a full member of it.
    member = claim.pkey[14:0] == path_i.pkey[14:0] && claim.pkey[14:0] != '0
          && (claim.pkey[15] || path_i.pkey[15]);

    if (target_q.none && group) return claim.own ? OutcomeNotForUs : OutcomeUnknownGroup;
    if (target_q.none || !path_i.valid || !(numbered || group)) return OutcomeUnknownQp;
    if (claim.service != path_i.service && !(claim.cnp && path_i.service == ServiceUc))
      return OutcomeWrongService;
    if (infiniband) return infiniband_outcome(in_partition, full_member);
    if (HasVlan != 0 && claim.vlan != vlan_t'(address_i.vlan_tag)) return OutcomeWrongVlan;
    if (HasIpv6 != 0 && !datagram && ipv6 != address_i.ipv6) return OutcomeWrongIpVersion;
    if (group ? !claim.destination_mac[GroupMacBit] : !addressed) return OutcomeWrongAddress;
    if (!datagram && claim.source_ip != remote_ip) return OutcomeWrongSource;
    if (!member) return OutcomeWrongPkey;
    if (datagram && stored_q.packet.key != path_i.peer) return OutcomeWrongQkey;
    return claim.cnp ? OutcomeCnp : OutcomeAccepted;
  endfunction

  function automatic route_header_t route();
    header_bytes_t bytes = header_bytes_t'(ipv6 ? Ipv6Bytes : Ipv4Bytes);
    logic [7:0] opcode = has_immediate(stored_q.packet.opcode) ? OpSendOnlyImm : OpSendOnly;
    header_bytes_t between = transport_bytes(1'b1, opcode);
    if (infiniband) between -= header_bytes_t'(UdpBytes);
    if (infiniband && !ipv6) bytes = header_bytes_t'(UdpBytes);  // The LRH.
    return '{distance: bytes + between, bytes: 6'(bytes)};
  endfunction

  always_ff @(posedge clk_i) begin
    if (in_ready_o) held_q <= in_valid_i;
    if (enters) begin
      stored_q <= in_i;
      target_q <= in_target_i;
    end
    if (out_ready_i) out_valid_o <= 1'b0;
    if (passes) begin : judge
      automatic membership_t port = infiniband ? membership(port_i, claim.pkey[14:0]) : '0;
      automatic outcome_e judged = raw ? raw_outcome() : outcome(port.member, port.full);
      automatic datagram_source_t source = '{qpn: stored_q.packet.address[55:32], default: '0};
      if (infiniband) begin
        {source.slid, source.sl, source.path_bits} = {lids.slid, lids.sl, lids.path_bits};
        {source.pkey_index, source.lacks_grh} = {port.index, !ipv6};
      end
      out_valid_o <= 1'b1;
      outcome_o <= judged;
      out_o <= '{
        congested: claim.congested && judged == OutcomeAccepted,
        packet: stored_q.packet, position: stored_q.position, route: route(),
        releases: target_q.last && is_kept(stored_q.packet.payload_bytes, claim.service),
        discard: !(judged inside {OutcomeAccepted, OutcomeRaw})
      };
      out_o.packet.qp <= target_q.qp;
      if (HasInfiniband && datagram) out_o.packet.address <= source;
    end
    if (rst_i) {held_q, out_valid_o} <= '0;
  end
endmodule
