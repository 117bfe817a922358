// From a doorbell, or a reply that is owed, to a packet at the port. docs/datapath.md has the map.
module tx_path
  import profile_pkg::*, regs_pkg::*, hca_pkg::*, host_pkg::*, packet_pkg::*, mem_pkg::*,
      queue_pkg::*, transport_pkg::*;
(
  input  logic                        clk_i,
  input  logic                        rst_i,
  input  tick_t                       now_i,
  input  table_write_t                table_write_i,
  input  logic                        tlb_flush_i,
  output logic                        clearing_o,
  output logic                        busy_o,
  output wake_t                       wake_o,
  output logic [CoreCounterCount-1:0] events_o,

  // From the doorbells.
  input  ring_t      ring_i,
  input  logic       ring_valid_i,
  output logic       ring_ready_o,
  output logic       push_open_o,
  input  slot_beat_t push_beat_i,
  input  data_t      push_bytes_i,
  input  logic       push_valid_i,

  // From and to the receive side.
  input  qp_t        view_qp_i,
  input  send_view_t view_i,
  input  logic       view_valid_i,
  input  fills_t     fills_i,
  input  logic       records_low_i,
  input  logic       hold_requester_i,
  input  nudge_t     nudge_i,
  input  logic       nudge_valid_i,
  output logic       nudge_ready_o,
  input  rx_job_t    reply_i,
  input  logic       reply_valid_i,
  output logic       reply_ready_o,
  output event_t     issued_o,
  output logic       issued_valid_o,
  input  logic       issued_ready_i,
  output event_t     sent_o,
  output logic       sent_valid_o,
  input  logic       sent_ready_i,
  input  logic       barrier_valid_i,
  output logic       barrier_ready_o,
  output logic       stopped_o,

  // To the port.
  input  egresses_t egresses_i,
  output packet_t   packet_o,
  output logic      packet_valid_o,
  input  logic      packet_ready_i,
  output fragment_t fragment_o,
  output data_t     fragment_bytes_o,
  output logic      fragment_valid_o,
  input  logic      fragment_ready_i,

  // Reads of WQEs, page tables and payload.
  output dma_read_t [2:0] reads_o,
  output logic      [2:0] reads_valid_o,
  input  logic      [2:0] reads_ready_i,
  input  dma_data_t       data_i,
  input  data_t           data_bytes_i,
  input  logic            data_valid_i
);
  logic [5:0] busy;
  logic pushed, missed, overflowed, finished, notified;
  logic keys_clearing, addresses_clearing, sums_clearing, scheduler_clearing;

  assign clearing_o = keys_clearing || addresses_clearing || sums_clearing || scheduler_clearing;
  assign busy_o = busy != '0 || clearing_o;
  always_comb begin
    events_o = '0;
    events_o[CoreCounterWqesPushed] = pushed;
    events_o[CoreCounterTxTlbMisses] = missed;
    events_o[CoreCounterRxReadOverflows] = overflowed;
    events_o[CoreCounterTxChecksums] = finished;
    events_o[CoreCounterTxCnps] = notified;
  end

  // Work queues.
  slot_t push_slot;
  slot_row_t row;
  data_t row_bytes;
  fetch_t fetch;
  arrival_t arrival;
  report_t reporting, report;
  turn_t granted;
  growth_t growth;
  notice_t granted_notice;
  slot_set_t must_yield;
  logic recall_valid, row_read, fetch_valid, fetch_ready, arrival_valid, arrival_ready;
  logic reporting_valid, reporting_ready, report_valid, report_ready, granted_valid;

  send_queues u_send_queues (
    .clk_i, .rst_i, .table_write_i, .busy_o(busy[0]), .push_taken_o(pushed), .stopped_o,
    .must_yield_o(must_yield), .egress_of_level_i(egresses_i.of_level),
    .push_slot_o(push_slot), .push_open_o,
    .ring_i, .ring_valid_i, .ring_ready_o, .nudge_i, .nudge_valid_i, .nudge_ready_o,
    .arrival_i(arrival), .arrival_valid_i(arrival_valid), .arrival_ready_o(arrival_ready),
    .report_i(report), .report_valid_i(report_valid), .report_ready_o(report_ready),
    .fetch_o(fetch), .fetch_valid_o(fetch_valid), .fetch_ready_i(fetch_ready),
    .turn_o(granted), .turn_valid_o(granted_valid), .growth_o(growth),
    .notice_o(granted_notice), .recall_valid_o(recall_valid)
  );

  wqe_slots u_slots (
    .clk_i, .rst_i, .busy_o(busy[1]),
    .fetch_i(fetch), .fetch_valid_i(fetch_valid), .fetch_ready_o(fetch_ready),
    .arrival_o(arrival), .arrival_valid_o(arrival_valid), .arrival_ready_i(arrival_ready),
    .push_row_i({push_slot, push_beat_i}), .push_bytes_i, .push_valid_i,
    .row_read_i(row_read), .row_i(row), .row_bytes_o(row_bytes),
    .read_o(reads_o[0]), .read_valid_o(reads_valid_o[0]), .read_ready_i(reads_ready_i[0]),
    .data_i, .data_bytes_i, .data_valid_i
  );

  // Making and choosing packets.
  turn_t send_turn, back;
  ticket_t ticket;
  notice_t back_notice, reply_notice;
  reply_turn_t reply_turn;
  egress_set_t open, has_room, wants_ack;
  load_t reply_claim, passed;
  tx_job_t requesting, request, reply, job;
  event_t issuing;
  bytes_t passed_bytes;
  logic send_turn_valid, send_turn_ready, back_valid, back_ready, unrivalled;
  logic reply_notice_valid, reply_notice_ready, reply_turn_valid, reply_turn_ready;
  logic requesting_valid, requesting_ready, request_valid, request_ready, reply_valid, reply_ready;
  logic issuing_valid, issuing_ready, job_valid, header_ready, transferring_ready, plan_ready;
  logic list_valid, list_ready, inlining_valid, inlining_ready;

  requester u_requester (
    .clk_i, .rst_i, .table_write_i, .busy_o(busy[2]),
    .view_qp_i, .view_i, .view_valid_i, .fills_i, .records_low_i, .must_yield_i(must_yield),
    .hold_i(hold_requester_i), .egress_of_level_i(egresses_i.of_level),
    .open_i(open), .has_room_i(has_room), .unrivalled_i(unrivalled),
    .turn_i(send_turn), .ticket_i(ticket), .growth_i(growth),
    .turn_valid_i(send_turn_valid), .turn_ready_o(send_turn_ready),
    .back_o(back), .back_notice_o(back_notice), .back_valid_o(back_valid),
    .back_ready_i(back_ready),
    .row_read_o(row_read), .row_o(row), .row_bytes_i(row_bytes),
    .list_valid_o(list_valid), .list_ready_i(list_ready),
    .inline_valid_o(inlining_valid), .inline_ready_i(inlining_ready),
    .job_o(requesting), .job_valid_o(requesting_valid), .job_ready_i(requesting_ready),
    .issued_o(issuing), .issued_valid_o(issuing_valid), .issued_ready_i(issuing_ready),
    .report_o(reporting), .report_valid_o(reporting_valid), .report_ready_i(reporting_ready)
  );

  stream_cut #(.item_t(tx_job_t)) u_requests (
    .clk_i, .rst_i, .in_i(requesting), .in_valid_i(requesting_valid), .in_ready_o(requesting_ready),
    .out_o(request), .out_valid_o(request_valid), .out_ready_i(request_ready)
  );

  stream_cut #(.item_t(event_t)) u_issued (
    .clk_i, .rst_i, .in_i(issuing), .in_valid_i(issuing_valid), .in_ready_o(issuing_ready),
    .out_o(issued_o), .out_valid_o(issued_valid_o), .out_ready_i(issued_ready_i)
  );

  stream_cut #(.item_t(report_t)) u_reports (
    .clk_i, .rst_i, .in_i(reporting), .in_valid_i(reporting_valid), .in_ready_o(reporting_ready),
    .out_o(report), .out_valid_o(report_valid), .out_ready_i(report_ready)
  );

  replier u_replier (
    .clk_i, .rst_i, .table_write_i, .busy_o(busy[3]), .overflow_o(overflowed), .cnp_o(notified),
    .now_i, .egress_of_level_i(egresses_i.of_level), .has_room_i(has_room),
    .post_i(reply_i), .post_valid_i(reply_valid_i), .post_ready_o(reply_ready_o),
    .wants_ack_o(wants_ack), .notice_o(reply_notice),
    .notice_valid_o(reply_notice_valid), .notice_ready_i(reply_notice_ready), .claim_o(reply_claim),
    .turn_i(reply_turn), .turn_valid_i(reply_turn_valid), .turn_ready_o(reply_turn_ready),
    .job_o(reply), .job_valid_o(reply_valid), .job_ready_i(reply_ready)
  );

  if (HasSharing != 0) begin : g_fair
    logic shared;

    fair_scheduler u_scheduler (
      .clk_i, .rst_i, .now_i, .table_write_i,
      .clearing_o(scheduler_clearing), .busy_o(busy[5]), .wake_o,
      .open_i(open), .has_room_i(has_room), .must_yield_i(must_yield),
      .unrivalled_o(unrivalled), .shared_o(shared),
      .misser_i(reads_o[1].fn), .misses_i(reads_valid_o[1] && reads_ready_i[1]),
      .granted_i(granted), .granted_notice_i(granted_notice),
      .granted_valid_i(granted_valid), .recall_valid_i(recall_valid),
      .back_i(back), .back_notice_i(back_notice),
      .back_valid_i(back_valid), .back_ready_o(back_ready),
      .send_turn_o(send_turn), .send_ticket_o(ticket),
      .send_turn_valid_o(send_turn_valid), .send_turn_ready_i(send_turn_ready),
      .reply_notice_i(reply_notice), .reply_notice_valid_i(reply_notice_valid),
      .reply_notice_ready_o(reply_notice_ready), .wants_ack_i(wants_ack),
      .reply_turn_o(reply_turn), .reply_turn_valid_o(reply_turn_valid),
      .reply_turn_ready_i(reply_turn_ready)
    );

    egress_windows u_windows (
      .clk_i, .rst_i, .backlogs_i(egresses_i.backlogs), .shared_i(shared),
      .claims_i({reply_claim, requesting_valid ? requesting.note.load : load_t'(0)}),
      .passed_i(passed), .open_o(open), .has_room_o(has_room)
    );
  end else begin : g_plain
    plain_scheduler u_scheduler (
      .clk_i, .rst_i, .granted_i(granted), .granted_valid_i(granted_valid),
      .again_i(back), .again_valid_i(back_valid && back_notice.again), .again_ready_o(back_ready),
      .send_turn_o(send_turn), .send_turn_valid_o(send_turn_valid),
      .send_turn_ready_i(send_turn_ready),
      .replying_i(reply_notice.qp), .wants_ack_i(wants_ack[0]),
      .wants_read_i(reply_notice_valid && reply_notice.again),
      .reply_turn_o(reply_turn), .reply_turn_valid_o(reply_turn_valid),
      .reply_turn_ready_i(reply_turn_ready)
    );
    wire unused_sharing = ^{
      egresses_i, granted_notice, recall_valid, back_notice, reply_notice, reply_claim, passed
    };
    assign {open, has_room, reply_notice_ready} = '1;
    assign {ticket, unrivalled, scheduler_clearing, busy[5], wake_o} = '0;
  end

  tx_admission u_admission (
    .clk_i, .rst_i,
    .request_i(request), .request_valid_i(request_valid), .request_ready_o(request_ready),
    .reply_i(reply), .reply_valid_i(reply_valid), .reply_ready_o(reply_ready),
    .barrier_valid_i, .barrier_ready_o,
    .job_o(job), .job_valid_o(job_valid),
    .job_ready_i(header_ready && transferring_ready && plan_ready), .passed_bytes_i(passed_bytes)
  );

  // Fetching their payload.
  transfer_t transfer;
  piece_t piece;
  data_t inline_bytes, fetched_bytes;
  fragment_t fetched, fragment;
  fault_e fetched_fault, fragment_fault;
  logic transfer_valid, transfer_ready, piece_valid, piece_ready, inline_valid, inline_ready;
  logic fetched_valid, fetched_ready, fragment_valid, fragment_ready, cancel;

  assign fragment_o = '{
    fragment.lane, fragment.bytes, fragment.last, fragment.cancel || (fragment.last && cancel)
  };

  stream_cut #(.item_t(transfer_t)) u_transfers (
    .clk_i, .rst_i, .in_i(job.transfer), .in_valid_i(job_valid), .in_ready_o(transferring_ready),
    .out_o(transfer), .out_valid_o(transfer_valid), .out_ready_i(transfer_ready)
  );

  translator #(.Channel(ChannelTxTable)) u_translator (
    .clk_i, .rst_i, .table_write_i, .flush_i(tlb_flush_i), .clearing_o(keys_clearing),
    .miss_o(missed),
    .transfer_i(transfer), .transfer_valid_i(transfer_valid), .transfer_ready_o(transfer_ready),
    .wqe_i(row_bytes), .wqe_error_i(1'b0), .wqe_valid_i(list_valid), .wqe_ready_o(list_ready),
    .piece_o(piece), .piece_valid_o(piece_valid), .piece_ready_i(piece_ready),
    .read_o(reads_o[1]), .read_valid_o(reads_valid_o[1]), .read_ready_i(reads_ready_i[1]),
    .data_i, .data_bytes_i, .data_valid_i
  );

  fifo #(.item_t(data_t), .Depth(16)) u_inline (
    .clk_i, .rst_i, .in_i(row_bytes), .in_valid_i(inlining_valid), .in_ready_o(inlining_ready),
    .out_o(inline_bytes), .out_valid_o(inline_valid), .out_ready_i(inline_ready)
  );

  payload_reader u_reader (
    .clk_i, .rst_i, .piece_i(piece), .piece_valid_i(piece_valid), .piece_ready_o(piece_ready),
    .inline_i(inline_bytes), .inline_valid_i(inline_valid), .inline_ready_o(inline_ready),
    .fragment_o(fetched), .fragment_bytes_o(fetched_bytes), .fragment_fault_o(fetched_fault),
    .fragment_valid_o(fetched_valid), .fragment_ready_i(fetched_ready),
    .read_o(reads_o[2]), .read_valid_o(reads_valid_o[2]), .read_ready_i(reads_ready_i[2]),
    .data_i, .data_bytes_i, .data_valid_i
  );

  if (HasChecksums != 0) begin : g_checksums
    tx_checksum u_checksum (
      .clk_i, .rst_i, .clearing_o(sums_clearing), .finished_o(finished),
      .plan_i(job.checksum), .qp_i(job.packet.qp), .offset_i(job.transfer.offset[15:0]),
      .plan_valid_i(job_valid), .plan_ready_o(plan_ready),
      .in_i(fetched), .in_bytes_i(fetched_bytes), .in_fault_i(fetched_fault),
      .in_valid_i(fetched_valid), .in_ready_o(fetched_ready),
      .out_o(fragment), .out_bytes_o(fragment_bytes_o), .out_fault_o(fragment_fault),
      .out_valid_o(fragment_valid), .out_ready_i(fragment_ready)
    );
  end else begin : g_no_checksums
    wire unused_plan = ^job.checksum;
    assign {fragment, fragment_bytes_o, fragment_fault} = {fetched, fetched_bytes, fetched_fault};
    assign {fragment_valid, fetched_ready} = {fetched_valid, fragment_ready};
    assign {plan_ready, sums_clearing, finished} = 3'b100;
  end

  tx_handover u_handover (
    .clk_i, .rst_i, .table_write_i, .clearing_o(addresses_clearing), .busy_o(busy[4]),
    .packet_i(job.packet), .note_i(job.note),
    .is_datagram_i(job.is_datagram), .pd_i(job.transfer.pd),
    .packet_valid_i(job_valid), .packet_ready_o(header_ready),
    .view_qp_i, .view_running_i(view_i.running), .view_valid_i, .cancel_o(cancel),
    .fragment_last_i(fragment.last), .fragment_fault_i(fragment_fault),
    .fragment_valid_i(fragment_valid), .fragment_ready_o(fragment_ready),
    .packet_o, .packet_valid_o, .packet_ready_i, .fragment_valid_o, .fragment_ready_i,
    .passed_bytes_o(passed_bytes), .passed_o(passed),
    .event_o(sent_o), .event_valid_o(sent_valid_o), .event_ready_i(sent_ready_i)
  );
endmodule
