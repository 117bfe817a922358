// From an event to bytes in host memory, a completion and a reply that is owed.
// docs/datapath.md has the map.
module rx_path
  import profile_pkg::*, regs_pkg::*, hca_pkg::*, host_pkg::*, packet_pkg::*, mem_pkg::*,
      queue_pkg::*, transport_pkg::*;
(
  input  logic                        clk_i,
  input  logic                        rst_i,
  input  tick_t                       now_i,
  input  table_write_t                table_write_i,
  input  logic                        tlb_flush_i,
  output table_write_t                table_write_o,  // These two add what fast keys need.
  output logic                        tlb_flush_o,
  output logic                        clearing_o,
  output logic                        busy_o,
  output wake_t                       wake_o,
  output logic [CoreCounterCount-1:0] events_o,
  input  control_t                    control_i,
  input  logic                        control_valid_i,
  output logic                        control_ready_o,
  output qp_status_t                  status_o,

  // From the doorbells, for send, receive and shared queues.
  input  ring_t ring_i,
  input  logic  ring_valid_i,
  output logic  ring_ready_o,

  // From the port.
  input  rx_packet_t   packet_i,
  input  logic         packet_valid_i,
  output logic         packet_ready_o,
  output logic         row_read_o,
  output rx_row_t      row_o,
  input  data_t        row_bytes_i,
  output rx_position_t release_o,
  output logic         release_valid_o,

  // From and to the transmit side.
  input  event_t     issued_i,
  input  logic       issued_valid_i,
  output logic       issued_ready_o,
  input  event_t     sent_i,
  input  logic       sent_valid_i,
  output logic       sent_ready_o,
  output qp_t        view_qp_o,
  output send_view_t view_o,
  output logic       view_valid_o,
  output fills_t     fills_o,
  output logic       records_low_o,
  output logic       hold_requester_o,
  output nudge_t     nudge_o,
  output logic       nudge_valid_o,
  input  logic       nudge_ready_i,
  output rx_job_t    reply_o,
  output logic       reply_valid_o,
  input  logic       reply_ready_i,

  // To the completion queues.
  output completion_t completion_o,
  output cq_t         completion_cq_o,
  output logic        completion_is_barrier_o,
  output logic        completion_valid_o,
  input  logic        completion_ready_i,

  // Reads of WQEs, page tables and atomics' words, and writes of payload.
  output dma_read_t [2:0] reads_o,
  output logic      [2:0] reads_valid_o,
  input  logic      [2:0] reads_ready_i,
  input  dma_data_t       data_i,
  input  data_t           data_bytes_i,
  input  logic            data_valid_i,
  output dma_write_t      write_o,
  output data_t           write_bytes_o,
  output logic            write_valid_o,
  input  logic            write_ready_i,
  input  logic            written_i
);
  logic [5:0] busy;
  logic [CoreCounterCount-1:0] engine_events;
  logic missed, refused, overposted, change_valid, change_ready, keys_clearing, editor_clearing;

  assign clearing_o = keys_clearing || editor_clearing;
  assign busy_o = busy != '0 || clearing_o;
  always_comb begin
    events_o = engine_events;
    events_o[CoreCounterRxTlbMisses] = missed;
    events_o[CoreCounterRxRefused] = refused;
    events_o[CoreCounterSrqOverflows] = overposted;
    events_o[CoreCounterQpErrors] = change_valid && change_ready && reply_o.fails;
  end

  // Events and the state that they change.
  typedef struct packed {
    qp_t   qp;
    tick_t tick;
  } setting_t;

  rx_packet_t packet;
  posed_event_t posed;
  rx_work_t work;
  nudge_t nudging;
  setting_t setting;
  tick_t alarm_tick;
  send_view_t view;
  qp_t qp, flush, alarm;
  logic posed_valid, posed_ready, flush_valid, flush_ready, alarm_valid, alarm_ready;
  srq_request_t srq_request;
  srq_answer_t srq_answer;
  key_request_t key_request;
  key_answer_t key_answer;
  logic producer_valid, producer_ready, rung_valid, rung_ready, shared_valid, shared_ready, done;
  logic nudging_valid, nudging_ready, sets_alarm, settings_ready, setting_valid, setting_ready;
  logic packet_valid, packet_ready, publishes, jobs_ready, transfers_ready;

  stream_cut #(.item_t(rx_packet_t)) u_packets (
    .clk_i, .rst_i, .in_i(packet_i), .in_valid_i(packet_valid_i), .in_ready_o(packet_ready_o),
    .out_o(packet), .out_valid_o(packet_valid), .out_ready_i(packet_ready)
  );

  wire is_shared = NumSrqs != 0 && rings_srq(ring_i.kind);

  stream_fork #(.Ways(3)) u_rings (
    .clk_i, .rst_i, .wanted_i({is_shared, {2{!is_shared}}}),
    .in_valid_i(ring_valid_i), .in_ready_o(ring_ready_o),
    .out_valid_o({shared_valid, producer_valid, rung_valid}),
    .out_ready_i({shared_ready, producer_ready, rung_ready})
  );

  flush_list u_flush_list (
    .clk_i, .rst_i, .busy_o(busy[0]),
    .change_i(reply_o.qp), .change_failed_i(reply_o.fails),
    .change_valid_i(change_valid), .change_ready_o(change_ready),
    .rung_i(qp_t'(ring_i.queue_index)), .rung_valid_i(rung_valid), .rung_ready_o(rung_ready),
    .flush_o(flush), .flush_valid_o(flush_valid), .flush_ready_i(flush_ready)
  );

  qp_events u_events (
    .clk_i, .rst_i, .table_write_i,
    .ring_i, .ring_valid_i(producer_valid), .ring_ready_o(producer_ready),
    .control_i, .control_valid_i, .control_ready_o,
    .flush_i(flush), .flush_valid_i(flush_valid), .flush_ready_o(flush_ready),
    .alarm_i(alarm), .alarm_valid_i(alarm_valid), .alarm_ready_o(alarm_ready),
    .issued_i, .issued_valid_i, .issued_ready_o, .sent_i, .sent_valid_i, .sent_ready_o,
    .packet_i(packet), .packet_valid_i(packet_valid), .packet_ready_o(packet_ready),
    .hold_requester_o, .posed_o(posed), .posed_valid_o(posed_valid), .posed_ready_i(posed_ready)
  );

  qp_engine u_engine (
    .clk_i, .rst_i, .now_i, .busy_o(busy[1]), .events_o(engine_events), .records_low_o, .status_o,
    .posed_i(posed), .posed_valid_i(posed_valid), .posed_ready_o(posed_ready),
    .outputs_ready_i(jobs_ready && transfers_ready && nudging_ready && settings_ready),
    .qp_o(qp), .work_o(work), .view_o(view), .view_valid_o(publishes),
    .nudge_o(nudging), .nudge_valid_o(nudging_valid),
    .alarm_o(alarm_tick), .alarm_valid_o(sets_alarm),
    .srq_request_o(srq_request), .srq_answer_i(srq_answer),
    .key_request_o(key_request), .key_answer_i(key_answer), .done_o(done)
  );

  if (NumSrqs != 0) begin : g_srqs
    shared_queues u_shared_queues (
      .clk_i, .rst_i, .table_write_i, .busy_o(busy[4]), .overflow_o(overposted),
      .ring_i, .ring_valid_i(shared_valid), .ring_ready_o(shared_ready),
      .request_i(srq_request), .answer_o(srq_answer), .finish_i(done)
    );
  end else begin : g_no_srqs
    wire unused_requests = ^{srq_request, shared_valid, done, SrqEntries};
    assign {busy[4], overposted, shared_ready, srq_answer} = '0;
  end

  // A view is stored before the nudge that goes with it can lead to a turn.
  always_ff @(posedge clk_i) begin
    if (publishes) {view_qp_o, view_o} <= {qp, view};
    view_valid_o <= publishes && !rst_i;
  end

  stream_cut #(.item_t(nudge_t)) u_nudges (
    .clk_i, .rst_i, .in_i(nudging), .in_valid_i(nudging_valid), .in_ready_o(nudging_ready),
    .out_o(nudge_o), .out_valid_o(nudge_valid_o), .out_ready_i(nudge_ready_i)
  );

  stream_cut #(.item_t(setting_t)) u_settings (
    .clk_i, .rst_i, .in_i({qp, alarm_tick}),
    .in_valid_i(sets_alarm), .in_ready_o(settings_ready),
    .out_o(setting), .out_valid_o(setting_valid), .out_ready_i(setting_ready)
  );

  alarms #(.Depth(NumQps)) u_alarms (
    .clk_i, .rst_i, .now_i, .busy_o(busy[2]), .wake_o,
    .set_index_i(setting.qp), .set_tick_i(setting.tick),
    .set_valid_i(setting_valid), .set_ready_o(setting_ready),
    .ring_o(alarm), .ring_valid_o(alarm_valid), .ring_ready_i(alarm_ready)
  );

  // Jobs wait in order while their transfers are translated.
  typedef struct packed {
    transfer_t   transfer;
    ring_place_t place;
  } placed_transfer_t;

  rx_job_t job, committed, retiring;
  piece_role_t piece_role;
  payload_sum_t sum;
  placed_transfer_t placed;
  transfer_t transfer;
  data_t wqe;
  piece_t piece;
  rx_position_t piece_position;
  logic job_valid, job_ready, placed_valid, placed_ready, transfer_valid, transfer_ready;
  logic wqe_error, wqe_valid, wqe_ready, piece_valid, piece_ready, copy_valid, copy_ready;
  logic [63:0] value;
  logic is_value, committed_valid, committed_ready, retiring_valid, retiring_ready;

  always_ff @(posedge clk_i) begin
    if (work.valid && work.job.has_transfer && !work.job.is_request)
      fills_o.made <= fills_o.made + 1'b1;
    if (committed_valid && committed_ready && committed.has_transfer && !committed.is_request)
      fills_o.landed <= fills_o.landed + 1'b1;
    if (rst_i) fills_o <= '0;
  end

  if (HasFastKeys != 0) begin : g_fast_keys
    job_count_t jobs_q;  // That rx_commit has yet to let go.
    logic generations_wrap, has_failed;

    always_ff @(posedge clk_i) begin
      if (work.valid != (committed_valid && committed_ready))
        jobs_q <= work.valid ? jobs_q + 1'b1 : jobs_q - 1'b1;
      if (rst_i) jobs_q <= '0;
    end

    // The engine hears of a failure in rx_commit too late to spare a key.
    ram #(.word_t(logic), .Depth(NumQps)) u_failures (
      .clk_i, .write_i(committed_valid), .write_address_i(committed.qp),
      .write_data_i(committed.has_failed),
      .read_i(jobs_q == '0), .read_address_i(qp), .read_data_o(has_failed)
    );

    key_editor u_key_editor (
      .clk_i, .rst_i, .table_write_i, .table_write_o, .clearing_o(editor_clearing),
      .tlb_flush_o(generations_wrap),
      .request_i(key_request), .drained_i(jobs_q == '0), .qp_failed_i(has_failed),
      .answer_o(key_answer), .finish_i(done)
    );
    assign tlb_flush_o = tlb_flush_i || generations_wrap;
  end else begin : g_no_fast_keys
    wire unused_request = ^key_request;
    assign {table_write_o, tlb_flush_o} = {table_write_i, tlb_flush_i};
    assign {editor_clearing, key_answer} = '0;
  end

  fifo #(.item_t(rx_job_t), .Depth(PipelinePackets)) u_jobs (
    .clk_i, .rst_i, .in_i(work.job), .in_valid_i(work.valid), .in_ready_o(jobs_ready),
    .out_o(job), .out_valid_o(job_valid), .out_ready_i(job_ready)
  );

  stream_cut #(.item_t(placed_transfer_t)) u_transfers (
    .clk_i, .rst_i,
    .in_i({work.transfer, work.place}), .in_valid_i(work.valid && work.job.has_transfer),
    .in_ready_o(transfers_ready),
    .out_o(placed), .out_valid_o(placed_valid), .out_ready_i(placed_ready)
  );

  list_fetch u_list_fetch (
    .clk_i, .rst_i, .transfer_i(placed.transfer), .place_i(placed.place),
    .transfer_valid_i(placed_valid), .transfer_ready_o(placed_ready),
    .transfer_o(transfer), .transfer_valid_o(transfer_valid), .transfer_ready_i(transfer_ready),
    .wqe_o(wqe), .wqe_error_o(wqe_error), .wqe_valid_o(wqe_valid), .wqe_ready_i(wqe_ready),
    .read_o(reads_o[0]), .read_valid_o(reads_valid_o[0]), .read_ready_i(reads_ready_i[0]),
    .data_i, .data_bytes_i, .data_valid_i
  );

  translator #(.Channel(ChannelRxTable)) u_translator (
    .clk_i, .rst_i, .table_write_i(table_write_o), .flush_i(tlb_flush_o),
    .clearing_o(keys_clearing), .miss_o(missed),
    .transfer_i(transfer), .transfer_valid_i(transfer_valid), .transfer_ready_o(transfer_ready),
    .wqe_i(wqe), .wqe_error_i(wqe_error), .wqe_valid_i(wqe_valid), .wqe_ready_o(wqe_ready),
    .piece_o(piece), .piece_valid_o(piece_valid), .piece_ready_i(piece_ready),
    .read_o(reads_o[1]), .read_valid_o(reads_valid_o[1]), .read_ready_i(reads_ready_i[1]),
    .data_i, .data_bytes_i, .data_valid_i
  );

  rx_commit u_commit (
    .clk_i, .rst_i, .busy_o(busy[3]), .refused_o(refused),
    .job_i(job), .job_valid_i(job_valid), .job_ready_o(job_ready),
    .piece_i(piece), .piece_valid_i(piece_valid), .piece_ready_o(piece_ready),
    .write_position_o(piece_position), .write_is_value_o(is_value), .write_value_o(value),
    .write_role_o(piece_role), .write_valid_o(copy_valid), .write_ready_i(copy_ready), .written_i,
    .job_o(committed), .job_valid_o(committed_valid), .job_ready_i(committed_ready),
    .read_o(reads_o[2]), .read_valid_o(reads_valid_o[2]), .read_ready_i(reads_ready_i[2]),
    .data_i, .data_bytes_i, .data_valid_i
  );

  payload_writer u_writer (
    .clk_i, .rst_i, .piece_i(piece), .position_i(piece_position),
    .is_value_i(is_value), .value_i(value), .piece_valid_i(copy_valid), .piece_ready_o(copy_ready),
    .row_read_o, .row_o, .row_bytes_i, .write_o, .write_bytes_o, .write_valid_o, .write_ready_i
  );

  if (HasChecksums != 0) begin : g_checksums
    rx_checksum u_checksum (
      .clk_i, .rst_i, .busy_o(busy[5]),
      .piece_i(piece_role), .piece_taken_i(copy_valid && copy_ready),
      .write_i(write_o), .write_bytes_i(write_bytes_o),
      .write_taken_i(write_valid_o && write_ready_i),
      .job_i(committed), .job_valid_i(committed_valid), .job_ready_o(committed_ready),
      .job_o(retiring), .sum_o(sum), .job_valid_o(retiring_valid), .job_ready_i(retiring_ready)
    );
  end else begin : g_no_checksums
    wire unused_role = ^piece_role;
    assign {retiring, retiring_valid} = {committed, committed_valid};
    assign committed_ready = retiring_ready;
    assign {sum, busy[5]} = '0;
  end

  rx_retire u_retire (
    .clk_i, .rst_i, .table_write_i,
    .job_i(retiring), .sum_i(sum), .job_valid_i(retiring_valid), .job_ready_o(retiring_ready),
    .release_o, .release_valid_o, .job_o(reply_o),
    .completion_o, .completion_cq_o, .completion_valid_o, .completion_ready_i,
    .reply_valid_o, .reply_ready_i, .change_valid_o(change_valid), .change_ready_i(change_ready)
  );
  assign completion_is_barrier_o = reply_o.is_barrier;
endmodule
