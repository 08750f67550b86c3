#include "bench/cli/run_selection.hpp"

#include "bench/config/values.hpp"
#include "bench/store/transfer.hpp"
#include "bench/system/files.hpp"
#include "engine/base/error.hpp"
#include "engine/base/strings.hpp"

#include <fmt/chrono.h>

#include <algorithm>
#include <ctime>

namespace fuselab::bench {
namespace {

/// A date, a date and time, or an age in days, as a time in ISO 8601.
std::string parse_since(const std::string& text) {
    constexpr std::time_t seconds_a_day = 86'400;
    constexpr std::string_view iso = "{:%Y-%m-%dT%H:%M:%SZ}";
    if (text.ends_with('d')) {
        const int days = parse_integer(text.substr(0, text.size() - 1), 0, 36'500);
        return fmt::format(iso, fmt::gmtime(std::time(nullptr) - days * seconds_a_day));
    }
    for (const char* form :
         {"%Y-%m-%d", "%Y-%m-%d %H:%M", "%Y-%m-%dT%H:%M", "%Y-%m-%dT%H:%M:%S", "%Y-%m-%dT%H:%M:%SZ"}) {
        std::tm time{};
        if (const char* end = strptime(text.c_str(), form, &time);
            end != nullptr && *end == '\0' && time.tm_year >= 70) {
            return fmt::format(iso, time);
        }
    }
    throw Error(ErrorKind::bad_input, fmt::format("'{}' is not a time", text),
                "write 2026-03-01, 2026-03-01T09:30 or 7d");
}

} // namespace

Options filter_options(ResultFilter& filter) {
    return {{"gpu", "TEXT", "Part of the GPU's name", into(filter.gpu)},
            {"arm", "TEXT", "Part of either arm's text, or the start of its commit", into(filter.arm)},
            {"model", "TEXT", "Part of the model's name", into(filter.model), Arity::one, {"-m"}},
            {"test", "TEXT", "Part of the test's name: tg, pp512", into(filter.test)},
            {"title", "TEXT", "Part of the run's title", into(filter.title)},
            {"since", "DATE", "From this day or time in UTC, or for so many days: 7d",
             [&filter](const std::string& text) { filter.since = parse_since(text); }},
            {"verdict", "VERDICT", "The run's verdict", [&filter](const std::string& text) {
                 filter.verdict = named<Verdict>(lower_case(text), "verdict");
             }}};
}

std::vector<std::int64_t> named_runs(const Invocation& invocation) {
    std::vector<std::int64_t> ids;
    for (const std::string& operand : invocation.operands) {
        if (const int id = parse_integer(operand, 1); std::ranges::count(ids, id) == 0) {
            ids.push_back(id);
        }
    }
    return ids;
}

Store existing_store(const Invocation& invocation) {
    const std::filesystem::path file = invocation.database();
    if (std::error_code ignored; !std::filesystem::exists(file, ignored)) {
        throw Error(ErrorKind::bad_input, "there is no database " + file.string(), "fuselab run makes one");
    }
    return store_to_read(file);
}

std::vector<Store> existing_stores(const Invocation& invocation, std::span<const std::string> further) {
    std::vector<Store> stores;
    stores.push_back(existing_store(invocation));
    for (const std::string& file : further) {
        stores.push_back(read_store(expand_home(file)));
    }
    return stores;
}

std::vector<ImportedFile> read_result_files(std::span<const std::string> names) {
    std::vector<ImportedFile> files;
    for (const std::string& name : names) {
        const std::string bytes = read_file(name == "-" ? "/dev/stdin" : name);
        try {
            files.push_back({name, imported::read_results(bytes)});
        } catch (const Error& error) {
            throw error.within(name);
        }
    }
    return files;
}

} // namespace fuselab::bench
