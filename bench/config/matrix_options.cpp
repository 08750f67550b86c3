#include "bench/config/matrix.hpp"
#include "bench/config/setting_values.hpp"
#include "bench/config/values.hpp"
#include "engine/base/error.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <ranges>

namespace fuselab::bench {
namespace {

constexpr int most_tokens = 1 << 24;

template <class Element>
void add_values(std::vector<Element>& list, const std::vector<Element>& more) {
    require_bearable_list(list.size() + more.size());
    list.insert(list.end(), more.begin(), more.end());
}

Apply add_models(std::vector<std::string>& models) {
    return [&models](const std::string& text) {
        std::error_code ignored;
        const bool is_path = std::filesystem::exists(expand_home(text), ignored); // its comma is part of it
        add_values(models, is_path ? std::vector{text} : split_list(text));
    };
}

Apply add_counts(std::vector<int>& counts) {
    return for_each_part(
        [&counts](const std::string& text) { add_values(counts, parse_range(text, 0, most_tokens)); });
}

Apply add_combined(std::vector<Test>& tests) {
    return [&tests](const std::string& text) {
        const std::vector<std::string> parts = split_list(text);
        if (parts.size() != 2) {
            throw Error(ErrorKind::bad_input, fmt::format("'{}' is not two counts such as 512,128", text));
        }
        tests.push_back({parse_integer(parts[0], 1, most_tokens), parse_integer(parts[1], 1, most_tokens)});
    };
}

Apply add_free_setting(Matrix& matrix) {
    return [&matrix](const std::string& text) {
        const std::size_t equals = text.find('=');
        if (equals == 0 || equals == std::string::npos) {
            throw Error(ErrorKind::bad_input, fmt::format("'{}' is not KEY=VALUE", text));
        }
        const std::string key = text.substr(0, equals);
        const AnySetting* known = setting::with_key(key);
        if (key == "op" || key == "model" || key == "context" || key == "protocol" ||
            (known != nullptr && !known->pinned.empty())) {
            throw Error(ErrorKind::bad_input, fmt::format("fuselab sets '{}' itself", key),
                        "see --help for its flag");
        }
        std::vector<Value>& values = matrix.sweeps[key] = {};
        for (const std::string& value : split_list(text.substr(equals + 1))) {
            add_values(values,
                       known == nullptr ? std::vector{parse_free_value(value)} : parse_values(*known, value));
        }
    };
}

/// Its keys are judged last, since one may be that of a later `--set`.
Option exclude_option(Matrix& matrix) {
    const auto add = [&matrix](const std::string& text) {
        matrix.exclusions.push_back(parse_exclusion(text));
    };
    const auto confirm = [&matrix](const std::string& text) {
        const auto keys = std::views::keys(matrix.sweeps);
        require_known_keys(parse_exclusion(text), {keys.begin(), keys.end()});
    };
    return {.name = "exclude",
            .value_name = "KEY=GLOB,...",
            .help = "Leave out the cells that match all of these: model, test or a setting",
            .apply = add,
            .arity = Arity::additive,
            .takes_rules = true,
            .confirm = confirm};
}

} // namespace

Options matrix_options(Matrix& matrix) {
    // clang-format off
    Options options{
        {"model", "MODEL", "A GGUF file, or synth:SHAPE:TYPE [synth:small:q4_0]",
         add_models(matrix.models), Arity::many, {"-m", "--models"}},
        {"control", "MODEL", "A model that the patch should leave alone, as a control",
         add_models(matrix.controls), Arity::many},
        {"prompt", "N", "Time a prompt of N tokens; 0 for none [512]",
         add_counts(matrix.prompts), Arity::many, {"-p", "--n-prompt", "-npp"}},
        {"generate", "N", "Time N decoded tokens; 0 for none [128]",
         add_counts(matrix.generations), Arity::many, {"-n", "--n-gen", "-ntg"}},
        {"prompt-generate", "P,N", "Time a prompt and the decoding after it as one",
         add_combined(matrix.combined), Arity::many, {"-pg"}},
    };
    // clang-format on
    for (const AnySetting& setting : setting::all) {
        const auto add = [&](const std::string& text) {
            add_values(matrix.sweeps[setting.key], parse_values(setting, text));
        };
        options.push_back(option_of(setting, for_each_part(add), Arity::many));
    }
    options.push_back(
        {"set", "KEY=VALUE", "A setting that only the arms know", add_free_setting(matrix), Arity::additive});
    options.push_back(exclude_option(matrix));
    return options;
}

} // namespace fuselab::bench
