// The VCRC, which is also the LPCRC, over the whole 4-byte words of a packet. So it leaves out a
// VCRC that is already there. vcrc_o is right from the cycle after a last beat until the next beat.
// One beat a cycle. vcrc_o depends combinationally only on wanted_i.
module ib_vcrc
  import profile_pkg::*, hca_pkg::*;
(
  input  logic        clk_i,
  input  data_t       data_i,
  input  beat_bytes_t bytes_i,
  input  logic        first_i,
  input  logic        valid_i,
  input  logic        wanted_i,  // Otherwise vcrc_o is zero.
  output logic [15:0] vcrc_o  // Its low byte is sent first.
);
  localparam int unsigned BeatWords = DataBytes / 4;
  localparam logic [15:0] Polynomial = 16'hd008;  // 0x100B, reflected.
  typedef logic [15:0] crc_t;
  typedef data_t [15:0] beat_matrix_t;
  typedef crc_t [15:0] matrix_t;

  // The register after so many zero bits; a negative number takes them back.
  function automatic crc_t advance(crc_t crc, int bits);
    crc_t value = crc;
    for (int i = 0; i < bits; i++) value = (value >> 1) ^ (value[0] ? Polynomial : '0);
    for (int i = 0; i > bits; i--) value = value[15] ? (value ^ Polynomial) << 1 | 1 : value << 1;
    return value;
  endfunction

  // Which bits of a beat flip each bit of the register.
  function automatic beat_matrix_t beat_matrix();
    beat_matrix_t matrix;
    for (int row = 0; row < 16; row++) begin
      data_t mask = '0;
      crc_t  column = 1;
      for (int i = $bits(data_t) - 1; i >= 0; i--) begin
        column  = advance(column, 1);
        mask[i] = column[row];
      end
      matrix[row] = mask;
    end
    return matrix;
  endfunction

  // Takes back the zeros that fill a beat of so many words.
  function automatic matrix_t rewind_matrix(int words);
    logic [255:0] matrix = '0;
    crc_t column = advance(1, 32 * (words - int'(BeatWords)));
    for (int i = 0; i < 16; i++) begin
      for (int row = 0; row < 16; row++) matrix[16*row+i] = column[row];
      column = advance(column, -1);
    end
    return matrix;
  endfunction

  localparam beat_matrix_t Matrix = beat_matrix();
  matrix_t rewinds[BeatWords+1];
  for (genvar w = 0; w <= BeatWords; w++) begin : g_words
    localparam matrix_t Rewind = rewind_matrix(w);
    assign rewinds[w] = Rewind;
  end

  crc_t crc_q;
  logic [LaneBits-2:0] words_q;

  function automatic crc_t next_crc();
    data_t covered = data_i & first_lanes(bytes_i & ~beat_bytes_t'(3));
    crc_t  crc;
    covered[15:0] ^= first_i ? '1 : crc_q;
    for (int row = 0; row < 16; row++) crc[row] = ^(covered & Matrix[row]);
    return crc;
  endfunction

  always_ff @(posedge clk_i) if (valid_i) {crc_q, words_q} <= {next_crc(), bytes_i[LaneBits:2]};

  always_comb begin
    vcrc_o = '0;
    if (wanted_i)
      for (int row = 0; row < 16; row++) vcrc_o[row] = ~^(crc_q & rewinds[words_q][row]);
  end
endmodule
