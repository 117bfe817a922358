// Puts all that can change a QP's state into one order, and reads its set-up and producer indices.
// Rare events go first. Then come a request's record, the news that its packet left, and last what
// the wire brings, so that none of these three overtakes its cause. Since UC, UD and changes of
// keys wait for no ACK, the requester is held once it has kept the others waiting for a while.
// One cycle of latency, one event a cycle. The readies depend combinationally on posed_ready_i.
module qp_events
  import profile_pkg::*, regs_pkg::*, hca_pkg::*, packet_pkg::*, queue_pkg::*, transport_pkg::*;
(
  input  logic         clk_i,
  input  logic         rst_i,
  input  table_write_t table_write_i,
  input  ring_t        ring_i,  // Of a send or receive queue.
  input  logic         ring_valid_i,
  output logic         ring_ready_o,
  input  control_t     control_i,
  input  logic         control_valid_i,
  output logic         control_ready_o,
  input  qp_t          flush_i,
  input  logic         flush_valid_i,
  output logic         flush_ready_o,
  input  qp_t          alarm_i,
  input  logic         alarm_valid_i,
  output logic         alarm_ready_o,
  input  event_t       issued_i,
  input  logic         issued_valid_i,
  output logic         issued_ready_o,
  input  event_t       sent_i,
  input  logic         sent_valid_i,
  output logic         sent_ready_o,
  input  rx_packet_t   packet_i,
  input  logic         packet_valid_i,
  output logic         packet_ready_o,
  output logic         hold_requester_o,
  output posed_event_t posed_o,
  output logic         posed_valid_o,
  input  logic         posed_ready_i
);
  localparam logic [15:0] SetupWords = 16'({NumSrqs != 0, HasAtomics != 0, 5'b01111});

  event_t ev;
  logic lookup_ready, unused_clearing;
  logic flushing_recv_q;  // A flush is two events, one for each queue.
  logic initialising_q;  // QP_INIT zeroes the producers in the cycle before it enters.

  wire unused_bits = ^{ring_i, control_i, issued_i, sent_i};
  wire initialises = control_valid_i && control_i.op == ControlOpQpInit && !initialising_q;
  wire qp_t producer_qp = qp_t'(initialises ? control_i.index : ring_i.queue_index);
  wire blocked = initialises || (ring_valid_i && qp_t'(ring_i.queue_index) == ev.packet.qp);
  wire [5:0] offered = {
    packet_valid_i, sent_valid_i, issued_valid_i, alarm_valid_i, flush_valid_i, control_valid_i
  };
  wire offers = offered != '0 && !blocked;
  wire enters = offers && lookup_ready;
  wire [5:0] taken = enters ? offered & -offered : '0;

  assign {packet_ready_o, sent_ready_o, issued_ready_o, alarm_ready_o} = taken[5:2];
  assign flush_ready_o = taken[1] && flushing_recv_q;
  assign control_ready_o = taken[0];
  assign ring_ready_o = !initialises;

  // A field that an event does not use keeps whatever costs no multiplexer.
  always_comb begin
    ev = '{
      EventRequest, packet_i.packet, packet_i.position, packet_i.route, packet_i.releases,
      packet_i.congested, issued_i.request, sent_i.epoch, sent_i.fault
    };
    if (packet_i.packet.opcode inside {[OpReadFirst : OpAtomicAck]}) ev.kind = EventResponse;
    if (packet_i.discard) ev.kind = EventDiscard;
    if (offered[4:0] != '0) {ev.packet.payload_bytes, ev.releases, ev.congested} = '0;
    if (sent_valid_i) begin
      {ev.kind, ev.packet.qp, ev.packet.psn} = {sent_i.kind, sent_i.packet.qp, sent_i.packet.psn};
      {ev.packet.opcode, ev.packet.ack_request} = {sent_i.packet.opcode, sent_i.packet.ack_request};
    end
    if (issued_valid_i) begin
      {ev.kind, ev.epoch} = {EventIssued, issued_i.epoch};
      {ev.packet.qp, ev.packet.psn} = {issued_i.packet.qp, issued_i.packet.psn};
      {ev.packet.address, ev.packet.key, ev.packet.length} =
          {issued_i.packet.address, issued_i.packet.key, issued_i.packet.length};
    end
    if (alarm_valid_i) {ev.kind, ev.packet.qp} = {EventAlarm, alarm_i};
    if (flush_valid_i)
      {ev.kind, ev.packet.qp} = {flushing_recv_q ? EventFlushRecv : EventFlushSend, flush_i};
    if (control_valid_i) begin
      {ev.kind, ev.packet.qp} = {EventControl, qp_t'(control_i.index)};
      {ev.packet.opcode, ev.packet.psn} = {8'(control_i.op), control_i.argument};
    end
  end

  // Short messages on many QPs draw ACKs faster than the cycles that they leave can take them. Once
  // those queue up, ahead of every other function's packets, requests only take turns with them.
  logic [4:0] passed_over_q;
  logic [5:0] queueing_q;
  assign hold_requester_o = passed_over_q[4] || (queueing_q[5] && passed_over_q != '0);

  always_ff @(posedge clk_i) begin
    if (packet_i.packet.opcode == OpAck && !queueing_q[5]) queueing_q <= queueing_q + 1'b1;
    if (rst_i || !packet_valid_i || HasSharing == 0) queueing_q <= '0;
    if ((issued_ready_o || sent_ready_o) && !passed_over_q[4])
      passed_over_q <= passed_over_q + 1'b1;
    if (rst_i || (packet_valid_i ? packet_ready_o : !sent_valid_i || sent_ready_o))
      passed_over_q <= '0;
  end

  always_ff @(posedge clk_i) begin
    if (taken[1]) flushing_recv_q <= !flushing_recv_q;
    initialising_q <= control_valid_i && !control_ready_o;
    if (rst_i) {flushing_recv_q, initialising_q} <= '0;
  end

  table_lookup #(
    .item_t(event_t), .entry_t(qp_context_t), .Id(TableIdQp), .Depth(NumQps), .Words(SetupWords)
  ) u_setups (
    .clk_i, .rst_i, .write_i(table_write_i), .clearing_o(unused_clearing),
    .in_i(ev), .in_index_i(ev.packet.qp), .in_valid_i(offers), .in_ready_o(lookup_ready),
    .out_o(posed_o.ev), .out_entry_o(posed_o.setup),
    .out_valid_o(posed_valid_o), .out_ready_i(posed_ready_i)
  );

  wire is_recv = ring_i.kind == DoorbellKindRecv;
  wire ring_index_t producer = initialises ? '0 : ring_i.value;

  ram #(.word_t(ring_index_t), .Depth(NumQps)) u_send_producers (
    .clk_i,
    .write_i(initialises || (ring_valid_i && !is_recv)),
    .write_address_i(producer_qp), .write_data_i(producer),
    .read_i(enters), .read_address_i(ev.packet.qp), .read_data_o(posed_o.sq_producer)
  );

  ram #(.word_t(ring_index_t), .Depth(NumQps)) u_recv_producers (
    .clk_i,
    .write_i(initialises || (ring_valid_i && is_recv)),
    .write_address_i(producer_qp), .write_data_i(producer),
    .read_i(enters), .read_address_i(ev.packet.qp), .read_data_o(posed_o.rq_producer)
  );
endmodule
