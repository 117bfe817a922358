// Walks once over the addresses of a memory, one a cycle, so that its owner can initialise it.
module sweep #(
  parameter int unsigned Depth = 512,
  localparam type index_t = logic [$clog2(Depth)-1:0]
) (
  input  logic   clk_i,
  input  logic   start_i,  // Wins over stop_i.
  input  logic   stop_i,
  output logic   active_o,
  output index_t index_o
);
  always_ff @(posedge clk_i) begin
    if (active_o) begin
      index_o <= index_o + 1'b1;
      if (stop_i || index_o == index_t'(Depth - 1)) active_o <= 1'b0;
    end
    if (start_i) {active_o, index_o} <= {1'b1, index_t'(0)};
  end
endmodule
