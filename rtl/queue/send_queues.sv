// Keeps every send queue's indices, lends slots to those with work, has their WQEs fetched ahead of
// the requester, and grants turns. A QP is on each list at most once and a fetch is begun only when
// it can be queued, so this stage never stalls and doorbells never wait on DMA.
// One event a cycle, three cycles of latency. The readies depend combinationally on the valids.
module send_queues
  import profile_pkg::*, regs_pkg::*, hca_pkg::*, packet_pkg::*, mem_pkg::*, queue_pkg::*;
(
  input  logic         clk_i,
  input  logic         rst_i,
  input  table_write_t table_write_i,
  output logic         busy_o,
  output logic         push_taken_o,
  output logic         stopped_o,  // Pulses when a QP that was told to stop holds nothing.
  output slot_set_t    must_yield_o,  // Those that other QPs are waiting for.
  input  egress_t [15:0] egress_of_level_i,
  output slot_t        push_slot_o,
  output logic         push_open_o,
  input  ring_t        ring_i,
  input  logic         ring_valid_i,
  output logic         ring_ready_o,
  input  arrival_t     arrival_i,
  input  logic         arrival_valid_i,
  output logic         arrival_ready_o,
  input  report_t      report_i,
  input  logic         report_valid_i,
  output logic         report_ready_o,
  input  nudge_t       nudge_i,
  input  logic         nudge_valid_i,
  output logic         nudge_ready_o,
  output fetch_t       fetch_o,
  output logic         fetch_valid_o,
  input  logic         fetch_ready_i,
  output turn_t        turn_o,
  output logic         turn_valid_o,
  output growth_t      growth_o,
  output notice_t      notice_o,  // For the scheduler, of that turn or of this:
  output logic         recall_valid_o  // the turn of a QP that is to stop is wanted back.
);
  localparam int unsigned FetchBlocks = MaxWqeBlocks;

  typedef enum logic [2:0] {Ring, Arrival, Report, Nudge, Admit, Refill} source_e;
  localparam int unsigned Sources = 6;

  typedef struct packed {
    source_e     source;
    qp_t         qp;
    logic [1:0]  kind;  // Of a report or nudge.
    ring_index_t index;
    ring_index_t limit;
    served_t     served;
    blocks_t     blocks;  // Pushed or arrived.
    logic        flag;  // An arrival's error, or a nudge's epoch.
    slot_t       slot;  // Lent with a push or an admission.
  } event_t;

  // cursor <= filled <= fetched <= producer.
  typedef struct packed {
    ring_index_t                 producer;
    ring_index_t                 fetched;
    ring_index_t                 filled;
    ring_index_t                 cursor;
    logic [$clog2(SlotBlocks):0] in_flight;  // Blocks.
    slot_t                       slot;
    slot_block_t                 origin;  // The ring index at the start of the slot.
    served_t                     served;
    logic                        started;
    logic                        epoch;
    logic                        fresh;
    logic                        has_slot;
    logic                        leaving;  // Give the slot up as soon as nothing uses it.
    logic                        restarting;  // Reports and arrivals belong to the old epoch.
    logic                        stopping;
    logic                        granted;
    logic                        starved;  // The last turn found nothing whole up to `filled`.
    logic                        parked;
    logic                        nudged;  // Since the turn was granted.
    logic                        broken;
    logic                        awaits_slot;
    logic                        awaits_refill;
  } state_t;

  // Choosing an event.
  slot_set_t free_q;
  qp_t admit_qp, refill_qp;
  logic admit_valid, refill_valid, entering_ready, lender_busy;
  logic [Sources-1:0] offered, taken;
  logic [2:0] choice;
  event_t entering;

  wire slot_t free_slot = lowest_slot(free_q);

  // u_fetches has room for all events in the pipeline that entered while it was empty.
  assign offered = {
    refill_valid && !fetch_valid_o, admit_valid && free_q != '0 && !fetch_valid_o,
    nudge_valid_i, report_valid_i, arrival_valid_i, ring_valid_i
  };
  assign taken = (Sources'(entering_ready) << choice) & offered;
  assign {nudge_ready_o, report_ready_o, arrival_ready_o, ring_ready_o} = taken[3:0];

  round_robin #(.Ways(Sources)) u_choice (
    .clk_i, .rst_i, .request_i(offered), .choice_o(choice), .done_i(entering_ready)
  );

  always_comb begin
    entering = '{
      source: source_e'(choice), qp: qp_t'(ring_i.queue_index), kind: report_i.kind,
      index: ring_i.value, limit: report_i.limit, blocks: ring_i.pushed, flag: arrival_i.error,
      slot: push_slot_o, served: report_i.served
    };
    unique case (source_e'(choice))
      Arrival: {entering.qp, entering.blocks} = {arrival_i.qp, arrival_i.blocks};
      Report:  {entering.qp, entering.index} = {report_i.qp, report_i.cursor};
      Nudge:   {entering.kind, entering.qp, entering.index, entering.flag} = nudge_i;
      Admit:   {entering.qp, entering.slot} = {admit_qp, free_slot};
      Refill:  entering.qp = refill_qp;
      default: ;
    endcase
  end

  typedef struct packed {
    event_t      ev;
    fn_t         fn;
    logic [19:0] first_page;
    logic [3:0]  log_size;
    egress_t     egress;
  } item_t;

  event_t found;
  qp_context_t found_qp;
  item_t item;
  qp_t qp;
  state_t was, now;
  logic found_valid, found_ready, valid, clearing, unused_clearing;
  wire unused_bits = ^{found_qp, ring_i};

  table_lookup #(
    .item_t(event_t), .entry_t(qp_context_t), .Id(TableIdQp), .Depth(NumQps),
    .Words(HasSharing != 0 ? 'b100011 : 'b11)
  ) u_rings (
    .clk_i, .rst_i, .write_i(table_write_i), .clearing_o(unused_clearing),
    .in_i(entering), .in_index_i(entering.qp),
    .in_valid_i(offered[choice]), .in_ready_o(entering_ready),
    .out_o(found), .out_entry_o(found_qp), .out_valid_o(found_valid), .out_ready_i(found_ready)
  );

  wire egress_t found_egress =
      found_qp.is_local ? egress_t'(EgressLocal) : egress_of_level_i[found_qp.sl];

  context_stage #(.item_t(item_t), .context_t(state_t), .Depth(NumQps)) u_states (
    .clk_i, .rst_i, .clear_i(1'b0), .clearing_o(clearing),
    .in_i({found, fn_t'(found_qp.owner), found_qp.sq_page, found_qp.sq_log_size, found_egress}),
    .in_index_i(found.qp), .in_valid_i(found_valid), .in_ready_o(found_ready),
    .item_o(item), .index_o(qp), .context_o(was), .valid_o(valid),
    .next_i(now), .step_i(valid), .done_i(valid)
  );

  // Acting on it.
  wire event_t ev = item.ev;
  wire unused_qp = ^ev.qp;
  wire ring_index_t posted = ev.index - was.producer;
  wire ring_index_t unfetched = was.producer - was.fetched;
  wire blocks_t to_boundary = blocks_t'(FetchBlocks - 32'(was.fetched) % FetchBlocks);
  wire blocks_t fetch_blocks = unfetched < 16'(to_boundary) ? blocks_t'(unfetched) : to_boundary;
  wire is_push = ev.source == Ring && ev.blocks != '0;
  logic may_have_slot;
  wire push_fits = is_push && posted == 16'(ev.blocks) && was.cursor == was.producer &&
      was.started && !was.has_slot && !was.awaits_slot && !was.parked && may_have_slot;

  // A blocked QP keeps its WQEs on chip only while a quarter of the slots is free.
  logic crowded_q;
  logic has_work, fetches, releases, wants_slot, wants_refill, grants, stops;
  turn_t turn;

  always_comb begin
    now = was;
    {has_work, fetches, releases, wants_slot, wants_refill, grants, stops} = '0;
    turn = '0;
    if (valid) begin
      if (push_fits || ev.source == Admit) begin
        {now.has_slot, now.slot, now.origin} = {1'b1, ev.slot, slot_block_t'(was.cursor)};
      end
      unique case (ev.source)
        Ring: begin
          if (posted > 16'(1) << item.log_size) {now.broken, now.starved} = 2'b10;
          else now.producer = ev.index;
          if (push_fits) {now.fetched, now.filled} = {2{ev.index}};
        end
        Arrival: begin
          now.in_flight = was.in_flight - $bits(was.in_flight)'(ev.blocks);
          now.starved = 1'b0;
          if (ev.flag && !was.leaving) now.broken = 1'b1;
          if (!now.broken) now.filled = was.filled + 16'(ev.blocks);
        end
        Report: begin
          if (ev.kind != ReportProgress) now.granted = 1'b0;
          if (!was.restarting) begin
            {now.cursor, now.served} = {ev.index, ev.served};
            if (ev.kind == ReportDry) now.starved = ev.limit == was.filled && !was.broken;
            if (ev.kind == ReportBlocked) now.parked = !was.nudged;
            if (ev.kind == ReportYield) now.leaving = 1'b1;
          end
        end
        Nudge: begin
          {now.parked, now.nudged} = 2'b01;
          if (ev.kind != NudgeProgress) begin
            {now.leaving, now.restarting, now.fresh, now.broken} = 4'b1110;
            {now.cursor, now.epoch} = {ev.index, ev.flag};
            {now.started, now.stopping} = {ev.kind == NudgeRestart, ev.kind == NudgeStop};
            if (ev.kind == NudgeStop) now.producer = '0;
          end
        end
        default: begin
          if (ev.source == Admit) now.awaits_slot = 1'b0;
          else now.awaits_refill = 1'b0;
          fetches = was.started && !was.leaving && !was.broken && unfetched != '0;
          if (fetches) begin
            now.fetched   = was.fetched + 16'(fetch_blocks);
            now.in_flight = was.in_flight + $bits(was.in_flight)'(fetch_blocks);
          end
        end
      endcase

      // Whatever the event was: what can the QP do now?
      has_work = now.started && (now.cursor != now.producer || now.broken);
      if (now.has_slot && !now.granted && (!has_work || (now.parked && crowded_q)))
        now.leaving = 1'b1;
      releases = now.has_slot && now.leaving && !now.granted && now.in_flight == '0 &&
          !now.awaits_refill;
      // What could not be fetched lay past the cursor, and will be tried again.
      if (releases) {now.has_slot, now.served, now.broken} = '0;

      if (!now.has_slot) begin
        {now.fetched, now.filled} = {2{now.cursor}};
        stops = now.stopping;
        {now.leaving, now.restarting, now.stopping, now.starved} = '0;
        wants_slot = has_work && !now.parked && !now.awaits_slot;
      end else if (!now.leaving) begin
        wants_refill = !now.awaits_refill && !now.broken && now.fetched != now.producer &&
            now.fetched - now.cursor <= 16'(SlotBlocks - FetchBlocks);
        grants = !now.granted && !now.parked && !now.starved &&
            (now.filled != now.cursor || now.broken);
      end

      turn = '{
        qp: qp, slot: now.slot, position: slot_block_t'(now.cursor) - now.origin,
        cursor: now.cursor, limit: now.filled, is_all: now.filled == now.producer,
        broken: now.broken, epoch: now.epoch, fresh: now.fresh, served: now.served
      };
      if (wants_slot) now.awaits_slot = 1'b1;
      if (wants_refill) now.awaits_refill = 1'b1;
      if (grants) {now.granted, now.fresh, now.nudged} = 3'b100;
    end
  end

  wire renews_spare = (!push_open_o || (taken[Ring] && ring_i.pushed != '0)) && !admit_valid;
  wire slot_t fetch_slot = ev.source == Admit ? ev.slot : was.slot;
  wire slot_block_t fetch_block = ev.source == Admit ? '0 : slot_block_t'(was.fetched) - was.origin;
  assign push_taken_o = valid && push_fits;
  assign busy_o = clearing || valid || offered != '0 || lender_busy;

  always_ff @(posedge clk_i) begin
    if (taken[Ring] && ring_i.pushed != '0) push_open_o <= 1'b0;
    if (renews_spare && free_q != '0) {push_open_o, push_slot_o} <= {1'b1, free_slot};
    if (taken[Admit] || renews_spare) free_q[free_slot] <= 1'b0;
    if (releases) free_q[fetch_slot] <= 1'b1;
    if (valid && is_push && !push_fits) free_q[ev.slot] <= 1'b1;
    crowded_q <= $countones(free_q) <= SendSlots / 4;

    if (grants) turn_o <= turn;
    turn_valid_o <= grants;
    // A narrow datapath takes longer to send a packet than to grant a new turn.
    growth_o.valid <= 1'b0;
    if (DataBytes >= 32 && valid && ev.source == Arrival && was.granted && !now.leaving)
      growth_o <= '{!now.broken, now.slot, now.filled, turn.is_all};
    if (valid) begin
      notice_o <= '{
        kind: grants ? NoticeNew : NoticeWithdraw, fn: item.fn, qp: qp, slot: now.slot,
        egress: item.egress, again: grants, next_egress: item.egress, default: '0
      };
    end
    recall_valid_o <= !rst_i && valid && ev.source == Nudge && ev.kind == NudgeStop && now.granted;
    stopped_o <= stops;
    if (rst_i) {free_q, push_open_o, turn_valid_o, stopped_o} <= {{SendSlots{1'b1}}, 3'b000};
  end

  logic slot_list_ready, refill_list_ready, fetches_ready;

  if (HasSharing != 0) begin : g_by_function
    qp_t asking;
    fn_t asking_fn;
    logic asking_valid, asking_ready, scarce_q;

    always_ff @(posedge clk_i) scarce_q <= $countones(free_q) <= SendSlots / 8;

    fifo #(.item_t(logic [$bits(qp_t)+$bits(fn_t)-1:0]), .Depth(NumQps)) u_asking (
      .clk_i, .rst_i, .in_i({qp, item.fn}), .in_valid_i(wants_slot), .in_ready_o(slot_list_ready),
      .out_o({asking, asking_fn}), .out_valid_o(asking_valid), .out_ready_i(asking_ready)
    );

    slot_lender u_lender (
      .clk_i, .rst_i, .busy_o(lender_busy),
      .free_i(free_q), .crowded_i(crowded_q), .scarce_i(scarce_q),
      .asker_i(item.fn), .asks_i(valid && is_push), .may_have_o(may_have_slot),
      .lent_i(ev.slot), .lent_valid_i(valid && (push_fits || ev.source == Admit)), .must_yield_o,
      .in_i(asking), .in_fn_i(asking_fn), .in_valid_i(asking_valid), .in_ready_o(asking_ready),
      .out_o(admit_qp), .out_valid_o(admit_valid), .out_ready_i(taken[Admit])
    );
  end else begin : g_in_order
    fifo #(.item_t(qp_t), .Depth(NumQps)) u_slot_list (
      .clk_i, .rst_i, .in_i(qp), .in_valid_i(wants_slot), .in_ready_o(slot_list_ready),
      .out_o(admit_qp), .out_valid_o(admit_valid), .out_ready_i(taken[Admit])
    );
    assign {lender_busy, may_have_slot, must_yield_o} = {2'b01, {SendSlots{admit_valid}}};
  end

  fifo #(.item_t(qp_t), .Depth(SendSlots)) u_refill_list (
    .clk_i, .rst_i, .in_i(qp), .in_valid_i(wants_refill), .in_ready_o(refill_list_ready),
    .out_o(refill_qp), .out_valid_o(refill_valid), .out_ready_i(taken[Refill])
  );

  wire ring_place_t place = '{item.first_page, 5'(item.log_size), 18'(was.fetched)};

  fifo #(.item_t(fetch_t), .Depth(4)) u_fetches (
    .clk_i, .rst_i,
    .in_i({qp, item.fn, place, fetch_blocks, fetch_slot, first_beat(fetch_block)}),
    .in_valid_i(fetches), .in_ready_o(fetches_ready),
    .out_o(fetch_o), .out_valid_o(fetch_valid_o), .out_ready_i(fetch_ready_i)
  );

  wire unused_overflow = (wants_slot && !slot_list_ready) || (wants_refill && !refill_list_ready) ||
      (fetches && !fetches_ready);
`ifndef SYNTHESIS
  never_overflows: assert property (@(posedge clk_i) disable iff (rst_i) !unused_overflow);
`endif
endmodule
