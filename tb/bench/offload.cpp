#include "tb/bench/offload.h"

#include "tb/models/ones_sum.h"

namespace tb {

double measure_sends(Function& sender, Function& receiver, const SendLoad& load) {
  constexpr size_t kBatch = 32, kDepth = 256, kWarmUp = 128, kSlots = 16;
  constexpr ChecksumPlace kTcp = {34, 16};
  Bench& bench = sender.bench();
  const size_t total = kWarmUp + load.messages;
  const size_t lead = load.service == HCA_SERVICE_UD ? HCA_ROUTE_BYTES : 0;
  const size_t stride = (lead + load.bytes + 63) / 64 * 64;

  QpOptions options;
  options.service = load.service;
  options.caps = {kDepth, static_cast<uint32_t>(total), 1, 1, 0};
  options.filter = HCA_RAW_FILTER_UNICAST_MASK;
  Connection link(sender, receiver, options);
  const Buffer from(sender, kSlots * stride), to(receiver, from.size());
  for (size_t slot = 0; slot < kSlots; slot++) {
    Frame header;
    append_big_endian(header, receiver.info().mac, 6);
    append_big_endian(header, sender.info().mac, 6);
    append_big_endian(header, 0x88b5, 2);  // An EtherType for experiments.
    std::copy(header.begin(), header.end(), from.data() + slot * stride);
  }
  for (size_t i = 0; i < total; i++) link.b.receive(to.part(i % kSlots * stride, stride));
  bench.run_until_quiet();

  hca_send_request request = make_request(HCA_WQE_OP_SEND);
  request.checksum_start = kTcp.start;
  request.checksum_offset = kTcp.offset;
  size_t posted = 0;
  uint64_t start_ns = 0;
  for (size_t received = 0; received < total; received += kBatch) {
    while (link.a.send_cq().poll()) {
    }
    for (; posted < std::min(total, received + kDepth - kBatch); posted++) {
      request.flags = (load.checksum ? HCA_SEND_CHECKSUM : 0) |
                      (posted % kBatch == kBatch - 1 ? HCA_SEND_SIGNALLED : 0);
      link.a.post(request, {from.part(posted % kSlots * stride, load.bytes)});
    }
    link.b.recv_cq().wait_ok(kBatch);
    if (received + kBatch == kWarmUp) start_ns = bench.now_ns();
  }
  const auto ns = static_cast<double>(bench.now_ns() - start_ns);

  bench.run_until_quiet();
  for (size_t slot = 0; slot < kSlots; slot++) {
    const Frame sent = from.bytes(slot * stride, load.bytes);
    if (to.bytes(slot * stride + lead, load.bytes) !=
        (load.checksum ? finish_checksum(sent, kTcp) : sent)) {
      throw std::runtime_error("a SEND delivered wrong bytes");
    }
  }
  return 8 * static_cast<double>(load.bytes * load.messages) / ns;
}

}  // namespace tb
