// fuselab cache [list|prune]: the builds and synthetic models in the cache folder.
#include "bench/arms/build/cache.hpp"
#include "bench/cli/subcommands.hpp"
#include "bench/config/values.hpp"
#include "bench/report/json_values.hpp"
#include "bench/system/folders.hpp"

#include <fmt/format.h>

#include <memory>

namespace fuselab::bench {
namespace {

using builder::CachedItem;

constexpr double day_seconds = 24 * 3600;
constexpr double default_idle_days = 30;

struct CacheRequest {
    builder::PruneRule rule;
    bool all = false;
};

double parse_amount(const std::string& text) {
    const double amount = parse_number(text);
    if (amount < 0 || amount > 1e6) {
        throw Error(ErrorKind::bad_input,
                    fmt::format("expected a number from 0 to a million, not '{}'", text));
    }
    return amount;
}

std::string size_text(std::uintmax_t bytes) {
    return fmt::format("{:.1f} MB", static_cast<double>(bytes) / 1e6);
}

void print_items(const std::string& title, const std::vector<CachedItem>& items,
                 const Invocation& invocation) {
    Table table{{{"folder"}, {"size", Align::right}, {"days unused", Align::right}, {"what"}}};
    Json json = {{"folder", cache_folder().string()}, {title, Json::array()}};
    std::uintmax_t bytes = 0;
    for (const CachedItem& item : items) {
        bytes += item.bytes;
        table.rows.push_back({item.folder.lexically_relative(cache_folder()).string(), size_text(item.bytes),
                              fmt::format("{:.1f}", item.idle_seconds / day_seconds), item.label});
        json[title].push_back({{"kind", name_of(item.kind)},
                               {"folder", item.folder.string()},
                               {"label", item.label},
                               {"bytes", item.bytes},
                               {"idle_seconds", item.idle_seconds}});
    }
    Document document{Heading{{fmt::format("{} {}", items.size(), title), Tone::strong},
                              fmt::format("{} in {}", size_text(bytes), cache_folder().string())}};
    if (!items.empty()) {
        document.emplace_back(table);
    }
    invocation.print(document, json);
}

int manage_cache(CacheRequest request, const Invocation& invocation) {
    const std::vector<std::string> actions = {"list", "prune"};
    const std::string action = invocation.operands.empty() ? "list" : invocation.operands.front();
    const bool has_rule = request.all || request.rule.idle_seconds || request.rule.keep_bytes;
    if (action == "list" && has_rule) {
        throw Error(ErrorKind::bad_input, "those options are for `fuselab cache prune`");
    }
    if (action == "list") {
        print_items("cached", builder::list_cache(cache_folder()), invocation);
        return 0;
    }
    if (action != "prune") {
        throw unknown_name("action", action, actions);
    }
    if (request.all || !has_rule) {
        request.rule.idle_seconds = request.all ? 0 : default_idle_days * day_seconds;
    }
    const builder::Pruned pruned = builder::prune_cache(cache_folder(), request.rule);
    print_items("removed", pruned.removed, invocation);
    for (const CachedItem& item : pruned.in_use) {
        warn(fmt::format("{} is in use, so it stays", item.folder.string()));
    }
    return 0;
}

} // namespace

Subcommand cache_command() {
    const auto request = std::make_shared<CacheRequest>();
    builder::PruneRule& rule = request->rule;
    return {
        .name = "cache",
        .summary = "List or prune the cached builds and synthetic models",
        .examples = "  fuselab cache\n"
                    "  fuselab cache prune --keep-gb 20\n",
        .operands = {"list|prune", "What to do [list]", 0, 1},
        .options = {{"unused-days", "N", "Prune what has not been used for this long [30]",
                     [&rule](const std::string& text) {
                         rule.idle_seconds = parse_amount(text) * day_seconds;
                     }},
                    {"keep-gb", "N", "Prune the least recently used until the rest fits",
                     [&rule](const std::string& text) {
                         rule.keep_bytes = static_cast<std::uintmax_t>(parse_amount(text) * 1e9);
                     }},
                    {"all", "", "Prune everything that is not in use", into(request->all), Arity::toggle}},
        .run = [request](const Invocation& invocation) { return manage_cache(*request, invocation); }};
}

} // namespace fuselab::bench
