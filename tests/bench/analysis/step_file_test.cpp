#include "bench/analysis/step_file.hpp"
#include "engine/base/error.hpp"
#include "tests/bench/analysis/sketch.hpp"

#include <gmock/gmock.h>

namespace fuselab::bench::analysis {
namespace {

using testing::HasSubstr;

Step full_step() {
    Step step = sketch("x = NONE @1\n w = NONE @9\n n = NORM x @2 output\n m = MUL n w @2\n > k @1 @2 @9");
    step.arm = "dir:\"build\"";
    step.timing = Timing{0.25, 0.5, 2};
    step.tensors[2].parameters = {0, 7};
    step.launches.push_back({"memcpy", std::nullopt, {1, 2}});
    step.replays = {{{2, 3}, {Change::one_reader}, true}, {{2, 3}, {}, std::nullopt}};
    return step;
}

std::string complaint_about(const std::string& text) {
    try {
        read_steps(text);
    } catch (const Error& error) {
        EXPECT_EQ(error.kind(), ErrorKind::bad_input);
        return error.what();
    }
    return "none";
}

TEST(StepFile, ReadsBackWhatItWroteWithAnyLineEnds) {
    const std::vector<Step> steps{full_step(), sketch("x = NONE @1\n y = SQR x @2")};
    EXPECT_EQ(read_steps(to_lines(steps)), steps);
    EXPECT_EQ(read_steps(replaced(to_lines(steps), "\n", "\r\n\r\n")), steps);
}

TEST(StepFile, IsRefusedWhereverItIsCutOff) {
    const std::string whole = to_lines({{full_step()}});
    for (std::size_t length = 0; length + 1 < whole.size(); ++length) {
        if (length % 16 == 0 || whole[length] == '\n') {
            EXPECT_NE(complaint_about(whole.substr(0, length)), "none") << length;
        }
    }
}

TEST(StepFile, NamesTheLineAndWhatIsWrongWithIt) {
    const auto with = [](std::string_view from, std::string_view to) {
        return complaint_about(replaced(to_lines({{full_step()}}), from, to));
    };
    EXPECT_THAT(with("\"src\":[2,1]", "\"src\":[2,3]"), HasSubstr("line 5: it names tensor 3"));
    EXPECT_THAT(with("\"node\":3", "\"node\":2"), HasSubstr("tensor 2 is there twice"));
    EXPECT_THAT(with("\"launch\":1", "\"launch\":5"), HasSubstr("launch 5 stands where 1 should"));
    EXPECT_THAT(with("\"ne\":[64,1,1,1]", "\"ne\":[64]"), HasSubstr("line 2: its 'ne' has the wrong form"));
    EXPECT_THAT(with("\"bytes\":256", "\"bytes\":-1"), HasSubstr("'bytes' is out of range"));
    EXPECT_THAT(with("\"bytes\":256", "\"bytes\":5e49"), HasSubstr("is no 64-bit integer"));
    EXPECT_THAT(with("\"ne\":[64,1,1,1]", "\"ne\":[64,1.5,1,1]"), HasSubstr("is no 64-bit integer"));
    EXPECT_THAT(with("\"pointers\"", "\"words\""), HasSubstr("it has no 'pointers'"));
    EXPECT_THAT(with("\"replay\":[2,3]", "\"replay\":[0,3]"), HasSubstr("is not a site"));
    EXPECT_THAT(complaint_about("model,tg128\n"), HasSubstr("line 1: it is no JSON object"));
    EXPECT_EQ(with("\"bytes\"", "\"colour\":1,\"bytes\""), "none");
}

} // namespace
} // namespace fuselab::bench::analysis
