// Priority flow control (IEEE 802.1Qbb) for the one priority that the functions' frames are in.
// It asks for a pause while the receive buffer is crowded, but gives that up if the host takes too
// long. A control frame fits one beat. is_pause_o depends combinationally on the received beat.
module flow_control
  import profile_pkg::*, regs_pkg::*, hca_pkg::*, header_pkg::*, net_pkg::*;
(
  input  logic         clk_i,
  input  logic         rst_i,
  input  tick_t        now_i,
  input  table_write_t table_write_i,
  output wake_t        wake_o,
  output logic         gave_up_o,

  input  beat_t        rx_i,
  input  data_t        rx_data_i,
  input  logic         rx_valid_i,
  output logic         is_pause_o,  // The beat is a frame that ends here.
  output logic         paused_o,

  input  logic         crowded_i,
  output beat_t        tx_o,
  output data_t        tx_data_o,
  output logic         tx_valid_o,
  input  logic         tx_ready_i
);
  localparam logic [47:0] ControlMac = 48'h0180_c200_0001;
  localparam logic [15:0] Opcode = 16'h0101;
  localparam int unsigned QuantumShift = 16;

  typedef struct packed {
    macs_t            macs;
    logic [15:0]      ether_type;
    logic [15:0]      opcode;
    logic [15:0]      priorities;
    logic [7:0][15:0] quanta;  // Priority 0 comes first.
  } frame_t;
  localparam int unsigned FrameBytes = $bits(frame_t) / 8;

  function automatic frame_t reversed(frame_t frame);
    for (int i = 0; i < FrameBytes; i++) reversed[8*i+:8] = frame[8*(FrameBytes-1-i)+:8];
  endfunction

  pause_context_t setup;
  tick_t resumes_q, began_q, renews_q;
  logic rx_within_q, asking_q, given_up_q, asks_q;

  port_register #(.entry_t(pause_context_t), .Index(PortEntryPause), .Exists(1'b1)) u_setup (
    .clk_i, .rst_i, .write_i(table_write_i), .entry_o(setup)
  );
  wire unused_fields = ^{setup, rx_i, rx_data_i};

  function automatic tick_t ticks_of(logic [15:0] quanta);
    return tick_t'((40'(quanta) * 40'(setup.quantum)) >> QuantumShift);
  endfunction

  wire [2:0] place = ~setup.priority_number;
  frame_t received, sent;
  always_comb begin
    {received, is_pause_o} = '0;
    if (rx_valid_i && !rx_within_q && setup.enabled) begin
      received = reversed(frame_t'(rx_data_i));
      is_pause_o = rx_i.last && !rx_i.bad && 32'(rx_i.bytes) >= FrameBytes
          && received.macs.destination == ControlMac && received.ether_type == EtherTypeControl
          && received.opcode == Opcode;
    end
  end

  always_comb begin
    sent =
        '{'{ControlMac, setup.mac}, EtherTypeControl, Opcode, 16'(1) << setup.priority_number, '0};
    sent.quanta[place] = {16{asks_q}};
    tx_data_o = '0;
    if (tx_valid_o) tx_data_o = data_t'(reversed(sent));
  end
  assign tx_o = '{bytes: beat_bytes_t'(FrameBytes), last: 1'b1, default: '0};

  wire [15:0] quanta = received.quanta[place];
  wire unused_source = ^received.macs.source;
  wire wants = setup.enabled && crowded_i && !given_up_q;
  wire tick_t limit = began_q + tick_t'(setup.most_ticks);
  assign gave_up_o = asking_q && wants && not_after(limit, now_i);
  assign wake_o =
      earlier('{paused_o, resumes_q}, earlier('{asking_q, renews_q}, '{asking_q, limit}));

  always_ff @(posedge clk_i) begin
    if (rx_valid_i) rx_within_q <= !rx_i.last;
    if (paused_o && (not_after(resumes_q, now_i) || !setup.enabled)) paused_o <= 1'b0;
    if (is_pause_o && received.priorities[4'(setup.priority_number)])
      {paused_o, resumes_q} <= {quanta != '0, now_i + ticks_of(quanta) + tick_t'(2)};

    if (tx_ready_i) tx_valid_o <= 1'b0;
    if (!tx_valid_o && (wants != asking_q || (asking_q && not_after(renews_q, now_i)))) begin
      {tx_valid_o, asks_q, asking_q} <= {1'b1, wants, wants};
      renews_q <= now_i + ticks_of(16'h4000) + 1'b1;
      if (!asking_q) began_q <= now_i;
    end
    given_up_q <= crowded_i && (given_up_q || gave_up_o);
    if (rst_i) {rx_within_q, paused_o, tx_valid_o, asking_q, given_up_q} <= '0;
  end
endmodule
