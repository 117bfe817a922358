// Lets requests, replies and barriers into the transmit pipeline, in turn. A packet is admitted
// only while its payload has room on chip. All outputs depend combinationally on the inputs.
module tx_admission
  import profile_pkg::*, hca_pkg::*, mem_pkg::*, transport_pkg::*;
(
  input  logic    clk_i,
  input  logic    rst_i,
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
    if (source == Barrier) job_o.note.load = '0;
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
