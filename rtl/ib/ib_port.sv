// The InfiniBand link layer as the adapter uses it: set by table PORT, fed by the network port, and
// telling the transport what waits in each VL. docs/infiniband-link.md has the diagram.
// tx_ready_o depends on no input combinationally, but phy_tx_valid_o does on report_i.
module ib_port
  import profile_pkg::*, regs_pkg::*, hca_pkg::*, ib_pkg::*;
(
  input  logic         clk_i,
  input  logic         rst_i,
  input  tick_t        now_i,
  output logic         busy_o,
  output wake_t        wake_o,
  input  table_write_t table_write_i,
  output logic         enabled_o,
  input  logic [4:0]   select_i,  // As `mcu_port`.
  output logic [31:0]  value_o,

  // The network port's frames: a lead, and a packet from LRH through ICRC.
  output vl_t [15:0]   vl_of_level_o,  // 0 for a level whose packets are discarded.
  output credit_t [DataVls-1:0] queued_o,
  input  beat_t        tx_i,
  input  data_t        tx_data_i,
  input  logic         tx_valid_i,
  output logic         tx_ready_o,
  output beat_t        rx_o,
  output data_t        rx_data_o,
  output logic         rx_valid_o,
  input  logic         rx_crowded_i,

  // The physical layer's: a data packet with its VCRC, or a link packet of six bytes.
  output beat_t        phy_tx_o,
  output data_t        phy_tx_data_o,
  output logic         phy_tx_valid_o,
  input  logic         phy_tx_ready_i,
  input  beat_t        phy_rx_i,
  input  data_t        phy_rx_data_i,
  input  logic         phy_rx_valid_i,
  input  ib_report_t   report_i,
  output ib_control_t  control_o
);
  localparam int unsigned TxBlocks = 2 * packet_pkg::WindowBlocks;

  if (HasIpv6 == 0 || HasSharing == 0) begin : g_lacking
    $error("a profile with InfiniBand needs HasIpv6 and HasSharing");
  end

  // Firmware's side.
  link_context_t setup;
  link_config_t link_config;
  link_request_t request_q;
  link_events_t events;
  port_state_e state;
  logic [31:0] count;
  logic forbidden;

  port_register #(.entry_t(link_context_t), .Index(PortEntryLink)) u_setup (
    .clk_i, .rst_i, .write_i(table_write_i), .entry_o(setup)
  );

  wire requested = table_write_i.valid && table_write_i.id == TableIdPort
                && table_write_i.index == 18'(PortEntryRequest);
  always_ff @(posedge clk_i) request_q <= requested && !rst_i ? table_write_i.data : '0;

  always_comb begin
    vl_of_level_o = '0;
    if (enabled_o)
      for (int sl = 0; sl < 16; sl++)
        if (32'(link_config.sl_to_vl[sl]) < DataVls) vl_of_level_o[sl] = link_config.sl_to_vl[sl];
  end

  assign enabled_o = setup.enabled;
  assign link_config = '{
    sl_to_vl: setup.sl_to_vl, high: setup.high, low: setup.low, high_limit: setup.high_limit,
    operational_vls: setup.operational_vls, mtu: setup.mtu, flow_period: setup.flow_period
  };
  assign control_o = '{
    disabled: setup.disabled || !setup.enabled, allow_1x: setup.allow_1x, allow_4x: setup.allow_4x,
    restart: request_q.restart, default: '0
  };

  wire port_status_t status = '{report: report_i[7:0], state: state, default: '0};
  wire unused_fields = ^{setup, request_q, report_i};
  assign value_o = 32'(select_i) == PortStatusSelect ? status : count;

  ib_counters u_counters (
    .clk_i, .rst_i, .link_i(events), .forbidden_i(forbidden),
    .phy_i({report_i.symbol_error, report_i.recovered, report_i.downed}), .select_i, .value_o(count)
  );

  // Transmit. What firmware sends to the port itself turns back here.
  beat_t packet;
  data_t packet_data;
  packet_lead_t lead;
  logic [DataVls-1:0] unused_operational;
  logic packet_valid, is_smp, smp_ready, local_ready, stripping;

  wire leaves = packet_valid && !lead.is_local && !lead.forbidden;
  wire unused_lead = ^lead;
  assign forbidden = packet_valid && packet.last && lead.forbidden;

  ib_lead_strip u_strip (
    .clk_i, .rst_i, .busy_o(stripping),
    .in_i(tx_i), .in_data_i(tx_data_i), .in_valid_i(tx_valid_i), .in_ready_o(tx_ready_o),
    .out_o(packet), .out_data_o(packet_data), .out_lead_o(lead), .out_is_smp_o(is_smp),
    .out_valid_o(packet_valid), .out_ready_i(lead.is_local ? local_ready : smp_ready || !is_smp)
  );

  // Receive. Data waits in its VL, and so withholds credit, while the network port is crowded.
  typedef enum logic [1:0] {FromData, FromVl15, FromFirmware} source_e;
  beat_t data, smp;
  data_t data_bytes, smp_bytes;
  vl_t unused_vl;
  logic data_valid, smp_valid, insert_ready, phy_rx_first_q;
  logic [1:0] source;

  wire [2:0] offered = {packet_valid && lead.is_local, smp_valid, data_valid};
  wire [2:0] taken = 3'(insert_ready) << source;
  wire beat_t chosen = source == FromData ? data : source == FromVl15 ? smp : packet;
  assign local_ready = taken[FromFirmware];

  round_robin #(.Ways(3)) u_sources (
    .clk_i, .rst_i, .request_i(offered), .choice_o(source),
    .done_i(offered[source] && insert_ready && chosen.last)
  );

  ib_lead_insert u_insert (
    .clk_i, .rst_i, .in_i(chosen), .in_is_local_i(source == FromFirmware),
    .in_data_i(source == FromData ? data_bytes : source == FromVl15 ? smp_bytes : packet_data),
    .in_valid_i(offered[source]), .in_ready_o(insert_ready),
    .out_o(rx_o), .out_data_o(rx_data_o), .out_valid_o(rx_valid_o)
  );

  // The link.
  wire_beat_t sent;
  logic link_busy, was_up_q;

  wire link_up = enabled_o && report_i.state == PhysicalLinkUp;
  wire unused_kind = ^{sent.link, sent.marked};
  assign phy_tx_o = sent.beat;
  assign busy_o = link_busy || stripping || rx_valid_o || link_up != was_up_q;

  always_ff @(posedge clk_i) begin
    was_up_q <= link_up;
    if (phy_rx_valid_i) phy_rx_first_q <= phy_rx_i.last;
    if (rst_i || !link_up) phy_rx_first_q <= 1'b1;
  end

  ib_link #(.Vls(DataVls), .TxBlocks(TxBlocks)) u_link (
    .clk_i, .rst_i, .now_i, .busy_o(link_busy), .wake_o, .config_i(link_config),
    .set_state_i(port_state_e'(request_q.state)), .state_o(state), .events_o(events),
    .queued_o, .operational_o(unused_operational),
    .tx_i(packet), .tx_data_i(packet_data), .tx_valid_i(leaves && !is_smp),
    .smp_tx_i(packet), .smp_tx_data_i(packet_data), .smp_tx_valid_i(leaves && is_smp),
    .smp_tx_ready_o(smp_ready),
    .rx_hold_i({DataVls{rx_crowded_i}}), .rx_o(data), .rx_data_o(data_bytes), .rx_vl_o(unused_vl),
    .rx_valid_o(data_valid), .rx_ready_i(taken[FromData]),
    .smp_rx_o(smp), .smp_rx_data_o(smp_bytes), .smp_rx_valid_o(smp_valid),
    .smp_rx_ready_i(taken[FromVl15]),
    .link_up_i(link_up), .phy_tx_o(sent), .phy_tx_data_o, .phy_tx_valid_o, .phy_tx_ready_i,
    .phy_rx_i({phy_rx_i, phy_rx_first_q && is_link_packet(phy_rx_i), report_i.marked}),
    .phy_rx_data_i, .phy_rx_valid_i
  );
endmodule
