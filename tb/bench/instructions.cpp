// For callgrind, which counts only while the nodes are fully loaded. Prints the cycles of that.
#include <valgrind/callgrind.h>

#include <iostream>

#include "tb/bench/measure.h"

int main(int argc, char** argv) {
  try {
    tb::BenchOptions options;
    if (argc > 1) options.profile = argv[1];
    if (argc > 2) options.nodes = std::stoul(argv[2]);
    tb::Bench bench(options);
    std::deque<tb::Function> functions;
    std::vector<tb::Function*> list;
    for (unsigned node = 0; node < options.nodes; node++) {
      list.push_back(&functions.emplace_back(bench, node));
    }
    tb::FullLoad load(list, /*cycles=*/8000);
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
