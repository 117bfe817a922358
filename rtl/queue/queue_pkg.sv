// What passes between doorbells, work queues, completion queues and the transport.
package queue_pkg;
  import profile_pkg::*;
  import regs_pkg::*;
  import hca_pkg::*;
  import mem_pkg::*;

  // A QP with work to send borrows a slot: a small ring of WQE blocks on chip.
  typedef logic [$clog2(SendSlots)-1:0] slot_t;
  typedef logic [$clog2(SlotBlocks)-1:0] slot_block_t;
  typedef logic [$clog2(SlotBlocks*BlockBeats)-1:0] slot_beat_t;

  typedef struct packed {
    slot_t      slot;
    slot_beat_t beat;
  } slot_row_t;

  function automatic slot_beat_t first_beat(slot_block_t block);
    return slot_beat_t'(32'(block) * BlockBeats);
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
