// Weighted deficit round robin among functions, once for each egress, with a rate cap for each
// function. What a turn cost is charged when it comes back.
//
// At each egress, a function that has credit left is on the list `ahead`, and one that needs more
// is on the list `behind`, which is served only while the first is empty. So a function that sends
// little does not wait for a round. Its requests are slots that are marked as its own, and its READ
// responses a doubly linked list of QPs, so that either can be withdrawn at once.
//
// Each operation reads one function's state and writes it back: two cycles, or three if it takes a
// QP off a list. notice_ready_o depends combinationally on notice_valid_i.
module function_rounds
  import profile_pkg::*, regs_pkg::*, hca_pkg::*, packet_pkg::*, queue_pkg::*;
(
  input  logic         clk_i,
  input  logic         rst_i,
  input  tick_t        now_i,
  input  table_write_t table_write_i,
  output logic         clearing_o,
  output logic         busy_o,
  output wake_t        wake_o,
  output logic         idle_o,  // No function is on any list.
  input  egress_set_t  open_i,
  input  slot_set_t    must_yield_i,
  input  fn_t          acker_i,
  input  logic         acks_i,  // ACKs pass by these rounds, but wait in the same buffers.
  output logic         shared_o,
  input  fn_t          misser_i,
  input  logic         misses_i,  // A packet of that function waits for its page table.

  input  notice_t      notice_i,
  input  logic         notice_valid_i,
  output logic         notice_ready_o,

  output logic         grants_o,  // A cycle before send_valid_o, with slot_o.
  output slot_t        slot_o,
  output ticket_t      ticket_o,
  output logic         send_valid_o,
  input  logic         send_ready_i,
  output reply_turn_t  read_o,
  output logic         read_valid_o,
  input  logic         read_ready_i
);
  localparam int unsigned Functions = 2 ** $bits(fn_t);
  localparam int unsigned Quantum = PageBytes + PacketCost;  // For each unit of weight.
  localparam int unsigned MostDebt = 32768;
  localparam int unsigned MissCost = 512;  // It holds up the packets behind it too.
  localparam int unsigned LongBytes = 1024;
  localparam int unsigned SharedTicks = 128;
  typedef logic signed [21:0] credit_t;

  typedef struct packed {
    credit_t credit;
    logic    listed;
    logic    capped;  // It is on no list until the function's alarm rings.
    logic    was_long;  // Its last turn was one long packet.
    logic    reads_next;
    slot_t   last_slot;
    logic    has_reads;
    qp_t     head;
    qp_t     tail;
  } flow_t;

  typedef struct packed {
    rate_clock_t          clock;
    flow_t [Egresses-1:0] flows;
  } state_t;

  typedef enum logic [2:0] {Choose, Note, Visit, Wake, Unlink} step_e;

  step_e step_q;
  notice_t notice_q;
  fn_t fn_q, clear_fn, rung;
  egress_t egress_q, last_egress_q;
  qp_t unlinked_q, read_out_qp_q, before_it, after_it;
  slot_set_t candidates_q;
  logic from_behind_q, prefers_visit_q, read_out_q, rung_valid, alarm_valid_q, alarm_ready;
  egress_set_t holding_q;  // A long packet is on its way there, and not yet counted.
  state_t was, now, unlinking_q;
  function_share_t share;

  // The slots whose turns wait here.
  slot_set_t waiting_q, recalled_q, aged_q, paced_q;
  fn_t slot_fns_q[SendSlots];
  egress_t slot_egresses_q[SendSlots];

  // The lists of functions.
  fn_t [Egresses-1:0] first_ahead, first_behind;
  egress_set_t ahead_valid, behind_valid, any_ahead, to_ahead, to_behind, ready;
  logic [$clog2(Egresses)-1:0] egress;
  logic visits;

  for (genvar e = 0; e < Egresses; e++) begin : g_lists
    logic [1:0] unused_ready;
    logic [$bits(fn_t):0] count_q;  // Of those ahead, which a long queue shows only cycles later.
    wire leaves = visits && egress == e;

    fifo #(.item_t(fn_t), .Depth(Functions)) u_ahead (
      .clk_i, .rst_i, .in_i(fn_q), .in_valid_i(to_ahead[e]), .in_ready_o(unused_ready[0]),
      .out_o(first_ahead[e]), .out_valid_o(ahead_valid[e]), .out_ready_i(leaves && any_ahead[e])
    );
    fifo #(.item_t(fn_t), .Depth(Functions)) u_behind (
      .clk_i, .rst_i, .in_i(fn_q), .in_valid_i(to_behind[e]), .in_ready_o(unused_ready[1]),
      .out_o(first_behind[e]), .out_valid_o(behind_valid[e]), .out_ready_i(leaves && !any_ahead[e])
    );

    assign any_ahead[e] = count_q != '0;
    assign ready[e] =
        open_i[e] && !holding_q[e] && (any_ahead[e] ? ahead_valid[e] : behind_valid[e]);
    always_ff @(posedge clk_i) begin
      if (to_ahead[e]) count_q <= count_q + 1'b1;
      if (leaves && any_ahead[e]) count_q <= count_q - 1'b1;
      if (rst_i) count_q <= '0;
    end
  end

  // Choosing an operation. Notices and visits take turns.
  logic sweeping, alarms_busy;
  wire send_is_free = !send_valid_o || send_ready_i;
  wire share_written = table_write_i.valid && table_write_i.id == TableIdShare;
  wire choosing = step_q == Choose && !clearing_o && !share_written;
  wire recalls = choosing && send_is_free && (waiting_q & recalled_q) != '0;
  wire wakes = choosing && !recalls && rung_valid;
  wire may_visit = ready != '0 && send_is_free && !read_out_q && !alarm_valid_q;
  wire is_free = choosing && !recalls && !wakes;
  assign visits = is_free && may_visit && (prefers_visit_q || !notice_valid_i);
  assign notice_ready_o = is_free && !visits;
  wire notes = notice_valid_i && notice_ready_o;
  wire starts = visits || notes || wakes;

  always_comb begin
    egress = '0;
    for (int e = Egresses - 1; e >= 0; e--) if (ready[e]) egress = $bits(egress)'(e);
    for (int e = Egresses - 1; e > 0; e--)
      if (ready[e] && egress_t'(e) > last_egress_q) egress = $bits(egress)'(e);
  end

  wire fn_t fn = wakes ? rung : !visits ? notice_i.fn :
      any_ahead[egress] ? first_ahead[egress] : first_behind[egress];

  // The latest function's misses of the TLB are charged with its next turn.
  fn_t misser_q;
  logic [5:0] misses_q;
  wire charges_misses = step_q == Note && notice_q.packets != '0 && fn_q == misser_q;

  always_ff @(posedge clk_i) begin
    automatic logic [5:0] owed =
        charges_misses || (misses_i && misser_i != misser_q) ? '0 : misses_q;
    misses_q <= owed + 6'(misses_i && owed != '1);
    if (misses_i) misser_q <= misser_i;
    if (rst_i) {misser_q, misses_q} <= '0;
  end

  // Acting.
  flow_t flow;
  logic serves_send, serves_read, appends, withdraws, caps;

  wire acting = step_q inside {Note, Visit, Wake};
  wire is_capped = share.period != '0 && is_ahead(was.clock, now_i);
  wire has_sends = candidates_q != '0;
  wire has_several = (candidates_q & (candidates_q - 1'b1)) != '0;
  wire unused = ^{share, notice_q, table_write_i};

  // The next slot after `last`, going round.
  function automatic slot_t next_slot(slot_set_t slots, slot_t last);
    slot_set_t later = slots & ({{SendSlots - 1{1'b1}}, 1'b0} << last);
    return lowest_slot(later != '0 ? later : slots);
  endfunction

  always_comb begin
    automatic egress_set_t wanted = '0;  // Those whose lists it should be on.
    now = was;
    flow = was.flows[egress_q];
    {to_ahead, to_behind, serves_send, serves_read, appends, withdraws, caps} = '0;
    slot_o = '0;
    if (recalls) slot_o = lowest_slot(waiting_q & recalled_q);

    if (step_q == Note) begin
      if (notice_q.packets != '0) begin
        flow.credit -= credit_t'(cost_of(notice_q.bytes, notice_q.packets));
        if (charges_misses) flow.credit -= credit_t'(32'(misses_q) * MissCost);
        if (flow.credit < -credit_t'(MostDebt)) flow.credit = -credit_t'(MostDebt);
        flow.was_long = notice_q.packets == 1 && 32'(notice_q.bytes) >= LongBytes;
        if (share.period != '0)
          now.clock = advanced(was.clock, now_i, notice_q.bytes, share.period);
        wanted[egress_q] = flow.credit <= 0;  // Even with nothing to send, to be ready when it has.
      end
      now.flows[egress_q] = flow;
      flow = now.flows[notice_q.next_egress];
      if (notice_q.again) wanted[notice_q.next_egress] = 1'b1;
      appends = notice_q.is_read && notice_q.again;
      withdraws = notice_q.is_read && notice_q.kind == NoticeWithdraw &&
          !(read_out_q && read_out_qp_q == notice_q.qp);
      if (appends) begin
        if (!flow.has_reads) now.flows[notice_q.next_egress].head = notice_q.qp;
        now.flows[notice_q.next_egress].tail = notice_q.qp;
        now.flows[notice_q.next_egress].has_reads = 1'b1;
      end
    end

    if (step_q == Visit) begin
      if (from_behind_q) flow.credit += credit_t'(Quantum * (32'(share.extra_weight) + 1));
      flow.listed = 1'b0;
      if (flow.credit <= 0) begin
        wanted[egress_q] = 1'b1;
      end else if ((has_sends || flow.has_reads) && is_capped) begin
        {caps, flow.capped} = '1;
      end else if (has_sends || flow.has_reads) begin
        serves_read = flow.has_reads && (flow.reads_next || !has_sends);
        serves_send = !serves_read;
        if (serves_send) flow.last_slot = next_slot(candidates_q, flow.last_slot);
        flow.reads_next = serves_send;
        slot_o = flow.last_slot;
        wanted[egress_q] = serves_read ? has_sends || flow.head != flow.tail :
            flow.has_reads || has_several;
      end
      now.flows[egress_q] = flow;
    end

    if (step_q == Wake) begin
      for (int e = 0; e < Egresses; e++)
        {wanted[e], now.flows[e].capped} = {was.flows[e].capped, 1'b0};
    end

    if (acting) begin
      for (int e = 0; e < Egresses; e++) begin
        if (wanted[e] && !now.flows[e].listed && !now.flows[e].capped) begin
          now.flows[e].listed = 1'b1;
          {to_ahead[e], to_behind[e]} = now.flows[e].credit > 0 ? 2'b10 : 2'b01;
        end
      end
    end

    if (step_q == Unlink) begin
      now = unlinking_q;
      flow = now.flows[egress_q];
      if (flow.head == unlinked_q) now.flows[egress_q].head = after_it;
      if (flow.tail == unlinked_q) now.flows[egress_q].tail = before_it;
      now.flows[egress_q].has_reads = flow.head != flow.tail;
    end
  end

  wire serves = serves_send || serves_read;
  wire unlinks = serves_read || withdraws;
  wire qp_t unlinked = withdraws ? notice_q.qp : flow.head;
  wire joins = step_q == Unlink && flow.head != unlinked_q && flow.tail != unlinked_q;
  assign grants_o = recalls || serves_send;

  sweep #(.Depth(Functions)) u_sweep (
    .clk_i, .start_i(rst_i), .stop_i(1'b0), .active_o(sweeping), .index_o(clear_fn)
  );

  ram #(.word_t(state_t), .Depth(Functions)) u_states (
    .clk_i, .write_i(sweeping || step_q != Choose), .write_address_i(sweeping ? clear_fn : fn_q),
    .write_data_i(sweeping ? '0 : now), .read_i(starts), .read_address_i(fn), .read_data_o(was)
  );

  ram #(.word_t(function_share_t), .Depth(Functions)) u_shares (
    .clk_i, .write_i(sweeping || share_written),
    .write_address_i(sweeping ? clear_fn : fn_t'(table_write_i.index)),
    .write_data_i(sweeping ? '0 : table_write_i.data),
    .read_i(starts), .read_address_i(fn), .read_data_o(share)
  );

  ram #(.word_t(qp_t), .Depth(NumQps)) u_afters (
    .clk_i, .write_i((appends && flow.has_reads) || joins),
    .write_address_i(joins ? before_it : flow.tail), .write_data_i(joins ? after_it : notice_q.qp),
    .read_i(unlinks), .read_address_i(unlinked), .read_data_o(after_it)
  );

  ram #(.word_t(qp_t), .Depth(NumQps)) u_befores (
    .clk_i, .write_i(appends || joins),
    .write_address_i(joins ? after_it : notice_q.qp), .write_data_i(joins ? before_it : flow.tail),
    .read_i(unlinks), .read_address_i(unlinked), .read_data_o(before_it)
  );

  // fn_q and the state that was read change with the next operation, so the alarm keeps its own.
  fn_t alarm_fn_q, last_fn_q;
  tick_t alarm_tick_q, shared_until_q, scanned_q;
  slot_t scan_q;
  wake_t alarm_wake;

  alarms #(.Depth(Functions)) u_alarms (
    .clk_i, .rst_i, .now_i, .busy_o(alarms_busy), .wake_o(alarm_wake),
    .set_index_i(alarm_fn_q), .set_tick_i(alarm_tick_q),
    .set_valid_i(alarm_valid_q), .set_ready_o(alarm_ready),
    .ring_o(rung), .ring_valid_o(rung_valid), .ring_ready_i(wakes)
  );

  // A turn that others need the slot of, and that two scans find still waiting, is recalled.
  wire slot_set_t wanted_back = waiting_q & must_yield_i;
  wire scans = wanted_back != '0 && scanned_q != now_i;

  assign clearing_o = sweeping;
  assign idle_o = any_ahead == '0 && behind_valid == '0;
  assign busy_o = sweeping || alarms_busy || rung_valid || step_q != Choose || send_valid_o ||
      read_valid_o;
  assign wake_o = earlier(alarm_wake, '{wanted_back != '0, now_i + 1'b1});

  always_ff @(posedge clk_i) begin
    step_q <= unlinks ? Unlink : visits ? Visit : notes ? Note : wakes ? Wake : Choose;
    if (starts) {fn_q, prefers_visit_q} <= {fn, !visits};
    if (notes) {notice_q, egress_q} <= {notice_i, notice_i.egress};
    if (visits) begin
      {egress_q, last_egress_q, from_behind_q} <= {{2{egress_t'(egress)}}, !any_ahead[egress]};
      for (int slot = 0; slot < SendSlots; slot++)
        candidates_q[slot] <=
            waiting_q[slot] && slot_fns_q[slot] == fn && slot_egresses_q[slot] == egress_t'(egress);
    end
    if (unlinks) {unlinked_q, unlinking_q} <= {unlinked, now};

    if (scans) begin
      {scanned_q, scan_q} <= {now_i, scan_q + 1'b1};
      if (wanted_back[scan_q])
        {aged_q[scan_q], recalled_q[scan_q]} <= {1'b1, aged_q[scan_q] || recalled_q[scan_q]};
    end

    if (step_q == Note) begin
      if (notice_q.kind == NoticeBack) holding_q[egress_q] <= 1'b0;
      if (notice_q.kind == NoticeBack && notice_q.is_read) read_out_q <= 1'b0;
      if (!notice_q.is_read) begin
        if (notice_q.kind != NoticeBack)
          recalled_q[notice_q.slot] <= notice_q.kind == NoticeWithdraw;
        if (notice_q.again) begin
          {waiting_q[notice_q.slot], aged_q[notice_q.slot]} <= 2'b10;
          paced_q[notice_q.slot] <= notice_q.paced;
          slot_fns_q[notice_q.slot] <= fn_q;
          slot_egresses_q[notice_q.slot] <= notice_q.next_egress;
        end
      end
    end

    if (send_ready_i) send_valid_o <= 1'b0;
    if (read_ready_i) read_valid_o <= 1'b0;
    if (grants_o) begin
      {send_valid_o, waiting_q[slot_o]} <= 2'b10;
      ticket_o <= '{egress: slot_egresses_q[slot_o], recalled: recalls, default: '0};
      // Once the slots have run out, a function that has several gives one up at once.
      if (must_yield_i == '1 && has_several) ticket_o.recalled <= 1'b1;
    end
    // With nobody of its own function to pass the turn to, a QP may keep it for a while.
    if (serves_send && !now.flows[egress_q].listed) begin
      ticket_o.allowance <= flow.credit < credit_t'(PageBytes) ? 13'(flow.credit) : 13'(PageBytes);
      ticket_o.unlimited <= share.period == '0 && !paced_q[slot_o];
    end
    if (serves_read) begin
      {read_valid_o, read_out_q, read_out_qp_q} <= {2'b11, flow.head};
      read_o <= '{flow.head, 1'b1, egress_q};
    end

    if (shared_o && not_after(shared_until_q, now_i)) shared_o <= 1'b0;
    if (serves) {holding_q[egress_q], last_fn_q} <= {flow.was_long, fn_q};
    if ((serves && fn_q != last_fn_q) || (acks_i && acker_i != last_fn_q))
      {shared_o, shared_until_q} <= {1'b1, now_i + tick_t'(SharedTicks)};

    if (alarm_ready) alarm_valid_q <= 1'b0;
    if (caps) {alarm_valid_q, alarm_fn_q, alarm_tick_q} <= {1'b1, fn_q, was.clock.tick};

    if (rst_i) begin
      step_q <= Choose;
      {waiting_q, holding_q, read_out_q, alarm_valid_q, scan_q, last_fn_q, last_egress_q} <= '0;
      {send_valid_o, read_valid_o, shared_o} <= '0;
    end
  end
endmodule
