#include "bench/checks/options.hpp"
#include "bench/system/files.hpp"

#include <gmock/gmock.h>

namespace fuselab::bench {
namespace {

using enum CheckKind;
using testing::ElementsAre;

CheckOptions parsed(const std::vector<std::pair<std::string, std::string>>& flags) {
    CheckOptions result;
    const Options options = check_options(result);
    std::vector<Assignment> assignments;
    assignments.reserve(flags.size());
    for (const auto& [flag, value] : flags) {
        assignments.push_back({find_flag(options, flag).option, value, flag});
    }
    apply_all({}, assignments);
    return result;
}

TEST(CheckFlags, AListReplacesTheDefaultAndAChecksOwnFlagAsksForIt) {
    EXPECT_THAT(parsed({{"--checks", "None"}}).kinds, ElementsAre());
    EXPECT_THAT(parsed({{"--checks", "logits"}, {"--checks", "server, ops"}}).kinds,
                ElementsAre(logits, ops, server));
    EXPECT_THAT(parsed({{"--ops", "ADD"}, {"--checks", "tokens"}}).kinds, ElementsAre(tokens, ops));
    const CheckOptions options = parsed({{"--ops", "rms_norm,MUL"}, {"--slots", "2"}});
    EXPECT_THAT(options.ops, ElementsAre("RMS_NORM", "MUL"));
    EXPECT_THAT(options.slots, ElementsAre(2));
    EXPECT_THAT(options.tools(), ElementsAre("test-backend-ops", "llama-server"));
}

TEST(CheckFlags, BadValuesAreRefusedAtOnce) {
    const ScratchFolder folder;
    write_file(folder.path() / "blank", " \n");
    const std::vector<std::pair<std::string, std::string>> flags{{"--checks", "logit"},
                                                                 {"--parity", "loose"},
                                                                 {"--tolerance", "0"},
                                                                 {"--check-tokens", "0"},
                                                                 {"--speculate", "ngarm"},
                                                                 {"--speculate", "mtp:0"},
                                                                 {"--speculate", "mtp:three"},
                                                                 {"--speculate", "mtp:3:0.75"},
                                                                 {"--speculate", "mtp:3:101%"},
                                                                 {"--speculate", "draft:/absent.gguf"},
                                                                 {"--text", folder.path() / "blank"},
                                                                 {"--text", folder.path() / "absent"}};
    for (const auto& flag : flags) {
        EXPECT_THROW(parsed({flag}), Error) << flag.first << ' ' << flag.second;
    }
}

TEST(CheckFlags, ATextReachesTheTokenizerUnchanged) {
    const ScratchFolder folder;
    const auto text_of = [&](std::string_view bytes) {
        write_file(folder.path() / "text", bytes);
        return parsed({{"--text", folder.path() / "text"}}).text;
    };
    const std::string text = "1\u20132\u00A0km \u22123\u200B\f\r\n";
    EXPECT_EQ(text_of(text), text);
    EXPECT_EQ(text_of("\xEF\xBB\xBF" + text), text);
    EXPECT_EQ(text_of("\xFF\xFE\x13\x20"), "\u2013");
    EXPECT_THAT([&] { text_of("one\ncaf\xE9"); },
                testing::ThrowsMessage<Error>(testing::HasSubstr("text:2: this is not UTF-8 text")));
}

} // namespace
} // namespace fuselab::bench
