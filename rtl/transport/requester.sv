// Sends one packet for each turn: reads the WQE from its slot, checks the QP's windows, and hands
// on the packet and, with a request's first, its record. On a wide datapath a turn takes four
// cycles, or three when no other waits, plus one for each block of a WQE that is inline or has
// several SGEs. A fenced WQE also waits here for the responses on their way to host memory, which
// wait for nothing but the host. No ready depends combinationally on another.
module requester
  import profile_pkg::*, regs_pkg::*, hca_pkg::*, packet_pkg::*, mem_pkg::*, queue_pkg::*,
      transport_pkg::*;
(
  input  logic         clk_i,
  input  logic         rst_i,
  input  table_write_t table_write_i,
  output logic         busy_o,
  input  qp_t          view_qp_i,
  input  send_view_t   view_i,
  input  logic         view_valid_i,
  input  fills_t       fills_i,
  input  logic         records_low_i,  // Only a QP with no record may take one.
  input  logic         hold_i,  // Its requests are crowding other events out of the engine.
  input  slot_set_t    must_yield_i,

  // Without sharing, a ticket is zero, and a turn is kept while no other is offered.
  input  egress_t [15:0] egress_of_level_i,
  input  egress_set_t    open_i,
  input  egress_set_t    has_room_i,
  input  logic           unrivalled_i,
  input  turn_t          turn_i,
  input  ticket_t        ticket_i,
  input  logic           turn_valid_i,
  output logic           turn_ready_o,
  input  growth_t        growth_i,
  output turn_t          back_o,  // To the scheduler, whenever a turn is not kept.
  output notice_t        back_notice_o,
  output logic           back_valid_o,
  input  logic           back_ready_i,

  output logic      row_read_o,
  output slot_row_t row_o,
  input  data_t     row_bytes_i,
  output logic      list_valid_o,  // row_bytes_i is for the SGE walker.
  input  logic      list_ready_i,
  output logic      inline_valid_o,  // row_bytes_i is payload.
  input  logic      inline_ready_i,

  // These three are offered only while they are ready.
  output tx_job_t job_o,
  output logic    job_valid_o,
  input  logic    job_ready_i,
  output event_t  issued_o,
  output logic    issued_valid_o,
  input  logic    issued_ready_i,
  output report_t report_o,
  output logic    report_valid_o,
  input  logic    report_ready_i
);
  localparam int unsigned PsnWindowBits = 16;  // No packet starts this far past the unacknowledged.

  typedef struct packed {
    atomic_operands_t operands;
    sge_t             first_sge;
    send_wqe_t        wqe;
  } head_t;
  localparam int unsigned HeadBits =
      $bits(head_t) - (HasAtomics != 0 ? 0 : $bits(atomic_operands_t));
  localparam int unsigned HeadBeats = (HeadBits + $bits(data_t) - 1) / $bits(data_t);

  typedef struct packed {
    psn_t           psn;
    psn_t           number;  // Of the next packet in its message.
    logic           recorded;  // The current request has its record.
    psn_t           last;  // The number of its last packet.
    logic           summed;  // The current request's first pass, for its checksum, is over.
    logic [7:0]     summed_packets;
    logic           after_key_op;
    request_count_t issued;
    read_count_t    reads_issued;
  } cursor_t;

  typedef enum logic [2:0] {Idle, Load, Plan, Emit, Stream, Commit} state_e;

  state_e state_q;
  turn_t found, turn_q, turn_d;
  growth_t growth_q;
  ticket_t found_ticket, ticket_q;
  logic [15:0] bytes_q;  // What the turn has sent.
  logic [7:0] packets_q;
  qp_context_t found_setup, setup_q;
  cursor_t stored_cursor, cursor_q, cursor_d;
  send_view_t stored_view, view_q;
  head_t head_q;
  slot_beat_t beat_q;  // The next to read.
  logic [6:0] beats_left_q;  // To read.
  logic arrived_q;  // The contexts come out of their RAMs in this cycle.
  logic row_valid_q, found_valid, unused_clearing;

  wire starts = state_q == Idle && found_valid && !(view_valid_i && view_qp_i == found.qp);

  table_lookup #(
    .item_t(logic [$bits(turn_t)+$bits(ticket_t)-1:0]), .entry_t(qp_context_t), .Id(TableIdQp),
    .Depth(NumQps), .Words(HasSharing != 0 ? 'b101001 : 'b1001)
  ) u_setups (
    .clk_i, .rst_i, .write_i(table_write_i), .clearing_o(unused_clearing),
    .in_i({turn_i, ticket_i}), .in_index_i(turn_i.qp),
    .in_valid_i(turn_valid_i), .in_ready_o(turn_ready_o),
    .out_o({found, found_ticket}), .out_entry_o(found_setup),
    .out_valid_o(found_valid), .out_ready_i(starts)
  );

  ram #(.word_t(send_view_t), .Depth(NumQps)) u_views (
    .clk_i, .write_i(view_valid_i), .write_address_i(view_qp_i), .write_data_i(view_i),
    .read_i(starts), .read_address_i(found.qp), .read_data_o(stored_view)
  );

  // Planning.
  packet_t packet;
  transfer_t transfer;
  request_t request;
  fault_e wqe_fault;
  psn_t next_psn, last;
  checksum_plan_t checksum;
  logic ends, summing;
  logic empty_q, partial_q, exhausts_q, stale_q, closed_q, barred_q;
  logic must_yield_q;
  logic fenced_q;  // The turn waits until the fills that were made before it have landed.
  job_count_t fills_before_q;

  request_builder u_builder (
    .clk_i, .plan_i(state_q == Plan), .setup_i(setup_q), .wqe_i(head_q.wqe),
    .first_sge_i(head_q.first_sge), .operands_i(head_q.operands),
    .psn_i(cursor_q.psn), .number_i(cursor_q.number),
    .recorded_i(cursor_q.recorded), .recorded_last_i(cursor_q.last), .last_o(last),
    .summed_i(cursor_q.summed), .summed_packets_i(cursor_q.summed_packets),
    .summing_o(summing), .checksum_o(checksum),
    .fault_o(wqe_fault), .ends_o(ends), .next_psn_o(next_psn),
    .packet_o(packet), .transfer_o(transfer), .request_o(request)
  );

  wire blocks_t blocks = request.kind.sges.blocks;
  wire ring_index_t available = turn_q.limit - turn_q.cursor;
  wire request_count_t outstanding = cursor_q.issued - view_q.retired;
  wire read_count_t reads = cursor_q.reads_issued - view_q.reads_retired;
  wire psn_t unacked = cursor_q.psn - view_q.unacked;
  // A READ of 1 GiB or more may take half of all PSNs, which is all that can be told apart.
  // A key changes only between requests, since a resend could not undo that.
  wire is_key_op = request.kind.key_op != KeyNone;
  wire goes_alone = records_low_i || is_key_op || cursor_q.after_key_op ||
      (request.kind.is_read && head_q.wqe.length[31:30] != '0);
  wire may_begin = 32'(outstanding) < SendWindow && (outstanding == '0 || !goes_alone) &&
      (!request.kind.is_read || reads < setup_q.read_depth) && (!head_q.wqe.fence || reads == '0);

  wire datagram_target_t target = head_q.wqe.remote_address;
  wire is_datagram = setup_q.service == ServiceUd;
  wire unused_bits = ^{target, growth_q.slot};
  egress_t egress;

  if (HasSharing != 0) begin : g_egress
    wire address_owner_t written = table_write_i.data;
    wire unused_written = ^written;
    logic to_local;

    ram #(.word_t(logic), .Depth(NumAddresses)) u_local_addresses (
      .clk_i, .write_i(table_write_i.valid && table_write_i.id == TableIdAddressOwner),
      .write_address_i(table_write_i.index[$clog2(NumAddresses)-1:0]),
      .write_data_i(written.is_local), .read_i(state_q == Plan),
      .read_address_i(target.address[$clog2(NumAddresses)-1:0]), .read_data_o(to_local)
    );

    // QP 0 has a VL of its own, which nothing blocks.
    wire is_local = is_datagram ? to_local || setup_q.subnet_management : setup_q.is_local;
    egress_t by_level_q;
    always_ff @(posedge clk_i)
      if (state_q == Plan) by_level_q <= egress_of_level_i[is_datagram ? target.sl : setup_q.sl];
    assign egress = is_local ? egress_t'(EgressLocal) : by_level_q;
  end else begin : g_one_egress
    wire unused_map = ^egress_of_level_i;
    assign egress = '0;
  end

  // The verdict on the turn: it faults, ends with nothing sent, is put off, or sends.
  wire short_of_blocks = empty_q || (partial_q && wqe_fault != FaultWqe);
  wire dry = short_of_blocks && !turn_q.broken && (empty_q || !turn_q.is_all);
  wire fault_e fault = short_of_blocks ? FaultWqe : wqe_fault;
  wire faults = !stale_q && !dry && fault != FaultNone;
  wire may_send = !stale_q && !dry && !faults && !closed_q;
  wire defers = HasSharing != 0 && may_send && (barred_q || egress != ticket_q.egress);
  wire sends = may_send && !defers;
  wire streams = sends && transfer.source inside {SourceList, SourceInline};

  wire tx_note_t note = '{
    summing ? TxSum : TxRequest, next_psn, turn_q.epoch, setup_q.service != ServiceRc, FaultNone,
    load_of(egress, packet.payload_bytes)
  };
  wire returns_ready = report_ready_i && back_ready_i;
  wire emits = state_q == Emit && !fenced_q && !hold_i &&
      job_ready_i && issued_ready_i && returns_ready;
  wire commits = (emits && !streams) || (state_q == Commit && returns_ready);

  always_comb begin
    job_o = '{packet, is_datagram, note, transfer, checksum};
    job_o.packet.qp = turn_q.qp;
    if (faults) begin
      {job_o.note.kind, job_o.note.fault} = {TxBadWqe, fault};
      job_o.note.load = '0;
      job_o.transfer.source = SourceNone;
    end

    issued_o = '0;
    {issued_o.kind, issued_o.epoch, issued_o.request} = {EventIssued, turn_q.epoch, request.kind};
    {issued_o.packet.qp, issued_o.packet.psn} = {turn_q.qp, request.end_psn};
    {issued_o.packet.key, issued_o.packet.length, issued_o.packet.address} = request.sge;
  end
  assign job_valid_o = emits && ((sends && !is_key_op) || faults);
  assign issued_valid_o = emits && sends && !summing && !cursor_q.recorded;

  // What becomes of the turn.
  always_comb begin
    turn_d   = turn_q;
    cursor_d = cursor_q;
    if (sends && turn_q.served != '1) turn_d.served = turn_q.served + 1'b1;
    if (sends && summing) begin
      {cursor_d.summed, cursor_d.summed_packets} = {ends, cursor_q.summed_packets + 1'b1};
    end else if (sends) begin
      cursor_d.psn      = next_psn;
      cursor_d.number   = ends ? '0 : cursor_q.number + 1'b1;
      cursor_d.recorded = !ends;
      cursor_d.last     = last;
      cursor_d.after_key_op = is_key_op;
      if (!cursor_q.recorded) begin
        cursor_d.issued       = cursor_q.issued + 1'b1;
        cursor_d.reads_issued = cursor_q.reads_issued + read_count_t'(request.kind.is_read);
      end
      if (ends) begin
        {cursor_d.summed, cursor_d.summed_packets} = '0;
        turn_d.cursor   = turn_q.cursor + 16'(blocks);
        turn_d.position = turn_q.position + slot_block_t'(blocks);
      end
    end
  end

  wire runs_dry = sends ? ends && exhausts_q && !summing : dry && !stale_q;
  wire yields =
      may_send && (ticket_q.recalled || (turn_q.served == '1 && must_yield_q));
  wire goes_on = may_send && !runs_dry && !yields;
  wire [15:0] bytes = bytes_q + (sends ? counted_bytes(packet.payload_bytes) : '0);
  wire [7:0] packets = packets_q + 8'(sends);
  wire is_alone = ticket_q.unlimited && unrivalled_i && !found_valid && !bytes[15] && packets != '1;
  wire may_keep = HasSharing == 0 ? !found_valid :
      open_i[egress] && (is_alone || cost_of(bytes, packets) < 17'(ticket_q.allowance));
  wire keeps = commits && goes_on && !defers && may_keep;
  // Freed blocks are reported a fetch's worth at a time.
  wire frees_fetch = turn_d.cursor[$clog2(MaxWqeBlocks)] != turn_q.cursor[$clog2(MaxWqeBlocks)];

  assign report_o = '{
    kind: goes_on ? ReportProgress : yields ? ReportYield : runs_dry ? ReportDry : ReportBlocked,
    qp: turn_q.qp, cursor: turn_d.cursor, limit: turn_q.limit, served: turn_d.served
  };
  assign report_valid_o = commits && (!goes_on || frees_fetch);
  assign back_o = turn_d;
  assign back_notice_o = '{
    kind: NoticeBack, fn: fn_t'(setup_q.owner), qp: turn_q.qp, slot: turn_q.slot,
    egress: ticket_q.egress, bytes: bytes, packets: packets, again: goes_on, next_egress: egress,
    default: '0
  };
  assign back_valid_o = commits && !keeps;

  ram #(.word_t(cursor_t), .Depth(NumQps)) u_cursors (
    .clk_i, .write_i(commits), .write_address_i(turn_q.qp), .write_data_i(cursor_d),
    .read_i(starts), .read_address_i(found.qp), .read_data_o(stored_cursor)
  );

  // Reading the slot: the head of the WQE for every packet, then what is streamed.
  localparam int unsigned HeaderBytes = $bits(send_wqe_t) / 8;
  wire is_inline = transfer.source == SourceInline;
  wire row_taken = row_valid_q && (is_inline ? inline_ready_i : list_ready_i);
  wire reads_on = beats_left_q != '0 &&
      (state_q == Load || (state_q == Stream && (!row_valid_q || row_taken)));

  assign row_read_o = starts || keeps || reads_on;
  assign row_o = state_q == Idle ? '{found.slot, first_beat(found.position)} :
      '{turn_q.slot, state_q inside {Load, Stream} ? beat_q : first_beat(turn_d.position)};
  assign list_valid_o = row_valid_q && !is_inline;
  assign inline_valid_o = row_valid_q && is_inline;
  assign busy_o = state_q != Idle;

  if (HeadBeats == 1) begin : g_one_beat
    always_ff @(posedge clk_i) if (state_q == Load) head_q <= row_bytes_i;
  end else begin : g_several_beats
    logic [HeadBeats*$bits(data_t)-1:0] beats_q;
    assign head_q = head_t'(beats_q);
    always_ff @(posedge clk_i)
      if (state_q == Load) beats_q <= {row_bytes_i, beats_q[$bits(beats_q)-1:$bits(data_t)]};
  end

  always_ff @(posedge clk_i) begin
    arrived_q <= starts;
    if (starts)
      {turn_q, ticket_q, setup_q, bytes_q, packets_q} <= {found, found_ticket, found_setup, 24'b0};
    if (arrived_q) {cursor_q, view_q} <= {stored_cursor, stored_view};
    if (view_valid_i && view_qp_i == turn_q.qp) view_q <= view_i;
    if (commits) {turn_q, cursor_q, bytes_q, packets_q} <= {turn_d, cursor_d, bytes, packets};

    // The limit moves only between requests' plans, so that a report names the one that was used.
    if (growth_i.valid && growth_i.slot == turn_q.slot) growth_q <= growth_i;
    if (state_q == Idle) growth_q.valid <= 1'b0;
    if (state_q == Load && growth_q.valid)
      {turn_q.limit, turn_q.is_all} <= {growth_q.limit, growth_q.is_all};

    if (row_read_o) begin
      beat_q       <= row_o.beat + 1'b1;
      beats_left_q <= reads_on ? beats_left_q - 1'b1 : 7'(HeadBeats - 1);
    end
    if (row_taken) row_valid_q <= 1'b0;
    if (reads_on && state_q == Stream) row_valid_q <= 1'b1;

    if (fills_i.landed == fills_before_q) fenced_q <= 1'b0;
    if (state_q == Plan) begin
      fenced_q <= head_q.wqe.fence && !cursor_q.recorded && reads == '0 && available != '0;
      fills_before_q <= fills_i.made;
    end

    unique case (state_q)
      Idle: if (starts) state_q <= Load;
      Load: if (!reads_on) state_q <= Plan;
      Plan:
      if (turn_q.fresh) begin
        turn_q.fresh <= 1'b0;
        cursor_q     <= '{
          psn: view_q.unacked, number: view_q.unacked - view_q.head_psn, default: '0
        };
      end else begin
        state_q    <= Emit;
        empty_q    <= available == '0;
        partial_q  <= available < 16'(blocks);
        exhausts_q <= available == 16'(blocks);
        stale_q    <= !view_q.running || view_q.epoch != turn_q.epoch;
        closed_q   <= unacked >> PsnWindowBits != '0 || !(cursor_q.recorded || may_begin);
        barred_q   <= ticket_q.recalled || !has_room_i[ticket_q.egress];
        must_yield_q <= must_yield_i[turn_q.slot];
      end
      Emit:
      if (emits && streams) begin
        state_q <= Stream;
        beat_q <= first_beat(turn_q.position) +
            slot_beat_t'(is_inline ? (HeaderBytes + 32'(transfer.offset[8:0])) / DataBytes : 0);
        beats_left_q <= is_inline ? 7'(beats_spanned(lane_t'(HeaderBytes), transfer.bytes)) :
            7'(32'(blocks) * BlockBeats);
      end
      Stream: if (row_taken && beats_left_q == '0) state_q <= Commit;
      default: ;
    endcase
    if (commits) state_q <= keeps ? Load : Idle;

    if (rst_i) begin
      state_q     <= Idle;
      row_valid_q <= 1'b0;
    end
  end
endmodule
