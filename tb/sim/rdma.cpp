#include "tb/sim/rdma.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <iostream>

#include "tb/models/ib_packet.h"
#include "tb/sim/subnet_manager.h"

namespace tb {
namespace {

constexpr uint32_t kPsnMask = 0xffffff;
constexpr unsigned kSmallestMtu = 256;
constexpr unsigned kMtuCodes = 5;

unsigned mtu_code(unsigned bytes) {
  for (unsigned code = 0; code < kMtuCodes; code++) {
    if (kSmallestMtu << code == bytes) return code;
  }
  throw std::invalid_argument("no MTU is " + std::to_string(bytes) + " bytes");
}

void require_ok(const Function& function, const std::string& action, hca_status status,
                const char* detail = nullptr) {
  if (status == HCA_STATUS_OK) return;
  throw DriverError(function.name() + " cannot " + action + ": " +
                        (detail != nullptr ? detail : hca_status_text(status)),
                    status);
}

}  // namespace

const char* status_name(hca_cqe_status status) {
#define NAME_IF_MATCHING(value, name, description) \
  if (status == (value)) return name;
  HCA_CQE_STATUS_LIST(NAME_IF_MATCHING)
#undef NAME_IF_MATCHING
  return "unknown";
}

std::function<void(const std::string&)> Function::on_teardown_failure =
    [](const std::string& message) { std::cerr << message << '\n'; };

Function::Function(Bench& bench, unsigned node, unsigned function)
    : bench_(bench), node_(bench.node(node)), number_(function), platform_(bench, node, function) {
  const Waiting waiting(bench_, name() + " to open");
  hca_error error{};
  const hca_status status = hca_open(platform_.calls(), &device_, &error);
  platform_.rethrow_failure();
  require_ok(*this, "open", status, error.text);
  call("create a protection domain", [&] { return hca_create_pd(device_, &pd_); });
}

Function::~Function() {
  if (abandoned_ || std::uncaught_exceptions() > 0) platform_.unplug();
  const Waiting waiting(bench_, name() + " to close");
  const hca_status status = hca_close(device_);
  release("close", [&] { return status; });
}

void Function::call(const std::string& action, const std::function<hca_status()>& driver_call) {
  const Waiting waiting(bench_, name() + " to " + action);
  const hca_status status = driver_call();
  platform_.rethrow_failure();
  require_ok(*this, action, status);
}

void Function::release(const std::string& action,
                       const std::function<hca_status()>& driver_call) noexcept {
  if (abandoned_ || std::uncaught_exceptions() > 0) return;
  try {
    call(action, driver_call);
  } catch (const std::exception& error) {
    abandon();
    on_teardown_failure(error.what());
  }
}

hca_port_info Function::port() {
  hca_port_info port{};
  call("query the port", [&] { return hca_query_port(device_, 0, &port); });
  return port;
}

hca_address_args Function::on_link(const hca_route& route) const {
  constexpr uint32_t kFirstAddress = 0xc6120001, kAddressesPerNode = 4096;
  hca_address_args args{};
  args.route = route;
  if (info().infiniband == 0) return args;

  const uint32_t ip = read_big_endian(&route.destination[12], 4);
  const uint32_t node = (ip - kFirstAddress) / kAddressesPerNode;
  const uint32_t function = (ip - kFirstAddress) % kAddressesPerNode;
  const bool group = ip >> 28 == 0xe;
  const roce::Ipv6 gid =
      group ? roce::make_ipv6(0xff12'4001'ffffULL << 16, ip & 0xfffffff)
            : roce::make_ipv6(0xfe80ULL << 48, 0xfffeULL << 24 | (node + 1) << 16 | function);
  std::copy(gid.begin(), gid.end(), args.route.destination);
  args.route.source_gid = 0;
  args.route.lacks_grh = !group && number_ == 0 && function == 0;
  args.dlid = group ? ib::kFirstGroupLid : ib::lid_of_node(node);
  return args;
}

std::map<std::string, uint64_t> Function::counters() {
  hca_counters counts{};
  call("read its counters", [&] { return hca_query_counters(device_, &counts); });
#define CORE(index, name, description) {name, counts.core[index]},
#define NET(index, name, description) {name, counts.net[index]},
#define HOST(index, name, description) {name, counts.host[index]},
  return {HCA_CORE_COUNTER_LIST(CORE) HCA_NET_COUNTER_LIST(NET) HCA_HOST_COUNTER_LIST(HOST)};
#undef CORE
#undef NET
#undef HOST
}

uint64_t Function::counter(const std::string& name) {
  const std::map<std::string, uint64_t> all = counters();
  const auto found = all.find(name);
  if (found == all.end()) throw std::invalid_argument("no counter is named '" + name + "'");
  return found->second;
}

Buffer::Buffer(Function& owner, size_t size, size_t offset, uint32_t access, hca_pd* pd)
    : owner_(owner),
      size_(size),
      offset_(offset % HCA_PAGE_BYTES),
      pages_(static_cast<uint8_t*>(std::aligned_alloc(HCA_PAGE_BYTES, allocated())), std::free),
      address_((owner.bench().random()() >> 29) * HCA_PAGE_BYTES + offset_) {
  if (!pages_) throw std::bad_alloc();
  // Where the two addresses happen to agree, the driver tries huge pages first. That uses up bus
  // addresses, and the run would not repeat.
  if ((reinterpret_cast<uintptr_t>(data()) - address_) % HCA_HUGE_PAGE_BYTES == 0) {
    offset_ += HCA_PAGE_BYTES;
  }
  std::memset(pages_.get(), kGuardByte, allocated());
  randomize();
  owner.call("register memory", [&] {
    return hca_create_mr(pd != nullptr ? pd : owner.pd(), data(), size, address_, access, &region_);
  });
  key_ = hca_mr_key(region_);
}

Buffer::~Buffer() {
  if (region_ != nullptr)
    owner_.release("deregister memory", [&] { return hca_destroy_mr(region_); });
}

void Buffer::deregister() {
  owner_.call("deregister memory", [&] { return hca_destroy_mr(region_); });
  region_ = nullptr;
}

size_t Buffer::allocated() const {
  return ((offset_ % HCA_PAGE_BYTES + size_) / HCA_PAGE_BYTES + 2) * HCA_PAGE_BYTES;
}

hca_sge Buffer::part(size_t offset, size_t size) const {
  return {address_ + offset, static_cast<uint32_t>(size), key_};
}

std::vector<uint8_t> Buffer::bytes(size_t offset, size_t size) const {
  if (offset > size_ || size > size_ - offset) throw std::out_of_range("beyond the buffer's end");
  return {data() + offset, data() + offset + size};
}

bool Buffer::guards_intact() const {
  const auto is_guard = [](uint8_t byte) { return byte == kGuardByte; };
  return std::all_of(pages_.get(), data(), is_guard) &&
         std::all_of(data() + size_, pages_.get() + allocated(), is_guard);
}

void Buffer::randomize() {
  std::generate_n(data(), size_, [&] { return static_cast<uint8_t>(owner_.bench().random()()); });
}

Eq::Eq(Function& owner, uint32_t vector, uint32_t entries) : owner_(owner) {
  owner.node().enable_interrupts(owner.number());
  owner.call("create an event queue",
             [&] { return hca_create_eq(owner.get(), entries, vector, &eq_); });
}

Eq::~Eq() {
  owner_.release("destroy an event queue", [&] { return hca_destroy_eq(eq_); });
}

Events::Events(Function& owner) : owner_(owner), eq_(owner) {
  owner.call("ask for events", [&] { return hca_report_events(eq_.get()); });
}

std::vector<hca_event> Events::take() {
  owner_.bench().run_until_quiet();
  std::vector<hca_event> events;
  for (hca_event event{}; hca_poll_event(owner_.get(), &event);) events.push_back(event);
  return events;
}

Cq::Cq(Function& owner, uint32_t entries, const Eq* eq) : owner_(owner) {
  owner.call("create a CQ", [&] {
    return hca_create_cq(owner.get(), entries, eq != nullptr ? eq->get() : nullptr, this, &cq_);
  });
}

Cq::~Cq() {
  owner_.release("destroy a CQ", [&] { return hca_destroy_cq(cq_); });
}

std::optional<hca_completion> Cq::poll() {
  hca_completion completion{};
  if (hca_poll_cq(cq_, &completion, 1) == 0) return std::nullopt;
  return completion;
}

hca_completion Cq::wait() { return wait(1).front(); }

std::vector<hca_completion> Cq::wait(size_t count) {
  std::vector<hca_completion> completions(count);
  for (size_t i = 0; i < count; i++) {
    owner_.bench().run_until("completion " + std::to_string(i + 1) + " of " +
                                 std::to_string(count) + " on a CQ of " + owner_.name(),
                             [&] { return hca_poll_cq(cq_, &completions[i], 1) == 1; });
  }
  return completions;
}

void Cq::wait_ok(size_t count) {
  while (count-- > 0) {
    const hca_completion completion = wait();
    if (completion.status != HCA_CQE_STATUS_OK) {
      throw std::runtime_error("request " + std::to_string(completion.id) + " of " + owner_.name() +
                               " failed with status " + status_name(completion.status));
    }
  }
}

Srq::Srq(Function& owner, const hca_srq_caps& caps, hca_pd* pd) : owner_(owner) {
  owner.call("create a shared queue",
             [&] { return hca_create_srq(pd != nullptr ? pd : owner.pd(), &caps, this, &srq_); });
}

Srq::~Srq() {
  owner_.release("destroy a shared queue", [&] { return hca_destroy_srq(srq_); });
}

uint64_t Srq::receive(const std::vector<hca_sge>& local) {
  const hca_recv_request request = {receives_ + 1, local.data(),
                                    static_cast<uint32_t>(local.size())};
  require_ok(owner_, "post a shared receive", hca_post_srq_recv(srq_, &request, 1, nullptr));
  return ++receives_;
}

AddressHandle::AddressHandle(Function& owner, const hca_address_args& args, hca_pd* pd)
    : owner_(owner) {
  owner.call("create an address handle", [&] {
    return hca_create_address_with(pd != nullptr ? pd : owner.pd(), &args, &address_);
  });
}

AddressHandle::~AddressHandle() {
  owner_.release("destroy an address handle", [&] { return hca_destroy_address(address_); });
}

FastKey::FastKey(Function& owner, uint32_t max_pages) : owner_(owner) {
  owner.call("create a fast key",
             [&] { return hca_create_fast_mr(owner.pd(), max_pages, &region_); });
}

FastKey::~FastKey() {
  owner_.release("destroy a fast key", [&] { return hca_destroy_mr(region_); });
}

hca_sge FastKey::map(const std::vector<hca_piece>& pieces, uint64_t address) {
  const auto tag = static_cast<uint8_t>(hca_mr_key(region_) + 1);
  owner_.call("map a fast key", [&] {
    return hca_map_fast_mr(region_, pieces.data(), pieces.size(), address, true, tag);
  });
  hca_sge all = {address, 0, hca_mr_key(region_)};
  for (const hca_piece& piece : pieces) all.length += piece.length;
  return all;
}

hca_send_request make_request(hca_wqe_op op, const hca_sge& remote, uint32_t flags) {
  hca_send_request request{};
  request.op = op;
  request.flags = flags;
  request.remote_address = remote.address;
  request.remote_key = remote.key;
  return request;
}

Qp::Qp(Function& owner, const QpOptions& options) : owner_(owner), options_(options) {
  if (options_.send_cq == nullptr) {
    options_.send_cq = &own_send_cq_.emplace(owner, options.caps.send_depth + 1);
  }
  if (options_.recv_cq == nullptr) {
    options_.recv_cq = &own_recv_cq_.emplace(owner, options.caps.recv_depth + 1);
  }
  if (!options_.send_psn) options_.send_psn = owner.bench().random()() & kPsnMask;
  hca_qp_config config{};
  config.send_cq = send_cq().get();
  config.recv_cq = recv_cq().get();
  config.caps = options.caps;
  config.signal_all = options.signal_all;
  config.user = this;
  config.service = options.service;
  config.general_services = options.general_services;
  if (options.srq != nullptr) config.srq = options.srq->get();
  owner.call("create a QP", [&] {
    return hca_create_qp(options.pd != nullptr ? options.pd : owner.pd(), &config, &qp_);
  });
}

Qp::~Qp() {
  owner_.release("destroy a QP", [&] { return hca_destroy_qp(qp_); });
}

QpAddress Qp::address() const {
  return {owner_.info().ip, hca_qp_number(qp_), options_.send_psn.value()};
}

void Qp::connect(const QpAddress& peer, hca_qp_state state) {
  hca_qp_attributes attributes{};
  if (options_.service == HCA_SERVICE_RAW) {
    attributes.filter = options_.filter;
    modify(HCA_QP_STATE_INIT, HCA_QP_CHANGE_FILTER_MASK, attributes);
    modify(HCA_QP_STATE_RTR, 0, attributes);
    if (state != HCA_QP_STATE_RTR) modify(HCA_QP_STATE_RTS, 0, attributes);
    return;
  }
  attributes.access = options_.access;
  hca_address_args address = owner_.on_link(peer.route.value_or(hca_ipv4_route(peer.ip)));
  address.route.sl = options_.sl;
  attributes.route = address.route;
  attributes.dlid = address.dlid;
  attributes.pkey_index = options_.pkey_index;
  attributes.remote_qpn = peer.qpn;
  attributes.recv_psn = peer.psn;
  attributes.send_psn = options_.send_psn.value();
  attributes.mtu = mtu_code(options_.mtu);
  attributes.responder_depth = options_.responder_depth;
  attributes.read_depth = options_.read_depth;
  attributes.rnr_timer = options_.rnr_timer;
  attributes.ack_timeout = options_.ack_timeout;
  attributes.retry_count = options_.retry_count;
  attributes.rnr_retry = options_.rnr_retry;
  attributes.qkey = options_.qkey;

  const auto needed = [&](uint32_t connected, uint32_t reliable, uint32_t datagram) {
    if (options_.service == HCA_SERVICE_UD) return datagram;
    return connected | (options_.service == HCA_SERVICE_RC ? reliable : 0);
  };
  modify(
      HCA_QP_STATE_INIT,
      HCA_QP_CHANGE_PKEY_INDEX_MASK | needed(HCA_QP_CHANGE_ACCESS_MASK, 0, HCA_QP_CHANGE_QKEY_MASK),
      attributes);
  modify(HCA_QP_STATE_RTR,
         needed(HCA_QP_CHANGE_PATH_MASK | HCA_QP_CHANGE_MTU_MASK | HCA_QP_CHANGE_REMOTE_QPN_MASK |
                    HCA_QP_CHANGE_RECV_PSN_MASK,
                HCA_QP_CHANGE_RESPONDER_DEPTH_MASK | HCA_QP_CHANGE_RNR_TIMER_MASK, 0),
         attributes);
  if (state == HCA_QP_STATE_RTR) return;
  modify(HCA_QP_STATE_RTS,
         HCA_QP_CHANGE_SEND_PSN_MASK |
             needed(0,
                    HCA_QP_CHANGE_READ_DEPTH_MASK | HCA_QP_CHANGE_ACK_TIMEOUT_MASK |
                        HCA_QP_CHANGE_RETRY_COUNT_MASK | HCA_QP_CHANGE_RNR_RETRY_MASK,
                    0),
         attributes);
  if (options_.service == HCA_SERVICE_UD) {
    peer_address_.emplace(owner_, address, options_.pd);
    peer_qpn_ = peer.qpn;
  }
}

void Qp::move_to(hca_qp_state state) { modify(state, 0, {}); }

void Qp::modify(hca_qp_state state, uint32_t change, hca_qp_attributes attributes) {
#define NAME(value, name, description) name,
  static const std::vector<std::string> kStateNames = {HCA_QP_STATE_LIST(NAME)};
#undef NAME
  attributes.state = state;
  attributes.change = HCA_QP_CHANGE_STATE_MASK | change;
  owner_.call("move a QP to state " + kStateNames.at(state),
              [&] { return hca_modify_qp(qp_, &attributes); });
}

hca_qp_attributes Qp::query() {
  hca_qp_attributes attributes{};
  owner_.call("query a QP", [&] { return hca_query_qp(qp_, &attributes); });
  return attributes;
}

uint64_t Qp::send(const hca_sge& local, uint32_t flags) {
  return post(HCA_WQE_OP_SEND, {local}, {}, flags);
}

uint64_t Qp::write(const hca_sge& local, const hca_sge& remote, uint32_t flags) {
  return post(HCA_WQE_OP_WRITE, {local}, remote, flags);
}

uint64_t Qp::read(const hca_sge& local, const hca_sge& remote, uint32_t flags) {
  return post(HCA_WQE_OP_READ, {local}, remote, flags);
}

uint64_t Qp::post(hca_wqe_op op, const std::vector<hca_sge>& local, const hca_sge& remote,
                  uint32_t flags, uint32_t immediate) {
  hca_send_request request = make_request(op, remote, flags);
  request.immediate = immediate;
  return post(request, local);
}

uint64_t Qp::post(hca_send_request request, const std::vector<hca_sge>& local) {
  request.id = sends_ + 1;
  request.sges = local.data();
  request.num_sges = static_cast<uint32_t>(local.size());
  if (peer_address_) {
    if (request.address == nullptr) request.address = peer_address_->get();
    if (request.remote_qpn == 0) request.remote_qpn = peer_qpn_;
    if (request.qkey == 0) request.qkey = options_.qkey;
  }
  require_ok(owner_, "post a request", hca_post_send(qp_, &request, 1, nullptr));
  return ++sends_;
}

uint64_t Qp::fetch_add(const hca_sge& local, const hca_sge& remote, uint64_t add, uint32_t flags) {
  hca_send_request request = make_request(HCA_WQE_OP_FETCH_ADD, remote, flags);
  request.swap_or_add = add;
  return post(request, {local});
}

uint64_t Qp::compare_swap(const hca_sge& local, const hca_sge& remote, uint64_t compare,
                          uint64_t swap, uint32_t flags) {
  hca_send_request request = make_request(HCA_WQE_OP_COMPARE_SWAP, remote, flags);
  request.compare = compare;
  request.swap_or_add = swap;
  return post(request, {local});
}

uint64_t Qp::enable(const FastKey& key, uint32_t access, uint32_t flags) {
  hca_send_request request = make_request(HCA_WQE_OP_REGISTER, {}, flags);
  request.mr = key.get();
  request.access = access;
  return post(request);
}

uint64_t Qp::invalidate(uint32_t key, uint32_t flags) {
  return post(make_request(HCA_WQE_OP_INVALIDATE, {0, 0, key}, flags));
}

uint64_t Qp::receive(const std::vector<hca_sge>& local) {
  if (options_.srq != nullptr) return options_.srq->receive(local);
  const hca_recv_request request = {receives_ + 1, local.data(),
                                    static_cast<uint32_t>(local.size())};
  require_ok(owner_, "post a receive", hca_post_recv(qp_, &request, 1, nullptr));
  return ++receives_;
}

Connection::Connection(Function& first, Function& second, const QpOptions& first_options,
                       const QpOptions& second_options)
    : a(first, first_options), b(second, second_options) {
  a.connect(b.address());
  b.connect(a.address());
}

void Connection::reconnect() {
  a.move_to(HCA_QP_STATE_RESET);
  b.move_to(HCA_QP_STATE_RESET);
  a.connect(b.address());
  b.connect(a.address());
}

}  // namespace tb
