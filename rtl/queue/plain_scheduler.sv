// Gives turns, a packet each, in a profile without sharing: QPs with requests go round, and so do
// QPs with READ responses and QPs that owe an ACK. Every queue holds all who can be on it.
// A cycle or two of latency. again_ready_o depends combinationally on granted_valid_i.
module plain_scheduler
  import profile_pkg::*, hca_pkg::*, queue_pkg::*;
(
  input  logic        clk_i,
  input  logic        rst_i,
  input  turn_t       granted_i,
  input  logic        granted_valid_i,
  input  turn_t       again_i,
  input  logic        again_valid_i,
  output logic        again_ready_o,
  output turn_t       send_turn_o,
  output logic        send_turn_valid_o,
  input  logic        send_turn_ready_i,

  input  qp_t         replying_i,
  input  logic        wants_ack_i,
  input  logic        wants_read_i,
  output reply_turn_t reply_turn_o,
  output logic        reply_turn_valid_o,
  input  logic        reply_turn_ready_i
);
  qp_t [1:0] first;
  logic [1:0] listed;
  logic [2:0] unused_ready;
  logic is_read;

  assign again_ready_o = !granted_valid_i;

  fifo #(.item_t(turn_t), .Depth(SendSlots)) u_turns (
    .clk_i, .rst_i, .in_i(granted_valid_i ? granted_i : again_i),
    .in_valid_i(granted_valid_i || again_valid_i), .in_ready_o(unused_ready[2]),
    .out_o(send_turn_o), .out_valid_o(send_turn_valid_o), .out_ready_i(send_turn_ready_i)
  );

  // ACKs must not wait for a round of many long responses.
  for (genvar i = 0; i < 2; i++) begin : g_replies
    fifo #(.item_t(qp_t), .Depth(NumQps)) u_list (
      .clk_i, .rst_i,
      .in_i(replying_i), .in_valid_i(i == 0 ? wants_ack_i : wants_read_i),
      .in_ready_o(unused_ready[i]),
      .out_o(first[i]), .out_valid_o(listed[i]), .out_ready_i(reply_turn_ready_i && is_read == i)
    );
  end

  round_robin u_lists (
    .clk_i, .rst_i, .request_i(listed), .choice_o(is_read), .done_i(reply_turn_ready_i)
  );
  assign reply_turn_o = '{qp: first[is_read], is_read: is_read, egress: '0};
  assign reply_turn_valid_o = listed[is_read];
endmodule
