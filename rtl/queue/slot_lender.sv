// Decides which waiting QP gets a slot next: functions take turns, and each one's QPs in order.
// The last quarter of the slots is only for functions that hold fewer than two, and the last eighth
// for those that hold none.
// A QP that finds its function's list empty passes in two cycles, and one on a list leaves in
// three.
// may_have_o depends combinationally on asker_i.
module slot_lender
  import profile_pkg::*, hca_pkg::*, queue_pkg::*;
(
  input  logic      clk_i,
  input  logic      rst_i,
  output logic      busy_o,
  input  slot_set_t free_i,
  input  logic      crowded_i,  // No more than a quarter is free,
  input  logic      scarce_i,  // or an eighth.
  input  fn_t       asker_i,
  input  logic      asks_i,  // For a slot that it has pushed a WQE into.
  output logic      may_have_o,
  input  slot_t     lent_i,  // To asker_i.
  input  logic      lent_valid_i,
  output slot_set_t must_yield_o,  // Others wait for these, after a while.

  input  qp_t       in_i,
  input  fn_t       in_fn_i,
  input  logic      in_valid_i,
  output logic      in_ready_o,
  output qp_t       out_o,
  output logic      out_valid_o,
  input  logic      out_ready_i
);
  localparam int unsigned Functions = 2 ** $bits(fn_t);
  // Only a function with a slot is ever passed over, so this many visits find any other.
  localparam int unsigned Patience = SendSlots + 1;

  typedef struct packed {
    logic any;
    qp_t  head;
    qp_t  tail;
  } list_t;

  enum logic [1:0] {Choose, Add, Visit, Advance} step_q;
  fn_t fn_q, first_fn, clear_fn;
  qp_t qp_q, after_head;
  list_t was, now;
  slot_set_t lent_q, own_q, rivalled_q;
  fn_t owners_q[SendSlots];
  logic [$clog2(Patience):0] visits_left_q;
  logic prefers_visit_q, first_valid, sweeping, unused_ready;

  function automatic slot_set_t slots_of(fn_t fn);
    for (int slot = 0; slot < SendSlots; slot++)
      slots_of[slot] = lent_q[slot] && owners_q[slot] == fn;
  endfunction

  function automatic logic is_poor(slot_set_t slots);
    return (scarce_i ? slots : slots & (slots - 1'b1)) == '0;
  endfunction

  always_comb begin
    may_have_o = 1'b1;
    if (crowded_i && asks_i) may_have_o = is_poor(slots_of(asker_i));
  end

  wire choosing = step_q == Choose && !sweeping;
  wire may_visit = first_valid && visits_left_q != '0 && !out_valid_o;
  wire visits = choosing && may_visit && (prefers_visit_q || !in_valid_i);
  assign in_ready_o = choosing && !visits;
  wire adds = in_valid_i && in_ready_o;
  wire fn_t fn = visits ? first_fn : in_fn_i;

  wire may_have = !crowded_i || is_poor(own_q);
  wire passes = step_q == Add && !was.any && may_have && !out_valid_o;
  wire appends = step_q == Add && !passes;
  wire admits = step_q == Visit && may_have;
  wire queues = step_q == Add ? appends && !was.any :
      step_q == Visit && (!admits || was.head != was.tail);

  always_comb begin
    now = was;
    if (appends) now = '{1'b1, was.any ? was.head : qp_q, qp_q};
    if (step_q == Advance) {now.any, now.head} = {was.head != was.tail, after_head};
  end

  sweep #(.Depth(Functions)) u_sweep (
    .clk_i, .start_i(rst_i), .stop_i(1'b0), .active_o(sweeping), .index_o(clear_fn)
  );

  ram #(.word_t(list_t), .Depth(Functions)) u_lists (
    .clk_i, .write_i(sweeping || step_q != Choose), .write_address_i(sweeping ? clear_fn : fn_q),
    .write_data_i(sweeping ? '0 : now),
    .read_i(visits || adds), .read_address_i(fn), .read_data_o(was)
  );

  ram #(.word_t(qp_t), .Depth(NumQps)) u_afters (
    .clk_i, .write_i(appends && was.any), .write_address_i(was.tail), .write_data_i(qp_q),
    .read_i(admits), .read_address_i(was.head), .read_data_o(after_head)
  );

  fifo #(.item_t(fn_t), .Depth(Functions)) u_functions (
    .clk_i, .rst_i, .in_i(fn_q), .in_valid_i(queues), .in_ready_o(unused_ready),
    .out_o(first_fn), .out_valid_o(first_valid), .out_ready_i(visits)
  );

  assign busy_o = sweeping || step_q != Choose || may_visit || in_valid_i;

  always_ff @(posedge clk_i) begin
    step_q <= admits ? Advance : visits ? Visit : adds ? Add : Choose;
    if (visits || adds) {fn_q, qp_q, own_q, prefers_visit_q} <= {fn, in_i, slots_of(fn), adds};

    if (out_ready_i) out_valid_o <= 1'b0;
    if (passes || admits) {out_valid_o, out_o} <= {1'b1, passes ? qp_q : was.head};

    if (visits) visits_left_q <= visits_left_q - 1'b1;
    if (appends || lent_valid_i || (lent_q & free_i) != '0)
      visits_left_q <= Patience[$clog2(Patience):0];

    lent_q <= lent_q & ~free_i;
    if (step_q != Choose) rivalled_q <= now.any ? rivalled_q | own_q : rivalled_q & ~own_q;
    if (lent_valid_i) begin
      {lent_q[lent_i], rivalled_q[lent_i]} <= 2'b10;
      owners_q[lent_i] <= asker_i;
    end
    must_yield_o <= out_valid_o && free_i == '0 ? '1 : rivalled_q;

    if (rst_i) begin
      step_q <= Choose;
      {out_valid_o, visits_left_q, lent_q, rivalled_q} <= '0;
    end
  end
endmodule
