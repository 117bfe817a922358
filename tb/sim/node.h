#pragma once

#include <map>
#include <memory>
#include <string>

#include "tb/models/board.h"
#include "tb/sim/pcie_attachment.h"

namespace tb {

class Bench;

// One adapter's host. Functions are numbered 0 for the PF and v + 1 for VF v.
class Node {
  std::unique_ptr<Attachment> attachment_;  // Made along with `host`, which names it.

 public:
  Node(Bench& bench, unsigned number, uint64_t seed);
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;

  HostMemory memory;
  Attachment& host;
  PciDevice pci;
  Board board;

  [[nodiscard]] unsigned number() const { return number_; }
  [[nodiscard]] const PciFunction& function(unsigned function) const;
  [[nodiscard]] std::string name(unsigned function = 0) const;  // "hca1v0"

  // `host` as what it is. Throws std::bad_cast on AXI.
  PcieAttachment& pcie() { return dynamic_cast<PcieAttachment&>(host); }

  // A function-level reset, with config space restored as Linux does. A PF's VFs come back new.
  void reset(unsigned function);

  // Unmasks every interrupt vector of a function. A reset of the function undoes it.
  void enable_interrupts(unsigned function);
  // How many have reached the host.
  [[nodiscard]] uint64_t interrupts(unsigned function, unsigned vector) const;

 private:
  unsigned number_;
  std::map<std::pair<PciId, uint32_t>, uint64_t> interrupts_;
};

}  // namespace tb
