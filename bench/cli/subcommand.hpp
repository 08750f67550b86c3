// A subcommand as a value: its options and what it does. It parses nothing itself, and prints through
// `print`.
#pragma once

#include "bench/config/option.hpp"
#include "bench/core/names.hpp"
#include "bench/report/json_values.hpp"
#include "bench/report/run_report.hpp"
#include "bench/run/comparison.hpp"
#include "bench/run/progress.hpp"
#include "bench/system/descriptor.hpp"

#include <array>
#include <filesystem>
#include <functional>
#include <string>
#include <vector>

namespace fuselab::bench {

enum class Format { text, json, markdown };

constexpr std::array<std::string_view, 3> names_of(Format) {
    return {"text", "json", "markdown"};
}

/// What every subcommand is given, once its own options have been applied.
struct Invocation {
    std::vector<std::string> command_line; // from "fuselab" on
    std::vector<std::string> operands;
    std::vector<std::string> settings; // "name=value" for each option that counted, a profile's too
    Format format = Format::text;
    std::string chosen_database;

    [[nodiscard]] std::filesystem::path database() const;
    [[nodiscard]] RunContext context() const { return {command_line, settings, database()}; }
    /// To standard output, in the chosen format.
    void print(const Document& document, const nlohmann::ordered_json& json) const;
    void print(const Answer& answer) const { print(answer.document, answer.json); }
    /// Gives the exit status for the run's verdict. In markdown, its screen is the summary for a pull
    /// request.
    [[nodiscard]] int print_run(const Run& run, Detail detail = Detail::screen) const;
    /// The same for a run that has just ended, with its warnings. Throws Interrupted if that is how it ended.
    [[nodiscard]] int print_outcome(const Run& run) const;
};

struct Operands {
    std::string name; // "FILE"; empty when there are none
    std::string help;
    std::size_t fewest = 0;
    std::size_t most = 0;
    bool is_profile = false; // the one operand is a TOML file of options
};

inline Operands profile_operand() {
    return {.name = "PROFILE",
            .help = "A TOML file of these options, or the name of a shipped one, such as ablation; flags win",
            .most = 1,
            .is_profile = true};
}

struct Subcommand {
    std::string name;
    std::string summary;
    std::string examples; // lines for the end of its help
    Operands operands;
    Options options; // they write to state that `run` keeps alive, in a shared_ptr
    std::function<int(const Invocation&)>
        run; // gives the exit status; an Error becomes one line and status 2 or 3
};

} // namespace fuselab::bench
