// Speculation with a model's own prediction block, as it is typed and stored: "mtp", "mtp:3" or "mtp:3:75%".
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace fuselab::bench {

/// With the last accepted token, the largest of the mat-vec batches.
inline constexpr int usual_draft_depth = 7;

struct MtpSpeculation {
    int depth = usual_draft_depth;
    /// This share of the drafts passes, whatever the model says. Only the engine can be told so.
    std::optional<int> forced_percent;

    [[nodiscard]] std::string text() const;
};

/// Empty for another kind of speculation. Throws a bad_input Error for a depth or a share that will not do.
std::optional<MtpSpeculation> parse_mtp(std::string_view text);

} // namespace fuselab::bench
