#include "tests/engine/harness/backend_test.hpp"

#include "engine/base/error.hpp"
#include "engine/graph/describe.hpp"
#include "tests/engine/harness/loaded.hpp"
#include "tests/engine/harness/reference.hpp"
#include "tests/engine/support/missing_gpu.hpp"

#include <algorithm>
#include <cstdlib>

namespace fuselab::engine {

HardwareRequest Target::request(int logical_devices) const {
    return {.devices = devices,
            .logical_devices = logical_devices,
            .threads = 2,
            .graphs = graphs,
            .dependent_launch = graphs};
}

void PrintTo(const Target& target, std::ostream* out) {
    *out << target.name;
}

std::vector<Target> all_targets() {
    if (const char* device = std::getenv("FUSELAB_TEST_DEVICE")) {
        return {{.name = device, .devices = device, .runs_every_op = false}};
    }
    return {{"cpu", "CPU"}, {"cuda_no_graphs", "CUDA", false}, {"cuda", "CUDA"}};
}

void BackendTest::SetUp() {
    try {
        use_devices(1);
    } catch (const Error& error) {
        if (error.kind() != ErrorKind::unsupported) {
            throw;
        }
        FUSELAB_MISSING_GPU(error.what());
    }
}

void BackendTest::TearDown() {
    if (samples_run_ == 0 && !objection_.empty()) {
        ASSERT_FALSE(GetParam().runs_every_op) << "no sample ran: " << objection_;
        GTEST_SKIP() << objection_;
    }
}

void BackendTest::leave_out(std::string objection) {
    const bool expected =
        GetParam().devices == "CUDA" && std::ranges::any_of(cuda_refusals_, [&](const std::string& reason) {
            return objection.find(reason) != std::string::npos;
        });
    EXPECT_TRUE(expected || !GetParam().runs_every_op) << "the test does not expect that " << objection;
    objection_ = std::move(objection);
}

void BackendTest::expect_reference(const Sample& sample, const std::string& note) {
    constexpr int most_failures = 6;
    if (failures_ == most_failures) {
        return;
    }
    if (const auto objection = objection_to(sample.graph, backend())) {
        leave_out(*objection);
        return;
    }
    ++samples_run_;
    const Outputs expected = interpret(sample);
    ASSERT_FALSE(expected.empty());
    std::optional<std::string> fault;
    try {
        Loaded loaded(backend(), sample.graph, sample.data);
        for (int run = 0; run < 2 && !fault; ++run) {
            fault = difference(sample.graph, loaded.run(sample.data), expected, tolerance_of(sample.graph));
            if (fault && run > 0) {
                fault = "in the second run only:" + *fault;
            }
        }
    } catch (const Error& error) {
        fault = error.what();
        for (const Node& node : sample.graph.nodes) {
            *fault += "\n    " + describe(sample.graph, node.op);
        }
    }
    if (fault) {
        ++failures_;
        ADD_FAILURE() << note << ' ' << *fault;
    }
}

} // namespace fuselab::engine
