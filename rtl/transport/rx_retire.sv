// Tells everyone of a finished job: the receive buffer, the CQ, the event queue, the replier and
// the flush list. One cycle of latency, one job a cycle. job_ready_o depends combinationally on the
// other readies.
module rx_retire
  import profile_pkg::*, regs_pkg::*, hca_pkg::*, packet_pkg::*, queue_pkg::*, transport_pkg::*;
(
  input  logic         clk_i,
  input  logic         rst_i,
  input  table_write_t table_write_i,
  input  rx_job_t      job_i,
  input  payload_sum_t sum_i,
  input  logic         job_valid_i,
  output logic         job_ready_o,
  output rx_position_t release_o,
  output logic         release_valid_o,
  output rx_job_t      job_o,  // Goes with each of the three valids below.
  output completion_t  completion_o,
  output cq_t          completion_cq_o,
  output logic         completion_valid_o,  // Or an event, or a barrier.
  input  logic         completion_ready_i,
  output logic         reply_valid_o,
  input  logic         reply_ready_i,
  output logic         change_valid_o,  // The QP has failed or is reset.
  input  logic         change_ready_i
);
  qp_context_t setup;
  payload_sum_t sum;
  logic valid, ready, completing, announcing, unused_clearing;
  wire unused_setup = ^setup;

  table_lookup #(
    .item_t(logic [$bits(rx_job_t)+$bits(payload_sum_t)-1:0]), .entry_t(qp_context_t),
    .Id(TableIdQp), .Depth(NumQps), .Words('b10010000)
  ) u_setups (
    .clk_i, .rst_i, .write_i(table_write_i), .clearing_o(unused_clearing),
    .in_i({job_i, sum_i}), .in_index_i(job_i.qp),
    .in_valid_i(job_valid_i), .in_ready_o(job_ready_o),
    .out_o({job_o, sum}), .out_entry_o(setup), .out_valid_o(valid), .out_ready_i(ready)
  );

  stream_fork #(.Ways(4)) u_fork (
    .clk_i, .rst_i,
    .wanted_i({
      job_o.completes || job_o.is_barrier,
      job_o.events != '0 && setup.has_event_queue,
      job_o.reply != ReplyNone || job_o.cancels_reads || job_o.congested,
      job_o.fails || job_o.resets
    }),
    .in_valid_i(valid), .in_ready_o(ready),
    .out_valid_o({completing, announcing, reply_valid_o, change_valid_o}),
    .out_ready_i({
      completion_ready_i, completion_ready_i && !completing, reply_ready_i, change_ready_i
    })
  );

  // The other fields of a job that is not a good receive hold leftovers, perhaps of another QP.
  wire is_send = job_o.kind == CqeKindSend;
  wire received = !is_send && job_o.status == CqeStatusOk;
  wire datagram_source_t source = job_o.sge.address;
  wire unused_source = ^source;

  assign completion_valid_o = completing || announcing;
  assign completion_cq_o = job_o.is_barrier ? '0 :
      cq_t'(!completing ? setup.event_queue : is_send ? setup.send_cq : setup.recv_cq);

  always_comb begin
    completion_o = '0;
    completion_o.queue_index = 16'(job_o.qp);
    if (completing) begin
      {completion_o.index, completion_o.kind} = {job_o.index, job_o.kind};
      {completion_o.status, completion_o.alone} = {job_o.status, job_o.alone && !received};
    end else begin
      {completion_o.kind, completion_o.immediate} = {CqeKindQpEvents, 32'(job_o.events)};
    end
    if (completing && received) begin
      {completion_o.length, completion_o.solicited} = {job_o.sge.length, job_o.solicited};
      completion_o.sum = sum;
      {completion_o.has_immediate, completion_o.invalidated, completion_o.has_route} =
          {job_o.has_immediate, job_o.invalidated, job_o.has_route};
      if (job_o.has_immediate || job_o.invalidated) completion_o.immediate = job_o.sge.key;
      if (job_o.has_route) completion_o.source_qpn = source.qpn;
      if (job_o.has_route && HasInfiniband)
        completion_o.source = lid_source_t'({source.lacks_grh, source[31:0]});
    end
  end

  always_ff @(posedge clk_i) begin
    release_valid_o <= !rst_i && valid && ready && job_o.releases;
    if (valid) release_o <= job_o.position + rx_position_t'(job_o.bytes);
  end
endmodule
