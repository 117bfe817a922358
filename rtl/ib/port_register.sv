// One entry of table PORT, in flip-flops. It is zero after reset, and for good unless it Exists.
module port_register
  import hca_pkg::*;
#(
  parameter type entry_t = logic [31:0],
  parameter regs_pkg::port_entry_e Index = regs_pkg::PortEntryAddress,
  parameter bit Exists = HasInfiniband
) (
  input  logic         clk_i,
  input  logic         rst_i,
  input  table_write_t write_i,
  output entry_t       entry_o
);
  localparam int unsigned Words = $bits(entry_t) / 32;

  logic [Words-1:0][31:0] words_q;
  assign entry_o = Exists ? words_q : '0;

  always_ff @(posedge clk_i) begin
    if (write_i.valid && write_i.id == regs_pkg::TableIdPort && write_i.index == 18'(Index))
      for (int w = 0; w < Words; w++) if (write_i.word == 4'(w)) words_q[w] <= write_i.data;
    if (rst_i) words_q <= '0;
  end
endmodule
