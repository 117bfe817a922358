// 64-bit counts of events that may each come in every cycle. Only the low bits of a count are
// flip-flops. A scan visits one count a cycle and carries into the rest, in RAM, if those bits have
// wrapped; it comes round before they can wrap twice. Each count passes on count_o once a lap.
// Stopping the clock loses nothing, so there is no busy_o.
module mcu_counters #(
  parameter int unsigned Counters = 48,
  localparam type index_t = logic [$clog2(Counters)-1:0]
) (
  input  logic                clk_i,
  input  logic                rst_i,
  input  logic [Counters-1:0] events_i,
  output index_t              index_o,
  output logic [63:0]         count_o
);
  localparam int unsigned LowBits = $clog2(Counters + 1);

  logic [LowBits-1:0][Counters-1:0] planes_q;  // Bit b of count n is planes_q[b][n].
  logic [Counters-1:0] events_q;
  logic [LowBits-1:0] low_q;
  logic [63:0] stored;
  index_t scan_q, stored_index_q;
  logic first_lap_q, unwritten_q;

  wire wrapped = low_q < stored[LowBits-1:0];

  always_ff @(posedge clk_i) begin
    events_q <= events_i;
    for (int b = 0; b < LowBits; b++) low_q[b] <= planes_q[b][scan_q];
    if (events_q != '0) begin : count
      automatic logic [Counters-1:0] carry = events_q;
      for (int b = 0; b < LowBits; b++) begin
        planes_q[b] <= planes_q[b] ^ carry;
        carry &= planes_q[b];
      end
    end

    scan_q <= scan_q + 1'b1;
    if (scan_q == index_t'(Counters - 1)) {scan_q, first_lap_q} <= '0;
    {stored_index_q, unwritten_q} <= {scan_q, first_lap_q};
    index_o <= stored_index_q;
    count_o <= {unwritten_q ? '0 : stored[63:LowBits] + (64 - LowBits)'(wrapped), low_q};
    if (rst_i) planes_q <= '0;
    if (rst_i) {events_q, scan_q, first_lap_q} <= {Counters'(0), index_t'(0), 1'b1};
  end

  ram #(.word_t(logic [63:0]), .Depth(2 ** $bits(index_t))) u_counts (
    .clk_i, .write_i(1'b1), .write_address_i(index_o), .write_data_i(count_o),
    .read_i(1'b1), .read_address_i(scan_q), .read_data_o(stored)
  );
endmodule
