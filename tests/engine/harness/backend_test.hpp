// A fixture that runs each test on every back end present.
#pragma once

#include "engine/runtime/hardware.hpp"
#include "tests/engine/harness/compare.hpp"
#include "tests/engine/harness/rig.hpp"

#include <gtest/gtest.h>

#include <string>

namespace fuselab::engine {

/// Why CUDA refuses a norm or a conversion inside the product of a prompt.
inline constexpr const char* prologue_of_a_prompt = "a prologue serves at most 8 columns";

struct Target {
    std::string name;
    std::string devices;
    bool graphs = true;        // and dependent launch, so that the other target is plain launches in order
    bool runs_every_op = true; // if not, a sample that it objects to is left out

    [[nodiscard]] HardwareRequest request(int logical_devices = 1) const;

    /// CUDA has no Hadamard transform inside a product.
    [[nodiscard]] bool can_fire(std::string_view pass) const {
        return devices != "CUDA" || pass != "hadamard_matvec";
    }
};

void PrintTo(const Target& target, std::ostream* out); // NOLINT(readability-identifier-naming): GoogleTest's

/// The CPU and CUDA; or only the device that FUSELAB_TEST_DEVICE names, such as SYCL0.
std::vector<Target> all_targets();

class BackendTest : public testing::TestWithParam<Target> {
protected:
    /// Skips, saying why, where the hardware is absent.
    void SetUp() override;

    [[nodiscard]] Backend& backend() const { return *hardware_.backend; }
    void use_devices(int count) { hardware_ = open_hardware(GetParam().request(count)); }

    /// Runs the sample twice, since a kernel may leave something behind, and compares each result with the
    /// reference. After a few failures a test stops running samples, to keep its report readable.
    void expect_reference(const Sample& sample, const std::string& note = {});

    /// Lets CUDA refuse samples of this test with an objection that has these words in it.
    void cuda_may_refuse(std::string reason) { cuda_refusals_.push_back(std::move(reason)); }

    /// Notes that a sample met this objection, which fails the test unless it was expected.
    void leave_out(std::string objection);

    /// A test all of whose samples met objections has shown nothing, and does not pass.
    void TearDown() override;

private:
    Hardware hardware_;
    int samples_run_ = 0;
    int failures_ = 0;
    std::string objection_;
    std::vector<std::string> cuda_refusals_;
};

#define FUSELAB_ON_EVERY_BACKEND(Suite)                                                                      \
    INSTANTIATE_TEST_SUITE_P(On, Suite, testing::ValuesIn(all_targets()), testing::PrintToStringParamName())

} // namespace fuselab::engine
