// `mcu` with its structs taken apart, for C++.
module mcu_harness
  import hca_pkg::*, host_pkg::*, packet_pkg::*;
(
  input  logic        clk_i, rst_i, clearing_i,
  input  tick_t       now_i,
  input  logic [7:0]  node_i,
  input  logic [31:0] entropy_i,
  input  logic [31:0] events_i[3],  // Core, net and host.
  output logic        busy_o, wake_valid_o, firmware_ready_o,
  output tick_t       wake_tick_o,

  output logic        table_valid_o,
  output logic [3:0]  table_id_o, table_word_o,
  output logic [17:0] table_index_o,
  output logic [31:0] table_data_o,
  output logic [63:0] control_o,
  output logic        control_valid_o,
  input  logic        control_ready_i,
  input  logic [31:0] control_result_i,

  output fn_t         read_fn_o, write_fn_o,
  output logic [63:0] read_address_o, write_address_o,
  output beats_t      read_beats_o,
  output logic [11:0] read_row_o,
  output page_bytes_t write_bytes_o,
  output data_t       write_data_o,
  output logic        read_valid_o, write_valid_o,
  input  logic        read_ready_i, write_ready_i, data_valid_i, data_error_i, written_i,
  input  logic [11:0] data_row_i,
  input  data_t       data_i,

  input  fn_t         register_fn_i, config_fn_i, reset_fn_i,
  input  logic [11:0] register_offset_i, config_offset_i,
  input  logic [3:0]  register_enable_i, config_enable_i,
  input  logic [31:0] register_data_i, config_data_i,
  input  logic        register_write_i, config_write_i,
  input  logic        register_valid_i, config_valid_i, reset_valid_i,
  output logic        register_ready_o, config_ready_o, reset_ready_o,
  output logic [31:0] register_data_o, config_data_o,

  input  logic [31:0] rx_data_i,
  input  logic [2:0]  rx_bytes_i,
  input  logic        rx_last_i, rx_valid_i, tx_ready_i,
  output logic [31:0] tx_data_o,
  output logic [2:0]  tx_bytes_o,
  output logic        tx_last_o, tx_valid_o, rx_ready_o
);
  dma_read_t read;
  dma_write_t write;

  assign {read_fn_o, read_address_o, read_beats_o} = {read.fn, read.address, read.beats};
  assign read_row_o = read.id.row;
  assign {write_fn_o, write_address_o, write_bytes_o} = {write.fn, write.address, write.bytes};

  mcu u_mcu (
    .clk_i, .rst_i, .now_i, .node_i, .entropy_i, .busy_o,
    .wake_o({wake_valid_o, wake_tick_o}),
    .core_events_i(events_i[0][regs_pkg::CoreCounterCount-1:0]),
    .net_events_i(events_i[1][regs_pkg::NetCounterCount-1:0]),
    .host_events_i(events_i[2][regs_pkg::HostCounterCount-1:0]),
    .clearing_i, .product_o(),
    .preloaded_i(1'b1), .flash_o(), .flash_data_i('1), .console_divisor_i('0), .console_o(),
    .debug_i('0), .debug_o(),
    .table_write_o({table_valid_o, table_id_o, table_index_o, table_word_o, table_data_o}),
    .control_o, .control_valid_o, .control_ready_i, .control_result_i,
    .dma_read_o(read), .dma_read_valid_o(read_valid_o), .dma_read_ready_i(read_ready_i),
    .dma_data_i({read.id.channel, data_row_i, data_error_i}), .dma_data_bytes_i(data_i),
    .dma_data_valid_i(data_valid_i),
    .dma_write_o(write), .dma_write_bytes_o(write_data_o), .dma_write_valid_o(write_valid_o),
    .dma_write_ready_i(write_ready_i), .dma_written_i(write.writer),
    .dma_written_valid_i(written_i),
    .register_i({
      register_fn_i, register_offset_i, register_write_i, register_enable_i, register_data_i
    }),
    .register_valid_i, .register_ready_o, .register_data_o, .firmware_ready_o,
    .config_i({config_fn_i, config_offset_i, config_write_i, config_enable_i, config_data_i}),
    .config_valid_i, .config_ready_o, .config_data_o,
    .function_reset_i(reset_fn_i), .function_reset_valid_i(reset_valid_i),
    .function_reset_ready_o(reset_ready_o),
    .port_select_o(), .port_value_i('0), .cnp_qp_i('0), .cnp_valid_i(1'b0),
    .frame_rx_i({rx_data_i, rx_bytes_i, rx_last_i}), .frame_rx_valid_i(rx_valid_i),
    .frame_rx_ready_o(rx_ready_o),
    .frame_tx_o({tx_data_o, tx_bytes_o, tx_last_o}), .frame_tx_valid_o(tx_valid_o),
    .frame_tx_ready_i(tx_ready_i)
  );
endmodule
