// The host's bus: one access at a time, for the lowest-numbered manager that asks. Outside the
// memory map, reads give zero and writes are lost. RAM takes four cycles to read and three to
// write. All outputs come from registers.
module host_bus
  import board_pkg::*, regs_pkg::*;
(
  input  logic              clk_i,
  input  logic              rst_i,
  input  bus_access_t [2:0] requests_i,
  input  logic [2:0]        valid_i,
  output logic [2:0]        done_o,
  output logic [31:0]       data_o,

  output bus_access_t       access_o,
  output logic              from_first_o,  // It is manager 0's.
  output logic              ram_valid_o,
  input  logic              ram_done_i,
  input  logic [31:0]       ram_data_i,
  output logic              registers_valid_o,  // Done at once.
  input  logic [31:0]       registers_data_i,
  output logic              adapter_valid_o,
  input  logic              adapter_done_i,
  input  logic [31:0]       adapter_data_i
);
  logic [2:0] owner_q;  // One-hot, or zero.

  wire [2:0] asking = valid_i & ~done_o;
  wire [2:0] chosen = asking[0] ? 3'b001 : asking[1] ? 3'b010 : asking & 3'b100;
  wire bus_access_t request = asking[0] ? requests_i[0] : asking[1] ? requests_i[1] : requests_i[2];
  wire [31:0] address = {request.address, 2'b00};
  wire ends = ram_valid_o ? ram_done_i : !adapter_valid_o || adapter_done_i;
  assign from_first_o = owner_q[0];

  always_ff @(posedge clk_i) begin
    done_o <= ends ? owner_q & valid_i : '0;  // A manager in reset has stopped asking.
    data_o <= ram_valid_o ? ram_data_i : registers_valid_o ? registers_data_i
            : adapter_valid_o ? adapter_data_i : '0;
    if (owner_q == '0 && asking != '0) begin
      {owner_q, access_o} <= {chosen, request};
      ram_valid_o <= address < BoardRamBytes + BoardRingBytes;
      registers_valid_o <= address >> 12 == BoardRegisters >> 12;
      adapter_valid_o <= address >> 22 == BoardAdapter >> 22;
    end else if (ends) begin
      {owner_q, ram_valid_o, registers_valid_o, adapter_valid_o} <= '0;
    end
    if (rst_i) {owner_q, done_o, ram_valid_o, registers_valid_o, adapter_valid_o} <= '0;
  end
endmodule
