// Faults and harmless changes in real llama.cpp, given to the real program. Each prints its row of the table
// in docs/checks.md.
#include "bench/core/shell_words.hpp"
#include "tests/bench/checks/real/conda.hpp"

#include <fmt/core.h>
#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

namespace fuselab::bench {
namespace {

enum class Subject { dense, experts, hybrid, trained };

constexpr std::array<std::string_view, 4> names_of(Subject) {
    return {"`tiny`", "40 expert layers", "`tiny-hybrid-moe`", "SmolLM2-135M"};
}

struct Change {
    std::string what;
    Subject subject = Subject::dense;
    std::string flags; // BUILD is llama.cpp 9222, OLD is 5649, and a word FAULT_... goes to the patch's shim
    std::string verdict; // "passed" stands for any that a right patch gets
    std::string seen;    // a part of what the check then says
};

void PrintTo(const Change& change, std::ostream* out) { // NOLINT(readability-identifier-naming)
    *out << change.what;
}

class RealChange : public CondaTest, public testing::WithParamInterface<Change> {
protected:
    void SetUp() override {
        CondaTest::SetUp();
        if (!std::filesystem::exists(shim())) {
            GTEST_SKIP() << "the shim is built only with FUSELAB_LLAMA_INCLUDE";
        }
        if (GetParam().subject == Subject::trained && !std::filesystem::exists(pretrained())) {
            GTEST_SKIP() << "the pretrained model is not in $FUSELAB_TEST_DATA";
        }
    }

    static std::filesystem::path shim() { return program_folder() / "libllama_faults.so"; }

    [[nodiscard]] std::string model() const {
        switch (GetParam().subject) {
        case Subject::dense:
            return "synth:tiny:q4_0";
        case Subject::hybrid:
            return "synth:tiny-hybrid-moe:q4_0";
        case Subject::trained:
            return quantized_pretrained(folder_, "Q8_0");
        case Subject::experts:
            break;
        }
        const engine::ModelShape deep{.architecture = engine::SyntheticArchitecture::qwen3moe,
                                      .layers = 40,
                                      .width = 128,
                                      .hidden = 64,
                                      .heads = 2,
                                      .kv_heads = 1,
                                      .experts = 64,
                                      .experts_used = 8};
        engine::write_synthetic_model({deep}, folder_.path() / "deep.gguf");
        return folder_.path() / "deep.gguf";
    }

    /// The larger models get short tests, which a slow build of llama.cpp is done with in seconds.
    [[nodiscard]] nlohmann::json run() const {
        const std::string flags = GetParam().flags;
        std::string line = flags.starts_with("run") ? flags + " --no-census" : "check " + flags;
        line += flags.find("--base ") == std::string::npos ? " --base BUILD" : "";
        line += flags.find("--patch ") == std::string::npos ? " --patch BUILD" : "";
        if (GetParam().subject != Subject::dense) {
            line += fmt::format(" -p {0} -n {0} -ub {0}", GetParam().subject == Subject::trained ? 4 : 16);
        }
        Command command{
            {built_program("fuselab")}, {{"FUSELAB_DB", folder_.path() / "runs.db"}}, folder_.path()};
        for (const std::string& word : split_words(
                 line +
                 " --device CPU -t 1 --check-tokens 4 --check-starts 2 --check-seed 1 --format json")) {
            if (word.starts_with("FAULT_")) {
                command.arguments.insert(
                    command.arguments.end(),
                    {"--patch-env", "LD_PRELOAD=" + shim().string(), "--patch-env", word});
            } else if (word == "BUILD" || word == "OLD") {
                command.arguments.push_back(
                    "dir:" + (data() / (word == "OLD" ? "llama-5649" : "llama-9222")).string());
            } else {
                command.arguments.push_back(word == "SHIM" ? "LD_PRELOAD=" + shim().string() : word);
            }
        }
        command.arguments.insert(command.arguments.end(), {"-m", model()});
        const Captured result = capture(command);
        EXPECT_NE(result.output, "") << result.errors;
        return nlohmann::json::parse(result.output);
    }

private:
    ScratchFolder folder_;
};

/// The logits' unless another check is what decided.
nlohmann::json deciding_check(const nlohmann::json& checks) {
    nlohmann::json deciding;
    for (const nlohmann::json& check : checks) {
        const bool first_to_fail = check["status"] == "failed" && deciding["status"] != "failed";
        if (check["name"] == "logits" || (check["name"] != "tokens" && first_to_fail)) {
            deciding = check;
        }
    }
    return deciding;
}

TEST_P(RealChange, GetsItsVerdict) {
    const Change& change = GetParam();
    const nlohmann::json result = run();
    const nlohmann::json check = deciding_check(result["checks"]);
    const auto figure = [&](const char* key, double scale = 1) {
        const bool is_sized = check.contains(key) && check["bit_identical"] == false;
        const double value = is_sized ? check[key].get<double>() : 0;
        return is_sized ? fmt::format("{:.2g}", value < 1e-4 ? 0 : scale * value) : "";
    };
    const std::string verdict =
        named<Verdict>(result["verdict"].get<std::string>(), "verdict") >= Verdict::passed
            ? "passed"
            : result["verdict"].get<std::string>();
    fmt::print("| {} | {} | `{}` | `{}` | {} | {} | {} |\n", change.what, name_of(change.subject), verdict,
               check.value("name", ""), figure("typical_error"), figure("layer_error"),
               figure("layer_gain", 100));
    EXPECT_EQ(verdict, change.verdict) << result["checks"].dump(1);
    EXPECT_THAT(check.value("summary", ""), testing::HasSubstr(change.seen));
}

using enum Subject;
constexpr const char* rounding = "changed, within rounding: a layer's error";

INSTANTIATE_TEST_SUITE_P(
    Harmless, RealChange,
    testing::Values(Change{"The same sums in another kernel", dense, "run FAULT_SCALE=1 --max-blocks 4",
                           "passed", "bit-identical"},
                    Change{"Norms sum in another order", dense, "run FAULT_SUM=reordered --max-blocks 4",
                           "passed", rounding},
                    Change{"Norms sum in another order", experts, "FAULT_SUM=reordered", "passed", rounding},
                    Change{"Norms sum in another order", hybrid, "FAULT_SUM=reordered", "passed", rounding},
                    Change{"Norms sum in another order", trained, "FAULT_SUM=reordered", "passed", rounding},
                    Change{"Epsilon 0.1% larger", experts, "FAULT_EPSILON=1.001", "passed", rounding},
                    Change{"Sums in a random order, with `--nondeterministic`", dense,
                           "FAULT_JITTER=1 --nondeterministic", "passed", rounding},
                    Change{"llama.cpp 5649 and 9222", dense, "--base OLD", "passed", rounding},
                    Change{"llama.cpp and the engine", dense, "--patch engine", "passed", rounding},
                    Change{"llama.cpp and the engine", experts, "--patch engine", "passed", rounding},
                    Change{"llama.cpp and the engine", hybrid, "--patch engine", "passed", rounding},
                    Change{"llama.cpp and the engine", trained, "--patch engine", "passed", rounding}));

INSTANTIATE_TEST_SUITE_P(
    Faults, RealChange,
    testing::Values(
        Change{"Every norm 0.5% too large", dense, "FAULT_SCALE=1.005", "wrong", "layer 0"},
        Change{"Every norm 0.5% too large", experts, "FAULT_SCALE=1.005", "wrong", "too large"},
        Change{"Every norm 0.5% too large", hybrid, "FAULT_SCALE=1.005", "wrong", "too large"},
        Change{"Every norm 0.5% too large", trained, "FAULT_SCALE=1.005", "wrong", "too large"},
        Change{"The RMS sum leaves out 8 values", trained, "FAULT_SUM=short", "wrong", "too large"},
        Change{"Epsilon 30 times too large", trained, "FAULT_EPSILON=30", "wrong", "layer"},
        Change{"Wrong when a prompt wants one row", dense, "FAULT_WHEN=one_row", "wrong", "at batch 512"},
        Change{"Wrong in the context that tg128 is timed in", dense, "FAULT_WHEN=context=256", "wrong",
               "at batch 1,"},
        Change{"Wrong only while it is timed", dense, "run FAULT_WHEN=timed --max-blocks 4", "wrong",
               "whenever it is timed"},
        Change{"Wrong at 128 tokens, `-p 128`", dense, "FAULT_WHEN=sizes=128-128 -p 128", "wrong",
               "at batch 128"},
        Change{"Wrong at 3 tokens", dense, "FAULT_WHEN=sizes=3-3", "wrong", "at batch 3,"},
        Change{"Wrong unless a multiple of 128 tokens", dense, "FAULT_WHEN=ragged=128", "wrong", "layer 0"},
        Change{"Wrong from position 1,000, `-p 0 -n 1024`", dense, "FAULT_WHEN=from=1000 -p 0 -n 1024",
               "wrong", "at batch 1,"},
        Change{"Wrong with three sequences in a batch", dense, "FAULT_WHEN=sequences", "wrong",
               "of 4 sequences"},
        Change{"Wrong in 1 evaluation of 1,000", dense, "run FAULT_WHEN=call=1000 -p 0 --max-blocks 4",
               "wrong", ""},
        Change{"Wrong in 1 start of 4", dense, "run FAULT_WHEN=start=4 -p 0 --max-blocks 4", "wrong", ""},
        Change{"Sums in a random order", dense, "FAULT_JITTER=1", "wrong", "the base repeats itself"},
        Change{"Every norm 0.5% too large, `-npl 3`", dense, "FAULT_SCALE=1.005 -npl 3 -p 0 -n 8 -ub 16",
               "wrong", "too large"},
        Change{"Gives no logits", dense, "FAULT_LOGITS=none", "broken", "the patch"},
        Change{"Both arms give NaN", dense, "--env SHIM --env=FAULT_LOGITS=nan", "not_measured",
               "the base gives NaN"}));

} // namespace
} // namespace fuselab::bench
