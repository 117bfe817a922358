// Names the QPs that each received packet goes to. Most packets name their own, and pass without
// delay. One for QP 1 or a multicast group is looked up in table STEERING by its destination
// address, which takes two cycles for each entry of its chain, and four more. So is a raw frame,
// which then goes through the chain of wildcards too.
// The packet is taken with its last target, so both streams depend combinationally on each other.
module steering
  import profile_pkg::*, hca_pkg::*, net_pkg::*;
(
  input  logic         clk_i,
  input  logic         rst_i,
  input  table_write_t table_write_i,
  output logic         clearing_o,
  output logic         raw_wanted_o,
  input  qp_t          qp_i,
  input  logic         steered_i,
  input  ip_t          ip_i,
  input  logic         raw_i,
  input  logic         in_valid_i,
  output logic         in_ready_o,
  output target_t      out_o,
  output logic         out_valid_o,
  input  logic         out_ready_i
);
  localparam int unsigned Heads = SteeringEntries / regs_pkg::SteeringEntriesPerHead;
  localparam logic [15:0] Words = HasIpv6 != 0 ? 16'b11_1101 : 16'b00_0101;
  typedef logic [$clog2(SteeringEntries)-1:0] index_t;

  if (Heads < 2 || SteeringEntries > 65536 || !$onehot(SteeringEntries)) begin : g_bad_size
    $error("a profile needs SteeringEntries to be a power of two from 32 to 65536");
  end

  // A match is held back until the next one, or the end of the chain, shows whether it is the last.
  enum logic [2:0] {Idle, Read, Compare, Offer, OfferLast} state_q;
  index_t index_q;
  qp_t held_q;
  reach_e held_reach_q;
  index_t wildcards_q;
  logic in_wildcards_q, holding_q, reads, unused_item, unused_valid;
  regs_pkg::steering_entry_t entry;

  wire regs_pkg::raw_reception_t reception = table_write_i.data;
  wire unused_fields = ^{entry, reception};

  always_ff @(posedge clk_i) begin
    if (HasRawQueues && table_write_i.valid && table_write_i.id == regs_pkg::TableIdRaw)
      {raw_wanted_o, wildcards_q} <= {reception.wanted, index_t'(reception.wildcards)};
    if (rst_i) {raw_wanted_o, wildcards_q} <= '0;
  end

  table_lookup #(
    .entry_t(regs_pkg::steering_entry_t), .Id(regs_pkg::TableIdSteering), .Depth(SteeringEntries),
    .Words(Words), .Clear(1'b1)
  ) u_entries (
    .clk_i, .rst_i, .write_i(table_write_i), .clearing_o,
    .in_i(1'b0), .in_index_i(index_q), .in_valid_i(state_q == Read), .in_ready_o(reads),
    .out_o(unused_item), .out_entry_o(entry), .out_valid_o(unused_valid), .out_ready_i(1'b1)
  );

  assign out_o = '{
    qp: steered_i ? held_q : qp_i, reach: held_reach_q, none: steered_i && !holding_q,
    last: state_q != Offer
  };
  assign out_valid_o = (in_valid_i && !steered_i) || state_q inside {Offer, OfferLast};
  assign in_ready_o = out_valid_o && out_ready_i && out_o.last;

  function automatic index_t head_of(logic [31:0] a);
    return index_t'((a ^ a >> 8 ^ a >> 16 ^ a >> 24) % Heads);
  endfunction

  always_ff @(posedge clk_i) begin
    unique case (state_q)
      Idle:
      if (in_valid_i && steered_i)
        {state_q, index_q, in_wildcards_q} <= {Read, head_of(ip_i[31:0]), 1'b0};
      Read: if (reads) state_q <= Compare;
      Compare: begin : compare
        automatic logic is_head = index_q < index_t'(Heads);
        automatic logic is_wildcard = HasRawQueues && in_wildcards_q;
        automatic reach_e reach =
            !is_wildcard ? ReachAddress : entry.ip_low[0] ? ReachAll : ReachGroups;
        automatic logic is_match = is_wildcard ?
            reach == ReachAll || 1'(ip_i >> header_pkg::GroupMacBit) :
            !is_head && ip_t'({entry.ip_high, entry.ip_low}) == ip_i;
        automatic logic turns = raw_i && !is_wildcard && index_t'(entry.next) == '0;
        automatic index_t next = turns ? wildcards_q : index_t'(entry.next);
        if (is_match && holding_q) begin
          state_q <= Offer;
        end else begin
          if (is_match) {holding_q, held_q, held_reach_q} <= {1'b1, qp_t'(entry.qp), reach};
          if (turns) in_wildcards_q <= 1'b1;
          index_q <= next;
          state_q <= next != '0 ? Read : OfferLast;
        end
      end
      Offer: if (out_ready_i) {state_q, holding_q} <= {Compare, 1'b0};
      default: if (out_ready_i) {state_q, holding_q} <= {Idle, 1'b0};
    endcase
    if (rst_i) {state_q, holding_q} <= {Idle, 1'b0};
  end
endmodule
