// Decides where each raw frame goes, and withdraws one that its function may not send. Other frames
// pass as they are. No latency, but a raw frame to another address than the last one's waits about
// six cycles for a search of table STEERING. Both streams depend combinationally on each other.
module raw_forwarder
  import profile_pkg::*, regs_pkg::*, hca_pkg::*, header_pkg::*, net_pkg::*;
(
  input  logic         clk_i,
  input  logic         rst_i,
  input  table_write_t table_write_i,
  output logic         clearing_o,
  output logic         spoofed_o,
  input  beat_t        in_i,
  input  data_t        data_i,  // Its first beat holds all the headers that are looked at.
  input  origin_t      origin_i,
  input  logic         in_valid_i,
  output logic         in_ready_o,
  output beat_t        out_o,
  output logic         out_valid_o,
  input  logic         out_ready_i
);
  typedef struct packed {
    logic is_local;
    logic is_group;
    logic spoofed;
  } fate_t;

  // A big-endian number from the frame.
  function automatic logic [47:0] number(int unsigned offset, int unsigned bytes);
    number = '0;
    for (int i = 0; i < 6; i++) if (i < bytes) number = {number[39:0], data_i[8*(offset+i)+:8]};
  endfunction

  // Receivers of RoCE trust its IP addresses, and link partners obey a pause from anyone.
  function automatic logic is_reserved(int unsigned ip);
    logic [15:0] ether_type = 16'(number(ip - 2, 2));
    if (ether_type == EtherTypeIpv4)
      return 8'(number(ip + 9, 1)) == ProtocolUdp && 13'(number(ip + 6, 2)) == '0
          && (4'(number(ip, 1)) != 4'd5 || 16'(number(ip + Ipv4Bytes + 2, 2)) == RocePort);
    if (ether_type == EtherTypeIpv6)
      return 8'(number(ip + 6, 1)) == ProtocolUdp && 16'(number(ip + Ipv6Bytes + 2, 2)) == RocePort;
    return ether_type == EtherTypeControl;
  endfunction

  function automatic logic is_spoofed();
    logic has_tag = 16'(number(MacsBytes, 2)) == EtherTypeVlan;
    logic in_vlan =
        origin_i.vlan == '0 || (has_tag && 12'(number(EthernetBytes, 2)) == origin_i.vlan);
    return number(6, 6) != origin_i.mac || !in_vlan
        || (has_tag ? is_reserved(EthernetBytes + TagBytes) : is_reserved(EthernetBytes));
  endfunction

  target_t target;
  fate_t fate, fate_q;
  logic [47:0] destination, known_q;
  logic within_q, is_known_q, is_local_q, searching_q, stale_q, found, unused_valid, unused_wanted;

  wire begins = in_valid_i && origin_i.raw && !within_q;
  wire waits = begins && !fate.is_group && !(is_known_q && known_q == destination);
  wire steering_written = table_write_i.valid && table_write_i.id == TableIdSteering;
  wire unused_fields = ^{target, origin_i};

  always_comb begin
    {fate, destination} = {fate_q, 48'b0};
    if (begins) begin
      destination = number(0, 6);
      fate = '{is_local_q, destination[GroupMacBit], !origin_i.trusted && is_spoofed()};
    end
    out_o = in_i;
    if (origin_i.raw) begin
      {out_o.loopback, out_o.multicast} = {fate.is_local && !fate.is_group, fate.is_group};
      out_o.bad = in_i.bad || (in_i.last && fate.spoofed);
    end
  end

  assign out_valid_o = in_valid_i && !waits;
  assign in_ready_o = out_ready_i && !waits;
  assign spoofed_o = in_valid_i && in_ready_o && out_o.bad && !in_i.bad;

  steering u_steering (
    .clk_i, .rst_i, .table_write_i, .clearing_o, .raw_wanted_o(unused_wanted),
    .qp_i('0), .steered_i(1'b1), .ip_i(raw_key(known_q)), .raw_i(1'b0),
    .in_valid_i(searching_q), .in_ready_o(found),
    .out_o(target), .out_valid_o(unused_valid), .out_ready_i(1'b1)
  );

  // An answer that a change of the table has overtaken serves only the frame that asked for it.
  always_ff @(posedge clk_i) begin
    if (steering_written) stale_q <= 1'b1;
    if (stale_q && !begins) is_known_q <= 1'b0;
    if (waits && !searching_q) {searching_q, is_known_q, stale_q, known_q} <= {3'b100, destination};
    if (found) {searching_q, is_known_q, is_local_q} <= {2'b01, !target.none};
    if (in_valid_i && in_ready_o) begin
      {within_q, fate_q} <= {!in_i.last, fate};
      if (stale_q) is_known_q <= 1'b0;
    end
    if (rst_i) {within_q, is_known_q, searching_q} <= '0;
  end
endmodule
