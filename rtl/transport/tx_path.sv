// From a doorbell, or a reply that is owed, to a packet at the port. docs/datapath.md has the map.
module tx_path
  import profile_pkg::*, regs_pkg::*, hca_pkg::*, host_pkg::*, packet_pkg::*, mem_pkg::*,
      queue_pkg::*, transport_pkg::*;
(
  input  logic                        clk_i,
  input  logic                        rst_i,
  input  table_write_t                table_write_i,
  input  logic                        tlb_flush_i,
  output logic                        clearing_o,
  output logic                        busy_o,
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
  input  levels_t   open_levels_i,  // Those that have room for more packets.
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
  logic [4:0] busy;
  logic pushed, missed, overflowed, finished, keys_clearing, addresses_clearing, sums_clearing;

  assign clearing_o = keys_clearing || addresses_clearing || sums_clearing;
  assign busy_o = busy != '0 || clearing_o;
  always_comb begin
    events_o = '0;
    events_o[CoreCounterWqesPushed] = pushed;
    events_o[CoreCounterTxTlbMisses] = missed;
    events_o[CoreCounterRxReadOverflows] = overflowed;
    events_o[CoreCounterTxChecksums] = finished;
  end

  // Work queues.
  slot_t push_slot;
  slot_row_t row;
  data_t row_bytes;
  fetch_t fetch;
  arrival_t arrival;
  report_t reporting, report;
  turn_t granted;
  logic contended, row_read, fetch_valid, fetch_ready, arrival_valid, arrival_ready;
  logic reporting_valid, reporting_ready, report_valid, report_ready, granted_valid;

  send_queues u_send_queues (
    .clk_i, .rst_i, .table_write_i, .busy_o(busy[0]), .push_taken_o(pushed), .stopped_o,
    .contended_o(contended), .push_slot_o(push_slot), .push_open_o,
    .ring_i, .ring_valid_i, .ring_ready_o, .nudge_i, .nudge_valid_i, .nudge_ready_o,
    .arrival_i(arrival), .arrival_valid_i(arrival_valid), .arrival_ready_o(arrival_ready),
    .report_i(report), .report_valid_i(report_valid), .report_ready_o(report_ready),
    .fetch_o(fetch), .fetch_valid_o(fetch_valid), .fetch_ready_i(fetch_ready),
    .turn_o(granted), .turn_valid_o(granted_valid)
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
  turn_t send_turn, again;
  qp_t wants_reply, reply_turn;
  tx_job_t requesting, request, reply, job;
  event_t issuing;
  bytes_t passed_bytes;
  logic send_turn_valid, send_turn_ready, again_deferred, again_valid, again_ready;
  reply_list_e wants_reply_list;
  logic wants_reply_valid, reply_turn_valid, reply_turn_ready;
  logic requesting_valid, requesting_ready, request_valid, request_ready, reply_valid, reply_ready;
  logic issuing_valid, issuing_ready, job_valid, header_ready, transferring_ready, plan_ready;
  logic list_valid, list_ready, inlining_valid, inlining_ready;

  requester u_requester (
    .clk_i, .rst_i, .table_write_i, .busy_o(busy[2]),
    .view_qp_i, .view_i, .view_valid_i, .fills_i, .records_low_i, .slots_contended_i(contended),
    .hold_i(hold_requester_i), .open_levels_i,
    .turn_i(send_turn), .turn_valid_i(send_turn_valid), .turn_ready_o(send_turn_ready),
    .again_o(again), .again_deferred_o(again_deferred),
    .again_valid_o(again_valid), .again_ready_i(again_ready),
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
    .clk_i, .rst_i, .table_write_i, .busy_o(busy[3]), .overflow_o(overflowed), .open_levels_i,
    .post_i(reply_i), .post_valid_i(reply_valid_i), .post_ready_o(reply_ready_o),
    .wants_turn_o(wants_reply), .wants_turn_list_o(wants_reply_list),
    .wants_turn_valid_o(wants_reply_valid),
    .turn_i(reply_turn), .turn_valid_i(reply_turn_valid), .turn_ready_o(reply_turn_ready),
    .job_o(reply), .job_valid_o(reply_valid), .job_ready_i(reply_ready)
  );

  levels_t was_open_q;
  logic news_q;
  always_ff @(posedge clk_i) begin
    was_open_q <= open_levels_i;
    news_q <= open_levels_i != was_open_q || contended || table_write_i.valid || view_valid_i ||
        nudge_valid_i || reply_valid_i || barrier_valid_i;
  end

  tx_scheduler u_scheduler (
    .clk_i, .rst_i, .news_i(news_q), .granted_i(granted), .granted_valid_i(granted_valid),
    .again_i(again), .again_deferred_i(again_deferred),
    .again_valid_i(again_valid), .again_ready_o(again_ready),
    .send_turn_o(send_turn), .send_turn_valid_o(send_turn_valid),
    .send_turn_ready_i(send_turn_ready),
    .wants_reply_i(wants_reply), .wants_reply_list_i(wants_reply_list),
    .wants_reply_valid_i(wants_reply_valid),
    .reply_turn_o(reply_turn), .reply_turn_valid_o(reply_turn_valid),
    .reply_turn_ready_i(reply_turn_ready),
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
    .passed_bytes_o(passed_bytes),
    .event_o(sent_o), .event_valid_o(sent_valid_o), .event_ready_i(sent_ready_i)
  );
endmodule
