// Checksums on the way out and sums on the way in, against sums made in software.
#include <algorithm>
#include <deque>
#include <utility>

#include "tb/models/ones_sum.h"
#include "tb/system/two_nodes.h"

namespace tb {
namespace {

using Bytes = std::vector<uint8_t>;

struct Message {
  std::vector<hca_sge> sges;
  Bytes bytes;
  std::optional<ChecksumPlace> place;

  [[nodiscard]] Bytes finished() const { return place ? finish_checksum(bytes, *place) : bytes; }
};

class Checksums : public TwoNodes {
 protected:
  static constexpr size_t kRoom = HCA_MAX_CHECKSUM_BYTES + HCA_PAGE_BYTES;

  explicit Checksums(const BenchOptions& options = slow_wire()) : TwoNodes(options) {}

  static QpOptions options(hca_service service, unsigned mtu = 4096) {
    QpOptions options = impatient();
    options.service = service;
    options.mtu = mtu;
    options.caps = {64, 64, HCA_MAX_SGES, 4, HCA_MAX_INLINE_BYTES};
    options.filter = HCA_RAW_FILTER_ALL_GROUPS_MASK;
    return options;
  }

  size_t below(size_t limit) { return bench.random()() % limit; }

  // From `pieces` places of `from`, each of any alignment.
  Message gather(size_t length, size_t pieces) {
    std::vector<size_t> ends(pieces, length);
    std::generate(ends.begin(), ends.end() - 1, [&] { return below(length + 1); });
    std::sort(ends.begin(), ends.end());
    Message message;
    for (const size_t end : ends) {
      const size_t size = end - message.bytes.size();
      const size_t offset = below(from.size() - size - 2);
      message.sges.push_back(from.part(offset, size));
      message.bytes.insert(message.bytes.end(), from.data() + offset, from.data() + offset + size);
    }
    return message;
  }

  ChecksumPlace any_place(size_t length, size_t earliest = 0) {
    const size_t field = earliest + below(length - 1 - earliest);
    const size_t start = below(field + 1);
    return {start, field - start};
  }

  static void post(Qp& qp, const Message& message, uint32_t flags = 0) {
    hca_send_request request = make_request(HCA_WQE_OP_SEND, {}, HCA_SEND_SIGNALLED | flags);
    if (message.place) {
      request.flags |= HCA_SEND_CHECKSUM;
      request.checksum_start = message.place->start;
      request.checksum_offset = message.place->offset;
    }
    if ((flags & HCA_SEND_INLINE) == 0) {
      qp.post(request, message.sges);
    } else {
      qp.post(request, {inline_data(message.bytes.data(), message.bytes.size())});
    }
  }

  // Sends all at once, into receive WQEs that are cut at random too.
  void transfer(Connection& link, const std::vector<Message>& messages) {
    const hca_service service = link.a.options().service;
    const size_t lead = service == HCA_SERVICE_UD ? HCA_ROUTE_BYTES : 0;
    std::deque<Buffer> buffers;
    for (const Message& message : messages) {
      const size_t size = lead + std::max(message.bytes.size(), kMinFrameBytes);
      const Buffer& to = buffers.emplace_back(b, size, below(HCA_PAGE_BYTES));
      const size_t cut = below(size);
      link.b.receive({to.part(0, cut), to.part(cut, size - cut)});
    }
    bench.run_until_quiet();
    for (const Message& message : messages) {
      const bool is_inline = message.bytes.size() <= HCA_MAX_INLINE_BYTES && below(4) == 0;
      post(link.a, message, is_inline ? HCA_SEND_INLINE : 0);
    }
    link.a.send_cq().wait_ok(messages.size());
    for (size_t i = 0; i < messages.size(); i++) {
      Bytes expected = messages[i].finished();
      if (service == HCA_SERVICE_RAW) expected.resize(std::max(expected.size(), kMinFrameBytes));
      const hca_completion received = link.b.recv_cq().wait();
      ASSERT_EQ(received.status, HCA_CQE_STATUS_OK);
      ASSERT_EQ(received.length, lead + expected.size());
      ASSERT_EQ(buffers[i].bytes(lead, expected.size()), expected) << "message " << i;
      ASSERT_EQ(received.sum, ones_sum(expected)) << "message " << i;
    }
  }

  // Most have a checksum; the others must keep their order among them.
  std::vector<Message> mixture(size_t count, size_t shortest, size_t longest,
                               size_t most_pieces = HCA_MAX_SGES) {
    std::vector<Message> messages;
    while (messages.size() < count) {
      const size_t most = below(2) == 0 ? longest : std::min<size_t>(longest, 200);
      const size_t length = below(8) == 0 ? most : shortest + below(most - shortest + 1);
      Message& message = messages.emplace_back(gather(length, 1 + below(2) * below(most_pieces)));
      if (length >= 3 && below(5) != 0) message.place = any_place(length);
    }
    return messages;
  }

  void mix_all_services(size_t count) {
    Connection datagrams(a, b, options(HCA_SERVICE_UD));
    transfer(datagrams, mixture(count, 0, 4096));
    for (const hca_service service : {HCA_SERVICE_RC, HCA_SERVICE_UC}) {
      Connection link(a, b, options(service, 256 << below(3)));
      transfer(link, mixture(count / 2, 0, 6000));
    }
    if (a.info().raw_frame_bytes == 0) return;
    Connection raw(a, b, options(HCA_SERVICE_RAW));
    transfer(raw, frames(count));
  }

  // They go to a group, to pass the switch and the filter, and a VF's must be from its own address.
  std::vector<Message> frames(size_t count) {
    Bytes start;
    append_big_endian(start, 0x030000000001, 6);
    append_big_endian(start, a.info().mac, 6);
    append_big_endian(start, 0x88b5, 2);
    std::copy(start.begin(), start.end(), header.data());
    std::vector<Message> messages =
        mixture(count, 4, a.info().raw_frame_bytes - start.size(), HCA_MAX_SGES - 1);
    for (Message& message : messages) {
      message.sges.insert(message.sges.begin(), header.all());
      message.bytes.insert(message.bytes.begin(), start.begin(), start.end());
      if (message.place) message.place = any_place(message.bytes.size(), start.size());
    }
    return messages;
  }

  Buffer from{a, kRoom, 7}, header{a, 14, 3};
};

TEST_F(Checksums, EqualASoftwareSumOnEveryService) { mix_all_services(24); }

class LongChecksums : public Checksums {};

TEST_F(LongChecksums, EqualASoftwareSumOnEveryService) {
  for (int round = 0; round < 20; round++) mix_all_services(60);
}

TEST_F(Checksums, ShortPayloadsAndFieldsAcrossBeatsAndSgesAreRight) {
  Connection link(a, b, options(HCA_SERVICE_UD));
  std::vector<Message> messages;
  for (size_t length = 0; length <= 64; length++) {
    messages.push_back(gather(length, 1 + below(3)));
    if (length >= 2) messages.back().place = any_place(length);
    if (length % 32 == 0 && length != 0) transfer(link, std::exchange(messages, {}));
  }

  // `from` starts 7 bytes into a page, so its bytes 56 and 57 are in different beats.
  for (size_t start = 0; start < 4; start++) {
    messages.push_back({{from.part(0, 100)}, from.bytes(0, 100), {{start, 56 - start}}});
    messages.push_back(
        {{from.part(0, 21), from.part(21, 79)}, from.bytes(0, 100), {{start, 20 - start}}});
  }
  transfer(link, messages);
}

TEST_F(Checksums, OneThatComesOutAsZeroIsSentAsAllOnes) {
  Connection link(a, b, options(HCA_SERVICE_RC, 256));
  for (const size_t length : {20, 1000}) {
    from.data()[10] = from.data()[11] = 0;
    const uint16_t rest = ~ones_sum(from.bytes(0, length));
    from.data()[10] = rest >> 8;
    from.data()[11] = rest;
    const Message message = {{from.part(0, length)}, from.bytes(0, length), {{0, 4}}};
    ASSERT_EQ(read_big_endian(&message.finished()[4], 2), 0xffffu);
    transfer(link, {message});
  }
}

TEST_F(Checksums, LongMessagesAreSummedFirstAndAgainAfterALoss) {
  Connection link(a, b, options(HCA_SERVICE_RC, 1024));
  Connection other(a, b, options(HCA_SERVICE_RC, 256));
  Message longest = gather(HCA_MAX_CHECKSUM_BYTES, 18);
  longest.place = {33, 2047 - 33};  // The field straddles the second and third packets.
  unsigned dropped = 0;
  filter([&, first = link.a.address().psn](unsigned node, roce::Packet& packet) {
    const bool has_half = ((packet.psn - first) & kPsnMask) == 2 && packet.payload.size() == 1024;
    return node != 0 || !has_half || dropped++ >= 2;
  });

  // Another QP's first pass takes turns with this one's.
  Message beside = gather(9000, 3);
  beside.place = any_place(9000);
  const Buffer to(b, beside.bytes.size());
  post(other.a, beside);  // It is repeated until it finds a receive WQE.
  bench.run_for(20 * kMicrosecond);
  const Buffer room(b, longest.bytes.size());
  link.b.receive(room.all());
  post(link.a, longest);
  other.b.receive(to.all());

  EXPECT_EQ(link.b.recv_cq().wait().sum, ones_sum(longest.finished()));
  EXPECT_EQ(other.b.recv_cq().wait().sum, ones_sum(beside.finished()));
  EXPECT_EQ(room.bytes(), longest.finished());
  EXPECT_EQ(to.bytes(), beside.finished());
  link.a.send_cq().wait_ok();
  other.a.send_cq().wait_ok();
  EXPECT_GE(a.counter("sequence_retries") + a.counter("timeout_retries"), 2u);
  EXPECT_GE(a.counter("tx_checksums"), 4u);
}

TEST_F(Checksums, AFieldOutsideTheMessageOrAnUnreadableMessageSendsNothing) {
  const std::pair<size_t, ChecksumPlace> outside[] = {
      {0, {0, 0}}, {100, {90, 9}}, {100, {100, 0}}, {3000, {0xffff, 0xffff}}};
  for (const hca_service service : {HCA_SERVICE_UD, HCA_SERVICE_RC, HCA_SERVICE_UC}) {
    Connection link(a, b, options(service, 256));
    const size_t first = below(std::size(outside));
    for (size_t i = 0; i < (service == HCA_SERVICE_UD ? std::size(outside) : 1); i++) {
      const auto& [length, place] = outside[(first + i) % std::size(outside)];
      post(link.a, {{from.part(0, length)}, {}, place});
      EXPECT_EQ(link.a.send_cq().wait().status, HCA_CQE_STATUS_LOCAL_LENGTH) << length;
      link.reconnect();
    }

    // Only the first pass finds out that the end cannot be read before the start has left.
    hca_sge bad = from.part(2000, 10);
    bad.key ^= 1;
    post(link.a, {{from.part(0, 2000), bad}, {}, {{0, 0}}});
    EXPECT_EQ(link.a.send_cq().wait().status, HCA_CQE_STATUS_LOCAL_PROTECTION);
  }
  bench.run_until_quiet();
  EXPECT_TRUE(wire.empty());
  EXPECT_EQ(a.counter("tx_checksums"), 0u);
}

}  // namespace
}  // namespace tb
