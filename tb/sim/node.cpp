#include "tb/sim/node.h"

#include "tb/sim/axi_attachment.h"
#include "tb/sim/bench.h"

namespace tb {
namespace {

std::unique_ptr<Attachment> attach(Bench& bench, Node& node, unsigned number, uint64_t seed) {
  Attachment::Time time;
  time.run_until = [&bench, &node](const bool& done) {
    bench.run_until("an answer from " + node.name(), [&] { return done; });
  };
  time.run_for = [&bench](uint64_t ns) { bench.run_for(ns); };

  BenchOptions options = bench.options();
  options.pcie.seed = options.axi.seed = seed;
  if (options.has_guest && number == 0) {
    options.pcie.max_read_request = HostMemory::kPageBytes;
    options.pcie.tags = RootComplexConfig().tags;
  }
  if (bench.on_axi()) {
    return std::make_unique<AxiAttachment>(options.axi, node.memory, options.pcie.memory_latency_ns,
                                           time);
  }
  return std::make_unique<PcieAttachment>(options.pcie, options.enumeration, node.memory, time);
}

}  // namespace

Node::Node(Bench& bench, unsigned number, uint64_t seed)
    : memory(seed), host(*(attachment_ = attach(bench, *this, number, seed))), number_(number) {
  host.on_interrupt = [this](PciId requester, uint32_t data) { interrupts_[{requester, data}]++; };
}

const PciFunction& Node::function(unsigned function) const {
  if (function > pci.vfs.size()) throw std::out_of_range(name(function) + " is not enabled");
  return function == 0 ? pci.pf : pci.vfs[function - 1];
}

std::string Node::name(unsigned function) const {
  return "hca" + std::to_string(number_) + (function > 0 ? "v" + std::to_string(function - 1) : "");
}

void Node::reset(unsigned function) { host.reset(pci, this->function(function)); }

void Node::enable_interrupts(unsigned function) {
  host.enable_interrupts(this->function(function));
}

uint64_t Node::interrupts(unsigned function, unsigned vector) const {
  const auto found = interrupts_.find({this->function(function).id, vector});
  return found == interrupts_.end() ? 0 : found->second;
}

}  // namespace tb
