#include "engine/base/error.hpp"
#include "engine/fusion/counters.hpp"
#include "tests/engine/harness/backend_test.hpp"

#include <gmock/gmock.h>

namespace fuselab::engine {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Pair;

std::vector<std::string_view> names_of(const Selection& passes) {
    std::vector<std::string_view> names;
    for (const Pass* pass : passes) {
        names.push_back(pass->name);
    }
    return names;
}

TEST(Selection, ReadsListsFromLeftToRightIntoTheOrderOfPrecedence) {
    EXPECT_THAT(select_passes("none"), IsEmpty());
    EXPECT_EQ(select_passes("all").size(), all_passes().size());
    EXPECT_EQ(select_passes(""), select_passes("all"));
    EXPECT_EQ(select_passes("default"), select_passes("all"));
    EXPECT_THAT(names_of(select_passes("residual, glu ,glu")), ElementsAre("glu", "residual"));
    EXPECT_THAT(names_of(select_passes("all,-glu")), testing::AllOf(testing::SizeIs(all_passes().size() - 1),
                                                                    testing::Not(testing::Contains("glu"))));
    EXPECT_EQ(select_passes("-glu"), select_passes("all,-glu"));
    EXPECT_EQ(select_passes("-glu,glu"), select_passes("all"));
}

TEST(Selection, OffersTheNearestSpelling) {
    EXPECT_THAT([] { select_passes("all,-add-rms-nrom"); },
                testing::ThrowsMessage<Error>(HasSubstr("add_rms_norm")));
    EXPECT_THROW(select_passes("glu,,residual"), Error);
}

TEST(Counters, NameThePassThatTookAMatchAndTheReasonForARefusal) {
    const Hardware cpu = open_hardware({.devices = "CPU", .threads = 1});
    Rig rig(*cpu.backend);
    const TensorId x = rig.floats(64, 1);
    const TensorId weights = rig.matrix(DataType::f32, 64, 64);
    rig.output(rig.weighted_norm(rig.add(rig.matmul(weights, x), x)));
    const TensorId product = rig.matmul(weights, x);
    rig.output(rig.add(product, product));

    std::map<std::string_view, PassCounters> by_name;
    for (const PassCounters& counters :
         count_fusions(rig.finish(), select_passes("add_rms_norm,residual,rms_norm_mul"), *cpu.backend)) {
        by_name[counters.pass->name] = counters;
    }
    EXPECT_EQ(by_name["add_rms_norm"].fired, 1);
    EXPECT_THAT(by_name["rms_norm_mul"].shadowed, ElementsAre(Pair("add_rms_norm", 1)));
    EXPECT_EQ(by_name["residual"].matched, 2);
    EXPECT_EQ(by_name["residual"].fired, 0);
    EXPECT_THAT(by_name["residual"].shadowed, ElementsAre(Pair("add_rms_norm", 1)));
    EXPECT_THAT(by_name["residual"].refused, ElementsAre(Pair(HasSubstr("elides"), 1)));
    EXPECT_FALSE(by_name["gemv_group"].on);
    EXPECT_EQ(by_name["gemv_group"].matched, 1);
    EXPECT_EQ(by_name["gemv_group"].fired, 0);
}

} // namespace
} // namespace fuselab::engine
