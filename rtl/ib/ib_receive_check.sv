// Checks what the physical layer delivers: CRCs, LRHs, lengths and the fields of link packets. It
// ends a packet that the link's going down has cut short. A cycle of latency, one beat a cycle.
module ib_receive_check
  import profile_pkg::*, hca_pkg::*, ib_pkg::*;
#(
  parameter int unsigned Vls = 4
) (
  input  logic           clk_i,
  input  logic           rst_i,
  input  logic [2:0]     mtu_i,
  input  logic [Vls-1:0] operational_i,
  input  logic           link_up_i,
  input  wire_beat_t     in_i,
  input  data_t          in_data_i,
  input  logic           in_valid_i,

  output data_t          data_o,
  output vl_t            vl_o,
  output words_t         words_o,
  output logic           write_o,  // A beat of what may be a good data packet, on any VL.
  output logic           end_o,  // A packet ends, and is one of the following.
  output logic           intact_o,
  output logic           flow_valid_o,
  output logic           marked_o,
  output logic           error_o,
  output flow_t          flow_o
);
  localparam beat_t CutShort = '{bytes: '0, last: 1'b1, bad: 1'b1};

  beat_t beat_q;
  logic open_q, valid_q, link_q, marked_q, first, in_packet, good;
  logic [15:0] vcrc;

  wire arrives = link_up_i ? in_valid_i : open_q;
  wire beat_t beat = link_up_i ? in_i.beat : CutShort;

  always_ff @(posedge clk_i) begin
    valid_q <= arrives;
    if (arrives) begin
      {beat_q, open_q, marked_q} <= {beat, !beat.last, link_up_i && in_i.marked};
      data_o <= in_data_i;
      if (!open_q) link_q <= in_i.link;
    end
    if (rst_i) {open_q, valid_q} <= '0;
  end

  ib_vcrc u_vcrc (
    .clk_i, .data_i(in_data_i), .bytes_i(beat.bytes), .first_i(!open_q), .valid_i(arrives),
    .wanted_i(end_o), .vcrc_o(vcrc)
  );

  ib_lrh_check #(.TrailerBytes(2)) u_check (
    .clk_i, .rst_i, .mtu_i, .beat_i(beat_q), .lrh_i(data_o[63:0]), .taken_i(valid_q),
    .first_o(first), .vl_o, .words_o, .inside_o(in_packet), .good_o(good)
  );

  wire [15:0] usable = 16'h8000 | 16'(operational_i);
  wire sealed = end_o && !beat_q.bad && data_o[{beat_q.bytes[LaneBits-1:2], 5'd0}+:16] == vcrc;

  assign flow_o = swap_bytes(data_o[31:0]);
  assign write_o = valid_q && !link_q && in_packet && usable[vl_o];
  assign end_o = valid_q && beat_q.last;
  assign intact_o = sealed && !link_q && good && usable[vl_o];
  assign flow_valid_o = sealed && link_q && first && beat_q.bytes == beat_bytes_t'(6)
                     && flow_o.op <= 4'd1 && !is_management(flow_o.vl);
  assign marked_o = end_o && beat_q.bad && marked_q;
  assign error_o = end_o && !intact_o && !flow_valid_o && !marked_o;
endmodule
