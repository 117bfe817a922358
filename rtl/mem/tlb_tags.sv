// The front half of the TLB: decides hit or miss, and asks for each missing line without waiting.
// A line counts as present from then on, since tlb_lines fills it ahead of any later piece.
// So misses overlap and merge. Only the upper levels of a large region's page table are walked one
// read at a time, behind a cache with an entry for each leaf node.
// Two cycles of latency, one piece a cycle. piece_ready_o depends combinationally on both readies.
module tlb_tags
  import profile_pkg::*, regs_pkg::*, hca_pkg::*, host_pkg::*, mem_pkg::*, tlb_pkg::*;
(
  input  logic           clk_i,
  input  logic           rst_i,
  input  logic           flush_i,
  output logic           clearing_o,
  output logic           miss_o,
  input  checked_piece_t piece_i,
  input  logic           piece_valid_i,
  output logic           piece_ready_o,
  output lookup_t        lookup_o,
  output logic           lookup_valid_o,  // Only with lookup_ready_i, as it goes with a read.
  input  logic           lookup_ready_i,
  output dma_read_t      read_o,
  output logic           read_valid_o,  // The same.
  input  logic           read_ready_i,
  input  pte_t           walked_i,
  input  logic           walked_valid_i
);
  localparam int unsigned Leaves = TlbLines;
  localparam int unsigned LineBytes = LineEntries * $bits(pte_t) / 8;

  typedef struct packed {
    key_index_t  key;
    logic [7:0]  generation;
    logic [17:0] span;  // Which 512 pages of the region.
  } leaf_tag_t;

  typedef struct packed {
    logic       valid;
    leaf_tag_t  leaf;
    logic [5:0] line;
  } tag_t;

  typedef struct packed {
    leaf_tag_t tag;
    page_t     node;
  } leaf_t;

  typedef enum logic [2:0] {Probe, Recall, Ask, Await, Found, Absent} state_e;

  state_e state_q;
  checked_piece_t piece;
  line_t line;
  tag_t tag;
  leaf_t leaf;
  logic [Leaves-1:0] leaf_valid_q;
  page_t node_q;
  logic top_q;  // The walk is at the third level.
  logic valid;

  wire leaf_tag_t wanted_leaf = '{piece.key, piece.generation, piece.page[26:9]};
  wire tag_t wanted = '{1'b1, wanted_leaf, piece.page[8:3]};
  wire [$clog2(Leaves)-1:0] leaf_index = $clog2(Leaves)'(18'(piece.key) + wanted_leaf.span);
  wire leaf_known = leaf_valid_q[leaf_index] && leaf.tag == wanted_leaf;
  wire unused_pte = ^walked_i;

  wire misses = piece.levels != 0 && tag != wanted;
  wire walks = valid && state_q == Probe && misses && piece.levels != 1;
  wire outputs_free = lookup_ready_i && read_ready_i;
  wire asks = state_q == Ask && outputs_free;
  wire done = valid && outputs_free && (state_q == Probe ? !walks : state_q inside {Found, Absent});
  wire fills = misses && state_q != Absent;
  wire walk_ends = walked_valid_i && walked_i.present && !top_q;

  // Neighbouring keys start five lines apart, so that small regions do not collide.
  context_stage #(.item_t(checked_piece_t), .context_t(tag_t), .Depth(TlbLines)) u_tags (
    .clk_i, .rst_i, .clear_i(flush_i), .clearing_o,
    .in_i(piece_i), .in_index_i(line_t'(piece_i.page[26:3] + 24'(piece_i.key) * 24'd5)),
    .in_valid_i(piece_valid_i), .in_ready_o(piece_ready_o),
    .item_o(piece), .index_o(line), .context_o(tag), .valid_o(valid),
    .next_i(fills ? wanted : tag), .step_i(done), .done_i(done)
  );

  ram #(.word_t(leaf_t), .Depth(Leaves)) u_leaves (
    .clk_i,
    .write_i(walk_ends), .write_address_i(leaf_index), .write_data_i({wanted_leaf, walked_i.page}),
    .read_i(walks), .read_address_i(leaf_index), .read_data_o(leaf)
  );

  wire [8:0] entry =
      state_q != Ask ? piece.page[8:0] : top_q ? piece.page[26:18] : piece.page[17:9];
  wire [11:0] alignment = 12'(state_q == Ask ? DataBytes - 1 : LineBytes - 1);

  always_comb begin
    read_o = '0;
    read_o.fn = piece.part.fn;
    read_o.address = {state_q == Probe ? piece.root : node_q, {entry, 3'b0} & ~alignment};
    read_o.beats = beats_t'(state_q == Ask ? 1 : LineBytes / DataBytes);

    lookup_o.step = state_q == Ask ? StepWalk : fills ? StepFill :
        piece.levels == 0 || misses ? StepPass : StepHit;
    lookup_o.line = line;
    lookup_o.entry = entry[2:0];
    lookup_o.is_huge = piece.at.is_huge;
    lookup_o.piece = '{part: piece.part, address: bus_address(piece.root, piece.at)};
    if (state_q == Absent) begin
      lookup_o.piece.part.fault = FaultMemory;
      lookup_o.piece.part.bytes = '0;
    end
  end

  assign miss_o = done && fills;
  assign lookup_valid_o = done || asks;
  assign read_valid_o = miss_o || asks;

  always_ff @(posedge clk_i) begin
    unique case (state_q)
      Probe: if (walks) state_q <= Recall;
      Recall: begin
        state_q <= leaf_known ? Found : Ask;
        node_q  <= leaf_known ? leaf.node : piece.root;
        top_q   <= piece.levels == 3;
      end
      Ask: if (asks) state_q <= Await;
      Await:
      if (walked_valid_i) begin
        state_q <= !walked_i.present ? Absent : top_q ? Ask : Found;
        node_q  <= walked_i.page;
        top_q   <= 1'b0;
      end
      default: if (done) state_q <= Probe;
    endcase
    if (walk_ends) leaf_valid_q[leaf_index] <= 1'b1;
    if (clearing_o) leaf_valid_q <= '0;
    if (rst_i) state_q <= Probe;
  end
endmodule
