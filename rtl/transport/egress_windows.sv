// Counts what is on its way to each egress, from the making of a packet until it leaves that
// egress's buffer. Nothing is made that might not fit there, so the pipeline never waits for a
// link.
// While several functions send, the window is only what keeps the link full, as it is what a short
// message has to wait for. The outputs are registers, and follow a claim by two cycles.
module egress_windows
  import profile_pkg::*, hca_pkg::*, packet_pkg::*, transport_pkg::*;
(
  input  logic                    clk_i,
  input  logic                    rst_i,
  input  backlog_t [Egresses-1:0] backlogs_i,
  input  logic                    shared_i,
  input  load_t [1:0]             claims_i,  // Those of no blocks are none.
  input  load_t                   passed_i,  // It is in the port now.
  output egress_set_t             open_o,
  output egress_set_t             has_room_o
);
  localparam int unsigned SharedBlocks = HasAxi != 0 ? 192 : 224;  // AXI reads take less time.
  localparam int unsigned SharedPackets = 28;

  // Short packets take little room, but each may wait for its page table.
  typedef logic [$clog2(Egresses*WindowBlocks):0] count_t;
  count_t packets_q;

  always_ff @(posedge clk_i) begin
    packets_q <= packets_q + count_t'(claims_i[0].blocks != '0) +
        count_t'(claims_i[1].blocks != '0) - count_t'(passed_i.blocks != '0);
    if (rst_i) packets_q <= '0;
  end

  wire changes = (claims_i[0].blocks | claims_i[1].blocks | passed_i.blocks) != '0;

  for (genvar e = 0; e < Egresses; e++) begin : g_egress
    backlog_t in_pipeline_q;
    wire [31:0] blocks = 32'(in_pipeline_q) + 32'(backlogs_i[e]);

    function automatic backlog_t part(load_t load);
      return load.egress == e ? backlog_t'(load.blocks) : '0;
    endfunction

    always_ff @(posedge clk_i) begin
      if (changes)
        in_pipeline_q <= in_pipeline_q + part(claims_i[0]) + part(claims_i[1]) - part(passed_i);
      has_room_o[e] <= blocks < WindowBlocks;
      open_o[e] <= shared_i ? blocks < SharedBlocks && 32'(packets_q) < SharedPackets :
          blocks < WindowBlocks;
      if (rst_i) in_pipeline_q <= '0;
    end
  end
endmodule
