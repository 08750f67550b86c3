// The operator check, on shell scripts that print what test-backend-ops does.
#include "bench/checks/operators.hpp"
#include "bench/system/files.hpp"
#include "engine/base/strings.hpp"

#include <gmock/gmock.h>

namespace fuselab::bench {
namespace {

using enum CheckStatus;
using testing::HasSubstr;

/// In a body, `case_ NAME RESULT` prints a case if the filters let it, and $run counts the starts from 1.
constexpr const char* opening = R"sh(#!/bin/sh
echo "$*" >> "$0.calls"; run=$(wc -l < "$0.calls"); status=0
while [ $# -gt 0 ]; do case $1 in -o) op=$2 ;; -p) pattern=$2 ;; esac; shift; done
case_() {
    name=${1%%(*}; parameters=${1#*(}
    [ "${op:-$name}" = "$name" ] && echo "${parameters%)}" | grep -qE "${pattern:-.}" || return 0
    [ "$2" = FAIL ] && status=1 && printf '[%s] NMSE = 0.5 > 0.0005 ' "$name"
    printf '  %s: \033[1;32m%s\033[0m\n' "$1" "$2"
}
summary() { printf '  1/1 tests passed\n1/1 backends passed\nOK\n'; }
printf 'Testing 1 devices\n\nBackend 1/1: CUDA0\n'
)sh";

constexpr const char* healthy = "case_ 'ADD(ne=[1,2])' OK; case_ 'MUL(ne=[3])' OK";
constexpr const char* bad_add = "case_ 'ADD(ne=[1,2])' FAIL; case_ 'MUL(ne=[3])' OK";

class OperatorCheck : public testing::Test {
protected:
    Check compare(const std::string& base, const std::string& patch, const CheckOptions& options = {}) {
        const Both<Arm> arms{arm_with("base", base), arm_with("patch", patch)};
        return check_operators({&arms.base, &arms.patch}, "CUDA0", options, 60);
    }

    Arm arm_with(const std::string& name, const std::string& body) {
        const std::filesystem::path program = folder.path() / name / "bin/test-backend-ops";
        std::filesystem::remove_all(program.parent_path());
        write_file(program, opening + body + "\nsummary; exit $status\n");
        std::filesystem::permissions(program, std::filesystem::perms::owner_all);
        return {.folder = folder.path() / name};
    }

    ScratchFolder folder;
};

TEST_F(OperatorCheck, EqualRunsPassAndNewCasesAreCounted) {
    const Check check = compare(healthy, healthy + std::string("; case_ 'ADD_NORM(n=1)' OK"));
    EXPECT_EQ(check.status, passed);
    EXPECT_EQ(check.summary, "3 cases (ADD 1/1, ADD_NORM 1/1, MUL 1/1); 1 new");
}

TEST_F(OperatorCheck, AFailureIsRepeatedOnBothArms) {
    const Check own = compare(healthy, bad_add);
    EXPECT_EQ(own.status, failed);
    EXPECT_EQ(own.summary,
              "2 cases (ADD 0/1, MUL 1/1); 1 newly failing: ADD(ne=[1,2]) [ADD] NMSE = 0.5 > 0.0005");
    EXPECT_THAT(read_file(folder.path() / "base/bin/test-backend-ops.calls"),
                HasSubstr(R"(test -b CUDA0 -o ADD -p ^(ne=\[1,2\])$)"));

    const auto fails_in_run = [](int run) {
        return "if [ $run = " + std::to_string(run) + " ]; then " + bad_add + "; else " + healthy + "; fi";
    };
    EXPECT_EQ(compare(bad_add, bad_add).status, preexisting);
    EXPECT_EQ(compare(healthy, fails_in_run(1)).status, flaky);
    EXPECT_EQ(compare(fails_in_run(3), bad_add).status, flaky);
    EXPECT_EQ(compare(bad_add, healthy).summary, "2 cases (ADD 1/1, MUL 1/1); 1 fixed");
    EXPECT_EQ(compare(healthy, healthy + std::string("; case_ 'NEW(n=1)' FAIL")).status, failed);
}

TEST_F(OperatorCheck, EveryFailingCaseIsGivenWithItsError) {
    const auto cases = [](const std::string& result) {
        return "for n in $(seq 30); do case_ \"ADD(n=$n)\" " + result + "; done";
    };
    const auto listed = find<std::string>(compare(cases("OK"), cases("FAIL")).figures, "newly_failing_cases");
    EXPECT_THAT(items_of(*listed, '\n'),
                testing::AllOf(testing::SizeIs(30), testing::Each(HasSubstr("NMSE = 0.5"))));
}

TEST_F(OperatorCheck, CasesThatNeverEnterThePatchsKernelSaySo) {
    Cell cell;
    cell.census = {{"cupti", 1, {{"add", 2}}}, {"cupti", 1, {{"add", 1}, {"add_norm", 1}}}};
    const auto launching = [&](const std::string& kernel) {
        const std::string trace =
            "; printf 'kernel 0 " + kernel + R"(\nlaunch 0 1 5\nend\n' > "$FUSELAB_TRACE_FOLDER/t")";
        const Both<Arm> arms{arm_with("base", healthy),
                             arm_with("patch", healthy + (kernel.empty() ? "" : trace))};
        return check_operators({&arms.base, &arms.patch}, "CUDA0", {}, 60, {&cell, 1});
    };
    EXPECT_EQ(find(launching("add").figures, figure::kernels_left_out), "add_norm");
    EXPECT_THAT(launching("add").summary, HasSubstr("1 of the patch's 1 kernels never ran in it"));
    EXPECT_EQ(find(launching("add_norm").figures, figure::kernels_left_out), std::nullopt);
    EXPECT_EQ(find(launching("add_norm").figures, figure::launches_counted), true);
    EXPECT_EQ(find(launching("").figures, figure::launches_counted), false);
}

TEST_F(OperatorCheck, DroppedSupportFailsThoughTheProgramPasses) {
    const Check check =
        compare(healthy, "case_ 'ADD(ne=[1,2])' 'not supported [CUDA0]'; case_ 'MUL(ne=[3])' OK");
    EXPECT_EQ(check.status, failed);
    EXPECT_EQ(find<std::string>(check.figures, "newly_unsupported_cases"), "ADD(ne=[1,2])");
}

TEST_F(OperatorCheck, NoCaseIsNeverAPass) {
    EXPECT_EQ(compare(":", ":").status, not_run);
    EXPECT_EQ(compare(healthy, healthy, {.ops_parameters = "absent"}).status, not_run);
    EXPECT_EQ(compare(healthy, healthy, {.ops = {"ADD", "MLU"}}).summary, "1 cases (ADD 1/1), none of MLU");
    EXPECT_EQ(compare(healthy, healthy, {.ops = {"ADD", "MLU"}}).status, not_run);
    const Arm bare;
    EXPECT_EQ(check_operators({&bare, &bare}, "", {}, 1).summary, "the base has no test-backend-ops");
}

TEST_F(OperatorCheck, ACrashAfterTheLastCaseFailsAndIsRetriedWithoutGraphs) {
    const std::string in_graphs =
        healthy + std::string(R"(; [ -n "$GGML_CUDA_DISABLE_GRAPHS" ] || { summary; kill -ABRT $$; })");
    const Check check = compare(healthy, in_graphs);
    EXPECT_EQ(check.status, failed);
    EXPECT_THAT(check.summary, HasSubstr("last case MUL(ne=[3])"));
    EXPECT_EQ(find<bool>(check.figures, "cured_by_graphs_off"), true);
    EXPECT_EQ(compare(in_graphs, in_graphs).status, preexisting);

    const std::string early = "printf '  ADD(ne=[1,2]): '; kill -SEGV $$";
    EXPECT_EQ(find<bool>(compare(healthy, early).figures, "cured_by_graphs_off"), false);
    EXPECT_EQ(compare(in_graphs, early).status, failed);
}

} // namespace
} // namespace fuselab::bench
