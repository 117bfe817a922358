// The main() of a GoogleTest program that is a user of verbs.
#pragma once

#include <gtest/gtest.h>
#include <unistd.h>

#include <filesystem>
#include <vector>

#include "sw/link/protocol.h"

// Starts itself again as hca-sim's command, unless it is that already.
inline int run_tests_under_simulator(const char* profile, int argc, char** argv) {
  if (std::getenv(LINK_VARIABLE) == nullptr) {
    const std::filesystem::path self = std::filesystem::canonical("/proc/self/exe");
    const std::string simulator = self.parent_path().parent_path() / "bin/hca-sim";
    std::vector<const char*> words = {simulator.c_str(), "--profile", profile,
                                      "--vfs=1",         "--",        self.c_str()};
    words.insert(words.end(), argv + 1, argv + argc + 1);
    execv(words[0], const_cast<char**>(words.data()));
    perror(words[0]);
    return 1;
  }
  testing::InitGoogleTest(&argc, argv);
  return RUN_ALL_TESTS();
}
