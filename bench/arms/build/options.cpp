#include "bench/arms/build/options.hpp"

#include "bench/arms/build/toolchain.hpp"
#include "bench/config/values.hpp"
#include "bench/core/shell_words.hpp"
#include "engine/base/strings.hpp"

namespace fuselab::bench::builder {
namespace {

Apply into_path(std::filesystem::path& target) {
    return [&target](const std::string& text) { target = expand_home(text); };
}

} // namespace

std::vector<std::string> wrapper_of(const BuildOptions& options, const Sandbox::Paths& writable) {
    std::vector<std::string> words =
        options.sandbox ? options.sandbox->wrapper(writable) : std::vector<std::string>();
    words.insert(words.end(), options.wrapper.begin(), options.wrapper.end());
    return words;
}

Options builder_options(BuildOptions& target) {
    return {
        {"repo", "PATH",
         "The git repository that git:, pr:, patch: and worktree arms are built from [this one]",
         into_path(target.repository)},
        {"onto", "REF", "Apply each patch's change to this commit, which is then the base",
         into(target.onto)},
        {"remote", "NAME", "The remote or URL that has the pull request [upstream, else origin]",
         into(target.remote)},
        {"like", "DIR", "Take the generator, compilers and options from this CMake build folder",
         into_path(target.like)},
        {"define",
         "NAME=VALUE",
         "A CMake option for both arms",
         into(target.definitions),
         Arity::additive,
         {"-D"}},
        {"target", "NAME", "A CMake target to build [what the run needs]",
         for_each_part(into(target.targets)), Arity::many},
        {"program", "COMMAND",
         "What to run of a project that is not llama.cpp: a target or a path, and its arguments",
         into(target.program)},
        {"driver", "KIND",
         "How to time the program: worker, llama-bench, cmd, gbench, or test-backend-ops for the cases of "
         "--ops",
         [&target](const std::string& text) { target.driver = named<Driver>(lower_case(text), "driver"); }},
        {"env-script", "FILE",
         "A bash script, such as oneAPI's setvars.sh, to source for building and running",
         [&target](const std::string& text) { target.environment = source_script(expand_home(text)); }},
        {"wrap", "COMMAND", "Put this before every command that builds or runs an arm",
         [&target](const std::string& text) { target.wrapper = split_words(text); }},
        {"jobs", "N", "Files to compile at once [the processors]", into(target.jobs, 1), Arity::one, {"-j"}},
    };
}

} // namespace fuselab::bench::builder
