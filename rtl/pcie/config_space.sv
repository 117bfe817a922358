// Config space of the PF and its VFs, with MSI-X, error reporting and resets. It knows nothing of
// TLPs. One access at a time: a read is ready in its first cycle from flip-flops and in its third
// from SRAM. claim_o and the access's answer depend combinationally on their requests.
module config_space
  import profile_pkg::*, hca_pkg::*, host_pkg::*, config_pkg::*;
(
  input  logic           clk_i,
  input  logic           rst_i,
  input  logic           hot_reset_i,
  input  tick_t          now_i,
  output logic           busy_o,
  output wake_t          wake_o,
  output config_events_t events_o,

  output settings_t settings_o,
  output fn_set_t   bus_masters_o,
  output fn_set_t   resetting_o,
  output fn_set_t   closed_o,  // Functions whose BARs must not be reached.

  input  logic        decode_memory_i,  // As on config_decode.
  input  logic [63:0] decode_address_i,
  input  logic        decode_type1_i,
  input  routing_id_t decode_id_i,
  output claim_t      claim_o,

  input  register_access_t access_i,
  input  logic             access_names_bus_i,  // A write then teaches the PF its bus number.
  input  logic [7:0]       access_bus_i,
  input  logic             access_valid_i,
  output logic             access_ready_o,
  output logic             access_retry_o,
  output logic [31:0]      access_data_o,

  input  register_access_t msix_i,  // A dword of BAR 0's second page.
  input  logic             msix_valid_i,
  output logic             msix_ready_o,
  output logic [31:0]      msix_data_o,
  input  interrupt_t       interrupt_i,
  input  logic             interrupt_valid_i,
  output logic             interrupt_ready_o,
  output logic             interrupt_waiting_o,

  input  error_t       error_i,
  input  logic [127:0] error_header_i,
  input  logic         error_valid_i,

  output message_t message_o,  // The offer may change or be withdrawn.
  output logic     message_valid_o,
  input  logic     message_taken_i,

  output fn_t  pending_fn_o,
  output logic pending_asked_o,
  input  logic pending_i,  // That function has reads in flight.
  output logic flush_o,  // Abandon the reads of functions in reset.

  input  product_t         product_i,
  input  logic             firmware_ready_i,
  output register_access_t config_o,
  output logic             config_valid_o,
  input  logic             config_ready_i,
  input  logic [31:0]      config_data_i,
  output fn_t              function_reset_o,
  output logic             function_reset_valid_o,
  input  logic             function_reset_ready_i
);
  localparam int unsigned BusMasterBit = 2;
  localparam int unsigned InitiateFlrBit = 15;
  localparam int unsigned TransactionsPendingBit = 21;

  fn_set_t bus_masters_q;
  logic [7:0] bus_q;
  logic under_way_q, in_msix_q, in_tiers_q, write_q, had_vfs_q;

  windows_t windows;
  error_enables_t error_enables;
  report_t vf_report;
  register_access_t log_access, wipe_access;
  message_t interrupt_message;
  fn_t vf_send_fn;
  wake_t tiers_wake, resets_wake;
  logic [31:0] register_data, error_data, tier_data;
  logic [2:0] pf_send, vf_send;
  logic [1:0] msix_control;
  logic booting, patient, msix_clearing, tiers_clearing, msix_busy, tiers_busy, resets_busy;
  logic control_ready, clear_valid, clear_ready, host_ready, late, reset_finished, masked;
  logic vf_report_valid, report_lost, reports_waiting, log_last, log_valid, log_ready;
  logic wipe_valid, wipe_ready;

  // An access's first cycle answers a read of flip-flops, or a retry. It plans any other, which
  // is then finished even if a reset overtakes it. Only the upper half of a status dword is outside
  // flip-flops. Past the bound on retries, a VF that is still in reset reads as if it held nothing.
  wire fn_t fn = access_i.fn;
  wire vf = fn != '0;
  wire in_reset = resetting_o[fn];
  wire at_command = access_i.offset == CommandStatus;
  wire at_device = access_i.offset == DeviceControlStatus;
  wire needs_msix = access_i.offset == MsixCap && (!vf || product_i.vf_msix);
  wire absent_aer = product_i.vf_after_ari != AerCap && access_i.offset[11:6] == AerCap[11:6];
  wire needs_tiers = vf && !absent_aer && (access_i.offset >= AerCap
      || ((at_command || at_device) && access_i.byte_enable[3:2] != '0));
  assign access_retry_o = !under_way_q && (booting || (in_reset && patient));
  wire plans = access_valid_i && !under_way_q && !access_retry_o && !(vf && in_reset)
      && (access_i.write || needs_msix || needs_tiers);
  wire finishes = in_msix_q ? control_ready : !in_tiers_q || host_ready;
  assign access_ready_o = under_way_q ? finishes : !plans;

  wire flr = write_q && at_device && access_i.byte_enable[1] && access_i.data[InitiateFlrBit];
  wire pf_reset = hot_reset_i || (flr && !vf);
  wire asks_pending = access_valid_i && at_device;

  always_comb begin
    access_data_o = register_data;
    if (!vf) access_data_o |= error_data;
    if (in_tiers_q) access_data_o |= tier_data;
    if (in_msix_q) access_data_o[31:30] = msix_control;
    if (at_command) access_data_o[BusMasterBit] = bus_masters_q[fn];
    if (at_device) access_data_o[TransactionsPendingBit] = pending_i;
  end

  always_ff @(posedge clk_i) begin
    if (finishes) {under_way_q, in_msix_q, in_tiers_q} <= '0;
    if (plans) {under_way_q, in_msix_q, in_tiers_q} <= {1'b1, needs_msix, needs_tiers};
    write_q <= plans && access_i.write;
    had_vfs_q <= windows.vfs != '0;
    if (write_q && access_names_bus_i) bus_q <= access_bus_i;
    if (flr || (write_q && at_command && access_i.byte_enable[0] && !in_reset))
      bus_masters_q[fn] <= at_command && access_i.data[BusMasterBit];
    if (rst_i || (had_vfs_q && windows.vfs == '0)) bus_masters_q[NumVfs:1] <= NumVfs'(0);
    if (rst_i || hot_reset_i) bus_masters_q[0] <= 1'b0;
    if (rst_i) {bus_q, under_way_q, in_msix_q, in_tiers_q, write_q} <= '0;
  end

  // The PF's BARs open again if firmware never finishes its reset, so that the host can recover it.
  always_comb begin
    closed_o = resetting_o;
    if (!patient) closed_o[0] = 1'b0;
  end

  always_comb begin
    bus_masters_o = bus_masters_q;
    if (!settings_o.awake) bus_masters_o = fn_set_t'(0);
  end

  assign pending_fn_o = asks_pending ? fn : function_reset_o;
  assign pending_asked_o = asks_pending || flush_o;

  // Error messages go first, the gravest of them foremost.
  wire [2:0] owed = pf_send != '0 ? pf_send : vf_send;
  wire [2:0] gravest = owed[SendFatal] ? 3'b100 : owed[SendNonFatal] ? 3'b010 : owed;
  wire is_error = owed != '0;
  wire forbidden = interrupt_waiting_o && !bus_masters_o[interrupt_message.fn];
  wire interrupt_sent = message_taken_i && !is_error;

  assign message_valid_o = is_error || (interrupt_waiting_o && !forbidden);
  always_comb begin
    message_o = interrupt_message;
    if (is_error) begin
      message_o.fn = pf_send != '0 ? '0 : vf_send_fn;
      message_o.is_error = 1'b1;
      message_o.data[7:0] = owed[SendFatal] ? 8'h33 : owed[SendNonFatal] ? 8'h31 : 8'h30;
    end
  end

  assign busy_o = msix_busy || tiers_busy || resets_busy || is_error;
  assign wake_o = earlier(tiers_wake, resets_wake);
  assign events_o = '{
    interrupt_sent: interrupt_sent,
    interrupt_masked: masked,
    interrupt_forbidden: forbidden,
    retried: access_valid_i && access_retry_o,
    firmware_served: config_valid_o && config_ready_i,
    firmware_late: late,
    function_reset: reset_finished
  };

  config_decode u_decode (
    .windows_i(windows), .bus_i(bus_q), .ari_i(settings_o.ari),
    .memory_i(decode_memory_i), .address_i(decode_address_i),
    .type1_i(decode_type1_i), .id_i(decode_id_i), .claim_o
  );

  config_registers u_registers (
    .clk_i, .rst_i(rst_i || hot_reset_i), .pf_reset_i(pf_reset),
    .access_i, .pf_write_i(write_q && !vf), .data_o(register_data), .product_i,
    .bus_i(bus_q), .settings_o, .windows_o(windows), .error_enables_o(error_enables)
  );

  config_errors u_errors (
    .clk_i, .rst_i, .pf_reset_i(pf_reset), .enables_i(error_enables),
    .access_i, .pf_write_i(write_q && !vf), .pf_data_o(error_data),
    .error_i, .header_i(error_header_i), .error_valid_i(error_valid_i && !closed_o[error_i.fn]),
    .vf_report_o(vf_report), .vf_report_valid_o(vf_report_valid), .vf_report_lost_i(report_lost),
    .pf_send_o(pf_send), .pf_sent_i(message_taken_i ? gravest : '0)
  );

  config_vf_logger u_logger (
    .clk_i, .rst_i, .waiting_o(reports_waiting),
    .report_i(vf_report), .header_i(error_header_i), .report_valid_i(vf_report_valid),
    .lost_o(report_lost),
    .access_o(log_access), .access_last_o(log_last), .access_valid_o(log_valid),
    .access_ready_i(log_ready), .access_late_i(late),
    .send_fn_o(vf_send_fn), .send_o(vf_send), .sent_i(message_taken_i && pf_send == '0)
  );

  config_vf_tiers u_tiers (
    .clk_i, .rst_i, .now_i, .busy_o(tiers_busy), .wake_o(tiers_wake), .clearing_o(tiers_clearing),
    .access_i({wipe_access, log_access, access_i}), .last_i({1'b1, log_last, 1'b1}),
    .valid_i({wipe_valid, log_valid, in_tiers_q}),
    .ready_o({wipe_ready, log_ready, host_ready}), .data_o(tier_data), .late_o(late),
    .firmware_ready_i, .firmware_o(config_o), .firmware_valid_o(config_valid_o),
    .firmware_done_i(config_ready_i), .firmware_data_i(config_data_i)
  );

  config_msix u_msix (
    .clk_i, .rst_i, .busy_o(msix_busy), .clearing_o(msix_clearing), .masked_o(masked),
    .table_i(msix_i), .table_valid_i(msix_valid_i), .table_ready_o(msix_ready_o),
    .table_data_o(msix_data_o),
    .control_fn_i(fn), .control_write_i(access_i.write && access_i.byte_enable[3]),
    .control_i(access_i.data[31:30]), .control_valid_i(in_msix_q),
    .control_ready_o(control_ready), .control_o(msix_control),
    .clear_fn_i(function_reset_o), .clear_valid_i(clear_valid), .clear_ready_o(clear_ready),
    .interrupt_i, .interrupt_valid_i, .interrupt_ready_o,
    .message_o(interrupt_message), .message_valid_o(interrupt_waiting_o),
    .message_ready_i(interrupt_sent || forbidden)
  );

  config_resets u_resets (
    .clk_i, .rst_i, .now_i, .busy_o(resets_busy), .wake_o(resets_wake),
    .booted_i(firmware_ready_i && !msix_clearing && !tiers_clearing),
    .flr_fn_i(hot_reset_i ? '0 : fn), .flr_i(flr || hot_reset_i), .vfs_i(windows.vfs),
    .resetting_o, .booting_o(booting), .patient_o(patient),
    .fn_o(function_reset_o), .msix_valid_o(clear_valid), .msix_ready_i(clear_ready),
    .flush_o, .flushed_i(!asks_pending && !pending_i),
    .firmware_valid_o(function_reset_valid_o), .firmware_ready_i(function_reset_ready_i),
    .reports_waiting_i(reports_waiting), .report_written_i(log_ready && log_last),
    .wipe_o(wipe_access), .wipe_valid_o(wipe_valid), .wipe_ready_i(wipe_ready),
    .finished_o(reset_finished)
  );
endmodule
