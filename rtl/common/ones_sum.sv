// The ones'-complement sum of runs of bytes, as big-endian 16-bit words (RFC 1071). It is zero only
// if every byte is. One beat a cycle, with no ready; a sum follows its last beat by three cycles.
module ones_sum
  import profile_pkg::*, hca_pkg::*;
#(
  parameter type tag_t = logic
) (
  input  logic        clk_i,
  input  logic        rst_i,
  input  data_t       data_i,
  input  beat_bytes_t from_i,  // Lanes from_i to to_i - 1 count, if any.
  input  beat_bytes_t to_i,
  input  logic        odd_i,  // Words begin in odd lanes.
  input  logic        first_i,  // Forget what came before.
  input  logic        last_i,
  input  tag_t        tag_i,  // Of the last beat: it leaves with the sum.
  input  logic        valid_i,
  output sum_t        sum_o,
  output tag_t        tag_o,
  output logic        valid_o
);
  localparam int unsigned GroupWords = DataBytes < 16 ? DataBytes / 2 : 8;
  localparam int unsigned Groups = DataBytes / 2 / GroupWords;
  typedef logic [20:0] wide_t;  // Holds the plain sum of 32 words.

  typedef struct packed {
    logic first;
    logic last;
    tag_t tag;
  } mark_t;

  wide_t groups_q[Groups];
  sum_t beat_sum_q;
  mark_t grouped_q, summed_q;
  logic odd_q, grouped_valid_q, summed_valid_q;

  always_ff @(posedge clk_i) begin
    if (valid_i) begin : add_words
      automatic data_t counted = data_i & first_lanes(to_i) & ~first_lanes(from_i);
      for (int group = 0; group < Groups; group++) begin
        automatic wide_t total = '0;
        for (int word = 0; word < GroupWords; word++)
          total += wide_t'(counted[16*(GroupWords*group+word)+:16]);
        groups_q[group] <= total;
      end
      {grouped_q, odd_q} <= {first_i, last_i, tag_i, odd_i};
    end

    // Swapping the bytes of a sum is the same as swapping those of every word.
    if (grouped_valid_q) begin : add_groups
      automatic wide_t total = '0;
      automatic sum_t folded;
      for (int group = 0; group < Groups; group++) total += groups_q[group];
      folded = ones_add(total[15:0], sum_t'(total[20:16]));
      beat_sum_q <= odd_q ? folded : {folded[7:0], folded[15:8]};
      summed_q   <= grouped_q;
    end

    if (summed_valid_q) begin
      sum_o <= ones_add(summed_q.first ? '0 : sum_o, beat_sum_q);
      tag_o <= summed_q.tag;
    end

    grouped_valid_q <= valid_i;
    summed_valid_q  <= grouped_valid_q;
    valid_o         <= summed_valid_q && summed_q.last;
    if (rst_i) {grouped_valid_q, summed_valid_q, valid_o} <= '0;
  end
endmodule
