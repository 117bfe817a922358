// Keeps what each QP owes its peer, which is responses to READs and atomics, at most one ACK or
// NAK, and a CNP. It makes one packet for each turn. A newer ACK replaces a waiting one, and goes
// after earlier responses. An atomic has been executed by now, and waits as a READ of one packet
// does.
// A post takes one cycle and never waits for the transmit side: a turn enters only when job_o is
// free, so turns come about six cycles apart.
module replier
  import profile_pkg::*, regs_pkg::*, hca_pkg::*, packet_pkg::*, mem_pkg::*, queue_pkg::*,
      transport_pkg::*;
(
  input  logic         clk_i,
  input  logic         rst_i,
  input  table_write_t table_write_i,
  output logic         busy_o,
  output logic         overflow_o,
  output logic         cnp_o,
  input  tick_t        now_i,
  input  egress_t [15:0] egress_of_level_i,
  input  egress_set_t  has_room_i,
  input  rx_job_t      post_i,
  input  logic         post_valid_i,
  output logic         post_ready_o,

  // A QP asks for no second turn of a kind before it has had its first.
  output egress_set_t  wants_ack_o,  // Of the notice's QP, whether or not that is valid.
  output notice_t      notice_o,  // Of its READ responses.
  output logic         notice_valid_o,  // Only while it is ready.
  input  logic         notice_ready_i,
  input  reply_turn_t  turn_i,
  input  logic         turn_valid_i,
  output logic         turn_ready_o,
  output load_t        claim_o,
  output tx_job_t      job_o,
  output logic         job_valid_o,
  input  logic         job_ready_i
);
  typedef logic [(HasCongestionControl != 0 ? 15 : 0):0] cnp_tick_t;

  typedef struct packed {
    logic is_atomic;
    sge_t sge;
    psn_t psn;
    psn_t last;  // Packet number.
    psn_t msn;
  } read_t;

  typedef struct packed {
    read_count_t head;
    read_count_t tail;
    psn_t        number;  // Responses made for the head.
    psn_t        next_psn;  // Responses from here up to end_psn are yet to be made.
    psn_t        end_psn;
    logic        ack_owed;
    logic [7:0]  syndrome;
    psn_t        ack_psn;
    psn_t        msn;
    egress_set_t ack_listed;
    logic        read_listed;
    egress_t     read_egress;
    logic        cnp_owed;
    cnp_tick_t   cnp_tick;
  } state_t;

  typedef struct packed {
    logic    is_turn;
    logic    for_read;
    egress_t egress;
    rx_job_t post;
  } event_t;

  typedef struct packed {
    event_t      ev;
    qp_context_t setup;
  } item_t;

  event_t entering;
  item_t found, item;
  qp_t qp;
  state_t was, now;
  read_t head;
  logic in_turn_q, head_read_q;
  logic entering_ready, found_valid, found_ready, valid, clearing, unused_clearing;

  wire turns = turn_valid_i && !in_turn_q && !job_valid_o;
  assign turn_ready_o = turns && entering_ready;
  assign post_ready_o = !turns && entering_ready;

  always_comb begin
    entering = '{turns, turn_i.is_read, turn_i.egress, post_i};
    if (turns) entering.post.qp = turn_i.qp;
  end

  table_lookup #(
    .item_t(event_t), .entry_t(qp_context_t), .Id(TableIdQp), .Depth(NumQps), .Words('b101001),
    .MayFold(1'b1)
  ) u_setups (
    .clk_i, .rst_i, .write_i(table_write_i), .clearing_o(unused_clearing),
    .in_i(entering), .in_index_i(entering.post.qp),
    .in_valid_i(turns || post_valid_i), .in_ready_o(entering_ready),
    .out_o(found.ev), .out_entry_o(found.setup),
    .out_valid_o(found_valid), .out_ready_i(found_ready)
  );

  wire is_turn = item.ev.is_turn;
  wire rx_job_t post = item.ev.post;
  wire qp_context_t setup = item.setup;
  wire has_reads = was.head != was.tail;
  wire read_turn = is_turn && item.ev.for_read;
  wire reads_head = valid && read_turn && has_reads && !head_read_q;
  wire done = valid && !reads_head && notice_ready_i;

  wire egress_t egress = setup.is_local ? egress_t'(EgressLocal) : egress_of_level_i[setup.sl];
  wire may_send = is_turn && egress == item.ev.egress && has_room_i[egress];
  wire sends_read = may_send && read_turn && has_reads;
  wire sends_ack = may_send && !read_turn && !has_reads && was.ack_owed;
  wire sends_cnp = HasCongestionControl != 0 && is_turn && !read_turn && was.cnp_owed &&
      32'(item.ev.egress) == EgressCnp;
  wire cnp_is_due =
      post.congested && 32'(cnp_tick_t'(cnp_tick_t'(now_i) - was.cnp_tick)) >= CnpGapTicks;
  wire unused_bits = ^{post, setup, now_i};

  context_stage #(.item_t(item_t), .context_t(state_t), .Depth(NumQps)) u_states (
    .clk_i, .rst_i, .clear_i(1'b0), .clearing_o(clearing),
    .in_i(found), .in_index_i(found.ev.post.qp), .in_valid_i(found_valid), .in_ready_o(found_ready),
    .item_o(item), .index_o(qp), .context_o(was), .valid_o(valid),
    .next_i(now), .step_i(done), .done_i(done)
  );

  // A repeated READ means that the peer went back. If it asks for responses already made, all that
  // is queued will be asked for again; if for some yet to be made, they are on their way. A READ
  // that finds no record is dropped: stale repeats may hold them, and the peer will retry.
  wire is_read = !is_turn && post.reply inside {ReplyRead, ReplyAtomic};
  wire repeats = post.duplicate && has_reads;
  wire goes_back = is_read && repeats && psn_before(post.psn, was.next_psn);
  wire is_new = is_read && !(repeats && psn_before(post.psn, was.end_psn));
  wire is_full = read_count_t'(was.tail - was.head) >> setup.read_log_records != '0;
  wire queues = goes_back || (is_new && !is_full);
  wire psn_t last = last_packet(post.sge.length, setup.mtu);
  assign overflow_o = done && is_new && !queues;

  wire read_record_t record =
      read_record({setup.read_base, setup.read_log_records}, is_turn ? was.head : was.tail);

  ram #(.word_t(read_t), .Depth(ReadRecords)) u_reads (
    .clk_i,
    .write_i(done && queues), .write_address_i(record),
    .write_data_i({post.reply == ReplyAtomic, post.sge, post.psn, last, post.msn}),
    .read_i(reads_head), .read_address_i(record), .read_data_o(head)
  );

  wire first = was.number == '0;
  wire ends = was.number == head.last;
  wire psn_t psn = head.psn + was.number;
  // An ACK from before a waiting NAK's PSN, such as a duplicate draws, says less than the NAK.
  wire nak_stands = was.ack_owed && !is_ack(was.syndrome) && psn_before(post.psn, was.ack_psn);

  wire withdraws = HasSharing != 0 && !is_turn && post.resets && was.read_listed;
  egress_set_t acks;
  logic lists_read;

  always_comb begin
    now = was;
    if (is_turn) begin
      if (read_turn) now.read_listed = 1'b0;
      else now.ack_listed[item.ev.egress] = 1'b0;
      if (sends_ack) now.ack_owed = 1'b0;
      if (sends_cnp) now.cnp_owed = 1'b0;
      if (sends_read) begin
        now.next_psn = psn + 1'b1;
        now.number   = ends ? '0 : was.number + 1'b1;
        if (ends) now.head = was.head + 1'b1;
      end
    end else begin
      if (post.cancels_reads || goes_back) {now.head, now.number} = {was.tail, psn_t'(0)};
      if (queues) begin
        if (goes_back || !has_reads) now.next_psn = post.psn;
        now.tail    = was.tail + 1'b1;
        now.end_psn = post.psn + last + 1'b1;
        if (!post.duplicate) now.ack_owed = 1'b0;  // The response acknowledges all before it.
      end
      if (post.reply == ReplyAck && (post.fails || !nak_stands))
        {now.ack_owed, now.syndrome, now.ack_psn, now.msn} =
            {1'b1, post.syndrome, post.psn, post.msn};
      if (cnp_is_due) {now.cnp_owed, now.cnp_tick} = {1'b1, cnp_tick_t'(now_i)};
      if (post.resets) {now.ack_owed, now.cnp_owed} = '0;
      if (withdraws) now.read_listed = 1'b0;
    end

    acks = egress_set_t'(now.ack_owed && now.head == now.tail) << egress |
        egress_set_t'(now.cnp_owed) << EgressCnp;
    acks &= ~now.ack_listed;
    now.ack_listed |= acks;
    lists_read = now.head != now.tail && !now.read_listed;
    if (lists_read) {now.read_listed, now.read_egress} = {1'b1, egress};
  end

  wire is_atomic_ack = HasAtomics != 0 && head.is_atomic;
  wire bytes_t bytes = !sends_read || is_atomic_ack ? '0 :
      ends ? last_packet_bytes(head.sge.length, setup.mtu) : mtu_bytes(setup.mtu);

  assign wants_ack_o = done ? acks : '0;
  assign notice_o = '{
    kind: read_turn ? NoticeBack : withdraws ? NoticeWithdraw : NoticeNew, is_read: 1'b1,
    fn: fn_t'(setup.owner), qp: qp, egress: read_turn ? item.ev.egress : was.read_egress,
    bytes: sends_read ? counted_bytes(bytes) : '0, packets: 8'(sends_read),
    again: lists_read, next_egress: withdraws ? was.read_egress : egress, default: '0
  };
  assign notice_valid_o = done && (read_turn || withdraws || lists_read);
  assign cnp_o = done && sends_cnp;
  assign claim_o = done && (sends_read || sends_ack) ? load_of(egress, bytes) : '0;
  assign busy_o = clearing || valid || job_valid_o;

  always_ff @(posedge clk_i) begin
    head_read_q <= reads_head;
    if (turn_ready_o) in_turn_q <= 1'b1;
    if (job_ready_i) job_valid_o <= 1'b0;
    if (done && is_turn) begin
      in_turn_q <= 1'b0;
      job_valid_o <= sends_read || sends_ack || sends_cnp;
      job_o <= '0;
      job_o.packet.qp <= qp;
      job_o.packet.opcode <= sends_cnp ? OpCnp : !read_turn ? OpAck :
          is_atomic_ack ? OpAtomicAck :
          first ? (ends ? OpReadOnly : OpReadFirst) : (ends ? OpReadLast : OpReadMiddle);
      job_o.packet.psn <= read_turn ? psn : was.ack_psn;
      job_o.packet.address <= head.sge.address;
      job_o.packet.word <= read_turn ? {SyndromeAck, head.msn} : {was.syndrome, was.msn};
      job_o.packet.payload_bytes <= bytes;
      job_o.note <= '{read_turn ? TxResponse : TxAck, psn, 1'b0, 1'b0, FaultNone, claim_o};
      job_o.transfer <= '{
        fn: fn_t'(setup.owner), pd: setup.pd, access: RemoteRead,
        source: bytes == '0 ? SourceNone : SourceSge, sge: head.sge, sges: '0,
        offset: packet_offset(was.number, setup.mtu), bytes: bytes
      };
    end
    if (rst_i) {in_turn_q, job_valid_o} <= '0;
  end
endmodule
