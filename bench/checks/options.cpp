#include "bench/checks/options.hpp"

#include "bench/config/values.hpp"
#include "bench/core/encoding.hpp"
#include "bench/core/speculation.hpp"
#include "bench/system/files.hpp"
#include "engine/base/strings.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace fuselab::bench {
namespace {

constexpr int most_tokens = 1 << 20;
constexpr std::string_view draft_prefix = "draft:";

std::set<CheckKind> parse_kinds(const std::string& text) {
    std::set<CheckKind> kinds;
    if (lower_case(text) != "none") {
        for (const std::string& name : split_list(lower_case(text))) {
            if (const std::vector<std::string> known = check_names(); std::ranges::count(known, name) == 0) {
                throw unknown_name("check", name, known);
            }
            kinds.insert(named<CheckKind>(name, "check"));
        }
    }
    return kinds;
}

double parse_factor(const std::string& text) {
    const double factor = parse_number(text);
    if (factor <= 0) {
        throw Error(ErrorKind::bad_input, fmt::format("'{}' is not above 0", text),
                    "--parity exact allows no difference");
    }
    return factor;
}

std::string read_text(const std::string& file) {
    std::string text = written_text(read_file(expand_home(file)), file);
    if (trimmed(text).empty()) {
        throw Error(ErrorKind::bad_input, fmt::format("{} holds no text", file));
    }
    return text;
}

std::string parse_speculation(const std::string& text) {
    if (text.starts_with(draft_prefix)) {
        const std::filesystem::path file = expand_home(text.substr(draft_prefix.size()));
        if (!std::filesystem::is_regular_file(file)) {
            throw Error(ErrorKind::bad_input, fmt::format("there is no draft model '{}'", file.string()));
        }
        return fmt::format("{}{}", draft_prefix, std::filesystem::absolute(file).string());
    }
    std::string name = lower_case(text);
    if (parse_mtp(name)) {
        return name;
    }
    const bool is_servers_own = name.starts_with("ngram-") || name.starts_with("draft-");
    if (const std::vector<std::string> known{"none", "ngram", "mtp", "draft:FILE"};
        !is_servers_own && std::ranges::count(known, name) == 0) {
        throw unknown_name("speculation", text, known);
    }
    return name;
}

/// The first value replaces the list's default and later ones add to it, as the items of a profile's array
/// do.
template <class List>
Apply replacing(List& list, const Apply& add) {
    return [&list, add, replaced = false](const std::string& text) mutable {
        if (!std::exchange(replaced, true)) {
            list.clear();
        }
        add(text);
    };
}

} // namespace

std::set<CheckKind> default_checks() {
    std::set<CheckKind> kinds;
    for (const CheckDefinition& check : check_kinds) {
        if (check.runs == CheckDefinition::Runs::by_default) {
            kinds.insert(check.kind);
        }
    }
    return kinds;
}

std::vector<std::string> check_names() {
    std::vector<std::string> names;
    for (const CheckDefinition& check : check_kinds) {
        if (check.runs != CheckDefinition::Runs::with_others) {
            names.emplace_back(check.name);
        }
    }
    return names;
}

std::vector<std::string> CheckOptions::tools() const {
    std::vector<std::string> programs;
    for (const CheckDefinition& check : check_kinds) {
        if (wants(check.kind) && !check.tool.empty()) {
            programs.emplace_back(check.tool);
        }
    }
    return programs;
}

std::vector<std::string> CheckOptions::draft_models() const {
    std::vector<std::string> files;
    for (const std::string& speculation : speculations) {
        if (speculation.starts_with(draft_prefix)) {
            files.push_back(speculation.substr(draft_prefix.size()));
        }
    }
    return files;
}

Options check_options(CheckOptions& options) {
    // An option of a check also asks for that check.
    const auto implying = [&options](CheckKind kind, const Apply& apply) {
        return [&options, kind, apply](const std::string& text) {
            options.kinds.insert(kind);
            options.named.insert(kind);
            apply(text);
        };
    };
    const Apply choose = replacing(options.kinds, [&](const std::string& text) {
        options.kinds.merge(parse_kinds(text));
        options.named = options.kinds;
    });
    const Apply add_op =
        for_each_part([&](const std::string& name) { options.ops.push_back(upper_case(name)); });
    const Apply add_speculation = replacing(options.speculations, for_each_part([&](const std::string& text) {
                                                options.speculations.push_back(parse_speculation(text));
                                                options.speculation_named = true;
                                            }));
    const Apply add_slots = replacing(options.slots, for_each_part([&](const std::string& text) {
                                          options.slots.push_back(parse_integer(text, 1, 256));
                                      }));
    return {
        {.name = "checks",
         .value_name = "CHECKS",
         .help = "none, or any of tokens, logits, ops and server [tokens,logits]",
         .apply = choose,
         .arity = Arity::many,
         .goes_first = true},
        {"check-tokens", "N", "Tokens to generate for each of 4 prompts [128]",
         into(options.tokens, 1, most_tokens)},
        {"parity", "tolerant|exact", "exact demands identical bits [tolerant]",
         [&](const std::string& text) { options.parity = named<Parity>(lower_case(text), "parity"); }},
        {"tolerance", "FACTOR", "Multiplies the limits on logits [1]",
         [&](const std::string& text) { options.tolerance_factor = parse_factor(text); }},
        {"nondeterministic", "", "Allow a patch whose rounding varies from run to run, as atomics make it",
         into(options.nondeterministic), Arity::toggle},
        {"check-seed", "N", "Seeds the tokens that logits are compared on [a fresh one]",
         [&](const std::string& text) { options.seed = parse_integer(text, 0, INT32_MAX); }},
        {"check-starts", "N", "Starts in which the patch must repeat itself [2 to 32, as many as are cheap]",
         [&](const std::string& text) { options.starts = parse_integer(text, 2, 1000); }},
        {"text", "FILE", "Also compare logits and perplexity on this text, or list of token ids",
         implying(CheckKind::logits, [&](const std::string& file) { options.text = read_text(file); })},
        {"text-tokens", "N", "How much of that text [512]", into(options.text_tokens, 2, most_tokens)},
        {"ops", "LIST", "Run test-backend-ops on these operators only", implying(CheckKind::ops, add_op),
         Arity::many},
        {"ops-params", "REGEX", "Run it on the cases whose parameters match",
         implying(CheckKind::ops, into(options.ops_parameters))},
        {"speculate", "LIST", "Serve also with ngram, mtp[:DEPTH[:75%]] or draft:FILE [ngram]",
         implying(CheckKind::server, add_speculation), Arity::many},
        {"slots", "LIST", "Serve with this many requests at once [1,4]",
         implying(CheckKind::server, add_slots), Arity::many},
    };
}

} // namespace fuselab::bench
