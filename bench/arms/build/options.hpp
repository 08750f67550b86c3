// What the user says about building: one field for each flag.
#pragma once

#include "bench/config/option.hpp"
#include "bench/core/arm.hpp"
#include "bench/system/sandbox.hpp"

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace fuselab::bench::builder {

struct BuildOptions {
    std::filesystem::path repository = "."; // --repo
    std::string onto;                       // --onto
    std::string remote;                     // --remote: where `pr:N` is fetched from
    std::vector<std::string> definitions;   // -D: "NAME=VALUE" or "NAME:TYPE=VALUE"
    std::filesystem::path like;             // --like
    std::vector<std::string> targets;       // --target
    std::vector<std::string> tools;   // further targets that checks want, built where the project has them
    std::string program;              // --program: a target or a path, and its arguments
    std::optional<Driver> driver;     // --driver: how the lab talks to that program
    std::vector<std::string> wrapper; // --wrap
    EnvironmentChanges environment;   // what --env-script sets
    int jobs = 0;                     // --jobs; 0 for the processors that this process may use
    std::filesystem::path cache;      // empty for the user's cache folder
    std::optional<Sandbox> sandbox;   // when the patches are strangers'
    std::optional<double> patch_limit_seconds; // after which the build of a patch counts as hung
};

/// What goes before every command of an arm: the sandbox, in which it may also write to `writable`, and
/// --wrap.
std::vector<std::string> wrapper_of(const BuildOptions& options, const Sandbox::Paths& writable = {});

/// The flags and profile keys that fill `target`, which must outlive them.
Options builder_options(BuildOptions& target);

/// Takes one line for people. A passing line, such as a count of files compiled, may be overwritten by the
/// next.
enum class Note { lasting, passing };
using Progress = std::function<void(Note, std::string_view line)>;

} // namespace fuselab::bench::builder
