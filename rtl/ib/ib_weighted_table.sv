// Walks one arbitration table. An entry keeps its turn while it has weight left and its VL can
// send; its last packet may overdraw the weight. The outputs are combinational, and vl_o counts
// only with take_i.
module ib_weighted_table
  import ib_pkg::*;
#(
  parameter int unsigned Vls = 4
) (
  input  logic               clk_i,
  input  logic               rst_i,
  input  arbitration_table_t table_i,
  input  logic [Vls-1:0]     allowed_i,
  output logic               valid_o,
  input  logic               take_i,
  output vl_t                vl_o,
  input  blocks_t            blocks_i  // Of the packet that is taken.
);
  localparam int unsigned Entries = $bits(arbitration_table_t) / $bits(arbitration_entry_t);

  logic [Entries-1:0] wanting;
  logic [$clog2(Entries)-1:0] next;
  vl_t vl_q;
  logic [7:0] weight_q;

  wire unused_reserved = ^table_i;
  wire [15:0] allowed = 16'(allowed_i);
  always_comb begin
    wanting = '0;
    if (allowed_i != '0)
      for (int i = 0; i < Entries; i++)
        wanting[i] = table_i[i].weight != '0 && allowed[table_i[i].vl];
  end

  wire stays = weight_q != '0 && allowed[vl_q];
  wire [7:0] weight = stays ? weight_q : table_i[next].weight;
  assign valid_o = wanting != '0;
  assign vl_o = stays ? vl_q : table_i[next].vl;

  round_robin #(.Ways(Entries)) u_turns (
    .clk_i, .rst_i, .request_i(take_i && !stays ? wanting : '0), .choice_o(next), .done_i(1'b1)
  );

  always_ff @(posedge clk_i) begin
    if (take_i) {vl_q, weight_q} <= {vl_o, weight > blocks_i ? weight - blocks_i : 8'd0};
    if (rst_i) weight_q <= '0;
  end
endmodule
