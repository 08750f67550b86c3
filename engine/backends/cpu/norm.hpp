// The one normalisation, Hadamard transform and gate behind every operation that includes one, so that they
// all round alike.
#pragma once

#include "engine/backends/cpu/launch.hpp"

namespace fuselab::engine::cpu {

class Normaliser {
public:
    Normaliser(const Site& site, const Norm& norm, std::int64_t span)
        : kernels_(&site.kernels),
          weight_(site.rows(norm.weight).first),
          epsilon_(norm.epsilon),
          span_(span) {}

    /// Each span of the input in turn. The output may be the input.
    void operator()(std::span<const float> input, float* output) const;

private:
    const Kernels* kernels_;
    const float* weight_;
    float epsilon_;
    std::size_t span_;
};

inline std::optional<Normaliser> normaliser_for(const Site& site, const std::optional<Norm>& norm,
                                                std::int64_t span) {
    return norm ? std::optional(Normaliser(site, *norm, span)) : std::nullopt;
}

/// An optional norm of the whole row, then an optional Hadamard transform.
class RowPrologue {
public:
    RowPrologue(const Site& site, const std::optional<Norm>& norm, const std::optional<Mixing>& mixing,
                std::int64_t width)
        : kernels_(&site.kernels),
          normalise_(normaliser_for(site, norm, width)),
          span_(mixing ? mixing->span : 1),
          signs_(mixing ? site.rows(mixing->signs).first : nullptr) {}

    /// The output may be the input.
    void operator()(std::span<const float> input, float* output) const;

private:
    const Kernels* kernels_;
    std::optional<Normaliser> normalise_;
    std::int64_t span_;
    const float* signs_;
};

/// values *= function(gate). `scratch` has room for the values.
void multiply_by_gate(std::span<float> values, const float* gate, void (*function)(std::span<float>),
                      std::byte* scratch);

} // namespace fuselab::engine::cpu
