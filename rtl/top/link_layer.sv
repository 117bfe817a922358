// Joins the network port to the MAC port: directly, for Ethernet, or through the InfiniBand link
// layer once firmware has enabled that. Ethernet's frames pass combinationally.
module link_layer
  import profile_pkg::*, regs_pkg::*, hca_pkg::*, packet_pkg::*;
(
  input  logic         clk_i,
  input  logic         rst_i,
  input  tick_t        now_i,
  output logic         busy_o,
  output wake_t        wake_o,
  input  table_write_t table_write_i,
  input  logic [4:0]   select_i,
  output logic [31:0]  value_o,

  output egresses_t    egresses_o,
  input  backlog_t [2:0] backlogs_i,  // The network port's.
  input  data_t        tx_data_i,
  input  beat_bytes_t  tx_bytes_i,
  input  logic         tx_last_i,
  input  logic         tx_valid_i,
  output logic         tx_ready_o,
  output data_t        rx_data_o,
  output beat_bytes_t  rx_bytes_o,
  output logic         rx_last_o,
  output logic         rx_bad_o,
  output logic         rx_valid_o,
  input  logic         rx_crowded_i,

  input  data_t        mac_rx_data_i,
  input  beat_bytes_t  mac_rx_bytes_i,
  input  logic         mac_rx_last_i,
  input  logic         mac_rx_bad_i,
  input  logic         mac_rx_valid_i,
  output data_t        mac_tx_data_o,
  output beat_bytes_t  mac_tx_bytes_o,
  output logic         mac_tx_last_o,
  output logic         mac_tx_valid_o,
  input  logic         mac_tx_ready_i,
  input  ib_report_t   ib_report_i,
  output ib_control_t  ib_control_o
);
  ib_pkg::beat_t sent, received;
  data_t sent_data, received_data;
  logic enabled, sent_valid, received_valid, port_ready;

  wire ib_pkg::beat_t tx = '{bytes: tx_bytes_i, last: tx_last_i, bad: 1'b0};
  wire ib_pkg::beat_t mac_rx = '{bytes: mac_rx_bytes_i, last: mac_rx_last_i, bad: mac_rx_bad_i};
  // Until firmware has chosen, the packets of an InfiniBand peer are not taken for Ethernet's.
  wire ethernet = !enabled && !(HasInfiniband && ib_report_i.present);

  function automatic egresses_t on_ethernet();
    on_ethernet = '{of_level: {16{egress_t'(HasSharing != 0 ? EgressWire : 0)}}, backlogs: '0};
    for (int e = 0; e < Egresses && e < 3; e++) on_ethernet.backlogs[e] = backlogs_i[e];
  endfunction
  wire unused_backlogs = ^backlogs_i;

  if (HasInfiniband) begin : g_infiniband
    ib_pkg::vl_t [15:0] vl_of_level;
    ib_pkg::credit_t [DataVls-1:0] queued;

    always_comb begin
      egresses_o = on_ethernet();
      if (enabled) begin
        for (int sl = 0; sl < 16; sl++)
          egresses_o.of_level[sl] = egress_t'(EgressWire) + egress_t'(vl_of_level[sl]);
        for (int vl = 0; vl < DataVls; vl++)
          egresses_o.backlogs[EgressWire+vl] = backlogs_i[EgressWire] + backlog_t'(queued[vl]);
      end
    end

    ib_port u_port (
      .vl_of_level_o(vl_of_level), .queued_o(queued),
      .enabled_o(enabled), .tx_i(tx), .tx_valid_i(tx_valid_i && enabled), .tx_ready_o(port_ready),
      .rx_o(received), .rx_data_o(received_data), .rx_valid_o(received_valid),
      .phy_tx_o(sent), .phy_tx_data_o(sent_data), .phy_tx_valid_o(sent_valid),
      .phy_tx_ready_i(mac_tx_ready_i),
      .phy_rx_i(mac_rx), .phy_rx_data_i(mac_rx_data_i), .phy_rx_valid_i(mac_rx_valid_i),
      .report_i(ib_report_i), .control_o(ib_control_o), .*
    );
  end else begin : g_ethernet_only
    wire unused_inputs =
        ^{clk_i, rst_i, now_i, table_write_i, select_i, rx_crowded_i, ib_report_i};
    assign {enabled, sent, sent_data, sent_valid, received, received_data, received_valid} = '0;
    assign {port_ready, busy_o, wake_o, value_o, ib_control_o} = '0;
    assign egresses_o = on_ethernet();
  end

  logic unused_bad;
  assign {mac_tx_bytes_o, mac_tx_last_o, unused_bad} = ethernet ? tx : sent;
  assign mac_tx_data_o = ethernet ? tx_data_i : sent_data;
  assign mac_tx_valid_o = ethernet ? tx_valid_i : sent_valid;
  assign tx_ready_o = ethernet ? mac_tx_ready_i : port_ready;

  assign {rx_bytes_o, rx_last_o, rx_bad_o} = ethernet ? mac_rx : received;
  assign rx_data_o = ethernet ? mac_rx_data_i : received_data;
  assign rx_valid_o = ethernet ? mac_rx_valid_i : received_valid;
endmodule
