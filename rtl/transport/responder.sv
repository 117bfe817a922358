// What an incoming request does to its QP, and the work that it leaves: pure logic.
// Keys and receive WQEs are checked further down the pipeline, so the state here runs ahead of
// them; rx_commit sees to it that no byte of a bad packet, or of what depends on it, is written.
// The outputs count only once the WQE or the invalidation that it wants has been answered.
module responder
  import profile_pkg::*, regs_pkg::*, hca_pkg::*, packet_pkg::*, mem_pkg::*, queue_pkg::*,
      transport_pkg::*;
(
  input  logic         valid_i,  // An EventRequest for a QP that is receiving.
  input  posed_event_t posed_i,
  input  responder_t   state_i,
  output responder_t   state_o,
  output rx_work_t     work_o,  // Always has a job.
  output logic         accepted_o,
  output logic         duplicate_o,
  output logic         out_of_sequence_o,
  output logic         not_ready_o,

  output logic         wants_shared_o,
  input  srq_answer_t  shared_i,
  output logic         wants_invalidation_o,
  input  logic         key_refused_i,
  input  logic         routed_i  // A datagram has two jobs, and that of its route header is out.
);
  wire packet_t packet = posed_i.ev.packet;
  wire qp_context_t setup = posed_i.setup;
  wire route_header_t route = posed_i.ev.route;
  wire unused_bits = ^{posed_i, packet, setup, route, shared_i};

  wire is_reliable = setup.service == ServiceRc;
  wire is_datagram = setup.service == ServiceUd;
  wire is_raw = HasRawQueues && setup.service == ServiceRaw;
  wire is_shared = NumSrqs != 0 && setup.has_srq;

  wire invalidates = has_invalidate(packet.opcode);
  wire is_send = packet.opcode <= OpSendOnlyImm || invalidates;
  wire is_write = packet.opcode inside {[OpWriteFirst : OpWriteOnlyImm]};
  wire is_read = packet.opcode == OpReadRequest;
  wire is_atomic_op = is_atomic(packet.opcode);
  wire first = has_reth(packet.opcode) || is_atomic_op ||
      packet.opcode inside {OpSendFirst, OpSendOnly, OpSendOnlyImm, OpSendOnlyInv};
  wire last = !(packet.opcode inside {OpSendFirst, OpSendMiddle, OpWriteFirst, OpWriteMiddle});
  wire uses_wqe = is_send || has_immediate(packet.opcode);

  // Its place in its message.
  wire sge_t reth = '{
    key: packet.key, length: is_atomic_op ? AtomicBytes : packet.length, address: packet.address
  };
  wire sge_t target = first ? reth : state_i.target;
  wire [31:0] offset = is_datagram ? RouteBytes : first ? '0 : state_i.received;
  wire [31:0] received = offset + 32'(packet.payload_bytes);
  wire psn_t following = is_read ? last_packet(packet.length, setup.mtu) : '0;

  // Without ACKs, the first packet of a message sets the sequence and abandons what came before.
  wire restarts = first && !is_reliable;
  wire psn_t behind = state_i.expected - packet.psn;
  wire in_sequence = behind == '0 || restarts;
  wire in_order = restarts || (first ? !state_i.in_send && !state_i.in_write :
      is_send ? state_i.in_send : state_i.in_write);
  wire fits_mtu = !last ? packet.payload_bytes == mtu_bytes(setup.mtu) :
      packet.payload_bytes <= mtu_bytes(setup.mtu) && (first || packet.payload_bytes != '0);
  wire is_bare = packet.payload_bytes == '0;
  wire good_read = is_read && setup.remote_read && is_bare && packet.length <= MaxMessageBytes;
  wire good_atomic = is_atomic_op && setup.remote_atomic && is_bare && packet.address[2:0] == '0;
  wire good_write = is_write && setup.remote_write && target.length <= MaxMessageBytes &&
      (last ? received == target.length : received < target.length);
  wire good_send = is_send && received <= MaxMessageBytes;
  wire is_good =
      in_order && (fits_mtu || is_raw) && (good_read || good_atomic || good_write || good_send);

  wire ring_index_t posted = posed_i.rq_producer - state_i.rq_consumer;
  wire has_wqe = is_shared ? state_i.holds_shared || shared_i.got : posted != '0;
  wire overposted = !is_shared && posted > 16'(1) << setup.rq_log_size;
  wire ring_index_t index = shared_i.got ? shared_i.place : state_i.rq_consumer;

  wire is_due = valid_i && in_sequence && is_good;
  assign wants_shared_o = is_due && uses_wqe && is_shared && !state_i.holds_shared;
  assign wants_invalidation_o = is_due && invalidates && has_wqe && !overposted;

  always_comb begin
    state_o = state_i;
    {accepted_o, duplicate_o, out_of_sequence_o, not_ready_o} = '0;

    // The job of an accepted packet, with nothing yet switched on.
    work_o = '0;
    work_o.valid = valid_i;
    work_o.job.is_request = 1'b1;
    work_o.job.unreliable = !is_reliable;
    work_o.job.kind = is_send ? CqeKindRecv : CqeKindRecvWrite;
    work_o.job.index = index;
    work_o.job.has_immediate = has_immediate(packet.opcode);
    work_o.job.solicited = packet.solicited;
    work_o.job.invalidated = invalidates;
    work_o.job.has_route = is_datagram;
    work_o.job.alone = is_shared;
    work_o.job.sge = is_read ? reth : {packet.word, received, packet.address};
    if (is_atomic_op) work_o.job.sge = {64'(packet.compare), packet.length, packet.word};
    work_o.job.records = {setup.read_base, setup.read_log_records};
    work_o.job.syndrome = SyndromeAck;
    work_o.job.psn = packet.psn;
    work_o.job.msn = state_i.msn;
    work_o.transfer.access =
        is_send ? LocalWrite : is_read ? RemoteRead : is_atomic_op ? RemoteAtomic : RemoteWrite;
    work_o.transfer.source = is_send ? SourceList : SourceSge;
    work_o.transfer.pd = is_send && is_shared ? setup.srq_pd : setup.pd;
    work_o.transfer.sge = target;
    work_o.transfer.sges = '{4'd1 << setup.rq_log_blocks, 1'b0, 6'd4 << setup.rq_log_blocks};
    work_o.transfer.offset = offset;
    work_o.transfer.bytes = is_atomic_op ? bytes_t'(AtomicBytes) : packet.payload_bytes;
    work_o.place = '{
      first_page: setup.rq_page,
      log_blocks: 5'(setup.rq_log_size) + 5'(setup.rq_log_blocks),
      block: 18'(index) << setup.rq_log_blocks
    };

    if (!valid_i) begin
      // Nothing is switched on.
    end else if (!is_reliable && !(is_due && (has_wqe || !uses_wqe))) begin
      // The rest of the message is lost, and the next one gets its WQE.
      {state_o.in_send, state_o.in_write} = '0;
      out_of_sequence_o = !in_sequence;
      work_o.job.refused = in_sequence && !is_good;
      not_ready_o = is_due;
    end else if (!in_sequence && behind <= 24'h800000) begin
      // Never executed twice, but a READ is read and checked again, perhaps from its middle.
      duplicate_o = 1'b1;
      work_o.job.duplicate = 1'b1;
      if (good_read && following < behind) begin
        work_o.job.reply = ReplyRead;
        work_o.job.has_transfer = packet.length != '0;
      end else if (good_atomic) begin
        {work_o.job.reply, work_o.job.atomic} = {ReplyAtomic, AtomicRecall};
      end else if (!is_read && !is_atomic_op && packet.ack_request) begin
        work_o.job.reply = ReplyAck;
        work_o.job.psn = state_i.expected - 1'b1;
      end
    end else if (!in_sequence) begin
      out_of_sequence_o = 1'b1;
      state_o.nak_sent = 1'b1;
      if (!state_i.nak_sent) work_o.job.reply = ReplyAck;
      {work_o.job.syndrome, work_o.job.psn} = {SyndromeSequence, state_i.expected};
    end else if (!is_good) begin
      {work_o.job.fails, work_o.job.reply, work_o.job.syndrome} =
          {1'b1, ReplyAck, SyndromeInvalidRequest};
    end else if (uses_wqe && !has_wqe) begin
      not_ready_o = 1'b1;
      state_o.nak_sent = 1'b1;
      {work_o.job.reply, work_o.job.syndrome} = {ReplyAck, SyndromeRnr | 8'(setup.rnr_timer)};
    end else if ((uses_wqe && overposted) || key_refused_i) begin
      {work_o.job.fails, work_o.job.for_wqe, work_o.job.completes} = '1;
      work_o.job.reply = ReplyAck;
      work_o.job.syndrome = key_refused_i ? SyndromeAccess : SyndromeOperation;
      work_o.job.status = key_refused_i ? CqeStatusLocalAccess : CqeStatusLocalQpOperation;
      state_o.holds_shared = 1'b0;
    end else if (is_datagram && !routed_i) begin
      {work_o.job.is_route, work_o.job.begins, work_o.job.for_wqe, work_o.job.has_transfer} = '1;
      work_o.transfer.offset = RouteBytes - 32'(route.bytes);
      work_o.transfer.bytes = bytes_t'(route.bytes);
    end else begin
      accepted_o = 1'b1;
      state_o.expected = packet.psn + following + 1'b1;
      state_o.nak_sent = 1'b0;
      state_o.in_send = is_send && !last;
      state_o.in_write = is_write && !last;
      state_o.received = received;
      state_o.target = target;
      if (last) state_o.msn = state_i.msn + 1'b1;
      if (uses_wqe) begin
        state_o.rq_consumer  = index + 16'(last);
        state_o.holds_shared = is_shared && !last;
      end

      // A message of no bytes touches no memory, and its key is not looked at.
      work_o.job.has_transfer = is_read ? packet.length != '0 : !is_bare || is_atomic_op;
      {work_o.job.begins, work_o.job.continues} = first && !is_datagram ? 2'b10 : 2'b01;
      work_o.job.for_wqe = uses_wqe;
      work_o.job.completes = uses_wqe && last;
      work_o.job.ends_message = last;
      work_o.job.reply = is_read ? ReplyRead : is_atomic_op ? ReplyAtomic :
          packet.ack_request ? ReplyAck : ReplyNone;
      if (is_atomic_op) work_o.job.atomic = packet.opcode == OpFetchAdd ? AtomicAdd : AtomicSwap;
    end
    if (!is_reliable) work_o.job.reply = ReplyNone;
  end
endmodule
