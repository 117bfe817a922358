// The next packet of a send WQE, and what is wrong with the WQE if anything is. It works in two
// steps to keep each short: plan_i registers what depends on the WQE, and the outputs follow from
// that a cycle later. Its inputs hold throughout.
// A message of several packets that has a checksum is first gone through only to be summed.
module request_builder
  import profile_pkg::*, regs_pkg::*, hca_pkg::*, packet_pkg::*, mem_pkg::*, transport_pkg::*;
(
  input  logic             clk_i,
  input  logic             plan_i,
  input  qp_context_t      setup_i,
  input  send_wqe_t        wqe_i,
  input  sge_t             first_sge_i,
  input  atomic_operands_t operands_i,
  input  psn_t             psn_i,
  input  psn_t             number_i,  // Packets of the message that are sent or acknowledged.
  input  logic             recorded_i,  // The request has its record, made when its last packet's
  input  psn_t             recorded_last_i,  // number was this.
  input  logic             summed_i,  // The first pass is over,
  input  logic [7:0]       summed_packets_i,  // or has come this far.
  output logic             summing_o,
  output checksum_plan_t   checksum_o,
  output psn_t             last_o,
  output fault_e           fault_o,
  output logic             ends_o,  // It is the WQE's last packet.
  output psn_t             next_psn_o,
  output packet_t          packet_o,  // But for its QP.
  output transfer_t        transfer_o,
  output request_t         request_o
);
  localparam int unsigned HeaderBytes = $bits(send_wqe_t) / 8;
  localparam int unsigned AckInterval = 8;  // Packets of a long message for each ACK.

  logic last_q;
  psn_t following_q;  // Packets of the message after this one.
  bytes_t last_bytes_q;
  logic [31:0] offset_q;

  wire is_reliable = setup_i.service == ServiceRc;
  wire is_datagram = setup_i.service == ServiceUd;
  wire is_raw = HasRawQueues && setup_i.service == ServiceRaw;
  wire is_atomic_op = HasAtomics != 0 && wqe_i.op inside {WqeOpCompareSwap, WqeOpFetchAdd};
  wire is_read = wqe_i.op == WqeOpRead || is_atomic_op;
  wire is_write = wqe_i.op inside {WqeOpWrite, WqeOpWriteImm};
  wire with_immediate = wqe_i.op inside {WqeOpSendImm, WqeOpWriteImm};
  wire with_invalidate = HasFastKeys != 0 && wqe_i.op == WqeOpSendInvalidate;
  wire is_local = HasFastKeys != 0 && wqe_i.op inside {WqeOpInvalidate, WqeOpRegister};
  wire has_checksum = HasChecksums != 0 && wqe_i.checksum;
  wire is_offered = is_raw ? wqe_i.op == WqeOpSend :
      wqe_i.op inside {WqeOpSend, WqeOpSendImm} || is_local ||
      (is_write && !is_datagram) || ((is_read || with_invalidate) && is_reliable);
  wire unused_bits = ^{setup_i, wqe_i, operands_i};

  wire [31:0] carried = wqe_i.is_inline ? wqe_i.length : 32'(wqe_i.num_sges) * ($bits(sge_t) / 8);
  wire [9:0] capacity = 10'(wqe_i.blocks) * 10'(WqeBlockBytes) - 10'(HeaderBytes);
  wire malformed = !is_offered || wqe_i.blocks == '0 ||
      32'(wqe_i.blocks) > MaxWqeBlocks || carried > 32'(capacity) ||
      (is_read && (wqe_i.is_inline || setup_i.read_depth == '0)) ||
      (is_atomic_op && wqe_i.num_sges != 1) ||
      (wqe_i.checksum && (HasChecksums == 0 || is_read || is_local));
  // A WQE may be fetched again in mid-message, and its owner may have changed it meanwhile.
  wire psn_t last = is_local || is_raw ? '0 : last_packet(wqe_i.length, setup_i.mtu);
  wire summing = has_checksum && !summed_i && last != '0;
  wire psn_t number = summing ? psn_t'(summed_packets_i) : number_i;
  wire changed = number > last || (recorded_i && recorded_last_i != last);
  // The walker finds a longer list to be short when it gets there.
  wire unlike_sge = !wqe_i.is_inline && wqe_i.num_sges <= 1 &&
      wqe_i.length != (wqe_i.num_sges[0] ? first_sge_i.length : '0);
  wire [16:0] field = 17'(wqe_i.checksum_start) + 17'(wqe_i.checksum_offset);
  wire lacks_field = wqe_i.length > MaxChecksumBytes || 32'(field) + 2 > wqe_i.length;
  wire is_no_frame = !(wqe_i.length inside {[MinRawFrameBytes : RawFrameBytes]});
  wire wrong_length = !is_local && (wqe_i.length > MaxMessageBytes || unlike_sge ||
      (is_datagram && last != '0) || (is_atomic_op && wqe_i.length != AtomicBytes) ||
      (has_checksum && lacks_field) || (is_raw && is_no_frame));

  always_ff @(posedge clk_i) begin
    if (plan_i) begin
      fault_o      <= malformed || changed ? FaultWqe : wrong_length ? FaultLength : FaultNone;
      last_o       <= last;
      last_q       <= last == number;
      following_q  <= last - number_i;
      last_bytes_q <= is_raw ? bytes_t'(wqe_i.length) : last_packet_bytes(wqe_i.length, setup_i.mtu);
      offset_q     <= packet_offset(number, setup_i.mtu);
      summing_o    <= summing;
    end
  end

  // SEND and WRITE opcodes both run First, Middle, Last, Last with immediate, Only, Only with it.
  wire first = number_i == '0;
  wire [7:0] shape = !last_q ? 8'(!first) : (first ? OpSendOnly : OpSendLast) | 8'(with_immediate);
  wire bytes_t bytes = is_read || is_local ? '0 : last_q ? last_bytes_q : mtu_bytes(setup_i.mtu);
  wire sge_list_t sges = '{blocks_t'(wqe_i.blocks), 1'b1, 6'(wqe_i.num_sges)};

  wire [7:0] opcode = is_atomic_op ? (wqe_i.op == WqeOpFetchAdd ? OpFetchAdd : OpCompareSwap) :
      is_read ? OpReadRequest : is_write ? OpWriteFirst + shape :
      with_invalidate && last_q ? (first ? OpSendOnlyInv : OpSendLastInv) : shape;

  assign ends_o = last_q || is_read;
  assign next_psn_o = psn_i + (is_read ? following_q : '0) + psn_t'(!is_local);

  assign packet_o = '{
    qp: '0,
    opcode: opcode,
    solicited: wqe_i.solicited && last_q && !is_read && (!is_write || with_immediate),
    ack_request: is_reliable && (ends_o || 32'(number_i) % AckInterval == AckInterval - 1),
    psn: psn_i,
    address: wqe_i.remote_address + 64'(offset_q),
    key: wqe_i.remote_key,
    length: is_atomic_op ? operands_i.swap_or_add[63:32] : wqe_i.length - offset_q,
    word: is_atomic_op ? operands_i.swap_or_add[31:0] : wqe_i.immediate,
    compare: operand_t'(operands_i.compare),
    payload_bytes: bytes
  };

  assign checksum_o = '{
    adds: has_checksum && (summing_o || last_o == '0),
    stores: has_checksum && !summing_o,
    start: wqe_i.checksum_start,
    field: field[15:0]
  };

  assign transfer_o = '{
    fn: fn_t'(setup_i.owner),
    pd: setup_i.pd,
    access: LocalRead,
    source: bytes == '0 ? SourceNone : wqe_i.is_inline ? SourceInline :
        wqe_i.num_sges == 1 ? SourceSge : SourceList,
    sge: first_sge_i,
    sges: sges,
    offset: offset_q,
    bytes: bytes
  };

  always_comb begin
    request_o = '{
      kind: '{is_read, is_atomic_op, KeyNone, wqe_i.signalled, sges},
      end_psn: psn_i + following_q + 1'b1,
      sge: '{key: first_sge_i.key, length: wqe_i.length, address: first_sge_i.address}
    };
    if (is_local) begin
      request_o.kind.key_op = wqe_i.op == WqeOpRegister ? KeyRegister : KeyInvalidate;
      request_o.end_psn = psn_t'(wqe_i.immediate);
      {request_o.sge.key, request_o.sge.address} = {wqe_i.remote_key, wqe_i.remote_address};
    end
  end
endmodule
