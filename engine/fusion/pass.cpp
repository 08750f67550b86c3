#include "engine/fusion/pass.hpp"

#include <array>

namespace fuselab::engine {

namespace passes {
// Each is defined in the file of its name.
extern const Pass add_rms_norm, allreduce_residual, attention_epilogue, convert_output, delta_conv,
    delta_gates, elementwise_chain, expert_block, gated_norm, gemv_group, glu, hadamard_matvec,
    hadamard_prologue, moe_reduce, norm_matvec, residual, rms_norm_mul, rope_store, shared_expert,
    shared_quantize;
} // namespace passes

std::span<const Pass* const> all_passes() {
    // glu comes before gemv_group, which would take the gate and up products and leave two launches behind.
    static constexpr std::array ordered = {
        &passes::allreduce_residual, &passes::expert_block,
        &passes::shared_expert,      &passes::moe_reduce,
        &passes::delta_conv,         &passes::delta_gates,
        &passes::gated_norm,         &passes::glu,
        &passes::gemv_group,         &passes::rope_store,
        &passes::attention_epilogue, &passes::hadamard_matvec,
        &passes::hadamard_prologue,  &passes::norm_matvec,
        &passes::add_rms_norm,       &passes::residual,
        &passes::rms_norm_mul,       &passes::elementwise_chain,
        &passes::shared_quantize,    &passes::convert_output,
    };
    return ordered;
}

} // namespace fuselab::engine
