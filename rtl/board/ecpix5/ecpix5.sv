// The top of LambdaConcept's ECPIX-5. With an AXI profile it holds the adapter and its host; with
// a PCIe one, the adapter and its TLPs on the serial port. constraints/ecpix5.lpf places the pins.
module ecpix5
  import board_pkg::*, mac_pkg::*;
(
  input  logic       clk100_i,
  input  logic       button_n_i,
  input  logic       uart_i,
  output logic       uart_o,
  output logic [5:0] led_n_o,  // Red, green and blue of LED 0, then of LED 1.
  output logic       flash_select_n_o,
  inout  wire  [3:0] flash_data_io,
  output logic       eth_reset_n_o,
  output logic       eth_mdc_o,
  inout  wire        eth_mdio_io,
  input  logic       eth_rx_clk_i,
  input  logic       eth_rx_control_i,
  input  logic [3:0] eth_rx_data_i,
  output logic       eth_tx_clk_o,
  output logic       eth_tx_control_o,
  output logic [3:0] eth_tx_data_o
);
  logic clk, tx_clk, locked, oscillator, rst, link_up;
  logic [63:0] time_ns;
  logic [31:0] entropy;
  logic [5:0] led;
  logic [3:0] flash_data;
  logic mdio_out, mdio_drive, mdio_in;
  mcu_pkg::flash_pins_t flash;
  rgmii_t rgmii_rx, rgmii_tx;
  mac_beat_t rx, tx;
  logic rx_valid, rx_crowded, tx_valid, tx_ready;

  assign led_n_o = ~led;
  assign flash_select_n_o = flash.select_n;

  ecpix5_cells u_cells (
    .clk_o(clk), .tx_clk_o(tx_clk), .locked_o(locked), .oscillator_o(oscillator),
    .flash_clock_i(flash.clock), .rgmii_i(rgmii_tx), .rgmii_o(rgmii_rx),
    .pad_drive_i({mdio_drive, flash.drive}), .pad_data_i({mdio_out, flash.data}),
    .pad_data_o({mdio_in, flash_data}),
    .*  // The pins.
  );

  board_services u_services (
    .clk_i(clk), .run_i(locked && button_n_i), .oscillator_i(oscillator), .link_up_i(link_up),
    .traffic_i(rx_valid || tx_valid), .rst_o(rst), .time_o(time_ns), .entropy_o(entropy),
    .led_o(led[2:0])
  );

  mac #(.CycleNs(CycleNs)) u_mac (
    .clk_i(clk), .rst_i(rst), .address_i(48'h02_00_00_01_00_00), .link_up_o(link_up),
    .rx_o(rx), .rx_valid_o(rx_valid), .rx_crowded_i(rx_crowded),
    .tx_i(tx), .tx_valid_i(tx_valid), .tx_ready_o(tx_ready),
    .rx_clk_i(eth_rx_clk_i), .rgmii_i(rgmii_rx), .tx_clk_i(tx_clk), .rgmii_o(rgmii_tx),
    .phy_reset_n_o(eth_reset_n_o), .mdc_o(eth_mdc_o),
    .mdio_o(mdio_out), .mdio_drive_o(mdio_drive), .mdio_i(mdio_in)
  );

  // The detector has a clock of its own. This one borrows the MAC's 125 MHz.
  record_kind_t record_kind;
  logic [63:0] tdata;
  logic aresetn, tlast, tvalid, tready;

  detector u_detector (
    .aclk_i(tx_clk), .aresetn_i(aresetn), .kind_o(record_kind),
    .tdata_o(tdata), .tlast_o(tlast), .tvalid_o(tvalid), .tready_i(tready)
  );

  board_core u_core (
    .clk_i(clk), .rst_i(rst), .time_i(time_ns), .entropy_i(entropy), .link_up_i(link_up),
    .uart_i, .uart_o, .led_o(led[5:3]), .flash_o(flash), .flash_data_i(flash_data),
    .rx_i(rx), .rx_valid_i(rx_valid), .rx_crowded_o(rx_crowded),
    .tx_o(tx), .tx_valid_o(tx_valid), .tx_ready_i(tx_ready),
    .s_axis_aclk_i(tx_clk), .s_axis_aresetn_o(aresetn), .s_axis_kind_i(record_kind),
    .s_axis_tdata_i(tdata), .s_axis_tlast_i(tlast), .s_axis_tvalid_i(tvalid),
    .s_axis_tready_o(tready)
  );
endmodule
