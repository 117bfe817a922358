// A pipeline stage with a context in RAM for each of Depth objects. Two cycles after it enters, an
// item appears beside its object's context, as the last item left it, and stays until done_i.
// One item a cycle, also for a single object; the order A, B, A costs one more.
// Contexts are zeroed after reset and after clear_i. in_ready_o depends combinationally on done_i.
module context_stage #(
  parameter type item_t = logic,
  parameter type context_t = logic,
  parameter int unsigned Depth = 512,
  localparam type index_t = logic [$clog2(Depth)-1:0]
) (
  input  logic     clk_i,
  input  logic     rst_i,
  input  logic     clear_i,
  output logic     clearing_o,
  input  item_t    in_i,
  input  index_t   in_index_i,
  input  logic     in_valid_i,
  output logic     in_ready_o,
  output item_t    item_o,
  output index_t   index_o,
  output context_t context_o,
  output logic     valid_o,
  input  context_t next_i,
  input  logic     step_i,  // context_o takes next_i. Only with valid_o.
  input  logic     done_i   // The item leaves and next_i is stored. Only with step_i.
);
  item_t read_item_q;
  index_t read_index_q, clear_index;
  context_t stored;
  logic read_valid_q;
  logic follows_q;  // The item being read has the object of the one before it.
  logic any_q;  // An item has entered since the last clearing.
  logic clear_q, sweeping;

  wire advance = read_valid_q && (!valid_o || done_i);
  wire follows = any_q && in_index_i == read_index_q;
  wire collides = read_valid_q && valid_o && in_index_i == index_o && !follows;
  wire enter = in_valid_i && in_ready_o;
  wire start_sweep = rst_i || (clear_q && !read_valid_q && !valid_o);
  assign clearing_o = clear_q || sweeping;
  assign in_ready_o = (!read_valid_q || advance) && !collides && !clearing_o;

  always_ff @(posedge clk_i) begin
    if (enter) begin
      read_item_q  <= in_i;
      read_index_q <= in_index_i;
      follows_q    <= follows;
    end
    if (advance) begin
      item_o  <= read_item_q;
      index_o <= read_index_q;
    end
    if (advance && !follows_q) context_o <= stored;
    else if (step_i) context_o <= next_i;

    read_valid_q <= !rst_i && (enter || (read_valid_q && !advance));
    valid_o      <= !rst_i && (advance || (valid_o && !done_i));
    any_q        <= !start_sweep && (any_q || enter);
    clear_q      <= !start_sweep && (clear_q || clear_i);
  end

  sweep #(.Depth(Depth)) u_sweep (
    .clk_i, .start_i(start_sweep), .stop_i(1'b0), .active_o(sweeping), .index_o(clear_index)
  );

  ram #(.word_t(context_t), .Depth(Depth)) u_contexts (
    .clk_i,
    .write_i(done_i || sweeping), .write_address_i(sweeping ? clear_index : index_o),
    .write_data_i(sweeping ? context_t'(0) : next_i),
    .read_i(enter && !follows), .read_address_i(in_index_i), .read_data_o(stored)
  );

`ifndef SYNTHESIS
  always_ff @(posedge clk_i) begin
    if (step_i || done_i) steps_an_item: assert (rst_i || (step_i && valid_o));
  end
`endif
endmodule
