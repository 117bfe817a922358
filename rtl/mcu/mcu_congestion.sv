// What firmware's rate law works from: the QPs that CNPs have come for, and a timer of its own.
// A CNP that finds the queue full is lost; more follow while the congestion lasts.
module mcu_congestion
  import regs_pkg::*, hca_pkg::*, mcu_pkg::*;
(
  input  logic            clk_i,
  input  logic            rst_i,
  input  tick_t           now_i,
  output wake_t           wake_o,
  input  qp_t             cnp_qp_i,
  input  logic            cnp_valid_i,
  input  mcu_access_t     access_i,
  input  logic [15:0]     access_data_i,
  output logic            pending_o,
  output mcu_congestion_t value_o
);
  wake_t timer_q;
  qp_t qp;
  logic due_q, queued, unused_ready;

  fifo #(.item_t(qp_t), .Depth(256)) u_cnps (
    .clk_i, .rst_i, .in_i(cnp_qp_i), .in_valid_i(cnp_valid_i), .in_ready_o(unused_ready),
    .out_o(qp), .out_valid_o(queued), .out_ready_i(reads(access_i, McuCongestionOffset))
  );

  assign pending_o = queued || due_q;
  assign value_o = '{qp: 16'(qp), has_qp: queued, due: due_q, default: '0};
  assign wake_o = '{timer_q.valid && !due_q, timer_q.tick};

  always_ff @(posedge clk_i) begin
    if (timer_q.valid && not_after(timer_q.tick, now_i)) due_q <= 1'b1;
    if (writes(access_i, McuCongestionOffset))
      {timer_q, due_q} <= {access_data_i != '0, now_i + tick_t'(access_data_i), 1'b0};
    if (rst_i) {timer_q.valid, due_q} <= '0;
  end
endmodule
