// Holds the headers of admitted packets while their payload is read, gives both to the port, and
// turns each packet's fate into an event. Headers run a few packets ahead of their fragments.
// A request whose QP has stopped is cancelled, since its buffers may be in other use by now.
// A datagram's address handle is checked here, where no barrier can overtake the packet.
// fragment_ready_o depends combinationally on fragment_ready_i.
module tx_handover
  import profile_pkg::*, regs_pkg::*, hca_pkg::*, packet_pkg::*, mem_pkg::*, transport_pkg::*;
(
  input  logic         clk_i,
  input  logic         rst_i,
  input  table_write_t table_write_i,
  output logic         clearing_o,
  output logic         busy_o,
  input  qp_t          view_qp_i,
  input  logic         view_running_i,
  input  logic         view_valid_i,
  input  packet_t      packet_i,
  input  tx_note_t     note_i,
  input  logic         is_datagram_i,
  input  pd_t          pd_i,
  input  logic         packet_valid_i,
  output logic         packet_ready_o,
  input  logic         fragment_last_i,
  input  fault_e       fragment_fault_i,
  input  logic         fragment_valid_i,
  output logic         fragment_ready_o,
  output packet_t      packet_o,
  output logic         packet_valid_o,
  input  logic         packet_ready_i,
  output logic         cancel_o,  // Of the packet, if this is its last fragment.
  output logic         fragment_valid_o,
  input  logic         fragment_ready_i,
  output bytes_t       passed_bytes_o,
  output load_t        passed_o,
  output event_t       event_o,
  output logic         event_valid_o,
  input  logic         event_ready_i
);
  typedef struct packed {
    packet_t  packet;
    tx_note_t note;
  } waiting_t;

  typedef struct packed {
    tx_note_t note;
    qp_t      qp;
    logic     ack_request;
    bytes_t   bytes;
  } leaving_t;

  function automatic logic is_packet(tx_kind_e kind);
    return kind inside {TxRequest, TxResponse, TxAck};
  endfunction

  typedef struct packed {
    waiting_t waiting;
    logic     is_datagram;
    pd_t      pd;
  } admitted_t;

  admitted_t admitted;
  address_owner_t owner;
  waiting_t vetted, waiting;
  logic admitted_valid, admitted_ready;
  leaving_t leaving, passing, left;
  logic waiting_valid, waiting_ready, announce_valid, announce_ready, leaving_valid, left_ready;

  table_lookup #(
    .item_t(admitted_t), .entry_t(address_owner_t), .Id(TableIdAddressOwner), .Depth(NumAddresses),
    .Clear(1'b1)
  ) u_address_owners (
    .clk_i, .rst_i, .write_i(table_write_i), .clearing_o,
    .in_i({packet_i, note_i, is_datagram_i, pd_i}),
    .in_index_i(packet_i.address[$clog2(NumAddresses)-1:0]),
    .in_valid_i(packet_valid_i), .in_ready_o(packet_ready_o),
    .out_o(admitted), .out_entry_o(owner), .out_valid_o(admitted_valid),
    .out_ready_i(admitted_ready)
  );

  wire datagram_target_t target = admitted.waiting.packet.address;
  wire owned = 32'(target.address) < NumAddresses && owner.valid && owner.pd == admitted.pd;
  wire unused_owner = ^{owner, target};

  always_comb begin
    vetted = admitted.waiting;
    if (vetted.note.kind == TxRequest && admitted.is_datagram && !owned)
      {vetted.note.kind, vetted.note.fault} = {TxBadWqe, FaultWqe};
  end

  fifo #(.item_t(waiting_t), .Depth(PipelinePackets)) u_waiting (
    .clk_i, .rst_i, .in_i(vetted), .in_valid_i(admitted_valid), .in_ready_o(admitted_ready),
    .out_o(waiting), .out_valid_o(waiting_valid), .out_ready_i(waiting_ready)
  );
  assign packet_o = waiting.packet;

  stream_fork u_fork (
    .clk_i, .rst_i, .wanted_i({is_packet(waiting.note.kind), 1'b1}),
    .in_valid_i(waiting_valid), .in_ready_o(waiting_ready),
    .out_valid_o({packet_valid_o, announce_valid}), .out_ready_i({packet_ready_i, announce_ready})
  );

  // The QP is looked up in every cycle but that of its view's write. The answer stands from when
  // a packet's last fragment is offered.
  logic running, looked_up_q, halting_q;
  wire offers_last = fragment_valid_o && fragment_last_i;
  wire looks_up = leaving_valid && !offers_last && !(view_valid_i && view_qp_i == leaving.qp);
  wire open = looked_up_q && left_ready && !halting_q;
  wire ends = fragment_valid_i && fragment_ready_o && fragment_last_i;
  assign cancel_o = leaving.note.kind == TxRequest && !running;

  ram #(.word_t(logic), .Depth(NumQps)) u_running (
    .clk_i, .write_i(view_valid_i), .write_address_i(view_qp_i), .write_data_i(view_running_i),
    .read_i(looks_up), .read_address_i(leaving.qp), .read_data_o(running)
  );

  // A UC or UD peer would execute what follows a faulty request, so that waits for the QP to stop.
  // A fault that is met in summing comes again with the message's next packet.
  wire is_sum = HasChecksums != 0 && leaving.note.kind == TxSum;
  wire halts = ends && leaving.note.unreliable && passing.note.fault != FaultNone && !is_sum;
  wire halted = halting_q && looked_up_q && !running;

  always_ff @(posedge clk_i) begin
    looked_up_q <= !rst_i && !ends && !halted && (looked_up_q || looks_up);
    halting_q   <= !rst_i && (halts || (halting_q && !halted));
  end

  fifo #(.item_t(leaving_t), .Depth(4)) u_leaving (
    .clk_i, .rst_i,
    .in_i({
      waiting.note, packet_o.qp, packet_o.ack_request, admitted_bytes(packet_o.payload_bytes)
    }),
    .in_valid_i(announce_valid), .in_ready_o(announce_ready),
    .out_o(leaving), .out_valid_o(leaving_valid), .out_ready_i((ends && !halts) || halted)
  );

  assign fragment_valid_o = open && fragment_valid_i && is_packet(leaving.note.kind);
  assign fragment_ready_o = open && (fragment_ready_i || !is_packet(leaving.note.kind));
  assign busy_o = leaving_valid || event_valid_o;

  always_comb begin
    passing = leaving;
    if (leaving.note.kind != TxBadWqe) passing.note.fault = fragment_fault_i;
  end

  wire is_news = leaving.note.kind == TxResponse ? fragment_fault_i != FaultNone :
      leaving.note.kind != TxAck && !is_sum && !cancel_o;

  stream_cut #(.item_t(leaving_t)) u_left (
    .clk_i, .rst_i, .in_i(passing), .in_valid_i(ends && is_news), .in_ready_o(left_ready),
    .out_o(left), .out_valid_o(event_valid_o), .out_ready_i(event_ready_i)
  );

  always_ff @(posedge clk_i)
    {passed_bytes_o, passed_o} <= ends && !rst_i ? {leaving.bytes, leaving.note.load} : '0;

  wire unused_bytes = ^{left.bytes, left.note.load};
  always_comb begin
    event_o = '0;
    unique case (left.note.kind)
      TxBarrier:  event_o.kind = EventControl;
      TxResponse: event_o.kind = EventReplyFault;
      default:    event_o.kind = left.note.fault == FaultNone ? EventSent : EventSendFault;
    endcase
    event_o.packet.qp = left.note.kind == TxBarrier ? '0 : left.qp;
    event_o.packet.opcode = 8'(ControlOpDrain);
    event_o.packet.ack_request = left.ack_request;
    event_o.packet.psn = left.note.psn;
    event_o.epoch = left.note.epoch;
    event_o.fault = left.note.fault;
  end
endmodule
