// Keeps received packets for the transport: their frames in a ring of beats, their descriptors in a
// queue. Every frame is written as it passes, and rolled back unless it proves a datagram, a
// packet with payload or a raw frame. A beat in any cycle, with no ready; the descriptor is offered
// one or two cycles after the last.
module packet_ring
  import profile_pkg::*, hca_pkg::*, packet_pkg::*, header_pkg::*, net_pkg::*;
(
  input  logic           clk_i,
  input  logic           rst_i,
  input  data_t          data_i,
  input  logic           write_i,
  input  logic           padding_i,  // Only a raw frame needs this beat.
  input  logic           frame_ends_i,  // With its last write.
  input  logic           good_i,  // With frame_ends_i: it is to be kept, as described below.
  input  packet_t        packet_i,
  input  claim_t         claim_i,
  input  header_bytes_t  payload_offset_i,
  output logic           overflow_o,  // That packet is dropped for want of room.
  output logic           spare_o,  // Another packet would fit, and still leave room for the wire's.
  output logic           crowded_o,  // The wire should pause; two more packets would still fit.
  output logic           pressed_o,  // The same, but later, so that loopback alone never pauses it.

  output stored_packet_t stored_o,
  output logic           stored_valid_o,
  input  logic           stored_ready_i,
  input  logic           read_i,
  input  rx_row_t        read_row_i,
  output data_t          read_data_o,
  input  rx_position_t   release_i,
  input  logic           release_valid_i
);
  typedef logic [$bits(rx_row_t):0] pointer_t;  // The top bit counts laps.
  typedef logic [$clog2(RxPackets + 2)-1:0] count_t;
  localparam int unsigned SpareBelowBytes = 3 * RxBufferBytes / 8;

  if (SpareBelowBytes + 2 * LongestFrame > RxBufferBytes || RxPackets < 16) begin : g_too_small
    $error("a profile needs RxBufferBytes of 16384 or more, and RxPackets of 16 or more; ",
           "with raw queues, of four times RawFrameBytes");
  end

  pointer_t head_q, frame_q, tail_q;  // The oldest row kept, this frame's first, and its next.
  pointer_t unpadded_q;  // The row after this frame's last that is not padding.
  count_t queued_q;
  logic truncated_q, padding_lost_q, queue_ready;
  stored_packet_t stored;

  wire pointer_t used = tail_q - head_q;
  wire full = used == pointer_t'(RxRows);
  wire is_raw = HasRawQueues && claim_i.service == regs_pkg::ServiceRaw;
  wire writes = write_i && !full && (HasRawQueues || !padding_i);
  wire truncated = truncated_q || (write_i && full && !padding_i);
  wire padding_lost = padding_lost_q || (write_i && full);
  wire needs_rows = is_kept(packet_i.payload_bytes, claim_i.service);
  wire arrives = frame_ends_i && good_i;
  wire keeps = arrives && queue_ready && !(needs_rows && truncated) && !(is_raw && padding_lost);
  wire pointer_t tail_d = tail_q + pointer_t'(writes);
  // A packet's padding is given back at once, since its release would not reach that far.
  wire pointer_t next_frame = HasRawQueues && padding_i && !is_raw ? unpadded_q : tail_d;
  wire unused_lane = ^release_i[LaneBits-1:0];

  assign overflow_o = arrives && !keeps;

  always_comb begin
    stored = '{packet: packet_i, claim: claim_i, position: {frame_q, lane_t'(0)}};
    if (needs_rows) stored.position += rx_position_t'(payload_offset_i);
  end

  always_ff @(posedge clk_i) begin
    tail_q <= tail_d;
    truncated_q <= truncated && !frame_ends_i;
    padding_lost_q <= padding_lost && !frame_ends_i;
    if (write_i && !padding_i) unpadded_q <= tail_d;
    if (keeps && needs_rows) {frame_q, tail_q} <= {2{next_frame}};
    else if (frame_ends_i) tail_q <= frame_q;
    if (release_valid_i) head_q <= release_i[LaneBits+:$bits(pointer_t)];
    queued_q <= queued_q + count_t'(keeps) - count_t'(stored_valid_o && stored_ready_i);
    spare_o <= used < pointer_t'(SpareBelowBytes / DataBytes) && queued_q < count_t'(RxPackets / 2);
    crowded_o <=
        used >= pointer_t'(SpareBelowBytes / DataBytes) || queued_q >= count_t'(RxPackets / 4);
    // It lasts until loopback could start again, so that each pause is worth its two frames.
    if (spare_o) pressed_o <= 1'b0;
    if (used >= pointer_t'(RxRows * 9 / 16) || queued_q >= count_t'(RxPackets * 9 / 16))
      pressed_o <= 1'b1;
    if (rst_i) {pressed_o, head_q, frame_q, tail_q, queued_q, truncated_q, padding_lost_q} <= '0;
  end

  ram #(.word_t(data_t), .Depth(RxRows)) u_rows (
    .clk_i, .write_i(writes), .write_address_i(rx_row_t'(tail_q)), .write_data_i(data_i),
    .read_i, .read_address_i(read_row_i), .read_data_o
  );

  fifo #(.item_t(stored_packet_t), .Depth(RxPackets)) u_queue (
    .clk_i, .rst_i, .in_i(stored), .in_valid_i(keeps), .in_ready_o(queue_ready),
    .out_o(stored_o), .out_valid_o(stored_valid_o), .out_ready_i(stored_ready_i)
  );

`ifndef SYNTHESIS
  releases_only_what_is_kept: assert property (@(posedge clk_i) disable iff (rst_i)
    pointer_t'(frame_q - head_q) <= pointer_t'(RxRows));
`endif
endmodule
