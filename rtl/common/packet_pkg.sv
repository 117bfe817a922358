// A packet as the transport sees it, with nothing of the link that carries it.
package packet_pkg;
  import profile_pkg::*;
  import hca_pkg::*;

  // These are RC's opcodes. The port adds a QP's service to those that it sends. It takes the
  // service off those that it receives, and passes on none that the service lacks, unless it is RC.
  typedef enum logic [7:0] {
    OpSendFirst    = 8'h00,
    OpSendMiddle   = 8'h01,
    OpSendLast     = 8'h02,
    OpSendLastImm  = 8'h03,
    OpSendOnly     = 8'h04,
    OpSendOnlyImm  = 8'h05,
    OpWriteFirst   = 8'h06,
    OpWriteMiddle  = 8'h07,
    OpWriteLast    = 8'h08,
    OpWriteLastImm = 8'h09,
    OpWriteOnly    = 8'h0a,
    OpWriteOnlyImm = 8'h0b,
    OpReadRequest  = 8'h0c,
    OpReadFirst    = 8'h0d,
    OpReadMiddle   = 8'h0e,
    OpReadLast     = 8'h0f,
    OpReadOnly     = 8'h10,
    OpAck          = 8'h11,
    OpAtomicAck    = 8'h12,
    OpCompareSwap  = 8'h13,
    OpFetchAdd     = 8'h14,
    OpSendLastInv  = 8'h16,
    OpSendOnlyInv  = 8'h17,
    OpCnp          = 8'h81  // Only to the port, which keeps those that it receives.
  } opcode_e;

  function automatic logic has_reth(logic [7:0] opcode);
    return opcode inside {OpWriteFirst, OpWriteOnly, OpWriteOnlyImm, OpReadRequest};
  endfunction

  function automatic logic has_aeth(logic [7:0] opcode);
    return opcode inside {OpReadFirst, OpReadLast, OpReadOnly, OpAck, OpAtomicAck};
  endfunction

  function automatic logic has_immediate(logic [7:0] opcode);
    return opcode inside {OpSendLastImm, OpSendOnlyImm, OpWriteLastImm, OpWriteOnlyImm};
  endfunction

  // A profile that leaves these out takes them for unknown opcodes.
  function automatic logic is_atomic(logic [7:0] opcode);
    return HasAtomics != 0 && opcode inside {OpCompareSwap, OpFetchAdd};
  endfunction

  function automatic logic has_invalidate(logic [7:0] opcode);
    return HasFastKeys != 0 && opcode inside {OpSendLastInv, OpSendOnlyInv};
  endfunction

  function automatic logic is_cnp(logic [7:0] opcode);
    return HasCongestionControl != 0 && opcode == OpCnp;
  endfunction

  // Where a packet waits to leave the adapter, or to enter it again. On InfiniBand, VL n is
  // EgressWire + n. Without sharing, all packets wait in one place.
  localparam int unsigned Egresses = HasSharing == 0 ? 1 : 1 + (DataVls > 2 ? DataVls : 2);
  localparam int unsigned EgressLocal = 0, EgressWire = 1, EgressCnp = 2;
  typedef logic [(HasSharing == 0 ? 1 : $clog2(Egresses))-1:0] egress_t;
  typedef logic [Egresses-1:0] egress_set_t;

  // In blocks of 64 bytes. An egress has room for its window, and for one more packet each of the
  // requester and the replier.
  localparam int unsigned WindowBlocks = 512;
  typedef logic [11:0] backlog_t;

  typedef struct packed {
    egress_t [15:0]          of_level;  // By service level.
    backlog_t [Egresses-1:0] backlogs;
  } egresses_t;

  typedef logic [(HasAtomics != 0 ? 63 : 0):0] operand_t;

  // Fields of headers that the opcode does not have are undefined. Rarer headers borrow the RETH's:
  //
  //                 address                               key     length, word
  //   AtomicETH     as for RETH                           R_Key   swap or add, high half first
  //   AtomicAckETH  the original value                            word: AETH
  //   UD, sent      a datagram_target_t                   Q_Key   word: ImmDt
  //   UD, received  a datagram_source_t                   Q_Key   word: ImmDt
  typedef struct packed {
    qp_t         qp;  // The local one, in both directions.
    logic [7:0]  opcode;
    logic        solicited;
    logic        ack_request;
    psn_t        psn;
    logic [63:0] address;  // RETH.
    logic [31:0] key;  // RETH.
    logic [31:0] length;  // RETH.
    logic [31:0] word;  // AETH, ImmDt or IETH, after any RETH: no opcode has two.
    operand_t    compare;  // AtomicETH.
    bytes_t      payload_bytes;  // Without the pad.
  } packet_t;

  // A run of payload bytes, anywhere in its beat. Every packet to send has at least one, if only
  // an empty one, and they add up to its payload_bytes unless the last says `cancel`.
  typedef struct packed {
    lane_t       lane;
    beat_bytes_t bytes;  // lane + bytes <= DataBytes.
    logic        last;
    logic        cancel;  // With `last` only: send nothing of this packet.
  } fragment_t;

  // The receive buffer is a ring of beats. Positions in it carry one more bit than it needs.
  localparam int unsigned RxRows = RxBufferBytes / DataBytes;
  typedef logic [$clog2(RxRows)-1:0] rx_row_t;
  typedef logic [$clog2(RxBufferBytes):0] rx_position_t;

  // Where a datagram's IP header, or GRH, lies in the receive buffer.
  typedef struct packed {
    logic [6:0] distance;  // From its start to the payload's.
    logic [5:0] bytes;  // 20 or 40; or 8, of the LRH, where there is no GRH.
  } route_header_t;

  // A whole packet with a good ICRC. Its payload lies at `position` until the transport, which
  // works in order, releases position + payload_bytes. It does so if told to, which is for every
  // packet with a payload and every datagram, but only for the last copy of a multicast.
  typedef struct packed {
    logic          congested;  // A switch has marked it.
    packet_t       packet;
    rx_position_t  position;
    route_header_t route;  // Of a datagram.
    logic          releases;
    logic          discard;  // It failed the address checks: only release it.
  } rx_packet_t;

  // Four bytes of a frame to or from firmware, which handles all that is not RDMA. The port stores
  // whole frames both ways, so firmware may take its time.
  typedef struct packed {
    logic [31:0] data;
    logic [2:0]  bytes;  // 1 to 4; fewer than 4 only with `last`.
    logic        last;
  } frame_word_t;
endpackage
