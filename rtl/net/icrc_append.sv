// Ends each frame but a raw one with its pad and ICRC. Lanes past the end must arrive as zero.
// A cycle of latency; one beat a cycle, plus a cycle when the ICRC spills into a beat of its own.
// in_ready_o depends combinationally on out_ready_i.
module icrc_append
  import profile_pkg::*, hca_pkg::*, header_pkg::*, net_pkg::*, crc_pkg::*;
(
  input  logic    clk_i,
  input  logic    rst_i,
  input  beat_t   in_i,
  input  data_t   in_data_i,
  input  format_t in_format_i,
  input  origin_t in_origin_i,
  input  logic    in_valid_i,
  output logic    in_ready_o,
  output beat_t   out_o,
  output data_t   out_data_o,
  output origin_t out_origin_o,
  output logic    out_valid_o,
  input  logic    out_ready_i
);
  // The IP header starts two bytes into a word, so the ICRC starts in lane 4 * slot + 2 of the last
  // beat. The highest slot is lane 2 of a further beat.
  localparam int unsigned Slots = DataBytes / 4 + 1;
  typedef logic [$clog2(Slots)-1:0] slot_t;
  typedef crc_t [31:0] matrix_t;

  // Moves the register from the end of the beat to the start of a slot.
  function automatic matrix_t slot_matrix(int slot);
    matrix_t matrix;
    crc_t first = advance(1, 8 * (4 * slot + 2 - int'(DataBytes)));
    for (int row = 0; row < 32; row++) matrix[row] = crc_t'(parity_mask(5'(row), first, 32));
    return matrix;
  endfunction

  matrix_t matrices[Slots];
  for (genvar s = 0; s < Slots; s++) begin : g_slot
    localparam matrix_t Matrix = slot_matrix(s);
    assign matrices[s] = Matrix;
  end

  beat_t beat_q;
  data_t data_q;
  slot_t slot_q;
  logic seals_q, first_q, spilling_q;
  crc_t crc, icrc;

  wire taken = in_valid_i && in_ready_o;
  wire must_spill = seals_q && slot_q >= slot_t'(Slots - 2) && !spilling_q;
  wire beat_bytes_t icrc_lane = {slot_q, 2'd2};
  assign in_ready_o = !out_valid_o || (out_ready_i && !must_spill);

  icrc_sum u_sum (
    .clk_i, .data_i(in_data_i), .format_i(in_format_i), .first_i(first_q), .valid_i(taken),
    .crc_o(crc)
  );

  always_comb begin
    out_o = beat_q;
    out_data_o = data_q;
    icrc = '0;
    if (out_valid_o && seals_q) begin
      for (int row = 0; row < 32; row++) icrc[row] = ~^(crc & matrices[slot_q][row]);
      out_data_o = {DataBytes / 4{icrc[15:0], icrc[31:16]}};
      if (!spilling_q) out_data_o = data_q | out_data_o & ~first_lanes(icrc_lane);
      else if (slot_q == slot_t'(Slots - 1)) out_data_o[15:0] = '0;  // The end of the pad.
      out_o.bytes = {1'b0, lane_t'(icrc_lane) + lane_t'(IcrcBytes)};
      if (must_spill) {out_o.bytes, out_o.last, out_o.bad} = {beat_bytes_t'(DataBytes), 2'b00};
    end
  end

  always_ff @(posedge clk_i) begin
    if (in_ready_o) out_valid_o <= in_valid_i;
    if (out_valid_o && out_ready_i) spilling_q <= must_spill;
    if (taken) begin
      beat_q  <= in_i;
      data_q  <= in_data_i;
      slot_q  <= slot_t'((in_i.bytes + 1'b1) >> 2);
      seals_q <= in_i.last && !in_origin_i.raw;
      out_origin_o <= in_origin_i;
      first_q <= in_i.last;
    end
    if (rst_i) {out_valid_o, spilling_q, first_q} <= 3'b001;
  end
endmodule
