// Resets functions, one at a time: clears its MSI-X state, abandons its reads, has firmware destroy
// what it owned and wipes its registers. A function is in reset from the cycle after the request
// until that is done. Its config requests are told to retry meanwhile, as are all during boot, but
// only until RetryTicks pass without progress. finished_o depends combinationally on flr_i.
module config_resets
  import profile_pkg::*, hca_pkg::*, host_pkg::*, config_pkg::*;
#(
  parameter int unsigned RetryTicks = 500_000
) (
  input  logic  clk_i,
  input  logic  rst_i,
  input  tick_t now_i,
  output logic  busy_o,
  output wake_t wake_o,

  input  logic booted_i,
  input  fn_t  flr_fn_i,
  input  logic flr_i,
  input  fn_t  vfs_i,  // When this falls to zero, the VFs that it counted are removed.

  output fn_set_t resetting_o,
  output logic    booting_o,
  output logic    patient_o,  // The bound on retries has not been reached.

  output fn_t              fn_o,  // For all of the following.
  output logic             msix_valid_o,
  input  logic             msix_ready_i,
  output logic             flush_o,
  input  logic             flushed_i,
  output logic             firmware_valid_o,
  input  logic             firmware_ready_i,
  input  logic             reports_waiting_i,
  input  logic             report_written_i,
  output register_access_t wipe_o,
  output logic             wipe_valid_o,
  input  logic             wipe_ready_i,
  output logic             finished_o
);
  typedef enum logic [2:0] {
    Search,
    ClearMsix,
    FlushReads,
    Firmware,
    AwaitReports,
    WipeAer,
    WipeStatus,
    Finish
  } state_e;

  state_e state_q;
  fn_t cursor_q, vfs_q, removals_q;  // VFs 1 to removals_q await their removal.
  fn_t flrs_q;  // How many VFs are in reset, outside a removal.
  logic [$clog2(VfReports):0] reports_written_q;
  logic removing_q, expired;

  // During a removal every VF is in reset. Any enabled meanwhile are thus still unused, and need no
  // removal of their own.
  wire any_removal = removals_q != '0;
  wire any_reset = any_removal || resetting_o[0] || flrs_q != '0;
  wire removal_starts = vfs_i == '0 && vfs_q != '0 && !any_removal;
  wire removal_ends = finished_o && removing_q && removals_q == fn_t'(1);
  wire flr_ends = finished_o && (fn_o == '0 || !any_removal);

  assign busy_o = expired
      || (any_reset && !(state_q inside {Firmware, AwaitReports, WipeAer, WipeStatus}));
  assign msix_valid_o = state_q == ClearMsix;
  assign flush_o = state_q == FlushReads;
  assign firmware_valid_o = state_q == Firmware;
  assign wipe_valid_o = state_q == WipeAer || state_q == WipeStatus;
  assign finished_o = state_q == Finish && !flr_i;  // They share a write port.
  assign wipe_o = '{
    fn: fn_o,
    offset: (state_q == WipeAer ? AerCap : CommandStatus) | offset_t'(regs_pkg::VfAccessWipe),
    write: 1'b1,
    byte_enable: 4'hf,
    data: '0
  };

  always_ff @(posedge clk_i) begin
    unique case (state_q)
      Search:
      if (any_reset) begin
        {removing_q, fn_o} <= {any_removal, any_removal ? removals_q : cursor_q};
        if (!any_removal) cursor_q <= cursor_q == fn_t'(NumVfs) ? '0 : cursor_q + 1'b1;
        if (any_removal || resetting_o[cursor_q]) state_q <= ClearMsix;
      end else if (flr_i) begin
        cursor_q <= flr_fn_i;
      end
      ClearMsix: if (msix_ready_i) state_q <= FlushReads;
      FlushReads: if (flushed_i) state_q <= Firmware;
      Firmware: if (firmware_ready_i) state_q <= fn_o == '0 ? Finish : AwaitReports;
      // Errors from before the reset are gone once a queueful has been written. AER is sticky: it
      // outlasts an FLR, but not its VF.
      AwaitReports:
      if (!reports_waiting_i || reports_written_q[$clog2(VfReports)])
        state_q <= removing_q ? WipeAer : WipeStatus;
      WipeAer: if (wipe_ready_i) state_q <= WipeStatus;
      WipeStatus: if (wipe_ready_i) state_q <= Finish;
      Finish: if (finished_o) state_q <= Search;
    endcase

    if (report_written_i) reports_written_q <= reports_written_q + 1'b1;
    if (state_q != AwaitReports) reports_written_q <= '0;

    if (flr_i || flr_ends) resetting_o[flr_i ? flr_fn_i : fn_o] <= flr_i;
    if (removal_starts) resetting_o[NumVfs:1] <= ~NumVfs'(0);
    if (removal_ends) resetting_o[NumVfs:1] <= NumVfs'(0);

    if (flr_i && flr_fn_i != '0 && !resetting_o[flr_fn_i]) flrs_q <= flrs_q + 1'b1;
    if (flr_ends && fn_o != '0) flrs_q <= flrs_q - 1'b1;
    if (removal_starts) flrs_q <= '0;

    vfs_q <= vfs_i;
    if (removal_starts) removals_q <= vfs_q;
    if (finished_o && removing_q) removals_q <= removals_q - 1'b1;

    if (expired) patient_o <= 1'b0;
    if (booted_i || expired) booting_o <= 1'b0;
    if (!booting_o && !any_reset) patient_o <= 1'b1;

    if (rst_i) begin
      state_q <= Search;
      resetting_o <= fn_set_t'(0);
      {cursor_q, vfs_q, removals_q, flrs_q} <= '0;
      {booting_o, patient_o} <= 2'b11;
    end
  end

  pcie_deadline #(.Ticks(RetryTicks)) u_bound (
    .clk_i, .now_i, .run_i(patient_o && (booting_o || any_reset)), .restart_i(rst_i || finished_o),
    .expired_o(expired), .wake_o
  );
endmodule
