// The Internet checksum (RFC 1071) in software, a byte at a time, to check the adapter's against.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace tb {

// Of big-endian words, from `start` on.
inline uint16_t ones_sum(const std::vector<uint8_t>& bytes, size_t start = 0) {
  uint64_t sum = 0;
  for (size_t i = start; i < bytes.size(); i++) sum += bytes[i] << ((i - start) % 2 == 0 ? 8 : 0);
  return sum == 0 ? 0 : (sum - 1) % 0xffff + 1;
}

struct ChecksumPlace {
  size_t start;
  size_t offset;  // From the start.
};

// What Linux does to a CHECKSUM_PARTIAL packet when the device cannot.
inline std::vector<uint8_t> finish_checksum(std::vector<uint8_t> bytes, ChecksumPlace place) {
  const uint16_t sum = ones_sum(bytes, place.start);
  const uint16_t checksum = sum == 0xffff ? sum : ~sum;
  bytes.at(place.start + place.offset) = checksum >> 8;
  bytes.at(place.start + place.offset + 1) = checksum & 0xff;
  return bytes;
}

}  // namespace tb
