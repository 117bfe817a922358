// For `make bench`: what the stage that makes packets does in this cycle, or what it waits for. It
// only watches, and is no part of the adapter. The causes are those of Stall in model.h.
module stall_probe
  import queue_pkg::*;
(
  input logic    clk_i,
  input logic    making_i,
  input logic    blocked_i,  // No packet may be made, or one that is made cannot go on.
  input logic    port_is_full_i,  // 2 KiB wait there, or it takes no more.
  input logic    held_i,
  input logic    scheduling_i,
  input logic    fetching_i,
  input report_e report_i,
  input logic    report_valid_i
);
  typedef enum logic [7:0] {Making, Wire, Payload, Acks, Scheduler, Wqes, Nothing} cause_e;
  cause_e cause  /*verilator public_flat_rd*/;
  logic parked_q;

  always_ff @(posedge clk_i) begin
    if (report_valid_i) parked_q <= report_i == ReportBlocked;
    cause <= making_i ? Making : blocked_i ? (port_is_full_i ? Wire : Payload) : held_i ? Acks :
        scheduling_i ? Scheduler : fetching_i ? Wqes : parked_q ? Acks : Nothing;
  end
endmodule

bind tx_path stall_probe u_stall_probe (
  .clk_i,
  .making_i((busy[2] && !hold_requester_i && requesting_ready) || u_replier.in_turn_q),
  .blocked_i(open != '1 || (u_admission.offered != '0 && !job_valid)),
  .port_is_full_i((egresses_i.backlogs & {packet_pkg::Egresses{12'hfe0}}) != '0 ||
                  (fragment_valid_o && !fragment_ready_i)),
  .held_i(hold_requester_i),
  .scheduling_i(busy[5] || send_turn_valid || granted_valid || reply_turn_valid),
  .fetching_i(u_slots.pending_valid || busy[0]),
  .report_i(reporting.kind), .report_valid_i(reporting_valid)
);
