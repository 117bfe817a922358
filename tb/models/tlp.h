// A PCIe transaction layer packet, and its header as the adapter's TLP port carries it.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

namespace tb {

using PciId = uint16_t;  // Routing ID: the bus in bits 15:8, then device and function.
using TlpHeader = std::array<uint32_t, 4>;  // Dword 0 first, bits numbered as PCIe does.

std::string pci_id_text(PciId id);  // As lspci prints it: "01:00.0".

// The Fmt and Type fields together. Any other value can be encoded too.
enum class TlpType : uint8_t {
  kMemoryRead32 = 0x00,
  kMemoryRead64 = 0x20,
  kMemoryWrite32 = 0x40,
  kMemoryWrite64 = 0x60,
  kConfigRead0 = 0x04,
  kConfigRead1 = 0x05,
  kConfigWrite0 = 0x44,
  kConfigWrite1 = 0x45,
  kCompletion = 0x0a,
  kCompletionData = 0x4a,
};

enum class CompletionStatus : uint8_t { kSuccess = 0, kUnsupported = 1, kRetry = 2, kAbort = 4 };
enum class FlowClass : uint8_t { kPosted, kNonPosted, kCompletion };

struct Tlp {
  static constexpr uint8_t kErrCorrectable = 0x30;
  static constexpr uint8_t kErrNonFatal = 0x31;
  static constexpr uint8_t kErrFatal = 0x33;

  TlpType type = TlpType::kMemoryRead32;
  uint8_t traffic_class = 0;
  uint8_t attributes = 0;  // No Snoop, Relaxed Ordering and ID-based Ordering, from bit 0.
  bool poisoned = false;
  uint16_t dwords = 0;  // The Length field, 1 to 1,024, where the type has one.
  PciId requester = 0;
  uint16_t tag = 0;

  uint8_t first_enables = 0;  // Requests.
  uint8_t last_enables = 0;
  uint64_t address = 0;  // Of the first dword. For config requests, its offset.

  PciId completer = 0;  // Completions, and the target of a config request.
  CompletionStatus status = CompletionStatus::kSuccess;
  uint16_t byte_count = 0;  // 1 to 4,096.
  uint8_t lower_address = 0;

  uint8_t message = 0;
  std::vector<uint8_t> payload;  // Whole dwords.

  // `size` bytes at any alignment; 0 gives a zero-length request.
  static Tlp memory_read(uint64_t address, size_t size);
  static Tlp memory_write(uint64_t address, const uint8_t* data, size_t size);
  static Tlp completion_for(const Tlp& request, CompletionStatus status);  // Without data.
  static Tlp decode(const TlpHeader& header);                              // Without payload.

  TlpHeader encode() const;
  std::string text() const;  // One line.

  bool has_data() const { return (static_cast<unsigned>(type) & 0x40U) != 0; }
  bool has_long_header() const { return (static_cast<unsigned>(type) & 0x20U) != 0; }
  bool is_memory() const { return (static_cast<unsigned>(type) & 0x9fU) == 0x00; }
  bool is_config() const { return (static_cast<unsigned>(type) & 0xbeU) == 0x04; }
  bool is_completion() const { return (static_cast<unsigned>(type) & 0xbeU) == 0x0a; }
  bool is_message() const { return (static_cast<unsigned>(type) & 0xb8U) == 0x30; }
  FlowClass flow_class() const;

  // The bytes from a memory request's first enabled one to its last.
  uint64_t first_byte() const;
  size_t byte_span() const;
};

}  // namespace tb
