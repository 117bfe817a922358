// The rdma_cm calls, as a program linked with Debian's librdmacm meets them. Run outside hca-sim,
// this program starts itself again inside.
#include <arpa/inet.h>
#include <fcntl.h>
#include <gtest/gtest.h>
#include <netdb.h>
#include <poll.h>
#include <rdma/rdma_verbs.h>
#include <rdma/rsocket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <set>
#include <vector>

#include "sw/link/cm_protocol.h"
#include "tb/interop/under_simulator.h"

namespace {

constexpr uint16_t kPort = 7174;
constexpr const char* kHca0 = "198.18.0.1";
constexpr const char* kHca1 = "198.18.16.1";
constexpr const char* kHca0v0 = "198.18.0.2";

int error_of(int result) { return result == 0 ? 0 : errno; }

void must(int result, const std::string& action) {
  if (result != 0) throw std::system_error(errno, std::generic_category(), "cannot " + action);
}

std::string output_of(const std::string& command) {
  std::string text;
  FILE* pipe = popen(command.c_str(), "r");
  for (int next = 0; (next = fgetc(pipe)) != EOF;) text += static_cast<char>(next);
  must(pclose(pipe), command);
  return text;
}

struct Address {
  explicit Address(const char* text, uint16_t port = kPort) : ipv4{AF_INET, htons(port), {}, {}} {
    inet_pton(AF_INET, text, &ipv4.sin_addr);
  }
  sockaddr* get() { return reinterpret_cast<sockaddr*>(&ipv4); }
  sockaddr_in ipv4;
};

struct Event {
  rdma_cm_id* id;
  int status;
  rdma_conn_param param;
  std::string data;
};

class Channel {
 public:
  Channel() : channel_(rdma_create_event_channel()) { must(channel_ == nullptr, "make a channel"); }
  ~Channel() { rdma_destroy_event_channel(channel_); }
  Channel(const Channel&) = delete;

  [[nodiscard]] rdma_event_channel* get() const { return channel_; }
  [[nodiscard]] bool readable(int wait_ms = 0) const {
    pollfd file = {channel_->fd, POLLIN, 0};
    return poll(&file, 1, wait_ms) == 1;
  }

  Event next(rdma_cm_event_type wanted) {
    rdma_cm_event* event = nullptr;
    must(rdma_get_cm_event(channel_, &event), "get an event");
    const rdma_cm_event_type type = event->event;
    const auto* data = static_cast<const char*>(event->param.conn.private_data);
    Event copy = {event->id, event->status, event->param.conn, data != nullptr ? data : ""};
    rdma_ack_cm_event(event);
    if (type == wanted) return copy;
    if (type == RDMA_CM_EVENT_TIMEWAIT_EXIT) return next(wanted);
    throw std::runtime_error(std::string(rdma_event_str(type)) + " came instead of " +
                             rdma_event_str(wanted) + ", status " + std::to_string(copy.status));
  }

  rdma_cm_id* make_id(rdma_port_space space = RDMA_PS_TCP) {
    rdma_cm_id* id = nullptr;
    must(rdma_create_id(channel_, &id, nullptr, space), "make an id");
    return id;
  }

  rdma_cm_id* listen(const char* address, int backlog = 0) {
    rdma_cm_id* id = make_id();
    must(rdma_bind_addr(id, Address(address).get()), "bind");
    must(rdma_listen(id, backlog), "listen");
    return id;
  }

  rdma_cm_id* resolve(const char* to, const char* from = "0.0.0.0") {
    rdma_cm_id* id = make_id();
    must(rdma_resolve_addr(id, Address(from, 0).get(), Address(to).get(), 1000), "resolve");
    next(RDMA_CM_EVENT_ADDR_RESOLVED);
    must(rdma_resolve_route(id, 1000), "resolve a route");
    next(RDMA_CM_EVENT_ROUTE_RESOLVED);
    return id;
  }

 private:
  rdma_event_channel* channel_;
};

// For an id that has no QP, and so costs no simulation.
rdma_conn_param offer(const char* data = "") {
  static uint32_t qpn = 100;
  return {data, static_cast<uint8_t>(strlen(data)), 3, 2, 0, 5, 6, 0, qpn++};
}

rdma_cm_id* request(Channel& channel, const char* to, const char* data = "") {
  rdma_cm_id* id = channel.resolve(to);
  rdma_conn_param param = offer(data);
  must(rdma_connect(id, &param), "connect");
  return id;
}

// Gives the passive end.
rdma_cm_id* complete(Channel& client, Channel& server) {
  rdma_cm_id* passive = server.next(RDMA_CM_EVENT_CONNECT_REQUEST).id;
  rdma_conn_param param = offer();
  must(rdma_accept(passive, &param), "accept");
  must(rdma_establish(client.next(RDMA_CM_EVENT_CONNECT_RESPONSE).id), "establish");
  server.next(RDMA_CM_EVENT_ESTABLISHED);
  return passive;
}

TEST(RdmaCm, EventsAndAttributesCarryWhatEachSideOffered) {
  Channel client, server;
  server.listen(kHca0);
  rdma_cm_id* active = client.resolve(kHca0);
  uint8_t tos = 0x48, timeout = 12;
  ASSERT_EQ(rdma_set_option(active, RDMA_OPTION_ID, RDMA_OPTION_ID_TOS, &tos, 1), 0);
  ASSERT_EQ(rdma_set_option(active, RDMA_OPTION_ID, RDMA_OPTION_ID_ACK_TIMEOUT, &timeout, 1), 0);
  EXPECT_STREQ(active->verbs->device->name, "hca1");
  const std::string too_long(57, 'x');
  rdma_conn_param param = offer(too_long.c_str());
  EXPECT_EQ(error_of(rdma_connect(active, &param)), EINVAL);
  param = offer("hello");
  ASSERT_EQ(rdma_connect(active, &param), 0);

  const Event asked = server.next(RDMA_CM_EVENT_CONNECT_REQUEST);
  EXPECT_EQ(asked.data, "hello");
  EXPECT_EQ(std::make_tuple(asked.param.qp_num, asked.param.responder_resources,
                            asked.param.initiator_depth, asked.param.retry_count),
            std::make_tuple(param.qp_num, 2, 3, 5));
  EXPECT_EQ(rdma_get_dst_port(asked.id), rdma_get_src_port(active));
  EXPECT_EQ(asked.id->route.addr.dst_sin.sin_addr.s_addr, Address(kHca1).ipv4.sin_addr.s_addr);
  param = offer("welcome");
  ASSERT_EQ(rdma_accept(asked.id, &param), 0);
  EXPECT_EQ(client.next(RDMA_CM_EVENT_CONNECT_RESPONSE).data, "welcome");

  ibv_qp_attr sender{}, receiver{};
  int mask = 0;
  sender.qp_state = IBV_QPS_RTS;
  receiver.qp_state = IBV_QPS_RTR;
  ASSERT_EQ(rdma_init_qp_attr(active, &sender, &mask), 0);
  ASSERT_EQ(rdma_init_qp_attr(asked.id, &receiver, &mask), 0);
  EXPECT_EQ(sender.sq_psn, receiver.rq_psn);
  EXPECT_EQ(receiver.ah_attr.grh.traffic_class, tos);
  EXPECT_EQ(sender.timeout, timeout);

  ASSERT_EQ(rdma_notify(asked.id, IBV_EVENT_COMM_EST), 0);
  server.next(RDMA_CM_EVENT_ESTABLISHED);
  ASSERT_EQ(rdma_establish(active), 0);
  ASSERT_EQ(rdma_disconnect(active), 0);
  server.next(RDMA_CM_EVENT_DISCONNECTED);
  rdma_destroy_id(asked.id);
  client.next(RDMA_CM_EVENT_DISCONNECTED);
  client.next(RDMA_CM_EVENT_TIMEWAIT_EXIT);
}

TEST(RdmaCm, EachWayOfFailingHasItsEvent) {
  Channel client, server;
  request(client, kHca0v0);  // Which nothing has opened.
  EXPECT_EQ(client.next(RDMA_CM_EVENT_REJECTED).status, 8);

  rdma_cm_id* listener = server.listen(kHca0v0);
  request(client, kHca0v0);
  ASSERT_EQ(rdma_reject(server.next(RDMA_CM_EVENT_CONNECT_REQUEST).id, "no", 2), 0);
  const Event refusal = client.next(RDMA_CM_EVENT_REJECTED);
  EXPECT_EQ(std::make_pair(refusal.status, refusal.data), std::make_pair(28, std::string("no")));

  request(client, kHca0v0);
  ASSERT_TRUE(server.readable(-1));
  rdma_destroy_id(listener);
  EXPECT_FALSE(server.readable());
  EXPECT_EQ(client.next(RDMA_CM_EVENT_REJECTED).status, 28);

  for (const auto& [to, error] : {std::pair{"198.19.0.9", ETIMEDOUT}, {"192.0.2.1", ENETUNREACH}}) {
    ASSERT_EQ(rdma_resolve_addr(client.make_id(), Address(kHca1, 0).get(), Address(to).get(), 1),
              0);
    EXPECT_EQ(client.next(RDMA_CM_EVENT_ADDR_ERROR).status, -error);
  }
}

TEST(RdmaCm, PortsClashOnlyOnACommonFunction) {
  const auto bind = [](Channel& channel, const char* address, rdma_port_space space = RDMA_PS_TCP) {
    return error_of(rdma_bind_addr(channel.make_id(space), Address(address).get()));
  };
  Channel all;
  setenv("HCA_DEVICES", "hca0", 1);
  Channel first;
  setenv("HCA_DEVICES", "hca1", 1);
  Channel second;
  EXPECT_EQ(bind(first, "0.0.0.0"), 0);
  EXPECT_EQ(bind(second, "0.0.0.0"), 0);
  EXPECT_EQ(bind(all, "0.0.0.0"), EADDRINUSE);
  EXPECT_EQ(bind(all, "0.0.0.0", RDMA_PS_UDP), 0);
  EXPECT_EQ(bind(all, kHca0), EADDRINUSE);
  EXPECT_EQ(bind(second, kHca0), EADDRNOTAVAIL);

  int yes = 1;
  const std::array<rdma_cm_id*, 2> sharing = {all.make_id(), all.make_id()};
  for (rdma_cm_id* id : sharing) {
    ASSERT_EQ(rdma_set_option(id, RDMA_OPTION_ID, RDMA_OPTION_ID_REUSEADDR, &yes, sizeof yes), 0);
    EXPECT_EQ(rdma_bind_addr(id, Address("0.0.0.0", kPort + 1).get()), 0);
  }
  EXPECT_EQ(error_of(rdma_listen(sharing[0], 1)), EADDRINUSE);
  unsetenv("HCA_DEVICES");
}

TEST(RdmaCm, EventsFollowAnIdAndAFullBacklogOnlyDelays) {
  Channel client, server, other;
  rdma_cm_event* event = nullptr;
  fcntl(server.get()->fd, F_SETFL, O_NONBLOCK);
  EXPECT_EQ(error_of(rdma_get_cm_event(server.get(), &event)), EAGAIN);

  rdma_cm_id* listener = server.listen("0.0.0.0", 1);
  request(client, kHca0, "first");
  request(client, kHca0, "second");
  ASSERT_TRUE(server.readable(-1));
  ASSERT_EQ(rdma_migrate_id(listener, other.get()), 0);
  EXPECT_FALSE(server.readable());
  EXPECT_EQ(other.next(RDMA_CM_EVENT_CONNECT_REQUEST).data, "first");
  EXPECT_EQ(other.next(RDMA_CM_EVENT_CONNECT_REQUEST).data, "second");
}

TEST(RdmaCm, WrongCallsAreRefused) {
  Channel channel;
  rdma_cm_id* id = channel.make_id();
  ibv_qp_init_attr qp{};
  ibv_ece ece{};
  sockaddr_storage native{};
  native.ss_family = AF_IB;
  EXPECT_EQ(error_of(rdma_connect(id, nullptr)), EINVAL);
  EXPECT_EQ(error_of(rdma_accept(id, nullptr)), EINVAL);
  EXPECT_EQ(error_of(rdma_disconnect(id)), EINVAL);
  EXPECT_EQ(error_of(rdma_resolve_route(id, 1)), EINVAL);
  EXPECT_EQ(error_of(rdma_create_qp(id, nullptr, &qp)), EINVAL);
  EXPECT_EQ(error_of(rdma_bind_addr(id, reinterpret_cast<sockaddr*>(&native))), EAFNOSUPPORT);
  EXPECT_EQ(error_of(rdma_get_remote_ece(id, &ece)), EOPNOTSUPP);
  EXPECT_EQ(error_of(rsocket(AF_INET, SOCK_STREAM, 0)), EOPNOTSUPP);

  rdma_addrinfo hints{};
  rdma_addrinfo* found = nullptr;
  hints.ai_flags = RAI_NUMERICHOST;
  EXPECT_EQ(rdma_getaddrinfo(kHca0, "65536", &hints, &found), EAI_SERVICE);
  EXPECT_EQ(rdma_getaddrinfo("localhost", "1", &hints, &found), EAI_NONAME);

  sockaddr_un agent{AF_UNIX, {}};
  snprintf(agent.sun_path, sizeof agent.sun_path, "%s/" LINK_CM_SOCKET_FILE, getenv(LINK_VARIABLE));
  const int raw = socket(AF_UNIX, SOCK_SEQPACKET, 0);
  ASSERT_EQ(connect(raw, reinterpret_cast<sockaddr*>(&agent), sizeof agent), 0);
  char byte = 0;
  ASSERT_EQ(write(raw, &byte, 1), 1);
  EXPECT_EQ(read(raw, &byte, 1), 0);
  EXPECT_EQ(rdma_bind_addr(id, Address("0.0.0.0").get()), 0);
}

TEST(RdmaCm, AResetEndsItsConnectionsAndAWildcardListenerGoesOn) {
  Channel client, server;
  server.listen("0.0.0.0");
  request(client, kHca0v0);
  rdma_cm_id* lost = complete(client, server);

  output_of("hca reset hca0v0");
  EXPECT_EQ(server.next(RDMA_CM_EVENT_DEVICE_REMOVAL).id, lost);
  client.next(RDMA_CM_EVENT_DISCONNECTED);
  EXPECT_EQ(error_of(rdma_disconnect(lost)), ENODEV);

  request(client, kHca0v0);
  ibv_pd* pd = ibv_alloc_pd(complete(client, server)->verbs);
  ASSERT_NE(pd, nullptr);
  EXPECT_EQ(ibv_dealloc_pd(pd), 0);
}

ibv_wc await_completion(ibv_cq* cq) {
  ibv_wc done{};
  while (ibv_poll_cq(cq, 1, &done) == 0) usleep(1000);
  return done;
}

void make_qp(rdma_cm_id* id, ibv_cq* cq) {
  ibv_qp_init_attr attributes{};
  attributes.send_cq = attributes.recv_cq = cq;
  attributes.qp_type = IBV_QPT_RC;
  attributes.cap = {4, 1, 1, 1, 0};
  must(rdma_create_qp(id, nullptr, &attributes), "make a QP");
}

TEST(LongRdmaCm, AnIdUsesItsSharedQueueWhereTheProfileHasThem) {
  Channel channel;
  ibv_context** contexts = rdma_get_devices(nullptr);
  rdma_cm_id* id = channel.resolve(kHca1, kHca0);
  EXPECT_EQ(id->verbs, contexts[0]);
  rdma_free_devices(contexts);

  ibv_device_attr limits{};
  ibv_srq_init_attr wanted = {nullptr, {8, 1, 0}};
  ASSERT_EQ(ibv_query_device(id->verbs, &limits), 0);
  ASSERT_EQ(error_of(rdma_create_srq(id, nullptr, &wanted)), limits.max_srq > 0 ? 0 : EOPNOTSUPP);
  make_qp(id, nullptr);
  EXPECT_EQ(id->qp->srq, id->srq);
  EXPECT_GE(id->recv_cq->cqe, limits.max_srq > 0 ? 8 : 1);
  rdma_destroy_ep(id);
}

using Block = std::array<uint8_t, 5000>;

[[noreturn]] void stream_until_killed(uint8_t fill) {
  Channel channel;
  rdma_cm_id* id = channel.resolve(kHca1, kHca0v0);
  make_qp(id, ibv_create_cq(id->verbs, 4, nullptr, nullptr, 0));
  Block block;
  block.fill(fill);
  ibv_mr* region = rdma_reg_msgs(id, block.data(), block.size());
  must(rdma_connect(id, nullptr), "connect");
  channel.next(RDMA_CM_EVENT_ESTABLISHED);
  for (;; await_completion(id->qp->send_cq)) {
    rdma_post_send(id, nullptr, block.data(), block.size(), region, IBV_SEND_SIGNALED);
  }
}

// Makes as many as the adapter will, and destroys them again.
template <typename Make, typename Object>
size_t count_free(Make make, int (*destroy)(Object*)) {
  std::vector<Object*> made;
  while (Object* object = make()) made.push_back(object);
  for (Object* object : made) destroy(object);
  return made.size();
}

// The queues in use and the client's free contexts; or, which is slow, what else is free as well.
std::string resources(bool thorough) {
  Channel channel;
  rdma_cm_id* id = channel.resolve(kHca1, kHca0v0);
  std::string text = std::to_string(
      count_free([&] { return ibv_open_device(id->verbs->device); }, ibv_close_device));
  text += " contexts; queues: " + output_of("for f in hca0v0 hca1; do hca dump $f | wc -l; done");
  if (!thorough) return text;

  char byte = 0;
  const size_t keys = count_free([&] { return rdma_reg_msgs(id, &byte, 1); }, ibv_dereg_mr);
  const size_t pds = count_free([&] { return ibv_alloc_pd(id->verbs); }, ibv_dealloc_pd);
  return text + std::to_string(keys) + " keys, " + std::to_string(pds) + " PDs";
}

void reconnect(unsigned rounds, bool thorough) {
  Channel server;
  rdma_cm_id* listener = server.listen(kHca1);
  Block block{};
  ibv_mr* region = rdma_reg_msgs(listener, block.data(), block.size());
  ibv_cq* cq = ibv_create_cq(listener->verbs, 4, nullptr, nullptr, 0);
  std::set<uint32_t> first_psns;
  std::string before;

  for (unsigned round = 0; round <= rounds; round++) {  // The first makes what then stays.
    const uint8_t fill = round % 255 + 1;
    const pid_t client = fork();
    if (client == 0) stream_until_killed(fill);

    rdma_cm_id* id = server.next(RDMA_CM_EVENT_CONNECT_REQUEST).id;
    make_qp(id, cq);
    ibv_qp_attr terms{};
    int mask = 0;
    terms.qp_state = IBV_QPS_RTR;
    ASSERT_EQ(rdma_init_qp_attr(id, &terms, &mask), 0);
    first_psns.insert(terms.rq_psn);
    ASSERT_EQ(rdma_accept(id, nullptr), 0);
    server.next(RDMA_CM_EVENT_ESTABLISHED);
    for (unsigned message = 0; message < 1 + round % 3; message++) {
      block.fill(0);
      ASSERT_EQ(rdma_post_recv(id, nullptr, block.data(), block.size(), region), 0);
      ASSERT_EQ(await_completion(cq).status, IBV_WC_SUCCESS);
      ASSERT_EQ(std::count(block.begin(), block.end(), fill), block.size()) << round;
    }

    kill(client, SIGKILL);
    waitpid(client, nullptr, 0);
    server.next(RDMA_CM_EVENT_DISCONNECTED);
    rdma_destroy_ep(id);
    if (round == 0) before = resources(thorough);
  }
  EXPECT_EQ(resources(thorough), before);
  EXPECT_GE(first_psns.size(), rounds);  // Two of 24 random bits may well agree once.
  EXPECT_EQ(rdma_dereg_mr(region), 0);
  EXPECT_EQ(ibv_destroy_cq(cq), 0);
}

TEST(RdmaCm, TwentyKilledClientsLeaveNothingBehind) { reconnect(20, /*thorough=*/false); }
TEST(LongRdmaCm, TwoHundredKilledClientsLeaveNothingBehind) { reconnect(200, /*thorough=*/true); }

}  // namespace

int main(int argc, char** argv) { return run_tests_under_simulator("small", argc, argv); }
