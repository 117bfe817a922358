// Copies up to 512 bytes between firmware's RAM and a function's host memory, a word a cycle at
// best. Each beat to the host is a write of its own, so the shared write path never waits for RAM.
module mcu_dma
  import profile_pkg::*, hca_pkg::*, host_pkg::*, mcu_pkg::*;
(
  input  logic        clk_i,
  input  logic        rst_i,
  input  mcu_access_t access_i,
  input  logic [31:0] access_data_i,
  output logic        idle_o,
  output logic        failed_o,
  output logic        busy_o,  // Not idle, and not just waiting for the host's data.

  output ram_word_t   ram_address_o,
  output logic        ram_read_o,
  input  logic        ram_read_ready_i,
  input  logic [31:0] ram_data_i,
  output logic        ram_write_o,
  input  logic        ram_write_ready_i,
  output logic [31:0] ram_data_o,

  output dma_read_t   dma_read_o,
  output logic        dma_read_valid_o,
  input  logic        dma_read_ready_i,
  input  dma_data_t   dma_data_i,
  input  data_t       dma_data_bytes_i,
  input  logic        dma_data_valid_i,
  output dma_write_t  dma_write_o,
  output data_t       dma_write_bytes_o,
  output logic        dma_write_valid_o,
  input  logic        dma_write_ready_i,
  input  writer_e     dma_written_i,
  input  logic        dma_written_valid_i
);
  localparam int unsigned BlockBeats = regs_pkg::McuDmaBlockBytes / DataBytes;
  localparam int unsigned MaxBeats = regs_pkg::McuDmaMaxBlocks * BlockBeats;
  typedef logic [$clog2(MaxBeats):0] count_t;

  enum logic [2:0] {Idle, Request, Receive, Fetch, Gather, Send, Order} state_q;
  logic [63:0] address_q;
  fn_t fn_q;
  count_t beats_q;  // Left to copy.
  logic [LaneBits-3:0] word_q;  // In its beat.
  data_t beat;
  logic request_ready, beat_error, beat_valid;

  wire regs_pkg::mcu_dma_start_t start = access_data_i;
  wire unused_start = ^start;
  wire last_word = word_q == '1;
  wire last_beat = beats_q == 1;
  wire stored = ram_write_o && ram_write_ready_i;

  assign idle_o = state_q == Idle;
  assign busy_o = !idle_o && (state_q != Receive || beat_valid);
  assign ram_read_o = state_q == Fetch;
  assign ram_write_o = state_q == Receive && beat_valid;
  assign ram_data_o = beat[32*word_q+:32];
  assign dma_write_valid_o = state_q == Send;
  assign dma_write_o = '{
    fn: fn_q, address: address_q, bytes: page_bytes_t'(DataBytes), writer: WriterFirmware,
    last: 1'b1
  };

  always_ff @(posedge clk_i) begin
    case (state_q)
      Request: if (request_ready) state_q <= Receive;
      Receive:
        if (stored) begin
          ram_address_o <= ram_address_o + 1'b1;
          word_q <= word_q + 1'b1;
          if (beat_error) failed_o <= 1'b1;
          if (last_word) beats_q <= beats_q - 1'b1;
          if (last_word && last_beat) state_q <= Idle;
        end
      Fetch: if (ram_read_ready_i) state_q <= Gather;
      Gather: begin
        dma_write_bytes_o <= {ram_data_i, dma_write_bytes_o[$bits(data_t)-1:32]};
        ram_address_o <= ram_address_o + 1'b1;
        word_q <= word_q + 1'b1;
        state_q <= last_word ? Send : Fetch;
      end
      Send, Order: begin
        if (dma_write_valid_o && dma_write_ready_i) state_q <= Order;
        if (dma_written_valid_i && dma_written_i == WriterFirmware) begin
          address_q[11:LaneBits] <= address_q[11:LaneBits] + 1'b1;
          beats_q <= beats_q - 1'b1;
          state_q <= last_beat ? Idle : Fetch;
        end
      end
      default: begin
        if (writes(access_i, regs_pkg::McuDmaLowOffset))
          address_q[31:0] <= access_data_i & ~(regs_pkg::McuDmaBlockBytes - 1);
        if (writes(access_i, regs_pkg::McuDmaHighOffset)) address_q[63:32] <= access_data_i;
        if (writes(access_i, regs_pkg::McuDmaLocalOffset))
          ram_address_o <= ram_word_t'(access_data_i >> 2);
        if (writes(access_i, regs_pkg::McuDmaStartOffset)) begin
          fn_q <= fn_t'(start.function_number);
          beats_q <= count_t'(start.blocks * BlockBeats);
          {word_q, failed_o} <= '0;
          state_q <= start.to_host ? Fetch : Request;
        end
      end
    endcase
    if (rst_i) state_q <= Idle;
  end

  wire dma_read_t request = '{fn: fn_q, address: address_q, beats: beats_t'(beats_q), id: '0};

  dma_channel #(.Channel(ChannelFirmware), .Rows(MaxBeats)) u_channel (
    .clk_i, .rst_i,
    .request_i(request), .request_valid_i(state_q == Request), .request_ready_o(request_ready),
    .beat_o(beat), .beat_error_o(beat_error), .beat_valid_o(beat_valid),
    .beat_ready_i(stored && last_word),
    .read_o(dma_read_o), .read_valid_o(dma_read_valid_o), .read_ready_i(dma_read_ready_i),
    .data_i(dma_data_i), .data_bytes_i(dma_data_bytes_i), .data_valid_i(dma_data_valid_i)
  );
endmodule
