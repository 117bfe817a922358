// The figures of `make bench`: each is printed beside its target, and all are written as JSON.
#pragma once

#include <jansson.h>

#include <cstdio>
#include <memory>
#include <numeric>
#include <stdexcept>
#include <string>
#include <utility>

#include "tb/bench/rate.h"

namespace tb {

struct Target {
  enum Kind { kNone, kAtLeast, kAtMost } kind = kNone;
  double bound = 0;
};

class Report {
 public:
  explicit Report(const BenchOptions& options)
      : has_targets_(options.profile == "card" || options.profile == "soc"),
        root_(json_pack("{s:s, s:s, s:I, s:f, s:{}}", "version", HCA_VERSION, "profile",
                        options.profile.c_str(), "cycle_ns",
                        static_cast<json_int_t>(options.cycle_ns), "wire_gigabits",
                        options.gigabits, "figures"),
              json_decref) {
    std::printf("Profile %s, at a nominal %g MHz with a %g Gb/s wire\n", options.profile.c_str(),
                1000 / static_cast<double>(options.cycle_ns), options.gigabits);
  }

  static void heading(const std::string& text) { std::printf("\n%s\n\n", text.c_str()); }

  void add(const std::string& key, const std::string& label, double value, const char* unit,
           Target target = {}) {
    json_t* figure = json_pack("{s:f, s:s}", "value", value, "unit", unit);
    std::printf("  %-46s %9.2f %-9s", label.c_str(), value, unit);
    if (has_targets_ && target.kind != Target::kNone) {
      const bool at_least = target.kind == Target::kAtLeast;
      const bool met = at_least ? value >= target.bound : value <= target.bound;
      std::printf(" at %s %g%s", at_least ? "least" : "most", target.bound, met ? "" : ": MISSED");
      json_object_set_new(figure, at_least ? "at_least" : "at_most", json_real(target.bound));
      json_object_set_new(figure, "met", json_boolean(met));
    }
    std::putchar('\n');
    std::fflush(stdout);
    json_object_set_new(json_object_get(root_.get(), "figures"), key.c_str(), figure);
  }

  // Where the cycles of a figure went, in percent.
  void add_stalls(const std::string& key, const Stalls& stalls) {
    static constexpr std::array<const char*, kStallCauses> kNames = {
        "making packets", "wire", "payload reads", "ACKs", "scheduler", "WQE reads", "no request"};
    const auto all = static_cast<double>(std::accumulate(stalls.begin(), stalls.end(), uint64_t{}));
    json_t* parts = json_object();
    const char* lead = "      cycles:";
    for (size_t cause = 0; cause < kStallCauses; cause++) {
      const double percent = 100 * static_cast<double>(stalls[cause]) / all;
      json_object_set_new(parts, kNames[cause], json_real(percent));
      if (percent >= 0.5)
        std::printf("%s %.0f%% %s", std::exchange(lead, ","), percent, kNames[cause]);
    }
    std::putchar('\n');
    json_t* figure = json_object_get(json_object_get(root_.get(), "figures"), key.c_str());
    json_object_set_new(figure, "cycles_percent", parts);
  }

  void write(const std::string& path) const {
    if (json_dump_file(root_.get(), path.c_str(), JSON_INDENT(2) | JSON_REAL_PRECISION(6)) != 0) {
      throw std::runtime_error("cannot write " + path);
    }
    std::printf("\nWritten to %s\n", path.c_str());
  }

 private:
  bool has_targets_;
  std::unique_ptr<json_t, void (*)(json_t*)> root_;
};

}  // namespace tb
