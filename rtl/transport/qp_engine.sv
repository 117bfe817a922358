// The one stage that owns each QP's state. It gives each event to the responder or the completer,
// handles the QP's life cycle itself, and puts out the work that is left as jobs, in order.
// Two cycles of latency; one event a cycle, but for what the completer says of responses, two for
// a datagram, and the wait of one that needs a shared WQE or changes a key.
// Outputs are offered only while all of them are ready, and none waits on the transmit side.
module qp_engine
  import profile_pkg::*, regs_pkg::*, hca_pkg::*, packet_pkg::*, mem_pkg::*, queue_pkg::*,
      transport_pkg::*;
(
  input  logic                        clk_i,
  input  logic                        rst_i,
  input  tick_t                       now_i,
  output logic                        busy_o,
  output logic [CoreCounterCount-1:0] events_o,
  output logic                        records_low_o,
  output qp_status_t                  status_o,  // Of the last query.
  input  posed_event_t                posed_i,
  input  logic                        posed_valid_i,
  output logic                        posed_ready_o,
  input  logic                        outputs_ready_i,
  output qp_t                         qp_o,
  output rx_work_t                    work_o,
  output send_view_t                  view_o,
  output logic                        view_valid_o,
  output nudge_t                      nudge_o,
  output logic                        nudge_valid_o,
  output tick_t                       alarm_o,
  output logic                        alarm_valid_o,

  // What an event asks of others before it can act. They hold their answers until done_o.
  output srq_request_t                srq_request_o,
  input  srq_answer_t                 srq_answer_i,
  output key_request_t                key_request_o,
  input  key_answer_t                 key_answer_i,
  output logic                        done_o
);
  typedef struct packed {
    life_e      state;
    responder_t responder;
    completer_t completer;
  } context_t;

  posed_event_t posed;
  context_t was, now;
  responder_t responded;
  completer_t completed;
  rx_work_t response_work, completion_work;
  nudge_e nudge;
  qp_events_t events;
  logic valid, clearing, records_clearing, last_step;
  logic accepted, wants_shared, wants_invalidation, routed_q;
  logic duplicate, out_of_sequence, not_ready, stale, sequence_retry, timeout_retry, rnr_retry;

  wire event_e kind = posed.ev.kind;
  wire packet_t packet = posed.ev.packet;
  wire control_op_e op = control_op_e'(packet.opcode[3:0]);
  wire unused_bits = ^{packet, events};
  wire is_control = kind == EventControl;
  wire in_use = was.state != LifeOff;
  wire receiving = was.state inside {LifeReceiving, LifeSending};

  wire to_responder = kind == EventRequest && receiving;
  wire to_completer = (was.state == LifeSending &&
      kind inside {EventResponse, EventIssued, EventSent, EventSendFault, EventAlarm}) ||
      (kind == EventFlushSend && in_use) ||
      (is_control && op == ControlOpQpReset) ||
      (is_control && op == ControlOpQpStartSend && was.state == LifeReceiving);
  wire is_shared = NumSrqs != 0 && posed.setup.has_srq;
  wire has_wqes =
      is_shared ? was.responder.holds_shared : was.responder.rq_consumer != posed.rq_producer;

  assign srq_request_o = '{
    take: wants_shared,
    give_back: valid && is_control && op == ControlOpQpReset && is_shared && has_wqes,
    srq: posed.setup.srq,
    place: was.responder.rq_consumer
  };

  wire is_issued = valid && kind == EventIssued && to_completer &&
      posed.ev.epoch == was.completer.epoch;
  assign key_request_o = '{
    op: wants_invalidation ? KeyInvalidateForPeer : is_issued ? posed.ev.request.key_op : KeyNone,
    fn: fn_t'(posed.setup.owner),
    pd: posed.setup.pd,
    region: '{to_responder ? packet.word : packet.key, packet.length, packet.address},
    access: packet.psn[3:0]
  };

  wire awaits_srq = (srq_request_o.take || srq_request_o.give_back) && !srq_answer_i.valid;
  wire awaits_key = HasFastKeys != 0 && key_request_o.op != KeyNone && !key_answer_i.valid;
  wire step = valid && outputs_ready_i && !records_clearing && !awaits_srq && !awaits_key;
  assign done_o = step && (to_completer ? last_step : !response_work.job.is_route);

  context_stage #(.item_t(posed_event_t), .context_t(context_t), .Depth(NumQps)) u_contexts (
    .clk_i, .rst_i, .clear_i(1'b0), .clearing_o(clearing),
    .in_i(posed_i), .in_index_i(posed_i.ev.packet.qp),
    .in_valid_i(posed_valid_i), .in_ready_o(posed_ready_o),
    .item_o(posed), .index_o(qp_o), .context_o(was), .valid_o(valid),
    .next_i(now), .step_i(step), .done_i(done_o)
  );

  responder u_responder (
    .valid_i(valid && to_responder), .posed_i(posed), .state_i(was.responder), .state_o(responded),
    .work_o(response_work), .accepted_o(accepted),
    .duplicate_o(duplicate), .out_of_sequence_o(out_of_sequence), .not_ready_o(not_ready),
    .wants_shared_o(wants_shared), .shared_i(srq_answer_i),
    .wants_invalidation_o(wants_invalidation), .key_refused_i(key_answer_i.refused),
    .routed_i(routed_q)
  );

  completer u_completer (
    .clk_i, .rst_i, .now_i, .clearing_o(records_clearing), .records_low_o,
    .step_i(step && to_completer), .posed_i(posed), .state_i(was.completer), .state_o(completed),
    .key_refused_i(key_answer_i.refused),
    .last_step_o(last_step), .work_o(completion_work), .publish_o(view_valid_o),
    .nudge_o(nudge), .nudge_valid_o, .set_alarm_o(alarm_valid_o), .stale_o(stale),
    .sequence_retry_o(sequence_retry), .timeout_retry_o(timeout_retry), .rnr_retry_o(rnr_retry)
  );

  always_comb begin
    events = '0;
    now = '{was.state, responded, completed};
    work_o = to_completer ? completion_work : response_work;
    // The completer has no use for these, and the responder's values serve the events below.
    {work_o.job.sge, work_o.job.psn, work_o.job.msn} =
        {response_work.job.sge, response_work.job.psn, response_work.job.msn};
    {work_o.job.qp, work_o.job.bytes} = {qp_o, packet.payload_bytes};
    work_o.job.position = posed.ev.position;
    work_o.job.congested = posed.ev.congested && receiving;
    work_o.transfer.fn = fn_t'(posed.setup.owner);
    if (response_work.job.is_route) begin
      work_o.job.position = posed.ev.position - rx_position_t'(posed.ev.route.distance);
    end else if (!to_completer) begin
      if (posed.ev.releases) {work_o.valid, work_o.job.releases} = '1;
      events.srq_limit = srq_answer_i.below_limit;
    end
    if (accepted && posed.setup.service inside {ServiceRc, ServiceUc}) begin
      events.established = was.state == LifeReceiving && !was.responder.established;
      now.responder.established = 1'b1;
    end

    if (kind == EventFlushRecv && in_use) begin
      {work_o.job.kind, work_o.job.status} = {CqeKindRecv, CqeStatusFlushed};
      {work_o.job.for_wqe, work_o.job.completes} = {2{has_wqes}};
      work_o.job.continues = is_shared && was.responder.in_send;
      events.last_wqe = is_shared && !was.responder.told_last_wqe;
      work_o.valid = has_wqes || events.last_wqe;
      {now.responder.holds_shared, now.responder.told_last_wqe} = {1'b0, is_shared};
      now.responder.rq_consumer = posed.rq_producer;
    end
    if (kind == EventReplyFault && in_use) begin
      {work_o.valid, work_o.job.fails, work_o.job.cancels_reads} = '1;
      work_o.job.reply = ReplyAck;
      work_o.job.syndrome = posed.ev.fault == FaultKey ? SyndromeAccess : SyndromeOperation;
    end
    if (is_control) begin
      {work_o.valid, work_o.job.is_barrier} = '1;
      unique case (op)
        ControlOpQpInit: now.state = LifeInit;
        ControlOpQpStartRecv:
        if (was.state == LifeInit)
          {now.state, now.responder.expected} = {LifeReceiving, packet.psn};
        ControlOpQpStartSend: if (to_completer) now.state = LifeSending;
        ControlOpQpFail: {work_o.job.fails, work_o.job.cancels_reads} = {2{in_use}};
        ControlOpQpReset: begin
          {now.state, now.responder} = {LifeOff, responder_t'(0)};
          {work_o.job.resets, work_o.job.cancels_reads} = '1;
        end
        default: ;
      endcase
    end
    if (work_o.job.fails || (kind == EventFlushSend && in_use)) now.state = LifeFailed;
    work_o.job.events = events_t'(events);
    if (!step) work_o.valid = 1'b0;
  end

  assign view_o = '{
    running: now.state == LifeSending && completed.fault == FaultNone,
    epoch: completed.epoch,
    unacked: completed.unacked,
    head_psn: completed.head_psn,
    retired: completed.retired,
    reads_retired: completed.reads_retired
  };
  // Only a restart or a stop uses the index, and neither comes in a step that retires or fails.
  assign nudge_o = '{nudge, qp_o, is_control ? '0 : was.completer.head_index, completed.epoch};
  assign alarm_o = completed.deadline;
  assign busy_o = clearing || records_clearing || valid;

  always_comb begin
    events_o = '0;
    events_o[CoreCounterRxWrongState] = step && kind inside {EventRequest, EventResponse} &&
        !to_responder && !to_completer;
    events_o[CoreCounterRxCongested] = done_o && posed.ev.congested;
    events_o[CoreCounterRxDuplicates] = step && duplicate;
    events_o[CoreCounterRxOutOfSequence] = step && out_of_sequence;
    events_o[CoreCounterRxNotReady] = step && not_ready;
    events_o[CoreCounterRxStaleResponses] = stale;
    events_o[CoreCounterSequenceRetries] = sequence_retry;
    events_o[CoreCounterTimeoutRetries] = timeout_retry;
    events_o[CoreCounterRnrRetries] = rnr_retry;
  end

  always_ff @(posedge clk_i) begin
    if (step) routed_q <= response_work.job.is_route;
    if (rst_i) routed_q <= 1'b0;
    if (step && is_control) begin
      automatic logic sending = op == ControlOpQpQuerySend;
      status_o <= '{
        psn: sending ? was.completer.unacked : was.responder.expected,
        failed: was.state == LifeFailed,
        busy: sending ? was.completer.count != '0 : was.responder.in_send || was.responder.in_write,
        waiting: sending ? was.completer.rnr_waiting : was.responder.nak_sent,
        posted: sending ? was.completer.head_index != posed.sq_producer : has_wqes,
        default: '0
      };
    end
  end
endmodule
