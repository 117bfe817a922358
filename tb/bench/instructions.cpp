// For callgrind, which counts only while two nodes are fully loaded. Prints the cycles of that.
#include <valgrind/callgrind.h>

#include <iostream>

#include "tb/bench/measure.h"

int main(int argc, char** argv) {
  try {
    tb::BenchOptions options;
    if (argc > 1) options.profile = argv[1];
    tb::Bench bench(options);
    tb::Function a(bench, 0);
    tb::Function b(bench, 1);
    tb::FullLoad load({&a, &b}, /*cycles=*/8000);
    CALLGRIND_START_INSTRUMENTATION;
    const uint64_t cycles = load.run();
    CALLGRIND_STOP_INSTRUMENTATION;
    load.check();
    std::cout << cycles << '\n';
    return EXIT_SUCCESS;
  } catch (const std::exception& error) {
    std::cerr << "instructions: " << error.what() << '\n';
    return EXIT_FAILURE;
  }
}
