// The workload files of docs/workloads.md.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "tb/traffic/flow.h"

namespace tb {

struct WorkloadFile {
  struct Device {
    unsigned node = 0;
    unsigned function = 0;  // 0 for the PF and v + 1 for VF v.
  };
  struct NamedFlow {
    std::string name;
    Device from, to;
    FlowShape shape;
  };
  struct Share {
    Device device;
    std::optional<uint32_t> weight, megabits;
  };

  uint64_t duration_ns = 0;
  uint64_t interval_ns = 0;
  std::vector<std::pair<std::string, std::string>> settings;  // Of BenchOptions::set().
  std::vector<Share> shares;
  std::vector<NamedFlow> flows;
  unsigned nodes = 1, vfs = 0;  // The fewest that have every device.
};

// Throws std::invalid_argument with the file, the line and the cause.
WorkloadFile read_workload(const std::string& path);

}  // namespace tb
