// The CRC register over whole beats of a frame, with the fields that may change in flight
// masked. Lanes past the end must be zero; the user allows for them. A beat shows in crc_o a cycle
// later. One beat a cycle, and no combinational path.
module icrc_sum
  import profile_pkg::*, hca_pkg::*, header_pkg::*, crc_pkg::*;
(
  input  logic    clk_i,
  input  data_t   data_i,
  input  format_t format_i,  // Each half counts from the beat that holds its EtherType.
  input  logic    first_i,
  input  logic    valid_i,
  output crc_t    crc_o
);
  localparam int unsigned CongestionOffset = UdpBytes + 4;  // From the start of UDP.
  localparam int unsigned MaskedBeats =
      (int'(udp_offset(LongestFormat)) + CongestionOffset) / DataBytes + 1;
  typedef logic [$clog2(MaskedBeats + 1)-1:0] index_t;
  typedef data_t [MaskedBeats-1:0] masked_t;
  typedef data_t [31:0] matrix_t;

  function automatic masked_t byte_range(int unsigned offset, int unsigned bytes);
    return ((masked_t'(1) << 8 * bytes) - 1'b1) << 8 * offset;
  endfunction

  function automatic matrix_t beat_matrix();
    matrix_t matrix;
    crc_t first = advance(1, $bits(data_t));
    for (int row = 0; row < 32; row++) matrix[row] = parity_mask(5'(row), first, $bits(data_t));
    return matrix;
  endfunction

  // The ICRC starts from all ones, on eight bytes of ones before the IP header. That equals
  // starting from zero on four, and a zero register stays zero over the Ethernet header's other
  // bytes.
  function automatic masked_t ones_of(format_t format);
    int unsigned ip = int'(ip_offset(format.has_tag));
    int unsigned udp = int'(udp_offset(format));
    masked_t ipv4 = byte_range(ip + 1, 1)  // Traffic class.
                  | byte_range(ip + 8, 1)  // Hop limit.
                  | byte_range(ip + 10, 2);  // Checksum.
    masked_t ipv6 = masked_t'(4'hf) << 8 * ip | byte_range(ip + 1, 3)  // Traffic class, flow label.
                  | byte_range(ip + 7, 1);  // Hop limit.
    masked_t congestion = byte_range(udp + CongestionOffset, 1);
    // Without a GRH the LRH counts, but for its VL. The lead brings the register to all ones.
    if (format.infiniband && !format.ipv6)
      return masked_t'({8'hf0, advance('1, -32)}) << 8 * (udp - 4) | congestion;
    return byte_range(ip - 4, 4) | (format.ipv6 ? ipv6 : ipv4) | congestion
         | byte_range(udp + 6, format.infiniband ? 0 : 2);  // UDP checksum.
  endfunction

  masked_t zeros[2**$bits(format_t)], ones[2**$bits(format_t)];
  for (genvar f = 0; f < 2 ** $bits(format_t); f++) begin : g_format
    localparam format_t Format = format_t'(f) & (LongestFormat | {HasInfiniband, 2'b00});
    localparam masked_t Zeros =
        byte_range(0, int'(ip_offset(Format.has_tag)) - (Format == 3'b100 ? 8 : 4));
    localparam masked_t Ones = ones_of(Format);
    assign zeros[f] = Zeros;
    assign ones[f]  = Ones;
  end

  localparam matrix_t Matrix = beat_matrix();

  index_t next_index_q;
  wire index_t index = first_i ? '0 : next_index_q;

  // In words of 64 bits, which a simulator takes in one step.
  function automatic crc_t product(data_t data);
    logic [63:0] words[DataBytes/8];
    for (int w = 0; w < DataBytes / 8; w++) words[w] = data[64*w+:64];
    for (int row = 0; row < 32; row++) begin
      logic [63:0] sum = '0;
      for (int w = 0; w < DataBytes / 8; w++) sum ^= words[w] & Matrix[row][64*w+:64];
      product[row] = ^sum;
    end
  endfunction

  function automatic crc_t next_crc();
    data_t covered = data_i;
    for (int beat = 0; beat < MaskedBeats; beat++)
      if (index == index_t'(beat)) covered = data_i & ~zeros[format_i][beat] | ones[format_i][beat];
    if (!first_i) covered[31:0] ^= crc_o;
    return product(covered);
  endfunction

  always_ff @(posedge clk_i) begin
    if (valid_i) begin
      crc_o <= next_crc();
      if (index != index_t'(MaskedBeats)) next_index_q <= index + 1'b1;
    end
  end
endmodule
