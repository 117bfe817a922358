// Holds each QP to the rate that congestion control has given it. Notices pass through, but one
// that asks for a turn too soon leaves that wish here, until the QP's alarm brings it out again.
// Three cycles of latency, one notice a cycle. in_ready_o depends combinationally on out_ready_i.
module qp_pacer
  import profile_pkg::*, regs_pkg::*, hca_pkg::*, packet_pkg::*, queue_pkg::*;
(
  input  logic         clk_i,
  input  logic         rst_i,
  input  tick_t        now_i,
  input  table_write_t table_write_i,
  output logic         clearing_o,
  output logic         busy_o,
  output wake_t        wake_o,
  input  notice_t      in_i,
  input  logic         in_valid_i,
  output logic         in_ready_o,
  output notice_t      out_o,
  output logic         out_valid_o,
  input  logic         out_ready_i
);
  typedef struct packed {
    logic    is_alarm;
    notice_t notice;
  } event_t;

  typedef struct packed {
    event_t  ev;
    period_t period;
  } item_t;

  // Index 0 is its requests, and 1 its READ responses.
  typedef struct packed {
    rate_clock_t   clock;
    logic [1:0]    asleep;
    egress_t [1:0] egresses;
    fn_t           fn;
    slot_t         slot;
  } state_t;

  event_t entering, found;
  item_t item;
  state_t was, now;
  qp_t qp, rung;
  logic [32*(PaceWord+1)-1:0] words;
  logic rung_valid, entering_ready, found_valid, found_ready, valid, alarms_busy, unused_clearing;
  logic sleeps, alarm_ready, alarm_is_set_q;

  always_comb begin
    entering = '{is_alarm: rung_valid, notice: in_i};
    if (rung_valid) entering.notice.qp = rung;
  end
  assign in_ready_o = entering_ready && !rung_valid;

  table_lookup #(
    .item_t(event_t), .entry_t(logic [$bits(words)-1:0]), .Id(TableIdQp), .Depth(NumQps),
    .Words(16'(1) << PaceWord)
  ) u_paces (
    .clk_i, .rst_i, .write_i(table_write_i), .clearing_o(unused_clearing),
    .in_i(entering), .in_index_i(entering.notice.qp),
    .in_valid_i(rung_valid || in_valid_i), .in_ready_o(entering_ready),
    .out_o(found), .out_entry_o(words), .out_valid_o(found_valid), .out_ready_i(found_ready)
  );
  wire unused_words = ^words;

  // An alarm takes a step for each of the two that it wakes.
  wire step = valid && (!out_valid_o || out_ready_i) && (!sleeps || alarm_is_set_q);
  wire done = step && !(item.ev.is_alarm && was.asleep == '1);

  context_stage #(.item_t(item_t), .context_t(state_t), .Depth(NumQps)) u_states (
    .clk_i, .rst_i, .clear_i(1'b0), .clearing_o,
    .in_i({found, words[32*PaceWord+:$bits(period_t)]}), .in_index_i(found.notice.qp),
    .in_valid_i(found_valid), .in_ready_o(found_ready),
    .item_o(item), .index_o(qp), .context_o(was), .valid_o(valid),
    .next_i(now), .step_i(step), .done_i(done)
  );

  wire notice_t notice = item.ev.notice;
  wire is_read = item.ev.is_alarm ? was.asleep[1] : notice.is_read;
  logic passes, decided_q, sleeps_q;

  always_comb begin
    now = was;
    out_o = notice;
    {passes, sleeps} = 2'b10;
    if (valid) begin
      if (item.ev.is_alarm || (notice.kind == NoticeWithdraw && was.asleep[is_read])) begin
        // A request that is withdrawn still needs its turn, to give its slot up.
        out_o = '{
          kind: item.ev.is_alarm ? NoticeWoken : NoticeWithdraw, is_read: is_read, again: 1'b1,
          fn: was.fn, qp: qp, slot: was.slot, egress: was.egresses[is_read],
          next_egress: was.egresses[is_read], default: '0
        };
        passes = was.asleep[is_read] && (item.ev.is_alarm || !is_read);
        now.asleep[is_read] = 1'b0;
      end else if (item.period != '0) begin
        if (notice.packets != '0) now.clock = advanced(was.clock, now_i, notice.bytes, item.period);
        sleeps = decided_q ? sleeps_q : notice.again && is_ahead(now.clock, now_i);
        if (sleeps) begin
          {now.asleep[is_read], now.egresses[is_read]} = {1'b1, notice.next_egress};
          now.fn = notice.fn;
          if (!is_read) now.slot = notice.slot;
          out_o.again = 1'b0;
        end
      end
      out_o.paced = item.period != '0;
    end
  end
  assign out_valid_o = valid && passes && (!sleeps || alarm_is_set_q);
  assign busy_o = clearing_o || found_valid || valid || rung_valid || alarms_busy;

  alarms #(.Depth(NumQps)) u_alarms (
    .clk_i, .rst_i, .now_i, .busy_o(alarms_busy), .wake_o,
    .set_index_i(qp), .set_tick_i(now.clock.tick),
    .set_valid_i(sleeps && !alarm_is_set_q), .set_ready_o(alarm_ready),
    .ring_o(rung), .ring_valid_o(rung_valid), .ring_ready_i(entering_ready)
  );

  // Time may pass while a notice waits here, and must not change its fate.
  always_ff @(posedge clk_i) begin
    if (valid) {decided_q, sleeps_q} <= {1'b1, sleeps};
    if (alarm_ready) alarm_is_set_q <= 1'b1;
    if (rst_i || step) {decided_q, alarm_is_set_q} <= '0;
  end
endmodule
