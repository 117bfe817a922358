// The adapter as a SystemC module of the bench. tb/tlm has one for memory-mapped platforms.
//
// A transaction on one of its sockets is one clock cycle of that port: the payload's data is the
// port's pins, whose outputs the target reads and whose inputs it sets, in no time.
// An idle adapter makes no transactions and costs nothing, until a timer of its own is due or a
// target asks for a cycle on the backward path, with a delay that says when.
#pragma once

#include <tlm_utils/passthrough_target_socket.h>

#include <cstdint>
#include <exception>
#include <functional>
#include <limits>
#include <memory>
#include <systemc>
#include <tlm>

#include "tb/sim/model.h"

namespace tb {

// A protocol type of its own keeps these sockets from being bound to a memory-mapped bus.
template <typename PortPins>
struct PinProtocol {
  using tlm_payload_type = tlm::tlm_generic_payload;
  using tlm_phase_type = tlm::tlm_phase;
};

// The adapter's end of a port.
template <typename PortPins>
class PinInitiator : public tlm::tlm_initiator_socket<32, PinProtocol<PortPins>>,
                     private tlm::tlm_bw_transport_if<PinProtocol<PortPins>> {
 public:
  using Wake = std::function<void(const sc_core::sc_time& delay)>;

  PinInitiator(const char* name, PortPins& pins, Wake wake)
      : tlm::tlm_initiator_socket<32, PinProtocol<PortPins>>(name), wake_(std::move(wake)) {
    this->bind(static_cast<tlm::tlm_bw_transport_if<PinProtocol<PortPins>>&>(*this));
    payload_.set_data_ptr(reinterpret_cast<unsigned char*>(&pins));
    payload_.set_data_length(sizeof pins);
  }

  void exchange() {
    sc_core::sc_time delay;
    (*this)->b_transport(payload_, delay);
  }

 private:
  tlm::tlm_sync_enum nb_transport_bw(tlm::tlm_generic_payload& /*payload*/,
                                     tlm::tlm_phase& /*phase*/, sc_core::sc_time& delay) override {
    wake_(delay);
    return tlm::TLM_COMPLETED;
  }
  void invalidate_direct_mem_ptr(sc_dt::uint64 /*start*/, sc_dt::uint64 /*end*/) override {}

  tlm::tlm_generic_payload payload_;
  Wake wake_;
};

// The other end of a port: calls `serve` for each cycle.
template <typename PortPins>
class PinTarget : public sc_core::sc_module {
 public:
  tlm_utils::passthrough_target_socket<PinTarget, 32, PinProtocol<PortPins>> socket{"socket"};

  PinTarget(const sc_core::sc_module_name& name, std::function<void(PortPins&)> serve)
      : sc_core::sc_module(name), serve_(std::move(serve)) {
    socket.register_b_transport(this, &PinTarget::transport);
  }

  void request_cycle(sc_core::sc_time delay) {
    tlm::tlm_phase phase = tlm::BEGIN_RESP;
    socket->nb_transport_bw(request_, phase, delay);
  }

 private:
  void transport(tlm::tlm_generic_payload& payload, sc_core::sc_time& /*delay*/) {
    serve_(*reinterpret_cast<PortPins*>(payload.get_data_ptr()));
    payload.set_response_status(tlm::TLM_OK_RESPONSE);
  }

  tlm::tlm_generic_payload request_;
  std::function<void(PortPins&)> serve_;
};

class Adapter : public sc_core::sc_module {
  Pins pins_;  // Before the sockets, which point into it.

 public:
  static constexpr uint64_t kNever = std::numeric_limits<uint64_t>::max();

  PinInitiator<HostPins> host;
  PinInitiator<MacPins> mac;
  PinInitiator<BoardPins> board;

  Adapter(const sc_core::sc_module_name& name, std::unique_ptr<Model> model, uint64_t cycle_ns);

  [[nodiscard]] bool idle() const { return pins_.idle_o; }
  [[nodiscard]] Stall stall() const { return model_->stall(); }
  [[nodiscard]] uint64_t next_cycle() const { return next_cycle_; }  // In which it acts, or kNever.
  [[nodiscard]] uint64_t clocked_cycles() const { return clocked_cycles_; }

  // An exception of the model or of a target stops the adapter for good, and waits here.
  [[nodiscard]] const std::exception_ptr& failure() const { return failure_; }

 private:
  SC_HAS_PROCESS(Adapter);

  void tick();
  void run_cycle(uint64_t cycle);
  void wake_after(const sc_core::sc_time& delay);
  void schedule(uint64_t cycle);

  std::unique_ptr<Model> model_;
  uint64_t cycle_ns_;
  sc_core::sc_time period_;
  sc_core::sc_event due_;
  uint64_t next_cycle_ = 0;
  uint64_t first_free_cycle_ = 0;
  uint64_t clocked_cycles_ = 0;
  std::exception_ptr failure_;
};

}  // namespace tb
