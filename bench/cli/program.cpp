#include "bench/cli/program.hpp"

#include "bench/cli/completion.hpp"
#include "bench/config/profile.hpp"
#include "bench/config/values.hpp"
#include "bench/core/run.hpp"
#include "bench/system/interrupt.hpp"
#include "engine/base/strings.hpp"

#include <CLI/CLI.hpp>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <memory>
#include <new>

namespace fuselab::bench {
namespace {

constexpr int bad_usage_status = 2;
constexpr int not_measured_status = 3;
constexpr int interrupted_status = 130;

Options shared_options(Invocation& invocation) {
    return {{"format", "text|json|markdown", "How to print the result",
             [&](const std::string& text) { invocation.format = named<Format>(lower_case(text), "format"); }},
            {"db", "FILE", "The database [$FUSELAB_DB, or in the user's data folder]",
             [&](const std::string& text) { invocation.chosen_database = expand_home(text); }}};
}

/// CLI11 has no flags like -ts, and takes a value such as "-fa 1" for a flag. So each flag is first spelt in
/// full, and joined to its value.
std::vector<std::string> spelt_in_full(std::span<const std::string> words, const Options& options) {
    std::vector<std::string> result;
    for (auto word = words.begin(); word != words.end(); ++word) {
        if (*word == "--") {
            result.insert(result.end(), word, words.end());
            break;
        }
        if (word->size() < 2 || word->front() != '-' || *word == "-h" || *word == "--help") {
            result.push_back(*word);
            continue;
        }
        // -DNAME=VALUE and -j8 hold their value; so does --name=value.
        const bool is_glued = word->size() > 2 && (*word)[1] != '-' &&
                              (std::isupper((*word)[1]) != 0 || std::isdigit((*word)[2]) != 0);
        const std::string flag = word->substr(0, is_glued ? 2 : word->find('='));
        const auto [option, negated] = find_flag(options, flag);
        std::string value;
        if (flag != *word) {
            value = word->substr(flag.size() + (is_glued ? 0 : 1));
        } else if (!option->implied.empty()) {
            const bool has_number =
                word + 1 != words.end() && word[1].find_first_not_of("0123456789") == std::string::npos;
            value = has_number ? *++word : option->implied;
        } else if (option->arity != Arity::toggle && word + 1 != words.end()) {
            value = *++word;
        }
        if (option->arity == Arity::toggle) {
            value = (value.empty() || parse_switch(value)) != negated ? "true" : "false";
        } else if (value.empty()) {
            throw Error(ErrorKind::bad_input, fmt::format("{} needs a value: {}", flag, option->value_name));
        }
        result.push_back(fmt::format("--{}={}", option->name, value));
    }
    return result;
}

/// Shows operands by their type name, since newer releases of CLI11 refuse a name such as "GOOD BAD".
struct HelpFormatter : CLI::Formatter {
    HelpFormatter() { column_width(34); }

    std::string make_option_name(const CLI::Option* option, bool is_operand) const override {
        return is_operand ? option->get_type_name() : Formatter::make_option_name(option, is_operand);
    }
};

void declare(CLI::App& program, const Subcommand& subcommand, Invocation& invocation) {
    CLI::App& app = *program.add_subcommand(subcommand.name, subcommand.summary);
    app.get_help_ptr()->group(Option{}.group);
    if (const Operands& operands = subcommand.operands; operands.most > 0) {
        app.add_option("operands", invocation.operands, operands.help)
            ->type_name(operands.name)
            ->option_text(" ");
    }
    for (const Option& option : subcommand.options) {
        const std::string help = option.aliases.empty() ? option.help
                                                        : fmt::format("{} (also {})", option.help,
                                                                      fmt::join(option.aliases, ", "));
        CLI::Option& flag = option.arity == Arity::toggle
                                ? *app.add_flag("--" + option.name)
                                : *app.add_option("--" + option.name)->option_text(option.value_name);
        flag.description(help)->group(option.group)->take_all();
    }
}

std::vector<Assignment> given_flags(const CLI::App& app, const Options& options) {
    std::vector<Assignment> flags;
    for (const Option& option : options) {
        for (const std::string& value : app.get_option("--" + option.name)->results()) {
            flags.push_back({&option, value, "--" + option.name});
        }
    }
    return flags;
}

void check_operands(const Subcommand& subcommand, const std::vector<std::string>& given) {
    const Operands& wanted = subcommand.operands;
    const std::string remedy = fmt::format("see fuselab {} --help", subcommand.name);
    if (given.size() < wanted.fewest) {
        throw Error(ErrorKind::bad_input, fmt::format("{} is missing", wanted.name), remedy);
    }
    if (given.size() > wanted.most) {
        throw Error(ErrorKind::bad_input, fmt::format("unexpected argument '{}'", given[wanted.most]),
                    remedy);
    }
}

std::vector<Assignment> given_profile(const Subcommand& subcommand, const Invocation& invocation) {
    if (!subcommand.operands.is_profile || invocation.operands.empty()) {
        return {};
    }
    return read_profile(invocation.operands.front(), subcommand.options);
}

/// Moves the subcommand's name to the front, since --format and --db may come before it.
const Subcommand& take_subcommand(const std::vector<Subcommand>& subcommands,
                                  std::vector<std::string>& words) {
    std::size_t place = 0;
    while (place + 1 < words.size() && words[place].starts_with("--")) {
        place += words[place].find('=') == std::string::npos ? 2 : 1;
    }
    place = place < words.size() ? place : 0;
    std::vector<std::string> names;
    for (const Subcommand& subcommand : subcommands) {
        if (subcommand.name == words[place]) {
            words.erase(words.begin() + static_cast<std::ptrdiff_t>(place));
            return subcommand;
        }
        names.push_back(subcommand.name);
    }
    throw unknown_name("command", words[place], names);
}

int dispatch(std::vector<Subcommand>& subcommands, std::vector<std::string> words) {
    Invocation invocation{.command_line = words};
    invocation.command_line.insert(invocation.command_line.begin(), "fuselab");
    CLI::App program("Did a kernel fusion fire, is the output still right, and is it faster?", "fuselab");
    program.formatter(std::make_shared<HelpFormatter>());
    program.set_version_flag("-V,--version", fmt::format("fuselab {}", version()));
    program.require_subcommand(0, 1);
    for (Subcommand& subcommand : subcommands) {
        add_group(subcommand.options, "Output", shared_options(invocation));
        declare(program, subcommand, invocation);
    }
    // Last, or the subcommands would inherit it.
    program.footer(
        "Start with `fuselab run`, which needs nothing else. `fuselab help COMMAND` has examples.");

    if (words.empty() || words.front() == "help") {
        words = words.size() > 1 ? std::vector<std::string>{words[1]} : std::vector<std::string>{};
        words.emplace_back("--help");
    }
    if (words.front() == "--complete") { // as the scripts of deploy/completion ask
        for (const std::string& word : completions(subcommands, std::span(words).subspan(1))) {
            write_output(word + '\n');
        }
        return 0;
    }
    const Subcommand* chosen = nullptr;
    if (std::ranges::count(std::array{"-h", "--help", "-V", "--version"}, words.front()) == 0) {
        chosen = &take_subcommand(subcommands, words);
        words = spelt_in_full(words, chosen->options);
        words.insert(words.begin(), chosen->name);
    }
    try {
        std::ranges::reverse(words); // CLI11 takes them from the back
        program.parse(words);
    } catch (const CLI::Success& help_or_version) {
        program.exit(help_or_version);
        if (chosen != nullptr && !chosen->examples.empty()) { // as a footer, CLI11 would wrap the commands
            write_output(fmt::format("Examples:\n{}\n", chosen->examples));
        }
        return 0;
    } catch (const CLI::ParseError& error) {
        throw Error(ErrorKind::bad_input, error.what());
    }
    if (chosen == nullptr) {
        return 0;
    }
    check_operands(*chosen, invocation.operands);
    invocation.settings = apply_all(given_profile(*chosen, invocation),
                                    given_flags(*program.get_subcommand(chosen->name), chosen->options));
    return chosen->run(invocation);
}

int fail(std::string_view message, int status) {
    fmt::print(stderr, "fuselab: {}\n", printable(message));
    return status;
}

} // namespace

int run_program(std::vector<Subcommand> subcommands, const std::vector<std::string>& arguments) {
    try {
        return dispatch(subcommands, arguments);
    } catch (const Error& error) {
        const bool is_usage = error.kind() == ErrorKind::bad_input || error.kind() == ErrorKind::unsupported;
        return fail(error.what(), is_usage ? bad_usage_status : not_measured_status);
    } catch (const Interrupted&) {
        return fail("interrupted", interrupted_status);
    } catch (const std::bad_alloc&) {
        return fail("out of memory; free some, or raise the limit that this process runs under",
                    not_measured_status);
    } catch (const std::exception& error) {
        return fail(error.what(), not_measured_status);
    }
}

} // namespace fuselab::bench
