// The adapter without its host attachment: datapath, network port and embedded core.
// host_pkg and packet_pkg give the contracts of the streams.
module hca
  import hca_pkg::*, host_pkg::*, packet_pkg::*, mcu_pkg::*;
(
  input  logic        clk_i,
  input  logic        rst_i,
  input  logic [63:0] time_i,  // Nanoseconds. It may jump forward while the adapter is idle.
  input  logic [7:0]  node_i,  // Strapped: which adapter of the fabric this is.
  input  logic [31:0] entropy_i,  // Noise, which seeds keys and QP numbers. Synchronous.
  output logic        busy_o,  // Low only while clocking it would change nothing.
  output wake_t       wake_o,

  // The embedded core's ports to the board.
  input  logic           preloaded_i,  // Strapped: at power-on, RAM already holds an image.
  output flash_pins_t    flash_o,
  input  logic [3:0]     flash_data_i,
  input  logic [15:0]    console_divisor_i,  // Cycles for a bit; 0 for no console.
  output logic           console_o,
  input  debug_request_t debug_i,
  output debug_reply_t   debug_o,

  // Host port.
  output dma_read_t        dma_read_o,
  output logic             dma_read_valid_o,
  input  logic             dma_read_ready_i,
  input  dma_data_t        dma_data_i,
  input  data_t            dma_data_bytes_i,
  input  logic             dma_data_valid_i,
  output dma_write_t       dma_write_o,
  output data_t            dma_write_bytes_o,
  output logic             dma_write_valid_o,
  input  logic             dma_write_ready_i,
  input  writer_e          dma_written_i,
  input  logic             dma_written_valid_i,
  output interrupt_t       interrupt_o,
  output logic             interrupt_valid_o,
  input  logic             interrupt_ready_i,
  input  doorbell_write_t  doorbell_i,
  input  data_t            doorbell_bytes_i,
  input  logic             doorbell_valid_i,
  output logic             doorbell_ready_o,
  input  register_access_t register_i,
  input  logic             register_valid_i,
  output logic             register_ready_o,
  output logic [31:0]      register_data_o,

  // The attachment's calls on firmware. The attachment may withdraw a config access that is late.
  output product_t         product_o,
  output logic             firmware_ready_o,
  input  register_access_t config_i,
  input  logic             config_valid_i,
  output logic             config_ready_o,
  output logic [31:0]      config_data_o,
  input  fn_t              function_reset_i,  // Holds until nothing of its old owner is left.
  input  logic             function_reset_valid_i,
  output logic             function_reset_ready_o,
  input  logic [regs_pkg::HostCounterCount-1:0] host_events_i,  // Pulses, by host_counter_e.

  // MAC port: frames without FCS, full beats but for the last. Receive has no ready; transmit
  // offers a beat in every cycle from the first of a frame to its last.
  input  data_t       mac_rx_data_i,
  input  beat_bytes_t mac_rx_bytes_i,
  input  logic        mac_rx_last_i,
  input  logic        mac_rx_bad_i,  // With last: the MAC found an error.
  input  logic        mac_rx_valid_i,
  output logic        mac_rx_crowded_o,  // The MAC should ask its link partner to pause.
  output data_t       mac_tx_data_o,
  output beat_bytes_t mac_tx_bytes_o,
  output logic        mac_tx_last_o,
  output logic        mac_tx_valid_o,
  input  logic        mac_tx_ready_i,

  // An InfiniBand physical layer in the MAC's place. Its frames end with their VCRC or LPCRC.
  input  regs_pkg::ib_report_t  ib_report_i,
  output regs_pkg::ib_control_t ib_control_o
);
  table_write_t table_write;
  regs_pkg::control_t control;
  logic control_valid, control_ready;
  logic [31:0] control_result;

  dma_read_t fw_read;
  dma_write_t fw_write;
  data_t fw_write_bytes;
  logic fw_read_valid, fw_read_ready, fw_write_valid, fw_write_ready;

  packet_t tx_packet;
  fragment_t tx_fragment;
  data_t tx_fragment_bytes, rx_read_bytes;
  logic tx_packet_valid, tx_packet_ready, tx_fragment_valid, tx_fragment_ready;
  rx_packet_t rx_packet;
  rx_row_t rx_read_row;
  rx_position_t rx_release;
  logic rx_packet_valid, rx_packet_ready, rx_read, rx_release_valid;

  frame_word_t fw_rx_word, fw_tx_word;
  logic fw_rx_valid, fw_rx_ready, fw_tx_valid, fw_tx_ready;

  logic [regs_pkg::CoreCounterCount-1:0] core_events;
  logic [regs_pkg::NetCounterCount-1:0] net_events;
  logic core_busy, net_busy, link_busy, mcu_busy, core_clearing, net_clearing;
  wake_t core_wake, net_wake, link_wake, mcu_wake;

  data_t frame_tx_data, frame_rx_data;
  beat_bytes_t frame_tx_bytes, frame_rx_bytes;
  logic frame_tx_last, frame_tx_valid, frame_tx_ready, frame_rx_last, frame_rx_bad, frame_rx_valid;
  egresses_t egresses;
  backlog_t [2:0] backlogs;
  qp_t cnp_qp;
  logic cnp_valid;
  logic [4:0] port_select;
  logic [31:0] port_value;

  wire tick_t now = time_i[TickShift+:$bits(tick_t)];
  wire unused_time = ^time_i;
  assign busy_o = core_busy || net_busy || link_busy || mcu_busy;
  assign wake_o = earlier(earlier(core_wake, net_wake), earlier(link_wake, mcu_wake));

  // The datapath is stages away from any input, so its time may lag by a cycle, even after a jump.
  tick_t now_q;
  always_ff @(posedge clk_i) now_q <= now;

  datapath u_datapath (
    .clk_i, .rst_i, .now_i(now_q), .busy_o(core_busy), .wake_o(core_wake), .events_o(core_events),
    .clearing_o(core_clearing), .table_write_i(table_write),
    .control_i(control), .control_valid_i(control_valid), .control_ready_o(control_ready),
    .control_result_o(control_result),
    .fw_read_i(fw_read), .fw_read_valid_i(fw_read_valid), .fw_read_ready_o(fw_read_ready),
    .fw_write_i(fw_write), .fw_write_bytes_i(fw_write_bytes), .fw_write_valid_i(fw_write_valid),
    .fw_write_ready_o(fw_write_ready),
    .dma_read_o, .dma_read_valid_o, .dma_read_ready_i,
    .dma_data_i, .dma_data_bytes_i, .dma_data_valid_i,
    .dma_write_o, .dma_write_bytes_o, .dma_write_valid_o, .dma_write_ready_i,
    .dma_written_i, .dma_written_valid_i,
    .interrupt_o, .interrupt_valid_o, .interrupt_ready_i,
    .doorbell_i, .doorbell_bytes_i, .doorbell_valid_i, .doorbell_ready_o,
    .tx_egresses_i(egresses),
    .tx_packet_o(tx_packet), .tx_packet_valid_o(tx_packet_valid),
    .tx_packet_ready_i(tx_packet_ready),
    .tx_fragment_o(tx_fragment), .tx_fragment_bytes_o(tx_fragment_bytes),
    .tx_fragment_valid_o(tx_fragment_valid), .tx_fragment_ready_i(tx_fragment_ready),
    .rx_packet_i(rx_packet), .rx_packet_valid_i(rx_packet_valid),
    .rx_packet_ready_o(rx_packet_ready),
    .rx_read_o(rx_read), .rx_read_row_o(rx_read_row), .rx_read_bytes_i(rx_read_bytes),
    .rx_release_o(rx_release), .rx_release_valid_o(rx_release_valid)
  );

  net_port u_net (
    .clk_i, .rst_i, .now_i(now), .busy_o(net_busy), .wake_o(net_wake), .events_o(net_events),
    .cnp_qp_o(cnp_qp), .cnp_valid_o(cnp_valid),
    .clearing_o(net_clearing), .table_write_i(table_write),
    .tx_packet_i(tx_packet), .tx_packet_valid_i(tx_packet_valid),
    .tx_packet_ready_o(tx_packet_ready),
    .tx_fragment_i(tx_fragment), .tx_fragment_bytes_i(tx_fragment_bytes),
    .tx_fragment_valid_i(tx_fragment_valid), .tx_fragment_ready_o(tx_fragment_ready),
    .rx_packet_o(rx_packet), .rx_packet_valid_o(rx_packet_valid),
    .rx_packet_ready_i(rx_packet_ready),
    .rx_read_i(rx_read), .rx_read_row_i(rx_read_row), .rx_read_bytes_o(rx_read_bytes),
    .rx_release_i(rx_release), .rx_release_valid_i(rx_release_valid),
    .fw_rx_o(fw_rx_word), .fw_rx_valid_o(fw_rx_valid), .fw_rx_ready_i(fw_rx_ready),
    .fw_tx_i(fw_tx_word), .fw_tx_valid_i(fw_tx_valid), .fw_tx_ready_o(fw_tx_ready),
    .mac_rx_data_i(frame_rx_data), .mac_rx_bytes_i(frame_rx_bytes), .mac_rx_last_i(frame_rx_last),
    .mac_rx_bad_i(frame_rx_bad), .mac_rx_valid_i(frame_rx_valid), .mac_rx_crowded_o,
    .mac_tx_data_o(frame_tx_data), .mac_tx_bytes_o(frame_tx_bytes), .mac_tx_last_o(frame_tx_last),
    .mac_tx_valid_o(frame_tx_valid), .mac_tx_ready_i(frame_tx_ready), .backlogs_o(backlogs)
  );

  link_layer u_link (
    .clk_i, .rst_i, .now_i(now), .busy_o(link_busy), .wake_o(link_wake),
    .table_write_i(table_write), .select_i(port_select), .value_o(port_value),
    .egresses_o(egresses), .backlogs_i(backlogs),
    .tx_data_i(frame_tx_data), .tx_bytes_i(frame_tx_bytes), .tx_last_i(frame_tx_last),
    .tx_valid_i(frame_tx_valid), .tx_ready_o(frame_tx_ready),
    .rx_data_o(frame_rx_data), .rx_bytes_o(frame_rx_bytes), .rx_last_o(frame_rx_last),
    .rx_bad_o(frame_rx_bad), .rx_valid_o(frame_rx_valid), .rx_crowded_i(mac_rx_crowded_o),
    .mac_rx_data_i, .mac_rx_bytes_i, .mac_rx_last_i, .mac_rx_bad_i, .mac_rx_valid_i,
    .mac_tx_data_o, .mac_tx_bytes_o, .mac_tx_last_o, .mac_tx_valid_o, .mac_tx_ready_i,
    .ib_report_i, .ib_control_o
  );

  mcu u_mcu (
    .clk_i, .rst_i, .now_i(now), .node_i, .entropy_i, .busy_o(mcu_busy), .wake_o(mcu_wake),
    .preloaded_i, .flash_o, .flash_data_i, .console_divisor_i, .console_o, .debug_i, .debug_o,
    .core_events_i(core_events), .net_events_i(net_events), .host_events_i,
    .clearing_i(core_clearing || net_clearing), .table_write_o(table_write),
    .control_o(control), .control_valid_o(control_valid), .control_ready_i(control_ready),
    .control_result_i(control_result),
    .dma_read_o(fw_read), .dma_read_valid_o(fw_read_valid), .dma_read_ready_i(fw_read_ready),
    .dma_data_i, .dma_data_bytes_i, .dma_data_valid_i,
    .dma_write_o(fw_write), .dma_write_bytes_o(fw_write_bytes), .dma_write_valid_o(fw_write_valid),
    .dma_write_ready_i(fw_write_ready), .dma_written_i, .dma_written_valid_i,
    .register_i, .register_valid_i, .register_ready_o, .register_data_o,
    .product_o, .firmware_ready_o, .config_i, .config_valid_i, .config_ready_o, .config_data_o,
    .function_reset_i, .function_reset_valid_i, .function_reset_ready_o,
    .cnp_qp_i(cnp_qp), .cnp_valid_i(cnp_valid),
    .port_select_o(port_select), .port_value_i(port_value),
    .frame_rx_i(fw_rx_word), .frame_rx_valid_i(fw_rx_valid), .frame_rx_ready_o(fw_rx_ready),
    .frame_tx_o(fw_tx_word), .frame_tx_valid_o(fw_tx_valid), .frame_tx_ready_i(fw_tx_ready)
  );
endmodule
