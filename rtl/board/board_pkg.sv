// What the portable blocks of a board share. docs/board.md describes them.
package board_pkg;
  localparam int unsigned CycleNs = 20;

  // A word of a frame on the serial port.
  typedef struct packed {
    logic [31:0] data;
    logic        last;
  } serial_word_t;

  // An access on the host's bus. It holds until `done`, and read data is valid in that same cycle.
  typedef struct packed {
    logic [31:2] address;
    logic        write;
    logic [3:0]  lanes;
    logic [31:0] data;
  } bus_access_t;

  // What a detector's records are: a `stream_kind`.
  typedef struct packed {
    regs_pkg::record_format_e format;
    logic [7:0]               beats;  // Of 64 bits, from 1.
  } record_kind_t;

  typedef logic [$clog2(regs_pkg::BoardRingBytes / 8)-1:0] ring_row_t;

  typedef struct packed {
    ring_row_t   row;
    logic [63:0] data;
  } ring_write_t;

  // The carry out of a 16-bit phase that grows by this each cycle marks a bit of the UART.
  function automatic logic [15:0] baud_step();
    return 16'(64'(regs_pkg::SerialBaud) * 64'(CycleNs) * 65536 / 1_000_000_000);
  endfunction

  // The upper half of a serial_hello.
  function automatic logic [15:0] hello(regs_pkg::board_kind_e kind);
    return {8'(regs_pkg::SerialFormat), 8'(kind)};
  endfunction
endpackage
