// What a board holds with a PCIe profile: the adapter, with its TLPs on the serial port. The LED
// is green while a TLP waits to go in, and blue while one goes out.
module board_core
  import board_pkg::*, mac_pkg::*, mcu_pkg::flash_pins_t;
(
  input  logic        clk_i,
  input  logic        rst_i,
  input  logic [63:0] time_i,
  input  logic [31:0] entropy_i,
  input  logic        link_up_i,
  input  logic        uart_i,
  output logic        uart_o,
  output logic [2:0]  led_o,
  output flash_pins_t flash_o,
  input  logic [3:0]  flash_data_i,
  input  mac_beat_t   rx_i,
  input  logic        rx_valid_i,
  output logic        rx_crowded_o,
  output mac_beat_t   tx_o,
  output logic        tx_valid_o,
  input  logic        tx_ready_i,

  // With no host to send its records, the detector stays in reset.
  input  logic         s_axis_aclk_i,
  output logic         s_axis_aresetn_o,
  input  record_kind_t s_axis_kind_i,
  input  logic [63:0]  s_axis_tdata_i,
  input  logic         s_axis_tlast_i,
  input  logic         s_axis_tvalid_i,
  output logic         s_axis_tready_o
);
  wire unused_stream =
      ^{s_axis_aclk_i, s_axis_kind_i, s_axis_tdata_i, s_axis_tlast_i, s_axis_tvalid_i};
  assign {s_axis_aresetn_o, s_axis_tready_o} = '0;

  // A read of 4 KiB alone takes 14 ms on the serial port, and USB adds more.
  localparam int unsigned ReadTimeoutTicks = 1 << 20;

  serial_word_t received, sent;
  regs_pkg::serial_head_t answer;
  logic received_valid, received_ready, sent_valid, sent_ready, answer_valid, answer_ready;
  logic [127:0] in_header, out_header;
  logic [63:0] in_data, out_data;
  logic hot_reset, in_last, in_valid, in_ready, np_ready, out_valid, out_ready;
  logic [7:0] ph_limit, nph_limit, cplh_limit;
  logic [11:0] pd_limit, cpld_limit;

  wire unused_link = link_up_i;
  assign tx_o.bad = 1'b0;
  always_ff @(posedge clk_i) led_o <= {out_valid, received_valid, 1'b0};

  serial_receive u_receive (
    .clk_i, .rst_i, .line_i(uart_i),
    .out_o(received), .out_valid_o(received_valid), .out_ready_i(received_ready)
  );

  serial_tlp_in u_tlp_in (
    .clk_i, .rst_i, .in_i(received), .in_valid_i(received_valid), .in_ready_o(received_ready),
    .answer_o(answer), .answer_valid_o(answer_valid), .answer_ready_i(answer_ready),
    .hot_reset_o(hot_reset), .tlp_header_o(in_header), .tlp_data_o(in_data), .tlp_last_o(in_last),
    .tlp_valid_o(in_valid), .tlp_ready_i(in_ready), .np_ready_i(np_ready)
  );

  serial_tlp_out u_tlp_out (
    .clk_i, .rst_i, .answer_i(answer), .answer_valid_i(answer_valid), .answer_ready_o(answer_ready),
    .out_o(sent), .out_valid_o(sent_valid), .out_ready_i(sent_ready),
    .tlp_header_i(out_header), .tlp_data_i(out_data), .tlp_valid_i(out_valid),
    .tlp_ready_o(out_ready), .ph_limit_o(ph_limit), .pd_limit_o(pd_limit), .nph_limit_o(nph_limit),
    .cplh_limit_o(cplh_limit), .cpld_limit_o(cpld_limit)
  );

  serial_transmit u_transmit (
    .clk_i, .rst_i, .in_i(sent), .in_valid_i(sent_valid), .in_ready_o(sent_ready), .line_o(uart_o)
  );

  logic [31:0] unused_ib_control;

  hca_pcie #(.ReadTimeoutTicks(ReadTimeoutTicks)) u_adapter (
    .clk_i, .rst_i, .time_i, .node_i(8'd0), .entropy_i, .idle_o(), .wake_valid_o(), .wake_time_o(),
    .preloaded_i(1'b0), .flash_select_n_o(flash_o.select_n), .flash_clock_o(flash_o.clock),
    .flash_drive_o(flash_o.drive), .flash_data_o(flash_o.data), .flash_data_i,
    .console_divisor_i('0), .console_o(), .debug_valid_i(1'b0), .debug_write_i(1'b0),
    .debug_address_i('0), .debug_data_i('0), .debug_done_o(), .debug_halted_o(), .debug_data_o(),
    .mac_rx_data_i(rx_i.data), .mac_rx_bytes_i(rx_i.bytes), .mac_rx_last_i(rx_i.last),
    .mac_rx_bad_i(rx_i.bad), .mac_rx_valid_i(rx_valid_i), .mac_rx_crowded_o(rx_crowded_o),
    .mac_tx_data_o(tx_o.data), .mac_tx_bytes_o(tx_o.bytes), .mac_tx_last_o(tx_o.last),
    .mac_tx_valid_o(tx_valid_o), .mac_tx_ready_i(tx_ready_i),
    .ib_report_i('0), .ib_control_o(unused_ib_control),
    .pcie_hot_reset_i(hot_reset), .pcie_rx_header_i(in_header), .pcie_rx_data_i(in_data),
    .pcie_rx_last_i(in_last), .pcie_rx_valid_i(in_valid), .pcie_rx_ready_o(in_ready),
    .pcie_rx_np_ready_o(np_ready), .pcie_tx_header_o(out_header), .pcie_tx_data_o(out_data),
    .pcie_tx_last_o(), .pcie_tx_valid_o(out_valid), .pcie_tx_ready_i(out_ready),
    .pcie_tx_ph_limit_i(ph_limit), .pcie_tx_pd_limit_i(pd_limit), .pcie_tx_nph_limit_i(nph_limit),
    .pcie_tx_cplh_limit_i(cplh_limit), .pcie_tx_cpld_limit_i(cpld_limit)
  );
endmodule
