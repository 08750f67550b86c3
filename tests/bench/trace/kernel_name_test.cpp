#include "bench/core/kernel_name.hpp"

#include <gtest/gtest.h>

namespace fuselab::bench {
namespace {

TEST(KernelName, EverySpellingGivesTheShortName) {
    const std::pair<const char*, const char*> cases[]{
        {"_Z12rms_norm_f32ILi1024ELb1ELb0EEvPKfPfi", "rms_norm_f32<1024, true, false>"},
        {"void rms_norm_f32<(int)1024, (bool)1, (bool)0>(const float *, float *, int)",
         "rms_norm_f32<1024, true, false>"},
        {"_ZN7fuselab6engine12_GLOBAL__N_112rms_norm_f32ILb1EEEvPKf", "rms_norm_f32<true>"},
        {"_Z13mul_mat_vec_qIL9ggml_type2ELi1ELb1EEvPKv", "mul_mat_vec_q<(ggml_type)2, 1, true>"},
        {"_Z13quantize_q8_1PKfPv", "quantize_q8_1"},
        {"__nv_static_27__8a3f11aa_7_file_cu_0a1b2c3d__Z5scalePf", "scale"},
        {"(anonymous namespace)::k(float*)", "k"},
        {"void cutlass::Kernel2<cutlass::gemm::Tile<64> >(T1::Params)", "Kernel2<Tile<64>>"},
        {"gemv_v2(float const*, int)::{lambda(sycl::nd_item<3>)#1}::operator()(int) const", "gemv_v2"},
        {"_ZTS5Named", "Named"},
        {"_ZTSN4sycl3_V16detail19__pf_kernel_wrapperI5NamedILb1EEEE", "Named<true>"},
        {"_ZTSN4sycl3_V16detail18RoundedRangeKernelINS0_4itemILi1ELb1EEELi1EZ5scalePfiEUlS4_E_EE", "scale"},
        {"_ZTSZ4mainEUlvE_", "main"},
        {"_ZTSZZL8norm_f32PKfPfENKUlRiE_clES2_EUlvE_", "norm_f32"},
        {"bcast<&(op_add(float, float))>::operator()<float>(float*)::{lambda(int)#1}",
         "bcast<&(op_add(float, float))>"},
        {"_Z1kPf.kd", "k"},
        {"nvjet_hsh_128x64_64x8_2x1_v_bz_TNT", "nvjet_hsh_128x64_64x8_2x1_v_bz_TNT"},
        {"MUL_MAT q4_0 (fused)", "MUL_MAT q4_0 (fused)"},
    };
    for (const auto& [name, expected] : cases) {
        EXPECT_EQ(short_kernel_name(name), expected);
        EXPECT_EQ(short_kernel_name(expected), expected);
    }
}

TEST(KernelName, ABuildsHashDoesNotTellKernelsApart) {
    const auto broadcast = [](const std::string& hash, const std::string& operation,
                              const std::string& tail) {
        return short_kernel_name("_Z11k_bin_bcastIXadL_ZN42_INTERNAL_" + hash + "_11_binbcast_cu_" + hash +
                                 "6" + operation + "EffEEfEvPKT0_" + tail);
    };
    EXPECT_EQ(kernel_family(broadcast("75f38565", "op_add", "")), "k_bin_bcast");
    EXPECT_EQ(broadcast("75f38565", "op_add", ""), broadcast("0badf00d", "op_add", ""));
    EXPECT_NE(broadcast("75f38565", "op_add", ""), broadcast("75f38565", "op_mul", ""));
    EXPECT_EQ(broadcast("75f38565", "op_add", "?"), broadcast("0badf00d", "op_add", "?")); // not demangled
}

TEST(KernelName, TheFamilyHasNoTemplateArguments) {
    EXPECT_EQ(kernel_family("rms_norm_f32<1024, true>"), "rms_norm_f32");
    EXPECT_EQ(kernel_family(short_kernel_name("void at::native::<unnamed>::k<float, (i…")), "k");
}

} // namespace
} // namespace fuselab::bench
