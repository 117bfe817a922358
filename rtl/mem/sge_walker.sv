// Turns each transfer into segments. A list is walked from its start for every packet, so nothing
// is remembered about a message and a resend may begin anywhere in it.
// No latency and one transfer a cycle, but a list takes a cycle for each 16 bytes of its WQE.
// transfer_ready_o and wqe_ready_o depend combinationally on segment_ready_i.
module sge_walker
  import profile_pkg::*, regs_pkg::*, hca_pkg::*, mem_pkg::*;
(
  input  logic      clk_i,
  input  logic      rst_i,
  input  transfer_t transfer_i,
  input  logic      transfer_valid_i,
  output logic      transfer_ready_o,
  input  data_t     wqe_i,  // All blocks of the WQE, for each SourceList.
  input  logic      wqe_error_i,
  input  logic      wqe_valid_i,
  output logic      wqe_ready_o,
  output segment_t  segment_o,
  output logic      segment_valid_o,
  input  logic      segment_ready_i
);
  // The WQE is read in units of one SGE.
  localparam int unsigned HeaderUnits = $bits(send_wqe_t) / $bits(sge_t);
  logic [5:0] unit_q;  // Units loaded so far.
  sge_t sge_q;
  logic loaded_q, counts_q, error_q;
  logic started_q, finished_q;
  logic [31:0] skip_q;  // Bytes of the message that lie before the packet and are not yet passed.
  bytes_t left_q;
  logic unit_complete, unit_done;

  wire is_list = transfer_i.source == SourceList;
  wire [5:0] units = {transfer_i.sges.blocks, 2'b00};
  wire [5:0] first_unit = transfer_i.sges.is_send_wqe ? 6'(HeaderUnits) : '0;
  wire is_final = unit_q == units;
  wire loading =
      transfer_valid_i && is_list && !is_final && (!loaded_q || unit_done) && wqe_valid_i;

  if (DataBytes >= 16) begin : g_wide
    localparam int unsigned PerBeat = DataBytes / 16;
    wire [31:0] slot = 32'(unit_q) % PerBeat;
    assign unit_complete = 1'b1;
    assign wqe_ready_o = loading && slot == PerBeat - 1;
    always_ff @(posedge clk_i) if (loading) sge_q <= wqe_i[$bits(sge_t)*slot+:$bits(sge_t)];
  end else begin : g_narrow
    logic half_q;
    assign unit_complete = half_q;
    assign wqe_ready_o = loading;
    always_ff @(posedge clk_i) begin
      if (loading) {sge_q, half_q} <= {wqe_i, sge_q[127:64], !half_q};
      if (rst_i) half_q <= 1'b0;
    end
  end

  wire [32:0] beyond = {1'b0, sge_q.length} - {1'b0, skip_q};  // Of this SGE, past the skip.
  wire touched = counts_q && !beyond[32] && beyond != '0;
  wire suffices = touched && (beyond[31:$bits(bytes_t)] != '0 || bytes_t'(beyond) >= left_q);
  wire fails = error_q || (is_final && !suffices);
  wire emits = !finished_q && (touched || fails);

  assign unit_done = loaded_q && (!emits || segment_ready_i);
  assign segment_valid_o = is_list ? loaded_q && emits : transfer_valid_i;
  assign transfer_ready_o = is_list ? unit_done && is_final : segment_ready_i;

  always_comb begin
    segment_o.part = '{
      fn: transfer_i.fn,
      bytes: transfer_i.source == SourceNone ? '0 : transfer_i.bytes,
      is_inline: transfer_i.source == SourceInline,
      fault: FaultNone,
      last: 1'b1
    };
    segment_o.check  = transfer_i.source == SourceSge;
    segment_o.pd     = transfer_i.pd;
    segment_o.access = transfer_i.access;
    segment_o.sge    = is_list ? sge_q : transfer_i.sge;
    segment_o.offset = is_list ? skip_q : transfer_i.offset;
    if (is_list && fails) begin
      segment_o.part.bytes = '0;
      segment_o.part.fault = error_q ? FaultWqe : FaultLength;
    end else if (is_list) begin
      segment_o.part.bytes = suffices ? left_q : bytes_t'(beyond);
      segment_o.part.last  = suffices;
      segment_o.check      = 1'b1;
    end
  end

  always_ff @(posedge clk_i) begin
    if (unit_done) begin
      loaded_q <= 1'b0;
      if (counts_q) skip_q <= touched ? '0 : -beyond[31:0];
      if (touched) left_q <= left_q - bytes_t'(beyond);
      if (suffices || fails) finished_q <= 1'b1;
    end
    if (loading) begin
      if (!started_q) {skip_q, left_q} <= {transfer_i.offset, transfer_i.bytes};
      started_q <= 1'b1;
      error_q   <= error_q || wqe_error_i;
      counts_q  <= unit_q >= first_unit && unit_q - first_unit < transfer_i.sges.count;
      if (unit_complete) {loaded_q, unit_q} <= {1'b1, unit_q + 1'b1};
    end
    if (rst_i || (unit_done && is_final)) {unit_q, loaded_q, error_q, started_q, finished_q} <= '0;
  end
endmodule
