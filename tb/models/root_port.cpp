#include "tb/models/root_port.h"

#include <linux/pci_regs.h>

#include "hca_regs.h"

namespace tb {
namespace {

constexpr unsigned kExpress = 0x40;
constexpr unsigned kMsi = 0x80;
constexpr unsigned kAer = 0x100;
constexpr uint32_t kDeviceId = 0x0c00;
constexpr uint32_t kBridgeClass = 0x06040000;
constexpr uint32_t kWindow = 0xfff0fff0;  // Bits 31:20 of a base, and of a limit.
constexpr uint32_t kLink = PCI_EXP_LNKCAP_SLS_5_0GB | 32 << PCI_EXP_LNKSTA_NLW_SHIFT;
constexpr uint32_t kRootErrorStatus = 0x7f;

uint32_t mask_of(unsigned size) { return UINT32_MAX >> (32 - 8 * size); }

}  // namespace

// Linux gives a device the Max Payload Size that it finds set in the port above.
RootPort::RootPort(unsigned max_payload) {
  const uint32_t payload_code = __builtin_ctz(max_payload / 128);
  at(PCI_VENDOR_ID) = {kDeviceId << 16 | HCA_VENDOR_ID};
  at(PCI_COMMAND) = {PCI_STATUS_CAP_LIST << 16, PCI_COMMAND_MEMORY | PCI_COMMAND_MASTER |
                                                    PCI_COMMAND_SERR | PCI_COMMAND_INTX_DISABLE};
  at(PCI_CLASS_REVISION) = {kBridgeClass};
  at(PCI_CACHE_LINE_SIZE) = {PCI_HEADER_TYPE_BRIDGE << 16, 0xff};
  at(PCI_PRIMARY_BUS) = {0, 0xffffff};
  at(PCI_MEMORY_BASE) = at(PCI_PREF_MEMORY_BASE) = {0, kWindow};
  at(PCI_CAPABILITY_LIST) = {kExpress};
  at(PCI_BRIDGE_CONTROL) = {0, (PCI_BRIDGE_CTL_SERR | PCI_BRIDGE_CTL_BUS_RESET) << 16};

  at(kExpress) = {(2 | PCI_EXP_TYPE_ROOT_PORT << 4) << 16 | kMsi << 8 | PCI_CAP_ID_EXP};
  at(kExpress + PCI_EXP_DEVCAP) = {payload_code | PCI_EXP_DEVCAP_EXT_TAG | PCI_EXP_DEVCAP_RBER};
  at(kExpress + PCI_EXP_DEVCTL) = {payload_code << 5, 0x7fff};
  at(kExpress + PCI_EXP_LNKCAP) = {kLink | PCI_EXP_LNKCAP_DLLLARC};
  at(kExpress + PCI_EXP_LNKCTL) = {(kLink | PCI_EXP_LNKSTA_DLLLA) << 16};
  at(kExpress + PCI_EXP_RTCTL) = {PCI_EXP_RTCAP_CRSVIS << 16, 0x1f};
  at(kExpress + PCI_EXP_DEVCAP2) = {PCI_EXP_DEVCAP2_ARI};
  at(kExpress + PCI_EXP_DEVCTL2) = {0, PCI_EXP_DEVCTL2_ARI};

  at(kMsi) = {PCI_CAP_ID_MSI, PCI_MSI_FLAGS_ENABLE << 16};
  at(kMsi + PCI_MSI_ADDRESS_LO) = {0, ~3U};
  at(kMsi + PCI_MSI_DATA_32) = {0, 0xffff};

  at(kAer) = {1 << 16 | PCI_EXT_CAP_ID_ERR};
  at(kAer + PCI_ERR_ROOT_COMMAND) = {0, 7};
  at(kAer + PCI_ERR_ROOT_STATUS) = {0, 0, kRootErrorStatus};
}

uint32_t RootPort::read(unsigned offset, unsigned size) const {
  return registers_.at(offset / 4).value >> 8 * (offset % 4) & mask_of(size);
}

void RootPort::write(unsigned offset, unsigned size, uint32_t value) {
  const auto resetting = [this] { return read(PCI_BRIDGE_CONTROL, 2) & PCI_BRIDGE_CTL_BUS_RESET; };
  const bool was_resetting = resetting() != 0;
  const uint32_t bytes = mask_of(size) << 8 * (offset % 4);
  const uint32_t ones = value << 8 * (offset % 4) & bytes;
  Register& target = at(offset);
  target.value = (target.value & ~(target.writable & bytes)) | (ones & target.writable);
  target.value &= ~(ones & target.cleared_by_one);
  if (resetting() != 0 && !was_resetting) on_reset();
}

void RootPort::receive(const Tlp& message) {
  const bool is_correctable = message.message == Tlp::kErrCorrectable;
  const bool is_fatal = message.message == Tlp::kErrFatal;
  if (!is_correctable && !is_fatal && message.message != Tlp::kErrNonFatal) return;

  uint32_t& status = at(kAer + PCI_ERR_ROOT_STATUS).value;
  uint32_t& source = at(kAer + PCI_ERR_ROOT_ERR_SRC).value;
  const uint32_t received = is_correctable ? PCI_ERR_ROOT_COR_RCV : PCI_ERR_ROOT_UNCOR_RCV;
  const unsigned shift = is_correctable ? 0 : 16;
  if ((status & received) != 0) {
    status |= is_correctable ? PCI_ERR_ROOT_MULTI_COR_RCV : PCI_ERR_ROOT_MULTI_UNCOR_RCV;
  } else {
    status |= received | (is_fatal ? PCI_ERR_ROOT_FIRST_FATAL : 0);
    source = (source & ~(0xffffU << shift)) | uint32_t{message.requester} << shift;
  }
  if (!is_correctable) status |= is_fatal ? PCI_ERR_ROOT_FATAL_RCV : PCI_ERR_ROOT_NONFATAL_RCV;

  const uint32_t enable = is_correctable ? PCI_ERR_ROOT_CMD_COR_EN
                          : is_fatal     ? PCI_ERR_ROOT_CMD_FATAL_EN
                                         : PCI_ERR_ROOT_CMD_NONFATAL_EN;
  if ((read(kAer + PCI_ERR_ROOT_COMMAND, 4) & enable) != 0 &&
      (read(kMsi + PCI_MSI_FLAGS, 2) & PCI_MSI_FLAGS_ENABLE) != 0) {
    on_msi(read(kMsi + PCI_MSI_ADDRESS_LO, 4), read(kMsi + PCI_MSI_DATA_32, 2));
  }
}

unsigned RootPort::secondary_bus() const { return read(PCI_SECONDARY_BUS, 1); }
unsigned RootPort::subordinate_bus() const { return read(PCI_SUBORDINATE_BUS, 1); }

bool RootPort::forwards_ari() const {
  return (read(kExpress + PCI_EXP_DEVCTL2, 2) & PCI_EXP_DEVCTL2_ARI) != 0;
}

bool RootPort::is_in_window(unsigned offset, uint64_t address) const {
  const uint64_t megabyte = address >> 20;
  return megabyte >= read(offset, 2) >> 4 && megabyte <= read(offset + 2, 2) >> 4;
}

bool RootPort::is_prefetchable(uint64_t address) const {
  return is_in_window(PCI_PREF_MEMORY_BASE, address);
}

bool RootPort::forwards(uint64_t address) const {
  return (read(PCI_COMMAND, 2) & PCI_COMMAND_MEMORY) != 0 &&
         (is_in_window(PCI_MEMORY_BASE, address) || is_prefetchable(address));
}

}  // namespace tb
