// Finishes checksums in outgoing payload, by position alone. A packet that takes part waits here
// until its last fragment has been summed, and its field is replaced as it leaves. A longer message
// passes twice: first only to be summed, which leaves the sum, or a fault, with its QP.
// One fragment a cycle. Other packets pass combinationally, unless such a one is ahead of them.
module tx_checksum
  import profile_pkg::*, hca_pkg::*, packet_pkg::*, mem_pkg::*, transport_pkg::*;
(
  input  logic           clk_i,
  input  logic           rst_i,
  output logic           clearing_o,
  output logic           finished_o,  // A checksum has left.

  // One for every job, in order.
  input  checksum_plan_t plan_i,
  input  qp_t            qp_i,
  input  logic [15:0]    offset_i,  // Of its payload in the message.
  input  logic           plan_valid_i,
  output logic           plan_ready_o,

  input  fragment_t      in_i,
  input  data_t          in_bytes_i,
  input  fault_e         in_fault_i,
  input  logic           in_valid_i,
  output logic           in_ready_o,
  output fragment_t      out_o,
  output data_t          out_bytes_o,
  output fault_e         out_fault_o,
  output logic           out_valid_o,
  input  logic           out_ready_i
);
  // Every SGE may begin and end with a partial beat, and the whole packet must fit.
  localparam int unsigned Rows = 2 ** $clog2(LongestPayload / DataBytes + 2 * regs_pkg::MaxSges + 2);
  localparam int unsigned Packets = 16;
  typedef logic signed [17:0] distance_t;

  typedef struct packed {
    checksum_plan_t plan;
    qp_t            qp;
    logic [15:0]    offset;
  } job_t;

  typedef struct packed {
    fragment_t fragment;
    fault_e    fault;
    logic      takes_part;
    logic      has_high;  // The field's first byte, in `lane`.
    logic      has_low;  // Its second, in the lane after that.
    lane_t     lane;
    data_t     bytes;
  } row_t;

  typedef struct packed {
    qp_t    qp;
    logic   adds;
    logic   begins;
    fault_e fault;
  } tag_t;

  typedef struct packed {
    fault_e fault;
    sum_t   sum;
  } total_t;

  job_t job;
  row_t entering, row;
  bytes_t passed_q;  // Of the packet that is entering.
  logic [$clog2(Rows):0] rows_q;
  logic [$clog2(Packets):0] packets_q;  // Those that take part, and have entered whole.
  logic job_valid, rows_ready, row_valid, row_ready, within_q;

  // Entering. Once no packet needs the queue, it is left to empty, so that it adds no delay.
  wire takes_part = job.plan.adds || job.plan.stores;
  wire offered = in_valid_i && job_valid;
  wire bypasses = !takes_part && rows_q == '0;
  wire may_enter = rows_ready && (takes_part ? 32'(packets_q) < Packets : packets_q != '0);
  wire enters = offered && may_enter;
  wire is_kept = in_i.last || job.plan.stores || !job.plan.adds;
  wire taken = in_valid_i && in_ready_o;
  assign in_ready_o = job_valid && (bypasses ? out_ready_i : may_enter);

  wire distance_t position = distance_t'(job.offset) + distance_t'(passed_q);
  wire distance_t to_start = distance_t'(job.plan.start) - position;
  wire distance_t to_field = distance_t'(job.plan.field) - position;
  wire distance_t length = distance_t'(in_i.bytes);
  wire beat_bytes_t skipped =
      to_start < 0 ? '0 : to_start < length ? beat_bytes_t'(to_start) : in_i.bytes;

  fifo #(.item_t(job_t), .Depth(PipelinePackets)) u_jobs (
    .clk_i, .rst_i,
    .in_i({plan_i, qp_i, offset_i}), .in_valid_i(plan_valid_i), .in_ready_o(plan_ready_o),
    .out_o(job), .out_valid_o(job_valid), .out_ready_i(taken && in_i.last)
  );

  assign entering = '{
    fragment: in_i, fault: in_fault_i, takes_part: takes_part,
    has_high: job.plan.stores && to_field >= 0 && to_field < length,
    has_low: job.plan.stores && to_field >= -1 && to_field < length - 1,
    lane: in_i.lane + lane_t'(to_field), bytes: in_bytes_i
  };

  fifo #(.item_t(row_t), .Depth(Rows)) u_rows (
    .clk_i, .rst_i, .in_i(entering), .in_valid_i(enters && is_kept), .in_ready_o(rows_ready),
    .out_o(row), .out_valid_o(row_valid), .out_ready_i(row_ready)
  );

  // Summing. No queue below can fill, since each holds as many packets as may enter.
  tag_t summed_tag, waiting_tag, tag;
  sum_t summed, waiting_sum, sum;
  total_t was, now, total;
  qp_t unused_qp;
  logic summed_valid, waiting_valid, waiting_ready, valid, total_valid;
  logic [1:0] unused_ready;

  ones_sum #(.tag_t(tag_t)) u_sum (
    .clk_i, .rst_i, .data_i(in_bytes_i),
    .from_i(beat_bytes_t'(in_i.lane) + skipped), .to_i(beat_bytes_t'(in_i.lane) + in_i.bytes),
    .odd_i(in_i.lane[0] ^ to_start[0]), .first_i(!within_q), .last_i(in_i.last),
    .tag_i({job.qp, job.plan.adds, job.offset == '0, in_fault_i}), .valid_i(enters && takes_part),
    .sum_o(summed), .tag_o(summed_tag), .valid_o(summed_valid)
  );

  fifo #(.item_t(logic [$bits(tag_t)+$bits(sum_t)-1:0]), .Depth(Packets)) u_sums (
    .clk_i, .rst_i,
    .in_i({summed_tag, summed}), .in_valid_i(summed_valid), .in_ready_o(unused_ready[0]),
    .out_o({waiting_tag, waiting_sum}), .out_valid_o(waiting_valid), .out_ready_i(waiting_ready)
  );

  context_stage #(
    .item_t(logic [$bits(tag_t)+$bits(sum_t)-1:0]), .context_t(total_t), .Depth(NumQps)
  ) u_messages (
    .clk_i, .rst_i, .clear_i(1'b0), .clearing_o,
    .in_i({waiting_tag, waiting_sum}), .in_index_i(waiting_tag.qp),
    .in_valid_i(waiting_valid), .in_ready_o(waiting_ready),
    .item_o({tag, sum}), .index_o(unused_qp), .context_o(was), .valid_o(valid),
    .next_i(now), .step_i(valid), .done_i(valid)
  );
  wire unused_tag = ^tag.qp;

  always_comb begin
    now = tag.adds && tag.begins ? '0 : was;
    if (tag.adds) now.sum = ones_add(now.sum, sum);
    if (tag.adds && now.fault == FaultNone) now.fault = tag.fault;
  end

  // Leaving.
  wire leaves = row_valid && row_ready;
  wire ends = leaves && row.takes_part && row.fragment.last;

  fifo #(.item_t(total_t), .Depth(Packets)) u_totals (
    .clk_i, .rst_i, .in_i(now), .in_valid_i(valid), .in_ready_o(unused_ready[1]),
    .out_o(total), .out_valid_o(total_valid), .out_ready_i(ends)
  );

  wire is_due = !row.takes_part || total_valid;
  assign row_ready = is_due && out_ready_i;
  assign out_valid_o = row_valid ? is_due : offered && bypasses;
  assign finished_o = leaves && row.has_low && total.fault == FaultNone;

  always_comb begin
    // Zero means "none" to UDP, and 0xffff is the same number to every other protocol.
    automatic sum_t checksum = total.sum == '1 ? '1 : ~total.sum;
    {out_o, out_fault_o, out_bytes_o} = {in_i, in_fault_i, in_bytes_i};
    if (row_valid) begin
      {out_o, out_fault_o, out_bytes_o} = {row.fragment, row.fault, row.bytes};
      if (row.has_high) out_bytes_o[8*row.lane+:8] = checksum[15:8];
      if (row.has_low) out_bytes_o[8*lane_t'(row.lane+1'b1)+:8] = checksum[7:0];
      if (row.takes_part && total.fault != FaultNone)
        {out_o.cancel, out_fault_o} = {row.fragment.last, total.fault};
    end
  end

  always_ff @(posedge clk_i) begin
    if (taken) begin
      passed_q <= in_i.last ? '0 : passed_q + bytes_t'(in_i.bytes);
      within_q <= !in_i.last;
    end
    if ((enters && is_kept) != leaves) rows_q <= leaves ? rows_q - 1'b1 : rows_q + 1'b1;
    if ((enters && takes_part && in_i.last) != ends)
      packets_q <= ends ? packets_q - 1'b1 : packets_q + 1'b1;
    if (rst_i) {passed_q, within_q, rows_q, packets_q} <= '0;
  end
endmodule
