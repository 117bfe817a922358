// The last check before host memory. It has each job's pieces written, unless its message has a
// fault or the QP has failed since the job was made, and rewrites the job to say what happened.
// A job leaves once its writes are ordered. Three cycles of latency, one job or piece a cycle; an
// atomic holds it for a DMA read. job_ready_o and piece_ready_o depend combinationally on
// write_ready_i.
module rx_commit
  import profile_pkg::*, regs_pkg::*, hca_pkg::*, host_pkg::*, packet_pkg::*, mem_pkg::*,
      transport_pkg::*;
(
  input  logic         clk_i,
  input  logic         rst_i,
  output logic         busy_o,
  output logic         refused_o,  // A UC or UD packet is dropped.
  input  rx_job_t      job_i,
  input  logic         job_valid_i,
  output logic         job_ready_o,
  input  piece_t       piece_i,
  input  logic         piece_valid_i,
  output logic         piece_ready_o,
  output rx_position_t write_position_o,  // Of the piece's bytes, in the buffer
  output logic         write_is_value_o,  // or in this value.
  output logic [63:0]  write_value_o,
  output piece_role_t  write_role_o,
  output logic         write_valid_o,
  input  logic         write_ready_i,
  input  logic         written_i,
  output rx_job_t      job_o,  // `fails` only for a QP's first failure.
  output logic         job_valid_o,
  input  logic         job_ready_i,

  output dma_read_t read_o,
  output logic      read_valid_o,
  input  logic      read_ready_i,
  input  dma_data_t data_i,
  input  data_t     data_bytes_i,
  input  logic      data_valid_i
);
  typedef struct packed {
    logic       failed;
    logic [1:0] reported;  // A failed CQE stands for the rest of the send (1) or receive (0) queue.
    fault_e     fault;  // Of the message that is arriving.
    saved_t     saved;
  } state_t;

  // Half its range exceeds the writes of all jobs in u_endings.
  typedef logic [$clog2(EndingJobs)+7:0] count_t;
  typedef struct packed {
    rx_job_t job;
    count_t  writes;  // Of all jobs up to this one.
  } ending_t;

  rx_job_t job, outcome;
  state_t was, now;
  ending_t ending;
  qp_t unused_qp;
  bytes_t passed_q;
  fault_e fault_q;
  count_t begun_q, ordered_q;
  qp_events_t events;
  saved_t saved;
  logic [63:0] original, updated;
  logic valid, clearing, endings_ready, ending_valid;
  logic atomic_done, atomic_failed, changes;

  wire part_t part = piece_i.part;
  wire updates = HasAtomics != 0 && job.atomic inside {AtomicAdd, AtomicSwap};
  wire recalls = HasAtomics != 0 && job.atomic == AtomicRecall;
  wire awaits_atomic =
      !was.failed && !atomic_done && (recalls || (updates && part.fault == FaultNone));

  wire fault_e earlier_fault = job.continues && was.fault != FaultNone ? was.fault : fault_q;
  wire fault_e fault = earlier_fault != FaultNone || was.failed || !job.has_transfer ?
      earlier_fault : updates && atomic_done && atomic_failed ? FaultMemory : part.fault;
  wire is_free = valid && endings_ready && !awaits_atomic;
  wire has_piece = is_free && job.has_transfer && piece_valid_i;
  wire writes = write_valid_o && write_ready_i;
  wire done = job.has_transfer ? piece_ready_o && part.last : is_free;
  wire is_send = job.kind == CqeKindSend;
  wire names_remote_key = job.is_request && job.kind != CqeKindRecv;
  wire unused_bits = ^{piece_i, part, events};

  assign write_valid_o =
      has_piece && !was.failed && fault == FaultNone && part.bytes != '0 && (changes || !updates);
  assign write_position_o = (write_is_value_o ? '0 : job.position) + rx_position_t'(passed_q);
  assign write_is_value_o = HasAtomics != 0 && job.atomic != AtomicNone;
  assign write_value_o = updates ? updated : job.sge.address;
  assign write_role_o = '{
    summed: HasChecksums != 0 && job.kind == CqeKindRecv && !job.is_route,
    first: passed_q == '0, last: part.last, odd: passed_q[0]
  };
  assign piece_ready_o = has_piece && write_ready_i;

  context_stage #(.item_t(rx_job_t), .context_t(state_t), .Depth(NumQps)) u_states (
    .clk_i, .rst_i, .clear_i(1'b0), .clearing_o(clearing),
    .in_i(job_i), .in_index_i(job_i.qp), .in_valid_i(job_valid_i), .in_ready_o(job_ready_o),
    .item_o(job), .index_o(unused_qp), .context_o(was), .valid_o(valid),
    .next_i(now), .step_i(done), .done_i(done)
  );

  if (HasAtomics != 0) begin : g_atomics
    atomic_unit u_atomics (
      .clk_i, .rst_i, .job_i(job), .piece_i, .saved_i(was.saved),
      .start_i(valid && awaits_atomic && (recalls || (piece_valid_i && begun_q == ordered_q))),
      .done_o(atomic_done), .failed_o(atomic_failed), .original_o(original), .updated_o(updated),
      .changes_o(changes), .saved_o(saved), .finish_i(done),
      .read_o, .read_valid_o, .read_ready_i, .data_i, .data_bytes_i, .data_valid_i
    );
  end else begin : g_no_atomics
    wire unused_port = ^{was.saved, read_ready_i, data_i, data_bytes_i, data_valid_i};
    assign {atomic_done, atomic_failed, original, updated, changes, saved} = '0;
    assign {read_o, read_valid_o} = '0;
  end

  // What a UC or UD peer gets wrong costs only its message. The WQE of such a message, like any of
  // a shared queue, completes with the message's last job and for itself alone.
  wire is_forgiven = job.unreliable && !was.failed && fault != FaultNone &&
      (names_remote_key || fault == FaultLength);
  wire cqe_status_e status = names_remote_key ? CqeStatusLocalAccess : local_status(fault);

  always_comb begin
    events = qp_events_t'(job.events);
    outcome = job;
    outcome.summed = write_valid_o && write_role_o.summed;
    if (updates || recalls) {outcome.sge.length, outcome.sge.address} = {AtomicBytes, original};
    if (recalls && atomic_failed) outcome.reply = ReplyNone;
    if (fault != FaultNone) outcome.status = status;
    if (was.failed) begin
      {outcome.reply, outcome.fails} = {ReplyNone, 1'b0};
      if (job.status == CqeStatusOk && !job.alone) begin
        outcome.completes = job.for_wqe && !was.reported[is_send];
        outcome.status    = CqeStatusFlushed;
      end
      // A key is not changed for a failed QP, and that refusal is no fault of the request.
      if (outcome.status == CqeStatusOk ||
          job.status inside {CqeStatusKeyOperation, CqeStatusLocalAccess})
        outcome.status = CqeStatusFlushed;
    end else if (is_forgiven) begin
      outcome.alone = 1'b1;
    end else if (fault != FaultNone) begin
      outcome.fails = 1'b1;
      if (!job.alone) outcome.completes = job.for_wqe;
      if (job.is_request && !job.unreliable) outcome.reply = ReplyAck;
      outcome.syndrome = fault == FaultLength ? SyndromeInvalidRequest :
          fault == FaultKey && names_remote_key ? SyndromeAccess : SyndromeOperation;
    end
    outcome.msn = job.msn + psn_t'(job.ends_message && fault == FaultNone);
    outcome.has_failed = !job.resets && (was.failed || outcome.fails);

    // Failures that no completion is sure to tell.
    if (outcome.fails && job.unreliable && !outcome.completes && !job.is_route) events.fatal = 1'b1;
    if (outcome.fails && outcome.reply == ReplyAck && !job.for_wqe) begin
      events.invalid_request = outcome.syndrome == SyndromeInvalidRequest;
      events.access_error = outcome.syndrome == SyndromeAccess;
      events.fatal = outcome.syndrome == SyndromeOperation;
    end
    outcome.events = events_t'(events);
  end

  wire reports = outcome.completes && outcome.status != CqeStatusOk && !outcome.alone;
  assign now = job.resets ? '0 : '{
    failed: outcome.has_failed,
    reported: was.reported | (2'(reports) << is_send),
    fault: job.begins || job.continues ? fault : was.fault,
    saved: saved
  };
  assign refused_o = done && (job.refused || (is_forgiven && !job.is_route));

  wire ordered = $signed(ordered_q - ending.writes) >= 0;

  fifo #(.item_t(ending_t), .Depth(EndingJobs)) u_endings (
    .clk_i, .rst_i,
    .in_i({outcome, begun_q + count_t'(writes)}), .in_valid_i(done), .in_ready_o(endings_ready),
    .out_o(ending), .out_valid_o(ending_valid), .out_ready_i(job_ready_i && ordered)
  );

  assign job_o = ending.job;
  assign job_valid_o = ending_valid && ordered;
  assign busy_o = clearing || valid || ending_valid;

  always_ff @(posedge clk_i) begin
    if (piece_ready_o) {passed_q, fault_q} <= {passed_q + part.bytes, fault};
    if (rst_i || done) {passed_q, fault_q} <= {bytes_t'(0), FaultNone};
    begun_q   <= rst_i ? '0 : begun_q + count_t'(writes);
    ordered_q <= rst_i ? '0 : ordered_q + count_t'(written_i);
  end
endmodule
