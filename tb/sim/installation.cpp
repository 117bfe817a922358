#include "tb/sim/installation.h"

#include <dlfcn.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <fstream>
#include <iostream>
#include <set>
#include <stdexcept>
#include <thread>

#include "tb/models/firmware_image.h"
#include "tb/sim/spawn.h"

namespace tb {
namespace {

namespace fs = std::filesystem;

constexpr const char* kProfiles = "rtl/top/profiles";

// Empty outside a checkout.
fs::path profile_sources() {
  const std::optional<fs::path> tree = source_tree();
  return tree ? *tree / kProfiles : fs::path();
}

// Standard output belongs to the user's command, so the build's goes to standard error.
void make(const std::vector<fs::path>& files) {
  const fs::path tree = source_tree().value_or(fs::path());
  std::vector<std::string> words = {
      "env",
      "-u",
      "MAKEFLAGS",
      "make",
      "-sC",
      tree,
      "-j" + std::to_string(std::max(1U, std::thread::hardware_concurrency())),
      "BUILD=" + installation_root().lexically_relative(tree).string()};
  for (const fs::path& file : files) words.push_back(file.lexically_relative(tree));
  if (!run_program(words, "")) throw std::runtime_error("cannot build " + files.front().string());
}

void* load(const fs::path& library, const char* symbol) {
#ifdef HCA_MODELS_NEED_AVX2
  if (__builtin_cpu_supports("avx2") == 0) {
    throw std::runtime_error("this processor lacks AVX2: build afresh, with MODEL_ARCH= or on it");
  }
#endif
  void* handle = dlopen(library.c_str(), RTLD_NOW | RTLD_LOCAL);
  void* found = handle != nullptr ? dlsym(handle, symbol) : nullptr;
  if (found == nullptr) throw std::runtime_error(dlerror());
  return found;
}

}  // namespace

fs::path installation_root() {
  static const fs::path root = [] {
    Dl_info library{};
    dladdr(reinterpret_cast<void*>(&load_profile), &library);
    return fs::canonical(library.dli_fname).parent_path().parent_path();
  }();
  return root;
}

// The build folder is in the checkout, or in another that is.
std::optional<fs::path> source_tree() {
  const fs::path above = installation_root().parent_path();
  for (const fs::path& folder : {above, above.parent_path()}) {
    if (fs::exists(folder / kProfiles)) return folder;
  }
  return std::nullopt;
}

fs::path default_firmware(const std::string& profile) {
  return installation_root() / "firmware" / profile / "full.img";
}

void prepare_guest_files() {
  const fs::path ready = installation_root() / "guest/ready";
  if (source_tree()) make({ready});
  if (!fs::exists(ready)) {
    throw std::runtime_error("this installation has no guest: `make install-guest` adds it");
  }
}

std::vector<uint8_t> read_firmware(const std::string& path, const std::string& profile,
                                   size_t most) {
  if (!std::ifstream(path))
    throw std::runtime_error("cannot read " + path + ": " + std::strerror(errno));
  std::error_code not_a_file;
  const uintmax_t size = std::filesystem::file_size(path, not_a_file);
  if (not_a_file || size > most) {
    throw std::runtime_error("cannot boot " + path + ": it is not a file of at most " +
                             std::to_string(most) + " bytes");
  }
  std::ifstream file(path, std::ios::binary);
  std::vector<uint8_t> image(std::istreambuf_iterator<char>(file), {});
  const std::string fault = firmware_image_fault(image, profile);
  if (!fault.empty()) throw std::runtime_error("cannot boot " + path + ": " + fault);
  return image;
}

std::vector<std::string> profile_names() {
  std::set<std::string> names;
  std::error_code absent;
  for (const auto& entry : fs::directory_iterator(installation_root() / "lib/hca", absent)) {
    if (fs::exists(entry.path() / "model.so")) names.insert(entry.path().filename());
  }
  for (const auto& entry : fs::directory_iterator(profile_sources(), absent)) {
    if (entry.path().extension() == ".sv") names.insert(entry.path().stem());
  }
  return {names.begin(), names.end()};
}

const Profile& load_profile(const std::string& name, bool with_waves) {
  const std::vector<std::string> names = profile_names();
  if (std::find(names.begin(), names.end(), name) == names.end()) {
    std::string message = "no profile '" + name + "'; the profiles are:";
    for (const std::string& known : names) message += " " + known;
    throw std::invalid_argument(message);
  }

  const fs::path library =
      installation_root() / "lib/hca" / name / (with_waves ? "model-wave.so" : "model.so");
  const bool missing = !fs::exists(library) || !fs::exists(default_firmware(name));
  if (with_waves && !source_tree()) {
    throw std::runtime_error(
        "waveforms need a model that only the hca-sim of a checkout can build");
  }
  if ((missing || with_waves) && source_tree() && fs::exists(profile_sources() / (name + ".sv"))) {
    if (missing) std::cerr << "Building " << library.string() << ", once.\n";
    make({library, default_firmware(name)});
  }

  return *static_cast<const Profile*>(load(library, "hca_profile"));
}

std::unique_ptr<LanesModel> make_lanes_model(uint64_t seed) {
  const fs::path library = installation_root() / "lib/hca/lanes.so";
  if (!fs::exists(library) && source_tree()) make({library});
  return std::unique_ptr<LanesModel>(
      reinterpret_cast<MakeLanesModel*>(load(library, "hca_make_lanes_model"))(seed));
}

}  // namespace tb
