#include "bench/report/pages/portable.hpp"

#include "bench/config/option.hpp"
#include "bench/core/arm_text.hpp"
#include "bench/core/shell_words.hpp"
#include "engine/base/overloaded.hpp"
#include "engine/base/strings.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <map>
#include <set>
#include <utility>

namespace fuselab::bench {
namespace {

using Words = std::vector<std::string>;

/// Each absolute path within the text becomes its last part. Those of the system say nothing of its owner.
std::string without_folders(std::string text) {
    constexpr std::string_view opens_path = " \t\n'\"=:(,`";
    for (std::size_t at = 0; (at = text.find_first_of("/~", at)) != std::string::npos;) {
        const std::size_t end = std::min(text.find_first_of(" \t\n'\",;)`", at), text.size());
        const std::string_view path = std::string_view(text).substr(at, end - at);
        const std::size_t last = path.substr(0, path.size() - 1).rfind('/');
        const std::string_view before = std::string_view(text).substr(0, at);
        const bool starts_here = at == 0 || opens_path.find(before.back()) != std::string_view::npos ||
                                 before.ends_with("-I") || before.ends_with("-L");
        const bool is_local = starts_here && last != 0 && last != std::string_view::npos &&
                              (path[0] == '/' || path[1] == '/') && !path.starts_with("//") &&
                              !path.starts_with("/usr/");
        text.erase(at, is_local ? last + 1 : 0);
        at = end - (is_local ? last + 1 : 0);
    }
    return text;
}

class Cleaner {
public:
    explicit Cleaner(std::span<const PatchInRun> all) {
        for (const PatchInRun& patch : all) {
            add_folder(patch.run->origin.folder);
            for (const Arm& arm : patch.run->arms) {
                add_folder(arm.folder);
                add_folder(std::filesystem::path(arm.fact("like")).parent_path());
            }
            for (const Cell& cell : patch.run->cells) {
                add_folder(std::filesystem::path(cell.model).parent_path());
                hosts_.insert({cell.host, cell.place.starts_with("ssh:") ? cell.place.substr(4) : ""});
            }
            if (patch.run->machine.contains("host")) {
                hosts_.insert(patch.run->machine.at("host"));
            }
        }
        hosts_.erase("");
    }

    void clean(std::string& text) const {
        for (const std::string& folder : spaced_folders_) {
            text = replaced(text, folder, replaced(folder, " ", "_"));
        }
        for (const std::string& host : hosts_) {
            text = replaced(replaced(text, "on " + host, "on its host"), host + ": ", "its host: ");
        }
        text = without_folders(std::move(text));
    }

    void clean(Document& document) const {
        const Overloaded clean_part{
            [&](Heading& heading) { clean(heading.title.content), clean(heading.detail); },
            [&](Paragraph& paragraph) { clean(paragraph.lines); },
            [&](Table& table) {
                std::ranges::for_each(table.rows, [&](std::vector<Text>& row) { clean(row); });
            },
            [&](Verbatim& verbatim) { clean(verbatim.text); },
            [&](Folded& folded) { clean(folded.content); },
            [](Figure&) {}};
        for (auto& part : document) {
            std::visit(clean_part, part);
        }
    }

    void clean(Run& run) const {
        clean_all(run.title, run.command_line, run.origin.settings, run.arms, run.cells, run.checks,
                  run.expectations, run.warnings);
    }

private:
    void clean_all(auto&... parts) const { (clean(parts), ...); }

    void clean(Text& text) const { clean(text.content); }
    void clean(Check& check) const { clean_all(check.summary, check.figures); }
    void clean(ExpectationResult& result) const { clean(result.detail); }
    void clean(Failure& failure) const { clean_all(failure.message, failure.log_tail); }

    void clean(Arm& arm) const {
        clean_all(arm.text, arm.wrapper, arm.command, arm.environment, arm.folder, arm.facts, arm.files,
                  arm.build_failure);
    }

    void clean(Cell& cell) const {
        clean_all(cell.model, cell.settings, cell.loaded.base, cell.loaded.patch, cell.failures.base,
                  cell.failures.patch, cell.why_no_census, cell.why_not_timed);
    }

    void clean(Value& value) const {
        if (auto* text = std::get_if<std::string>(&value)) {
            clean(*text);
        }
    }

    template <class Part>
    void clean(std::optional<Part>& part) const {
        if (part) {
            clean(*part);
        }
    }

    template <class Part>
    void clean(std::vector<Part>& parts) const {
        std::ranges::for_each(parts, [&](Part& part) { clean(part); });
    }

    /// The names too, since files are listed by their paths.
    template <class Part, class Less>
    void clean(std::map<std::string, Part, Less>& parts) const {
        for (auto [name, part] : std::exchange(parts, {})) {
            std::string own_name = name;
            clean_all(own_name, part);
            parts.emplace(std::move(own_name), std::move(part));
        }
    }

    /// A space would otherwise be taken for the end of the path.
    void add_folder(const std::string& folder) {
        if (folder.starts_with('/') && contains(folder, " ")) {
            spaced_folders_.insert(folder);
        }
    }

    std::set<std::string, std::greater<>> spaced_folders_; // each before those that hold it
    std::set<std::string> hosts_;
};

/// A build folder does not tell choices from defaults. A back end's switches matter where it is on, and of
/// the others those that are on, and whether it is tuned to its processor.
bool shapes_the_build(const Arm& arm, const std::string& name, const std::string& value) {
    if (name.starts_with("CMAKE_")) {
        return !name.ends_with("_COMPILER") && !value.empty();
    }
    if (!name.starts_with("GGML_") || (value != "ON" && value != "OFF")) {
        return false;
    }
    const std::string back_end = name.substr(0, name.find('_', std::string_view("GGML_").size()));
    if (back_end != name && arm.facts.contains(back_end)) {
        return arm.fact(back_end) == "ON";
    }
    return value == "ON" || name == "GGML_NATIVE";
}

Words cmake_options(const Arm& arm) {
    if (arm.facts.contains("tree")) {
        return split_words(arm.fact("options"));
    }
    Words options;
    for (const auto& [name, value] : arm.facts) {
        if (shapes_the_build(arm, name, value)) {
            options.push_back(fmt::format("-D{}={}", name, value));
        }
    }
    return options;
}

/// Two folders of one commit, or with different switches, differ in what no commit is known to hold.
bool commits_tell_apart(const Arm& base, const Arm& patch) {
    const auto differs = [&](const auto& fact) {
        const auto& [name, value] = fact;
        return (name.starts_with("GGML_") || name.starts_with("CMAKE_")) && base.facts.contains(name) &&
               base.fact(name) != value;
    };
    return patch.facts.contains("tree") || patch.text == base.text ||
           (patch.fact("commit") != base.fact("commit") && std::ranges::none_of(patch.facts, differs));
}

bool names_a_place(std::string_view setting) {
    constexpr std::array names{"db", "on", "ssh-option", "sbatch-option", "remote-program"};
    return std::ranges::count(names, setting_name(setting)) > 0;
}

/// Whether the setting is about this machine, or is spelt out by the arms and their options.
bool stays_here(std::string_view setting) {
    constexpr std::array names{"base",   "patch",      "ablate", "repo", "remote", "onto",     "like",
                               "define", "env-script", "wrap",   "jobs", "title",  "parallel", "wait"};
    return names_a_place(setting) || std::ranges::count(names, setting_name(setting)) > 0;
}

Words without_places(const Words& command_line) {
    Words kept;
    for (std::size_t index = 0; index < command_line.size(); ++index) {
        const std::string_view word = command_line[index];
        if (!word.starts_with("--") || !names_a_place(word.substr(2))) {
            kept.emplace_back(word);
        } else if (!contains(word, "=")) {
            ++index; // its value
        }
    }
    return kept;
}

} // namespace

Document without_local_names(Document document, std::span<const PatchInRun> all) {
    Cleaner(all).clean(document);
    return document;
}

Run without_local_names(Run run) {
    const PatchInRun whole{&run, {}};
    Cleaner({&whole, 1}).clean(run);
    run.command_line = without_places(run.command_line);
    run.origin = {.settings = std::move(run.origin.settings)};
    std::erase_if(run.origin.settings, names_a_place);
    run.machine.erase("host");
    std::map<std::string, std::size_t> hosts;
    for (Cell& cell : run.cells) {
        if (!cell.host.empty()) {
            cell.host = fmt::format("host {}", hosts.try_emplace(cell.host, hosts.size() + 1).first->second);
        }
        cell.place.clear();
    }
    return run;
}

std::string portable_command(const PatchInRun& patch) {
    const Arm& changed = patch.arm(Side::patch);
    Words fetch{"git", "fetch", "origin"};
    Words words{"fuselab", "run"};
    const bool tells_apart = commits_tell_apart(patch.arm(Side::base), changed);
    bool builds = false;
    for (const Side side : both_sides) {
        const Arm& arm = patch.arm(side);
        const std::string commit = arm.fact("commit");
        const bool is_pinned = tells_apart && commit.size() >= 7 &&
                               commit.find_first_not_of("0123456789abcdef") == std::string::npos;
        const bool is_onto = side == Side::base && changed.facts.contains("onto");
        words.insert(words.end(), {is_onto ? "--onto" : fmt::format("--{}", name_of(side)),
                                   is_pinned ? ArmText{ArmKind::git, commit}.text() : arm.text});
        if (is_pinned && commit.size() >= 40 && fetch.back() != commit) { // a server takes no abbreviation
            fetch.push_back(commit);
        }
        builds = builds || is_pinned || arm.facts.contains("tree");
    }
    if (builds) {
        const Side built = changed.family == Family::engine ? Side::base : Side::patch;
        std::ranges::move(cmake_options(patch.arm(built)), std::back_inserter(words));
    }
    for (const std::string& setting : patch.run->origin.settings) {
        const std::string name(setting_name(setting));
        const std::string value = setting.substr(name.size() + 1);
        if (name == "model" && !is_synthetic(value)) {
            words.insert(words.end(), {"-m", without_folders(replaced(value, " ", "_"))});
        } else if (!stays_here(setting)) {
            words.push_back("--" + (value == "true" ? name : setting));
        }
    }
    const Cleaner cleaner({&patch, 1});
    std::ranges::for_each(words, [&](std::string& word) { cleaner.clean(word); });
    return (fetch.size() > 3 ? shell_line(fetch) + " &&\n" : "") + shell_line(words);
}

} // namespace fuselab::bench
