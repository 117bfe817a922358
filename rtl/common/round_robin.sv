// Chooses among requesters in turn, combinationally. A choice stands from the cycle in which it is
// made until done_i, so it can span a stalled beat or a whole frame.
module round_robin #(
  parameter int unsigned Ways = 2,
  localparam type way_t = logic [$clog2(Ways)-1:0]
) (
  input  logic            clk_i,
  input  logic            rst_i,
  input  logic [Ways-1:0] request_i,
  output way_t            choice_o,
  input  logic            done_i
);
  way_t last_q;
  logic held_q;

  always_comb begin
    choice_o = last_q;
    if (!held_q && request_i != '0) begin
      for (int way = Ways - 1; way >= 0; way--) if (request_i[way]) choice_o = way_t'(way);
      for (int way = Ways - 1; way > 0; way--)
        if (request_i[way] && way_t'(way) > last_q) choice_o = way_t'(way);
    end
  end

  always_ff @(posedge clk_i) begin
    last_q <= choice_o;
    held_q <= (held_q || request_i != '0) && !done_i;
    if (rst_i) {last_q, held_q} <= '0;
  end
endmodule
