// Node 0's host as a Linux guest: the simulator's end of QEMU's x-pci-proxy-dev, whose protocol is
// private to QEMU 7.2, and of its qtest socket, which takes interrupts. DMA goes straight to the
// guest's memory, which QEMU shares.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "tb/hca-sim/command_line.h"
#include "tb/hca-sim/descriptor.h"
#include "tb/hca-sim/host_bridge.h"
#include "tb/sim/bench.h"

namespace tb {

class Guest {
 public:
  explicit Guest(Bench& bench);
  ~Guest();
  Guest(const Guest&) = delete;
  Guest& operator=(const Guest&) = delete;

  // The command that boots it and runs the user's. Once that has started, call launched().
  [[nodiscard]] std::vector<std::string> launcher(const CommandLine& line) const;
  void launched();

  [[nodiscard]] int descriptor() const { return proxy_.ours.get(); }
  void serve();  // Call when descriptor() is readable. It may let time pass.

 private:
  struct SocketPair {
    SocketPair();
    Descriptor ours, qemus;
  };
  struct Region {
    uint64_t address, size;
    std::shared_ptr<uint8_t> bytes;
  };
  struct Message;

  bool receive(Message& message);
  void map_memory(const Message& message);
  [[nodiscard]] uint8_t* find(uint64_t address) const;
  void reply(uint64_t value) const;
  void interrupt(uint64_t address, uint32_t data) const;

  Node& node_;
  SocketPair proxy_, qtest_;
  HostBridge bridge_;
  std::vector<Region> regions_;
};

}  // namespace tb
