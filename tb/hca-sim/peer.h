#pragma once

#include <sys/types.h>

#include <string>

#include "tb/hca-sim/descriptor.h"

namespace tb {

// The script of --peer, with all that it starts. Its output goes to standard error.
class Peer {
 public:
  explicit Peer(const std::string& script);
  ~Peer();  // Kills them.
  Peer(const Peer&) = delete;
  Peer& operator=(const Peer&) = delete;

  [[nodiscard]] int descriptor() const { return ended_.get(); }
  void serve();  // Call when descriptor() is readable: it reports a failure.

 private:
  pid_t process_;
  Descriptor ended_;
};

}  // namespace tb
