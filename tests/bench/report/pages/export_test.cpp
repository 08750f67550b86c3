#include "bench/report/export/csv.hpp"
#include "bench/report/export/localmaxxing.hpp"
#include "tests/bench/report/pages/stored_runs.hpp"

#include <nlohmann/json.hpp>

namespace fuselab::bench {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::ThrowsMessage;

using Csv = StoredRuns;

TEST(CsvField, IsNeverAFormulaOrADate) {
    EXPECT_EQ(csv_field("git:fuse-add"), "git:fuse-add");
    EXPECT_EQ(csv_field("=1+1"), "'=1+1");
    EXPECT_EQ(csv_field(" @SUM(A1)"), " '@SUM(A1)");
    EXPECT_EQ(csv_field("a;-1\t+2"), "\"a;'-1\t'+2\"");
    EXPECT_EQ(csv_field("1/1"), "'1/1");
    EXPECT_EQ(csv_field("say \"a,b\"\n"), "\"say \"\"a,b\"\"\n\"");
}

TEST_F(Csv, HasNumbersAsNumbersAndNoneForAFailedCell) {
    bench::Run run = paired_run("H100", -2);
    fail_cell(run.cells[0]);
    keep(run);
    const std::string csv = to_csv(results());
    EXPECT_THAT(
        csv, AllOf(HasSubstr("run_verdict,status,rounds,unit,verdict,below_delta,base,patch,change_percent,"),
                   HasSubstr(",broken,out_of_memory,0,tokens/s,,,,,,,,broken\r\n"),
                   HasSubstr(",ok,6,tokens/s,slower,false,300,294.0")));
    EXPECT_THAT(csv, HasSubstr(",-1.99"));
}

TEST(LocalMaxxing, CountsAllTokensOverAllTime) {
    const auto payload = localmaxxing_payload(
        paired_run("H100", 5), {.hugging_face_id = "a/b", .fields = {{"hardware.vramGb", std::int64_t{80}}}});
    EXPECT_NEAR(payload["tokSOut"], 315, 0.01);
    EXPECT_NEAR(payload["ttftMs"], 51.2, 0.01);
    EXPECT_NEAR(payload["tokSTotal"], 640 / (0.0512 + 128 / 315.0), 0.1);
    EXPECT_EQ(payload["quantization"], "Q4_K_M");
    EXPECT_EQ(payload["backend"], "cuda");
    EXPECT_EQ(payload["engineVersion"], std::string(40, 'b'));
    EXPECT_EQ(payload["engineFlags"]["kvCacheDtype"], "fp16");
    EXPECT_EQ(
        payload["hardware"].dump(),
        R"({"hwClass":"DISCRETE_GPU","gpuCount":1,"gpuName":"H100","cpu":"Epyc","os":"Linux","vramGb":80})");
}

TEST(LocalMaxxing, TellsOfDepthSlotsAndSpeculation) {
    bench::Run run = paired_run("H100", 5);
    run.cells[1].settings.insert(
        {{"server_slots", std::int64_t{4}}, {"speculation", std::string("draft:/home/d.gguf")}});
    run.cells[1].settings["depth"] = std::int64_t{4096};
    const auto payload = localmaxxing_payload(run, {.hugging_face_id = "a/b"});
    EXPECT_EQ(payload["prefillTokens"], 4096);
    EXPECT_EQ(payload["batchSize"], 4);
    EXPECT_EQ(payload["engineFlags"]["concurrency"], 4);
    EXPECT_THAT(payload["notes"].get<std::string>(),
                AllOf(HasSubstr("4 slots"), HasSubstr("Speculative decoding (draft)")));
}

TEST(LocalMaxxing, TheFileOutranksItsNameAndTheEngineMustBeKnown) {
    bench::Run run = paired_run("H100", 5);
    const auto in_file = [](const std::string&) { return "Q8_0"; };
    EXPECT_EQ(
        localmaxxing_payload(run, {.hugging_face_id = "a/b", .weight_type_in_file = in_file})["quantization"],
        "Q8_0");
    run.arms[1].family = Family::engine;
    EXPECT_THAT([&] { localmaxxing_payload(run, {.hugging_face_id = "a/b"}); },
                ThrowsMessage<Error>(HasSubstr("--field engineName")));
}

TEST(LocalMaxxing, CallsSyclXpu) {
    bench::Run run = paired_run("Arc", 5);
    run.cells[1].loaded.base["devices"] = std::string("SYCL0/SYCL1");
    const auto payload = localmaxxing_payload(run, {.hugging_face_id = "a/b", .side = Side::base});
    EXPECT_EQ(payload["backend"], "xpu");
    EXPECT_EQ(payload["hardware"]["gpuCount"], 2);
    EXPECT_NEAR(payload["tokSOut"], 300, 0.01);
}

TEST(LocalMaxxing, RefusesAFailedCellAndAWrongPatch) {
    for (const int failed : {0, 1}) {
        bench::Run run = paired_run("H100", 5);
        fail_cell(run.cells[failed]);
        EXPECT_THAT([&] { localmaxxing_payload(run, {.hugging_face_id = "a/b"}); },
                    ThrowsMessage<Error>(HasSubstr("failed as out_of_memory")));
    }
    bench::Run wrong = paired_run("H100", 5);
    wrong.checks = {{.kind = CheckKind::tokens, .cell = 1, .status = CheckStatus::failed}};
    EXPECT_THAT([&] { localmaxxing_payload(wrong, {.hugging_face_id = "a/b"}); },
                ThrowsMessage<Error>(HasSubstr("fails the tokens check")));
}

} // namespace
} // namespace fuselab::bench
