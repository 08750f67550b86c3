#include "bench/arms/build/builder.hpp"

#include "bench/arms/build/compilation.hpp"
#include "bench/arms/build/defaults.hpp"
#include "bench/arms/build/sources.hpp"
#include "bench/core/shell_words.hpp"
#include "bench/core/side.hpp"
#include "bench/system/folders.hpp"
#include "engine/base/error.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

namespace fuselab::bench::builder {
namespace {

namespace fs = std::filesystem;

/// "2 of 340 files: a.cu, b.cu"
std::string describe_compiled(const Manifest& manifest) {
    constexpr std::size_t most_names = 4;
    const std::size_t count = manifest.compiled.size();
    std::string counts = fmt::format("{} of {} files", count, manifest.objects);
    if (count == 0 || count == manifest.objects) {
        return counts;
    }
    return fmt::format("{}: {}{}", counts,
                       fmt::join(std::span(manifest.compiled).first(std::min(count, most_names)), ", "),
                       count > most_names ? ", ..." : "");
}

class Builder {
public:
    Builder(const Repository& repository, const Configuration& configuration, const BuildOptions& options,
            const Progress& progress)
        : repository_(repository),
          configuration_(configuration),
          options_(options),
          progress_(progress),
          program_(split_words(options.program)) {}

    BuiltArm build(Side side, const Source& source) {
        const std::string identity =
            fmt::format("{}\n{}\n{}{}", source.tree, configuration_.identity_of_arms(), options_.targets,
                        program_.empty() ? "" : program_.front());
        const CacheEntry entry(repository_.cache(), CacheKind::builds, identity);
        const std::string title = fmt::format("the {} ({})", name_of(side), source.text);
        BuiltArm arm{source.text, source.facts};
        arm.lease = entry.lease();

        std::optional<Manifest> manifest = usable_snapshot(entry.folder(), title);
        if (!manifest && !stage_) {
            stage_.emplace(repository_, configuration_.identity, progress_);
            manifest = usable_snapshot(entry.folder(), {}); // whoever held the stage may have built it
        }
        arm.cached = manifest.has_value();
        if (!arm.cached && options_.sandbox && side == Side::patch) {
            stage_->use_a_copy();
        }
        if (arm.cached) {
            progress_(Note::lasting,
                      fmt::format("{} is cached: {}", title, (entry.folder() / "build").string()));
        } else if (const Outcome<Manifest> compiled =
                       compile_logged(side, title, source, identity, entry.folder())) {
            manifest = *compiled;
        } else {
            arm.failure = compiled.failure();
            return arm;
        }
        entry.mark_used(
            fmt::format("{} {} (tree {})", manifest->project, source.text, abbreviated(source.tree)));
        describe(arm, *manifest, entry.folder());
        manifests_.push_back(*manifest);
        return arm;
    }

    /// A patch may bring an option of its own, so one is misspelt only when no arm reads it.
    void warn_of_options(std::vector<std::string>& warnings) const {
        if (manifests_.empty()) {
            return;
        }
        if (const auto plain = std::ranges::find(manifests_, "-O0", &Manifest::optimisation);
            plain != manifests_.end()) {
            warnings.push_back(fmt::format("arms built with -O0 ({}) give timings that say little",
                                           plain->build_type.empty() ? "no build type" : plain->build_type));
        }
        for (const std::string& name : configuration_.typed) {
            const auto ignores = [&](const Manifest& manifest) {
                return std::ranges::count(manifest.unused_variables, name) > 0;
            };
            if (!name.starts_with("CMAKE_") && std::ranges::all_of(manifests_, ignores)) {
                warnings.push_back(fmt::format("the project does not use -D{}", name));
            }
        }
        if (!configuration_.like_project.empty() &&
            configuration_.like_project != manifests_.front().project) {
            warnings.push_back(fmt::format("--like names a build of {}, but the repository is {}",
                                           configuration_.like_project, manifests_.front().project));
        }
    }

private:
    /// Says why one that is there will not do, if it has a title.
    [[nodiscard]] std::optional<Manifest> usable_snapshot(const fs::path& folder,
                                                          const std::string& title) const {
        std::optional<Manifest> manifest = load_snapshot(folder);
        if (!manifest || !std::ranges::all_of(options_.tools, [&](const std::string& tool) {
                return manifest->tools.contains(tool);
            })) {
            return std::nullopt;
        }
        for (const Marks* marks : {&manifest->outside.files, &manifest->outside.folders}) {
            if (const std::optional<std::string> changed = first_changed(*marks, options_)) {
                if (!title.empty()) {
                    progress_(Note::lasting,
                              fmt::format("{} is out of date, since {} has changed", title, *changed));
                }
                return std::nullopt;
            }
        }
        return manifest;
    }

    Outcome<Manifest> compile_logged(Side side, const std::string& title, const Source& source,
                                     const std::string& identity, const fs::path& folder) {
        const CacheEntry log(repository_.cache(), CacheKind::logs,
                             repository_.common_folder().string() + identity);
        const std::shared_ptr<FileLock> lease = log.lease();
        log.mark_used(source.text);
        BuildOptions options = options_;
        if (const std::optional<Manifest> earlier =
                load_snapshot(folder)) { // other runs count on its programs
            std::ranges::copy(earlier->tools, std::back_inserter(options.tools));
        }
        const auto start = std::chrono::steady_clock::now();
        Outcome<Manifest> outcome =
            compile(*stage_,
                    {title, source.tree, log.folder() / "build.log", folder,
                     side == Side::patch ? options_.patch_limit_seconds : std::nullopt},
                    configuration_, options, progress_);
        if (outcome) {
            fs::remove_all(log.folder()); // the arm has a copy
            const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
            progress_(Note::lasting,
                      fmt::format("built {} in {:.1f} s, compiling {}; folder: {}", title, elapsed.count(),
                                  describe_compiled(*outcome), (folder / "build").string()));
        }
        return outcome;
    }

    void describe(BuiltArm& arm, const Manifest& manifest, const fs::path& folder) const {
        arm.folder = folder / "build";
        arm.family = manifest.family;
        arm.compiled = manifest.compiled;
        if (!manifest.program.empty()) {
            arm.command = program_;
            arm.command.resize(std::max<std::size_t>(arm.command.size(), 1));
            arm.command.front() = folder / manifest.program;
        }
        arm.facts["compiled"] = describe_compiled(manifest);
        arm.facts["compiler"] = manifest.compilers;
        arm.facts["build type"] = manifest.build_type;
        arm.facts["like"] = configuration_.like_build;
        arm.facts["options"] = shell_line(configuration_.choices());
        arm.facts["optimisation"] = manifest.optimisation;
        arm.facts["alignment"] = manifest.is_aligned ? "64 bytes" : "";
        std::erase_if(arm.facts, [](const auto& fact) { return fact.second.empty(); });
    }

    const Repository& repository_;
    const Configuration& configuration_;
    const BuildOptions& options_;
    const Progress& progress_;
    std::vector<std::string> program_;
    std::optional<Stage> stage_; // taken when the first arm has to be compiled
    std::vector<Manifest> manifests_;
};

BuiltArms build_in(const fs::path& cache, const std::optional<std::string>& base,
                   std::span<const std::string> patches, const BuildOptions& options,
                   const Progress& progress) {
    BuiltArms arms;
    const Repository repository(options.repository, cache);
    const Sources sources = pin_sources(repository, base, patches, options, arms.warnings);
    const Source& first = sources.base
                              ? *sources.base
                              : **std::ranges::find(sources.patches, true, &std::optional<Source>::has_value);
    Configuration configuration = configure(repository, first.tree, options);
    if (!options.like.empty()) {
        std::vector<Source> all{first};
        for (const std::optional<Source>& patch : sources.patches) {
            if (patch && &*patch != &first) {
                all.push_back(*patch);
            }
        }
        keep_only_choices(configuration, repository, all, options, progress, arms.warnings);
    }

    Builder builder(repository, configuration, options, progress);
    const auto build = [&](Side side, const Source& source) {
        BuiltArm arm = builder.build(side, source);
        // A target that the first arm lacks is the user's slip; one that only a later arm lacks is that
        // arm's.
        if (arm.failure && arm.failure->bad_input && &source == &first) {
            throw Error(ErrorKind::bad_input, arm.failure->message);
        }
        if (arm.failure) {
            arm.failure->bad_input = false;
            progress(Note::lasting, arm.failure->message);
        }
        return arm;
    };
    if (sources.base) {
        arms.base = build(Side::base, *sources.base);
    }
    for (const std::optional<Source>& patch : sources.patches) {
        arms.patches.push_back(patch ? std::optional(build(Side::patch, *patch)) : std::nullopt);
    }
    builder.warn_of_options(arms.warnings);
    return arms;
}

} // namespace

BuiltArms build_arms(const std::optional<std::string>& base, std::span<const std::string> patches,
                     const BuildOptions& options, const Progress& progress) {
    if (!(base && needs_build(*base)) && std::ranges::none_of(patches, needs_build)) {
        return {std::nullopt, std::vector<std::optional<BuiltArm>>(patches.size()), {}};
    }
    try {
        const fs::path cache = fs::absolute(options.cache.empty() ? cache_folder() : options.cache);
        make_folders(cache);
        return build_in(fs::canonical(cache), base, patches, options, progress);
    } catch (const fs::filesystem_error& error) {
        throw Error(ErrorKind::system,
                    fmt::format("cannot use {}: {}", error.path1().string(), error.code().message()));
    }
}

} // namespace fuselab::bench::builder
