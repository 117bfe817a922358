// Sums the payload of each incoming SEND as it is written to the host, and gives every job the sum
// of its QP's message so far. It only watches the writes. Jobs take two cycles, one a cycle.
// job_ready_o depends combinationally on job_ready_i.
module rx_checksum
  import profile_pkg::*, hca_pkg::*, host_pkg::*, transport_pkg::*;
(
  input  logic        clk_i,
  input  logic        rst_i,
  output logic        busy_o,
  input  piece_role_t piece_i,
  input  logic        piece_taken_i,  // By payload_writer, whose writes follow.
  input  dma_write_t  write_i,
  input  data_t       write_bytes_i,
  input  logic        write_taken_i,

  input  rx_job_t     job_i,
  input  logic        job_valid_i,
  output logic        job_ready_o,
  output rx_job_t     job_o,
  output sum_t        sum_o,
  output logic        job_valid_o,
  input  logic        job_ready_i
);
  piece_role_t piece;
  sum_t summed, packet_sum, was;
  qp_t unused_qp;
  logic within_q, summed_valid, packet_sum_valid, valid, clearing, unused_valid, unused_tag;
  logic [1:0] has_room;

  wire lane_t first_lane = lane_t'(write_i.address % 64'(WriteAlign));
  wire lane_t last_lane = first_lane + lane_t'(write_i.bytes) - 1'b1;
  wire unused_write = ^write_i;

  // payload_writer holds two pieces, and rx_commit little more than EndingJobs, so neither fills.
  fifo #(.item_t(piece_role_t), .Depth(4)) u_pieces (
    .clk_i, .rst_i, .in_i(piece_i), .in_valid_i(piece_taken_i), .in_ready_o(has_room[0]),
    .out_o(piece), .out_valid_o(unused_valid), .out_ready_i(write_taken_i && write_i.last)
  );

  ones_sum u_sum (
    .clk_i, .rst_i, .data_i(write_bytes_i),
    .from_i(within_q ? '0 : beat_bytes_t'(first_lane)),
    .to_i(write_i.last ? beat_bytes_t'(last_lane) + 1'b1 : beat_bytes_t'(DataBytes)),
    .odd_i(piece.odd ^ first_lane[0]),
    .first_i(piece.first && !within_q), .last_i(piece.last && write_i.last), .tag_i(1'b0),
    .valid_i(write_taken_i && piece.summed),
    .sum_o(summed), .tag_o(unused_tag), .valid_o(summed_valid)
  );

  wire done = job_valid_o && job_ready_i;

  fifo #(.item_t(sum_t), .Depth(2 * EndingJobs)) u_sums (
    .clk_i, .rst_i, .in_i(summed), .in_valid_i(summed_valid), .in_ready_o(has_room[1]),
    .out_o(packet_sum), .out_valid_o(packet_sum_valid), .out_ready_i(done && job_o.summed)
  );

  context_stage #(.item_t(rx_job_t), .context_t(sum_t), .Depth(NumQps)) u_messages (
    .clk_i, .rst_i, .clear_i(1'b0), .clearing_o(clearing),
    .in_i(job_i), .in_index_i(job_i.qp), .in_valid_i(job_valid_i), .in_ready_o(job_ready_o),
    .item_o(job_o), .index_o(unused_qp), .context_o(was), .valid_o(valid),
    .next_i(sum_o), .step_i(done), .done_i(done)
  );

  assign sum_o = ones_add(job_o.begins ? '0 : was, job_o.summed ? packet_sum : '0);
  assign job_valid_o = valid && (packet_sum_valid || !job_o.summed);
  assign busy_o = clearing || valid;

  always_ff @(posedge clk_i) begin
    if (write_taken_i) within_q <= !write_i.last;
    if (rst_i) within_q <= 1'b0;
  end

`ifndef SYNTHESIS
  queues_have_room: assert property (@(posedge clk_i) disable iff (rst_i) has_room == '1);
`endif
endmodule
