#include "bench/core/speculation.hpp"

#include "engine/base/error.hpp"
#include "engine/base/numbers.hpp"
#include "engine/base/strings.hpp"

#include <fmt/core.h>

namespace fuselab::bench {

std::string MtpSpeculation::text() const {
    return fmt::format("mtp:{}{}", depth, forced_percent ? fmt::format(":{}%", *forced_percent) : "");
}

std::optional<MtpSpeculation> parse_mtp(std::string_view text) {
    if (text != "mtp" && !text.starts_with("mtp:")) {
        return std::nullopt;
    }
    constexpr int deepest = 32;
    const std::vector<std::string_view> parts = items_of(text, ':');
    MtpSpeculation mtp;
    if (parts.size() > 1) {
        mtp.depth = as_number<int>(parts[1]).value_or(0);
    }
    if (parts.size() > 2) {
        std::string_view share = parts[2];
        const std::optional<int> percent = take_number<int>(share);
        mtp.forced_percent = share == "%" ? percent.value_or(-1) : -1;
    }
    const int percent = mtp.forced_percent.value_or(0);
    if (parts.size() > 3 || mtp.depth < 1 || mtp.depth > deepest || percent < 0 || percent > 100) {
        throw Error(
            ErrorKind::bad_input, fmt::format("'{}' is not a depth of drafts and a share of them", text),
            fmt::format("write mtp:3 for 1 to {} drafts, or mtp:3:75% to force their acceptance", deepest));
    }
    return mtp;
}

} // namespace fuselab::bench
