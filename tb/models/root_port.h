// The config space of a root port, for an operating system that looks for one: a bridge's header,
// PCI Express, MSI and AER. It routes nothing itself.
#pragma once

#include <array>
#include <cstdint>
#include <functional>

#include "tb/models/tlp.h"

namespace tb {

class RootPort {
 public:
  explicit RootPort(unsigned max_payload);

  std::function<void()> on_reset;  // Secondary Bus Reset has been set.
  std::function<void(uint64_t address, uint32_t data)> on_msi;

  // `size` is 1, 2 or 4 and divides `offset`.
  [[nodiscard]] uint32_t read(unsigned offset, unsigned size) const;
  void write(unsigned offset, unsigned size, uint32_t value);

  // Logs an error message from below, and interrupts if that is asked for.
  void receive(const Tlp& message);

  [[nodiscard]] unsigned secondary_bus() const;
  [[nodiscard]] unsigned subordinate_bus() const;
  [[nodiscard]] bool forwards_ari() const;
  [[nodiscard]] bool forwards(uint64_t address) const;  // It is in one of the two memory windows.
  [[nodiscard]] bool is_prefetchable(uint64_t address) const;

 private:
  struct Register {
    uint32_t value = 0;
    uint32_t writable = 0;
    uint32_t cleared_by_one = 0;
  };

  Register& at(unsigned offset) { return registers_.at(offset / 4); }
  [[nodiscard]] bool is_in_window(unsigned offset, uint64_t address) const;

  std::array<Register, 1024> registers_{};
};

}  // namespace tb
