// What finishing checksums costs a stream of SENDs.
#pragma once

#include "tb/sim/rdma.h"

namespace tb {

struct SendLoad {
  hca_service service;
  size_t bytes;
  size_t messages;  // Timed; a multiple of 32. Another 128 go before them.
  bool checksum;
};

// Gb/s of payload between the receiver's completions. Throws if a message is lost or wrong.
double measure_sends(Function& sender, Function& receiver, const SendLoad& load);

}  // namespace tb
