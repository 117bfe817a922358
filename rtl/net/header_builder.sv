// Looks up each outgoing packet's path and address, and lays out its headers. It takes the packet
// only then, so once the transport has drained, firmware may use those entries again.
//
// A datagram's address is its handle's and any other packet's is its QP's, but only the path tells
// which it is. So both are read at once, on the guess that the packet is of the last one's kind.
// Two cycles a packet and two of latency, and two more after a wrong guess. read_o depends
// combinationally on packet_valid_i and header_ready_i.
module header_builder
  import profile_pkg::*, regs_pkg::*, hca_pkg::*, packet_pkg::*, header_pkg::*, net_pkg::*;
(
  input  logic             clk_i,
  input  logic             rst_i,
  input  port_t            port_i,
  input  packet_t          packet_i,
  input  logic             packet_valid_i,
  output logic             packet_ready_o,

  output logic             read_o,  // To path_tables, with the packet's QP.
  output address_index_t   index_o,
  input  logic             found_i,
  input  path_context_t    path_i,
  input  address_context_t address_i,

  output header_image_t    header_o,
  output logic             header_valid_o,
  input  logic             header_ready_i
);
  localparam logic [1:0] SourcePortHigh = 2'b11;
  localparam logic [7:0] Becn = 8'h40;
  localparam logic [7:0] CnpClass = {6'd48, 2'b10};  // As Mellanox adapters send it.
  typedef logic [$clog2(NumAddresses)-1:0] handle_t;

  logic datagram_q;  // The guess.
  header_bytes_t transport_bytes_q;  // These two are worked out during the read.
  bytes_t udp_bytes_q;

  wire datagram_target_t target = datagram_target_t'(packet_i.address);
  wire datagram = path_i.service == ServiceUd;
  wire raw = HasRawQueues && path_i.service == ServiceRaw;
  wire ib_address_context_t ib = address_i;
  wire infiniband = HasInfiniband && port_i.address.infiniband;
  wire format_t format = infiniband ? {2'b10, ib.has_grh} :
      LongestFormat & {1'b0, address_i.vlan_tag != '0, address_i.ipv6};
  wire is_local = ib.dlid == '0 || is_own_lid(port_i.address, ib.dlid);
  wire [1:0] pad = -packet_i.payload_bytes[1:0];
  wire unused_fields = ^{target, path_i, address_i, ib};

  assign read_o = packet_valid_i && !found_i && (!header_valid_o || header_ready_i);
  assign index_o = !datagram_q ? address_index_t'(packet_i.qp) :
      address_index_t'(NumQps) + address_index_t'(handle_t'(target.address));
  assign packet_ready_o = found_i && datagram == datagram_q;

  function automatic extension_t extension();
    extension_t e = '{
      address: packet_i.address, key: packet_i.key, swap: {packet_i.length, packet_i.word},
      compare: HasAtomics != 0 ? 64'(packet_i.compare) : '0
    };
    logic [31:0] qkey = packet_i.key[31] ? path_i.peer : packet_i.key;
    if (datagram_q) {e.address, e.key} = {qkey, 8'b0, path_i.local_qpn, packet_i.word};
    else if (has_atomic_ack(packet_i.opcode)) {e.address, e.key} = {packet_i.word, e.address};
    else if (!has_reth(packet_i.opcode) && !is_atomic(packet_i.opcode))
      e.address[63:32] = packet_i.word;
    return e;
  endfunction

  function automatic headers_t for_infiniband(headers_t roce);
    headers_t h = roce;
    logic is_qp0 = path_i.local_qpn == '0;
    logic [15:0] pkey = path_i.any_partition ? ib.pkey : path_i.pkey;
    membership_t port = membership(port_i, pkey[14:0]);
    logic [15:0] slid = port_i.address.lid | {9'b0, ib.path_bits & path_mask(port_i.address)};
    packet_lead_t lead = '{is_local: is_local, forbidden: !port.member && !is_qp0, default: '0};
    logic unused_bits = ^{port.index, lead};

    {h.macs, h.ether_type} = lrh_t'{
      lead: lead[7:0], vl: {4{is_qp0}}, sl: datagram_q ? target.sl : ib.sl,
      has_bth: 1'b1, has_grh: ib.has_grh, dlid: ib.dlid,
      words: (16'(udp_bytes_q) + (ib.has_grh ? 16'(Ipv6Bytes) : '0)) >> 2,
      slid: is_qp0 && ib.dlid == 16'(PermissiveLid) ? ib.dlid : slid, default: '0
    };
    h.ipv6.payload_length = 16'(udp_bytes_q) - 16'(UdpBytes);
    h.ipv6.protocol = ProtocolBth;
    h.ipv6.source[127:64] = port_i.address.gid_prefix;
    h.transport.bth.pkey = is_qp0 ? '1 : {pkey[15] && port.full, pkey[14:0]};
    return h;
  endfunction

  function automatic headers_t headers();
    headers_t h;
    logic [7:0] traffic_class = is_cnp(packet_i.opcode) ? CnpClass : address_i.traffic_class;
    h.macs = '{destination: address_i.remote_mac, source: address_i.local_mac};
    h.tag = {EtherTypeVlan, address_i.vlan_tag};
    h.ether_type = format.ipv6 ? EtherTypeIpv6 : EtherTypeIpv4;
    h.ipv4 = '{
      version: 4'd4, header_words: 4'd5, traffic_class: traffic_class,
      length: 16'(bytes_t'(udp_bytes_q + bytes_t'(Ipv4Bytes))), dont_fragment: 1'b1,
      hop_limit: address_i.hop_limit, protocol: ProtocolUdp,
      source: address_i.local_ipv4, destination: address_i.remote_ipv4, default: '0
    };
    h.ipv4.checksum = ~ip_sum(h.ipv4);
    h.ipv6 = '{
      version: 4'd6, traffic_class: traffic_class, flow_label: address_i.flow_label,
      payload_length: 16'(udp_bytes_q), protocol: ProtocolUdp, hop_limit: address_i.hop_limit,
      source: {address_i.local_ipv6_high, address_i.local_ipv6_low},
      destination: {address_i.remote_ipv6_high, address_i.remote_ipv6_low}
    };
    h.transport.udp = '{
      source_port: {SourcePortHigh, address_i.source_port}, destination_port: RocePort,
      length: 16'(udp_bytes_q), checksum: '0
    };
    h.transport.bth = '{
      service: datagram_q ? BthUd : path_i.service == ServiceUc ? BthUc : BthRc,
      operation: packet_i.opcode[4:0], solicited: packet_i.solicited, migrated: 1'b1, pad: pad,
      pkey: path_i.pkey, qpn: datagram_q ? target.qpn : path_i.peer[23:0],
      ack_request: packet_i.ack_request && !datagram_q, psn: packet_i.psn, default: '0
    };
    h.transport.extension = extension();
    if (is_cnp(packet_i.opcode)) begin
      {h.transport.bth.service, h.transport.bth.congestion} = {packet_i.opcode[7:5], Becn};
      {h.transport.bth.migrated, h.transport.bth.psn, h.transport.extension} = '0;
    end
    return infiniband ? for_infiniband(h) : h;
  endfunction

  function automatic origin_t origin();
    origin = '{cnp: is_cnp(packet_i.opcode), raw: raw, default: '0};
    if (raw)
      {origin.trusted, origin.mac, origin.vlan} =
          {path_i.trusted, address_i.local_mac, 12'(address_i.vlan_tag)};
  endfunction

  function automatic header_image_t image(prefix_t prefix);
    logic [HeaderBeats*DataBytes-1:0][7:0] lanes = '0;
    for (int i = 0; i < HeaderBytes; i++) lanes[i] = prefix[PrefixBytes-1-i];
    return '{
      beats: lanes, bytes: udp_offset(format) + transport_bytes_q, format: format,
      origin: origin(),
      loopback: infiniband ? is_local : address_i.loopback,
      multicast: GroupMembers != 0 && datagram_q
          && (infiniband ? is_group_lid(ib.dlid) : address_i.remote_mac[GroupMacBit])
    };
  endfunction

  always_ff @(posedge clk_i) begin
    if (packet_valid_i) begin : measure
      automatic header_bytes_t bytes = transport_bytes(datagram_q, packet_i.opcode);
      transport_bytes_q <= bytes;
      udp_bytes_q <= bytes_t'(bytes) + packet_i.payload_bytes + bytes_t'(pad) + bytes_t'(IcrcBytes);
    end
    if (header_ready_i) header_valid_o <= 1'b0;
    if (found_i) begin
      datagram_q <= datagram;
      header_valid_o <= packet_ready_o;
      header_o <= image(packed_headers(headers(), format));
    end
    if (rst_i) {header_valid_o, datagram_q} <= '0;
  end
endmodule
