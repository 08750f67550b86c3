// What the user says that the patch does to launch counts, and whether the census bears it out.
#pragma once

#include "bench/core/cell.hpp"

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace fuselab::bench {

enum class ExpectationKind {
    fires,    // an instance of the kernel gains launches
    fewer,    // the kernel loses some
    replaces, // the kernel gains, and each of the replaced ones loses exactly as many
};

constexpr std::array<std::string_view, 3> names_of(ExpectationKind) {
    return {"fires", "fewer", "replaces"};
}

/// A kernel is a name, which matches every template instance, or a glob.
struct Expectation {
    ExpectationKind kind = ExpectationKind::fires;
    std::string kernel;
    std::vector<std::string> replaced;
    std::string tests; // "tg", "pp512": it must hold in every such cell. Empty: one cell is enough

    /// "replaces add_rms_norm_f32=rms_norm_f32+add_f32@tg".
    [[nodiscard]] std::string text() const;
    bool operator==(const Expectation&) const = default;
};

/// Reads "KERNEL" or, for `replaces`, "NEW=OLD[+OLD]", with "@tg" or the like after it. Throws for other
/// text.
Expectation parse_expectation(ExpectationKind kind, std::string_view text);

/// Judges it on those cells whose patch is `patch_arm`.
ExpectationResult judge_expectation(const Expectation& expectation, std::span<const Cell> cells,
                                    std::size_t patch_arm);

} // namespace fuselab::bench
