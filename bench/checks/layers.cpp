#include "bench/checks/layers.hpp"

#include "bench/checks/blame.hpp"

#include <algorithm>

namespace fuselab::bench {
namespace {

/// As when memory or the disk ran out. The arm might have been cut, where one that has no layers never can.
bool is_mishap(const std::optional<Failure>& failure) {
    return failure && (failure->status != Status::unsupported || failure->lost);
}

/// The final logits are then all there is. After a mishap only a gross breach is held against the patch.
Check without_pieces(const Check& gross, Check strict, const std::optional<Failure>& failure) {
    if (is_mishap(failure) && gross.status != CheckStatus::failed && strict.status == CheckStatus::failed) {
        strict.status = CheckStatus::not_run;
    }
    strict.summary += "; not compared by layers: " +
                      (failure ? failure->message : "the arms' graphs name them differently");
    note_lack_of_memory(strict, failure);
    return strict;
}

} // namespace

void LayerComparison::plan(const LogitsComparison& compared) {
    probes_ = cut_probes_for(compared, micro_batch(pairing_.load.settings));
}

/// The engine's own counts are those that a tracer would give, and cost nothing.
std::optional<CensusSource> LayerComparison::tracer() const {
    return pairing_.arms.patch->family == Family::engine ? std::nullopt : tracer_of(pairing_.cells);
}

/// Of the cells whose own shapes are cut. The others gave the base's bits, with all their kernels.
KernelNames LayerComparison::kernels() const {
    KernelNames names;
    for (const Cell& cell : pairing_.cells) {
        if (std::ranges::any_of(probes_, [&](const CutProbe& each) { return each.probe.cell == cell.id; })) {
            names.merge(kernels_of_the_patch(cell));
        }
    }
    return names;
}

bool LayerComparison::needs_tracer() const {
    return tracer() && !kernels().empty();
}

std::unique_ptr<Session> LayerComparison::start_patch(const Load& load) {
    if (!needs_tracer()) {
        return pairing_.start(*pairing_.arms.patch, load);
    }
    watch_.emplace(*pairing_.arms.patch, tracer());
    return pairing_.start(watch_->arm(), watch_->listening(load));
}

void LayerComparison::cut(Side side, Session& session) {
    if (probes_.empty() || failures_.base) {
        return;
    }
    if (const Outcome<Properties> loaded = session.loaded(); !loaded) {
        failures_[side] = loaded.failure();
        return;
    }
    const bool is_counted = side == Side::patch && !kernels().empty();
    if (is_counted && !watch_) {
        watch_.emplace(*pairing_.arms.patch, std::nullopt);
    }
    if (is_counted) {
        watch_->begin(session);
    }
    Outcome<std::vector<LogitRows>> pieces = fetch_pieces(session, probes_);
    if (!pieces) {
        failures_[side] = pieces.failure();
        return;
    }
    pieces_[side] = std::move(*pieces);
    if (is_counted) {
        watch_->end(session);
    }
}

Tolerance LayerComparison::for_final_logits(const Tolerance& tolerance) const {
    constexpr int any_depth = 100;
    return tolerance.compounded_over(is_mishap(failures_.base) ? any_depth : layers_in(pieces_.base));
}

Check LayerComparison::judge(const Check& gross, const Check& strict, const Tolerance& tolerance) const {
    if (failures_.base || failures_.patch) {
        return without_pieces(gross, strict, failures_.base ? failures_.base : failures_.patch);
    }
    const PieceFindings findings = compare_pieces(pieces_.base, pieces_.patch, probes_, tolerance);
    Check check = findings.is_whole ? gross : without_pieces(gross, strict, std::nullopt);
    if (findings.is_whole) {
        check.figures["layers"] = std::int64_t{layers_in(pieces_.base)};
    }
    add_findings(check, findings, tolerance);
    if (watch_) {
        note_kernels(check, kernels(), watch_->launches());
    }
    return check;
}

} // namespace fuselab::bench
