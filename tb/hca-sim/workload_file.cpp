#include "tb/hca-sim/workload_file.h"

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <fstream>
#include <map>
#include <regex>
#include <set>
#include <sstream>

namespace tb {
namespace {

constexpr unsigned kVersion = 1;
constexpr size_t kMostFileBytes = 65536, kMostWordBytes = 64, kMostFlows = 256;
constexpr uint64_t kMostMicroseconds = 1'000'000, kMostMessageBytes = 4 << 20;
constexpr uint64_t kMostUnderWay = 16384;

using Words = std::vector<std::string>;
using Error = std::invalid_argument;

std::string lower(std::string text) {
  for (char& c : text) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return text;
}

// The KEY=VALUE words of a line. Each is taken once, and any that is left is an error.
class Keys {
 public:
  Keys(const Words& words, size_t first) {
    for (size_t i = first; i < words.size(); i++) {
      const size_t equals = words[i].find('=');
      if (equals == std::string::npos) throw Error("'" + words[i] + "' is not KEY=VALUE");
      const std::string key = lower(words[i].substr(0, equals));
      if (!values_.emplace(key, words[i].substr(equals + 1)).second) {
        throw Error(key + "= is given twice");
      }
    }
  }

  std::optional<std::string> text(const std::string& key) {
    known_ += " " + key + "=";
    const auto found = values_.extract(key);
    return found ? std::optional(found.mapped()) : std::nullopt;
  }

  std::optional<uint64_t> number(const std::string& key, uint64_t least, uint64_t most) {
    const auto value = text(key);
    return value ? std::optional(parse_integer(key, *value, least, most)) : std::nullopt;
  }

  void refuse_the_rest() const {
    if (!values_.empty()) throw Error("'" + values_.begin()->first + "' is none of" + known_);
  }

  [[nodiscard]] const std::map<std::string, std::string>& rest() const { return values_; }

 private:
  std::map<std::string, std::string> values_;
  std::string known_;
};

class Parser {
 public:
  void parse_line(const Words& words) {
    const std::string kind = lower(words[0]);
    if (kind == "flow") return parse_flow(Keys(words, 1));
    if (kind == "share") return parse_share(words);
    if (kind == "set") return parse_settings(Keys(words, 1));
    if (kind != "version" && kind != "duration_us" && kind != "interval_us") {
      throw Error("'" + words[0] +
                  "' is none of version, duration_us, interval_us, set, share, flow");
    }
    if (words.size() != 2) throw Error(kind + " takes one number");
    if (!given_.insert(kind).second) throw Error(kind + " is given twice");
    const uint64_t number = parse_integer(kind, words[1], 1, kMostMicroseconds);
    if (kind == "duration_us") file_.duration_ns = number * kMicrosecond;
    if (kind == "interval_us") file_.interval_ns = number * kMicrosecond;
    if (kind == "version" && number != kVersion) {
      throw Error("this hca-sim reads only version " + std::to_string(kVersion));
    }
  }

  WorkloadFile finish() {
    if (file_.flows.empty()) throw Error("it has no flow");
    if (file_.duration_ns == 0) throw Error("it has no duration_us");
    if (file_.interval_ns == 0) file_.interval_ns = file_.duration_ns;
    return file_;
  }

 private:
  WorkloadFile::Device device(const std::string& name) {
    static const std::regex kName("hca([0-9]+)(v([0-9]+))?", std::regex::icase);
    std::smatch parts;
    if (!std::regex_match(name, parts, kName)) {
      throw Error("'" + name + "' is no device, such as hca0 or hca1v0");
    }
    WorkloadFile::Device found;
    found.node = parse_integer("the node of " + name, parts[1], 0, Fabric::kMaxNodes - 1);
    if (parts[3].matched) {
      found.function = parse_integer("the VF of " + name, parts[3], 0, UINT16_MAX - 1) + 1;
    }
    file_.nodes = std::max(file_.nodes, found.node + 1);
    file_.vfs = std::max(file_.vfs, found.function);
    return found;
  }

  void parse_settings(const Keys& keys) {
    if (keys.rest().empty()) throw Error("set takes KEY=VALUE");
    for (const auto& [key, value] : keys.rest()) {
      BenchOptions().set(key, value);
      if (!given_.insert(key).second) throw Error(key + " is set twice");
      file_.settings.emplace_back(key, value);
    }
  }

  void parse_share(const Words& words) {
    if (words.size() < 3) throw Error("share takes a device, and weight= or rate=");
    Keys keys(words, 2);
    file_.shares.push_back({device(words[1]), keys.number("weight", 1, HCA_MAX_WEIGHT),
                            keys.number("rate", HCA_MIN_MEGABITS, HCA_MAX_MEGABITS)});
    keys.refuse_the_rest();
  }

  void parse_flow(Keys keys) {
    static const std::map<std::string, hca_wqe_op> kOps = {
        {"write", HCA_WQE_OP_WRITE}, {"read", HCA_WQE_OP_READ}, {"send", HCA_WQE_OP_SEND}};
    // Nothing that a CSV would have to quote, or that a spreadsheet would compute.
    static const std::regex kName("[A-Za-z][A-Za-z0-9_.-]*");

    if (file_.flows.size() == kMostFlows) {
      throw Error("a workload has at most " + std::to_string(kMostFlows) + " flows");
    }
    const std::string name =
        keys.text("name").value_or("flow" + std::to_string(file_.flows.size()));
    const auto from = keys.text("from"), to = keys.text("to");
    const std::string op = keys.text("op").value_or("write");
    FlowShape shape;
    shape.bytes = keys.number("bytes", 1, kMostMessageBytes).value_or(shape.bytes);
    shape.qps = keys.number("qps", 1, kMostUnderWay).value_or(shape.qps);
    shape.depth = keys.number("depth", 1, kMostUnderWay).value_or(shape.depth);
    shape.gap_ns = keys.number("gap_ns", 0, kSecond).value_or(0);
    shape.start_ns = keys.number("start_us", 0, kMostMicroseconds).value_or(0) * kMicrosecond;
    if (const auto stop = keys.number("stop_us", 0, kMostMicroseconds)) {
      shape.stop_ns = *stop * kMicrosecond;
    }
    keys.refuse_the_rest();

    if (!from || !to) throw Error("a flow needs from= and to=");
    if (!std::regex_match(name, kName)) {
      throw Error("a name is a letter and then letters, digits and _.- only, not '" + name + "'");
    }
    if (!given_.insert("flow " + name).second) throw Error("two flows are named " + name);
    if (kOps.count(lower(op)) == 0) throw Error("op takes write, read or send, not '" + op + "'");
    if (shape.stop_ns <= shape.start_ns) throw Error("stop_us is not after start_us");
    if (uint64_t{shape.qps} * shape.depth > kMostUnderWay) {
      throw Error("qps times depth is at most " + std::to_string(kMostUnderWay));
    }
    shape.op = kOps.at(lower(op));
    file_.flows.push_back({name, device(*from), device(*to), shape});
  }

  WorkloadFile file_;
  std::set<std::string> given_;
};

// Without a byte-order mark, and with every line ended by a line feed.
std::string read_text(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  std::string bytes(kMostFileBytes + 1, '\0');
  file.read(bytes.data(), static_cast<std::streamsize>(bytes.size()));
  if (!file && !file.eof()) throw Error(std::strerror(errno));
  bytes.resize(file.gcount());
  if (bytes.size() > kMostFileBytes) {
    throw Error("it is longer than " + std::to_string(kMostFileBytes) + " bytes");
  }
  if (bytes.find('\0') != std::string::npos) throw Error("it is not UTF-8 text");
  if (bytes.compare(0, 3, "\xef\xbb\xbf") == 0) bytes.erase(0, 3);
  return std::regex_replace(bytes, std::regex("\r\n?"), "\n");
}

Words split(const std::string& line) {
  std::istringstream stream(line.substr(0, line.find('#')));
  Words words;
  for (std::string word; stream >> word;) {
    if (!words.empty() && (word.front() == '=' || words.back().back() == '=')) {
      words.back() += word;
    } else {
      words.push_back(word);
    }
    if (words.back().size() > kMostWordBytes) {
      throw Error("a word is longer than " + std::to_string(kMostWordBytes) + " bytes");
    }
  }
  return words;
}

}  // namespace

WorkloadFile read_workload(const std::string& path) {
  std::string place = path;
  try {
    std::istringstream text(read_text(path));
    Parser parser;
    unsigned number = 0;
    for (std::string line; std::getline(text, line);) {
      place = path + ":" + std::to_string(++number);
      if (const Words words = split(line); !words.empty()) parser.parse_line(words);
    }
    place = path;
    return parser.finish();
  } catch (const Error& error) {
    throw Error(place + ": " + error.what());
  }
}

}  // namespace tb
