// Types that every block shares, derived from the profile.
package hca_pkg;
  import profile_pkg::*;

  localparam int unsigned LaneBits = $clog2(DataBytes);
  localparam int unsigned QpBits = $clog2(NumQps);
  localparam int unsigned CqBits = $clog2(NumCqs);
  localparam bit HasInfiniband = DataVls != 0;
  localparam bit HasRawQueues = RawFrameBytes != 0;
  localparam int unsigned LongestPayload = RawFrameBytes > 4096 ? RawFrameBytes : 4096;

  typedef logic [8*DataBytes-1:0] data_t;  // Byte 0, the first or lowest, is in bits 7:0.
  typedef logic [LaneBits-1:0] lane_t;  // A byte position in a beat.
  typedef logic [LaneBits:0] beat_bytes_t;  // 0 to DataBytes.
  typedef logic [12:0] page_bytes_t;  // 0 to 4,096.
  typedef logic [$clog2(LongestPayload+1)-1:0] bytes_t;  // Of a packet's payload, or a raw frame.
  typedef logic [15:0] sum_t;

  // Ones in the first `bytes` lanes.
  function automatic data_t first_lanes(beat_bytes_t bytes);
    return ~({$bits(data_t) {1'b1}} << {bytes, 3'b0});
  endfunction

  // Ones'-complement addition.
  function automatic sum_t ones_add(sum_t a, sum_t b);
    logic [16:0] sum = 17'(a) + 17'(b);
    return sum[15:0] + sum_t'(sum[16]);
  endfunction

  typedef logic [$clog2(NumVfs+2)-1:0] fn_t;  // 0 is the PF, v + 1 is VF v.
  typedef logic [QpBits-1:0] qp_t;  // Index of a QP: its number without the tag.
  typedef logic [CqBits-1:0] cq_t;
  typedef logic [15:0] pd_t;
  typedef logic [15:0] ring_index_t;
  typedef logic [23:0] psn_t;

  // Time is an input, in nanoseconds. Timers count ticks of 1,024 ns, modulo 2^36.
  localparam int unsigned TickShift = 10;
  typedef logic [35:0] tick_t;

  // When a block must next be clocked, if nothing arrives before then.
  typedef struct packed {
    logic  valid;
    tick_t tick;
  } wake_t;

  // Whether tick a is at or before tick b. They must lie within 2^35 ticks (9 hours).
  function automatic logic not_after(tick_t a, tick_t b);
    return $signed(b - a) >= 0;
  endfunction

  function automatic wake_t earlier(wake_t a, wake_t b);
    return a.valid && (!b.valid || not_after(a.tick, b.tick)) ? a : b;
  endfunction

  // Firmware writes one word of a table. Every copy of the table listens; none can refuse.
  typedef struct packed {
    logic        valid;
    logic [3:0]  id;  // A regs_pkg::table_id_e.
    logic [17:0] index;
    logic [3:0]  word;
    logic [31:0] data;
  } table_write_t;
endpackage
