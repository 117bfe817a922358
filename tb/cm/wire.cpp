#include "tb/cm/wire.h"

#include <arpa/inet.h>

#include <algorithm>
#include <cstring>
#include <stdexcept>

namespace tb {
namespace {

Station& station(void* context) { return *static_cast<Station*>(context); }

void send(void* context, const cm_ip* from, const cm_ip* to, const uint8_t* mad) {
  Wire& wire = station(context).wire;
  Datagram datagram{*from, *to, {}};
  std::copy_n(mad, CM_MAD_BYTES, datagram.mad.begin());
  wire.sent.push_back(datagram);
  if (!wire.loses || !wire.loses(datagram)) wire.in_flight.push_back(datagram);
}

cm_admission admit(void* context, const cm_route* route, cm_connection** storage) {
  if (route->local.port != Station::kPort) return CM_NO_LISTENER;
  if (station(context).busy) return CM_BUSY;
  *storage = &station(context).connections.emplace_back();
  return CM_ADMIT;
}

void record(void* context, cm_connection* connection, const cm_event* event) {
  const Station::Event recorded = {
      connection, event->kind, event->reason,
      std::string(event->data, std::find(event->data, event->data + event->data_bytes, 0))};
  station(context).events.push_back(recorded);
  if (station(context).on_event) station(context).on_event(recorded);
}

uint32_t draw(void* context) {
  std::deque<uint32_t>& planned = station(context).next_random;
  if (planned.empty()) return station(context).wire.random();
  const uint32_t value = planned.front();
  planned.pop_front();
  return value;
}

void append_word(std::string& text, const std::string& word) {
  text += (text.empty() ? "" : " ") + word;
}

}  // namespace

std::string Datagram::name() const {
  constexpr size_t kAttribute = 17;
  constexpr std::array kNames = {"REQ",  "MRA",  "REJ",      "REP",     "RTU",
                                 "DREQ", "DREP", "SIDR_REQ", "SIDR_REP"};
  return kNames.at(mad[kAttribute] - 0x10);
}

cm_ip ip_of(const std::string& text) {
  const std::string prefix = text.find(':') == std::string::npos ? "::ffff:" : "";
  cm_ip ip{};
  if (inet_pton(AF_INET6, (prefix + text).c_str(), &ip) != 1) throw std::invalid_argument(text);
  return ip;
}

Station::Station(Wire& wire, const cm_ip& ip) : wire(wire), ip(ip) {
  manager.host = {this, send, admit, record, [](void* self) { return station(self).wire.now_ns; },
                  draw};
  manager.response_timeout = CM_USUAL_RESPONSE_TIMEOUT;
  manager.retries = CM_USUAL_RETRIES;
}

cm_connection& Station::connect(const Station& peer, uint32_t qpn, const std::string& data,
                                cm_service service, uint16_t port) {
  const uint16_t space = service == CM_SERVICE_UD ? CM_SPACE_UDP : CM_SPACE_TCP;
  const cm_route route = {{ip, 40000}, {peer.ip, port}, space, static_cast<uint8_t>(service), 0};
  const cm_path path = {0x12345, 3, 0x60, 64, CM_USUAL_ACK_TIMEOUT, 6, {}};
  const cm_offer offer = {qpn, 0, 8, 4, 5, true, false};
  cm_connection& connection = connections.emplace_back();
  cm_connect(&manager, &connection, &route, &path, &offer, data.data(), data.size());
  return connection;
}

bool Station::accept(cm_connection& connection, uint32_t qpn, const std::string& data) {
  const cm_offer offer = {qpn, 0x1234567, 2, 3, 7, false, true};
  return cm_accept(&manager, &connection, &offer, data.data(), data.size());
}

std::string Station::take_events() {
  constexpr std::array kNames = {"REQUEST",     "REPLY",        "ESTABLISHED", "REJECTED",
                                 "UNREACHABLE", "DISCONNECTED", "FINISHED"};
  std::string text;
  for (const Event& event : events) {
    append_word(text, kNames.at(event.kind));
    if (event.reason != 0) text += ":" + std::to_string(event.reason);
    if (!event.data.empty()) text += "(" + event.data + ")";
  }
  events.clear();
  return text;
}

void Wire::inject(const Datagram& datagram) {
  for (Station& each : stations_) {
    if (!cm_same_ip(&each.ip, &datagram.to)) continue;
    cm_receive(&each.manager, &datagram.from, &datagram.to, datagram.mad.data(), CM_MAD_BYTES);
  }
}

void Wire::deliver() {
  while (!in_flight.empty()) {
    const Datagram next = in_flight.front();
    in_flight.pop_front();
    inject(next);
  }
}

void Wire::run(uint64_t ns) {
  const uint64_t end = ns != 0 ? now_ns + ns : CM_NEVER - 1;
  for (;;) {
    deliver();
    uint64_t next = CM_NEVER;
    for (const Station& each : stations_) next = std::min(next, cm_next_deadline(&each.manager));
    if (next > end) break;
    now_ns = next;
    for (Station& each : stations_) cm_run_timers(&each.manager);
  }
  if (ns != 0) now_ns = end;
}

std::string Wire::take_traffic() {
  std::string text;
  for (const Datagram& datagram : sent) append_word(text, datagram.name());
  sent.clear();
  return text;
}

}  // namespace tb
