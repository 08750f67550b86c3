#include "bench/measure/schedule/proof.hpp"

#include "bench/core/device.hpp"
#include "bench/core/differences.hpp"
#include "bench/system/command.hpp"
#include "bench/system/files.hpp"
#include "bench/system/sha256.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

namespace fuselab::bench {
namespace {

namespace fs = std::filesystem;

/// The llama.cpp worker is linked anew for each build, and holds none of its kernels.
std::set<fs::path> own_files(const Arm& arm) {
    std::set<fs::path> files;
    if (arm.command.empty() || arm.build_failure ||
        (arm.family == Family::llama_cpp && arm.driver == Driver::worker)) {
        return files;
    }
    if (const auto program = find_program(arm.command.front(), arm.environment)) {
        files.insert(fs::weakly_canonical(*program));
    }
    constexpr std::uintmax_t largest_script_bytes = 1U << 20U;
    if (std::error_code no_file;
        arm.command.size() > 1 && fs::file_size(arm.command[1], no_file) <= largest_script_bytes) {
        files.insert(fs::weakly_canonical(arm.command[1]));
    }
    return files;
}

/// One build may lie inside the other's folder, as build/ does in a checkout.
bool belongs_to(const std::string& path, const Arm& owner, const Arm& rival) {
    return is_inside(path, owner.folder) &&
           !(is_inside(rival.folder, owner.folder) && is_inside(path, rival.folder));
}

/// An arm that was built from a git tree holds only its own products, so any of them that it took from
/// elsewhere is another build's.
void require_built_libraries(const Arm& arm) {
    if (!arm.facts.contains("tree") || arm.folder.empty()) {
        return;
    }
    std::set<fs::path> built;
    for (const fs::directory_entry& file : fs::recursive_directory_iterator(arm.folder)) {
        if (file.path().filename().string().find(".so") != std::string::npos) {
            built.insert(file.path().filename());
        }
    }
    for (const auto& [path, sum] : arm.files) {
        if (!is_inside(path, arm.folder) && built.contains(fs::path(path).filename())) {
            throw Error(ErrorKind::bad_input,
                        fmt::format("{} loaded {} in place of the library that it built, so both arms may "
                                    "load the same library",
                                    arm.text, path),
                        "take that folder out of LD_LIBRARY_PATH");
        }
    }
}

void require_own_libraries(const Arm& base, const Arm& patch) {
    if (base.folder.empty() || patch.folder.empty() || base.folder == patch.folder) {
        return;
    }
    const std::string remedy = "check LD_LIBRARY_PATH, and the RUNPATH of a build that was copied";
    std::optional<std::string> shared;
    bool has_unshared = false;
    for (const auto& [arm, rival] : {std::pair(&patch, &base), std::pair(&base, &patch)}) {
        for (const auto& [path, sum] : arm->files) {
            if (belongs_to(path, *rival, *arm)) {
                throw Error(ErrorKind::bad_input,
                            fmt::format("both arms load the same library: {} loaded {}, which is {}'s",
                                        arm->text, path, rival->text),
                            remedy);
            }
            if (is_llama_library(path) && rival->files.contains(path)) {
                shared = path;
            } else if (is_llama_library(path)) {
                has_unshared = true;
            }
        }
    }
    if (shared && !has_unshared) {
        throw Error(ErrorKind::bad_input, fmt::format("both arms load the same library: {}", *shared),
                    remedy);
    }
}

bool loaded_gpu_back_end(const Arm& arm) {
    constexpr std::array back_ends{"libggml-cuda", "libggml-hip", "libggml-sycl", "libggml-musa"};
    return std::ranges::any_of(arm.files, [&](const auto& file) {
        return std::ranges::any_of(
            back_ends, [&](const char* name) { return file.first.find(name) != std::string::npos; });
    });
}

/// Why the cell is a GPU cell for this side, if it is.
std::optional<std::string> gpu_expected(const Run& run, const Cell& cell, Side side) {
    if (const auto devices = find(cell.settings, setting::devices); devices && !names_cpu(*devices)) {
        return fmt::format("{} was asked for", *devices);
    }
    if (ran_on_gpu(cell.loaded[other(side)])) {
        return fmt::format("the {} ran on a GPU", name_of(other(side)));
    }
    if (run.arm(cell, side).family == Family::llama_cpp && has(cell.settings, setting::tensor_split)) {
        return "a tensor split was asked for";
    }
    const std::optional<std::int64_t> layers = find(cell.settings, setting::gpu_layers);
    if (has(cell.settings, setting::devices) || layers == 0) {
        return std::nullopt;
    }
    if (layers) {
        return fmt::format("-ngl {} was asked for", *layers);
    }
    if (loaded_gpu_back_end(run.arm(cell, side))) {
        return "it has a GPU back end";
    }
    return std::nullopt;
}

} // namespace

void add_fingerprints(Arm& arm, std::set<fs::path> libraries) {
    libraries.merge(own_files(arm));
    add_sums(arm.files, libraries, arm.wrapper);
}

bool ran_on_gpu(const Properties& loaded) {
    const std::string devices = find(loaded, reported::devices).value_or("");
    return !devices.empty() && !names_cpu(devices);
}

bool ran_on_cpu(const Properties& loaded) {
    return names_cpu(find(loaded, reported::devices).value_or(""));
}

void require_good_input(const Run& run, const Cell& cell) {
    for (const Side side : both_sides) {
        const Arm& arm = run.arm(cell, side);
        const std::optional<Failure>& failure = cell.failures[side];
        if (failure && failure->bad_input && arm.family == Family::engine && arm.folder.empty()) {
            throw Error(ErrorKind::bad_input, failure->message);
        }
    }
}

void require_sound(const Run& run, const Cell& cell) {
    require_own_libraries(run.arm(cell, Side::base), run.arm(cell, Side::patch));
    for (const Side side : both_sides) {
        const Arm& arm = run.arm(cell, side);
        require_built_libraries(arm);
        if (const auto reason = gpu_expected(run, cell, side); reason && ran_on_cpu(cell.loaded[side])) {
            throw Error(
                ErrorKind::bad_input,
                fmt::format("the {} ({}) ran on the CPU, although {}", name_of(side), arm.text, *reason),
                "check that its GPU back end starts, or compare on the CPU with --device CPU");
        }
    }
}

} // namespace fuselab::bench
