// Joins the MAC to all that offer it whole frames, and loopback to what it receives.
//
// Outwards, the sources take turns by frame. Inwards the wire comes first: a loopback frame starts
// only between the wire's frames, and what arrives meanwhile waits in a queue that holds more than
// the longest frame. Frames from the wire take two cycles; all else passes combinationally.
module port_switch
  import profile_pkg::*, hca_pkg::*, net_pkg::*;
#(
  parameter int unsigned Sources = 2
) (
  input  logic                clk_i,
  input  logic                rst_i,
  input  beat_t [Sources-1:0] sources_i,
  input  data_t               sources_data_i[Sources],
  input  logic [Sources-1:0]  sources_valid_i,
  output logic [Sources-1:0]  sources_ready_o,
  input  beat_t               local_i,
  input  data_t               local_data_i,
  input  logic                local_valid_i,
  output logic                local_ready_o,

  output beat_t received_o,
  output data_t received_data_o,
  output logic  received_valid_o,
  input  logic  receiver_spare_i,  // A loopback frame may start.

  input  beat_t wire_rx_i,
  input  data_t wire_rx_data_i,
  input  logic  wire_rx_valid_i,
  output beat_t wire_tx_o,
  output data_t wire_tx_data_o,
  output logic  wire_tx_valid_o,
  input  logic  wire_tx_ready_i
);
  localparam int unsigned WaitingBeats = 2 ** $clog2(LongestFrame / DataBytes + 4);

  // Outwards.
  logic [$clog2(Sources)-1:0] source;

  round_robin #(.Ways(Sources)) u_turn (
    .clk_i, .rst_i, .request_i(sources_valid_i), .choice_o(source),
    .done_i(wire_tx_valid_o && wire_tx_ready_i && wire_tx_o.last)
  );

  assign wire_tx_o = sources_i[source];
  assign wire_tx_data_o = sources_data_i[source];
  assign wire_tx_valid_o = sources_valid_i[source];
  assign sources_ready_o = Sources'(wire_tx_ready_i) << source;

  // Inwards.
  beat_t waiting;
  data_t waiting_data;
  logic waiting_valid, waiting_room;
  logic in_frame_q, looping_q;

  wire may_loop = in_frame_q ? looping_q : receiver_spare_i && !waiting_valid;
  wire looping = local_valid_i && may_loop;

  fifo #(.item_t(logic [$bits(beat_t)+$bits(data_t)-1:0]), .Depth(WaitingBeats)) u_waiting (
    .clk_i, .rst_i,
    .in_i({wire_rx_i, wire_rx_data_i}), .in_valid_i(wire_rx_valid_i), .in_ready_o(waiting_room),
    .out_o({waiting, waiting_data}), .out_valid_o(waiting_valid), .out_ready_i(!looping)
  );

  assign received_o = looping ? local_i : waiting;
  assign received_data_o = looping ? local_data_i : waiting_data;
  assign received_valid_o = looping || waiting_valid;
  assign local_ready_o = may_loop;

  always_ff @(posedge clk_i) begin
    if (received_valid_o) {in_frame_q, looping_q} <= {!received_o.last, looping};
    if (rst_i) in_frame_q <= 1'b0;
  end

`ifndef SYNTHESIS
  wire_never_waits: assert property (@(posedge clk_i) disable iff (rst_i) waiting_room);
`endif
endmodule
