#include "tests/bench/run/sweep/scripted_rig.hpp"

#include <gmock/gmock.h>

#include <utility>

namespace fuselab::bench {
namespace {

/// Counts a launch for each request: a fused one in prompts of `fused_prompt` tokens, if it is the patch.
class SizeBoundArm final : public Session {
public:
    SizeBoundArm(bool is_patch, int fused_prompt) : is_patch_(is_patch), fused_prompt_(fused_prompt) {}

    Outcome<Properties> loaded() override { return Properties{{"devices", std::string("CPU")}}; }
    Outcome<double> time(const Work& work) override {
        ++launches_[is_patch_ && work.test.prompt == fused_prompt_ ? "fused" : "plain"];
        return 0.01;
    }
    Outcome<LaunchCounts> census() override { return std::exchange(launches_, {}); }

private:
    bool is_patch_;
    int fused_prompt_;
    LaunchCounts launches_;
};

std::vector<std::string> warnings_when_fused_at(int prompt) {
    ScriptedRig scripted;
    scripted.census.skipped = false;
    scripted.timing.skipped = true;
    Run run = scripted.planned({at_speed(100), at_speed(100)});
    run.arms[1].environment["PATCH"] = "1";
    Rig rig = scripted.rig();
    rig.start = [&](const Arm& arm, const Load&) {
        return std::make_unique<SizeBoundArm>(arm.text == "arm1", prompt);
    };
    sweep(run, scripted.timing, scripted.census, rig);
    return run.warnings;
}

TEST(Unfired, AChangeAtASizeThatWasNotTimedIsNamed) {
    using testing::HasSubstr;
    EXPECT_THAT(warnings_when_fused_at(4),
                testing::Contains(HasSubstr("differ in pp4; -p 4 would show the change")));
    EXPECT_THAT(warnings_when_fused_at(512), testing::Each(testing::Not(HasSubstr("would show"))));
    EXPECT_THAT(warnings_when_fused_at(-1), testing::Each(testing::Not(HasSubstr("would show"))));
}

} // namespace
} // namespace fuselab::bench
