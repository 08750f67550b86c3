#include "engine/plan/split.hpp"

#include "engine/base/numbers.hpp"
#include "engine/base/spelling.hpp"
#include "engine/base/strings.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <numeric>

namespace fuselab::engine {

SplitMode parse_split_mode(std::string_view text) {
    const std::vector<std::string> names = {"none", "layer", "tensor"};
    if (const auto found = std::ranges::find(names, text); found != names.end()) {
        return static_cast<SplitMode>(found - names.begin());
    }
    if (text == "row") {
        throw Error(ErrorKind::unsupported, "the engine has no row split", "use the split mode tensor");
    }
    throw unknown_name("split mode", text, names);
}

std::vector<double> parse_shares(std::string_view text) {
    std::vector<double> shares;
    for (const std::string_view item : items_of(text, '/')) {
        const auto share = as_number<double>(item);
        if (!share) {
            throw Error(ErrorKind::bad_input, fmt::format("'{}' is not a split", text),
                        "write each device's share with slashes between, as in 1/1/0.05");
        }
        shares.push_back(*share);
    }
    return shares;
}

std::vector<double> shares_of(const Split& split, std::size_t devices) {
    std::vector<double> shares = split.shares.empty() ? std::vector(devices, 1.0) : split.shares;
    const std::string text = fmt::format("{}", fmt::join(shares, "/"));
    const double sum = std::accumulate(shares.begin(), shares.end(), 0.0);
    if (std::ranges::min(shares) < 0 || !std::isfinite(sum) || sum == 0) {
        throw Error(ErrorKind::bad_input,
                    fmt::format("the split {} needs shares of 0 or more, not all 0", text));
    }
    if (split.mode == SplitMode::none) {
        shares = {1.0};
    }
    while (shares.back() == 0) {
        shares.pop_back();
    }
    if (shares.size() > devices) {
        throw Error(ErrorKind::bad_input,
                    fmt::format("the split {} is for {} devices, not {}", text, shares.size(), devices),
                    "name more with --device, or show one as several with --logical-devices");
    }
    shares.resize(devices);
    return shares;
}

std::vector<Portion> apportion(std::int64_t total, std::int64_t granule, std::span<const double> shares) {
    const double sum = std::accumulate(shares.begin(), shares.end(), 0.0);
    const std::int64_t granules = (total + granule - 1) / granule;
    std::vector<Portion> portions;
    double so_far = 0;
    std::int64_t first = 0;
    for (std::size_t device = 0; device < shares.size(); ++device) {
        so_far += shares[device];
        const std::int64_t cut = std::llround(so_far / sum * static_cast<double>(granules));
        const std::int64_t end = std::min(total, cut * granule);
        if (end > first) {
            portions.push_back({static_cast<int>(device), first, end - first});
        }
        first = end;
    }
    return portions;
}

} // namespace fuselab::engine
