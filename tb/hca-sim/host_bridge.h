// The one PCI function that QEMU knows of. It poses as Intel's Volume Management Device, whose
// stock driver makes a PCI domain of its BARs: one is ECAM, and two are windows. That gives Linux a
// root port, and below it all 4 KiB of the adapter's config space and all its VFs.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <vector>

#include "tb/models/root_port.h"
#include "tb/sim/pcie_attachment.h"

namespace tb {

class HostBridge {
 public:
  using Interrupt = std::function<void(uint64_t address, uint32_t data)>;

  HostBridge(PcieAttachment& pcie, const Interrupt& interrupt);
  ~HostBridge();
  HostBridge(const HostBridge&) = delete;
  HostBridge& operator=(const HostBridge&) = delete;

  // Its own config space.
  [[nodiscard]] uint32_t config_read(unsigned offset, unsigned size) const;
  void config_write(unsigned offset, unsigned size, uint32_t value);

  // The processor's accesses to its BARs, of up to 8 bytes. Those to config space let time pass. A
  // read of memory is answered later.
  void read(uint64_t address, unsigned size, const std::function<void(uint64_t)>& done);
  void write(uint64_t address, unsigned size, uint64_t value);

 private:
  struct ConfigAccess {
    enum { kNobody, kRootPort, kAdapter } target;
    PciId id;
    unsigned offset;
  };

  [[nodiscard]] std::optional<ConfigAccess> decode_config(uint64_t address, unsigned size) const;
  void combine(uint64_t address, uint64_t value);
  void flush();

  PcieAttachment& pcie_;
  RootPort port_;
  std::array<uint32_t, 64> config_{};
  uint64_t combined_address_ = 0;
  std::vector<uint64_t> combined_;
};

}  // namespace tb
