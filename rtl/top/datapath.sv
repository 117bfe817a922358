// Everything between the host port and the network port. docs/datapath.md has the map.
module datapath
  import regs_pkg::*, hca_pkg::*, host_pkg::*, packet_pkg::*, queue_pkg::*, transport_pkg::*;
(
  input  logic                        clk_i,
  input  logic                        rst_i,
  input  tick_t                       now_i,
  output logic                        busy_o,
  output wake_t                       wake_o,
  output logic [CoreCounterCount-1:0] events_o,

  // Firmware.
  output logic         clearing_o,
  input  table_write_t table_write_i,
  input  control_t     control_i,
  input  logic         control_valid_i,
  output logic         control_ready_o,
  output logic [31:0]  control_result_o,
  input  dma_read_t    fw_read_i,
  input  logic         fw_read_valid_i,
  output logic         fw_read_ready_o,
  input  dma_write_t   fw_write_i,
  input  data_t        fw_write_bytes_i,
  input  logic         fw_write_valid_i,
  output logic         fw_write_ready_o,

  // Host port.
  output dma_read_t       dma_read_o,
  output logic            dma_read_valid_o,
  input  logic            dma_read_ready_i,
  input  dma_data_t       dma_data_i,
  input  data_t           dma_data_bytes_i,
  input  logic            dma_data_valid_i,
  output dma_write_t      dma_write_o,
  output data_t           dma_write_bytes_o,
  output logic            dma_write_valid_o,
  input  logic            dma_write_ready_i,
  input  writer_e         dma_written_i,
  input  logic            dma_written_valid_i,
  output interrupt_t      interrupt_o,
  output logic            interrupt_valid_o,
  input  logic            interrupt_ready_i,
  input  doorbell_write_t doorbell_i,
  input  data_t           doorbell_bytes_i,
  input  logic            doorbell_valid_i,
  output logic            doorbell_ready_o,

  // Network port.
  input  egresses_t    tx_egresses_i,
  output packet_t      tx_packet_o,
  output logic         tx_packet_valid_o,
  input  logic         tx_packet_ready_i,
  output fragment_t    tx_fragment_o,
  output data_t        tx_fragment_bytes_o,
  output logic         tx_fragment_valid_o,
  input  logic         tx_fragment_ready_i,
  input  rx_packet_t   rx_packet_i,
  input  logic         rx_packet_valid_i,
  output logic         rx_packet_ready_o,
  output logic         rx_read_o,
  output rx_row_t      rx_read_row_o,
  input  data_t        rx_read_bytes_i,
  output rx_position_t rx_release_o,
  output logic         rx_release_valid_o
);
  logic [CoreCounterCount-1:0] tx_events, rx_events;
  logic [3:0] busy;
  logic doorbells_clearing, tx_clearing, rx_clearing, bad_doorbell, placed, overrun;
  wake_t tx_wake, qp_wake, cq_wake;

  assign wake_o = earlier(tx_wake, earlier(qp_wake, cq_wake));
  assign clearing_o = doorbells_clearing || tx_clearing || rx_clearing;
  assign busy_o = busy != '0 || clearing_o || control_valid_i;

  always_ff @(posedge clk_i) begin
    events_o <= tx_events | rx_events;
    events_o[CoreCounterBadDoorbells] <= bad_doorbell;
    events_o[CoreCounterCompletions] <= placed;
    events_o[CoreCounterCqOverruns] <= overrun;
    if (rst_i) events_o <= '0;
  end

  logic qp_control_valid, qp_control_ready, cq_control_valid, cq_control_ready;
  logic drain_valid, drain_ready, tlb_flush, stopped, barrier;
  qp_status_t qp_status;
  cq_status_t cq_status;

  assign control_result_o = control_i.op == ControlOpCqQuery ? cq_status : qp_status;

  control_sequencer u_control (
    .clk_i, .rst_i, .op_i(control_i.op), .valid_i(control_valid_i), .ready_o(control_ready_o),
    .qp_valid_o(qp_control_valid), .qp_ready_i(qp_control_ready),
    .cq_valid_o(cq_control_valid), .cq_ready_i(cq_control_ready),
    .drain_valid_o(drain_valid), .drain_ready_i(drain_ready),
    .tlb_flush_o(tlb_flush), .tlb_clearing_i(clearing_o), .stopped_i(stopped), .barrier_i(barrier)
  );

  ring_t ring;
  slot_beat_t push_beat;
  logic push_open, push_valid, ring_valid, ring_ready;
  logic tx_ring_valid, tx_ring_ready, rx_ring_valid, rx_ring_ready, cq_ring_valid, cq_ring_ready;

  doorbells u_doorbells (
    .clk_i, .rst_i, .table_write_i, .clearing_o(doorbells_clearing), .bad_o(bad_doorbell),
    .write_i(doorbell_i), .write_bytes_i(doorbell_bytes_i),
    .write_valid_i(doorbell_valid_i), .write_ready_o(doorbell_ready_o),
    .push_open_i(push_open), .push_beat_o(push_beat), .push_valid_o(push_valid),
    .ring_o(ring), .ring_valid_o(ring_valid), .ring_ready_i(ring_ready)
  );

  wire rings_send = ring.kind inside {DoorbellKindSend, DoorbellKindSendPushed};

  stream_fork #(.Ways(3)) u_rings (
    .clk_i, .rst_i, .wanted_i({rings_send, !rings_cq(ring.kind), rings_cq(ring.kind)}),
    .in_valid_i(ring_valid), .in_ready_o(ring_ready),
    .out_valid_o({tx_ring_valid, rx_ring_valid, cq_ring_valid}),
    .out_ready_i({tx_ring_ready, rx_ring_ready, cq_ring_ready})
  );

  dma_read_t [2:0] tx_reads, rx_reads;
  logic [2:0] tx_reads_valid, tx_reads_ready, rx_reads_valid, rx_reads_ready;
  dma_write_t payload_write, cqe_write;
  data_t payload_bytes, cqe_bytes;
  logic payload_valid, payload_ready, cqe_valid, cqe_ready;

  table_write_t tx_table_write;
  qp_t view_qp;
  send_view_t view;
  fills_t fills;
  nudge_t nudge;
  rx_job_t reply;
  event_t issued, sent;
  completion_t completion;
  cq_t completion_cq;
  logic view_valid, records_low, nudge_valid, nudge_ready, reply_valid, reply_ready;
  logic tx_tlb_flush, hold_requester, issued_valid, issued_ready, sent_valid, sent_ready;
  logic completion_is_barrier, completion_valid, completion_ready;

  tx_path u_tx (
    .clk_i, .rst_i, .now_i, .table_write_i(tx_table_write), .tlb_flush_i(tx_tlb_flush),
    .clearing_o(tx_clearing), .busy_o(busy[0]), .wake_o(tx_wake), .events_o(tx_events),
    .ring_i(ring), .ring_valid_i(tx_ring_valid), .ring_ready_o(tx_ring_ready),
    .push_open_o(push_open), .push_beat_i(push_beat), .push_bytes_i(doorbell_bytes_i),
    .push_valid_i(push_valid),
    .view_qp_i(view_qp), .view_i(view), .view_valid_i(view_valid), .records_low_i(records_low),
    .fills_i(fills), .hold_requester_i(hold_requester),
    .nudge_i(nudge), .nudge_valid_i(nudge_valid), .nudge_ready_o(nudge_ready),
    .reply_i(reply), .reply_valid_i(reply_valid), .reply_ready_o(reply_ready),
    .issued_o(issued), .issued_valid_o(issued_valid), .issued_ready_i(issued_ready),
    .sent_o(sent), .sent_valid_o(sent_valid), .sent_ready_i(sent_ready),
    .barrier_valid_i(drain_valid), .barrier_ready_o(drain_ready), .stopped_o(stopped),
    .egresses_i(tx_egresses_i),
    .packet_o(tx_packet_o), .packet_valid_o(tx_packet_valid_o), .packet_ready_i(tx_packet_ready_i),
    .fragment_o(tx_fragment_o), .fragment_bytes_o(tx_fragment_bytes_o),
    .fragment_valid_o(tx_fragment_valid_o), .fragment_ready_i(tx_fragment_ready_i),
    .reads_o(tx_reads), .reads_valid_o(tx_reads_valid), .reads_ready_i(tx_reads_ready),
    .data_i(dma_data_i), .data_bytes_i(dma_data_bytes_i), .data_valid_i(dma_data_valid_i)
  );

  rx_path u_rx (
    .clk_i, .rst_i, .now_i, .table_write_i, .tlb_flush_i(tlb_flush), .clearing_o(rx_clearing),
    .table_write_o(tx_table_write), .tlb_flush_o(tx_tlb_flush),
    .busy_o(busy[1]), .wake_o(qp_wake), .events_o(rx_events),
    .control_i, .control_valid_i(qp_control_valid), .control_ready_o(qp_control_ready),
    .status_o(qp_status),
    .ring_i(ring), .ring_valid_i(rx_ring_valid), .ring_ready_o(rx_ring_ready),
    .packet_i(rx_packet_i), .packet_valid_i(rx_packet_valid_i), .packet_ready_o(rx_packet_ready_o),
    .row_read_o(rx_read_o), .row_o(rx_read_row_o), .row_bytes_i(rx_read_bytes_i),
    .release_o(rx_release_o), .release_valid_o(rx_release_valid_o),
    .issued_i(issued), .issued_valid_i(issued_valid), .issued_ready_o(issued_ready),
    .sent_i(sent), .sent_valid_i(sent_valid), .sent_ready_o(sent_ready),
    .view_qp_o(view_qp), .view_o(view), .view_valid_o(view_valid), .records_low_o(records_low),
    .fills_o(fills), .hold_requester_o(hold_requester),
    .nudge_o(nudge), .nudge_valid_o(nudge_valid), .nudge_ready_i(nudge_ready),
    .reply_o(reply), .reply_valid_o(reply_valid), .reply_ready_i(reply_ready),
    .completion_o(completion), .completion_cq_o(completion_cq),
    .completion_is_barrier_o(completion_is_barrier),
    .completion_valid_o(completion_valid), .completion_ready_i(completion_ready),
    .reads_o(rx_reads), .reads_valid_o(rx_reads_valid), .reads_ready_i(rx_reads_ready),
    .data_i(dma_data_i), .data_bytes_i(dma_data_bytes_i), .data_valid_i(dma_data_valid_i),
    .write_o(payload_write), .write_bytes_o(payload_bytes),
    .write_valid_o(payload_valid), .write_ready_i(payload_ready),
    .written_i(dma_written_valid_i && dma_written_i == WriterPayload)
  );

  cq_output_t cq_output;
  logic cq_output_valid, cq_output_ready;

  completion_queues u_cqs (
    .clk_i, .rst_i, .table_write_i, .now_i, .busy_o(busy[2]), .wake_o(cq_wake),
    .placed_o(placed), .overrun_o(overrun),
    .completion_i(completion), .completion_cq_i(completion_cq),
    .completion_is_barrier_i(completion_is_barrier),
    .completion_valid_i(completion_valid), .completion_ready_o(completion_ready),
    .ring_i(ring), .ring_valid_i(cq_ring_valid), .ring_ready_o(cq_ring_ready),
    .control_i, .control_valid_i(cq_control_valid), .control_ready_o(cq_control_ready),
    .status_o(cq_status),
    .output_o(cq_output), .output_valid_o(cq_output_valid), .output_ready_i(cq_output_ready)
  );

  cqe_writer u_cqe_writer (
    .clk_i, .rst_i, .table_write_i, .busy_o(busy[3]),
    .output_i(cq_output), .output_valid_i(cq_output_valid), .output_ready_o(cq_output_ready),
    .write_o(cqe_write), .write_bytes_o(cqe_bytes),
    .write_valid_o(cqe_valid), .write_ready_i(cqe_ready),
    .written_i(dma_written_valid_i && dma_written_i == WriterCqe),
    .interrupt_o, .interrupt_valid_o, .interrupt_ready_i, .barrier_o(barrier)
  );

  dma_write_t writes[3];
  data_t writes_bytes[3];
  assign writes = '{payload_write, cqe_write, fw_write_i};
  assign writes_bytes = '{payload_bytes, cqe_bytes, fw_write_bytes_i};

  host_arbiter #(.Readers(7), .Writers(3)) u_arbiter (
    .clk_i, .rst_i, .table_write_i,
    .reads_i({fw_read_i, tx_reads, rx_reads}),
    .reads_valid_i({fw_read_valid_i, tx_reads_valid, rx_reads_valid}),
    .reads_ready_o({fw_read_ready_o, tx_reads_ready, rx_reads_ready}),
    .writes_i(writes), .writes_bytes_i(writes_bytes),
    .writes_valid_i({fw_write_valid_i, cqe_valid, payload_valid}),
    .writes_ready_o({fw_write_ready_o, cqe_ready, payload_ready}),
    .read_o(dma_read_o), .read_valid_o(dma_read_valid_o), .read_ready_i(dma_read_ready_i),
    .write_o(dma_write_o), .write_bytes_o(dma_write_bytes_o),
    .write_valid_o(dma_write_valid_o), .write_ready_i(dma_write_ready_i)
  );
endmodule
