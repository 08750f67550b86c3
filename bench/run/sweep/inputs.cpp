#include "bench/run/sweep/inputs.hpp"

#include "bench/config/values.hpp"
#include "bench/system/sha256.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>

namespace fuselab::bench {
namespace {

Error changed(const std::string& what) {
    return {ErrorKind::bad_input, fmt::format("the run cannot go on, since {} has changed", what),
            "put it back, or start a new run"};
}

bool steers_arms(std::string_view variable) {
    constexpr std::array prefixes{"GGML_", "LLAMA_", "OMP_", "LD_LIBRARY_PATH=", "LD_PRELOAD="};
    return std::ranges::any_of(prefixes, [&](const char* prefix) { return variable.starts_with(prefix); });
}

void require_sum(const std::string& path, const std::string& sum) {
    if (access(path.c_str(), R_OK) != 0 || cached_sha256_of_file(path) != sum) {
        throw changed("the file " + path);
    }
}

} // namespace

std::map<std::string, std::string> current_inputs(const Run& run) {
    std::map<std::string, std::string> inputs;
    for (char** entry = environ; *entry != nullptr; ++entry) {
        if (const std::string variable = *entry; steers_arms(variable)) {
            // As a sum, since it may be a key.
            inputs["the variable " + variable.substr(0, variable.find('='))] = sha256(variable);
        }
    }
    for (const Cell& cell : run.cells) {
        // Reading a model whole could take minutes.
        std::error_code no_file;
        const auto bytes = std::filesystem::file_size(expand_home(cell.model), no_file);
        if (!no_file) {
            const auto written = std::filesystem::last_write_time(expand_home(cell.model), no_file);
            inputs["the model " + cell.model] =
                fmt::format("{} {}", bytes, written.time_since_epoch().count());
        }
    }
    return inputs;
}

void note_files(Run& run, const std::string& host) {
    for (const Arm& arm : run.arms) {
        for (const auto& [path, sum] : arm.files) {
            run.origin.files_by_host.emplace(host + ":" + path, sum);
        }
    }
}

void require_same_inputs(const Run& run) {
    std::vector<std::pair<std::string, std::string>> differing;
    std::ranges::set_symmetric_difference(run.origin.inputs, current_inputs(run),
                                          std::back_inserter(differing));
    if (!differing.empty()) {
        throw changed(differing.front().first);
    }
}

void require_same_files(const Run& run, const std::string& host) {
    for (const auto& [place, sum] : run.origin.files_by_host) {
        if (place.starts_with(host + ":")) {
            require_sum(place.substr(host.size() + 1), sum);
        }
    }
    if (run.origin.files_by_host.empty()) {
        for (const Arm& arm : run.arms) {
            for (const auto& [path, sum] : arm.files) {
                require_sum(path, sum);
            }
        }
    }
}

void require_same_gpu(const Cell& before, const Cell& now) {
    for (const Side side : both_sides) {
        const auto gpu = find(before.loaded[side], reported::gpu);
        if (!before.blocks.empty() && find(now.loaded[side], reported::gpu) != gpu) {
            throw changed(fmt::format("the device of cell {} ({})", before.id, gpu.value_or("no GPU")));
        }
    }
}

} // namespace fuselab::bench
