#pragma once

#include <string>
#include <vector>

namespace tb {

// Runs a program to its end, and says whether it succeeded. Its standard output goes to the file
// `output`, or if that is empty to standard error.
[[nodiscard]] bool run_program(std::vector<std::string> words, const std::string& output);

}  // namespace tb
