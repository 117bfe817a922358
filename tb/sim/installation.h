// Where the files that the simulator loads are, relative to its own library.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "tb/sim/lanes_model.h"
#include "tb/sim/model.h"

namespace tb {

// The folder that holds bin/, lib/ and firmware/.
std::filesystem::path installation_root();
std::optional<std::filesystem::path> source_tree();  // None once it is installed.
std::filesystem::path default_firmware(const std::string& profile);

// In a source tree, has make bring up to date all that a guest needs.
void prepare_guest_files();

// Those that are built, and in a source tree those that could be.
std::vector<std::string> profile_names();

// In a source tree, makes a model that is missing first, and always brings one with waveforms up
// to date, since no ordinary target does. Throws std::invalid_argument for an unknown name.
const Profile& load_profile(const std::string& name, bool with_waves);

// In a source tree, makes its library first if that is missing.
std::unique_ptr<LanesModel> make_lanes_model(uint64_t seed);

// Throws std::runtime_error, with the cause, unless it is that profile's image of up to `most`
// bytes.
std::vector<uint8_t> read_firmware(const std::string& path, const std::string& profile,
                                   size_t most);

}  // namespace tb
