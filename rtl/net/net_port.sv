// The network port: turns the transport's packets into RoCEv2 or InfiniBand frames and back, loops
// local packets back, and carries raw frames and firmware's. packet_pkg gives the contracts;
// docs/network.md has the diagram, the latencies and the rates.
//
// No output depends combinationally on any input.
module net_port
  import profile_pkg::*, regs_pkg::*, hca_pkg::*, packet_pkg::*, header_pkg::*, net_pkg::*;
(
  input  logic         clk_i,
  input  logic         rst_i,
  input  tick_t        now_i,
  output logic         busy_o,
  output wake_t        wake_o,
  output logic [NetCounterCount-1:0] events_o,  // Bit N pulses for net_counter_e N.
  output logic         clearing_o,  // Table writes are lost meanwhile.
  input  table_write_t table_write_i,

  input  packet_t      tx_packet_i,
  input  logic         tx_packet_valid_i,
  output logic         tx_packet_ready_o,
  input  fragment_t    tx_fragment_i,
  input  data_t        tx_fragment_bytes_i,
  input  logic         tx_fragment_valid_i,
  output logic         tx_fragment_ready_o,
  output backlog_t [2:0] backlogs_o,  // By egress, with sharing.
  output qp_t          cnp_qp_o,
  output logic         cnp_valid_o,

  output rx_packet_t   rx_packet_o,
  output logic         rx_packet_valid_o,
  input  logic         rx_packet_ready_i,
  input  logic         rx_read_i,
  input  rx_row_t      rx_read_row_i,
  output data_t        rx_read_bytes_o,  // A cycle after rx_read_i, and until the next.
  input  rx_position_t rx_release_i,
  input  logic         rx_release_valid_i,

  output frame_word_t  fw_rx_o,
  output logic         fw_rx_valid_o,
  input  logic         fw_rx_ready_i,
  input  frame_word_t  fw_tx_i,
  input  logic         fw_tx_valid_i,
  output logic         fw_tx_ready_o,

  input  data_t        mac_rx_data_i,
  input  beat_bytes_t  mac_rx_bytes_i,
  input  logic         mac_rx_last_i,
  input  logic         mac_rx_bad_i,
  input  logic         mac_rx_valid_i,
  output logic         mac_rx_crowded_o,
  output data_t        mac_tx_data_o,
  output beat_bytes_t  mac_tx_bytes_o,
  output logic         mac_tx_last_o,
  output logic         mac_tx_valid_o,
  input  logic         mac_tx_ready_i
);
  if (TxBufferBytes < LongestFrame) begin : g_too_small
    $error("a profile needs TxBufferBytes of 8192 or more, and no fewer than RawFrameBytes");
  end
  if (HasRawQueues && !(RawFrameBytes inside {[1518 : 12288]} && HasIpv6 != 0 && HasVlan != 0))
  begin : g_bad_raw_queues
    $error("raw queues need RawFrameBytes from 1518 to 12288, HasIpv6 and HasVlan");
  end

  if (HasSharing != 0 ? DataBytes != 64 || TxBufferBytes < 128 * WindowBlocks :
      HasCongestionControl != 0 || HasRawQueues) begin : g_bad_sharing
    $error("congestion control and raw queues need HasSharing, ",
           "which needs DataBytes of 64 and TxBufferBytes of 65536 or more");
  end

  // Tables.
  path_context_t tx_path, rx_path;
  address_context_t tx_address, rx_address;
  address_index_t tx_index;
  qp_t rx_qp;
  logic tx_reads, tx_found, rx_reads, rx_found, paths_clearing, steering_clearing;
  logic forwarder_clearing;

  assign clearing_o = paths_clearing || steering_clearing || forwarder_clearing;

  path_tables u_tables (
    .clk_i, .rst_i, .table_write_i, .clearing_o(paths_clearing),
    .tx_read_i(tx_reads), .tx_qp_i(tx_packet_i.qp), .tx_index_i(tx_index),
    .tx_found_o(tx_found), .tx_path_o(tx_path), .tx_address_o(tx_address),
    .rx_read_i(rx_reads), .rx_qp_i(rx_qp),
    .rx_found_o(rx_found), .rx_path_o(rx_path), .rx_address_o(rx_address)
  );

  port_t port;

  port_identity u_identity (.clk_i, .rst_i, .table_write_i, .port_o(port));

  // Transmit.
  header_image_t header;
  format_t bare_format;
  origin_t bare_origin, origin;
  beat_t bare, sealed;
  data_t bare_data, sealed_data;
  logic header_valid, header_ready, bare_valid, bare_ready, sealed_valid, sealed_ready;
  logic slow_tx_dropped, spoofed, sends, loops, paused;

  // What the switch is offered.
  localparam int unsigned FromPackets = 0, FromFirmware = 1, FromCnps = 2, FromPauses = 3;
  localparam int unsigned Sources = HasCongestionControl != 0 ? 4 : 2;
  beat_t [Sources-1:0] sources;
  data_t sources_data[Sources];
  logic [Sources-1:0] sources_valid, sources_ready;
  beat_t looped;
  data_t looped_data;
  logic looped_valid, looped_ready;

  header_builder u_headers (
    .clk_i, .rst_i, .port_i(port),
    .packet_i(tx_packet_i), .packet_valid_i(tx_packet_valid_i), .packet_ready_o(tx_packet_ready_o),
    .read_o(tx_reads), .index_o(tx_index),
    .found_i(tx_found), .path_i(tx_path), .address_i(tx_address),
    .header_o(header), .header_valid_o(header_valid), .header_ready_i(header_ready)
  );

  frame_packer u_packer (
    .clk_i, .rst_i,
    .header_i(header), .header_valid_i(header_valid), .header_ready_o(header_ready),
    .fragment_i(tx_fragment_i), .fragment_data_i(tx_fragment_bytes_i),
    .fragment_valid_i(tx_fragment_valid_i), .fragment_ready_o(tx_fragment_ready_o),
    .out_o(bare), .out_data_o(bare_data), .out_format_o(bare_format), .out_origin_o(bare_origin),
    .out_valid_o(bare_valid), .out_ready_i(bare_ready)
  );

  icrc_append u_icrc (
    .clk_i, .rst_i,
    .in_i(bare), .in_data_i(bare_data), .in_format_i(bare_format), .in_origin_i(bare_origin),
    .in_valid_i(bare_valid), .in_ready_o(bare_ready),
    .out_o(sealed), .out_data_o(sealed_data), .out_origin_o(origin),
    .out_valid_o(sealed_valid), .out_ready_i(sealed_ready)
  );

  if (HasSharing != 0) begin : g_by_destination
    beat_t forwarded;
    beat_t [2:0] buffered;
    data_t buffered_data[3];
    logic [2:0] buffered_valid, buffered_ready;
    logic forwarded_valid, forwarded_ready;

    if (HasRawQueues) begin : g_raw
      raw_forwarder u_forwarder (
        .clk_i, .rst_i, .table_write_i, .clearing_o(forwarder_clearing), .spoofed_o(spoofed),
        .in_i(sealed), .data_i(sealed_data), .origin_i(origin),
        .in_valid_i(sealed_valid), .in_ready_o(sealed_ready),
        .out_o(forwarded), .out_valid_o(forwarded_valid), .out_ready_i(forwarded_ready)
      );
    end else begin : g_no_raw
      wire unused_origin = ^origin;
      assign {forwarded, forwarded_valid, sealed_ready} = {sealed, sealed_valid, forwarded_ready};
      assign {forwarder_clearing, spoofed} = '0;
    end

    egress_buffers u_buffers (
      .clk_i, .rst_i, .paused_i(paused), .backlogs_o,
      .in_i(forwarded), .in_data_i(sealed_data), .in_is_cnp_i(origin.cnp),
      .in_valid_i(forwarded_valid), .in_ready_o(forwarded_ready),
      .out_o(buffered), .out_data_o(buffered_data),
      .out_valid_o(buffered_valid), .out_ready_i(buffered_ready)
    );

    assign {looped, looped_valid} = {buffered[EgressLocal], buffered_valid[EgressLocal]};
    assign looped_data = buffered_data[EgressLocal];
    assign buffered_ready[EgressLocal] = looped_ready;
    for (genvar e = EgressWire; e <= EgressCnp; e++) begin : g_source
      localparam int unsigned Source = e == EgressWire ? FromPackets : FromCnps;
      if (Source < Sources) begin : g_offered
        assign {sources[Source], sources_valid[Source]} = {buffered[e], buffered_valid[e]};
        assign sources_data[Source] = buffered_data[e];
        assign buffered_ready[e] = sources_ready[Source];
      end else begin : g_absent
        wire unused_buffer = ^{buffered[e], buffered_valid[e], buffered_data[e]};
        assign buffered_ready[e] = 1'b1;
      end
    end
    assign sends = forwarded_valid && forwarded_ready && forwarded.last && !forwarded.bad;
    assign loops = sends && (forwarded.loopback || forwarded.multicast);
  end else begin : g_in_order
    logic valid, ready;
    logic [15:0] unused_beats;

    frame_buffer #(.Bytes(TxBufferBytes), .Repeats(GroupMembers != 0)) u_tx_buffer (
      .clk_i, .rst_i, .used_o(unused_beats),
      .in_i(sealed), .in_data_i(sealed_data), .in_valid_i(sealed_valid), .in_ready_o(sealed_ready),
      .out_o(looped), .out_data_o(looped_data), .out_valid_o(valid), .out_ready_i(ready)
    );

    wire unused_sharing = ^{origin, paused, FromCnps};
    assign sources[FromPackets] = looped;
    assign sources_data[FromPackets] = looped_data;
    assign {looped_valid, sources_valid[FromPackets]} =
        {valid && looped.loopback, valid && !looped.loopback};
    assign ready = looped.loopback ? looped_ready : sources_ready[FromPackets];
    assign loops = valid && ready && looped.last && looped.loopback;
    assign sends = valid && ready && looped.last && !(looped.multicast && looped.loopback);
    assign {backlogs_o, forwarder_clearing, spoofed} = '0;
  end

  slow_transmit u_slow_tx (
    .clk_i, .rst_i, .word_i(fw_tx_i), .word_valid_i(fw_tx_valid_i), .word_ready_o(fw_tx_ready_o),
    .dropped_o(slow_tx_dropped),
    .out_o(sources[FromFirmware]), .out_data_o(sources_data[FromFirmware]),
    .out_valid_o(sources_valid[FromFirmware]), .out_ready_i(sources_ready[FromFirmware])
  );

  // The link.
  beat_t wire_tx, received;
  data_t received_data;
  logic received_valid, ring_spare, ring_pressed, is_pause, sends_pause, gave_up;

  wire beat_t wire_rx = {mac_rx_bytes_i, mac_rx_last_i, mac_rx_bad_i && mac_rx_last_i, 2'b00};
  wire unused_flags = ^{wire_tx.bad, wire_tx.loopback, wire_tx.multicast};
  assign mac_tx_bytes_o = wire_tx.bytes;
  assign mac_tx_last_o  = wire_tx.last;

  if (HasCongestionControl != 0) begin : g_flow_control
    flow_control u_flow_control (
      .clk_i, .rst_i, .now_i, .table_write_i, .wake_o, .gave_up_o(gave_up),
      .rx_i(wire_rx), .rx_data_i(mac_rx_data_i), .rx_valid_i(mac_rx_valid_i),
      .is_pause_o(is_pause), .paused_o(paused), .crowded_i(ring_pressed),
      .tx_o(sources[FromPauses]), .tx_data_o(sources_data[FromPauses]),
      .tx_valid_o(sources_valid[FromPauses]), .tx_ready_i(sources_ready[FromPauses])
    );
    assign sends_pause = sources_valid[FromPauses] && sources_ready[FromPauses];
  end else begin : g_no_flow_control
    wire unused_inputs = ^{now_i, ring_pressed, FromPauses};
    assign {wake_o, gave_up, is_pause, paused, sends_pause} = '0;
  end

  port_switch #(.Sources(Sources)) u_switch (
    .clk_i, .rst_i, .sources_i(sources), .sources_data_i(sources_data),
    .sources_valid_i(sources_valid), .sources_ready_o(sources_ready),
    .local_i(looped), .local_data_i(looped_data),
    .local_valid_i(looped_valid), .local_ready_o(looped_ready),
    .received_o(received), .received_data_o(received_data), .received_valid_o(received_valid),
    .receiver_spare_i(ring_spare),
    .wire_rx_i(wire_rx), .wire_rx_data_i(mac_rx_data_i),
    .wire_rx_valid_i(mac_rx_valid_i && !is_pause),
    .wire_tx_o(wire_tx), .wire_tx_data_o(mac_tx_data_o), .wire_tx_valid_o(mac_tx_valid_o),
    .wire_tx_ready_i(mac_tx_ready_i)
  );

  // Receive.
  beat_t parsed;
  data_t parsed_data;
  verdict_e verdict;
  packet_t packet;
  claim_t claim;
  header_bytes_t payload_offset;
  stored_packet_t stored;
  target_t target;
  outcome_e outcome;
  logic parsed_valid, parsed_padding, stored_valid, stored_ready, target_valid, target_ready;
  logic raw_wanted, raw, overflow, slow_rx_dropped;

  wire judged = parsed_valid && parsed.last;

  frame_parser u_parser (
    .clk_i, .rst_i, .port_i(port.address), .raw_wanted_i(raw_wanted),
    .in_i(received), .in_data_i(received_data), .in_valid_i(received_valid),
    .out_o(parsed), .out_data_o(parsed_data), .out_padding_o(parsed_padding),
    .out_valid_o(parsed_valid), .verdict_o(verdict), .raw_o(raw), .packet_o(packet),
    .claim_o(claim), .payload_offset_o(payload_offset)
  );

  packet_ring u_ring (
    .clk_i, .rst_i, .data_i(parsed_data), .write_i(parsed_valid), .padding_i(parsed_padding),
    .frame_ends_i(judged), .good_i(verdict == VerdictPacket || raw), .packet_i(packet),
    .claim_i(claim), .payload_offset_i(payload_offset),
    .overflow_o(overflow), .spare_o(ring_spare), .crowded_o(mac_rx_crowded_o),
    .pressed_o(ring_pressed),
    .stored_o(stored), .stored_valid_o(stored_valid), .stored_ready_i(stored_ready),
    .read_i(rx_read_i), .read_row_i(rx_read_row_i), .read_data_o(rx_read_bytes_o),
    .release_i(rx_release_i), .release_valid_i(rx_release_valid_i)
  );

  steering u_steering (
    .clk_i, .rst_i, .table_write_i, .clearing_o(steering_clearing), .raw_wanted_o(raw_wanted),
    .qp_i(stored.packet.qp), .steered_i(stored.claim.steered), .ip_i(stored.claim.destination_ip),
    .raw_i(HasRawQueues && stored.claim.service == ServiceRaw),
    .in_valid_i(stored_valid), .in_ready_o(stored_ready),
    .out_o(target), .out_valid_o(target_valid), .out_ready_i(target_ready)
  );

  path_check u_check (
    .clk_i, .rst_i, .port_i(port),
    .in_i(stored), .in_target_i(target), .in_valid_i(target_valid), .in_ready_o(target_ready),
    .read_o(rx_reads), .read_qp_o(rx_qp),
    .found_i(rx_found), .path_i(rx_path), .address_i(rx_address),
    .out_o(rx_packet_o), .outcome_o(outcome),
    .out_valid_o(rx_packet_valid_o), .out_ready_i(rx_packet_ready_i)
  );

  slow_receive u_slow_rx (
    .clk_i, .rst_i, .in_i(parsed), .in_data_i(parsed_data), .in_valid_i(parsed_valid),
    .wanted_i(verdict == VerdictFirmware), .dropped_o(slow_rx_dropped),
    .word_o(fw_rx_o), .word_valid_o(fw_rx_valid_o), .word_ready_i(fw_rx_ready_i)
  );

  // Whatever else is under way either ends within a few cycles or waits for an input.
  assign busy_o = clearing_o || bare_valid || sources_valid != '0 || received_valid
               || stored_valid || rx_packet_valid_o;

  wire checked = rx_packet_valid_o && rx_packet_ready_i;

  always_ff @(posedge clk_i) begin
    cnp_valid_o <= checked && outcome == OutcomeCnp && !rst_i;
    if (checked) cnp_qp_o <= rx_packet_o.packet.qp;

    events_o <= '0;
    events_o[NetCounterTxFrames] <=
        mac_tx_valid_o && mac_tx_ready_i && mac_tx_last_o && !sends_pause;
    events_o[NetCounterTxPackets] <= sends;
    events_o[NetCounterLoopbackPackets] <= loops;
    events_o[NetCounterTxCancelled] <= sealed_valid && sealed_ready && sealed.bad;
    events_o[NetCounterTxSpoofed] <= spoofed;
    events_o[NetCounterTxPauses] <= sends_pause;
    events_o[NetCounterRxPauses] <= is_pause;
    events_o[NetCounterPauseStorms] <= gave_up;
    events_o[NetCounterRxCnps] <= cnp_valid_o;
    events_o[NetCounterTxFirmwareDrops] <= slow_tx_dropped;

    events_o[NetCounterRxFrames] <= mac_rx_valid_i && mac_rx_last_i && !is_pause;
    if (judged) begin
      events_o[NetCounterRxMacErrors] <= verdict == VerdictMacError;
      events_o[NetCounterRxOtherProtocol] <= verdict == VerdictOtherProtocol;
      events_o[NetCounterRxMalformed] <= verdict == VerdictMalformed;
      events_o[NetCounterRxBadIcrc] <= verdict == VerdictBadIcrc;
      events_o[NetCounterRxOtherService] <= verdict == VerdictOtherService;
      events_o[NetCounterRxBadOpcode] <= verdict == VerdictBadOpcode;
      events_o[NetCounterRxTooLong] <= verdict == VerdictTooLong;
    end
    events_o[NetCounterRxOverflows] <= overflow;
    events_o[NetCounterFirmwareDrops] <= slow_rx_dropped;

    if (checked) begin
      events_o[NetCounterRxPackets] <= outcome == OutcomeAccepted;
      events_o[NetCounterRxUnknownGroup] <= outcome == OutcomeUnknownGroup;
      events_o[NetCounterRxUnknownQp] <= outcome == OutcomeUnknownQp;
      events_o[NetCounterRxWrongService] <= outcome == OutcomeWrongService;
      events_o[NetCounterRxWrongVlan] <= outcome == OutcomeWrongVlan;
      events_o[NetCounterRxWrongIpVersion] <= outcome == OutcomeWrongIpVersion;
      events_o[NetCounterRxWrongAddress] <= outcome == OutcomeWrongAddress;
      events_o[NetCounterRxWrongSource] <= outcome == OutcomeWrongSource;
      events_o[NetCounterRxWrongPkey] <= outcome == OutcomeWrongPkey;
      events_o[NetCounterRxWrongQkey] <= outcome == OutcomeWrongQkey;
      events_o[NetCounterRxRawFrames] <= outcome == OutcomeRaw;
      events_o[NetCounterRxNoRawQueue] <= outcome == OutcomeNoRawQueue;
    end
    if (rst_i) events_o <= '0;
  end
endmodule
