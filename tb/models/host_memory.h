// Host memory as a device sees it through an IOMMU: one address space for each routing ID, made of
// 4 KiB pages at scattered bus addresses. Any other access is a fault.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <random>
#include <string>
#include <unordered_map>
#include <vector>

#include "tb/models/tlp.h"

namespace tb {

class HostMemory {
 public:
  static constexpr size_t kPageBytes = 4096;
  static constexpr size_t kHugePageBytes = 2 << 20;
  static constexpr size_t kFaultsKept = 64;

  // Moves `size` bytes at `offset` of a page, into `data` or out of it. False is a fault.
  using Reader = std::function<bool(size_t offset, uint8_t* data, size_t size)>;
  using Writer = std::function<bool(size_t offset, const uint8_t* data, size_t size)>;

  struct Fault {
    PciId requester;
    uint64_t address;
    size_t size;
    bool write;
    std::string text() const;
  };

  // An access by the device, after a read has fetched its data and before a write stores its own.
  struct Access {
    PciId requester;
    uint64_t address;
    size_t size;
    bool write;
    uint8_t* data;  // A read's, which may be altered. Null for a write.
  };
  std::function<bool(const Access&)> on_access;  // False refuses it, which is not a fault.

  // Memory without an IOMMU, in place of all that is mapped: gives the bytes at an address, or
  // null. Another thread may be watching, so the last byte of a write is stored after the rest.
  std::function<uint8_t*(uint64_t address)> physical;

  explicit HostMemory(uint64_t seed = 1) : random_(seed) {}

  // Each returns the page's bus address: above 4 GiB, with both neighbours unmapped. The caller
  // keeps `page` alive until it is unmapped. An empty `writer` makes the page read-only.
  uint64_t map(PciId requester, uint8_t* page);
  uint64_t map(PciId requester, Reader reader, Writer writer);
  void map_at(PciId requester, uint64_t bus_address, uint8_t* page);
  void unmap(PciId requester, uint64_t bus_address);
  // A 2 MiB page, at a bus address that is aligned to its size.
  uint64_t map_huge(PciId requester, uint8_t* page, bool writable);
  void unmap_huge(PciId requester, uint64_t bus_address);

  // Accesses by the device, within one page. False means a fault, which is recorded.
  bool read(PciId requester, uint64_t address, uint8_t* data, size_t size);
  bool write(PciId requester, uint64_t address, const uint8_t* data, size_t size);

  uint64_t fault_count() const { return fault_count_; }
  const std::vector<Fault>& faults() const { return faults_; }  // The first kFaultsKept.

 private:
  struct Page {
    uint8_t* bytes = nullptr;  // Or else the callbacks.
    Reader reader;
    Writer writer;
    bool read_only = false;  // Of `bytes`.
  };

  uint64_t place(PciId requester, Page page);
  const Page* find(PciId requester, uint64_t address, size_t size) const;
  bool fault(const Fault& fault);

  std::mt19937_64 random_;
  std::unordered_map<uint64_t, Page> pages_;  // By routing ID and page number.
  std::vector<Fault> faults_;
  uint64_t fault_count_ = 0;
};

}  // namespace tb
