#include "bench/import/results.hpp"
#include "engine/base/error.hpp"
#include "engine/base/strings.hpp"
#include "tests/bench/import/fixtures.hpp"

#include <gmock/gmock.h>

namespace fuselab::bench::imported {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Pair;
using testing::SizeIs;
using testing::ThrowsMessage;

std::string jsonl() {
    const std::string objects = json.substr(2, json.size() - 4);
    return replaced(replaced(objects, "\n", ""), "},", "}\n") + "\n";
}

std::vector<std::string> every_form() {
    return {markdown, csv, json, jsonl(), sql};
}

std::string utf16(const std::string& text, bool big_endian) {
    std::string bytes;
    for (const char letter : replaced(text, "±", "\xB1")) {
        bytes += big_endian ? std::string{'\0', letter} : std::string{letter, '\0'};
    }
    return bytes;
}

void expect_clean_reading(const std::string& bytes, std::size_t warnings = 0) {
    SCOPED_TRACE(bytes);
    const Results results = read_results(bytes);
    EXPECT_THAT(results.warnings, SizeIs(warnings));
    ASSERT_THAT(results.speeds, SizeIs(2));
    const SpeedRow& row = results.speeds[0];
    EXPECT_EQ(row.test, "pp512");
    EXPECT_EQ(row.tokens_per_second, 2048.25);
    EXPECT_EQ(row.deviation, 20.5);
    EXPECT_EQ(row.model.type + row.model.size + row.model.parameters, "llama 1B Q8_01.00 GiB1.20 B");
    EXPECT_THAT(row.settings, ElementsAre(Pair("flash_attn", "1"), Pair("n_gpu_layers", "99")));
    EXPECT_FALSE(row.ran_on_cpu);
    EXPECT_EQ(results.speeds[1].work, (Workload{0, 128, 0}));
    EXPECT_EQ(results.speeds[1].tokens_per_second, 64.5);
}

void expect_refusal(const std::string& bytes, const std::string& message) {
    EXPECT_THAT([&] { read_results(bytes); }, ThrowsMessage<Error>(HasSubstr(message)));
}

TEST(LlamaBench, EveryFormGivesOneReadingHoweverItWasSaved) {
    for (const std::string& form : every_form()) {
        expect_clean_reading(form);
        expect_clean_reading("\xEF\xBB\xBF" + replaced(form, "\n", "\r\n"));
        expect_clean_reading(replaced(form, "\n", "\r"));
        expect_clean_reading("\xFF\xFE" + utf16(form, false));
        expect_clean_reading(utf16(form, true));
        expect_clean_reading("My results, take 2\n\nggml_vulkan: 0 = A | uma: 1 | fp16: 1\n```\n" + form +
                             "```\n");
    }
    EXPECT_EQ(read_results(sql).speeds[0].model.file, "/o'hara/m.gguf");
    EXPECT_EQ(read_results(sql).speeds[1].model.file, "/o'hara/m.gguf");
    EXPECT_THAT(read_results(jsonl()).kinds, ElementsAre("llama-bench-jsonl"));
}

TEST(LlamaBench, ThePlusMinusSignMayBeGarbled) {
    for (const char* sign : {"┬▒", "Â±", "\xB1", "\xF1", "+/-", "+-", "?", "\uFFFD", "В±", "&plusmn;", ""}) {
        expect_clean_reading(replaced(markdown, "±", sign));
    }
}

TEST(LlamaBench, SpreadsheetsMayChangeSeparatorsAndDecimalMarks) {
    const std::string semicolons = replaced(replaced(csv, ",", ";"), ".", ",");
    expect_clean_reading(semicolons);
    expect_clean_reading(replaced(semicolons, "2048,25", "2.048,25"));
    expect_clean_reading("Title;;;\n;;;\n" + replaced(semicolons, "\n", ";;\n"));
    expect_clean_reading(replaced(replaced(csv, "\",\"", "\"\t\""), ",", "\t"));
    expect_clean_reading(replaced(csv, "A1, A2", "A1,\nA2"));
    expect_clean_reading(replaced(csv, "stddev_ts\n", "stddev_ts\n,,,,B,,,,,,ns,t/s,t/s\n"));
    expect_clean_reading(csv + "Total,,,,,,,,512,128,1,2112.75,1\n", 1);
    expect_clean_reading(replaced(markdown, ".", ","));
    expect_clean_reading(replaced(markdown, "2048.25 ± 20.50", "**2,048.25 ± 20.50**"));
}

TEST(LlamaBench, WhatCouldBeReadInTwoWaysIsRefused) {
    expect_refusal("test;t/s\npp512;1,234\n", "line 2: '1,234' could be 1234 or 1.234");
    expect_refusal(replaced(csv, "\"CUDA\",", "\"CUDA\",\"0\","),
                   "line 2: the row has 14 cells, but the header on line 1 has 13");
    expect_refusal(replaced(csv, "\"CUDA\",", ""), "no row can be read: line 2");
    expect_refusal(replaced(csv, "2048.25", "2.048.250.000"), "avg_ns makes it about 2048.00");
    expect_refusal(replaced(markdown, "| fa |", "| t/s |"), "two columns");
    expect_refusal(replaced(markdown, "pp512", "prompt"), "line 3: 'prompt' is no test");
    expect_refusal(replaced(markdown, "t/s", "t/s new"), "'test' and 't/s'");
    expect_refusal(replaced(csv, "llama 1B", "caf\xE9"), "line 2: 'caf\uFFFD Q8_0' is not UTF-8 text");
    expect_refusal(" \n", "empty");
    expect_refusal("PK\x03\x04", "spreadsheet");
}

TEST(LlamaBench, EverySpellingOfATestIsKnown) {
    const auto work = [](const std::string& test) {
        return read_results(replaced(markdown, "pp512", test)).speeds[0].work;
    };
    EXPECT_EQ(work("pp 512"), (Workload{512, 0, 0}));
    EXPECT_EQ(work("pp512+tg64"), (Workload{512, 64, 0}));
    EXPECT_EQ(work("tg32 @ d4096"), (Workload{0, 32, 4096}));
    EXPECT_EQ(work("tg64@pp256"), (Workload{0, 64, 256}));
}

TEST(LlamaBench, ForksColumnsAreSettingsAndTheSplitIsNotTheSpeed) {
    const SpeedRow row = read_results("| model | ts | ot | xyz | test | t/s |\n"
                                      "| m | 3.00/1.00 | ffn_(up|down)=CPU | 2 | tg8 | 5.50 ± 0.00 |\n")
                             .speeds.at(0);
    EXPECT_EQ(row.tokens_per_second, 5.5);
    EXPECT_FALSE(row.deviation);
    EXPECT_THAT(row.settings, ElementsAre(Pair("tensor_buft_overrides", "ffn_(up|down)=CPU"),
                                          Pair("tensor_split", "3.00/1.00"), Pair("xyz", "2")));
}

TEST(LlamaBench, TheOldestSchemaLoadsAndWhatItLacksIsUnknown) {
    const SpeedRow row =
        read_results(R"([{"build_commit": 3469684, "cuda": false, "metal": true, "gpu_blas": true,
        "f16_kv": true, "n_prompt": 8, "n_gen": 0, "avg_ts": 10.5}])")
            .speeds.at(0);
    EXPECT_EQ(row.backend, "Metal");
    EXPECT_EQ(row.commit, "3469684");
    EXPECT_THAT(row.settings, ElementsAre(Pair("f16_kv", "1")));
    EXPECT_EQ(row.model.size, "");
}

TEST(LlamaBench, AFileCutOffAnywhereGivesOnlyWholeRows) {
    for (const std::string& form : every_form()) {
        for (std::size_t length = 0; length < form.size(); ++length) {
            try {
                for (const SpeedRow& row : read_results(form.substr(0, length)).speeds) {
                    EXPECT_EQ(row.tokens_per_second, row.test == "pp512" ? 2048.25 : 64.5)
                        << form.substr(0, length);
                    EXPECT_EQ(row.deviation, row.test == "pp512" ? 20.5 : 0.25) << form.substr(0, length);
                }
            } catch (const Error& error) {
                EXPECT_EQ(error.kind(), ErrorKind::bad_input);
            }
        }
        const Results cut = read_results(form.substr(0, form.size() - 12));
        EXPECT_THAT(cut.speeds, SizeIs(1)) << form;
        EXPECT_THAT(cut.warnings, ElementsAre(HasSubstr("cut off"))) << form;
    }
}

TEST(LlamaBench, ACrashIsToldAndARowWithNoSpeedIsLeftOut) {
    EXPECT_THAT(read_results(markdown_header + "ggml.c:1: fatal error\n").warnings,
                ElementsAre(HasSubstr("no rows"), HasSubstr("crashed: ggml.c:1: fatal error")));
    EXPECT_THAT(read_results(json.substr(0, json.size() - 2)).warnings,
                ElementsAre(HasSubstr("never closed")));
    for (const char* speed : {"OOM", "0.00 ± 0.00", "nan ± nan", ""}) {
        const Results results = read_results(replaced(markdown, "64.50 ± 0.25", speed));
        EXPECT_THAT(results.speeds, SizeIs(1));
        EXPECT_THAT(results.warnings, ElementsAre(HasSubstr("line 4")));
    }
}

TEST(LlamaBench, JsonIsMendedOnlyWhereNoValueIsInDoubt) {
    expect_clean_reading(replaced(json, "}\n]", "},]"));
    expect_clean_reading(replaced(json, "},\n", "}load: {layer 3} \"x\n,\n"));
    expect_clean_reading(replaced(json, "true", "tr\n\tue"), 2);
    expect_clean_reading(replaced(json, "20.5\n", "20.5,\nwarning: slow\n"), 1);
    const Results broken = read_results(replaced(json, "2048.25", "20\n48.25"));
    EXPECT_THAT(broken.speeds, SizeIs(1));
    EXPECT_THAT(broken.warnings,
                ElementsAre(HasSubstr("line 2: the record is not valid JSON, and is left out")));
}

TEST(LlamaBench, SamplesAreKeptWhenTheyAgreeWithTheMean) {
    EXPECT_THAT(read_results(json).speeds[1].sample_seconds,
                Contains(testing::DoubleNear(1.984496124, 1e-12)));
    EXPECT_THAT(read_results(json).speeds[1].samples, SizeIs(3));
    EXPECT_THAT(read_results(replaced(json, "64.5", "70")).speeds[1].samples, IsEmpty());
}

TEST(LlamaBench, RowsThatSayCudaAfterItFailedToStartAreACpuRun) {
    const std::string failed = "ggml_cuda_init: failed to initialize CUDA: driver too old\n";
    const Results results =
        read_results(failed + markdown + "ggml_cuda_init: found 1 CUDA devices:\n" + markdown);
    EXPECT_TRUE(results.speeds[1].ran_on_cpu);
    EXPECT_FALSE(results.speeds[2].ran_on_cpu);
    EXPECT_THAT(results.warnings, Contains(HasSubstr("ran on the CPU")));
    EXPECT_FALSE(read_results(failed + replaced(markdown, "CUDA", "CUDA,Vulkan")).speeds[0].ran_on_cpu);
    EXPECT_TRUE(read_results(replaced(csv, "A1, A2", "")).speeds[0].ran_on_cpu);
}

TEST(LlamaBench, TablesOfSeveralBuildsStayApart) {
    const Results below =
        read_results(markdown + "\nbuild: 00aa (1)\n" + markdown + markdown + "build: 00bb (2)\n");
    EXPECT_EQ(below.speeds[1].commit, "00aa");
    EXPECT_EQ(below.speeds[2].commit, "");
    EXPECT_EQ(below.speeds[5].build_number, "2");
    EXPECT_EQ(below.speeds[5].part, 3);
    EXPECT_THAT(below.warnings, ElementsAre(HasSubstr("never pooled")));

    const Results above = read_results("build: 00aa (1)\n" + markdown + "build: 00bb (2)\n" + markdown);
    EXPECT_EQ(above.speeds[0].commit, "");
    EXPECT_THAT(above.warnings, Contains(HasSubstr("build is unknown")));
}

} // namespace
} // namespace fuselab::bench::imported
