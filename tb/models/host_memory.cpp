#include "tb/models/host_memory.h"

#include <atomic>
#include <cstring>
#include <iterator>
#include <sstream>
#include <stdexcept>
#include <utility>

namespace tb {
namespace {

constexpr unsigned kAddressBits = 48;
constexpr uint64_t kFirstScattered = uint64_t{1} << 32;

uint64_t key(PciId requester, uint64_t address) {
  return uint64_t{requester} << kAddressBits | address / HostMemory::kPageBytes;
}

}  // namespace

std::string HostMemory::Fault::text() const {
  std::ostringstream out;
  out << pci_id_text(requester) << (write ? " may not write " : " may not read ") << size
      << " bytes at bus address 0x" << std::hex << address;
  return out.str();
}

uint64_t HostMemory::map(PciId requester, uint8_t* page) {
  return place(requester, Page{page, {}, {}});
}

uint64_t HostMemory::map(PciId requester, Reader reader, Writer writer) {
  return place(requester, Page{nullptr, std::move(reader), std::move(writer)});
}

void HostMemory::map_at(PciId requester, uint64_t bus_address, uint8_t* page) {
  if (bus_address % kPageBytes != 0 || bus_address >> kAddressBits != 0) {
    throw std::invalid_argument("a page's bus address must be a multiple of 4 KiB below 2^48");
  }
  pages_[key(requester, bus_address)] = Page{page, {}, {}};
}

// Only even pages are used, which keeps the neighbours of each unmapped.
uint64_t HostMemory::place(PciId requester, Page page) {
  uint64_t address = 0;
  while (address < kFirstScattered || pages_.count(key(requester, address)) != 0) {
    address = random_() >> (64 - kAddressBits) & ~uint64_t{2 * kPageBytes - 1};
  }
  pages_.emplace(key(requester, address), std::move(page));
  return address;
}

void HostMemory::unmap(PciId requester, uint64_t bus_address) {
  pages_.erase(key(requester, bus_address));
}

uint64_t HostMemory::map_huge(PciId requester, uint8_t* page, bool writable) {
  const auto is_free = [&](uint64_t address) {
    for (uint64_t at = address - kPageBytes; at <= address + kHugePageBytes; at += kPageBytes) {
      if (pages_.count(key(requester, at)) != 0) return false;
    }
    return true;
  };
  uint64_t address = 0;
  while (address < kFirstScattered || !is_free(address)) {
    address = random_() >> (64 - kAddressBits) & ~uint64_t{2 * kHugePageBytes - 1};
  }
  for (size_t offset = 0; offset < kHugePageBytes; offset += kPageBytes) {
    pages_.emplace(key(requester, address + offset), Page{page + offset, {}, {}, !writable});
  }
  return address;
}

void HostMemory::unmap_huge(PciId requester, uint64_t bus_address) {
  for (size_t offset = 0; offset < kHugePageBytes; offset += kPageBytes) {
    unmap(requester, bus_address + offset);
  }
}

const HostMemory::Page* HostMemory::find(PciId requester, uint64_t address, size_t size) const {
  if (address >> kAddressBits != 0 || address % kPageBytes + size > kPageBytes) return nullptr;
  const auto found = pages_.find(key(requester, address));
  return found == pages_.end() ? nullptr : &found->second;
}

bool HostMemory::read(PciId requester, uint64_t address, uint8_t* data, size_t size) {
  const Page* page = find(requester, address, size);
  if (const uint8_t* bytes = physical ? physical(address) : nullptr) {
    std::memcpy(data, bytes, size);
  } else if (page != nullptr && page->bytes != nullptr) {
    std::memcpy(data, page->bytes + address % kPageBytes, size);
  } else if (page == nullptr || !page->reader || !page->reader(address % kPageBytes, data, size)) {
    return fault({requester, address, size, false});
  }
  return !on_access || on_access({requester, address, size, false, data});
}

bool HostMemory::write(PciId requester, uint64_t address, const uint8_t* data, size_t size) {
  if (on_access && !on_access({requester, address, size, true, nullptr})) return false;
  if (uint8_t* bytes = physical && size != 0 ? physical(address) : nullptr) {
    std::memcpy(bytes, data, size - 1);
    std::atomic_thread_fence(std::memory_order_release);
    bytes[size - 1] = data[size - 1];
    return true;
  }
  const Page* page = find(requester, address, size);
  if (page != nullptr && page->bytes != nullptr && !page->read_only) {
    std::memcpy(page->bytes + address % kPageBytes, data, size);
    return true;
  }
  return (page != nullptr && page->writer && page->writer(address % kPageBytes, data, size)) ||
         fault({requester, address, size, true});
}

bool HostMemory::fault(const Fault& fault) {
  if (fault_count_++ < kFaultsKept) faults_.push_back(fault);
  return false;
}

}  // namespace tb
