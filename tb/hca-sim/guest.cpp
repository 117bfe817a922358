#include "tb/hca-sim/guest.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include <cstring>

#include "tb/sim/installation.h"

namespace tb {
namespace {

enum ProxyCommand : uint32_t {
  kSyncMemory,
  kReturn,
  kConfigWrite,
  kConfigRead,
  kBarWrite,
  kBarRead,
  kSetIrqFiles,
  kReset,
};

constexpr size_t kMostFiles = 8;

struct Header {
  uint32_t command;
  uint64_t bytes;
};

}  // namespace

struct Guest::Message {
  Header header;
  union {
    struct {
      uint64_t addresses[kMostFiles], sizes[kMostFiles], offsets[kMostFiles];
    } memory;
    struct {
      uint32_t offset, value, size;
    } config;
    struct {
      uint64_t address, value;
      uint32_t size;
    } bar;
  };
  std::vector<Descriptor> files;
};

Guest::SocketPair::SocketPair() {
  std::array<int, 2> ends{};
  checked(socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()), "make a socket");
  ours = Descriptor(ends[0]);
  qemus = Descriptor(ends[1]);
  fcntl(ours.get(), F_SETFD, FD_CLOEXEC);
}

Guest::Guest(Bench& bench)
    : node_(bench.node(0)),
      bridge_(node_.pcie(), [this](uint64_t address, uint32_t data) { interrupt(address, data); }) {
  node_.memory.physical = [this](uint64_t address) { return find(address); };
}

Guest::~Guest() { node_.memory.physical = nullptr; }

std::vector<std::string> Guest::launcher(const CommandLine& line) const {
  std::vector<std::string> words = {installation_root() / "lib/hca-guest-launcher",
                                    installation_root(),
                                    source_tree().value_or(std::filesystem::current_path()),
                                    std::to_string(proxy_.qemus.get()),
                                    std::to_string(qtest_.qemus.get()),
                                    std::to_string(line.bench.vfs),
                                    std::to_string(line.guest_gdb_port.value_or(0))};
  words.insert(words.end(), line.command.begin(), line.command.end());
  return words;
}

void Guest::launched() {
  proxy_.qemus = Descriptor();
  qtest_.qemus = Descriptor();
}

// False once QEMU has gone.
bool Guest::receive(Message& message) {
  iovec part = {&message.header, sizeof message.header};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(kMostFiles * sizeof(int))> control{};
  msghdr parts = {nullptr, 0, &part, 1, control.data(), control.size(), 0};
  if (recvmsg(descriptor(), &parts, MSG_WAITALL | MSG_CMSG_CLOEXEC) != sizeof message.header) {
    return false;
  }
  if (const cmsghdr* header = CMSG_FIRSTHDR(&parts)) {
    std::vector<int> files((header->cmsg_len - CMSG_LEN(0)) / sizeof(int));
    std::memcpy(files.data(), CMSG_DATA(header), files.size() * sizeof(int));
    for (const int file : files) message.files.emplace_back(file);
  }
  const size_t bytes = message.header.bytes;
  if (message.header.command > kReset || bytes > sizeof message.memory) {
    throw std::runtime_error("this QEMU's x-pci-proxy-dev does not speak the protocol of 7.2");
  }
  return bytes == 0 ||
         recv(descriptor(), &message.memory, bytes, MSG_WAITALL) == static_cast<ssize_t>(bytes);
}

// The processor stands still until it has a reply, even to a write.
void Guest::serve() {
  Message message{};
  if (!receive(message)) {
    proxy_.ours = Descriptor();
    return;
  }
  switch (message.header.command) {
    case kSyncMemory:
      return map_memory(message);
    case kSetIrqFiles:  // Only for KVM.
      return;
    case kConfigRead:
      return reply(bridge_.config_read(message.config.offset, message.config.size));
    case kBarRead:
      return bridge_.read(message.bar.address, message.bar.size,
                          [this](uint64_t value) { reply(value); });
    case kConfigWrite:
      bridge_.config_write(message.config.offset, message.config.size, message.config.value);
      break;
    case kBarWrite:
      bridge_.write(message.bar.address, message.bar.size, message.bar.value);
      break;
    default:
      break;
  }
  reply(0);
}

void Guest::map_memory(const Message& message) {
  regions_.clear();
  for (size_t i = 0; i < message.files.size(); i++) {
    const uint64_t size = message.memory.sizes[i];
    void* bytes = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, message.files[i].get(),
                       static_cast<off_t>(message.memory.offsets[i]));
    checked(bytes == MAP_FAILED ? -1 : 0, "map the guest's memory");
    regions_.push_back({message.memory.addresses[i],
                        size,
                        {static_cast<uint8_t*>(bytes), [size](void* all) { munmap(all, size); }}});
  }
}

// Regions are whole pages, and no access crosses one.
uint8_t* Guest::find(uint64_t address) const {
  for (const Region& region : regions_) {
    const uint64_t offset = address - region.address;
    if (offset < region.size) return region.bytes.get() + offset;
  }
  return nullptr;
}

void Guest::reply(uint64_t value) const {
  const struct {
    Header header;
    uint64_t value;
  } message = {{kReturn, sizeof value}, value};
  send(descriptor(), &message, sizeof message, MSG_NOSIGNAL);
}

// qtest writes wherever it is told to, and answers each line.
void Guest::interrupt(uint64_t address, uint32_t data) const {
  if (address >> 20 != RootComplex::kMsiAddress >> 20) return;
  std::array<char, 256> answers{};
  while (recv(qtest_.ours.get(), answers.data(), answers.size(), MSG_DONTWAIT) > 0) {
  }
  const std::string line = "writel " + std::to_string(address) + " " + std::to_string(data) + "\n";
  send(qtest_.ours.get(), line.data(), line.size(), MSG_NOSIGNAL);
}

}  // namespace tb
