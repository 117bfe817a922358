// Included in every file of a model that `make coverage` builds.
#pragma once

#include <unistd.h>

#include <cstdlib>
#include <string>

#include "verilated.h"
#include "verilated_cov.h"

// The counters of all a context's models go together, while the first is still there.
inline void write_counts(VerilatedContext& context) {
  const char* folder = std::getenv("HCA_COVERAGE");
  std::string path = std::string(folder != nullptr ? folder : "/nonexistent") + "/XXXXXX";
  if (const int file = mkstemp(path.data()); file >= 0) {
    close(file);
    context.coveragep()->write(path.c_str());
  }
  context.coveragep()->clear();
}
