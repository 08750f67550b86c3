#include "engine/fusion/selection.hpp"

#include "engine/base/spelling.hpp"
#include "engine/base/strings.hpp"

#include <algorithm>
#include <set>
#include <string>

namespace fuselab::engine {
namespace {

std::span<const Pass* const> passes_named(std::string_view word) {
    if (word == "all" || word == "default") {
        return all_passes();
    }
    std::vector<std::string> known;
    for (const Pass* const& pass : all_passes()) {
        if (pass->name == word) {
            return {&pass, 1};
        }
        known.emplace_back(pass->name);
    }
    known.insert(known.end(), {"all", "default", "none"});
    throw unknown_name("fusion", word, known);
}

} // namespace

Selection select_passes(std::string_view text) {
    const std::vector<std::string_view> words = items_of(trimmed(text).empty() ? "default" : text, ',');
    std::set<const Pass*> chosen;
    if (words.front().starts_with('-')) {
        chosen.insert(all_passes().begin(), all_passes().end());
    }
    for (const std::string_view word : words) {
        if (word == "none") {
            chosen.clear();
        } else if (word.starts_with('-')) {
            for (const Pass* pass : passes_named(word.substr(1))) {
                chosen.erase(pass);
            }
        } else {
            const auto named = passes_named(word);
            chosen.insert(named.begin(), named.end());
        }
    }
    Selection selection;
    std::ranges::copy_if(all_passes(), std::back_inserter(selection),
                         [&](const Pass* pass) { return chosen.contains(pass); });
    return selection;
}

} // namespace fuselab::engine
