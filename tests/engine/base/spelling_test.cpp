#include "engine/base/spelling.hpp"

#include <gtest/gtest.h>

#include <vector>

namespace fuselab {
namespace {

const std::vector<std::string> passes = {"add_rms_norm", "rms_norm_mul", "glu"};

TEST(Spelling, ForgivesSlipsCaseAndHyphens) {
    EXPECT_EQ(nearest_spelling("add_rms_nrom", passes), "add_rms_norm");
    EXPECT_EQ(nearest_spelling("RMS-NORM-MUL", passes), "rms_norm_mul");
    EXPECT_EQ(nearest_spelling("gul", passes), "glu");
}

TEST(Spelling, OffersNothingForAnUnrelatedName) {
    EXPECT_EQ(nearest_spelling("attention", passes), std::nullopt);
    EXPECT_EQ(nearest_spelling("", passes), std::nullopt);
}

TEST(Spelling, TheErrorGivesTheNearestNameOrTheChoices) {
    EXPECT_STREQ(unknown_name("fusion", "gul", passes).what(), "unknown fusion 'gul'; did you mean 'glu'?");
    EXPECT_STREQ(unknown_name("fusion", "x", passes).what(),
                 "unknown fusion 'x'; choose from add_rms_norm, rms_norm_mul, glu");
}

TEST(Error, KeepsItsKindWithinAContext) {
    const Error error = Error(ErrorKind::unsupported, "no such type", "convert it").within("model.gguf");
    EXPECT_EQ(error.kind(), ErrorKind::unsupported);
    EXPECT_STREQ(error.what(), "model.gguf: no such type; convert it");
}

} // namespace
} // namespace fuselab
