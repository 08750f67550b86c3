#include "bench/arms/build/outside_inputs.hpp"

#include "bench/arms/build/toolchain.hpp"
#include "bench/system/capture.hpp"
#include "bench/system/files.hpp"
#include "engine/base/strings.hpp"

#include <algorithm>
#include <cstdint>
#include <cstring>

namespace fuselab::bench::builder {
namespace {

namespace fs = std::filesystem;
using Paths = std::set<std::string>;

/// After a header come records, each led by its size. A path's is padded with NULs and ends in a checksum;
/// the others, marked by the top bit, only refer to paths.
void add_ninja_dependencies(Paths& paths, std::string_view log) {
    constexpr std::size_t header_bytes = 16;
    constexpr std::uint32_t not_a_path = 1U << 31U;
    std::uint32_t word = 0;
    for (std::size_t at = header_bytes; at + sizeof word <= log.size(); at += word & ~not_a_path) {
        std::memcpy(&word, log.data() + at, sizeof word);
        at += sizeof word;
        if ((word & not_a_path) == 0 && word > sizeof word) {
            const std::string_view padded = log.substr(at, word - sizeof word);
            paths.emplace(padded.substr(0, padded.find('\0')));
        }
    }
}

/// The words of a Makefile's rules, where a backslash keeps a space within a word.
void add_make_dependencies(Paths& paths, const std::string& rules) {
    const std::string text = replaced(replaced(rules, "\\ ", "\x01"), "\n", " ");
    for (const std::string_view word : split(text, " ")) {
        if (word.find('/') != std::string_view::npos && !word.ends_with(':')) {
            paths.insert(replaced(std::string(word), "\x01", " "));
        }
    }
}

Paths read_by_compilers(const fs::path& build) {
    Paths paths;
    for (const fs::directory_entry& file : fs::recursive_directory_iterator(build)) {
        const std::string name = file.path().filename();
        if (name == ".ninja_deps") {
            add_ninja_dependencies(paths, read_file(file));
        } else if (name.ends_with(".o.d") || name == "depend.make") {
            add_make_dependencies(paths, read_file(file));
        }
    }
    return paths;
}

Marks marks_of(const std::vector<std::string>& paths, const BuildOptions& options) {
    constexpr std::size_t most_arguments = 2000;
    Marks marks;
    for (std::size_t first = 0; first < paths.size(); first += most_arguments) {
        std::vector<std::string> arguments{"stat", "-L", "-c", "%s %y|%n"};
        for (std::size_t index = first; index < std::min(paths.size(), first + most_arguments); ++index) {
            arguments.push_back(paths[index]);
            marks[paths[index]];
        }
        const Captured listed = capture(wrapped(options, arguments));
        for (const std::string_view line : split(listed.output, "\n")) {
            const std::size_t bar = line.find('|');
            if (const auto asked = marks.find(std::string(line.substr(bar + 1))); asked != marks.end()) {
                asked->second = line.substr(0, bar);
            }
        }
    }
    return marks;
}

} // namespace

OutsideInputs outside_inputs(const fs::path& build, const fs::path& own, const CodeModel& model,
                             const BuildOptions& options) {
    Paths read = read_by_compilers(build);
    read.insert(model.files.begin(), model.files.end());
    std::vector<std::string> outside;
    for (const std::string& path : read) {
        const fs::path whole = build / path;
        if (!whole.lexically_normal().string().starts_with(own.string() + "/")) {
            outside.push_back(fs::path(path).is_absolute() ? whole : whole.lexically_normal());
        }
    }
    return {marks_of(outside, options),
            marks_of({model.system_folders.begin(), model.system_folders.end()}, options)};
}

std::optional<std::string> first_changed(const Marks& marks, const BuildOptions& options) {
    std::vector<std::string> paths;
    std::ranges::transform(marks, std::back_inserter(paths), [](const auto& entry) { return entry.first; });
    const Marks now = marks_of(paths, options);
    const auto changed = std::ranges::mismatch(marks, now).in1;
    return changed == marks.end() ? std::nullopt : std::optional(changed->first);
}

} // namespace fuselab::bench::builder
