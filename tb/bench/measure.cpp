#include "tb/bench/measure.h"

#include <linux/pci_regs.h>

#include <algorithm>
#include <ctime>

namespace tb {
namespace {

double config_read_cycles(Bench& bench, PciId id, unsigned offset) {
  Node& node = bench.node(0);
  bench.run_until_quiet();
  const RootComplex::Reply reply = node.pcie().bus.await(
      [&](RootComplex::Done done) { node.pcie().host.config_read(id, offset, std::move(done)); });
  if (reply.status != CompletionStatus::kSuccess) throw std::runtime_error("a config read failed");
  return static_cast<double>(reply.answered_ns - reply.sent_ns) /
         static_cast<double>(bench.options().cycle_ns);
}

QpOptions with_send_depth(size_t depth) {
  QpOptions options;
  options.caps.send_depth = static_cast<uint32_t>(depth);
  return options;
}

double cpu_seconds() { return static_cast<double>(std::clock()) / CLOCKS_PER_SEC; }

}  // namespace

ConfigLatency measure_config_latency(Bench& bench) {
  Node& node = bench.node(0);
  ConfigLatency latency;
  latency.flip_flops = config_read_cycles(bench, node.pci.pf.id, PCI_COMMAND);
  if (node.pci.vfs.empty()) return latency;

  const PciId vf = node.pci.vfs.front().id;
  const unsigned express = find_capability(node.pcie().bus, vf, PCI_CAP_ID_EXP);
  const unsigned aer = find_extended_capability(node.pcie().bus, vf, PCI_EXT_CAP_ID_ERR);
  latency.sram = config_read_cycles(bench, vf, express + PCI_EXP_DEVCTL);
  if (aer != 0) latency.firmware = config_read_cycles(bench, vf, aer + PCI_ERR_UNCOR_STATUS);
  return latency;
}

Latency measure_latency(Function& requester, Function& responder, bool is_inline) {
  Bench& bench = requester.bench();
  QpOptions options;
  options.caps.inline_bytes = kShortMessageBytes;
  Connection link(requester, responder, options);
  Buffer source(requester, kShortMessageBytes);
  const Buffer target(responder, kShortMessageBytes);

  uint64_t total_ns = 0;
  for (const char* round : {"a first WRITE to arrive", "the timed WRITE to arrive"}) {
    std::vector<uint8_t> message = target.bytes();
    for (uint8_t& byte : message) byte = ~byte;
    std::copy(message.begin(), message.end(), source.data());
    bench.run_until_quiet();
    const uint64_t start_ns = bench.now_ns();
    const hca_sge from = is_inline ? inline_data(message.data(), message.size()) : source.all();
    link.a.write(from, target.all(), HCA_SEND_SIGNALLED | (is_inline ? HCA_SEND_INLINE : 0));
    bench.run_until(round, [&] { return target.bytes() == message; });
    total_ns = bench.now_ns() - start_ns;
    link.a.send_cq().wait_ok();
  }

  const BenchOptions& settings = bench.options();
  const double wire_ns = &requester.node() != &responder.node() ? settings.wire.delay_ns : 0;
  const uint64_t bus_ns = bench.on_axi() ? settings.axi.delay_ns : settings.pcie.link_delay_ns;
  const uint64_t reads = (settings.push_wqes ? 0 : 1) + (is_inline ? 0 : 1);
  const uint64_t hosts_ns = 2 * bus_ns + reads * (2 * bus_ns + settings.pcie.memory_latency_ns);
  const double inside_ns = static_cast<double>(total_ns - hosts_ns) - wire_ns;
  return {static_cast<double>(total_ns), inside_ns / static_cast<double>(settings.cycle_ns)};
}

Interrupts measure_interrupts(Function& sender, Function& receiver,
                              const hca_cq_moderation& moderation, uint64_t interval_ns) {
  constexpr uint32_t kMessages = 1000;
  Bench& bench = sender.bench();
  const Eq eq(receiver);
  Cq cq(receiver, kMessages, &eq);
  QpOptions sending;
  QpOptions receiving;
  sending.caps.send_depth = receiving.caps.recv_depth = kMessages;
  receiving.recv_cq = &cq;
  Connection link(sender, receiver, sending, receiving);
  receiver.call("moderate a CQ", [&] { return hca_moderate_cq(cq.get(), &moderation); });
  for (uint32_t i = 0; i < kMessages; i++) link.b.receive(std::vector<hca_sge>{});
  hca_arm_cq(cq.get(), false);
  hca_arm_eq(eq.get());
  bench.run_until_quiet();

  const auto interrupts = [&] { return receiver.node().interrupts(receiver.number(), 0); };
  const uint64_t before = interrupts();
  uint64_t handled = before;
  uint64_t delays_ns = 0;
  std::vector<uint64_t> posted_ns;
  for (uint32_t completed = 0; completed < kMessages;) {
    const uint64_t due_ns = posted_ns.empty() ? 0 : posted_ns.back() + interval_ns;
    if (interrupts() != handled) {
      handled = interrupts();
      while (hca_poll_eq(eq.get()) != nullptr) hca_arm_eq(eq.get());
      while (cq.poll()) delays_ns += bench.now_ns() - posted_ns.at(completed++);
      hca_arm_cq(cq.get(), false);
    } else if (posted_ns.size() == kMessages) {
      bench.run_until("an interrupt", [&] { return interrupts() != handled; });
    } else if (bench.now_ns() >= due_ns) {
      link.a.post(HCA_WQE_OP_SEND, {}, {}, 0);
      posted_ns.push_back(bench.now_ns());
    } else {
      bench.step((due_ns + bench.options().cycle_ns - 1) / bench.options().cycle_ns);
    }
  }
  return {1000.0 * static_cast<double>(handled - before) / kMessages,
          static_cast<double>(delays_ns) / kMessages};
}

FullLoad::Pair::Pair(Function& a, Function& b, size_t messages)
    : link(a, b, with_send_depth(messages)),
      from_a(a, kLongMessageBytes),
      from_b(b, kLongMessageBytes),
      to_a(a, kLongMessageBytes),
      to_b(b, kLongMessageBytes) {}

FullLoad::FullLoad(const std::vector<Function*>& functions, uint64_t cycles)
    : first_(*functions.at(0)),
      messages_(cycles * first_.bench().options().pcie.data_bytes / kLongMessageBytes + 1) {
  for (size_t i = 0; i + 1 < functions.size(); i += 2) {
    pairs_.emplace_back(*functions[i], *functions[i + 1], messages_);
  }
  for (Pair& pair : pairs_) {
    for (size_t i = 0; i < messages_; i++) {
      pair.link.a.write(pair.from_a.all(), pair.to_b.all());
      pair.link.b.write(pair.from_b.all(), pair.to_a.all());
    }
  }
}

uint64_t FullLoad::run() {
  const auto clocked = [&] { return first_.bench().clocked_cycles(first_.node().number()); };
  const uint64_t start = clocked();
  for (Pair& pair : pairs_) {
    pair.link.a.send_cq().wait_ok(messages_);
    pair.link.b.send_cq().wait_ok(messages_);
  }
  return clocked() - start;
}

void FullLoad::check() const {
  for (const Pair& pair : pairs_) {
    require_equal(pair.from_a, pair.to_b, "WRITE");
    require_equal(pair.from_b, pair.to_a, "WRITE");
  }
}

double measure_simulation_speed(const std::vector<Function*>& functions, uint64_t cycles) {
  FullLoad load(functions, cycles);
  const double start_seconds = cpu_seconds();
  const auto clocked = static_cast<double>(load.run());
  const double seconds = cpu_seconds() - start_seconds;
  load.check();
  return clocked / seconds;
}

}  // namespace tb
