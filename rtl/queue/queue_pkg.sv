// What passes between doorbells, work queues, completion queues and the transport.
package queue_pkg;
  import profile_pkg::*;
  import regs_pkg::*;
  import hca_pkg::*;
  import packet_pkg::*;
  import mem_pkg::*;

  // A QP with work to send borrows a slot: a small ring of WQE blocks on chip.
  typedef logic [$clog2(SendSlots)-1:0] slot_t;
  typedef logic [SendSlots-1:0] slot_set_t;
  typedef logic [$clog2(SlotBlocks)-1:0] slot_block_t;
  typedef logic [$clog2(SlotBlocks*BlockBeats)-1:0] slot_beat_t;

  typedef struct packed {
    slot_t      slot;
    slot_beat_t beat;
  } slot_row_t;

  function automatic slot_beat_t first_beat(slot_block_t block);
    return slot_beat_t'(32'(block) * BlockBeats);
  endfunction

  // By halving. Of an empty set, it is the last.
  function automatic slot_t lowest_slot(slot_set_t slots);
    slot_set_t rest = slots;
    for (int half = $bits(slot_t) - 1; half >= 0; half--) begin
      lowest_slot[half] = (rest & ~({SendSlots{1'b1}} << 2 ** half)) == '0;
      if (lowest_slot[half]) rest >>= 2 ** half;
    end
  endfunction

  // A doorbell that its queue's owner rang.
  typedef struct packed {
    doorbell_kind_e kind;
    logic [15:0]    queue_index;
    ring_index_t    value;
    blocks_t        pushed;  // Whole blocks that lie in the push slot, or 0.
  } ring_t;

  function automatic logic rings_cq(doorbell_kind_e kind);
    return kind inside {DoorbellKindCqConsumed, DoorbellKindCqArm, DoorbellKindCqArmSolicited};
  endfunction

  function automatic logic rings_srq(doorbell_kind_e kind);
    return kind inside {DoorbellKindSrqPost, DoorbellKindSrqLimit};
  endfunction

  typedef struct packed {
    qp_t         qp;
    fn_t         fn;
    ring_place_t place;
    blocks_t     blocks;  // Within one page.
    slot_row_t   row;
  } fetch_t;

  typedef struct packed {
    qp_t     qp;
    blocks_t blocks;
    logic    error;
  } arrival_t;

  typedef logic [3:0] served_t;  // Turns that a QP has had since it got its slot, up to 15.

  // The right to send from a slot's blocks. A QP has at most one, which goes round between the
  // scheduler and the requester until the requester gives it back in a report.
  typedef struct packed {
    qp_t         qp;
    slot_t       slot;
    slot_block_t position;  // Of `cursor` in the slot.
    ring_index_t cursor;
    ring_index_t limit;
    logic        is_all;  // Nothing is posted past the limit, so no WQE may reach past it.
    logic        broken;  // The queue cannot be read past the limit.
    logic        epoch;
    logic        fresh;  // The first turn of its epoch.
    served_t     served;
  } turn_t;

  // More blocks have arrived in a slot whose turn is out. It may go on with them, or overlook this.
  typedef struct packed {
    logic        valid;
    slot_t       slot;
    ring_index_t limit;
    logic        is_all;
  } growth_t;

  typedef struct packed {
    qp_t     qp;
    logic    is_read;  // For a READ response. Otherwise for an ACK or a CNP.
    egress_t egress;
  } reply_turn_t;

  // ---- Sharing ----

  // What the scheduler gives with a turn to send requests.
  typedef struct packed {
    egress_t     egress;  // It is good only for this one.
    logic [12:0] allowance;  // It may be kept until it has cost this much,
    logic        unlimited;  // or for as long as nobody else wants one.
    logic        recalled;  // It is only for giving the slot up.
  } ticket_t;

  typedef enum logic [1:0] {
    NoticeNew,
    NoticeBack,  // A turn is over.
    NoticeWithdraw,  // The QP is being reset.
    NoticeWoken
  } notice_e;

  // What the scheduler is told of a QP's requests, or of its READ responses.
  typedef struct packed {
    notice_e     kind;
    logic        is_read;
    fn_t         fn;
    qp_t         qp;
    slot_t       slot;
    egress_t     egress;  // Where it has sent the following, or is waiting.
    logic [15:0] bytes;
    logic [7:0]  packets;
    logic        again;  // It wants a turn,
    egress_t     next_egress;  // for this one.
    logic        paced;
  } notice_t;

  // A packet counts as at least ShortestBytes, and against a function's share as PacketCost more:
  // its headers, and the four cycles that the shortest takes.
  localparam int unsigned ShortestBytes = 64, PacketCost = 136;

  function automatic logic [15:0] counted_bytes(bytes_t payload_bytes);
    return 32'(payload_bytes) < ShortestBytes ? 16'(ShortestBytes) : 16'(payload_bytes);
  endfunction

  function automatic logic [16:0] cost_of(logic [15:0] bytes, logic [7:0] packets);
    return 17'(bytes) + 17'(packets) * 17'(PacketCost);
  endfunction

  // A limited rate is the time at which the next packet may go, which each packet moves on. It may
  // lag by a few ticks, which makes up for the time that an alarm takes to ring.
  localparam int unsigned LagTicks = 8;
  typedef logic [23:0] period_t;
  typedef struct packed {
    tick_t                  tick;
    logic [PeriodShift-1:0] fraction;
  } rate_clock_t;

  // No debt is as long as a second, so a clock that seems further ahead has stood still for hours.
  function automatic logic is_ahead(rate_clock_t clock, tick_t now);
    logic unused_fraction = ^clock.fraction;
    return clock.tick - now - 1'b1 < tick_t'(2 ** 20);
  endfunction

  function automatic rate_clock_t advanced(rate_clock_t clock, tick_t now, logic [15:0] bytes,
                                           period_t period);
    tick_t oldest = now - tick_t'(LagTicks);
    rate_clock_t from = is_ahead(clock, oldest - 1'b1) ? clock : '{oldest, '0};
    return from + $bits(from)'(bytes) * $bits(from)'(period);
  endfunction

  typedef enum logic [1:0] {
    ReportProgress,  // The only one that does not give the turn back.
    ReportDry,  // No whole WQE is left before the limit.
    ReportBlocked,  // Until a nudge.
    ReportYield  // Other QPs are waiting for a slot.
  } report_e;

  typedef struct packed {
    report_e     kind;
    qp_t         qp;
    ring_index_t cursor;
    ring_index_t limit;
    served_t     served;
  } report_t;

  typedef enum logic [1:0] {
    NudgeProgress,  // Requests were acknowledged.
    NudgeRestart,  // Send from `index` on, in a new epoch.
    NudgeStop
  } nudge_e;

  typedef struct packed {
    nudge_e      kind;
    qp_t         qp;
    ring_index_t index;
    logic        epoch;
  } nudge_t;

  // A QP takes the next WQE of its shared queue, or gives back one that it will not finish.
  typedef struct packed {
    logic        take;
    logic        give_back;
    logic [15:0] srq;
    ring_index_t place;
  } srq_request_t;

  typedef struct packed {
    logic        valid;
    logic        got;
    logic        below_limit;
    ring_index_t place;
  } srq_answer_t;

  typedef logic [(HasInfiniband ? 32 : 0):0] lid_source_t;  // A CQE's `lacks_grh` and `source`.
  typedef logic [(HasChecksums != 0 ? 15 : 0):0] payload_sum_t;

  // The fields of a cqe_t.
  typedef struct packed {
    logic [15:0]  queue_index;
    ring_index_t  index;
    logic [31:0]  length;
    logic [31:0]  immediate;
    logic [23:0]  source_qpn;
    lid_source_t  source;
    payload_sum_t sum;
    cqe_kind_e    kind;
    cqe_status_e  status;
    logic         has_immediate;
    logic         solicited;
    logic         invalidated;
    logic         has_route;
    logic         alone;
  } completion_t;

  typedef enum logic [1:0] {
    OutputEntry,
    OutputInterrupt,
    OutputBarrier
  } cq_output_e;

  typedef struct packed {
    cq_output_e                 kind;
    fn_t                        fn;
    logic [5:0]                 number;  // Of the interrupt.
    logic [$clog2(CqPages)-1:0] page;
    logic [6:0]                 entry;  // In the page.
    logic                       phase;
    completion_t                completion;
  } cq_output_t;
endpackage
