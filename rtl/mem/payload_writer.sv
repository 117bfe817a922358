// Copies pieces from the receive buffer to the host, realigning them on the way. For an atomic,
// the buffer seems to hold nothing but its value, over and over.
// A piece of n beats takes n + 1 cycles, and its first beat leaves after three.
// piece_ready_o and row_read_o depend combinationally on write_ready_i.
module payload_writer
  import profile_pkg::*, hca_pkg::*, host_pkg::*, packet_pkg::*, mem_pkg::*;
(
  input  logic         clk_i,
  input  logic         rst_i,
  input  piece_t       piece_i,  // Not empty.
  input  rx_position_t position_i,
  input  logic         is_value_i,
  input  logic [63:0]  value_i,
  input  logic         piece_valid_i,
  output logic         piece_ready_o,
  output logic         row_read_o,
  output rx_row_t      row_o,
  input  data_t        row_bytes_i,
  output dma_write_t   write_o,
  output data_t        write_bytes_o,
  output logic         write_valid_o,
  input  logic         write_ready_i
);
  // Reading rows.
  dma_write_t piece_q;
  lane_t piece_shift_q;
  beats_t rows_left_q;  // After this one.
  logic [63:0] piece_value_q, value_q;
  logic reading_q, first_q, piece_is_value_q, is_value_q;

  // Shifting each row together with the one before.
  data_t previous_q;
  lane_t shift_q;
  wire data_t row_bytes = is_value_q ? {(DataBytes / 8) {value_q}} : row_bytes_i;

  wire lane_t first_lane = lane_t'(piece_i.address % 64'(WriteAlign));
  wire rx_position_t start = position_i - rx_position_t'(first_lane);
  wire unused_bits = ^{piece_i.part, start};

  assign row_read_o = reading_q && (!write_valid_o || write_ready_i);
  assign piece_ready_o = !reading_q || (row_read_o && rows_left_q == '0);

  always_comb begin
    write_bytes_o = '0;
    if (write_valid_o) write_bytes_o = data_t'({row_bytes, previous_q} >> {shift_q, 3'b0});
  end

  always_ff @(posedge clk_i) begin
    if (write_ready_i) write_valid_o <= 1'b0;
    if (row_read_o) begin
      previous_q    <= row_bytes;
      shift_q       <= piece_shift_q;
      write_o       <= piece_q;
      write_o.last  <= rows_left_q == '0;
      write_valid_o <= !first_q;
      row_o         <= row_o + 1'b1;
      rows_left_q   <= rows_left_q - 1'b1;
      first_q       <= 1'b0;
      {is_value_q, value_q} <= {piece_is_value_q, piece_value_q};
    end
    if (piece_ready_o) reading_q <= piece_valid_i;
    if (piece_ready_o && piece_valid_i) begin
      piece_q <= '{
        piece_i.part.fn, piece_i.address, page_bytes_t'(piece_i.part.bytes), WriterPayload, 1'b0
      };
      piece_shift_q <= lane_t'(start);
      row_o         <= rx_row_t'(start >> LaneBits);
      rows_left_q   <= beats_spanned(first_lane, piece_i.part.bytes);
      first_q       <= 1'b1;
      {piece_is_value_q, piece_value_q} <= {is_value_i, value_i};
    end
    if (rst_i) {reading_q, write_valid_o} <= '0;
  end
endmodule
