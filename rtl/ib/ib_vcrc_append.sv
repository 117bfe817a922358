// Ends each packet, a whole number of words, with its VCRC or LPCRC.
// A cycle of latency; one beat a cycle, plus a cycle when the CRC spills into a beat of its own.
// in_ready_o depends combinationally on out_ready_i.
module ib_vcrc_append
  import profile_pkg::*, hca_pkg::*, ib_pkg::*;
(
  input  logic       clk_i,
  input  logic       rst_i,
  input  wire_beat_t in_i,
  input  data_t      in_data_i,
  input  logic       in_valid_i,
  output logic       in_ready_o,
  output wire_beat_t out_o,
  output data_t      out_data_o,
  output logic       out_valid_o,
  input  logic       out_ready_i
);
  wire_beat_t in_q;
  data_t data_q;
  logic first_q, spilling_q;
  logic [15:0] vcrc;

  wire taken = in_valid_i && in_ready_o;
  wire must_spill = in_q.beat.last && in_q.beat.bytes == beat_bytes_t'(DataBytes) && !spilling_q;
  wire ends = out_valid_o && in_q.beat.last;
  wire lane_t vcrc_lane = lane_t'(in_q.beat.bytes);
  assign in_ready_o = !out_valid_o || (out_ready_i && !must_spill);

  ib_vcrc u_vcrc (
    .clk_i, .data_i(in_data_i), .bytes_i(in_i.beat.bytes), .first_i(first_q), .valid_i(taken),
    .wanted_i(ends), .vcrc_o(vcrc)
  );

  always_comb begin
    out_o = in_q;
    out_data_o = data_q;
    if (must_spill) begin
      out_o.beat.last = 1'b0;
    end else if (ends) begin
      out_o.beat.bytes = {1'b0, vcrc_lane} + beat_bytes_t'(2);
      out_data_o[{vcrc_lane[LaneBits-1:2], 5'd0}+:16] = vcrc;
    end
  end

  always_ff @(posedge clk_i) begin
    if (in_ready_o) out_valid_o <= in_valid_i;
    if (out_valid_o && out_ready_i) spilling_q <= must_spill;
    if (taken) begin
      in_q    <= in_i;
      data_q  <= in_data_i;
      first_q <= in_i.beat.last;
    end
    if (rst_i) {out_valid_o, spilling_q, first_q} <= 3'b001;
  end
endmodule
