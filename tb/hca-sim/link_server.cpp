#include "tb/hca-sim/link_server.h"

#include <linux/pci_regs.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include <algorithm>
#include <cstring>
#include <iostream>

namespace tb {

struct LinkServer::Client {
  Descriptor socket;  // None once the process has gone.
  pid_t process = 0;
  Descriptor memory;
  Node* node = nullptr;
  unsigned number = 0;
  const PciFunction* pci = nullptr;
  SharedFunction* function = nullptr;

  bool opening = false;
  std::optional<uint32_t> doorbell_page;
  std::set<uint64_t> mapped_pages;
  std::map<uint32_t, Descriptor> vectors;
  Clock::time_point last_waiting;

  [[nodiscard]] std::string name() const {
    return "process " + std::to_string(process) + (node ? " on " + node->name(number) : "");
  }
};

LinkServer::LinkServer(Bench& bench) : bench_(bench), folder_(bench.options()) {
  for (unsigned number = 0; number < bench.options().nodes; number++) {
    Node& node = bench.node(number);
    node.host.on_interrupt = [this, &node](PciId requester, uint32_t vector) {
      interrupt(node, requester, vector);
    };
  }
  advance();
}

void LinkServer::add_descriptors(std::vector<pollfd>& files) const {
  files.push_back({folder_.listener(), POLLIN, 0});
  for (const ClientPtr& client : clients_) files.push_back({client->socket.get(), POLLIN, 0});
}

void LinkServer::serve(const pollfd* files) {
  for (size_t i = 0; i < clients_.size(); i++) {
    const bool readable = files[i + 1].revents != 0 && clients_[i]->socket;
    if (readable && !receive(clients_[i])) disconnect(clients_[i]);
  }
  clients_.erase(std::remove_if(clients_.begin(), clients_.end(),
                                [](const ClientPtr& client) { return !client->socket; }),
                 clients_.end());
  if (files[0].revents != 0) accept_client();
}

void LinkServer::advance() {
  folder_.publish_time(bench_.now_ns());
  while (!held_.empty() && !held_.back()->node->board.halted()) {
    reply(*held_.back(), {});
    held_.pop_back();
  }
  while (!sleepers_.empty() && sleepers_.begin()->first <= bench_.cycle()) {
    reply(*sleepers_.begin()->second, {});
    sleepers_.erase(sleepers_.begin());
  }
}

std::optional<uint64_t> LinkServer::next_wake_cycle() const {
  if (sleepers_.empty()) return std::nullopt;
  return sleepers_.begin()->first;
}

std::string LinkServer::waiting_since(Clock::time_point time) const {
  std::string names;
  for (const ClientPtr& client : clients_) {
    if (client->last_waiting > time) names += (names.empty() ? "" : " and ") + client->name();
  }
  return names;
}

void LinkServer::accept_client() {
  const auto client = std::make_shared<Client>();
  client->socket = Descriptor(
      checked(accept4(folder_.listener(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK),
              "accept one more open device"));
  ucred peer{};
  socklen_t size = sizeof peer;
  getsockopt(client->socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size);
  client->process = peer.pid;
  clients_.push_back(client);
}

// Takes the requests that have come. False if the connection is to end.
bool LinkServer::receive(const ClientPtr& client) {
  constexpr unsigned kRequestsPerTurn = 256;
  for (unsigned turn = 0; turn < kRequestsPerTurn; turn++) {
    link_request request{};
    iovec part = {&request, sizeof request};
    alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
    msghdr message = {nullptr, 0, &part, 1, control.data(), control.size(), 0};
    const ssize_t size = recvmsg(client->socket.get(), &message, MSG_CMSG_CLOEXEC);
    if (size <= 0) return size < 0 && errno == EAGAIN;

    int passed = -1;
    if (const cmsghdr* header = CMSG_FIRSTHDR(&message)) {
      std::memcpy(&passed, CMSG_DATA(header), sizeof passed);
    }
    Descriptor file(passed);
    const bool whole = size >= static_cast<ssize_t>(offsetof(link_request, data));
    if (!whole || !(client->node != nullptr ? execute(client, request, std::move(file))
                                            : attach(*client, request, std::move(file)))) {
      std::cerr << "hca-sim: " << client->name() << " made a wrong request (" << request.op
                << ") and loses its device\n";
      return false;
    }
  }
  return true;
}

bool LinkServer::attach(Client& client, const link_request& request, Descriptor memory) {
  if (request.op != LINK_ATTACH || !memory || request.unit >= bench_.options().nodes ||
      (request.unit == 0 && bench_.options().has_guest) ||
      request.value > bench_.node(request.unit).pci.vfs.size()) {
    return false;
  }
  client.memory = std::move(memory);
  client.node = &bench_.node(request.unit);
  client.number = static_cast<unsigned>(request.value);
  client.pci = &client.node->function(client.number);
  client.function = &functions_[{request.unit, client.number}];
  link_reply answer{};
  answer.identity = {client.pci->id, client.pci->vendor_id, client.pci->device_id, bench_.on_axi()};
  reply(client, answer);
  return true;
}

// False if the request is against the protocol.
bool LinkServer::execute(const ClientPtr& client, const link_request& request, Descriptor file) {
  Node& node = *client->node;
  SharedFunction& function = *client->function;
  const uint64_t register_address =
      client->pci->bars[Platform::kRegisterBar].address + request.offset;
  const PciBar& doorbells = client->pci->bars[Platform::kDoorbellBar];
  const bool holds_lock = !function.mailbox_queue.empty() && function.mailbox_queue[0] == client;
  static_assert(HCA_PAGE_BYTES == PCI_CFG_SPACE_EXP_SIZE);
  if (request.offset >= HCA_PAGE_BYTES || request.offset % 4 != 0) return false;

  switch (request.op) {
    case LINK_READ_REGISTER:
      node.host.mmio_read(register_address,
                          [this, client](uint32_t value) { reply(*client, {value}); });
      return true;
    case LINK_WRITE_REGISTER:
      node.host.mmio_write(register_address, &request.value, 4);
      return true;
    case LINK_WRITE_DOORBELL:
      if (!client->doorbell_page || request.value > sizeof request.data ||
          request.offset + request.value > HCA_PAGE_BYTES) {
        return false;
      }
      node.host.mmio_write(
          doorbells.address + uint64_t{*client->doorbell_page} * HCA_PAGE_BYTES + request.offset,
          request.data, request.value);
      return true;
    case LINK_READ_CONFIG:
    case LINK_WRITE_CONFIG:
      if (bench_.on_axi()) return false;
      access_config(client, request);
      return true;
    case LINK_MAP_PAGE:
      reply(*client, {map_page(*client, request.value, request.unit != 0)});
      return true;
    case LINK_UNMAP_PAGE:
      if (client->mapped_pages.erase(request.value) == 0) return false;
      node.memory.unmap(client->pci->id, request.value);
      reply(*client, {});
      return true;
    case LINK_RESTART:
      reply(*client, {static_cast<uint64_t>(restart(*client, request.value))});
      return true;
    case LINK_SLEEP:
      if (holds_lock && node.board.halted()) {
        held_.push_back(client);
        return true;
      }
      sleepers_.emplace(bench_.cycle() + request.value / bench_.options().cycle_ns + 1, client);
      return request.value <= UINT32_MAX;
    case LINK_WATCH_VECTOR:
      if (!file || request.unit >= client->pci->vectors) return false;
      if (!std::exchange(function.interrupts_enabled, true)) node.enable_interrupts(client->number);
      client->vectors[request.unit] = std::move(file);
      reply(*client, {});
      return true;
    case LINK_RESET:
      reset_function(client);
      reply(*client, {});
      return true;
    case LINK_LOCK_MAILBOX:
      lock_mailbox(client);
      return true;
    case LINK_UNLOCK_MAILBOX:
      if (!holds_lock) return false;
      function.mailbox_queue.pop_front();
      grant_mailbox(function);
      return true;
    case LINK_OPENING:
      client->opening = true;
      return true;
    case LINK_OWN_PAGE:
      if (request.unit >= doorbells.size / HCA_PAGE_BYTES) return false;
      cut_off_stale_owner(*client, request.unit);
      client->opening = false;
      client->doorbell_page = request.unit;
      return true;
    case LINK_OWN_NO_PAGE:
      client->opening = false;
      client->doorbell_page.reset();
      return true;
    case LINK_WAITING:
      client->last_waiting = Clock::now();
      return true;
    default:
      return false;
  }
}

void LinkServer::access_config(const ClientPtr& client, const link_request& request) {
  const auto done = [this, client, request](const RootComplex::Reply& answer) {
    if (answer.status == CompletionStatus::kRetry) {
      access_config(client, request);
    } else {
      reply(*client, {answer.dword()});
    }
  };
  const auto id = static_cast<PciId>(request.unit);
  const auto offset = static_cast<unsigned>(request.offset);
  if (request.op == LINK_READ_CONFIG) {
    client->node->pcie().host.config_read(id, offset, done);
  } else {
    client->node->pcie().host.config_write(id, offset, static_cast<uint32_t>(request.value), 0xf,
                                           done);
  }
}

void LinkServer::reset_function(const ClientPtr& client) {
  const Waiting waiting(bench_, client->node->name(client->number) + " to be reset");
  client->node->reset(client->number);
  cut_off_others(*client);
}

// They lose the function, or a PF's VFs, as if unplugged. A reset has freed what they had in it.
void LinkServer::cut_off_others(const Client& client) {
  for (auto& [place, function] : functions_) {
    if (place.first != client.node->number()) continue;
    if (client.number != 0 && place.second != client.number) continue;
    std::vector<ClientPtr> losers(function.mailbox_queue.begin(), function.mailbox_queue.end());
    losers.insert(losers.end(), clients_.begin(), clients_.end());
    for (const ClientPtr& loser : losers) {
      if (loser->function != &function || loser.get() == &client) continue;
      loser->socket = Descriptor();
      forget(*loser);
    }
    function = {};
  }
}

// Firmware gives a page out twice only if it has crashed in between. The earlier owner's handles
// would then name the new one's objects.
void LinkServer::cut_off_stale_owner(const Client& client, uint32_t page) {
  const std::deque<ClientPtr>& queue = client.function->mailbox_queue;
  std::vector<ClientPtr> others(queue.begin(), queue.end());
  others.insert(others.end(), clients_.begin(), clients_.end());
  for (const ClientPtr& other : others) {
    if (other.get() == &client || other->function != client.function) continue;
    if (other->doorbell_page != page) continue;
    other->socket = Descriptor();
    forget(*other);
  }
}

void LinkServer::forget(Client& client) {
  for (const uint64_t bus : client.mapped_pages) client.node->memory.unmap(client.pci->id, bus);
  client.mapped_pages.clear();
  client.doorbell_page.reset();
}

uint64_t LinkServer::map_page(Client& client, uint64_t address, bool writable) {
  const int memory = client.memory.get();
  const auto read = [=](size_t offset, uint8_t* data, size_t size) {
    return pread(memory, data, size, static_cast<off_t>(address + offset)) ==
           static_cast<ssize_t>(size);
  };
  // The process runs meanwhile, and takes the last byte as the sign that the rest is there. A write
  // to one that has just died is lost, as it would be in pages that a kernel still had pinned.
  const auto write = [=](size_t offset, const uint8_t* data, size_t size) {
    const auto at = static_cast<off_t>(address + offset);
    folder_.publish_time(bench_.now_ns());
    last_write_ = Clock::now();
    return size == 0 ||
           (pwrite(memory, data, size - 1, at) >= 0 &&
            pwrite(memory, &data[size - 1], 1, at + static_cast<off_t>(size - 1)) >= 0);
  };
  const uint64_t bus =
      client.node->memory.map(client.pci->id, read, writable ? write : HostMemory::Writer());
  client.mapped_pages.insert(bus);
  return bus;
}

void LinkServer::reply(const Client& client, link_reply answer) {
  folder_.publish_time(bench_.now_ns());
  if (client.socket) send(client.socket.get(), &answer, sizeof answer, MSG_NOSIGNAL);
}

void LinkServer::interrupt(const Node& node, PciId requester, uint32_t vector) {
  folder_.publish_time(bench_.now_ns());
  for (const ClientPtr& client : clients_) {
    if (client->node != &node || client->pci->id != requester) continue;
    const auto watched = client->vectors.find(vector);
    if (watched != client->vectors.end()) eventfd_write(watched->second.get(), 1);
  }
}

int LinkServer::restart(const Client& client, uint32_t request) {
  if (client.number != 0) return EPERM;
  for (const ClientPtr& other : clients_) {
    const bool in_the_way = other.get() != &client && other->process != kernel_process_;
    if (in_the_way && other->socket && other->node == client.node) return EBUSY;
  }
  bench_.restart(client.node->number(), request);
  cut_off_others(client);
  return 0;
}

void LinkServer::lock_mailbox(const ClientPtr& client) {
  SharedFunction& function = *client->function;
  function.mailbox_queue.push_back(client);
  if (function.mailbox_queue.size() == 1) grant_mailbox(function);
}

// A process that has gone uses its turn for the simulator to clean up after it.
void LinkServer::grant_mailbox(SharedFunction& function) {
  std::deque<ClientPtr>& queue = function.mailbox_queue;
  for (; !queue.empty() && !queue.front()->socket; queue.pop_front()) {
    release_objects(*queue.front());
  }
  if (!queue.empty()) reply(*queue.front(), {});
}

void LinkServer::disconnect(const ClientPtr& client) {
  client->socket = Descriptor();
  if (client->function == nullptr) return;
  std::deque<ClientPtr>& queue = client->function->mailbox_queue;
  if (std::find(queue.begin(), queue.end(), client) == queue.end()) queue.push_back(client);
  if (queue.front() == client) grant_mailbox(*client->function);
}

void LinkServer::release_objects(Client& client) {
  const Waiting waiting(bench_, "the objects of " + client.name() + " to be released");
  Platform platform(bench_, client.node->number(), client.number);
  if (client.doorbell_page) {
    const hca_status status = hca_close_page(platform.calls(), *client.doorbell_page);
    platform.rethrow_failure();
    if (status != HCA_STATUS_OK && status != HCA_STATUS_BAD_PAGE) {
      std::cerr << "hca-sim: cannot release the objects of " << client.name() << ": "
                << hca_status_text(status) << '\n';
    }
  } else if (client.opening) {
    close_stray_page(client, platform);
  }
  forget(client);
}

// A process that died while opening may have been given a page: the one that is open and has no
// owner.
void LinkServer::close_stray_page(const Client& client, const Platform& platform) {
  const auto owned = [&](uint32_t page) {
    const auto owns = [&](const ClientPtr& other) {
      return other->function == client.function && other->doorbell_page == page;
    };
    const std::deque<ClientPtr>& queue = client.function->mailbox_queue;
    return std::any_of(clients_.begin(), clients_.end(), owns) ||
           std::any_of(queue.begin(), queue.end(), owns);
  };
  const uint32_t pages = client.number == 0 ? HCA_PF_DOORBELL_PAGES : HCA_VF_DOORBELL_PAGES;
  for (uint32_t page = 0; page < pages; page++) {
    if (!owned(page) && hca_close_page(platform.calls(), page) != HCA_STATUS_BAD_PAGE) break;
  }
  platform.rethrow_failure();
}

}  // namespace tb
