// A buffer of whole frames for each destination: the adapter itself, the wire, and the wire's CNPs,
// which pass a pause. A multicast goes into the first two. The transport makes no more than fits,
// except CNPs, which are dropped if their buffer is half full. Latency as frame_buffer.
module egress_buffers
  import profile_pkg::*, hca_pkg::*, packet_pkg::*, net_pkg::*;
(
  input  logic              clk_i,
  input  logic              rst_i,
  input  logic              paused_i,  // Begin no frame of the wire's buffer.
  input  beat_t             in_i,
  input  data_t             in_data_i,
  input  logic              in_is_cnp_i,
  input  logic              in_valid_i,
  output logic              in_ready_o,

  // By EgressLocal, EgressWire and EgressCnp.
  output backlog_t [2:0]    backlogs_o,
  output beat_t [2:0]       out_o,
  output data_t             out_data_o[3],
  output logic [2:0]        out_valid_o,
  input  logic [2:0]        out_ready_i
);
  localparam int unsigned CnpBytes = 4096;
  logic [2:0] wanted, ready, whole;
  logic offered_q;

  assign wanted[EgressLocal] = in_i.loopback || in_i.multicast;
  assign wanted[EgressWire] = (!in_i.loopback || in_i.multicast) && !in_is_cnp_i;
  assign wanted[EgressCnp] = !in_i.loopback && in_is_cnp_i;
  assign in_ready_o = (wanted & ~ready) == '0;

  for (genvar e = 0; e < 3; e++) begin : g_buffer
    logic [15:0] used;
    beat_t beat;

    always_comb begin
      beat = in_i;
      beat.loopback = e == EgressLocal;
      if (e == EgressCnp && in_i.last && 32'(used) * DataBytes > CnpBytes / 2) beat.bad = 1'b1;
    end

    frame_buffer #(.Bytes(e == EgressCnp ? CnpBytes : TxBufferBytes)) u_frames (
      .clk_i, .rst_i, .used_o(used),
      .in_i(beat), .in_data_i, .in_valid_i(in_valid_i && in_ready_o && wanted[e]),
      .in_ready_o(ready[e]),
      .out_o(out_o[e]), .out_data_o(out_data_o[e]), .out_valid_o(whole[e]),
      .out_ready_i(out_ready_i[e] && out_valid_o[e])
    );
    assign backlogs_o[e] = backlog_t'(32'(used) * DataBytes / 64);
    assign out_valid_o[e] = whole[e] && (e != EgressWire || !paused_i || offered_q);
  end

  always_ff @(posedge clk_i)
    offered_q <= !rst_i && out_valid_o[EgressWire] &&
        !(out_ready_i[EgressWire] && out_o[EgressWire].last);
endmodule
