// Decides who sends the next packet, before any payload is read. QPs with requests take turns, a
// packet each, and so do QPs with READ responses and QPs that owe only an ACK. A packet is admitted
// only while its payload has room on chip, which also bounds the wait behind earlier ones.
// Every queue holds all who can be on it, so asking for a turn never waits. QPs whose InfiniBand VL
// is full go round in queues of their own, so however many they are, they take few of the turns.
module tx_scheduler
  import profile_pkg::*, hca_pkg::*, mem_pkg::*, queue_pkg::*, transport_pkg::*;
(
  input  logic clk_i,
  input  logic rst_i,
  input  logic news_i,  // Something has happened that may let a deferred QP go on, or end it.

  input  turn_t granted_i,
  input  logic  granted_valid_i,
  input  turn_t again_i,
  input  logic  again_deferred_i,
  input  logic  again_valid_i,
  output logic  again_ready_o,
  output turn_t send_turn_o,
  output logic  send_turn_valid_o,
  input  logic  send_turn_ready_i,

  input  qp_t         wants_reply_i,
  input  reply_list_e wants_reply_list_i,
  input  logic        wants_reply_valid_i,
  output qp_t         reply_turn_o,
  output logic        reply_turn_valid_o,
  input  logic        reply_turn_ready_i,

  input  tx_job_t request_i,
  input  logic    request_valid_i,
  output logic    request_ready_o,
  input  tx_job_t reply_i,
  input  logic    reply_valid_i,
  output logic    reply_ready_o,
  input  logic    barrier_valid_i,
  output logic    barrier_ready_o,
  output tx_job_t job_o,
  output logic    job_valid_o,  // Only while it is ready.
  input  logic    job_ready_i,
  input  bytes_t  passed_bytes_i  // Of an admitted packet that has now left the payload buffer.
);
  localparam int unsigned ReplyLists = HasInfiniband ? 3 : 2;

  turn_t [1:0] turns;  // The first in the usual queue, and the first that was deferred.
  logic [1:0] queued;
  logic queue;

  assign again_ready_o = !granted_valid_i;

  for (genvar i = 0; i < 2; i++) begin : g_send_turns
    logic unused_ready, holds;
    wire leaves = send_turn_ready_i && queue == 1'(i);
    wire enters = granted_valid_i ? i == 0 : again_valid_i && again_deferred_i == 1'(i);
    if (i == 0 || HasInfiniband) begin : g_queue
      fifo #(.item_t(turn_t), .Depth(SendSlots)) u_turns (
        .clk_i, .rst_i,
        .in_i(granted_valid_i ? granted_i : again_i),
        .in_valid_i(enters), .in_ready_o(unused_ready),
        .out_o(turns[i]), .out_valid_o(holds), .out_ready_i(leaves && queued[i])
      );
    end else begin : g_none
      assign {turns[i], holds} = '0;
      assign unused_ready = ^{enters, leaves, news_i};
    end

    if (i == 1 && HasInfiniband) begin : g_gate
      logic open;
      deferral_gate #(.Depth(SendSlots)) u_gate (
        .clk_i, .rst_i, .news_i, .enters_i(enters), .leaves_i(leaves && queued[i]), .open_o(open)
      );
      assign queued[i] = holds && open;
    end else begin : g_open
      assign queued[i] = holds;
    end
  end

  logic deferred_next_q;
  assign queue = queued[1] && (deferred_next_q || !queued[0]);
  assign send_turn_o = turns[queue];
  assign send_turn_valid_o = queued != '0;
  always_ff @(posedge clk_i) if (rst_i || send_turn_ready_i) deferred_next_q <= !rst_i && !queue;

  qp_t [ReplyLists-1:0] first;
  logic [ReplyLists-1:0] listed, unused_list_ready;
  logic [$clog2(ReplyLists)-1:0] list;

  for (genvar i = 0; i < ReplyLists; i++) begin : g_reply_lists
    logic holds;
    wire enters = wants_reply_valid_i && wants_reply_list_i == 2'(i);
    wire leaves = reply_turn_ready_i && 32'(list) == i && listed[i];
    fifo #(.item_t(qp_t), .Depth(NumQps)) u_list (
      .clk_i, .rst_i, .in_i(wants_reply_i), .in_valid_i(enters), .in_ready_o(unused_list_ready[i]),
      .out_o(first[i]), .out_valid_o(holds), .out_ready_i(leaves)
    );

    if (2'(i) == ListDeferred) begin : g_gate
      logic open;
      deferral_gate #(.Depth(NumQps)) u_gate (
        .clk_i, .rst_i, .news_i, .enters_i(enters), .leaves_i(leaves), .open_o(open)
      );
      assign listed[i] = holds && open;
    end else begin : g_open
      assign listed[i] = holds;
    end
  end

  round_robin #(.Ways(ReplyLists)) u_lists (
    .clk_i, .rst_i, .request_i(listed), .choice_o(list), .done_i(reply_turn_ready_i)
  );
  assign reply_turn_o = first[list];
  assign reply_turn_valid_o = listed[list];

  // Admission.
  typedef enum logic [1:0] {Request, Reply, Barrier} source_e;
  logic [$clog2(TxFetchBytes):0] admitted_q;
  logic [1:0] source;

  wire [2:0] offered = {barrier_valid_i, reply_valid_i, request_valid_i};
  wire admits = job_ready_i && 32'(admitted_q) <= TxFetchBytes - regs_pkg::PageBytes;
  assign job_valid_o = admits && offered != '0;
  assign {barrier_ready_o, reply_ready_o, request_ready_o} = 3'(admits) << source;

  round_robin #(.Ways(3)) u_sources (
    .clk_i, .rst_i, .request_i(offered), .choice_o(source), .done_i(job_valid_o)
  );

  always_comb begin
    job_o = source == Reply ? reply_i : request_i;
    // Replies have no RETH, and need no multiplexer for one.
    {job_o.packet.key, job_o.packet.length} = {request_i.packet.key, request_i.packet.length};
    if (HasAtomics == 0) job_o.packet.address = request_i.packet.address;
    if (source == Barrier) {job_o.note.kind, job_o.transfer.source} = {TxBarrier, SourceNone};
    if (job_o.note.kind inside {TxBarrier, TxBadWqe}) job_o.packet.payload_bytes = '0;
    job_o.checksum = request_i.checksum;
    if (!(job_o.note.kind inside {TxRequest, TxSum}))
      {job_o.checksum.adds, job_o.checksum.stores} = '0;
  end

  always_ff @(posedge clk_i) begin
    admitted_q <= admitted_q - $bits(admitted_q)'(passed_bytes_i) +
        (job_valid_o ? $bits(admitted_q)'(admitted_bytes(job_o.packet.payload_bytes)) : '0);
    if (rst_i) admitted_q <= '0;
  end
endmodule
