// `stream_ring` with its structs taken apart.
module stream_dut (
  input  logic        clk_i, rst_i, aclk_i,
  input  logic [7:0]  beats_i,
  output logic        aresetn_o,
  input  logic [63:0] tdata_i,
  input  logic        tlast_i, tvalid_i,
  output logic        tready_o,
  input  logic [31:0] offset_i, data_i,
  input  logic        write_i,
  output logic [31:0] access_data_o,
  output logic [11:0] row_o,
  output logic [63:0] row_data_o,
  output logic        write_valid_o,
  input  logic        write_ready_i
);
  stream_ring u_ring (
    .kind_i({8'd0, beats_i}), .access_i({offset_i[31:2], 1'b1, 4'hf, data_i}),
    .access_valid_i(write_i), .write_o({row_o, row_data_o}), .*
  );
endmodule
