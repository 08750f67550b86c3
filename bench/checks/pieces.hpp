// Compares two arms piece by piece, where their logits differ. Both cut the model into blocks that all get
// the same input (bench/arms/workers/protocol/cuts.hpp), so an error has the size that its own block gave it.
#pragma once

#include "bench/checks/logits.hpp"

#include <optional>
#include <span>
#include <string>
#include <vector>

namespace fuselab::bench {

struct CutProbe {
    Probe probe;
    Cut cut = Cut::block;
};

/// Whether a worker that gave this reply to `load` can cut.
bool can_cut(const Properties& loaded);

/// For each probe whose logits differ: its last evaluations, and those where it differs most.
std::vector<CutProbe> cut_probes_for(const LogitsComparison& compared, int micro_batch);

/// One for each probe. A failure names the batch size at which it came.
Outcome<std::vector<LogitRows>> fetch_pieces(Session& session, std::span<const CutProbe> probes);

int layers_in(std::span<const LogitRows> pieces);

struct PieceFault {
    const Probe* probe = nullptr;
    int token = 0;
    std::optional<int> layer; // none for the output matrix and its norm
    std::string what;         // "layer 3, attention: error 0.31 (limit 0.08)"
};

struct PieceFindings {
    std::optional<PieceFault> fault; // the first
    double error = 0;                // the largest of those that the limit applies to
    double gain = 0;                 // the largest, without its sign, of all pieces of a kind together
    bool is_whole = true;            // false when the arms cut some probe at different places
};

/// It points into `probes`.
PieceFindings compare_pieces(std::span<const LogitRows> base, std::span<const LogitRows> patch,
                             std::span<const CutProbe> probes, const Tolerance& tolerance);

/// To a check of the final logits. A fault that has a layer says more than one of theirs.
void add_findings(Check& check, const PieceFindings& findings, const Tolerance& tolerance);

} // namespace fuselab::bench
