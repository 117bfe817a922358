#include "tb/guest/channel.h"

#include <poll.h>
#include <unistd.h>

#include <cerrno>

namespace guest {
namespace {

constexpr size_t kChunkBytes = 16384;
constexpr uint32_t kLongestFrame = 1 << 20;  // Linux allows an argument 128 KiB.

struct Header {
  Kind kind;
  uint32_t bytes;
};

// A stream that is shared with other programs may have been made non-blocking.
bool should_retry(int file, short event) {
  pollfd ready = {file, event, 0};
  return errno == EINTR || (errno == EAGAIN && poll(&ready, 1, -1) > 0);
}

bool read_all(int file, void* data, size_t size) {
  for (size_t done = 0; done < size;) {
    const ssize_t part = read(file, static_cast<char*>(data) + done, size - done);
    if (part == 0 || (part < 0 && !should_retry(file, POLLIN))) return false;
    done += part > 0 ? part : 0;
  }
  return true;
}

}  // namespace

bool write_all(int file, const std::string& data) {
  for (size_t done = 0; done < data.size();) {
    const ssize_t part = write(file, &data[done], data.size() - done);
    if (part < 0 && !should_retry(file, POLLOUT)) return false;
    done += part > 0 ? part : 0;
  }
  return true;
}

bool send(int port, Kind kind, const std::string& data) {
  const Header header = {kind, static_cast<uint32_t>(data.size())};
  return write_all(port, std::string(reinterpret_cast<const char*>(&header), sizeof header) + data);
}

std::optional<Frame> receive(int port) {
  Header header{};
  if (!read_all(port, &header, sizeof header) || header.bytes > kLongestFrame) return std::nullopt;
  Frame frame = {header.kind, std::string(header.bytes, '\0')};
  if (!read_all(port, frame.data.data(), header.bytes)) return std::nullopt;
  return frame;
}

std::string read_some(int file) {
  std::string data(kChunkBytes, '\0');
  ssize_t size = 0;
  while ((size = read(file, data.data(), data.size())) < 0 && should_retry(file, POLLIN)) {
  }
  data.resize(size > 0 ? size : 0);
  return data;
}

}  // namespace guest
