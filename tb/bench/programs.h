// The figures that other programs measure. Their files go beside the report, in `folder`.
#pragma once

#include <filesystem>

#include "tb/bench/report.h"

namespace tb {

// The simulator's work under callgrind, for 2 nodes and for 16.
void add_instructions(Report& report, const std::string& profile,
                      const std::filesystem::path& folder);
void add_rfdts(Report& report, const std::string& profile, const std::filesystem::path& folder);

// Has tb/bench/NAME.gnuplot draw NAME.svg from NAME.txt.
void draw(const std::string& name, const std::filesystem::path& folder);

}  // namespace tb
