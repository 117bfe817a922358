// Takes records from an AXI4-Stream in its own clock, and writes them one after another into the
// ring in the host's RAM. board.rdl has the registers. A detector cannot wait, so a record that
// finds the ring full is dropped whole and counted, as is one of the wrong length: tready falls
// only when beats come faster than the RAM takes them, at most one in a cycle of clk_i.
// An access lasts one cycle, and its data is combinational. No other output depends on an input.
module stream_ring
  import board_pkg::*, regs_pkg::*;
(
  input  logic         aclk_i,  // Runs during reset too, at 1 MHz or more.
  output logic         aresetn_o,
  input  record_kind_t kind_i,  // Constant.
  input  logic [63:0]  tdata_i,
  input  logic         tlast_i,  // Ends a record.
  input  logic         tvalid_i,
  output logic         tready_o,

  input  logic         clk_i,
  input  logic         rst_i,
  input  bus_access_t  access_i,
  input  logic         access_valid_i,
  output logic [31:0]  access_data_o,  // Zero for others' registers.
  output ring_write_t  write_o,
  output logic         write_valid_o,
  input  logic         write_ready_i
);
  typedef logic [$bits(ring_row_t):0] records_t;  // Up to a ring of single beats.

  logic source_rst, last, valid;
  logic [63:0] data;
  records_t capacity_q, slot_q;
  ring_row_t start_q;  // Of the record under way,
  logic [7:0] beats_q;  // and how much of it has come. This stops at the right length.
  logic heeded_q, admitted_q;  // It began with the ring on, and with room in it.
  logic has_room_q, settling_q;
  logic [31:0] written_q, freed_q, dropped_q, malformed_q;

  synchronizer u_reset (.clk_i(aclk_i), .in_i(rst_i), .out_o(source_rst));
  assign aresetn_o = !source_rst;

  // After each record there is a cycle's rest, in which `has_room_q` takes it into account.
  wire advances = !write_valid_o || write_ready_i;
  wire ready = advances && !settling_q;

  crossing_fifo #(.item_t(logic [64:0]), .Depth(16)) u_crossing (
    .in_clk_i(aclk_i), .in_rst_i(source_rst), .in_i({tlast_i, tdata_i}), .in_valid_i(tvalid_i),
    .in_ready_o(tready_o),
    .out_clk_i(clk_i), .out_rst_i(rst_i), .out_o({last, data}), .out_valid_o(valid),
    .out_ready_i(ready)
  );

  wire takes = valid && ready;
  wire heeded = beats_q == '0 ? capacity_q != '0 : heeded_q;
  wire admitted = beats_q == '0 ? has_room_q : admitted_q;
  wire overlong = beats_q == kind_i.beats;
  wire wraps = slot_q + 1'b1 == capacity_q;
  wire [31:0] offset = {20'd0, access_i.address[11:2], 2'd0};
  wire writes = access_valid_i && access_i.write;
  wire unused_access = ^{access_i.address[31:12], access_i.lanes};

  always_comb
    case (offset)
      StreamKindOffset: access_data_o = 32'(kind_i);
      StreamCapacityOffset: access_data_o = 32'(capacity_q);
      StreamWrittenOffset: access_data_o = written_q;
      StreamFreedOffset: access_data_o = freed_q;
      StreamDroppedOffset: access_data_o = dropped_q;
      StreamMalformedOffset: access_data_o = malformed_q;
      default: access_data_o = '0;
    endcase

  always_ff @(posedge clk_i) begin
    has_room_q <= records_t'(written_q - freed_q) < capacity_q;
    settling_q <= takes && last;
    if (advances) begin
      write_o <= '{row: start_q + ring_row_t'(beats_q), data: data};
      write_valid_o <= takes && admitted && !overlong;
    end
    if (takes) {heeded_q, admitted_q} <= {heeded, admitted};
    if (takes) beats_q <= last ? '0 : beats_q + 8'(!overlong);

    // A record counts just before its last beat is in RAM, which no reader is quick enough to see.
    if (takes && last && heeded) begin
      if (overlong || beats_q + 1'b1 != kind_i.beats) begin
        malformed_q <= malformed_q + 1'b1;
      end else if (!admitted) begin
        dropped_q <= dropped_q + 1'b1;
      end else begin
        written_q <= written_q + 1'b1;
        {slot_q, start_q} <= wraps ? '0 : {slot_q + 1'b1, start_q + ring_row_t'(kind_i.beats)};
      end
    end

    if (writes && offset == StreamFreedOffset) freed_q <= access_i.data;
    if (rst_i || (writes && offset == StreamCapacityOffset)) begin
      capacity_q <= rst_i ? '0 : records_t'(access_i.data);
      {slot_q, start_q, written_q, freed_q, dropped_q, malformed_q} <= '0;
      {heeded_q, admitted_q, settling_q} <= 3'b001;
    end
    if (rst_i) {beats_q, write_valid_o} <= '0;
  end
endmodule
