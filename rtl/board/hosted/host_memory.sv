// The host's RAM, shared by its bus, the detector's ring at its end and the adapter's DMA, in that
// order of priority. The AXI side takes what hca_axi sends: INCR bursts of whole 64-bit beats
// within a page, with RREADY always high. It moves a beat a cycle each way, but for the cycles that
// the others take. A burst outside RAM gets DECERR, except a write in the page of board_host, whose
// word leaves on state_o. No output depends combinationally on an AXI input.
module host_memory
  import board_pkg::*, axi_pkg::*, regs_pkg::*;
(
  input  logic        clk_i,
  input  logic        rst_i,
  input  bus_access_t access_i,
  input  logic        access_valid_i,
  output logic        access_done_o,
  output logic [31:0] access_data_o,
  output logic [31:0] state_o,
  output logic        state_valid_o,
  input  ring_write_t ring_i,
  input  logic        ring_valid_i,
  output logic        ring_ready_o,

  input  axi_id_t     awid_i,
  input  logic [63:0] awaddr_i,
  input  logic        awvalid_i,
  output logic        awready_o,
  input  logic [63:0] wdata_i,
  input  logic [7:0]  wstrb_i,
  input  logic        wlast_i,
  input  logic        wvalid_i,
  output logic        wready_o,
  output axi_id_t     bid_o,
  output logic [1:0]  bresp_o,
  output logic        bvalid_o,
  input  logic        bready_i,
  input  axi_id_t     arid_i,
  input  logic [63:0] araddr_i,
  input  logic [7:0]  arlen_i,
  input  logic        arvalid_i,
  output logic        arready_o,
  output axi_id_t     rid_o,
  output logic [63:0] rdata_o,
  output logic [1:0]  rresp_o,
  output logic        rlast_o,
  output logic        rvalid_o
);
  localparam int unsigned Bytes = BoardRamBytes + BoardRingBytes, Rows = Bytes / 8;
  typedef logic [$clog2(Rows)-1:0] row_t;

  function automatic logic in_ram(logic [63:0] address);
    return address >> 12 < 64'(Bytes) >> 12;
  endfunction

  // The burst under way in each direction, and the write that reaches the RAM in this cycle.
  logic reading_q, read_hits_q, writing_q, write_hits_q, write_switches_q, loaded_q;
  axi_id_t read_id_q;
  row_t read_row_q, write_row_q, store_row_q;
  logic [7:0] read_left_q, store_lanes_q;
  logic [63:0] store_data_q, row_data;

  // A read that meets a write of its row gives nothing, and is repeated.
  wire row_t access_row = row_t'(access_i.address >> 1);
  wire loads = access_valid_i && !access_i.write && !loaded_q;
  wire stores = access_valid_i && access_i.write;
  wire row_t read_row = loads ? access_row : read_row_q;
  wire collides = store_lanes_q != '0 && store_row_q == read_row;
  wire beat_read = reading_q && !loads && !collides;
  wire beat_written = wvalid_i && wready_o;
  wire unused_access = ^access_i.address;

  assign access_done_o = stores || loaded_q;
  assign access_data_o = row_data[{access_i.address[2], 5'd0}+:32];
  assign arready_o = !reading_q;
  assign rdata_o = row_data;
  assign awready_o = !writing_q && !bvalid_o;
  assign ring_ready_o = !stores;
  assign wready_o = writing_q && !stores && !ring_valid_i;
  assign bresp_o = write_hits_q || write_switches_q ? ResponseOkay : ResponseNobody;
  assign state_o = store_data_q[31:0];

  always_ff @(posedge clk_i) begin
    loaded_q <= loads && !collides;
    {rvalid_o, rid_o, rlast_o} <= {beat_read, read_id_q, read_left_q == '0};
    rresp_o <= read_hits_q ? ResponseOkay : ResponseNobody;
    if (arready_o) begin
      {reading_q, read_id_q, read_left_q} <= {arvalid_i, arid_i, arlen_i};
      {read_hits_q, read_row_q} <= {in_ram(araddr_i), row_t'(araddr_i >> 3)};
    end else if (beat_read) begin
      reading_q <= read_left_q != '0;
      {read_row_q, read_left_q} <= {read_row_q + 1'b1, read_left_q - 1'b1};
    end

    if (bready_i) bvalid_o <= 1'b0;
    if (awready_o) begin
      {writing_q, bid_o} <= {awvalid_i, awid_i};
      {write_hits_q, write_row_q} <= {in_ram(awaddr_i), row_t'(awaddr_i >> 3)};
      write_switches_q <= awaddr_i >> 12 == 64'(BoardRegisters) >> 12;
    end else if (beat_written) begin
      {writing_q, bvalid_o, write_row_q} <= {!wlast_i, wlast_i, write_row_q + 1'b1};
    end

    store_row_q <= stores ? access_row
                 : ring_valid_i ? row_t'(BoardRamBytes / 8) + row_t'(ring_i.row) : write_row_q;
    store_data_q <= stores ? {2{access_i.data}} : ring_valid_i ? ring_i.data : wdata_i;
    store_lanes_q <= stores ? 8'(access_i.lanes) << {access_i.address[2], 2'd0}
                   : ring_valid_i ? '1 : beat_written && write_hits_q ? wstrb_i : '0;
    state_valid_o <= beat_written && write_switches_q && write_row_q == '0 && wstrb_i[3:0] == '1;

    if (rst_i) {reading_q, rvalid_o, writing_q, bvalid_o, state_valid_o} <= '0;
  end

  for (genvar lane = 0; lane < 8; lane++) begin : g_lane
    ram #(.word_t(logic [7:0]), .Depth(Rows)) u_ram (
      .clk_i, .write_i(store_lanes_q[lane]), .write_address_i(store_row_q),
      .write_data_i(store_data_q[8*lane+:8]),
      .read_i(loads || reading_q), .read_address_i(read_row), .read_data_o(row_data[8*lane+:8])
    );
  end
endmodule
