// The PCIe adapter: `hca` behind a raw TLP port. docs/ports.md gives the port's contract. No
// output of the TLP port depends combinationally on one of its inputs.
module hca_pcie
  import profile_pkg::*, hca_pkg::*, host_pkg::*;
#(
  parameter int unsigned ReadTimeoutTicks = 10240  // Of a DMA read: once to twice this.
) (
  input  logic        clk_i,
  input  logic        rst_i,
  input  logic [63:0] time_i,  // Nanoseconds. It may jump forward while idle_o is high.
  input  logic [7:0]  node_i,  // Strapped: which adapter of the fabric this is.
  input  logic [31:0] entropy_i,  // Noise, which seeds keys and QP numbers. Synchronous.
  output logic        idle_o,  // The clock may stop until an input arrives or wake_time_o comes.
  output logic        wake_valid_o,
  output logic [63:0] wake_time_o,  // Nanoseconds, no earlier than the last time_i.

  // The embedded core's flash, console and debug port. docs/boot.md describes them.
  input  logic        preloaded_i,  // Strapped: at power-on, RAM already holds an image.
  output logic        flash_select_n_o,
  output logic        flash_clock_o,
  output logic [3:0]  flash_drive_o,
  output logic [3:0]  flash_data_o,
  input  logic [3:0]  flash_data_i,
  input  logic [15:0] console_divisor_i,  // Cycles for a bit; 0 for no console.
  output logic        console_o,
  input  logic        debug_valid_i,  // Holds until debug_done_o.
  input  logic        debug_write_i,
  input  logic [7:0]  debug_address_i,
  input  logic [31:0] debug_data_i,
  output logic        debug_done_o,
  output logic        debug_halted_o,
  output logic [31:0] debug_data_o,

  // TLPs. A header has dword 0 in bits 127:96 and is valid in the first beat, beside the first
  // data. The payload's first byte is in bits 7:0.
  input  logic                   pcie_hot_reset_i,
  input  logic [127:0]           pcie_rx_header_i,
  input  logic [8*DataBytes-1:0] pcie_rx_data_i,
  input  logic                   pcie_rx_last_i,
  input  logic                   pcie_rx_valid_i,
  output logic                   pcie_rx_ready_o,  // Never waits for firmware or for credits.
  output logic                   pcie_rx_np_ready_o,  // A non-posted request may start.
  output logic [127:0]           pcie_tx_header_o,
  output logic [8*DataBytes-1:0] pcie_tx_data_o,
  output logic                   pcie_tx_last_o,
  output logic                   pcie_tx_valid_o,
  input  logic                   pcie_tx_ready_i,

  // The link partner's credit limits: all that it has granted since rst_i, wrapping. A header
  // credit is one TLP and a data credit 16 bytes.
  input  logic [7:0]  pcie_tx_ph_limit_i,
  input  logic [11:0] pcie_tx_pd_limit_i,
  input  logic [7:0]  pcie_tx_nph_limit_i,
  input  logic [7:0]  pcie_tx_cplh_limit_i,
  input  logic [11:0] pcie_tx_cpld_limit_i,

  // MAC port, as on `hca`.
  input  logic [8*DataBytes-1:0] mac_rx_data_i,
  input  logic [LaneBits:0]      mac_rx_bytes_i,
  input  logic                   mac_rx_last_i,
  input  logic                   mac_rx_bad_i,
  input  logic                   mac_rx_valid_i,
  output logic                   mac_rx_crowded_o,
  output logic [8*DataBytes-1:0] mac_tx_data_o,
  output logic [LaneBits:0]      mac_tx_bytes_o,
  output logic                   mac_tx_last_o,
  output logic                   mac_tx_valid_o,
  input  logic                   mac_tx_ready_i,

  // An InfiniBand physical layer, as on `hca`. Tie the input to zero for Ethernet.
  input  logic [31:0] ib_report_i,
  output logic [31:0] ib_control_o
);
  if (HasAxi != 0) begin : g_check
    $error("this profile's top is hca_axi");
  end

  dma_read_t dma_read;
  dma_data_t dma_data;
  dma_write_t dma_write;
  writer_e dma_written;
  interrupt_t vector;
  doorbell_write_t ringing, doorbell;
  register_access_t register_access, config_access;
  fn_t function_reset;
  product_t product;
  data_t dma_data_bytes, dma_write_bytes, ringing_bytes, doorbell_bytes;
  logic dma_read_valid, dma_read_ready, dma_data_valid, dma_write_valid, dma_write_ready;
  logic dma_written_valid, vector_valid, vector_ready, doorbell_valid, doorbell_ready;
  logic register_valid, register_ready, config_valid, config_ready, firmware_ready;
  logic function_reset_valid, function_reset_ready, ringing_valid, ringing_ready, pcie_busy, hca_busy;
  logic [31:0] register_data, config_data;
  logic [regs_pkg::HostCounterCount-1:0] host_events;
  wake_t pcie_wake, hca_wake;

  wire tick_t now = time_i[TickShift+:$bits(tick_t)];

  idle_monitor u_idle (
    .clk_i, .rst_i, .time_i, .wake_i(earlier(pcie_wake, hca_wake)),
    .active_i(pcie_busy || doorbell_valid || hca_busy || pcie_rx_valid_i || pcie_hot_reset_i ||
              mac_rx_valid_i),
    .idle_o, .wake_valid_o, .wake_time_o
  );

  pcie #(.ReadTimeoutTicks(ReadTimeoutTicks)) u_pcie (
    .clk_i, .rst_i, .now_i(now), .busy_o(pcie_busy), .wake_o(pcie_wake), .events_o(host_events),
    .pcie_hot_reset_i,
    .pcie_rx_header_i, .pcie_rx_data_i, .pcie_rx_last_i, .pcie_rx_valid_i, .pcie_rx_ready_o,
    .pcie_rx_np_ready_o,
    .pcie_tx_header_o, .pcie_tx_data_o, .pcie_tx_last_o, .pcie_tx_valid_o, .pcie_tx_ready_i,
    .pcie_tx_ph_limit_i, .pcie_tx_pd_limit_i, .pcie_tx_nph_limit_i, .pcie_tx_cplh_limit_i,
    .pcie_tx_cpld_limit_i,
    .dma_read_i(dma_read), .dma_read_valid_i(dma_read_valid), .dma_read_ready_o(dma_read_ready),
    .dma_data_o(dma_data), .dma_data_bytes_o(dma_data_bytes), .dma_data_valid_o(dma_data_valid),
    .dma_write_i(dma_write), .dma_write_bytes_i(dma_write_bytes),
    .dma_write_valid_i(dma_write_valid), .dma_write_ready_o(dma_write_ready),
    .dma_written_o(dma_written), .dma_written_valid_o(dma_written_valid),
    .interrupt_i(vector), .interrupt_valid_i(vector_valid), .interrupt_ready_o(vector_ready),
    .doorbell_o(ringing), .doorbell_bytes_o(ringing_bytes), .doorbell_valid_o(ringing_valid),
    .doorbell_ready_i(ringing_ready),
    .register_o(register_access), .register_valid_o(register_valid),
    .register_ready_i(register_ready), .register_data_i(register_data),
    .product_i(product), .firmware_ready_i(firmware_ready),
    .config_o(config_access), .config_valid_o(config_valid), .config_ready_i(config_ready),
    .config_data_i(config_data),
    .function_reset_o(function_reset), .function_reset_valid_o(function_reset_valid),
    .function_reset_ready_i(function_reset_ready)
  );

  // On a slow FPGA, a doorbell's ready cannot reach the link's in one cycle.
  if (profile_pkg::DataBytes < 32) begin : g_doorbell_cut
    stream_cut #(.item_t(logic [$bits(doorbell_write_t)+$bits(data_t)-1:0])) u_doorbells (
      .clk_i, .rst_i,
      .in_i({ringing, ringing_bytes}), .in_valid_i(ringing_valid), .in_ready_o(ringing_ready),
      .out_o({doorbell, doorbell_bytes}), .out_valid_o(doorbell_valid), .out_ready_i(doorbell_ready)
    );
  end else begin : g_no_doorbell_cut
    assign {doorbell, doorbell_bytes, doorbell_valid} = {ringing, ringing_bytes, ringing_valid};
    assign ringing_ready = doorbell_ready;
  end

  hca u_hca (
    .clk_i, .rst_i, .time_i, .node_i, .entropy_i, .busy_o(hca_busy), .wake_o(hca_wake),
    .preloaded_i, .console_divisor_i, .console_o,
    .flash_o({flash_select_n_o, flash_clock_o, flash_drive_o, flash_data_o}), .flash_data_i,
    .debug_i({debug_valid_i, debug_write_i, debug_address_i, debug_data_i}),
    .debug_o({debug_done_o, debug_halted_o, debug_data_o}),
    .dma_read_o(dma_read), .dma_read_valid_o(dma_read_valid), .dma_read_ready_i(dma_read_ready),
    .dma_data_i(dma_data), .dma_data_bytes_i(dma_data_bytes), .dma_data_valid_i(dma_data_valid),
    .dma_write_o(dma_write), .dma_write_bytes_o(dma_write_bytes),
    .dma_write_valid_o(dma_write_valid), .dma_write_ready_i(dma_write_ready),
    .dma_written_i(dma_written), .dma_written_valid_i(dma_written_valid),
    .interrupt_o(vector), .interrupt_valid_o(vector_valid), .interrupt_ready_i(vector_ready),
    .doorbell_i(doorbell), .doorbell_bytes_i(doorbell_bytes), .doorbell_valid_i(doorbell_valid),
    .doorbell_ready_o(doorbell_ready),
    .register_i(register_access), .register_valid_i(register_valid),
    .register_ready_o(register_ready), .register_data_o(register_data),
    .product_o(product), .firmware_ready_o(firmware_ready),
    .config_i(config_access), .config_valid_i(config_valid), .config_ready_o(config_ready),
    .config_data_o(config_data),
    .function_reset_i(function_reset), .function_reset_valid_i(function_reset_valid),
    .function_reset_ready_o(function_reset_ready), .host_events_i(host_events),
    .mac_rx_data_i, .mac_rx_bytes_i, .mac_rx_last_i, .mac_rx_bad_i, .mac_rx_valid_i,
    .mac_rx_crowded_o,
    .mac_tx_data_o, .mac_tx_bytes_o, .mac_tx_last_o, .mac_tx_valid_o, .mac_tx_ready_i,
    .ib_report_i, .ib_control_o
  );
endmodule
