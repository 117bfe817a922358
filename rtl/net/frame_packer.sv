// Packs a packet's headers and payload fragments into full beats: the one realignment on the way
// out. Lanes past the end of the frame are zero, and a cancelled frame ends `bad`.
// Each beat of header and each fragment takes a cycle; the last beat leaves two cycles after the
// last fragment, overlapping the next header. Both readies depend combinationally on out_ready_i.
module frame_packer
  import profile_pkg::*, hca_pkg::*, packet_pkg::*, header_pkg::*, net_pkg::*;
(
  input  logic          clk_i,
  input  logic          rst_i,
  input  header_image_t header_i,
  input  logic          header_valid_i,
  output logic          header_ready_o,
  input  fragment_t     fragment_i,
  input  data_t         fragment_data_i,
  input  logic          fragment_valid_i,
  output logic          fragment_ready_o,
  output beat_t         out_o,
  output data_t         out_data_o,
  output format_t       out_format_o,
  output origin_t       out_origin_o,
  output logic          out_valid_o,
  input  logic          out_ready_i
);
  localparam beat_bytes_t Full = beat_bytes_t'(DataBytes);
  typedef logic [$clog2(HeaderBeats)-1:0] index_t;

  // The beat being filled. It leaves only when more follows or the frame ends, so it is not empty.
  beat_t held_q;
  data_t held_data_q;
  format_t held_format_q;
  origin_t held_origin_q;
  logic held_valid_q, in_payload_q;
  index_t index_q;

  wire advance = !out_valid_o || out_ready_i;
  wire header_bytes_t header_end = header_i.bytes - 1'b1;
  wire header_ends = header_i.origin.raw || index_q == index_t'(header_end >> LaneBits);
  wire beat_bytes_t room = Full - held_q.bytes;
  wire overflows = fragment_i.bytes > room;

  assign header_ready_o = advance && !in_payload_q && header_ends;
  assign fragment_ready_o = advance && in_payload_q;

  // The fragment, turned so that its first byte lies in the first free lane.
  function automatic data_t rotated();
    lane_t lanes = fragment_i.lane - lane_t'(held_q.bytes);
    return data_t'({2{fragment_data_i}} >> {lanes, 3'b0});
  endfunction

  always_ff @(posedge clk_i) begin
    if (advance) begin
      out_valid_o  <= in_payload_q ? fragment_valid_i && overflows : held_valid_q;
      out_format_o <= held_format_q;
      out_origin_o <= held_origin_q;
    end

    if (advance && in_payload_q && fragment_valid_i) begin : take_fragment
      automatic data_t turned = rotated();
      automatic data_t kept = first_lanes(held_q.bytes);
      automatic data_t merged = held_data_q & kept | turned & ~kept;
      out_o <= '{bytes: Full, loopback: held_q.loopback, multicast: held_q.multicast, default: '0};
      out_data_o <= merged;
      held_data_q <= overflows ? turned : merged;
      held_q.bytes <= overflows ? fragment_i.bytes - room : held_q.bytes + fragment_i.bytes;
      held_q.last <= fragment_i.last;
      held_q.bad <= fragment_i.last && fragment_i.cancel;
      in_payload_q <= !fragment_i.last;
    end

    if (advance && !in_payload_q) begin
      if (held_valid_q) begin
        out_o <= held_q;
        out_data_o <= held_data_q & first_lanes(held_q.bytes);
      end
      held_valid_q <= header_valid_i;
      if (header_valid_i) begin
        held_q <= '{
          bytes: Full, loopback: header_i.loopback, multicast: header_i.multicast, default: '0
        };
        {held_format_q, held_origin_q} <= {header_i.format, header_i.origin};
        if (header_ends) held_q.bytes <= beat_bytes_t'(lane_t'(header_end)) + 1'b1;
        if (header_i.origin.raw) held_q.bytes <= '0;
        held_data_q <= header_i.beats[index_q];
        index_q <= header_ends ? '0 : index_q + 1'b1;
        in_payload_q <= header_ends;
      end
    end

    if (rst_i) {out_valid_o, held_valid_q, in_payload_q, index_q} <= '0;
  end

`ifndef SYNTHESIS
  fragment_within_beat: assert property (@(posedge clk_i) disable iff (rst_i)
    !fragment_valid_i || int'(fragment_i.lane) + int'(fragment_i.bytes) <= DataBytes);
`endif
endmodule
