#include "bench/run/sweep/inputs.hpp"

#include "bench/config/values.hpp"
#include "bench/system/files.hpp"
#include "bench/system/model_parts.hpp"
#include "bench/system/sha256.hpp"
#include "engine/base/strings.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <regex>
#include <set>
#include <utility>

namespace fuselab::bench {
namespace {

namespace fs = std::filesystem;

constexpr std::uintmax_t largest_script_bytes = 1U << 20U;
constexpr std::string_view file_label = "the file ";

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

/// A script, and those beside it that it mentions, as it does when it imports or sources them.
void add_script(std::set<fs::path>& files, const fs::path& file) {
    std::error_code absent;
    if (!fs::is_regular_file(file, absent) || access(file.c_str(), R_OK) != 0 ||
        !files.insert(file.lexically_normal()).second || !file.has_extension() ||
        fs::file_size(file) > largest_script_bytes) {
        return;
    }
    const std::string text = read_file(file);
    for (const fs::path& other :
         fs::directory_iterator(file.has_parent_path() ? file.parent_path() : ".", absent)) {
        if (other.extension() == file.extension() && contains(text, other.stem().string())) {
            add_script(files, other);
        }
    }
}

/// The files that the user's own command names, wherever in it, but for those that it plainly writes.
std::set<fs::path> files_named_by(const Arm& arm) {
    std::set<fs::path> files;
    std::string before;
    const auto take = [&](const std::string& word) {
        const std::string flag = std::exchange(before, word);
        const bool is_written = flag == ">" || flag == "-o" ||
                                (flag.starts_with("--") && (contains(flag, "out") || contains(flag, "log")));
        if (!is_written && !word.empty()) {
            add_script(files, flag == "-m" && !contains(word, "/") ? replaced(word, ".", "/") + ".py"
                                                                   : expand_home(word));
        }
    };
    static const std::regex piece(R"regex(>|[^\s=<>|&;()"']+)regex");
    for (const std::string& word : arm.family == Family::other ? arm.command : std::vector<std::string>()) {
        if (std::error_code absent; fs::exists(word, absent)) {
            take(word);
            continue;
        }
        for (std::sregex_iterator part(word.begin(), word.end(), piece); part != std::sregex_iterator();
             ++part) {
            take(part->str());
        }
    }
    return files;
}

/// By its time for a large file, since reading a model whole could take minutes.
std::string mark_of(const fs::path& file) {
    std::error_code absent;
    const std::uintmax_t bytes = fs::file_size(file, absent);
    return bytes <= largest_script_bytes
               ? sha256(read_file(file))
               : fmt::format("{} {}", bytes, fs::last_write_time(file, absent).time_since_epoch().count());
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
    std::set<std::string> models;
    for (const Cell& cell : run.cells) {
        models.insert({cell.model, find(cell.settings, setting::lora).value_or(cell.model)});
    }
    for (const std::string& model : models) {
        for (const std::filesystem::path& part : model_parts(model)) {
            // Reading a model whole could take minutes.
            std::error_code no_file;
            const auto bytes = std::filesystem::file_size(expand_home(part), no_file);
            if (!no_file) {
                const auto written = std::filesystem::last_write_time(expand_home(part), no_file);
                inputs["the model " + part.string()] =
                    fmt::format("{} {}", bytes, written.time_since_epoch().count());
            }
        }
    }
    for (const Arm& arm : run.arms) {
        for (const fs::path& file : files_named_by(arm)) {
            inputs[std::string(file_label) + file.string()] = mark_of(file);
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
    std::map<std::string, std::string> now = current_inputs(run);
    std::erase_if(now, [&](const auto& input) { // what has appeared since is the arms' own work
        return input.first.starts_with(file_label) && !run.origin.inputs.contains(input.first);
    });
    std::ranges::set_symmetric_difference(run.origin.inputs, now, std::back_inserter(differing));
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
