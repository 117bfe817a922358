// Gives turns by egress, then by function, then by QP: docs/sharing.md. Whatever has something to
// send tells it in a notice, which passes the QP's pacer and then joins its function's round. ACKs
// and CNPs are few and small, and only wait in a list for each egress.
// A new request has its turn after about eleven cycles. One turn every four cycles.
// back_ready_o depends combinationally on granted_valid_i and recall_valid_i.
module fair_scheduler
  import profile_pkg::*, hca_pkg::*, packet_pkg::*, queue_pkg::*;
(
  input  logic         clk_i,
  input  logic         rst_i,
  input  tick_t        now_i,
  input  table_write_t table_write_i,
  output logic         clearing_o,
  output logic         busy_o,
  output wake_t        wake_o,
  input  egress_set_t  open_i,  // Those that may be granted a turn,
  input  egress_set_t  has_room_i,  // and those that can take a packet at all.
  input  slot_set_t    must_yield_i,
  output logic         unrivalled_o,  // Nobody waits for a turn.
  output logic         shared_o,  // Several functions have sent of late.
  input  fn_t          misser_i,
  input  logic         misses_i,  // Of the transmit TLB.

  input  turn_t        granted_i,  // These two say what is granted, or recalled.
  input  notice_t      granted_notice_i,
  input  logic         granted_valid_i,
  input  logic         recall_valid_i,
  input  turn_t        back_i,
  input  notice_t      back_notice_i,
  input  logic         back_valid_i,
  output logic         back_ready_o,
  output turn_t        send_turn_o,
  output ticket_t      send_ticket_o,
  output logic         send_turn_valid_o,
  input  logic         send_turn_ready_i,

  input  notice_t      reply_notice_i,  // Its QP and function are also those of wants_ack_i.
  input  logic         reply_notice_valid_i,
  output logic         reply_notice_ready_o,
  input  egress_set_t  wants_ack_i,
  output reply_turn_t  reply_turn_o,
  output logic         reply_turn_valid_o,
  input  logic         reply_turn_ready_i
);
  notice_t [1:0] queued;
  notice_t paced;
  slot_t slot;
  reply_turn_t read_turn;
  wake_t pacer_wake, rounds_wake;
  logic [1:0] queued_valid;
  logic source, entering_ready, paced_valid, paced_ready, grants, read_valid, read_ready;
  logic pacer_busy, rounds_busy, rounds_idle, pacer_clearing, rounds_clearing, sends_have_room;

  // A slot has at most three notices waiting: a turn's end, the next turn, and its recall.
  wire from_queues = granted_valid_i || recall_valid_i;
  assign back_ready_o = !from_queues;

  fifo #(.item_t(notice_t), .Depth(4 * SendSlots)) u_send_notices (
    .clk_i, .rst_i, .in_i(from_queues ? granted_notice_i : back_notice_i),
    .in_valid_i(from_queues || back_valid_i), .in_ready_o(sends_have_room),
    .out_o(queued[0]), .out_valid_o(queued_valid[0]), .out_ready_i(entering_ready && !source)
  );

  fifo #(.item_t(notice_t), .Depth(4)) u_reply_notices (
    .clk_i, .rst_i,
    .in_i(reply_notice_i), .in_valid_i(reply_notice_valid_i), .in_ready_o(reply_notice_ready_o),
    .out_o(queued[1]), .out_valid_o(queued_valid[1]), .out_ready_i(entering_ready && source)
  );

  round_robin u_sources (
    .clk_i, .rst_i, .request_i(queued_valid), .choice_o(source), .done_i(entering_ready)
  );

  if (HasCongestionControl != 0) begin : g_pacer
    qp_pacer u_pacer (
      .clk_i, .rst_i, .now_i, .table_write_i,
      .clearing_o(pacer_clearing), .busy_o(pacer_busy), .wake_o(pacer_wake),
      .in_i(queued[source]), .in_valid_i(queued_valid[source]), .in_ready_o(entering_ready),
      .out_o(paced), .out_valid_o(paced_valid), .out_ready_i(paced_ready)
    );
  end else begin : g_no_pacer
    assign {paced, paced_valid, entering_ready} =
        {queued[source], queued_valid[source], paced_ready};
    assign {pacer_clearing, pacer_busy, pacer_wake} = '0;
  end

  function_rounds u_rounds (
    .clk_i, .rst_i, .now_i, .table_write_i,
    .clearing_o(rounds_clearing), .busy_o(rounds_busy), .wake_o(rounds_wake), .idle_o(rounds_idle),
    .open_i, .must_yield_i, .acker_i(reply_notice_i.fn), .acks_i(wants_ack_i != '0),
    .shared_o, .misser_i, .misses_i,
    .notice_i(paced), .notice_valid_i(paced_valid), .notice_ready_o(paced_ready),
    .grants_o(grants), .slot_o(slot), .ticket_o(send_ticket_o),
    .send_valid_o(send_turn_valid_o), .send_ready_i(send_turn_ready_i),
    .read_o(read_turn), .read_valid_o(read_valid), .read_ready_i(read_ready)
  );

  ram #(.word_t(turn_t), .Depth(SendSlots)) u_turns (
    .clk_i, .write_i(granted_valid_i || (back_valid_i && back_notice_i.again)),
    .write_address_i(granted_valid_i ? granted_i.slot : back_i.slot),
    .write_data_i(granted_valid_i ? granted_i : back_i),
    .read_i(grants), .read_address_i(slot), .read_data_o(send_turn_o)
  );

  // An ACK costs its receiver two cycles, however much it covers. So a QP that has just had a turn
  // waits, and its next covers several short messages.
  localparam int unsigned AckGap = 24;
  qp_t [Egresses-1:0] first;
  egress_set_t waiting, listed, unused_ready;
  qp_t acked_q;
  logic [$clog2(AckGap)-1:0] gap_q;
  logic [$clog2(Egresses+1)-1:0] list;

  for (genvar e = 0; e < Egresses; e++) begin : g_acks
    fifo #(.item_t(qp_t), .Depth(NumQps)) u_list (
      .clk_i, .rst_i,
      .in_i(reply_notice_i.qp), .in_valid_i(wants_ack_i[e]), .in_ready_o(unused_ready[e]),
      .out_o(first[e]), .out_valid_o(waiting[e]), .out_ready_i(reply_turn_ready_i && list == e)
    );
    assign listed[e] = waiting[e] && (gap_q == '0 || first[e] != acked_q);
  end

  // The replier puts off an ACK whose egress has filled up since it was chosen.
  round_robin #(.Ways(Egresses + 1)) u_lists (
    .clk_i, .rst_i, .request_i({read_valid, listed & has_room_i}), .choice_o(list),
    .done_i(reply_turn_ready_i)
  );

  wire is_read = 32'(list) == Egresses;
  assign reply_turn_o = is_read ? read_turn : '{first[list], 1'b0, egress_t'(list)};
  assign reply_turn_valid_o = is_read ? read_valid : listed[list];
  assign read_ready = reply_turn_ready_i && is_read;

  always_ff @(posedge clk_i) begin
    if (gap_q != '0) gap_q <= gap_q - 1'b1;
    if (reply_turn_ready_i && !is_read) {acked_q, gap_q} <= {first[list], $bits(gap_q)'(AckGap - 1)};
    if (rst_i) gap_q <= '0;
  end

  assign clearing_o = pacer_clearing || rounds_clearing;
  assign busy_o = gap_q != '0 || queued_valid != '0 || pacer_busy || rounds_busy;
  assign wake_o = earlier(pacer_wake, rounds_wake);
  always_ff @(posedge clk_i) unrivalled_o <= rounds_idle && queued_valid == '0 && !paced_valid;

`ifndef SYNTHESIS
  notices_have_room: assert property (@(posedge clk_i) disable iff (rst_i) sends_have_room);
`endif
endmodule
