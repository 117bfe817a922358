// The descriptors and per-QP state of the transport.
package transport_pkg;
  import profile_pkg::*;
  import regs_pkg::*;
  import hca_pkg::*;
  import packet_pkg::*;
  import mem_pkg::*;

  // AETH syndromes. ACKs carry credit code 31: no credit information.
  localparam logic [7:0] SyndromeAck = 8'h1f;
  localparam logic [7:0] SyndromeRnr = 8'h20;
  localparam logic [7:0] SyndromeSequence = 8'h60;
  localparam logic [7:0] SyndromeInvalidRequest = 8'h61;
  localparam logic [7:0] SyndromeAccess = 8'h62;
  localparam logic [7:0] SyndromeOperation = 8'h63;

  function automatic logic is_ack(logic [7:0] syndrome);
    return syndrome < SyndromeRnr;
  endfunction

  function automatic logic psn_before(psn_t a, psn_t b);
    return $signed(a - b) < 0;
  endfunction

  // Cutting a message into packets, which are numbered from 0. `mtu` is the code of qp_context_t.
  typedef logic [2:0] mtu_t;

  function automatic bytes_t mtu_bytes(mtu_t mtu);
    return bytes_t'(256) << mtu;
  endfunction

  function automatic logic [31:0] packet_offset(psn_t number, mtu_t mtu);
    return {number, 8'b0} << mtu;
  endfunction

  function automatic psn_t last_packet(logic [31:0] length, mtu_t mtu);
    return length == '0 ? '0 : psn_t'((length - 1'b1) >> 8) >> mtu;
  endfunction

  function automatic bytes_t last_packet_bytes(logic [31:0] length, mtu_t mtu);
    bytes_t rest = bytes_t'(length) & ~({$bits(bytes_t) {1'b1}} << 8 << mtu);
    return rest == '0 && length != '0 ? mtu_bytes(mtu) : rest;
  endfunction

  function automatic cqe_status_e local_status(fault_e fault);
    unique case (fault)
      FaultWqe:    return CqeStatusLocalQpOperation;
      FaultLength: return CqeStatusLocalLength;
      default:     return CqeStatusLocalProtection;
    endcase
  endfunction

  localparam int unsigned AtomicBytes = 8;

  // ---- Sending ----

  typedef enum logic [2:0] {
    TxRequest,
    TxResponse,
    TxAck,
    TxBadWqe,  // These last three send nothing and only keep their place in the order.
    TxBarrier,
    TxSum  // Its payload is read only for a checksum.
  } tx_kind_e;

  // What a job counts for in the window of its egress.
  typedef struct packed {
    egress_t                            egress;
    logic [(HasSharing != 0 ? 7 : 0):0] blocks;
  } load_t;

  // Two blocks hold any headers.
  function automatic load_t load_of(egress_t egress, bytes_t payload_bytes);
    load_t load = '0;
    if (HasSharing != 0) load = '{egress, $bits(load.blocks)'((32'(payload_bytes) + 63) / 64 + 2)};
    return load;
  endfunction

  // What the transport is told once a packet has gone to the port, or has failed to.
  typedef struct packed {
    tx_kind_e kind;
    psn_t     psn;  // The one after a request; a response's own.
    logic     epoch;
    logic     unreliable;
    fault_e   fault;
    load_t    load;
  } tx_note_t;

  // What a job does for its message's checksum. A message of one packet does both in one job.
  typedef struct packed {
    logic        adds;  // Its payload, from `start` on, to the sum.
    logic        stores;  // What it has of the field is replaced.
    logic [15:0] start;  // These two count from the start of the message.
    logic [15:0] field;
  } checksum_plan_t;

  // What a job takes of TxFetchBytes. Jumbo frames count for less, or too few would be under way.
  function automatic bytes_t admitted_bytes(bytes_t payload_bytes);
    return HasRawQueues && 32'(payload_bytes) > PageBytes ? bytes_t'(PageBytes) : payload_bytes;
  endfunction

  typedef struct packed {
    packet_t        packet;
    logic           is_datagram;
    tx_note_t       note;
    transfer_t      transfer;
    checksum_plan_t checksum;
  } tx_job_t;

  // A request from its first packet until it is acknowledged, or on UC and UD until it has left.
  typedef struct packed {
    logic      is_read;  // Or an atomic: only its own response ends it.
    logic      is_atomic;
    key_op_e   key_op;  // With one, it has no packet and no record.
    logic      signalled;
    sge_list_t sges;
  } request_kind_t;

  typedef struct packed {
    request_kind_t kind;
    psn_t          end_psn;  // The one after its last; or the access that is registered.
    sge_t          sge;  // The length, and where a READ with one SGE goes; or the fast key.
  } request_t;

  typedef logic [$clog2(SendWindow):0] request_count_t;
  typedef logic [$clog2(MaxReadDepth):0] read_count_t;
  typedef logic [$clog2(SendRecords)-1:0] record_t;

  // What the requester sees of the completer. A rewind flips the epoch and zeroes the counts.
  typedef struct packed {
    logic           running;
    logic           epoch;
    psn_t           unacked;
    psn_t           head_psn;  // The first of the oldest request.
    request_count_t retired;
    read_count_t    reads_retired;
  } send_view_t;

  // Received jobs that wait for their writes to be ordered. AXI says so only once memory has
  // answered, and in that time a wide datapath takes in a dozen short packets.
  localparam int unsigned EndingJobs = HasAxi != 0 && DataBytes >= 32 ? 16 : 8;

  // Running counts, over all QPs, of responses whose payload is for host memory. The completer
  // retires a READ when it has made the last job, but a fence must wait until that has landed.
  typedef logic [$clog2(PipelinePackets+2*EndingJobs):0] job_count_t;
  typedef struct packed {
    job_count_t made;
    job_count_t landed;
  } fills_t;

  // ---- Events: all that changes a QP's state, in one order ----

  typedef enum logic [3:0] {
    EventRequest,
    EventResponse,
    EventDiscard,
    EventIssued,  // The packet's psn, address, key and length hold a request_t.
    EventSent,
    EventSendFault,
    EventReplyFault,
    EventAlarm,
    EventFlushSend,
    EventFlushRecv,
    EventControl  // The packet's opcode and psn hold the operation and its argument.
  } event_e;

  typedef struct packed {
    event_e        kind;
    packet_t       packet;
    rx_position_t  position;
    route_header_t route;
    logic          releases;
    logic          congested;
    request_kind_t request;
    logic          epoch;
    fault_e        fault;
  } event_t;

  // An event with all that is read, and never written, on its behalf.
  typedef struct packed {
    event_t      ev;
    qp_context_t setup;
    ring_index_t sq_producer;
    ring_index_t rq_producer;
  } posed_event_t;

  typedef enum logic [2:0] {
    LifeOff,
    LifeInit,
    LifeReceiving,
    LifeSending,
    LifeFailed
  } life_e;

  typedef struct packed {
    psn_t        expected;
    psn_t        msn;
    ring_index_t rq_consumer;  // Or the place of the shared WQE that it holds.
    logic        holds_shared;
    logic        established;
    logic        told_last_wqe;
    logic        in_send;
    logic        in_write;
    logic        nak_sent;  // Stay silent until the expected PSN comes.
    logic [31:0] received;  // Of the current message.
    sge_t        target;  // Of the current WRITE.
  } responder_t;

  // head_psn <= unacked <= sent <= furthest.
  typedef struct packed {
    psn_t           head_psn;
    psn_t           unacked;
    psn_t           sent;  // In this epoch. Nothing completes while hardware may still read it.
    psn_t           furthest;
    psn_t           asked;  // The one after the last packet that asked for an ACK.
    ring_index_t    head_index;
    record_t        head;
    record_t        tail;
    request_count_t count;
    request_count_t retired;
    read_count_t    reads_retired;
    logic           epoch;
    logic           awaiting;  // `asked` is not yet reached; the ACK timer runs.
    logic           rnr_waiting;
    logic           gap_retried;  // Responses past the same gap are still arriving.
    logic           alarm_set;
    tick_t          deadline;
    logic [2:0]     retries;
    logic [2:0]     rnr_retries;
    fault_e         fault;  // Of the packet `sent`.
  } completer_t;

  // ---- Receiving: what an event leaves to be done, in order, once its checks have passed ----

  typedef enum logic [1:0] {
    ReplyNone,
    ReplyAck,
    ReplyRead,
    ReplyAtomic
  } reply_e;

  typedef enum logic [2:0] {
    AtomicNone,
    AtomicAdd,
    AtomicSwap,
    AtomicRecall,  // A duplicate gets the result that was saved.
    AtomicResult  // The response to one of the QP's own.
  } atomic_e;

  // A QP's share of the records for incoming READs and atomics.
  typedef struct packed {
    logic [15:0] base;
    logic [2:0]  log_count;
  } records_t;

  typedef logic [$clog2(ReadRecords)-1:0] read_record_t;

  function automatic read_record_t read_record(records_t records, read_count_t position);
    return read_record_t'(records.base | (16'(position) & ~({16{1'b1}} << records.log_count)));
  endfunction

  // A QP's results of atomics are a ring in those records.
  typedef struct packed {
    logic                            full;
    logic [$clog2(MaxReadDepth)-1:0] next;
  } saved_t;

  typedef logic [5:0] events_t;  // The low bits of a qp_events_t.

  typedef struct packed {
    qp_t          qp;
    rx_position_t position;
    bytes_t       bytes;
    logic         releases;  // The buffer, up to position + bytes.
    logic         has_transfer;
    logic         is_request;
    logic         begins;  // An accepted request either begins a message or continues one.
    logic         continues;
    logic         is_route;  // It only writes the route header of a datagram.
    logic         unreliable;
    logic         refused;
    logic         summed;  // All its payload was written, and so has a sum.
    atomic_e      atomic;
    records_t     records;

    logic        for_wqe;  // It works on the WQE `index` of the queue that `kind` implies.
    logic        completes;
    cqe_kind_e   kind;
    cqe_status_e status;
    ring_index_t index;
    logic        has_immediate;
    logic        solicited;
    logic        invalidated;
    logic        has_route;
    logic        alone;  // A failure stands only for this WQE.
    events_t     events;

    // What a READ asks for; an atomic's operands, the one to swap or add as the address; or a
    // completion's length, immediate (as the key) and source. An atomic's value is the address.
    sge_t sge;

    reply_e     reply;
    logic       congested;  // The peer is due a CNP.
    logic       duplicate;
    logic [7:0] syndrome;
    psn_t       psn;
    psn_t       msn;
    logic       ends_message;  // Add one to the MSN, unless the job fails.

    logic fails;
    logic has_failed;  // The QP, by the end of this job.
    logic cancels_reads;
    logic resets;
    logic is_barrier;
  } rx_job_t;

  // A piece's part in the sum of its packet.
  typedef struct packed {
    logic summed;
    logic first;
    logic last;
    logic odd;  // An odd number of bytes come before it.
  } piece_role_t;

  // The output of the responder or the completer for one cycle.
  typedef struct packed {
    logic        valid;
    rx_job_t     job;
    transfer_t   transfer;
    ring_place_t place;  // Of the transfer's list.
  } rx_work_t;
endpackage
