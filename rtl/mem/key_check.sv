// Checks each segment against its key (function, protection domain, access and bounds) and cuts it
// every 4 KiB. Three cycles of latency, one piece a cycle.
// segment_ready_o depends combinationally on piece_ready_i.
module key_check
  import profile_pkg::*, regs_pkg::*, hca_pkg::*, mem_pkg::*;
(
  input  logic           clk_i,
  input  logic           rst_i,
  input  table_write_t   table_write_i,
  output logic           clearing_o,
  input  segment_t       segment_i,
  input  logic           segment_valid_i,
  output logic           segment_ready_o,
  output checked_piece_t piece_o,
  output logic           piece_valid_o,
  input  logic           piece_ready_i
);
  segment_t segment;
  key_context_t key;
  logic found_valid, found_ready;

  table_lookup #(
    .item_t(segment_t), .entry_t(key_context_t), .Id(TableIdKey), .Depth(NumKeys), .Clear(1'b1),
    .MayFold(1'b1)
  ) u_keys (
    .clk_i, .rst_i, .write_i(table_write_i), .clearing_o,
    .in_i(segment_i), .in_index_i(key_index(segment_i.sge.key)),
    .in_valid_i(segment_valid_i), .in_ready_o(segment_ready_o),
    .out_o(segment), .out_entry_o(key), .out_valid_o(found_valid), .out_ready_i(found_ready)
  );

  typedef struct packed {
    part_t       part;
    key_index_t  key;
    logic [7:0]  generation;
    logic [1:0]  levels;
    logic        is_huge;
    page_t       root;
    logic [38:0] position;  // From the start of the region's first page.
  } run_t;

  // Second cycle: rights, and the SGE's place in the region. An address below the base wraps to a
  // huge start, so nothing here can overflow into the region.
  typedef struct packed {
    run_t        run;  // Its position still lacks `start`.
    logic        check;
    logic        permitted;
    logic [63:0] start;
    logic [40:0] latest_start;  // Negative if the SGE is longer than the region.
  } placed_t;

  placed_t placed;
  logic placed_valid, placed_ready;

  wire [7:0] rights =
      {3'b0, key.remote_atomic, key.remote_write, key.remote_read, key.local_write, 1'b1};
  wire unused_key = ^key;
  assign found_ready = !placed_valid || placed_ready;

  always_ff @(posedge clk_i) begin
    if (found_ready) placed_valid <= found_valid;
    if (found_ready && found_valid) begin
      placed.run <= '{
        part: segment.part,
        key: key_index(segment.sge.key),
        generation: key.generation,
        levels: key.levels,
        is_huge: key.huge,
        root: key.root,
        position: 39'(segment.offset) + 39'({key.huge ? key.base[20:12] : 9'b0, key.base[11:0]})
      };
      placed.check <= segment.check;
      placed.permitted <= key.valid && key.key == segment.sge.key &&
          fn_t'(key.owner) == segment.part.fn && key.pd == segment.pd && rights[segment.access];
      placed.start <= segment.sge.address - key.base;
      placed.latest_start <= 41'(key.length) - 41'(segment.sge.length);
    end
    if (rst_i) placed_valid <= 1'b0;
  end

  // Third cycle: the verdict.
  run_t judged;
  logic judged_ready;

  wire in_bounds = !placed.latest_start[40] && placed.start[63:40] == '0 &&
      placed.start[39:0] <= placed.latest_start[39:0];
  assign placed_ready = !piece_valid_o || judged_ready;

  always_ff @(posedge clk_i) begin
    if (placed_ready) piece_valid_o <= placed_valid;
    if (placed_ready && placed_valid) begin : judge
      automatic run_t run = placed.run;
      run.position += placed.start[38:0];
      if (placed.check && !(placed.permitted && in_bounds)) begin
        run.part.fault = FaultKey;
        run.part.bytes = '0;
      end
      if (!placed.check || run.part.bytes == '0) run.levels = '0;
      judged <= run;
    end
    if (rst_i) piece_valid_o <= 1'b0;
  end

  // The longest segment has two pieces, or more if it is a raw frame's.
  typedef logic [$clog2((LongestPayload - 1) / PageBytes + 2)-1:0] count_t;
  count_t given_q;
  bytes_t left_q;

  wire is_first = given_q == '0;
  wire bytes_t room = bytes_t'(PageBytes) - (is_first ? bytes_t'(judged.position[11:0]) : '0);
  wire bytes_t left = is_first ? judged.part.bytes : left_q;
  wire splits = !judged.part.is_inline && given_q != '1 && left > room;
  wire [38:0] position =
      is_first ? judged.position : {judged.position[38:12] + 27'(given_q), 12'b0};
  assign judged_ready = piece_ready_i && !splits;

  always_comb begin
    piece_o = '{
      part: judged.part, key: judged.key, generation: judged.generation, levels: judged.levels,
      root: judged.root, page: judged.is_huge ? 27'(position[38:21]) : position[38:12],
      at: '{judged.is_huge, position[20:0]}
    };
    piece_o.part.bytes = splits ? room : left;
    if (splits) piece_o.part.last = 1'b0;
  end

  always_ff @(posedge clk_i) begin
    if (piece_valid_o && piece_ready_i) begin
      given_q <= splits ? given_q + 1'b1 : '0;
      left_q  <= left - room;
    end
    if (rst_i) given_q <= '0;
  end
endmodule
