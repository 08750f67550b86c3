// The comparison by layers from its plan to its verdict: what to cut, each arm's pieces, whether the patch's
// kernels took part, and what is left to go by when the pieces cannot be had.
#pragma once

#include "bench/checks/launch_watch.hpp"
#include "bench/checks/pieces.hpp"

#include <memory>
#include <optional>
#include <vector>

namespace fuselab::bench {

class LayerComparison {
public:
    /// With nothing to cut until it has a plan. The pairing must outlive it.
    explicit LayerComparison(const Pairing& pairing) : pairing_(pairing) {}

    /// For two arms that can both cut.
    void plan(const LogitsComparison& compared);

    [[nodiscard]] bool is_planned() const { return !probes_.empty(); }
    /// Whether the patch must be cut in a session from start_patch().
    [[nodiscard]] bool needs_tracer() const;
    std::unique_ptr<Session> start_patch(const Load& load);

    /// The base comes first.
    void cut(Side side, Session& session);
    [[nodiscard]] const std::optional<Failure>& failure(Side side) const { return failures_[side]; }

    /// Once the base is cut: the limits that final logits are then held to.
    [[nodiscard]] Tolerance for_final_logits(const Tolerance& tolerance) const;

    /// Once the patch has ended. `gross` is the check of final logits within for_final_logits(), and `strict`
    /// that within the tolerance itself.
    [[nodiscard]] Check judge(const Check& gross, const Check& strict, const Tolerance& tolerance) const;

private:
    [[nodiscard]] std::optional<CensusSource> tracer() const;
    [[nodiscard]] KernelNames kernels() const;

    const Pairing& pairing_;
    std::vector<CutProbe> probes_;
    Both<std::vector<LogitRows>> pieces_;
    Both<std::optional<Failure>> failures_;
    std::optional<LaunchWatch> watch_;
};

} // namespace fuselab::bench
