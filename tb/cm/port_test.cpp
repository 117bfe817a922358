// The connection manager as a small host uses it: with the driver core alone, and one CQ.
#include <gtest/gtest.h>

#include <array>
#include <cstring>

#include "sw/cm/cm_port.h"
#include "tb/sim/rdma.h"

namespace tb {
namespace {

constexpr uint16_t kPort = 7174;

// Accepts one connection, or makes one, and tells the peer where it may write.
class Host {
 public:
  Host(Bench& bench, unsigned node) : function(bench, node), memory(function, 3000) {
    hca_device* device = function.get();
    manager_.host = {this,
                     send,
                     admit,
                     handle,
                     [](void* self) { return of(self).function.bench().now_ns(); },
                     [](void* self) -> uint32_t { return of(self).function.bench().random()(); }};
    manager_.response_timeout = 10;
    manager_.retries = CM_USUAL_RETRIES;

    hca_mr* region = nullptr;
    check(hca_create_mr(function.pd(), buffers_.data(), sizeof buffers_,
                        reinterpret_cast<uintptr_t>(buffers_.data()), HCA_ACCESS_LOCAL_WRITE_MASK,
                        &region));
    check(hca_create_cq(device, 64, nullptr, nullptr, &cq_));
    port_ = {&manager_, device, function.pd(), cq_, cq_, buffers_.data(), hca_mr_key(region),
             kBuffers,  4,      nullptr,       {}};
    check(cm_port_open(&port_));

    hca_qp_config config{};
    config.send_cq = config.recv_cq = cq_;
    config.caps = {1, 1, 1, 1, 0};
    config.signal_all = true;
    check(hca_create_qp(function.pd(), &config, &qp_));
    hca_qp_attributes attributes{};
    attributes.change = HCA_QP_CHANGE_STATE_MASK | HCA_QP_CHANGE_ACCESS_MASK;
    attributes.state = HCA_QP_STATE_INIT;
    attributes.access = HCA_ACCESS_REMOTE_WRITE_MASK;
    check(hca_modify_qp(qp_, &attributes));
    check(hca_query_gid(device, HCA_GID_IPV4, ip.bytes));
  }

  void connect(const Host& peer) {
    const cm_route route = {{ip, 40000}, {peer.ip, kPort}, CM_SPACE_TCP, CM_SERVICE_RC, 0};
    const cm_path path = {0, 2, 0, 64, 8, 7, {}};
    const cm_offer own = offer();
    ASSERT_TRUE(cm_connect(&manager_, &connection, &route, &path, &own, nullptr, 0));
  }

  void poll() {
    hca_completion completion{};
    while (hca_poll_cq(cq_, &completion, 1) != 0) {
      if (completion.qp == port_.qp) {
        cm_port_complete(&port_, &completion);
      } else {
        EXPECT_EQ(completion.status, HCA_CQE_STATUS_OK);
        cm_close(&manager_, &connection);
      }
    }
    cm_run_timers(&manager_);
  }

  Function function;
  Buffer memory;
  cm_ip ip{};
  cm_connection connection{};
  std::vector<cm_event_kind> events;

 private:
  static constexpr uint32_t kBuffers = 2;

  static Host& of(void* context) { return *static_cast<Host*>(context); }
  static void check(hca_status status) {
    if (status != HCA_STATUS_OK) throw DriverError(hca_status_text(status), status);
  }
  [[nodiscard]] cm_offer offer() const { return {hca_qp_number(qp_), 0, 1, 1, 7, false, false}; }

  static void send(void* self, const cm_ip* from, const cm_ip* to, const uint8_t* mad) {
    EXPECT_EQ(cm_port_send(&of(self).port_, from, to, mad), HCA_STATUS_OK);
  }

  static cm_admission admit(void* self, const cm_route* /*route*/, cm_connection** storage) {
    *storage = &of(self).connection;
    return (*storage)->state == CM_STATE_FREE ? CM_ADMIT : CM_BUSY;
  }

  static void handle(void* context, cm_connection* connection, const cm_event* event) {
    Host& self = of(context);
    const cm_offer own = self.offer();
    const hca_sge window = self.memory.all();
    self.events.push_back(event->kind);
    if (event->kind == CM_EVENT_REQUEST || event->kind == CM_EVENT_REPLY) {
      EXPECT_EQ(cm_start_qp(self.function.get(), self.qp_, connection, &own), HCA_STATUS_OK);
    }
    if (event->kind == CM_EVENT_REQUEST) {
      cm_accept(&self.manager_, connection, &own, &window, sizeof window);
    }
    if (event->kind == CM_EVENT_REPLY) {
      cm_establish(&self.manager_, connection);
      self.write_to(event->data);
    }
    if (event->kind == CM_EVENT_DISCONNECTED) cm_close(&self.manager_, connection);
  }

  void write_to(const uint8_t* description) {
    const hca_sge local = memory.all();
    hca_sge remote{};
    std::memcpy(&remote, description, sizeof remote);
    hca_send_request request{};
    request.op = HCA_WQE_OP_WRITE;
    request.sges = &local;
    request.num_sges = 1;
    request.remote_address = remote.address;
    request.remote_key = remote.key;
    EXPECT_EQ(hca_post_send(qp_, &request, 1, nullptr), HCA_STATUS_OK);
  }

  cm manager_{};
  cm_port port_{};
  std::array<cm_buffer, kBuffers> buffers_{};
  hca_cq* cq_ = nullptr;
  hca_qp* qp_ = nullptr;
};

TEST(CmPort, ConnectsWritesAndDisconnectsThoughTheFirstRequestIsLost) {
  BenchOptions options;
  Bench bench(options);
  Host client(bench, 0);
  Host server(bench, 1);
  bench.fabric().faults().add("drop,qpn=1,nth=1");

  client.connect(server);
  while (client.connection.state != CM_STATE_FREE || server.connection.state != CM_STATE_FREE) {
    ASSERT_LT(bench.now_ns(), 10 * kSecond);
    bench.run_for(100 * kMicrosecond);
    client.poll();
    server.poll();
  }

  EXPECT_EQ(server.memory.bytes(), client.memory.bytes());
  EXPECT_EQ(client.events, (std::vector{CM_EVENT_REPLY, CM_EVENT_DISCONNECTED, CM_EVENT_FINISHED}));
  EXPECT_EQ(server.events, (std::vector{CM_EVENT_REQUEST, CM_EVENT_ESTABLISHED,
                                        CM_EVENT_DISCONNECTED, CM_EVENT_FINISHED}));
}

}  // namespace
}  // namespace tb
