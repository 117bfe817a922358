// The headers of RoCEv2 and InfiniBand, and where they lie in a frame.
//
// Inside the adapter an InfiniBand packet follows a lead of six bytes. Lead and LRH then fill an
// Ethernet header's place, a GRH lies where IPv6 would, and both links share one alignment.
package header_pkg;
  import profile_pkg::*;
  import hca_pkg::*;
  import packet_pkg::*;

  // Headers are big-endian: the first field is the first on the wire.
  typedef struct packed {
    logic [47:0] destination;
    logic [47:0] source;
  } macs_t;

  typedef struct packed {
    logic [15:0] ether_type;
    logic [3:0]  precedence;  // Priority, and whether it may be dropped.
    logic [11:0] vlan;
  } tag_t;

  typedef struct packed {
    logic [3:0]  version;
    logic [3:0]  header_words;
    logic [7:0]  traffic_class;
    logic [15:0] length;
    logic [15:0] identification;
    logic        reserved;
    logic        dont_fragment;
    logic        more_fragments;
    logic [12:0] fragment_offset;
    logic [7:0]  hop_limit;
    logic [7:0]  protocol;
    logic [15:0] checksum;
    logic [31:0] source;
    logic [31:0] destination;
  } ipv4_t;

  typedef struct packed {
    logic [3:0]   version;
    logic [7:0]   traffic_class;
    logic [19:0]  flow_label;
    logic [15:0]  payload_length;
    logic [7:0]   protocol;
    logic [7:0]   hop_limit;
    logic [127:0] source;
    logic [127:0] destination;
  } ipv6_t;

  typedef struct packed {
    logic [15:0] source_port;
    logic [15:0] destination_port;
    logic [15:0] length;
    logic [15:0] checksum;
  } udp_t;

  typedef struct packed {
    logic [2:0]  service;
    logic [4:0]  operation;
    logic        solicited;
    logic        migrated;
    logic [1:0]  pad;
    logic [3:0]  version;
    logic [15:0] pkey;
    logic [7:0]  congestion;  // FECN, BECN and six reserved bits.
    logic [23:0] qpn;
    logic        ack_request;
    logic [6:0]  reserved;
    psn_t        psn;
  } bth_t;

  // In place of the MAC addresses and the EtherType.
  typedef struct packed {
    logic [7:0]  lead;  // A packet_lead_t.
    logic [39:0] rest_of_lead;
    logic [3:0]  vl;
    logic [3:0]  version;
    logic [3:0]  sl;
    logic [1:0]  reserved;
    logic        has_bth;
    logic        has_grh;
    logic [15:0] dlid;
    logic [15:0] words;  // From LRH through ICRC, below five reserved bits.
    logic [15:0] slid;
  } lrh_t;

  // The headers after the BTH, as many words of them as the opcode has. The names are AtomicETH's.
  typedef struct packed {
    logic [63:0] address;
    logic [31:0] key;
    logic [63:0] swap;
    logic [63:0] compare;
  } extension_t;

  typedef struct packed {
    udp_t       udp;
    bth_t       bth;
    extension_t extension;
  } transport_headers_t;

  // Which of the optional headers a frame has.
  typedef struct packed {
    logic infiniband;
    logic has_tag;
    logic ipv6;  // Or a GRH.
  } format_t;

  // Every header that a frame can have; its format says which count.
  typedef struct packed {
    macs_t              macs;
    tag_t               tag;
    logic [15:0]        ether_type;
    ipv4_t              ipv4;
    ipv6_t              ipv6;
    transport_headers_t transport;
  } headers_t;

  localparam logic [15:0] EtherTypeIpv4 = 16'h0800;
  localparam logic [15:0] EtherTypeArp = 16'h0806;
  localparam logic [15:0] EtherTypeVlan = 16'h8100;
  localparam logic [15:0] EtherTypeControl = 16'h8808;
  localparam logic [15:0] EtherTypeIpv6 = 16'h86dd;
  localparam logic [7:0] ProtocolIcmp = 8'd1;
  localparam logic [7:0] ProtocolUdp = 8'd17;
  localparam logic [7:0] ProtocolIcmpv6 = 8'd58;
  localparam logic [7:0] ProtocolBth = 8'h1b;
  localparam logic [15:0] RocePort = 16'd4791;
  localparam logic [2:0] BthRc = 3'd0, BthUc = 3'd1, BthUd = 3'd3;
  localparam logic [1:0] EcnCongested = 2'b11;
  localparam int unsigned GroupMacBit = 40;

  localparam int unsigned MacsBytes = $bits(macs_t) / 8;
  localparam int unsigned TagBytes = $bits(tag_t) / 8;
  localparam int unsigned EthernetBytes = MacsBytes + 2;
  localparam int unsigned Ipv4Bytes = $bits(ipv4_t) / 8;
  localparam int unsigned Ipv6Bytes = $bits(ipv6_t) / 8;
  localparam int unsigned UdpBytes = $bits(udp_t) / 8;
  localparam int unsigned BthBytes = $bits(bth_t) / 8;
  localparam int unsigned IcrcBytes = 4;

  // The start of a frame, long enough for any headers. The highest byte is the first on the wire.
  localparam int unsigned PrefixBytes = $bits(headers_t) / 8 - Ipv4Bytes;
  typedef logic [PrefixBytes-1:0][7:0] prefix_t;
  typedef logic [$clog2(PrefixBytes+1)-1:0] header_bytes_t;

  // Where headers start. Each is a whole number of words, so all start two bytes into a word.
  function automatic header_bytes_t ip_offset(logic has_tag);
    return header_bytes_t'(has_tag ? EthernetBytes + TagBytes : EthernetBytes);
  endfunction

  // On InfiniBand, the eight bytes before the BTH stand for UDP.
  function automatic header_bytes_t udp_offset(format_t format);
    if (HasInfiniband && format.infiniband)
      return header_bytes_t'(regs_pkg::LeadBytes + (format.ipv6 ? Ipv6Bytes : 0));
    return ip_offset(format.has_tag) + header_bytes_t'(format.ipv6 ? Ipv6Bytes : Ipv4Bytes);
  endfunction

  // The most that this profile needs.
  localparam format_t LongestFormat = {1'b0, HasVlan != 0, HasIpv6 != 0};
  localparam int unsigned HeaderBytes =
      int'(udp_offset(LongestFormat)) + UdpBytes + BthBytes + (HasAtomics != 0 ? 28 : 20);

  function automatic logic service_has(logic [2:0] service, logic [4:0] operation);
    case (service)
      BthRc:   return 1'b1;
      BthUc:   return 8'(operation) <= OpWriteOnlyImm;
      BthUd:   return 8'(operation) inside {OpSendOnly, OpSendOnlyImm};
      default: return 1'b0;
    endcase
  endfunction

  function automatic logic has_atomic_ack(logic [7:0] opcode);
    return HasAtomics != 0 && opcode == OpAtomicAck;
  endfunction

  // The bytes of UDP and transport headers, for an opcode that its service has.
  function automatic header_bytes_t transport_bytes(logic datagram, logic [7:0] opcode);
    logic four = has_aeth(opcode) || has_immediate(opcode) || has_invalidate(opcode);
    logic eight = datagram || has_atomic_ack(opcode);
    logic [2:0] words =
        is_atomic(opcode) ? 3'd7 : {has_reth(opcode) || is_cnp(opcode), eight, four};
    return header_bytes_t'(UdpBytes + BthBytes) + header_bytes_t'({words, 2'b00});
  endfunction

  function automatic prefix_t packed_headers(headers_t h, format_t format);
    logic [8*(PrefixBytes-MacsBytes-TagBytes)-1:0] inner = {h.ether_type, h.ipv6, h.transport};
    if (!format.ipv6) inner = {h.ether_type, h.ipv4, h.transport, {Ipv6Bytes - Ipv4Bytes{8'b0}}};
    if (HasInfiniband && format.infiniband) begin
      inner = {h.ether_type, h.ipv6, h.transport.bth, h.transport.extension, udp_t'(0)};
      if (!format.ipv6)
        inner = {h.ether_type, h.transport.bth, h.transport.extension, udp_t'(0), ipv6_t'(0)};
    end
    return format.has_tag ? {h.macs, h.tag, inner} : {h.macs, inner, tag_t'(0)};
  endfunction

  function automatic headers_t unpacked_headers(prefix_t prefix, format_t format);
    headers_t h;
    {h.macs, h.tag, h.ether_type, h.ipv6, h.transport} = prefix;
    if (!format.has_tag)
      {h.tag, h.ether_type, h.ipv6, h.transport} =
          {tag_t'(0), prefix[PrefixBytes-MacsBytes-1:TagBytes]};
    h.ipv4 = h.ipv6[$bits(ipv6_t)-1-:$bits(ipv4_t)];
    if (HasInfiniband && format.infiniband)
      h.transport = transport_headers_t'(
          {h.ipv6, h.transport} >> 8 * (UdpBytes + (format.ipv6 ? 0 : Ipv6Bytes)));
    else if (!format.ipv6)
      h.transport = transport_headers_t'({h.ipv6, h.transport} >> 8 * (Ipv6Bytes - Ipv4Bytes));
    return h;
  endfunction

  // The ones'-complement sum of an IP header's 16-bit words.
  function automatic logic [15:0] ip_sum(ipv4_t header);
    logic [19:0] sum = '0;
    logic [16:0] folded;
    for (int i = 0; i < $bits(header); i += 16) sum += 20'(header[i+:16]);
    folded = 17'(sum[15:0]) + 17'(sum[19:16]);
    // After a carry the rest is below 15, so the second fold stays within four bits.
    return {folded[15:4], folded[3:0] + 4'(folded[16])};
  endfunction
endpackage
