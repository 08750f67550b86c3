// The words and figures that all reports of a run share.
#pragma once

#include "bench/core/run.hpp"
#include "bench/report/document.hpp"

#include <span>
#include <string>
#include <vector>

namespace fuselab::bench {

/// "+1.25%".
std::string change_text(double percent);

/// "+0.90 to +1.61", or "unbounded".
std::string interval_text(const Estimate& estimate);

/// "+1.25% (+0.90 to +1.61)".
std::string estimate_text(const Estimate& estimate);

/// A speed in tokens/s as a bare number, or seconds with a fitting prefix.
std::string figure_text(double figure, const Test& test);

/// "42 s", "3 min 20 s".
std::string elapsed_text(double seconds);

Tone tone_of(Verdict verdict);

/// The verdict, the cells counted by theirs, both sides of a mixed result, and material changes of cost.
Heading headline(const Run& run);

/// Where the cell ran: as asked, or else as the arms say. Empty when neither tells.
std::string devices_of(const Cell& cell);
std::string gpu_of(const Cell& cell);

/// A model's file name without its folder.
std::string model_text(const Cell& cell);

/// The keys of the settings whose values differ between cells.
std::vector<std::string> swept_settings(const Run& run);

/// "ubatch=128 depth=0", of these keys.
std::string settings_text(const Cell& cell, std::span<const std::string> keys);

/// Each base and patch once, in the order asked for.
std::vector<Both<std::size_t>> pairs_of(const Run& run);

/// What is said of a cell depends on the other cells of its run. This looks at them once, so make one outside
/// any loop over cells.
class CellWords {
public:
    /// The run must outlive it.
    explicit CellWords(const Run& run);

    /// The test, with as much of patch, model and settings as tells the cell from the others.
    [[nodiscard]] std::string label(const Cell& cell) const;
    /// "faster", "slower, within 0.5%", "out of memory (patch)", "not timed". A wrong patch has no other.
    [[nodiscard]] Text verdict(const Cell& cell) const;
    /// The patch, with its base where the run has several.
    [[nodiscard]] std::string pair_text(const Both<std::size_t>& pair) const;

    [[nodiscard]] const Check* failed_check_of(const Cell& cell) const {
        return failed_checks_.at(cell.arms.patch);
    }
    [[nodiscard]] const std::vector<std::string>& swept() const { return swept_; }
    [[nodiscard]] bool has_several_models() const { return has_several_models_; }
    [[nodiscard]] bool has_several_pairs() const { return has_several_pairs_; }

private:
    const Run& run_;
    std::vector<std::string> swept_;
    std::vector<const Check*> failed_checks_; // by arm
    bool has_several_models_;
    bool has_several_bases_;
    bool has_several_pairs_;
};

// The same, for a single cell.
std::string cell_label(const Run& run, const Cell& cell);
Text cell_verdict(const Run& run, const Cell& cell);

} // namespace fuselab::bench
