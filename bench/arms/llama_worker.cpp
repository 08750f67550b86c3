#include "bench/arms/llama_worker.hpp"

#include "bench/arms/build/build_log.hpp"
#include "bench/core/shell_words.hpp"
#include "bench/system/capture.hpp"
#include "bench/system/files.hpp"
#include "bench/system/folders.hpp"
#include "bench/system/sha256.hpp"
#include "engine/base/strings.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <set>
#include <sstream>

namespace fuselab::bench {
namespace {

namespace fs = std::filesystem;
using Words = std::vector<std::string>;

constexpr const char* probe_source = "bench/arms/workers/llama/probe/probe.cpp";

std::set<fs::path> files_under(const fs::path& folder) {
    std::set<fs::path> files;
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder)) {
        if (entry.is_regular_file()) {
            files.insert(entry.path());
        }
    }
    return files;
}

/// A prefix's include/ may hold thousands of other packages' headers.
std::set<fs::path> llama_headers(const LlamaBuild& build) {
    std::set<fs::path> headers;
    for (const fs::path& folder : build.headers) {
        for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
            const std::string name = entry.path().filename();
            if (name.ends_with(".h") && (name.starts_with("llama") || name.starts_with("gg"))) {
                headers.insert(entry.path());
            }
        }
    }
    return headers;
}

/// By content and not by place, so that a base and its patch share one compile.
std::string object_key(const fs::path& kit, const LlamaBuild& build, const Words& compiler) {
    std::multiset<std::string> sums;
    for (const std::set<fs::path>& files : {files_under(kit), llama_headers(build)}) {
        for (const fs::path& file : files) {
            sums.insert(sha256_of_file(file));
        }
    }
    return sha256(fmt::format("{} {}", compiler, sums)).substr(0, 16);
}

/// A rebuild keeps its worker unless the libraries' versions, and so perhaps their sonames, change.
std::string program_key(const LlamaBuild& build) {
    std::string libraries = build.libraries;
    for (const char* name : {"libllama.so", "libggml.so", "libggml-base.so"}) {
        libraries += fs::weakly_canonical(build.libraries / name).string();
    }
    return sha256(libraries).substr(0, 16);
}

Words compiler_of(const WorkerToolchain& toolchain) {
    Words named = split_words(environment_value("CXX", toolchain.environment).value_or(""));
    if (named.empty()) {
        named = {"c++"};
    }
    named.insert(named.begin(), toolchain.wrapper.begin(), toolchain.wrapper.end());
    return named;
}

fs::path folder_for(const fs::path& kit, const LlamaBuild& build, const WorkerToolchain& toolchain) {
    const fs::path workers = toolchain.folder.empty() ? cache_folder() / "llama-workers" : toolchain.folder;
    return workers / object_key(kit, build, compiler_of(toolchain));
}

/// One translation unit, so that the standard headers are read once.
Words compile_arguments(const fs::path& kit, const LlamaBuild& build, const fs::path& scratch) {
    std::string includes;
    for (const fs::path& file : files_under(kit)) {
        if (file.extension() == ".cpp" && file != kit / probe_source) {
            includes += fmt::format("#include \"{}\"\n", file.lexically_relative(kit).string());
        }
    }
    write_file(scratch / "worker.cpp", includes);
    Words arguments{"-std=c++20", "-O1", "-w", "-pthread", "-c", scratch / "worker.cpp", "-I", kit};
    for (const fs::path& folder : build.headers) {
        arguments.insert(arguments.end(), {"-I", folder});
    }
    return arguments;
}

/// A RUNPATH, as llama.cpp's own programs have: the worker loads the libraries that llama-bench would.
/// Theirs may need a GPU driver or a newer C++ runtime than the linker sees.
Words link_arguments(const fs::path& object, const LlamaBuild& build) {
    return {object,
            "-pthread",
            "-L",
            build.libraries,
            "-Wl,--no-as-needed",
            "-lllama",
            "-lggml",
            "-lggml-base",
            "-ldl",
            "-Xlinker",
            "-rpath",
            "-Xlinker",
            build.libraries,
            "-Wl,--enable-new-dtags",
            "-Wl,--allow-shlib-undefined"};
}

/// The result appears whole or not at all.
std::optional<Failure> produce(const fs::path& result, Words command, const Words& arguments,
                               const WorkerToolchain& toolchain) {
    constexpr double limit_seconds = 600;
    if (!find_program(command.front(), toolchain.environment)) {
        return Failure{Status::unsupported,
                       fmt::format("the llama.cpp worker needs a C++ compiler, and '{}' was not found",
                                   command.front())};
    }
    const fs::path partial = result.string() + ".partial";
    command.insert(command.end(), arguments.begin(), arguments.end());
    command.insert(command.end(), {"-o", partial});
    const Captured run = capture({command, toolchain.environment}, {.deadline = deadline_in(limit_seconds),
                                                                    .errors = ErrorStream::with_output});
    if (!run.exit.succeeded()) {
        const std::string cause =
            run.output.empty() ? "the compiler " + run.exit.describe() : builder::first_error(run.output);
        return Failure{Status::unsupported,
                       "the llama.cpp worker does not compile against this build: " + cause,
                       last_lines(run.output, 40)};
    }
    fs::rename(partial, result);
    return std::nullopt;
}

} // namespace

Outcome<Words> llama_worker_command(const LlamaBuild& build, const WorkerToolchain& toolchain) {
    if (build.libraries.empty() || build.headers.empty()) {
        return Failure{Status::unsupported,
                       fmt::format("{} has no {}, which the worker needs", build.root.string(),
                                   build.libraries.empty() ? "libllama.so" : "llama.h")};
    }
    const fs::path kit = support_file("share/fuselab/llama-worker");
    const Words compiler = compiler_of(toolchain);
    const fs::path folder = folder_for(kit, build, toolchain);
    const fs::path object = folder / "worker.o";
    const fs::path program = folder / program_key(build) / "fuselab-llama-worker";
    make_folders(program.parent_path());
    FileLock lock(folder / "lock");
    lock.lock();

    if (!fs::exists(object)) {
        if (toolchain.on_progress) {
            toolchain.on_progress("compiling the llama.cpp worker for " + build.root.string());
        }
        if (auto failure = produce(object, compiler, compile_arguments(kit, build, folder), toolchain)) {
            return *failure;
        }
    }
    if (!fs::exists(program)) {
        if (auto failure = produce(program, compiler, link_arguments(object, build), toolchain)) {
            return *failure;
        }
    }
    return Words{program, build.root / "bin", build.libraries};
}

Outcome<fs::path> llama_bench_probe(const LlamaBuild& build, const WorkerToolchain& toolchain) {
    const fs::path kit = support_file("share/fuselab/llama-worker");
    const fs::path probe = folder_for(kit, build, toolchain) / "probe.so";
    make_folders(probe.parent_path());
    FileLock lock(probe.parent_path() / "lock");
    lock.lock();
    Words arguments{"-std=c++20", "-w", "-shared", "-fPIC", kit / probe_source};
    for (const fs::path& folder : build.headers) {
        arguments.insert(arguments.end(), {"-I", folder});
    }
    if (!fs::exists(probe)) {
        if (auto failure = produce(probe, compiler_of(toolchain), arguments, toolchain)) {
            return *failure;
        }
    }
    return probe;
}

} // namespace fuselab::bench
