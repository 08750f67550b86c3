#include "bench/report/pages/trend.hpp"

#include "bench/core/arm_text.hpp"
#include "bench/store/json_columns.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>

namespace fuselab::bench {
namespace {

bool is_named_by_commit(const Result& result, Side side) {
    const std::optional<std::string> name = detail_of(result.arms[side], ArmKind::git);
    return name && result.commits[side].starts_with(*name);
}

std::vector<std::string> key_of(const Result& result) {
    const bool patch_moves = !result.title.empty() && is_named_by_commit(result, Side::patch);
    return {result.gpu,
            result.title,
            is_named_by_commit(result, Side::base) ? "" : result.arms.base,
            patch_moves ? "" : result.arms.patch,
            result.environments.base,
            result.environments.patch,
            result.model,
            result.test,
            result.settings};
}

Properties settings_of(const Result& result) {
    Properties settings;
    from_column(result.settings, settings);
    return settings;
}

} // namespace

std::vector<Trend> trends_of(std::span<const Result> results) {
    std::vector<Trend> trends;
    std::map<std::vector<std::string>, std::size_t> places;
    for (const Result& result : results) {
        const auto [place, is_new] = places.emplace(key_of(result), trends.size());
        (is_new ? trends.emplace_back() : trends[place->second]).push_back(result);
    }
    std::ranges::for_each(trends, std::ranges::reverse);
    return trends;
}

std::vector<std::int64_t> current_runs(std::span<const Trend> trends) {
    std::map<std::pair<std::string, std::int64_t>, std::int64_t, std::greater<>> by_age;
    for (const Trend& trend : trends) {
        const auto finished = std::find_if(trend.rbegin(), trend.rend(), std::mem_fn(&Result::finished));
        const Result& latest = finished == trend.rend() ? trend.back() : *finished;
        by_age[{latest.started, latest.run}] = latest.run;
    }
    std::vector<std::int64_t> runs;
    runs.reserve(by_age.size());
    for (const auto& [age, run] : by_age) {
        runs.push_back(run);
    }
    return runs;
}

std::string trend_title(const Trend& trend, std::span<const Trend> all) {
    const Result& latest = trend.back();
    std::vector<std::string> parts{latest.test, latest.title.empty()
                                                    ? latest.arms.patch + " against " + latest.arms.base
                                                    : latest.title};
    Properties common = settings_of(latest);
    for (const Trend& other : all) {
        const Result& theirs = other.back();
        if (parts.size() == 2 && !latest.title.empty() && theirs.run == latest.run &&
            theirs.arms != latest.arms) {
            parts.push_back(latest.arms.patch + " against " + latest.arms.base);
        }
        if (theirs.settings != latest.settings) {
            const Properties settings = settings_of(theirs);
            std::erase_if(common,
                          [&](const auto& entry) { return std::ranges::count(settings, entry) == 0; });
        }
    }
    if (!latest.model.empty()) {
        parts.push_back(latest.model.substr(latest.model.rfind('/') + 1));
    }
    for (const auto& [key, value] : settings_of(latest)) {
        if (!common.contains(key)) {
            parts.push_back(key + "=" + to_text(value));
        }
    }
    return fmt::to_string(fmt::join(parts, ", "));
}

std::string minute_of(const std::string& time) {
    std::string text = time.substr(0, 16);
    std::ranges::replace(text, 'T', ' ');
    return text;
}

} // namespace fuselab::bench
