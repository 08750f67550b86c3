#include "bench/arms/build/compilation.hpp"

#include "bench/arms/build/build_log.hpp"
#include "bench/arms/build/toolchain.hpp"
#include "engine/base/error.hpp"
#include "engine/base/strings.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

namespace fuselab::bench::builder {
namespace {

namespace fs = std::filesystem;

/// "src/CMakeFiles/llama.dir/models/qwen.cpp.o" was made of "src/models/qwen.cpp".
std::string source_of(std::string object) {
    const std::size_t start = object.rfind("CMakeFiles/");
    const std::size_t end = object.find(".dir/", start);
    if (end != std::string::npos) {
        object.erase(start, end + 5 - start);
    }
    fs::path source;
    for (const fs::path& part : fs::path(object)) {
        source /= part == "__" ? ".." : part;
    }
    return source.replace_extension().lexically_normal();
}

class Compiler {
public:
    Compiler(Stage& stage, const Compilation& job, const Configuration& configuration,
             const BuildOptions& options, const Progress& progress)
        : stage_(stage), job_(job), configuration_(configuration), options_(options), progress_(progress) {}

    Outcome<Manifest> run() {
        write_file(job_.log, "");
        forget_what_is_outdated();
        stage_.check_out(job_.tree);
        if (const std::optional<Failure> failure = configure()) {
            return *failure;
        }
        const CodeModel model =
            read_code_model(stage_.build(), value_of(configuration_.variables, "CMAKE_BUILD_TYPE"));
        const Outcome<BuildPlan> plan = plan_build(model, options_);
        if (!plan) {
            return wrong_request(plan.failure().message);
        }
        const std::set<std::string> artifacts = model.artifacts_of(plan->targets);
        const std::optional<Failure> failure = build(*plan, model.build_type, artifacts);
        manifest_.outside = outside_inputs(stage_.build(), stage_.root(), model, options_);
        save_inputs(stage_, manifest_.outside);
        if (failure) {
            return *failure;
        }
        if (!find_program(plan->program, artifacts)) {
            return wrong_request(
                fmt::format("neither its build nor its source holds the program '{}'", plan->program));
        }
        describe_code(model.needed_for(plan->targets));
        manifest_.tools = {options_.tools.begin(), options_.tools.end()};
        manifest_.family = plan->family;
        manifest_.compilers = model.compilers;
        manifest_.build_type = model.build_type;
        manifest_.project = value_of(read_cmake_cache(stage_.build()), "CMAKE_PROJECT_NAME");
        save_snapshot(stage_, artifacts, manifest_, job_.log, job_.folder);
        return manifest_;
    }

private:
    /// A build tool misses a file that is replaced by an older one, as packages do, and a library that -l
    /// names.
    void forget_what_is_outdated() {
        const OutsideInputs inputs = load_inputs(stage_).value_or(OutsideInputs());
        if (first_changed(inputs.files, options_)) {
            fs::remove_all(stage_.build());
            make_folders(stage_.build());
        } else if (first_changed(inputs.folders, options_)) {
            fs::remove(stage_.build() / "CMakeCache.txt");
        }
    }

    void describe_code(const std::vector<const Target*>& targets) {
        std::map<std::string, std::size_t> sources_by_level;
        for (const Target* target : targets) {
            for (const auto& [level, sources] : target->sources_by_level) {
                sources_by_level[level] += sources;
            }
        }
        if (!sources_by_level.empty()) {
            manifest_.optimisation = std::ranges::max_element(sources_by_level, {}, [](const auto& entry) {
                                         return entry.second;
                                     })->first;
            manifest_.is_aligned = std::ranges::all_of(targets, &Target::is_aligned);
        }
    }

    /// CMake runs for every tree, since a project that globs its sources would not notice a new file.
    std::optional<Failure> configure() {
        progress_(Note::lasting, fmt::format("configuring {}; log: {}", job_.title, job_.log.string()));
        const std::vector<std::string> settings = configuration_.arguments(stage_.source(), stage_.build());
        const std::string signature = fmt::to_string(fmt::join(settings, "\n"));
        std::vector<std::string> arguments = {"cmake", "-S", stage_.source() / configuration_.project, "-B",
                                              stage_.build()};
        const bool is_afresh = !stage_.keep_cmake_cache(job_.tree, signature);
        if (is_afresh) {
            arguments.insert(arguments.end(), settings.begin(), settings.end());
        }
        prepare_build_folder(stage_.build());
        request_code_model(stage_.build());
        const Captured result = run_logged(arguments);
        if (!result.exit.succeeded()) {
            return failure_of("configure", result);
        }
        if (is_afresh) {
            stage_.keep_unused_variables(unused_variables(result.output));
        }
        stage_.configured(job_.tree, signature);
        manifest_.unused_variables = stage_.unused_variables();
        return std::nullopt;
    }

    std::optional<Failure> build(const BuildPlan& plan, const std::string& build_type,
                                 const std::set<std::string>& artifacts) {
        std::vector<std::string> arguments = {"cmake", "--build", stage_.build()};
        if (options_.jobs > 0 || !environment_value("CMAKE_BUILD_PARALLEL_LEVEL", options_.environment)) {
            arguments.insert(
                arguments.end(),
                {"--parallel", std::to_string(options_.jobs > 0 ? options_.jobs : usable_processors())});
        }
        if (!build_type.empty()) {
            arguments.insert(arguments.end(), {"--config", build_type});
        }
        if (!plan.targets.empty()) {
            arguments.emplace_back("--target");
            arguments.insert(arguments.end(), plan.targets.begin(), plan.targets.end());
        }
        const auto before = stage_.objects();
        stage_.start_compiling(artifacts);
        const Captured result = run_logged(arguments);
        if (result.exit.signal == 0 && !machine_trouble(result.output)) {
            stage_.end_compiling();
        }
        if (!result.exit.succeeded()) {
            return failure_of("build", result);
        }
        for (const auto& [object, written] : stage_.objects()) {
            ++manifest_.objects;
            if (!before.contains(object) || before.at(object) != written) {
                manifest_.compiled.push_back(source_of(object));
            }
        }
        return std::nullopt;
    }

    bool find_program(const std::string& program, const std::set<std::string>& artifacts) {
        if (options_.sandbox && !is_inside((stage_.build() / program).lexically_normal(), stage_.root())) {
            return false; // the build itself may have named it
        }
        const bool is_stale = is_artifact(program, stage_.artifacts()) && !is_artifact(program, artifacts);
        for (const fs::path& place : {fs::path("build"), "source" / configuration_.project}) {
            if (manifest_.program.empty() && !is_stale &&
                fs::is_regular_file((stage_.root() / place / program).lexically_normal())) {
                manifest_.program = (place / program).lexically_normal();
            }
        }
        return program.empty() || !manifest_.program.empty();
    }

    Captured run_logged(const std::vector<std::string>& arguments) {
        const Command command = stage_.command(options_, arguments);
        write_file(job_.log, read_file(job_.log) + fmt::format("$ {}\n", fmt::join(command.arguments, " ")));
        const auto show = [&](std::string_view line) {
            if (const std::optional<std::string_view> done = progress_in(line)) {
                progress_(Note::passing, fmt::format("building {}: {}", job_.title, *done));
            }
        };
        Captured result = capture(command, {.deadline = deadline_,
                                            .errors = ErrorStream::with_output,
                                            .log_file = job_.log,
                                            .on_line = show});
        if (options_.sandbox) {
            stage_.disarm(); // from here on it is read from outside the sandbox
        }
        return result;
    }

    [[nodiscard]] Failure failure_of(std::string_view step, const Captured& result) const {
        if (result.exit.timed_out) {
            return {Status::timeout,
                    fmt::format("{} does not {} within {:.4g} s (log: {})", job_.title, step,
                                *job_.limit_seconds, job_.log.string()),
                    last_lines(result.output, 30)};
        }
        const std::optional<std::string> trouble = machine_trouble(result.output);
        if (trouble || result.exit.signal != 0) {
            throw Error(ErrorKind::system,
                        fmt::format("this machine could not build {}: {} (log: {})", job_.title,
                                    trouble.value_or("cmake " + result.exit.describe()), job_.log.string()),
                        "free some disk or memory, or lower --jobs");
        }
        const std::string error = replaced(first_error(result.output), stage_.source().string() + "/", "");
        return {Status::crashed,
                fmt::format("{} fails to {}: {} (log: {})", job_.title, step, error, job_.log.string()),
                last_lines(result.output, 30)};
    }

    [[nodiscard]] Failure wrong_request(const std::string& problem) const {
        return {Status::unsupported, fmt::format("{}: {}", job_.title, problem), {}, true};
    }

    Stage& stage_;
    const Compilation& job_;
    const Configuration& configuration_;
    const BuildOptions& options_;
    const Progress& progress_;
    Deadline deadline_ = job_.limit_seconds ? deadline_in(*job_.limit_seconds) : no_deadline;
    Manifest manifest_;
};

} // namespace

Outcome<Manifest> compile(Stage& stage, const Compilation& job, const Configuration& configuration,
                          const BuildOptions& options, const Progress& progress) {
    return Compiler(stage, job, configuration, options, progress).run();
}

} // namespace fuselab::bench::builder
