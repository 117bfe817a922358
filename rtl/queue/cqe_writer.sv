// Writes CQEs to the host. An event queue's entry, an interrupt and a barrier each wait until the
// writes before them are ordered, so that none announces a CQE that the host cannot see yet.
// One cycle of latency. output_ready_o depends combinationally on the readies after it.
module cqe_writer
  import profile_pkg::*, regs_pkg::*, hca_pkg::*, host_pkg::*, queue_pkg::*;
(
  input  logic         clk_i,
  input  logic         rst_i,
  input  table_write_t table_write_i,
  output logic         busy_o,
  input  cq_output_t   output_i,
  input  logic         output_valid_i,
  output logic         output_ready_o,
  output dma_write_t   write_o,
  output data_t        write_bytes_o,
  output logic         write_valid_o,
  input  logic         write_ready_i,
  input  logic         written_i,
  output interrupt_t   interrupt_o,
  output logic         interrupt_valid_o,
  input  logic         interrupt_ready_i,
  output logic         barrier_o
);
  localparam int unsigned CqeBytes = $bits(cqe_t) / 8;
  localparam int unsigned Beats = (CqeBytes + DataBytes - 1) / DataBytes;

  cq_output_t item;
  ring_page_t ring;
  cqe_t cqe;
  logic valid, unused_clearing;
  logic [1:0] beat_q;
  logic [6:0] unordered_q;  // Writes that the host port has not yet reported.

  wire is_entry = item.kind == OutputEntry;
  wire is_event = item.completion.kind inside {CqeKindCqEvent, CqeKindQpEvents, CqeKindCqOverrun};
  wire ordered = unordered_q == '0;
  wire wrote = write_valid_o && write_ready_i && write_o.last;
  wire unused_bits = ^{ring, item.page};

  table_lookup #(
    .item_t(cq_output_t), .entry_t(ring_page_t), .Id(TableIdCqPage), .Depth(CqPages)
  ) u_pages (
    .clk_i, .rst_i, .write_i(table_write_i), .clearing_o(unused_clearing),
    .in_i(output_i), .in_index_i(output_i.page),
    .in_valid_i(output_valid_i), .in_ready_o(output_ready_o),
    .out_o(item), .out_entry_o(ring), .out_valid_o(valid),
    .out_ready_i(wrote || barrier_o || (interrupt_valid_o && interrupt_ready_i))
  );

  always_comb begin
    cqe = '0;
    cqe.queue = item.completion.queue_index;
    cqe.index = item.completion.index;
    cqe.length = item.completion.length;
    cqe.immediate = item.completion.immediate;
    cqe.source_qpn = item.completion.source_qpn;
    if (HasInfiniband) {cqe.lacks_grh, cqe.source} = 33'(item.completion.source);
    if (HasChecksums != 0) cqe.sum = sum_t'(item.completion.sum);
    cqe.kind = item.completion.kind;
    cqe.status = item.completion.status;
    cqe.has_immediate = item.completion.has_immediate;
    cqe.solicited = item.completion.solicited;
    cqe.invalidated = item.completion.invalidated;
    cqe.has_route = item.completion.has_route;
    cqe.alone = item.completion.alone;
    cqe.phase = item.phase;
  end

  assign write_o = '{
    fn: item.fn,
    address: {ring.page, item.entry, 5'b0},
    bytes: page_bytes_t'(CqeBytes),
    writer: WriterCqe,
    last: beat_q == 2'(Beats - 1)
  };
  // On a beat wider than a CQE, the host port may want it in either half.
  assign write_bytes_o = data_t'({2{cqe}} >> (32'(beat_q) * $bits(data_t)));
  assign write_valid_o = valid && is_entry && (is_event ? ordered : unordered_q != '1);
  assign interrupt_o = '{fn: item.fn, number: item.number};
  assign interrupt_valid_o = valid && item.kind == OutputInterrupt && ordered;
  assign barrier_o = valid && item.kind == OutputBarrier && ordered;
  assign busy_o = valid;

  always_ff @(posedge clk_i) begin
    if (write_valid_o && write_ready_i) beat_q <= write_o.last ? '0 : beat_q + 1'b1;
    unordered_q <= unordered_q + 7'(wrote) - 7'(written_i);
    if (rst_i) {beat_q, unordered_q} <= '0;
  end
endmodule
