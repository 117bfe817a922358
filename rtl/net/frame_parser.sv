// Gathers the headers of each received frame, checks all that needs no table, and gives its verdict
// beside the last beat. Two cycles of latency, a beat in any cycle, no ready and no combinational
// path.
module frame_parser
  import profile_pkg::*, regs_pkg::*, hca_pkg::*, packet_pkg::*, header_pkg::*, net_pkg::*,
         crc_pkg::*;
(
  input  logic          clk_i,
  input  logic          rst_i,
  input  port_address_t port_i,
  input  logic          raw_wanted_i,  // Some raw queue is receiving.
  input  beat_t         in_i,
  input  data_t         in_data_i,
  input  logic          in_valid_i,
  output beat_t         out_o,
  output data_t         out_data_o,
  output logic          out_padding_o,  // The whole beat lies past the end of the IP datagram.
  output logic          out_valid_o,
  output verdict_e      verdict_o,  // With the last beat.
  output logic          raw_o,  // The same: it is for raw queues, and perhaps for firmware too.
  output packet_t       packet_o,  // With VerdictPacket or raw_o.
  output claim_t        claim_o,
  output header_bytes_t payload_offset_o
);
  // Beats are counted to well past the longest frame, and all later ones share that index.
  localparam int unsigned LastIndex = 2 ** $bits(bytes_t) / DataBytes - 1;
  // The IP length of any format has arrived with this beat.
  localparam int unsigned LengthIndex = (int'(ip_offset(HasVlan != 0)) + 5) / DataBytes;
  localparam crc_t Residue = 32'hdebb20e3;  // The register after a right ICRC.
  localparam logic [63:0] DefaultGidPrefix = {16'hfe80, 48'd0};
  localparam int unsigned MadBytes = 256;
  localparam logic [7:0] ClassPerformance = 8'h04, MethodTrap = 8'h05;
  localparam logic [15:0] AttributeSmInfo = 16'h0020;
  typedef logic [$clog2(LastIndex + 1)-1:0] index_t;
  typedef logic [16:0] length_t;

  // Stage 1: the beat, with every header byte up to and including its own.
  logic [HeaderBytes-1:0][7:0] header_bytes_q;
  index_t next_index_q, index_q;
  beat_t beat_q;
  data_t data_q;
  logic valid_q;

  always_ff @(posedge clk_i) begin
    valid_q <= in_valid_i;
    if (in_valid_i) begin
      beat_q  <= in_i;
      data_q  <= in_data_i;
      index_q <= next_index_q;
      if (next_index_q != index_t'(LastIndex)) next_index_q <= next_index_q + 1'b1;
      if (in_i.last) next_index_q <= '0;
      for (int beat = 0; beat < HeaderBeats; beat++) begin
        if (next_index_q == index_t'(beat)) begin
          for (int lane = 0; lane < DataBytes && beat * DataBytes + lane < HeaderBytes; lane++)
            header_bytes_q[HeaderBytes-1-beat*DataBytes-lane] <= in_data_i[8*lane+:8];
        end
      end
    end
    if (rst_i) {valid_q, next_index_q} <= '0;
  end

  // Two bytes, by their offset in a frame that has no tag.
  function automatic logic [15:0] field(logic has_tag, int unsigned offset);
    return has_tag ? header_bytes_q[HeaderBytes-1-offset-TagBytes-:2] :
        header_bytes_q[HeaderBytes-1-offset-:2];
  endfunction

  // Every beat needs the format and the length. The other fields wait for the last.
  wire infiniband = HasInfiniband && port_i.infiniband;
  wire lrh_t lrh = header_bytes_q[HeaderBytes-1-:EthernetBytes];
  wire has_tag = HasVlan != 0 && !infiniband && field(1'b0, MacsBytes) == EtherTypeVlan;
  wire ipv6 = infiniband ? lrh.has_grh : HasIpv6 != 0 && field(has_tag, MacsBytes) == EtherTypeIpv6;
  wire format_t format = '{infiniband: infiniband, has_tag: has_tag, ipv6: ipv6};
  wire [15:0] ip_length = ipv6 ? field(has_tag, EthernetBytes + 4) :
      field(has_tag, EthernetBytes + 2);
  wire header_bytes_t counted_from = ipv6 ? udp_offset(format) : ip_offset(has_tag);
  wire length_t datagram_end = infiniband ?
      length_t'({lrh.words[10:0], 2'b00}) + length_t'(LeadBytes) :
      length_t'(ip_length) + length_t'(counted_from);
  wire length_t frame_bytes = length_t'({index_q, lane_t'(0)}) + length_t'(beat_q.bytes);
  wire unused_fields = ^{port_i, lrh};

  // A well-formed datagram ends two bytes into a word, and so never at the edge of a beat.
  wire beat_bytes_t end_lane = {1'b0, datagram_end[LaneBits-1:2], 2'd2};
  wire length_known = int'(index_q) >= int'(LengthIndex);
  wire holds_end = length_known && length_t'(index_q) == datagram_end >> LaneBits;
  wire past_end = length_known && length_t'(index_q) > datagram_end >> LaneBits;

  data_t covered;
  crc_t crc;

  always_comb begin
    covered = data_q;
    if (valid_q && holds_end) covered &= first_lanes(end_lane);
  end

  icrc_sum u_sum (
    .clk_i, .data_i(covered), .format_i(format), .first_i(index_q == '0),
    .valid_i(valid_q && !past_end), .crc_o(crc)
  );

  // Each of these looks at only some of the headers.
  // verilator lint_off UNUSEDSIGNAL

  // Header bytes past the end of a short frame are an earlier frame's, so each test of a length
  // comes before the tests of the fields that it covers.
  function automatic verdict_e verdict_of_ip(headers_t h);
    logic [7:0] protocol = ipv6 ? h.ipv6.protocol : h.ipv4.protocol;
    logic icmp = protocol == (ipv6 ? ProtocolIcmpv6 : ProtocolIcmp);
    logic sound = ipv6 ? h.ipv6.version == 6 :
        h.ipv4.version == 4 && h.ipv4.header_words == 5 && ip_sum(h.ipv4) == '1
        && !h.ipv4.more_fragments && h.ipv4.fragment_offset == '0;

    if (beat_q.bad) return VerdictMacError;
    if (frame_bytes < length_t'(ip_offset(has_tag))) return VerdictMalformed;
    if (h.ether_type == EtherTypeArp) return VerdictFirmware;
    if (h.ether_type != EtherTypeIpv4 && !ipv6) return VerdictOtherProtocol;

    if (frame_bytes < length_t'(udp_offset(format))) return VerdictMalformed;
    if (!icmp && protocol != ProtocolUdp) return VerdictOtherProtocol;
    if (!sound || datagram_end > frame_bytes
        || datagram_end < length_t'(udp_offset(format)) + length_t'(UdpBytes))
      return VerdictMalformed;
    if (icmp) return VerdictFirmware;
    return h.transport.udp.destination_port == RocePort ? VerdictPacket : VerdictOtherProtocol;
  endfunction

  // The link layer has checked the LRH of whatever came from the wire. QP 0 and VL15 go together.
  function automatic verdict_e verdict_of_lrh(headers_t h);
    logic sound = h.ipv6.version == 6 && h.ipv6.protocol == ProtocolBth
        && length_t'(h.ipv6.payload_length) + length_t'(EthernetBytes + Ipv6Bytes) == datagram_end;
    return datagram_end == frame_bytes && (sound || !ipv6)
        && (lrh.vl == '1) == (h.transport.bth.qpn == '0) ? VerdictPacket : VerdictMalformed;
  endfunction

  // A request to the subnet management agent or the performance agent, which are in firmware.
  // Responses, traps and SMInfo are for a subnet manager on the host.
  function automatic logic is_for_agent(transport_headers_t t);
    logic [7:0] mad_class = t.extension.key[23:16], method = t.extension.key[7:0];
    logic [15:0] attribute = t.extension.compare[31:16];
    if ({t.bth.service, t.bth.operation} != {BthUd, 5'(OpSendOnly)} || method[7]) return 1'b0;
    if (t.bth.qpn == '0) return method != MethodTrap && attribute != AttributeSmInfo;
    return t.bth.qpn == 24'(ManagementQpn) && mad_class == ClassPerformance;
  endfunction

  function automatic logic well_formed(transport_headers_t t, length_t payload_bytes);
    logic [7:0] opcode = {t.bth.service, t.bth.operation};
    logic bare = opcode inside {OpReadRequest, OpAck} || is_atomic(opcode)
              || has_atomic_ack(opcode);
    logic sized = t.udp.length == ip_length - (ipv6 ? '0 : 16'(Ipv4Bytes)) && ip_length[1:0] == '0;
    return (sized || infiniband)
        && payload_bytes <= length_t'(MaxPayloadBytes) && !(bare && payload_bytes != '0)
        && t.bth.version == '0;
  endfunction

  function automatic packet_t packet_of(bth_t bth, extension_t e, bytes_t payload_bytes);
    logic datagram = bth.service == BthUd;
    packet_t p = '{
      qp: qp_t'(bth.qpn), opcode: 8'(bth.operation), solicited: bth.solicited,
      ack_request: bth.ack_request && !datagram, psn: bth.psn,
      address: e.address, key: e.key, length: e.swap[63:32], word: e.address[63:32],
      compare: HasAtomics != 0 ? operand_t'(e.compare) : '0, payload_bytes: payload_bytes
    };
    if (has_reth(p.opcode) || is_atomic(p.opcode)) p.word = e.swap[31:0];
    if (has_atomic_ack(p.opcode)) p.address = {e.address[31:0], e.key};
    if (datagram) begin
      {p.key, p.word} = {e.address[63:32], e.key};
      p.address[63:32] = 32'(e.address[23:0]);  // path_check completes this datagram_source_t.
    end
    return p;
  endfunction

  function automatic claim_t by_lids(claim_t by_ip, logic [127:0] dgid, logic [23:0] qpn);
    claim_t claim = by_ip;
    packet_lead_t lead = 32'(lrh.lead);
    logic own_lid = lrh.dlid == '0 ? lead.is_local :
        is_own_lid(port_i, lrh.dlid) || (qpn == '0 && lrh.dlid == 16'(PermissiveLid));
    logic own_prefix = dgid[127:64] == port_i.gid_prefix || dgid[127:64] == DefaultGidPrefix;

    claim.group = by_ip.group && ipv6;
    claim.steered = claim.group || qpn <= 24'(ManagementQpn);
    claim.destination_mac = lid_claim_t'{
      for_port: claim.group ? is_group_lid(lrh.dlid) : own_lid && (own_prefix || !ipv6),
      path_bits: lrh.dlid[6:0] & path_mask(port_i), sl: lrh.sl, slid: lrh.slid, spare: '0
    };
    if (!claim.group) claim.destination_ip = ipv6 ? ip_t'(dgid[63:0]) : ip_t'(qpn[0]);
    return claim;
  endfunction

  function automatic claim_t claim_of(headers_t h);
    bth_t bth = h.transport.bth;
    logic multicast = ipv6 ? h.ipv6.destination[127:120] == 8'hff :
        h.ipv4.destination[31:28] == 4'he;
    logic group = GroupMembers != 0 && multicast && bth.service == BthUd
               && bth.qpn == 24'(GroupQpn);
    claim_t claim = '{
      qpn_tag: bth.qpn[23:QpBits],
      service: bth.service == BthUd ? ServiceUd : bth.service == BthUc ? ServiceUc : ServiceRc,
      steered: group || bth.qpn == 24'(ManagementQpn), group: group,
      cnp: is_cnp({bth.service, bth.operation}) && !infiniband,
      congested: HasCongestionControl != 0 && !infiniband && bth.service != BthUd
          && (ipv6 ? h.ipv6.traffic_class[1:0] : h.ipv4.traffic_class[1:0]) == EcnCongested,
      own: GroupMembers != 0 && beat_q.multicast, ipv6: ipv6, vlan: vlan_t'(h.tag.vlan),
      destination_mac: h.macs.destination,
      destination_ip: ipv6 ? ip_t'(h.ipv6.destination) : mapped_ip(h.ipv4.destination),
      source_ip: ipv6 ? ip_t'(h.ipv6.source) : mapped_ip(h.ipv4.source), pkey: bth.pkey
    };
    return infiniband ? by_lids(claim, h.ipv6.destination, bth.qpn) : claim;
  endfunction

  // A raw frame is a SEND of all its bytes.
  function automatic claim_t raw_claim_of(headers_t h);
    return '{
      service: ServiceRaw, steered: 1'b1, vlan: vlan_t'(h.tag.vlan),
      own: beat_q.multicast, destination_mac: h.macs.destination,
      destination_ip: raw_key(h.macs.destination), source_ip: ip_t'(h.macs.source), default: '0
    };
  endfunction

  // verilator lint_on UNUSEDSIGNAL

  // Stage 2: the CRC register has taken the last beat, with the zeros that follow the ICRC in it.
  crc_t residues[DataBytes/4];
  for (genvar word = 0; word < DataBytes / 4; word++) begin : g_residue
    localparam crc_t Advanced = advance(Residue, 8 * (DataBytes - 4 * word - 2));
    assign residues[word] = Advanced;
  end

  verdict_e verdict_q, opcode_verdict_q;
  crc_t residue_q;

  always_ff @(posedge clk_i) begin
    out_valid_o <= valid_q && !rst_i;
    if (valid_q) begin
      out_o <= beat_q;
      out_data_o <= data_q;
      out_padding_o <= past_end;
    end
    if (valid_q && beat_q.last) begin : judge
      automatic headers_t h =
          unpacked_headers(prefix_t'(header_bytes_q) << 8 * (PrefixBytes - HeaderBytes), format);
      automatic bth_t bth = h.transport.bth;
      automatic logic known = service_has(bth.service, bth.operation);
      automatic header_bytes_t offset = udp_offset(format) + (known ?
          transport_bytes(bth.service == BthUd, 8'(bth.operation)) :
          header_bytes_t'(UdpBytes + BthBytes));
      // Negative, and so huge, if the datagram is too short for its opcode's headers and pad.
      automatic length_t payload_bytes =
          datagram_end - length_t'(offset) - length_t'(bth.pad) - length_t'(IcrcBytes);
      automatic verdict_e verdict = infiniband ? verdict_of_lrh(h) : verdict_of_ip(h);
      automatic logic raw = HasRawQueues && raw_wanted_i && !infiniband && !beat_q.bad
          && verdict != VerdictPacket && frame_bytes >= length_t'(ip_offset(has_tag));
      automatic logic fits = frame_bytes <= length_t'(RawFrameBytes);

      verdict_q <= verdict == VerdictPacket && !well_formed(h.transport, payload_bytes) ?
          VerdictMalformed : verdict;
      opcode_verdict_q <= known ? VerdictPacket :
          bth.service inside {BthUc, BthUd} ? VerdictBadOpcode : VerdictOtherService;
      if (infiniband && payload_bytes == length_t'(MadBytes) && is_for_agent(h.transport))
        opcode_verdict_q <= VerdictFirmware;
      residue_q <= residues[end_lane[LaneBits-1:2]];
      packet_o <= packet_of(bth, h.transport.extension, bytes_t'(payload_bytes));
      claim_o <= claim_of(h);
      payload_offset_o <= offset;
      if (is_cnp({bth.service, bth.operation}) && !infiniband)
        {opcode_verdict_q, packet_o.payload_bytes} <= {VerdictPacket, bytes_t'(0)};

      raw_o <= raw && fits;
      if (raw) begin
        if (verdict != VerdictFirmware || !fits) verdict_q <= fits ? VerdictRaw : VerdictTooLong;
        packet_o <= '{opcode: OpSendOnly, payload_bytes: bytes_t'(frame_bytes), default: '0};
        claim_o <= raw_claim_of(h);
        payload_offset_o <= '0;
      end
    end
  end

  assign verdict_o = verdict_q != VerdictPacket ? verdict_q :
      crc != residue_q ? VerdictBadIcrc : opcode_verdict_q;
endmodule
