// `pcie` with its structs spread over plain ports of the same width in every profile.
module pcie_dut
  import hca_pkg::*, host_pkg::*;
(
  input  logic        clk_i,
  input  logic        rst_i,
  input  logic [63:0] time_i,
  output logic        busy_o,
  output logic        wake_valid_o,
  output logic [63:0] wake_time_o,
  output logic [regs_pkg::HostCounterCount-1:0] events_o,

  input  logic         pcie_hot_reset_i, pcie_rx_last_i, pcie_rx_valid_i, pcie_tx_ready_i,
  input  logic [127:0] pcie_rx_header_i,
  input  data_t        pcie_rx_data_i,
  input  logic [7:0]   pcie_tx_ph_limit_i, pcie_tx_nph_limit_i, pcie_tx_cplh_limit_i,
  input  logic [11:0]  pcie_tx_pd_limit_i, pcie_tx_cpld_limit_i,
  output logic         pcie_rx_ready_o, pcie_rx_np_ready_o, pcie_tx_last_o, pcie_tx_valid_o,
  output logic [127:0] pcie_tx_header_o,
  output data_t        pcie_tx_data_o,

  input  logic [15:0] read_fn_i, read_beats_i, read_id_i,
  input  logic [63:0] read_address_i,
  input  logic        dma_read_valid_i,
  output logic        dma_read_ready_o, data_error_o, dma_data_valid_o,
  output logic [14:0] data_id_o,
  output data_t       dma_data_bytes_o,

  input  logic [15:0] write_fn_i, write_bytes_i,
  input  logic [63:0] write_address_i,
  input  logic [1:0]  write_writer_i,
  input  logic        write_last_i, dma_write_valid_i,
  input  data_t       dma_write_bytes_i,
  output logic        dma_write_ready_o, dma_written_valid_o,
  output logic [1:0]  dma_written_o,

  input  logic [15:0] interrupt_fn_i, interrupt_number_i,
  input  logic        interrupt_valid_i,
  output logic        interrupt_ready_o,

  output logic [15:0] doorbell_fn_o, doorbell_page_o, doorbell_offset_o, doorbell_size_o,
  output data_t       doorbell_bytes_o,
  output logic        doorbell_valid_o,
  input  logic        doorbell_ready_i,

  output logic [64:0] register_access_o, config_access_o,  // With 16 bits of function.
  output logic        register_valid_o, config_valid_o, function_reset_valid_o,
  output logic [15:0] reset_fn_o,
  input  logic        register_ready_i, config_ready_i, function_reset_ready_i, firmware_ready_i,
  input  logic [31:0] register_data_i, config_data_i
);
  wake_t wake_o;
  doorbell_write_t doorbell_o;
  register_access_t register_o, config_o;
  fn_t function_reset_o;

  assign wake_valid_o = wake_o.valid;
  assign wake_time_o = 64'(wake_o.tick) << TickShift;
  assign doorbell_fn_o = 16'(doorbell_o.fn);
  assign doorbell_page_o = 16'(doorbell_o.page);
  assign doorbell_offset_o = 16'(doorbell_o.offset);
  assign doorbell_size_o = 16'(doorbell_o.bytes);
  assign register_access_o = 65'(register_o);
  assign config_access_o = 65'(config_o);
  assign reset_fn_o = 16'(function_reset_o);

  pcie u_pcie (
    .now_i(tick_t'(time_i >> TickShift)),
    .dma_read_i({fn_t'(read_fn_i), read_address_i, beats_t'(read_beats_i), read_id_i[14:0]}),
    .dma_data_o({data_id_o, data_error_o}),
    .dma_write_i({fn_t'(write_fn_i), write_address_i, page_bytes_t'(write_bytes_i),
                  write_writer_i, write_last_i}),
    .interrupt_i({fn_t'(interrupt_fn_i), interrupt_number_i[5:0]}),
    .product_i(FullProduct),
    .*
  );
endmodule
