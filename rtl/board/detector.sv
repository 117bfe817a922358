// Stands in for a beam position monitor: replace this module with your detector's logic. Each turn
// gives one record on AXI4-Stream, an `rfdts_bpm_counts` of a beam that sweeps in two triangles.
// A turn that ends while tready holds the last record up is skipped, as its sequence number shows.
module detector
  import board_pkg::*;
#(
  parameter int unsigned ClockNs = 8,
  parameter int unsigned TurnCycles = 37  // 3.38 million records a second, or 865 Mb/s.
) (
  input  logic         aclk_i,
  input  logic         aresetn_i,
  output record_kind_t kind_o,  // Constant.
  output logic [63:0]  tdata_o,
  output logic         tlast_o,
  output logic         tvalid_o,
  input  logic         tready_i
);
  typedef logic [15:0] counts_t;
  localparam counts_t Centre = 10000;

  logic [$clog2(TurnCycles)-1:0] wait_q;
  logic [47:0] turn_q;
  logic [63:0] time_q;
  logic [3:0][63:0] record_q;
  logic [1:0] beat_q;
  logic turn_ends_q;
  counts_t x_q, y_q;

  function automatic counts_t triangle(logic [8:0] phase);
    return {8'd0, phase[8] ? ~phase[7:0] : phase[7:0]} - 16'd128;
  endfunction

  wire counts_t a = Centre + x_q + y_q, b = Centre - x_q + y_q;
  wire counts_t c = Centre - x_q - y_q, d = Centre + x_q - y_q;

  assign kind_o = '{format: regs_pkg::RecordFormatBpmCounts, beats: 4};
  assign tdata_o = record_q[beat_q];
  assign tlast_o = beat_q == '1;

  always_ff @(posedge aclk_i) begin
    turn_ends_q <= wait_q == '0;
    wait_q <= wait_q == '0 ? $bits(wait_q)'(TurnCycles - 1) : wait_q - 1'b1;
    {x_q, y_q} <= {triangle(turn_q[8:0]), triangle(turn_q[10:2])};
    if (tvalid_o && tready_i) {tvalid_o, beat_q} <= {!tlast_o, beat_q + 1'b1};
    if (turn_ends_q) {turn_q, time_q} <= {turn_q + 1'b1, time_q + 64'(TurnCycles * ClockNs)};
    if (turn_ends_q && !tvalid_o) begin
      record_q <= {32'(d), 32'(c), 32'(b), 32'(a), time_q, turn_q, 16'd0};
      tvalid_o <= 1'b1;
    end
    if (!aresetn_i) {wait_q, turn_ends_q, turn_q, time_q, beat_q, tvalid_o} <= '0;
  end
endmodule
