// The driver core's objects, owned and waited for, on a Bench:
//
//   Bench bench(BenchOptions().stress());
//   Function a(bench, 0), b(bench, 1);
//   Connection link(a, b);
//   Buffer from(a, 10000), to(b, 10000);
//   link.a.write(from.all(), to.all());
//   EXPECT_EQ(link.a.send_cq().wait().status, HCA_CQE_STATUS_OK);
//   EXPECT_EQ(to.bytes(), from.bytes());
//
// A call that the driver refuses throws DriverError; get() gives the C object for a test of
// statuses. Objects must go in the reverse order of their making, as local variables do.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "hca.h"
#include "tb/sim/bench.h"
#include "tb/sim/platform.h"

namespace tb {

class DriverError : public std::runtime_error {
 public:
  DriverError(const std::string& message, hca_status status)
      : std::runtime_error(message), status_(status) {}
  [[nodiscard]] hca_status status() const { return status_; }

 private:
  hca_status status_;
};

const char* status_name(hca_cqe_status status);

// An open function, with a doorbell page and a protection domain. Several may share a function.
class Function {
 public:
  // Told of a failure in a destructor. It prints; a test program makes it fail the test.
  static std::function<void(const std::string& message)> on_teardown_failure;

  // `function` is 0 for the PF and v + 1 for VF v.
  Function(Bench& bench, unsigned node, unsigned function = 0);
  ~Function();
  Function(const Function&) = delete;
  Function& operator=(const Function&) = delete;

  [[nodiscard]] Bench& bench() const { return bench_; }
  [[nodiscard]] Node& node() const { return node_; }
  [[nodiscard]] unsigned number() const { return number_; }
  [[nodiscard]] std::string name() const { return node_.name(number_); }
  [[nodiscard]] const PciFunction& pci() const { return node_.function(number_); }
  [[nodiscard]] const hca_platform& platform() const { return *platform_.calls(); }
  [[nodiscard]] hca_device* get() const { return device_; }
  [[nodiscard]] hca_pd* pd() const { return pd_; }
  [[nodiscard]] const hca_device_info& info() const { return *hca_query_device(device_); }

  hca_port_info port();  // On InfiniBand.
  // The route with what this function's link needs. On InfiniBand, a function's default IPv4
  // address stands for its GUID and the LID that the bench gives, and a group's for an MGID.
  [[nodiscard]] hca_address_args on_link(const hca_route& route) const;

  // The whole adapter's, by the lower-case names of rtl/regs/*_counters.rdl: "rx_bad_icrc".
  std::map<std::string, uint64_t> counters();
  uint64_t counter(const std::string& name);

  // Makes a call on the driver, and throws unless it succeeds. `action` completes "cannot".
  void call(const std::string& action, const std::function<hca_status()>& driver_call);
  // The same for a destructor.
  void release(const std::string& action, const std::function<hca_status()>& driver_call) noexcept;
  // After a reset of the function: its objects' destructors ask nothing more of the adapter.
  void abandon() { abandoned_ = true; }

 private:
  Bench& bench_;
  Node& node_;
  unsigned number_;
  Platform platform_;
  hca_device* device_ = nullptr;
  hca_pd* pd_ = nullptr;
  bool abandoned_ = false;
};

constexpr uint32_t kFullAccess =
    HCA_ACCESS_LOCAL_WRITE_MASK | HCA_ACCESS_REMOTE_WRITE_MASK | HCA_ACCESS_REMOTE_READ_MASK;
constexpr uint32_t kAtomicAccess = kFullAccess | HCA_ACCESS_REMOTE_ATOMIC_MASK;
constexpr uint32_t kQkey = 0x0badcafe;

// A registered region of random bytes that starts `offset` bytes into a page. Only its own pages
// are mapped, and the rest of them holds guard bytes. Its I/O address depends on the seed alone.
class Buffer {
 public:
  static constexpr uint8_t kGuardByte = 0xa5;

  Buffer(Function& owner, size_t size, size_t offset = 0, uint32_t access = kFullAccess,
         hca_pd* pd = nullptr);
  ~Buffer();
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;

  [[nodiscard]] uint8_t* data() const { return pages_.get() + offset_; }
  [[nodiscard]] size_t size() const { return size_; }
  [[nodiscard]] uint64_t address() const { return address_; }
  [[nodiscard]] uint32_t key() const { return key_; }

  // Local or remote parts of a request; bounds are for the adapter to check.
  [[nodiscard]] hca_sge all() const { return part(0, size_); }
  [[nodiscard]] hca_sge part(size_t offset, size_t size) const;

  [[nodiscard]] std::vector<uint8_t> bytes() const { return bytes(0, size_); }
  [[nodiscard]] std::vector<uint8_t> bytes(size_t offset, size_t size) const;
  [[nodiscard]] bool guards_intact() const;
  void randomize();
  void deregister();  // The memory and the dead key stay.

 private:
  [[nodiscard]] size_t allocated() const;

  Function& owner_;
  size_t size_;
  size_t offset_;
  std::unique_ptr<uint8_t, void (*)(void*)> pages_;
  uint64_t address_;
  hca_mr* region_ = nullptr;
  uint32_t key_ = 0;
};

// An event queue that interrupts: see Node::interrupts(). Making one enables MSI-X.
class Eq {
 public:
  explicit Eq(Function& owner, uint32_t vector = 0, uint32_t entries = 128);
  ~Eq();
  Eq(const Eq&) = delete;
  Eq& operator=(const Eq&) = delete;

  [[nodiscard]] hca_eq* get() const { return eq_; }

 private:
  Function& owner_;
  hca_eq* eq_ = nullptr;
};

// The asynchronous events of the function's QPs and CQs that are made after it.
class Events {
 public:
  explicit Events(Function& owner);

  std::vector<hca_event> take();  // Lets the bench become quiet first.

 private:
  Function& owner_;
  Eq eq_;
};

class Cq {
 public:
  explicit Cq(Function& owner, uint32_t entries = 512, const Eq* eq = nullptr);
  ~Cq();
  Cq(const Cq&) = delete;
  Cq& operator=(const Cq&) = delete;

  [[nodiscard]] hca_cq* get() const { return cq_; }
  std::optional<hca_completion> poll();  // Lets no time pass.
  hca_completion wait();
  std::vector<hca_completion> wait(size_t count);
  void wait_ok(size_t count = 1);  // Throws at the first that failed.

 private:
  Function& owner_;
  hca_cq* cq_ = nullptr;
};

class Srq {
 public:
  explicit Srq(Function& owner, const hca_srq_caps& caps = {/*depth=*/16, /*sges=*/4},
               hca_pd* pd = nullptr);
  ~Srq();
  Srq(const Srq&) = delete;
  Srq& operator=(const Srq&) = delete;

  [[nodiscard]] hca_srq* get() const { return srq_; }
  [[nodiscard]] uint32_t depth() const { return hca_srq_capacity(srq_)->depth; }
  uint64_t receive(const std::vector<hca_sge>& local);  // As that of a Qp.

 private:
  Function& owner_;
  hca_srq* srq_ = nullptr;
  uint64_t receives_ = 0;
};

class AddressHandle {
 public:
  AddressHandle(Function& owner, const hca_address_args& args, hca_pd* pd = nullptr);
  AddressHandle(Function& owner, const hca_route& route, hca_pd* pd = nullptr)
      : AddressHandle(owner, owner.on_link(route), pd) {}
  ~AddressHandle();
  AddressHandle(const AddressHandle&) = delete;
  AddressHandle& operator=(const AddressHandle&) = delete;

  [[nodiscard]] hca_address* get() const { return address_; }

 private:
  Function& owner_;
  hca_address* address_ = nullptr;
};

// A key for fast registration. Its memory is the caller's.
class FastKey {
 public:
  explicit FastKey(Function& owner, uint32_t max_pages = 4);
  ~FastKey();
  FastKey(const FastKey&) = delete;
  FastKey& operator=(const FastKey&) = delete;

  [[nodiscard]] hca_mr* get() const { return region_; }
  // Gives the whole region, under a new key, as it will be once Qp::enable() has completed.
  hca_sge map(const std::vector<hca_piece>& pieces, uint64_t address);

 private:
  Function& owner_;
  hca_mr* region_ = nullptr;
};

// One end's settings. The codes are those of `qp_attributes` in rtl/regs/commands.rdl.
struct QpOptions {
  hca_service service = HCA_SERVICE_RC;
  hca_qp_caps caps = {/*send_depth=*/64, /*recv_depth=*/64, /*send_sges=*/2, /*recv_sges=*/4,
                      /*inline_bytes=*/32};
  bool signal_all = false;
  Cq* send_cq = nullptr;  // By default the QP makes one of its own for each.
  Cq* recv_cq = nullptr;
  hca_pd* pd = nullptr;  // By default the function's.
  Srq* srq = nullptr;
  bool general_services = false;  // The function's QP1.
  uint32_t qkey = kQkey;          // Of a UD QP, and of the datagrams that it sends to its peer.
  uint32_t filter = 0;            // Of a raw QP, which has no peer.

  unsigned mtu = 4096;               // In bytes.
  std::optional<uint32_t> send_psn;  // Random by default.
  uint32_t access = HCA_ACCESS_REMOTE_WRITE_MASK | HCA_ACCESS_REMOTE_READ_MASK;
  unsigned read_depth = HCA_MAX_READ_DEPTH;
  unsigned responder_depth = HCA_MAX_READ_DEPTH;
  unsigned ack_timeout = 8;  // 1 ms.
  unsigned retry_count = 7;
  unsigned rnr_retry = 7;
  unsigned rnr_timer = 1;  // 10 us.
  unsigned sl = 0;         // These two are for InfiniBand.
  unsigned pkey_index = 0;
};

// What the other end of a connection must know.
struct QpAddress {
  uint32_t ip;
  uint32_t qpn;
  uint32_t psn;
  std::optional<hca_route> route = std::nullopt;  // In place of `ip`.
};

class Qp {
 public:
  explicit Qp(Function& owner, const QpOptions& options = {});
  ~Qp();
  Qp(const Qp&) = delete;
  Qp& operator=(const Qp&) = delete;

  [[nodiscard]] hca_qp* get() const { return qp_; }
  [[nodiscard]] Cq& send_cq() const { return *options_.send_cq; }
  [[nodiscard]] Cq& recv_cq() const { return *options_.recv_cq; }
  [[nodiscard]] const QpOptions& options() const { return options_; }
  [[nodiscard]] QpAddress address() const;

  // From RESET to `state`, RTR or RTS. The peer of a UD QP is where it sends unless told otherwise.
  void connect(const QpAddress& peer, hca_qp_state state = HCA_QP_STATE_RTS);
  void move_to(hca_qp_state state);  // RESET or ERROR.
  hca_qp_attributes query();

  // Each posts one request and returns its id, counted from 1 in each queue. No time passes.
  uint64_t send(const hca_sge& local, uint32_t flags = HCA_SEND_SIGNALLED);
  uint64_t write(const hca_sge& local, const hca_sge& remote, uint32_t flags = HCA_SEND_SIGNALLED);
  uint64_t read(const hca_sge& local, const hca_sge& remote, uint32_t flags = HCA_SEND_SIGNALLED);
  // With HCA_SEND_INLINE the addresses in `local` are pointers: see inline_data().
  uint64_t post(hca_wqe_op op, const std::vector<hca_sge>& local, const hca_sge& remote = {},
                uint32_t flags = HCA_SEND_SIGNALLED, uint32_t immediate = 0);
  uint64_t post(hca_send_request request, const std::vector<hca_sge>& local = {});
  uint64_t fetch_add(const hca_sge& local, const hca_sge& remote, uint64_t add,
                     uint32_t flags = HCA_SEND_SIGNALLED);
  uint64_t compare_swap(const hca_sge& local, const hca_sge& remote, uint64_t compare,
                        uint64_t swap, uint32_t flags = HCA_SEND_SIGNALLED);
  uint64_t enable(const FastKey& key, uint32_t access = kFullAccess,
                  uint32_t flags = HCA_SEND_SIGNALLED);
  uint64_t invalidate(uint32_t key, uint32_t flags = HCA_SEND_SIGNALLED);
  // To its shared queue, if it has one.
  uint64_t receive(const hca_sge& local) { return receive(std::vector<hca_sge>{local}); }
  uint64_t receive(const std::vector<hca_sge>& local);

 private:
  void modify(hca_qp_state state, uint32_t change, hca_qp_attributes attributes);

  Function& owner_;
  QpOptions options_;
  std::optional<Cq> own_send_cq_, own_recv_cq_;
  std::optional<AddressHandle> peer_address_;
  uint32_t peer_qpn_ = 0;
  hca_qp* qp_ = nullptr;
  uint64_t sends_ = 0, receives_ = 0;
};

// All else is zero.
hca_send_request make_request(hca_wqe_op op, const hca_sge& remote = {},
                              uint32_t flags = HCA_SEND_SIGNALLED);

inline hca_sge inline_data(const void* data, size_t size) {
  return {reinterpret_cast<uintptr_t>(data), static_cast<uint32_t>(size), 0};
}

// Two QPs, connected to each other.
struct Connection {
  Connection(Function& first, Function& second, const QpOptions& options = {})
      : Connection(first, second, options, options) {}
  Connection(Function& first, Function& second, const QpOptions& first_options,
             const QpOptions& second_options);

  void reconnect();  // Through RESET, from any state.

  Qp a, b;
};

}  // namespace tb
