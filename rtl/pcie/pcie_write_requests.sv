// Cuts DMA writes into TLPs of at most MPS, one beat a cycle with none lost between them, a cycle
// after they arrive. Cuts fall a multiple of MPS from the first dword, so data never changes lanes.
// TLPs of a function that may not master the bus are dropped. Nothing passes combinationally
// between the write port and the other side.
module pcie_write_requests
  import hca_pkg::*, host_pkg::*, config_pkg::*, tlp_pkg::*;
(
  input  logic       clk_i,
  input  logic       rst_i,
  output logic       busy_o,
  output logic       forbidden_o,  // Pulses for each write whose end was dropped.
  input  logic [2:0] max_payload_i,
  input  fn_set_t    bus_masters_i,

  input  dma_write_t write_i,
  input  data_t      write_bytes_i,
  input  logic       write_valid_i,
  output logic       write_ready_o,
  output writer_e    written_o,
  output logic       written_valid_o,

  // The offer of a first beat may be withdrawn.
  output memory_request_t request_o,
  output data_t           bytes_o,
  output logic            last_o,
  output logic            valid_o,
  input  logic            taken_i
);
  dma_write_t write;
  logic [9:0] done_q;  // Dwords of this write that have gone,
  dwords_t tlp_left_q;  // and those of this TLP that have not.
  logic within_q, permitted_q, unused_ready, unused_valid;

  wire [1:0] lead = write.address[1:0];
  wire page_bytes_t last_byte = write.bytes + page_bytes_t'(lead) - 1'b1;
  wire dwords_t left = last_byte[12:2] + 1'b1 - dwords_t'(done_q);
  wire dwords_t most = size_dwords(max_payload_i);
  wire final_tlp = left <= most;
  wire [3:0] first_enables = done_q == '0 ? 4'hf << lead : 4'hf;
  wire [3:0] last_enables = final_tlp ? 4'hf >> ~last_byte[1:0] : 4'hf;
  wire dwords_t room = within_q ? tlp_left_q : most;
  wire permitted = within_q ? permitted_q : bus_masters_i[write.fn];
  wire leaves = taken_i || (busy_o && !permitted);

  assign valid_o = busy_o && permitted;
  assign last_o = write.last || room == dwords_t'(BeatDwords);
  assign request_o = '{
    fn: write.fn,
    address: {write.address[63:12], write.address[11:2] + done_q},
    dwords: final_tlp ? left : most,
    first_enables: left == 1 ? first_enables & last_enables : first_enables,
    last_enables: left == 1 ? 4'h0 : last_enables
  };
  assign forbidden_o = busy_o && !permitted && write.last;

  always_ff @(posedge clk_i) begin
    written_valid_o <= leaves && write.last;
    if (leaves) begin
      written_o <= write.writer;
      done_q <= write.last ? '0 : done_q + 10'(BeatDwords);
      tlp_left_q <= room - dwords_t'(BeatDwords);
      {within_q, permitted_q} <= {!last_o, permitted};
    end
    if (rst_i) {written_valid_o, done_q, within_q} <= '0;
  end

  fifo #(.item_t(dma_write_t), .Depth(2)) u_writes (
    .clk_i, .rst_i, .in_i(write_i), .in_valid_i(write_valid_i), .in_ready_o(write_ready_o),
    .out_o(write), .out_valid_o(busy_o), .out_ready_i(leaves)
  );

  fifo #(.item_t(data_t), .Depth(2)) u_bytes (
    .clk_i, .rst_i, .in_i(write_bytes_i), .in_valid_i(write_valid_i), .in_ready_o(unused_ready),
    .out_o(bytes_o), .out_valid_o(unused_valid), .out_ready_i(leaves)
  );

`ifndef SYNTHESIS
  last_matches_bytes: assert property (@(posedge clk_i) disable iff (rst_i)
      !busy_o || write.last == (left <= dwords_t'(BeatDwords)));
`endif
endmodule
