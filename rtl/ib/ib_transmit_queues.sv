// Takes packets from above, writes the VL into each LRH, and queues those that are well formed.
// The input of data packets never stalls. ib_link describes the upper side and ib_vl_buffers the
// lower.
module ib_transmit_queues
  import hca_pkg::*, ib_pkg::*;
#(
  parameter int unsigned Vls = 4,
  parameter int unsigned Blocks = 512
) (
  input  logic              clk_i,
  input  logic              rst_i,
  input  vl_t [15:0]        sl_to_vl_i,
  input  logic [2:0]        mtu_i,
  input  logic [Vls-1:0]    operational_i,
  output logic [1:0]        discards_o,

  output credit_t [Vls-1:0] queued_o,
  input  beat_t             tx_i,
  input  data_t             tx_data_i,
  input  logic              tx_valid_i,
  input  beat_t             smp_tx_i,
  input  data_t             smp_tx_data_i,
  input  logic              smp_tx_valid_i,
  output logic              smp_tx_ready_o,

  output logic [Vls-1:0]    waiting_o,
  output blocks_t [Vls-1:0] waiting_blocks_o,
  input  vl_t               start_vl_i,
  input  logic              start_i,
  output logic              start_ready_o,
  output beat_t             out_o,
  output data_t             out_data_o,
  output logic              out_valid_o,
  input  logic              out_ready_i,
  output beat_t             smp_o,
  output data_t             smp_data_o,
  output logic              smp_valid_o,
  input  logic              smp_ready_i
);
  function automatic data_t with_vl(data_t data, vl_t vl, logic first);
    with_vl = data;
    if (first) with_vl[7:4] = vl;
  endfunction

  // Data VLs.
  vl_t vl, unused_vl;
  words_t words;
  blocks_t unused_blocks;
  logic first, in_packet, good, kept, unused_space;

  wire ends = tx_valid_i && tx_i.last;
  wire [15:0] usable = 16'(operational_i);

  ib_lrh_check u_check (
    .clk_i, .rst_i, .mtu_i, .beat_i(tx_i), .taken_i(tx_valid_i),
    .lrh_i({tx_data_i[63:8], sl_to_vl_i[tx_data_i[15:12]], tx_data_i[3:0]}),
    .first_o(first), .vl_o(vl), .words_o(words), .inside_o(in_packet), .good_o(good)
  );

  ib_vl_buffers #(.Vls(Vls), .Blocks(Blocks)) u_buffers (
    .in_vl_i(vl), .in_words_i(words), .in_data_i(with_vl(tx_data_i, vl, first)),
    .write_i(tx_valid_i && in_packet && usable[vl]), .space_o(unused_space),
    .end_i(ends), .keep_i(good), .kept_o(kept), .out_vl_o(unused_vl), .out_blocks_o(unused_blocks),
    .*
  );

  // VL15.
  vl_t smp_vl;
  words_t smp_words;
  logic smp_first, in_smp, smp_good, smp_kept;

  wire smp_taken = smp_tx_valid_i && smp_tx_ready_o;
  wire smp_ends = smp_taken && smp_tx_i.last;

  ib_lrh_check u_smp_check (
    .clk_i, .rst_i, .mtu_i, .beat_i(smp_tx_i), .taken_i(smp_taken),
    .lrh_i({smp_tx_data_i[63:8], 4'd15, smp_tx_data_i[3:0]}),
    .first_o(smp_first), .vl_o(smp_vl), .words_o(smp_words), .inside_o(in_smp), .good_o(smp_good)
  );

  ib_vl15_buffer u_smp_buffer (
    .clk_i, .rst_i, .in_words_i(smp_words), .in_data_i(with_vl(smp_tx_data_i, smp_vl, smp_first)),
    .write_i(smp_taken && in_smp), .space_o(smp_tx_ready_o),
    .end_i(smp_ends), .keep_i(smp_good), .kept_o(smp_kept),
    .out_o(smp_o), .out_data_o(smp_data_o), .out_valid_o(smp_valid_o), .out_ready_i(smp_ready_i)
  );

  assign discards_o = 2'(ends && !tx_i.bad && !kept) + 2'(smp_ends && !smp_tx_i.bad && !smp_kept);
endmodule
