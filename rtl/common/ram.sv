// The one memory of the design, for an ASIC flow to swap: a write port and a synchronous read port.
// Read data holds until the next read. Nothing may use what is read from a word in the cycle of
// its write, since block RAMs leave that undefined.
module ram #(
  parameter type word_t = logic [31:0],
  parameter int unsigned Depth = 512,
  localparam type address_t = logic [$clog2(Depth)-1:0]
) (
  input  logic     clk_i,
  input  logic     write_i,
  input  address_t write_address_i,
  input  word_t    write_data_i,
  input  logic     read_i,
  input  address_t read_address_i,
  output word_t    read_data_o
);
  (* no_rw_check *) logic [$bits(word_t)-1:0] words[Depth];

  always_ff @(posedge clk_i) begin
    if (read_i) read_data_o <= words[read_address_i];
    if (write_i) begin
      words[write_address_i] <= write_data_i;
`ifndef SYNTHESIS
      // Spoil a colliding read, so that tests notice a design that relies on one.
      if (read_i && read_address_i == write_address_i) read_data_o <= ~words[read_address_i];
`endif
    end
  end
endmodule
