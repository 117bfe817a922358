#include "tb/hca-sim/host_bridge.h"

#include <linux/pci_regs.h>

#include <algorithm>
#include <cstring>

namespace tb {
namespace {

// Of the VMDs that Linux 6.1 knows, only this one lets its devices send ordinary MSIs.
constexpr uint32_t kIds = 0x28c08086;
constexpr uint32_t kRaidClass = 0x01040000;

constexpr uint32_t kMegabyte = 1 << 20;
constexpr uint32_t kEcamBytes = 16 * kMegabyte;  // One for each bus.
constexpr uint32_t kWindowBytes = 64 * kMegabyte;
constexpr uint32_t kPrefetchableBytes = 256 * kMegabyte;

uint32_t writable_bits(unsigned offset) {
  switch (offset) {
    case PCI_COMMAND:
      return PCI_COMMAND_MEMORY | PCI_COMMAND_MASTER;
    case PCI_BASE_ADDRESS_0:
      return -kEcamBytes;
    case PCI_BASE_ADDRESS_2:
      return -kWindowBytes;
    case PCI_BASE_ADDRESS_4:
      return -kPrefetchableBytes;
    default:
      return 0;
  }
}

uint64_t mask_of(unsigned size) { return UINT64_MAX >> (64 - 8 * size); }

}  // namespace

HostBridge::HostBridge(PcieAttachment& pcie, const Interrupt& interrupt)
    : pcie_(pcie), port_(pcie.host.config().max_payload) {
  config_[PCI_VENDOR_ID / 4] = kIds;
  config_[PCI_CLASS_REVISION / 4] = kRaidClass;
  config_[PCI_BASE_ADDRESS_4 / 4] = PCI_BASE_ADDRESS_MEM_PREFETCH;
  port_.on_reset = [this] { pcie_.host.hot_reset(); };
  port_.on_msi = pcie.host.on_msi = interrupt;
  pcie.host.on_message = [this](const Tlp& message) { port_.receive(message); };
}

HostBridge::~HostBridge() {
  pcie_.host.on_msi = nullptr;
  pcie_.host.on_message = nullptr;
}

uint32_t HostBridge::config_read(unsigned offset, unsigned size) const {
  return config_.at(offset / 4) >> 8 * (offset % 4) & mask_of(size);
}

void HostBridge::config_write(unsigned offset, unsigned size, uint32_t value) {
  const uint32_t bits = writable_bits(offset & ~3U) & mask_of(size) << 8 * (offset % 4);
  uint32_t& dword = config_.at(offset / 4);
  dword = (dword & ~bits) | (value << 8 * (offset % 4) & bits);
}

// Without ARI a link has one device. The root complex takes bus 1 for the link, as Linux does.
std::optional<HostBridge::ConfigAccess> HostBridge::decode_config(uint64_t address,
                                                                  unsigned size) const {
  const uint64_t offset = address - config_[PCI_BASE_ADDRESS_0 / 4];
  if (offset >= kEcamBytes) return std::nullopt;
  ConfigAccess access = {ConfigAccess::kNobody, static_cast<PciId>(offset >> 12),
                         static_cast<unsigned>(offset % PCI_CFG_SPACE_EXP_SIZE)};
  const unsigned bus = access.id >> 8;
  const bool is_first_device = (access.id & 0xf8) == 0;
  if (size > 4 || offset % size != 0) return access;
  if (access.id == 0) access.target = ConfigAccess::kRootPort;
  if (bus != 0 && port_.secondary_bus() == RootComplex::kSecondaryBus &&
      bus <= port_.subordinate_bus() &&
      (bus != port_.secondary_bus() || is_first_device || port_.forwards_ari())) {
    access.target = ConfigAccess::kAdapter;
  }
  return access;
}

void HostBridge::read(uint64_t address, unsigned size, const std::function<void(uint64_t)>& done) {
  flush();
  const std::optional<ConfigAccess> access = decode_config(address, size);
  if (access && access->target == ConfigAccess::kRootPort) {
    done(port_.read(access->offset, size));
  } else if (access && access->target == ConfigAccess::kAdapter) {
    done(pcie_.bus.config_read(access->id, access->offset, size));
  } else if (!access && port_.forwards(address)) {
    pcie_.host.mmio_read(address, size, [done, size](const RootComplex::Reply& reply) {
      uint64_t value = mask_of(size);
      std::copy_n(reply.data.begin(), std::min<size_t>(reply.data.size(), size),
                  reinterpret_cast<uint8_t*>(&value));
      done(value);
    });
  } else {
    done(mask_of(size));
  }
}

void HostBridge::write(uint64_t address, unsigned size, uint64_t value) {
  const std::optional<ConfigAccess> access = decode_config(address, size);
  const bool is_memory = !access && port_.forwards(address);
  if (is_memory && size == sizeof value && port_.is_prefetchable(address)) {
    return combine(address, value);
  }
  flush();
  if (access && access->target == ConfigAccess::kRootPort) {
    port_.write(access->offset, size, value);
  } else if (access && access->target == ConfigAccess::kAdapter) {
    pcie_.bus.config_write(access->id, access->offset, size, value);
  } else if (is_memory) {
    pcie_.host.mmio_write(address, &value, size);
  }
}

// QEMU combines no writes, so this stands in for the processor's buffer. It cannot see a fence: a
// part of a line waits for the next access.
void HostBridge::combine(uint64_t address, uint64_t value) {
  if (address != combined_address_ + combined_.size() * sizeof value) flush();
  if (combined_.empty()) combined_address_ = address;
  combined_.push_back(value);
  if ((address + sizeof value) % RootComplex::kWriteCombineBytes == 0) flush();
}

void HostBridge::flush() {
  pcie_.host.mmio_write(combined_address_, combined_.data(), combined_.size() * sizeof(uint64_t));
  combined_.clear();
}

}  // namespace tb
