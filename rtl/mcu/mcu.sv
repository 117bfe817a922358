// The embedded core with the peripherals of mcu.rdl and supervisor.rdl, and the functions' register
// pages. The host reaches those in two to four cycles whatever firmware does. Firmware sleeps in a
// load that stalls; only then, or halted, is busy_o low. Ready outputs depend on no input.
module mcu
  import hca_pkg::*, host_pkg::*, packet_pkg::*, mcu_pkg::*;
(
  input  logic        clk_i,
  input  logic        rst_i,
  input  tick_t       now_i,
  input  logic [7:0]  node_i,
  input  logic [31:0] entropy_i,
  output logic        busy_o,
  output wake_t       wake_o,

  input  logic           preloaded_i,  // Strapped: at power-on, RAM already holds an image.
  output flash_pins_t    flash_o,
  input  logic [3:0]     flash_data_i,
  input  logic [15:0]    console_divisor_i,  // Cycles for a bit; 0 for no console.
  output logic           console_o,
  input  debug_request_t debug_i,
  output debug_reply_t   debug_o,

  input  logic [regs_pkg::CoreCounterCount-1:0] core_events_i,
  input  logic [regs_pkg::NetCounterCount-1:0]  net_events_i,
  input  logic [regs_pkg::HostCounterCount-1:0] host_events_i,

  input  logic               clearing_i,  // Table writes wait meanwhile.
  output table_write_t       table_write_o,
  output regs_pkg::control_t control_o,
  output logic               control_valid_o,
  input  logic               control_ready_i,
  input  logic [31:0]        control_result_i,

  output dma_read_t  dma_read_o,
  output logic       dma_read_valid_o,
  input  logic       dma_read_ready_i,
  input  dma_data_t  dma_data_i,
  input  data_t      dma_data_bytes_i,
  input  logic       dma_data_valid_i,
  output dma_write_t dma_write_o,
  output data_t      dma_write_bytes_o,
  output logic       dma_write_valid_o,
  input  logic       dma_write_ready_i,
  input  writer_e    dma_written_i,
  input  logic       dma_written_valid_i,

  input  register_access_t register_i,
  input  logic             register_valid_i,
  output logic             register_ready_o,
  output logic [31:0]      register_data_o,

  output product_t         product_o,
  output logic             firmware_ready_o,  // To serve config accesses.
  input  register_access_t config_i,
  input  logic             config_valid_i,  // Low for a cycle after an access is withdrawn.
  output logic             config_ready_o,
  output logic [31:0]      config_data_o,
  input  fn_t              function_reset_i,
  input  logic             function_reset_valid_i,
  output logic             function_reset_ready_o,

  output logic [4:0]  port_select_o,
  input  logic [31:0] port_value_i,
  input  qp_t         cnp_qp_i,
  input  logic        cnp_valid_i,

  input  frame_word_t frame_rx_i,
  input  logic        frame_rx_valid_i,
  output logic        frame_rx_ready_o,
  output frame_word_t frame_tx_o,
  output logic        frame_tx_valid_o,
  input  logic        frame_tx_ready_i
);
  import regs_pkg::*;
  localparam int unsigned StrideBits = $clog2(McuFunctionStride);
  localparam int unsigned Counters = CoreCounterCount + NetCounterCount + HostCounterCount;
  typedef logic [$clog2(Counters)-1:0] counter_t;
  typedef logic [McuEventCount-1:0] events_t;

  logic [31:0] address, store_data, load_data, control_result_q, count_high_q;
  logic bus_write, bus_valid, bus_ready;
  events_t pending, wake_events_q;
  wake_t alarm_q, watchdog_wake, congestion_wake;
  mcu_congestion_t congestion;
  logic congestion_pending;
  logic alarm_due_q, started_q, config_claimed_q;

  ram_word_t ram_address;
  logic [31:0] ram_read_data, ram_write_data;
  logic ram_read, ram_read_ready, ram_write, ram_write_ready, dma_idle, dma_failed, dma_busy;

  fn_t queued;
  logic queued_valid, pages_clearing, page_ready, rx_pending, frames_busy;
  mcu_rx_state_t rx_state;
  counter_t counter_q, passing_counter;
  logic [63:0] passing_count;

  restart_cause_e cause;
  logic restart, host_restart, host_recovery, bark, stopped, console_room, console_busy;
  logic [15:0] last_index_q;
  ram_word_t flash_address;
  logic [31:0] flash_word, crc;
  logic [7:0] flash_byte;
  logic flash_write, flash_idle;

  wire to_page = bus_valid && address[31:30] == McuFunctionWindow[31:30];
  wire to_table = bus_valid && address[31:30] == McuTableWindow[31:30];
  wire to_registers = bus_valid && address[31:30] == McuRegisters[31:30];
  wire mcu_access_t access = '{valid: to_registers, write: bus_write, offset: address[7:0]};
  wire table_offset_t table_offset = address;
  wire unused_offset = ^table_offset;
  wire register_access_t page_access = '{
    fn: fn_t'(address >> StrideBits), offset: 12'(address[StrideBits-1:0]), write: bus_write,
    byte_enable: '1, data: store_data
  };

  wire to_flash = to_registers && access.offset[7:5] == 3'(McuFlashSelectOffset >> 5);
  wire host_restarts = restart && cause inside {RestartCauseHost, RestartCauseRecovery};
  wire ready = started_q && !pages_clearing;

  // A stalled load can be neither interrupted nor halted, so both end a sleep.
  wire asleep = reads(access, McuSleepOffset) && (pending & wake_events_q) == '0
      && !bark && !debug_o.halted;
  wire waits_for_others = (wake_events_q[McuEventMailbox] && started_q)
      || wake_events_q[McuEventControlIdle] || wake_events_q[McuEventDmaIdle]
      || wake_events_q[McuEventFrameRoom];
  wire wake_t alarm_wake = '{valid: alarm_q.valid && !alarm_due_q, tick: alarm_q.tick};

  assign busy_o = !(asleep || stopped) || dma_busy || frames_busy || control_valid_o
      || pages_clearing || !flash_idle || console_busy || debug_i.valid;
  assign wake_o = earlier(earlier(alarm_wake, watchdog_wake), congestion_wake);
  assign firmware_ready_o = ready && !debug_o.halted;
  assign config_ready_o = writes(access, McuConfigDataOffset) && config_claimed_q;
  assign config_data_o = store_data;
  assign function_reset_ready_o = writes(access, McuResetOffset);

  always_comb begin
    pending[McuEventConfig]        = config_valid_i;
    pending[McuEventFunctionReset] = function_reset_valid_i;
    pending[McuEventMailbox]       = queued_valid;
    pending[McuEventFrame]         = rx_pending;
    pending[McuEventAlarm]         = alarm_due_q;
    pending[McuEventTablesReady]   = !clearing_i;
    pending[McuEventControlIdle]   = !control_valid_o;
    pending[McuEventDmaIdle]       = dma_idle;
    pending[McuEventFrameRoom]     = !frame_tx_valid_o;
    pending[McuEventFlashIdle]     = flash_idle;
    pending[McuEventConsoleRoom]   = console_room;
    pending[McuEventCongestion]    = congestion_pending;
  end

  always_comb begin
    {bus_ready, load_data} = {1'b1, 32'd0};
    if (to_page) {bus_ready, load_data} = {page_ready, register_data_o};
    if (to_table) bus_ready = !clearing_i;
    if (to_flash) bus_ready = flash_idle;
    if (to_registers && !bus_write) begin
      case (32'(access.offset))
        McuPendingOffset, McuSleepOffset: {bus_ready, load_data} = {!asleep, 32'(pending)};
        McuNodeOffset: load_data = 32'(node_i);
        McuEntropyOffset: load_data = entropy_i;
        McuTimeOffset: load_data = 32'(now_i);
        McuConfigOffset:
          load_data = mcu_config_t'{
            valid: config_valid_i, is_write: config_i.write, function_number: 14'(config_i.fn),
            byte_enable: config_i.byte_enable, offset: config_i.offset
          };
        McuConfigDataOffset: if (config_claimed_q) load_data = config_i.data;
        McuResetOffset: load_data = 32'(function_reset_i);
        McuMailboxOffset: load_data = 32'(queued);
        McuControlResultOffset: load_data = control_result_q;
        McuDmaResultOffset: load_data = 32'(dma_failed);
        McuPortOffset: load_data = port_value_i;
        McuCongestionOffset: load_data = congestion;
        McuRxDataOffset: {bus_ready, load_data} = {rx_pending, frame_rx_i.data};
        McuRxStateOffset: load_data = rx_state;
        McuCounterLowOffset:
          {bus_ready, load_data} = {passing_counter == counter_q, passing_count[31:0]};
        McuCounterHighOffset: load_data = count_high_q;
        McuBootOffset:
          load_data = mcu_boot_t'{
            cause: cause, preloaded: preloaded_i, last_index: last_index_q, default: '0
          };
        McuFlashByteOffset: load_data = 32'(flash_byte);
        McuCrcOffset: load_data = crc;
        default: ;
      endcase
    end
  end

  always_ff @(posedge clk_i) begin
    table_write_o.valid <= to_table && bus_write && !clearing_i;
    if (to_table) begin
      {table_write_o.id, table_write_o.index} <= {table_offset.id, table_offset.index};
      {table_write_o.word, table_write_o.data} <= {table_offset.word, store_data};
    end
    if (table_write_o.valid
        && table_write_o.id inside {TableIdKey, TableIdQp, TableIdCq, TableIdSrq})
      last_index_q <= last_index_q | 16'(table_write_o.index);
    if (control_valid_o && control_ready_i)
      {control_valid_o, control_result_q} <= {1'b0, control_result_i};
    if (reads(access, McuConfigOffset)) config_claimed_q <= 1'b1;
    if (!config_valid_i || config_ready_o) config_claimed_q <= 1'b0;
    if (reads(access, McuCounterLowOffset)) count_high_q <= passing_count[63:32];
    if (alarm_q.valid && not_after(alarm_q.tick, now_i)) alarm_due_q <= 1'b1;

    if (to_registers && bus_write) begin
      case (32'(access.offset))
        McuWakeOffset: wake_events_q <= events_t'(store_data);
        McuStateOffset: started_q <= store_data[0];
        McuAlarmOffset: begin
          alarm_q <= '{valid: store_data[23:0] != '0, tick: now_i + tick_t'(store_data[23:0])};
          alarm_due_q <= 1'b0;
        end
        McuControlArgumentOffset: control_o[63:32] <= 32'(store_data[23:0]);
        McuControlOffset: {control_valid_o, control_o[31:0]} <= {1'b1, 32'(store_data[19:0])};
        McuPortOffset: port_select_o <= store_data[4:0];
        McuCounterOffset: counter_q <= counter_t'(store_data);
        default: ;
      endcase
    end
    if (rst_i) {table_write_o.valid, control_valid_o, last_index_q} <= '0;
    if (rst_i || restart) {config_claimed_q, alarm_q.valid, alarm_due_q, started_q} <= '0;
  end

  mcu_core u_core (
    .clk_i, .rst_i(rst_i || restart), .interrupt_i(config_valid_i), .bark_i(bark),
    .bus_address_o(address), .bus_write_o(bus_write), .bus_data_o(store_data),
    .bus_valid_o(bus_valid), .bus_ready_i(bus_ready), .bus_data_i(load_data),
    .dma_address_i(flash_write ? flash_address : ram_address),
    .dma_read_i(ram_read), .dma_read_ready_o(ram_read_ready), .dma_data_o(ram_read_data),
    .dma_write_i(ram_write || flash_write), .dma_write_ready_o(ram_write_ready),
    .dma_data_i(flash_write ? flash_word : ram_write_data),
    .debug_reset_i(rst_i || host_restarts), .debug_i, .debug_o, .stopped_o(stopped)
  );

  mcu_supervisor u_supervisor (
    .clk_i, .rst_i, .now_i, .wake_o(watchdog_wake),
    .access_i(access), .access_flag_i(store_data[0]),
    .host_restart_i(host_restart), .host_recovery_i(host_recovery),
    .awake_i(!asleep && !debug_o.halted),
    .excused_i(debug_o.halted || (asleep && waits_for_others)),
    .bark_o(bark), .restart_o(restart), .cause_o(cause)
  );

  mcu_product u_product (
    .clk_i, .rst_i, .lock_i(started_q), .unlock_i(restart && cause == RestartCauseHost),
    .access_i(access), .access_data_i(store_data), .product_o
  );

  // It shares DMA's way into RAM; firmware runs one of the two at a time.
  mcu_flash u_flash (
    .clk_i, .rst_i(rst_i || restart), .access_i(access), .access_data_i(store_data),
    .idle_o(flash_idle), .byte_o(flash_byte), .crc_o(crc),
    .ram_address_o(flash_address), .ram_data_o(flash_word), .ram_write_o(flash_write),
    .ram_write_ready_i(ram_write_ready), .pins_o(flash_o), .data_i(flash_data_i)
  );

  mcu_console u_console (
    .clk_i, .rst_i, .divisor_i(console_divisor_i),
    .access_i(access), .access_data_i(store_data[7:0]),
    .room_o(console_room), .busy_o(console_busy), .line_o(console_o)
  );

  function_registers u_pages (
    .clk_i, .rst_i, .firmware_ready_i(ready), .restarted_i(cause != RestartCausePower),
    .clearing_o(pages_clearing), .restart_o(host_restart), .recovery_o(host_recovery),
    .host_i(register_i), .host_valid_i(register_valid_i), .host_ready_o(register_ready_o),
    .firmware_i(page_access), .firmware_valid_i(to_page), .firmware_ready_o(page_ready),
    .data_o(register_data_o),
    .queued_o(queued), .queued_valid_o(queued_valid),
    .queued_ready_i(reads(access, McuMailboxOffset))
  );

  mcu_dma u_dma (
    .clk_i, .rst_i, .access_i(access), .access_data_i(store_data),
    .idle_o(dma_idle), .failed_o(dma_failed), .busy_o(dma_busy), .ram_address_o(ram_address),
    .ram_read_o(ram_read), .ram_read_ready_i(ram_read_ready), .ram_data_i(ram_read_data),
    .ram_write_o(ram_write), .ram_write_ready_i(ram_write_ready), .ram_data_o(ram_write_data),
    .dma_read_o, .dma_read_valid_o, .dma_read_ready_i,
    .dma_data_i, .dma_data_bytes_i, .dma_data_valid_i,
    .dma_write_o, .dma_write_bytes_o, .dma_write_valid_o, .dma_write_ready_i,
    .dma_written_i, .dma_written_valid_i
  );

  mcu_frames u_frames (
    .clk_i, .rst_i, .restart_i(restart), .access_i(access), .access_data_i(store_data),
    .rx_pending_o(rx_pending), .rx_state_o(rx_state), .busy_o(frames_busy),
    .frame_rx_i, .frame_rx_valid_i, .frame_rx_ready_o,
    .frame_tx_o, .frame_tx_valid_o, .frame_tx_ready_i
  );

  if (profile_pkg::HasCongestionControl != 0) begin : g_congestion
    mcu_congestion u_congestion (
      .clk_i, .rst_i(rst_i || restart), .now_i, .wake_o(congestion_wake), .cnp_qp_i, .cnp_valid_i,
      .access_i(access), .access_data_i(store_data[15:0]),
      .pending_o(congestion_pending), .value_o(congestion)
    );
  end else begin : g_no_congestion
    wire unused_cnp = ^{cnp_qp_i, cnp_valid_i};
    assign {congestion_wake, congestion_pending, congestion} = '0;
  end

  mcu_counters #(.Counters(Counters)) u_counters (
    .clk_i, .rst_i, .events_i({host_events_i, net_events_i, core_events_i}),
    .index_o(passing_counter), .count_o(passing_count)
  );
endmodule
