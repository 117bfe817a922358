// What a board holds with an AXI profile: the adapter, a CPU and RAM as its host, the serial
// port as one more manager of the host's bus, and a detector's input. board.rdl gives the memory map.
module board_core
  import board_pkg::*, mac_pkg::*, axi_pkg::*, mcu_pkg::flash_pins_t;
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

  // The detector's records. stream_ring.sv has the contract.
  input  logic         s_axis_aclk_i,
  output logic         s_axis_aresetn_o,
  input  record_kind_t s_axis_kind_i,
  input  logic [63:0]  s_axis_tdata_i,
  input  logic         s_axis_tlast_i,
  input  logic         s_axis_tvalid_i,
  output logic         s_axis_tready_o
);
  // The bus and its three managers.
  bus_access_t fetch, load_store, serial, access;
  logic fetch_valid, load_store_valid, serial_valid, fetch_done, load_store_done, serial_done;
  logic from_serial, ram_valid, ram_done, registers_valid, adapter_valid, adapter_done, running;
  logic [31:0] read_data, ram_data, registers_data, stream_data, adapter_data;
  logic [InterruptLines-1:0] interrupts;

  host_cpu u_cpu (
    .clk_i, .rst_i(!running), .interrupts_i(32'(interrupts)),
    .fetch_o(fetch), .fetch_valid_o(fetch_valid), .fetch_done_i(fetch_done),
    .load_store_o(load_store), .load_store_valid_o(load_store_valid),
    .load_store_done_i(load_store_done), .data_i(read_data)
  );

  serial_bus u_serial (
    .clk_i, .rst_i, .line_i(uart_i), .line_o(uart_o),
    .bus_o(serial), .bus_valid_o(serial_valid), .bus_done_i(serial_done), .bus_data_i(read_data)
  );

  host_bus u_bus (
    .clk_i, .rst_i, .requests_i({fetch, load_store, serial}),
    .valid_i({fetch_valid, load_store_valid, serial_valid}),
    .done_o({fetch_done, load_store_done, serial_done}), .data_o(read_data),
    .access_o(access), .from_first_o(from_serial),
    .ram_valid_o(ram_valid), .ram_done_i(ram_done), .ram_data_i(ram_data),
    .registers_valid_o(registers_valid), .registers_data_i(registers_data | stream_data),
    .adapter_valid_o(adapter_valid), .adapter_done_i(adapter_done), .adapter_data_i(adapter_data)
  );

  // What is on it.
  axi_id_t awid, bid, arid, rid;
  logic [63:0] awaddr, araddr, wdata, rdata;
  logic [7:0] arlen, wstrb;
  logic [1:0] bresp, rresp;
  logic awvalid, awready, wlast, wvalid, wready, bvalid, bready, arvalid, arready, rlast, rvalid;
  logic dma_switches, lite_awvalid, lite_awready, lite_wvalid, lite_wready, lite_bvalid;
  logic lite_arvalid, lite_arready, lite_rvalid;
  logic [31:0] dma_state;
  ring_write_t ring_write;
  logic ring_valid, ring_ready;

  stream_ring u_stream (
    .aclk_i(s_axis_aclk_i), .aresetn_o(s_axis_aresetn_o), .kind_i(s_axis_kind_i),
    .tdata_i(s_axis_tdata_i), .tlast_i(s_axis_tlast_i), .tvalid_i(s_axis_tvalid_i),
    .tready_o(s_axis_tready_o),
    .clk_i, .rst_i, .access_i(access), .access_valid_i(registers_valid), .access_data_o(stream_data),
    .write_o(ring_write), .write_valid_o(ring_valid), .write_ready_i(ring_ready)
  );

  host_memory u_memory (
    .clk_i, .rst_i,
    .access_i(access), .access_valid_i(ram_valid), .access_done_o(ram_done),
    .access_data_o(ram_data), .state_o(dma_state), .state_valid_o(dma_switches),
    .ring_i(ring_write), .ring_valid_i(ring_valid), .ring_ready_o(ring_ready),
    .awid_i(awid), .awaddr_i(awaddr), .awvalid_i(awvalid), .awready_o(awready),
    .wdata_i(wdata), .wstrb_i(wstrb), .wlast_i(wlast), .wvalid_i(wvalid), .wready_o(wready),
    .bid_o(bid), .bresp_o(bresp), .bvalid_o(bvalid), .bready_i(bready),
    .arid_i(arid), .araddr_i(araddr), .arlen_i(arlen), .arvalid_i(arvalid), .arready_o(arready),
    .rid_o(rid), .rdata_o(rdata), .rresp_o(rresp), .rlast_o(rlast), .rvalid_o(rvalid)
  );

  host_registers u_registers (
    .clk_i, .rst_i, .time_i, .entropy_i, .link_up_i, .led_o, .running_o(running),
    .access_i(access), .access_valid_i(registers_valid), .from_serial_i(from_serial),
    .access_data_o(registers_data), .dma_state_i(dma_state), .dma_state_valid_i(dma_switches)
  );

  // An access to the adapter offers each AXI4-Lite channel once, and ends with the response.
  logic address_sent_q, data_sent_q;

  wire window_address_t window = $bits(window_address_t)'({access.address, 2'b00});
  assign lite_awvalid = adapter_valid && access.write && !address_sent_q;
  assign lite_wvalid = adapter_valid && access.write && !data_sent_q;
  assign lite_arvalid = adapter_valid && !access.write && !address_sent_q;
  assign adapter_done = lite_bvalid || lite_rvalid;
  assign tx_o.bad = 1'b0;

  always_ff @(posedge clk_i) begin
    if (access.write ? lite_awready : lite_arready) address_sent_q <= 1'b1;
    if (lite_wready) data_sent_q <= 1'b1;
    if (!adapter_valid) {address_sent_q, data_sent_q} <= '0;
  end

  logic [31:0] unused_ib_control;

  hca_axi u_adapter (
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
    .m_axi_awid_o(awid), .m_axi_awaddr_o(awaddr), .m_axi_awlen_o(), .m_axi_awsize_o(),
    .m_axi_awburst_o(), .m_axi_awcache_o(), .m_axi_awprot_o(), .m_axi_awuser_o(),
    .m_axi_awvalid_o(awvalid), .m_axi_awready_i(awready),
    .m_axi_wdata_o(wdata), .m_axi_wstrb_o(wstrb), .m_axi_wlast_o(wlast), .m_axi_wvalid_o(wvalid),
    .m_axi_wready_i(wready),
    .m_axi_bid_i(bid), .m_axi_bresp_i(bresp), .m_axi_bvalid_i(bvalid), .m_axi_bready_o(bready),
    .m_axi_arid_o(arid), .m_axi_araddr_o(araddr), .m_axi_arlen_o(arlen), .m_axi_arsize_o(),
    .m_axi_arburst_o(), .m_axi_arcache_o(), .m_axi_arprot_o(), .m_axi_aruser_o(),
    .m_axi_arvalid_o(arvalid), .m_axi_arready_i(arready),
    .m_axi_rid_i(rid), .m_axi_rdata_i(rdata), .m_axi_rresp_i(rresp), .m_axi_rlast_i(rlast),
    .m_axi_rvalid_i(rvalid), .m_axi_rready_o(),
    .s_axi_awaddr_i(window), .s_axi_awvalid_i(lite_awvalid), .s_axi_awready_o(lite_awready),
    .s_axi_wdata_i(access.data), .s_axi_wstrb_i(access.lanes), .s_axi_wvalid_i(lite_wvalid),
    .s_axi_wready_o(lite_wready), .s_axi_bresp_o(), .s_axi_bvalid_o(lite_bvalid),
    .s_axi_bready_i(1'b1), .s_axi_araddr_i(window), .s_axi_arvalid_i(lite_arvalid),
    .s_axi_arready_o(lite_arready), .s_axi_rdata_o(adapter_data), .s_axi_rresp_o(),
    .s_axi_rvalid_o(lite_rvalid), .s_axi_rready_i(1'b1), .irq_o(interrupts)
  );
endmodule
