#include "tb/models/fabric.h"

#include <gtest/gtest.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <fstream>
#include <utility>

#include "tb/models/pcap_file.h"
#include "tb/models/roce_frame.h"
#include "tb/models/wire_socket.h"

namespace tb {
namespace {

constexpr uint64_t kBroadcast = 0xffffffffffff;

uint64_t address_of(unsigned node) { return 0x020000000000 + node; }

Frame frame(uint64_t destination, unsigned from, size_t size) {
  Frame bytes;
  append_big_endian(bytes, destination, 6);
  append_big_endian(bytes, address_of(from), 6);
  while (bytes.size() < size) bytes.push_back(bytes.size());
  return bytes;
}

// Adapters that send what they are given as fast as they may, and keep what they receive.
class Network {
 public:
  struct Node {
    std::deque<Frame> sending;
    size_t sent = 0;
    Frame partial;
    std::vector<Frame> received;
    uint64_t last_arrival = 0, bad = 0;
  };

  explicit Network(const FabricConfig& config = {}) : fabric(config), nodes(config.nodes) {}

  void run() {
    for (bool active = true; active; cycle++) {
      active = false;
      for (unsigned node = 0; node < nodes.size(); node++) {
        transmit(node);
        receive(node);
        active |= !nodes[node].sending.empty();
      }
      fabric.advance(cycle);
      active |= !fabric.quiet();
    }
  }

  Fabric fabric;
  std::vector<Node> nodes;
  uint64_t cycle = 0;

 private:
  void transmit(unsigned number) {
    Node& node = nodes[number];
    if (node.sending.empty()) return;
    const Frame& next = node.sending.front();
    const unsigned bytes = std::min<size_t>(fabric.config().data_bytes, next.size() - node.sent);
    const Fabric::Beat beat{&next[node.sent], bytes, node.sent + bytes == next.size()};
    if (!fabric.transmit(number, cycle, beat)) return;
    node.sent = beat.last ? 0 : node.sent + bytes;
    if (beat.last) node.sending.pop_front();
  }

  void receive(unsigned number) {
    Node& node = nodes[number];
    const std::optional<Fabric::Beat> beat = fabric.receive(number, cycle);
    if (!beat) return;
    node.partial.insert(node.partial.end(), beat->data, beat->data + beat->bytes);
    if (!beat->last) return;
    node.received.push_back(std::exchange(node.partial, {}));
    node.last_arrival = cycle;
    node.bad += beat->bad ? 1 : 0;
  }
};

FabricConfig with_nodes(unsigned nodes) {
  FabricConfig config;
  config.nodes = nodes;
  return config;
}

TEST(Fabric, DelaysAFrameByItsLengthAndTheWireAlone) {
  Network network;
  network.nodes[0].sending = {frame(address_of(1), 0, 4154)};
  network.run();
  EXPECT_EQ(network.nodes[1].last_arrival, (8 + 4154 + 4) / 50 + 25);
}

TEST(Fabric, CarriesFiftyBytesACycleCountingPaddingPreambleFcsAndGap) {
  for (const size_t size : {42, 138, 4154}) {
    Network network;
    network.nodes[0].sending.assign(1000, frame(address_of(1), 0, size));
    network.run();
    Frame padded = frame(address_of(1), 0, size);
    padded.resize(std::max(size, kMinFrameBytes));
    EXPECT_TRUE(network.nodes[1].received == std::vector<Frame>(1000, padded));
    EXPECT_NEAR(network.nodes[1].last_arrival, 1000 * (padded.size() + 24) / 50.0 + 25, 2) << size;
  }
}

// Nodes 1 and 2 each send node 0 a hundred RoCE frames of 4 KiB, whatever pauses they get.
Network flood(const SwitchConfig& queues) {
  FabricConfig config = with_nodes(3);
  config.queues = queues;
  Network network(config);
  network.nodes[0].sending = {frame(kBroadcast, 0, 60)};
  network.run();
  roce::Packet packet;
  packet.destination_mac = address_of(0);
  packet.traffic_class = 2;
  packet.payload.resize(4096);
  for (const unsigned node : {1, 2}) {
    packet.source_mac = address_of(node);
    network.nodes[node].received.clear();
    network.nodes[node].sending.assign(100, roce::build(packet));
  }
  network.run();
  return network;
}

TEST(SwitchQueues, AFullBufferDropsAndALongQueueMarks) {
  SwitchConfig queues;
  queues.buffer_bytes = 100'000;
  queues.ecn = true;
  queues.ecn_least_bytes = queues.ecn_most_bytes = 50'000;
  const Network network = flood(queues);
  const std::vector<Frame>& received = network.nodes[0].received;
  const EthernetSwitch::Statistics port = network.fabric.queues()->statistics(0);
  EXPECT_NEAR(received.size(), 100 + std::floor(100e3 / 4154), 1);
  EXPECT_EQ(port.dropped, 200 - received.size());
  // As the queue grows and as it shrinks, a frame leaves each count behind that is not too long.
  EXPECT_NEAR(port.marked, received.size() - 2 * std::ceil(50e3 / 4154), 1);
  EXPECT_EQ(port.marked, std::count_if(received.begin(), received.end(), [](const Frame& each) {
              return roce::intact(each) && roce::parse(each)->traffic_class == 3;
            }));
}

TEST(SwitchQueues, AnInputIsPausedUntilItsFramesHaveLeft) {
  SwitchConfig queues;
  queues.pfc = true;
  const Network network = flood(queues);
  EXPECT_EQ(network.nodes[0].received.size(), 200U);
  EXPECT_EQ(network.nodes[1].received,
            (std::vector{make_pause(queues.priority, 0xffff), make_pause(queues.priority, 0)}));
}

TEST(Fabric, SharesAReceiversWireAmongItsSenders) {
  Network network(with_nodes(3));
  for (const unsigned from : {0, 1})
    network.nodes[from].sending.assign(50, frame(kBroadcast, from, 976));
  network.run();
  EXPECT_EQ(network.nodes[2].received.size(), 100U);
  EXPECT_NEAR(network.nodes[2].last_arrival, 100 * 20 + 25, 3);
}

TEST(Fabric, FloodsUntilItHasLearntAnAddress) {
  Network network(with_nodes(16));
  network.nodes[3].sending = {frame(address_of(9), 3, 60)};
  network.run();
  network.nodes[9].sending = {frame(address_of(3), 9, 60)};
  network.run();
  for (const Network::Node& node : network.nodes) EXPECT_EQ(node.received.size(), 1U);
  EXPECT_EQ(network.nodes[3].received.at(0), frame(address_of(3), 9, 60));
}

TEST(Fabric, LosesTheSameFramesForASeedHoweverItStalls) {
  const auto survivors = [](uint64_t seed, double stall) {
    FabricConfig config;
    config.data_bytes = 8;
    config.loss = 0.25;
    config.stall = stall;
    config.seed = seed;
    Network network(config);
    for (size_t size = 60; size < 460; size++)
      network.nodes[0].sending.push_back(frame(1, 0, size));
    network.run();
    EXPECT_EQ(network.fabric.statistics().lost + network.nodes[1].received.size(), 400U);
    return network.nodes[1].received;
  };
  EXPECT_NEAR(survivors(1, 0).size(), 300, 30);
  EXPECT_TRUE(survivors(1, 0) == survivors(1, 0.5));
  EXPECT_TRUE(survivors(1, 0) != survivors(2, 0));
}

TEST(Fabric, LetsAHookDropAlterAndSpoilFrames) {
  Network network;
  network.fabric.set_hook([](unsigned, Frame& sent) {
    if (sent.size() == 300) sent.resize(500);
    if (sent.size() == 100) return Fabric::Verdict::kDrop;
    return sent.size() == 200 ? Fabric::Verdict::kBadFcs : Fabric::Verdict::kPass;
  });
  network.nodes[0].sending = {frame(1, 0, 100), frame(1, 0, 200), frame(1, 0, 300)};
  network.run();
  ASSERT_EQ(network.nodes[1].received.size(), 2U);
  EXPECT_EQ(network.nodes[1].bad, 1U);
  EXPECT_EQ(network.nodes[1].received[1].size(), 500U);
}

TEST(Fabric, SaysWhenItsNextEventIsDue) {
  Network network;
  const unsigned port = network.fabric.add_port([](const Frame&) {});
  EXPECT_TRUE(network.fabric.quiet());
  network.fabric.send(port, 1'000'000, frame(kBroadcast, port, 60));
  EXPECT_EQ(network.fabric.next_event(), 1'000'026U);
  EXPECT_FALSE(network.fabric.receive(0, 1'000'025));
  EXPECT_TRUE(network.fabric.receive(0, 1'000'026));
  EXPECT_FALSE(network.fabric.next_event(0));
}

TEST(Fabric, RefusesBadSettingsAndAGapInAFrame) {
  EXPECT_THROW(Fabric{with_nodes(0)}, std::invalid_argument);
  EXPECT_THROW(Fabric{with_nodes(17)}, std::invalid_argument);
  Fabric fabric({});
  EXPECT_THROW(fabric.set_loss(1.5), std::invalid_argument);
  const Frame bytes = frame(1, 0, 64);
  ASSERT_TRUE(fabric.transmit(0, 0, Fabric::Beat{bytes.data(), 64}));
  EXPECT_THROW(fabric.transmit(0, 1, std::nullopt), std::runtime_error);
}

class FabricFiles : public testing::Test {
 protected:
  ~FabricFiles() override { std::filesystem::remove(path); }

  // A socket connected to `path`, or bound to it.
  int open_socket(decltype(connect)* attach) {
    sockaddr_un address{AF_UNIX, {}};
    path.copy(address.sun_path, sizeof address.sun_path - 1);
    const int descriptor = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0);
    EXPECT_EQ(attach(descriptor, reinterpret_cast<sockaddr*>(&address), sizeof address), 0);
    return descriptor;
  }

  static Frame framed(const Frame& bytes) {
    Frame stream;
    append_big_endian(stream, bytes.size(), 4);
    stream.insert(stream.end(), bytes.begin(), bytes.end());
    return stream;
  }

  const std::string path = testing::TempDir() + "fabric-test-" + std::to_string(getpid());
  Network network{with_nodes(1)};
};

TEST_F(FabricFiles, CapturesFramesInTheOrderOfEnteringTheWire) {
  Network pair;
  PcapWriter writer(path);
  std::vector<uint64_t> times;
  pair.fabric.observe([&](unsigned, const Frame& sent, uint64_t time_ns) {
    writer.write(sent, time_ns);
    times.push_back(time_ns);
  });
  const std::vector<Frame> frames{frame(1, 0, 4000), frame(1, 1, 76), frame(1, 1, 60)};
  pair.cycle = 10;
  pair.nodes[0].sending = {frames[0]};
  pair.nodes[1].sending = {frames[1], frames[2]};
  pair.run();
  writer.flush();

  EXPECT_EQ(times, (std::vector<uint64_t>{40, 40, 48}));
  EXPECT_EQ(read_pcap(path), frames);
}

TEST_F(FabricFiles, ReportsACaptureThatCannotBeWritten) {
  EXPECT_THROW(PcapWriter(path + "/absent/x.pcap"), std::runtime_error);
  PcapWriter full("/dev/full");
  EXPECT_THROW(full.flush(), std::runtime_error);
}

TEST_F(FabricFiles, JoinsASocketPeerHoweverItsStreamIsCut) {
  WireSocket wire(network.fabric, path);
  const int peer = open_socket(connect);
  const Frame in = frame(address_of(0), 1, 70), out = frame(address_of(1), 0, 90);
  for (const uint8_t byte : framed(in)) {
    ASSERT_EQ(write(peer, &byte, 1), 1);
    wire.poll(network.cycle);
  }
  network.nodes[0].sending = {out};
  network.run();

  EXPECT_EQ(network.nodes[0].received, std::vector<Frame>{in});
  Frame stream(200);
  stream.resize(std::max<ssize_t>(0, read(peer, stream.data(), stream.size())));
  EXPECT_EQ(stream, framed(out));
  close(peer);
}

TEST_F(FabricFiles, DisconnectsAPeerThatIsOutOfStepAndTakesTheNext) {
  WireSocket wire(network.fabric, path);
  for (const Frame& stream : {Frame{0xff, 0, 0, 0}, framed(frame(kBroadcast, 1, 60))}) {
    const int peer = open_socket(connect);
    ASSERT_EQ(write(peer, stream.data(), stream.size()), static_cast<ssize_t>(stream.size()));
    wire.poll(network.cycle);
    EXPECT_EQ(wire.connected(), stream.size() > 4);
    close(peer);
  }
  network.run();
  EXPECT_EQ(network.nodes[0].received.size(), 1U);
}

TEST_F(FabricFiles, ReplacesOnlyAnAbandonedSocket) {
  close(open_socket(bind));
  {
    const WireSocket live(network.fabric, path);
    EXPECT_THROW(WireSocket(network.fabric, path), std::runtime_error);
  }
  std::ofstream(path) << "precious";
  EXPECT_THROW(WireSocket(network.fabric, path), std::runtime_error);
  EXPECT_EQ(std::filesystem::file_size(path), 8U);
}

}  // namespace
}  // namespace tb
