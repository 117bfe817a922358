// One InfiniBand port with its structs taken apart. Its link is attached either to its physical
// layer or to the wire_ pins. Beside it are an encoder and a decoder by themselves.
module ib_dut
  import hca_pkg::*, ib_pkg::*, ib_symbol_pkg::*;
#(
  localparam int unsigned Vls = 8
) (
  input  logic               clk_i, rst_i, use_lanes_i,
  input  tick_t              now_i,
  output logic               busy_o, wake_valid_o,
  output tick_t              wake_tick_o,
  output words_t             events_o[14],

  input  logic [63:0]        sl_to_vl_i,
  input  logic [11:0]        high_i[8], low_i[8],
  input  logic [7:0]         high_limit_i,
  input  logic [2:0]         operational_vls_i, mtu_i, set_state_i,
  input  logic [15:0]        flow_period_i,
  output logic [2:0]         state_o,

  output credit_t            queued_o[Vls],
  input  data_t              tx_data_i, smp_tx_data_i,
  input  beat_t              tx_i, smp_tx_i,
  input  logic               tx_valid_i, smp_tx_valid_i,
  output logic               smp_tx_ready_o,

  input  logic [Vls-1:0]     rx_hold_i,
  output vl_t                rx_vl_o,
  output data_t              rx_data_o, smp_rx_data_o,
  output beat_t              rx_o, smp_rx_o,
  output logic               rx_valid_o, smp_rx_valid_o,
  input  logic               rx_ready_i, smp_rx_ready_i,

  input  logic               wire_up_i, wire_tx_ready_i, wire_rx_valid_i,
  output logic               link_up_o, wire_tx_valid_o, wire_tx_taken_o,
  output wire_beat_t         wire_tx_o,
  output data_t              wire_tx_data_o,
  input  wire_beat_t         wire_rx_i,
  input  data_t              wire_rx_data_i,

  input  logic               disabled_i, allow_4x_i, allow_1x_i, restart_i, lanes_enable_i,
  output logic [2:0]         physical_state_o,
  output logic               wide_o,
  output logic [3:0]         inverted_o, lanes_tx_on_o,
  output logic [39:0]        lanes_tx_o,
  input  logic [39:0]        lanes_rx_i,

  input  symbol_t            symbol_i,
  input  code_t              code_i,
  input  logic               disparity_i,
  output code_t              code_o,
  output symbol_t            symbol_o,
  output logic               encoded_disparity_o, decoded_disparity_o, code_error_o
);
  arbitration_table_t high, low;
  credit_t [Vls-1:0] queued;
  logic [Vls-1:0] unused_operational;
  link_events_t link;
  phy_events_t phy;
  wake_t link_wake, phy_wake;
  wire_beat_t phy_rx;
  data_t phy_rx_data;
  logic link_busy, phy_busy, phy_up, phy_tx_ready, phy_rx_valid;

  for (genvar i = 0; i < 8; i++) begin : g_entry
    assign high[i] = '{vl: high_i[i][11:8], weight: high_i[i][7:0], reserved: '0};
    assign low[i] = '{vl: low_i[i][11:8], weight: low_i[i][7:0], reserved: '0};
    assign queued_o[i] = queued[i];
  end

  wire tx_ready = use_lanes_i ? phy_tx_ready : wire_tx_ready_i;
  assign wire_tx_taken_o = wire_tx_valid_o && tx_ready;
  assign link_up_o = use_lanes_i ? phy_up : wire_up_i;
  assign busy_o = link_busy || phy_busy;
  assign {wake_valid_o, wake_tick_o} = earlier(link_wake, phy_wake);
  assign events_o = '{
    link.xmit_words, 11'(link.xmit_packet), 11'(link.xmit_discards), 11'(link.xmit_wait),
    link.rcv_words, 11'(link.rcv_packet), 11'(link.rcv_error), 11'(link.rcv_marked),
    11'(link.rcv_too_early), 11'(link.buffer_overrun), 11'(link.vl15_dropped),
    11'(phy.symbol_error), 11'(phy.link_recovered), 11'(phy.link_downed)
  };

  ib_link #(.Vls(Vls)) u_link (
    .busy_o(link_busy), .wake_o(link_wake), .events_o(link), .queued_o(queued),
    .operational_o(unused_operational),
    .config_i({sl_to_vl_i, high, low, high_limit_i, operational_vls_i, mtu_i, flow_period_i}),
    .set_state_i(port_state_e'(set_state_i)), .link_up_i(link_up_o),
    .phy_tx_o(wire_tx_o), .phy_tx_data_o(wire_tx_data_o), .phy_tx_valid_o(wire_tx_valid_o),
    .phy_tx_ready_i(tx_ready),
    .phy_rx_i(use_lanes_i ? phy_rx : wire_rx_i),
    .phy_rx_data_i(use_lanes_i ? phy_rx_data : wire_rx_data_i),
    .phy_rx_valid_i(use_lanes_i ? phy_rx_valid : wire_rx_valid_i), .*
  );

  ib_phy u_phy (
    .busy_o(phy_busy), .wake_o(phy_wake), .events_o(phy), .link_up_o(phy_up),
    .config_i({disabled_i || !use_lanes_i, allow_4x_i, allow_1x_i}),
    .status_o({physical_state_o, wide_o, inverted_o}),
    .tx_i(wire_tx_o), .tx_data_i(wire_tx_data_o), .tx_valid_i(wire_tx_valid_o && use_lanes_i),
    .tx_ready_o(phy_tx_ready), .rx_o(phy_rx), .rx_data_o(phy_rx_data), .rx_valid_o(phy_rx_valid),
    .lanes_tx_enable_i(lanes_enable_i), .lanes_rx_enable_i(lanes_enable_i), .*
  );

  ib_encoder u_encoder (.disparity_o(encoded_disparity_o), .*);
  ib_decoder u_decoder (.disparity_o(decoded_disparity_o), .error_o(code_error_o), .*);
endmodule
