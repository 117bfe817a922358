#include "tb/sim/installation.h"

#include <dlfcn.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <fstream>
#include <iostream>
#include <set>
#include <stdexcept>
#include <thread>

#include "tb/models/firmware_image.h"

namespace tb {
namespace {

namespace fs = std::filesystem;

fs::path source_tree() { return installation_root().parent_path(); }
fs::path profile_sources() { return source_tree() / "rtl/top/profiles"; }

// Standard output belongs to the user's command, so the build's goes to standard error.
void make(const std::vector<fs::path>& files) {
  std::vector<std::string> words = {
      "env",
      "-u",
      "MAKEFLAGS",
      "make",
      "-sC",
      source_tree(),
      "-j" + std::to_string(std::max(1U, std::thread::hardware_concurrency())),
      "BUILD=" + installation_root().filename().string()};
  for (const fs::path& file : files) words.push_back(file.lexically_relative(source_tree()));
  std::vector<char*> arguments(words.size() + 1);
  std::transform(words.begin(), words.end(), arguments.begin(),
                 [](std::string& word) { return word.data(); });

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
  pid_t child = 0;
  int status = posix_spawnp(&child, arguments[0], &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (status != 0 || waitpid(child, &status, 0) != child || status != 0) {
    throw std::runtime_error("cannot build " + files.front().string());
  }
}

void* load(const fs::path& library, const char* symbol) {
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

fs::path default_firmware(const std::string& profile) {
  return installation_root() / "firmware" / profile / "full.img";
}

void prepare_guest_files() {
  if (fs::exists(profile_sources())) make({installation_root() / "guest/ready"});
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
  if ((missing || with_waves) && fs::exists(profile_sources() / (name + ".sv"))) {
    if (missing) std::cerr << "Building " << library.string() << ", once.\n";
    make({library, default_firmware(name)});
  }

  return *static_cast<const Profile*>(load(library, "hca_profile"));
}

std::unique_ptr<LanesModel> make_lanes_model(uint64_t seed) {
  const fs::path library = installation_root() / "lib/hca/lanes.so";
  if (!fs::exists(library) && fs::exists(profile_sources())) make({library});
  return std::unique_ptr<LanesModel>(
      reinterpret_cast<MakeLanesModel*>(load(library, "hca_make_lanes_model"))(seed));
}

}  // namespace tb
