// `fuselab explain` and the engine's worker, as programs.
#include "bench/core/shell_words.hpp"
#include "bench/system/capture.hpp"
#include "bench/system/files.hpp"
#include "engine/base/strings.hpp"

#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

namespace fuselab::bench {
namespace {

using Json = nlohmann::json;
using testing::HasSubstr;

class Explain : public testing::Test {
protected:
    Captured start(const std::string& line, const std::string& input = {}) {
        Command command{split_words(line), {{"FUSELAB_CACHE", folder.path().string()}}, folder.path()};
        command.arguments.front().insert(0, FUSELAB_PROGRAMS "/");
        return capture(command, {.input = input});
    }

    Captured explain(const std::string& flags) {
        return start("fuselab explain --device CPU -m synth:tiny:q4_0 " + flags);
    }
    Json explain_as_json(const std::string& flags) {
        return Json::parse(explain("--format json " + flags).output);
    }

    static Json pass_named(const Json& explanation, const std::string& name) {
        for (const Json& pass : explanation["passes"]) {
            if (pass["name"] == name) {
                return pass;
            }
        }
        return {};
    }

    ScratchFolder folder;
};

TEST_F(Explain, AccountsForEveryMatch) {
    const Json explanation = explain_as_json("");
    for (const Json& pass : explanation["passes"]) {
        EXPECT_EQ(pass["matched"],
                  pass["fired"].get<int>() + pass["shadowed"].get<int>() + pass["refused"].get<int>());
    }
    EXPECT_EQ(pass_named(explanation, "glu")["fired"], 4);
    EXPECT_EQ(pass_named(explanation, "glu")["refused"], 0);
    EXPECT_EQ(pass_named(explanation, "rms_norm_mul")["shadowed_by"], (Json{{"norm_matvec", 9}}));
    EXPECT_EQ(explanation["unfused"]["layer_operations"].size(), 27);
    EXPECT_EQ(explanation["fused"]["layer_operations"],
              (Json{"MatMul{norm, 3 products}", "Attention{rope, store}", "MatMul{addend}",
                    "MatMul{norm, gated}", "MatMul{addend}"}));
}

TEST_F(Explain, TimesEveryLaunchThatItForetells) {
    const Json explanation = explain_as_json("--time -p 3 -d 5");
    std::map<std::string, int> timed;
    for (const Json& kernel : explanation["time"]["kernels"]) {
        timed[kernel["name"]] += kernel["launches"].get<int>();
        EXPECT_GT(kernel["seconds"], 0);
        EXPECT_GT(kernel["bytes_per_second"], 0);
    }
    EXPECT_EQ(Json(timed), explanation["fused"]["kernels"]);
    EXPECT_THAT(explain("--time").output, HasSubstr("GB/s"));
    EXPECT_THAT(explain("--time --logical-devices 2").errors, HasSubstr("on one device"));
}

TEST_F(Explain, ForetellsWhatTheWorkerLaunchesAndHolds) {
    const Json explanation = explain_as_json("--fusions all,-norm_matvec -p 20 -c 64");
    start("fuselab model make synth:tiny:q4_0 -o model.gguf");
    const Captured worker = start("fuselab-engine-worker --fusions all,-norm_matvec",
                                  R"({"op":"load","model":"model.gguf","devices":"CPU","context":64})"
                                  "\r\n\n"
                                  R"({"op":"time","prompt":20})"
                                  "\n"
                                  R"({"op":"census"})");
    EXPECT_EQ(worker.exit.code, 0);
    EXPECT_EQ(Json::parse(last_lines(worker.output, 1))["launches"], explanation["fused"]["kernels"]);
    EXPECT_EQ(Json::parse(worker.output.substr(0, worker.output.find('\n')))["memory_bytes"],
              explanation["devices"][0]["total_bytes"]);
}

TEST_F(Explain, ShowsAPlanThatDoesNotFit) {
    const std::string flags = "--logical-devices 2 -sm tensor --memory-cap 1G/64K";
    const Json explanation = explain_as_json(flags);
    EXPECT_THAT(explanation["misfit"].get<std::string>(), HasSubstr("CPU1 has no room for its weights"));
    EXPECT_TRUE(explanation["fused"]["launches"].is_null());
    EXPECT_EQ(explanation["devices"][1]["available_bytes"], 65536);
    EXPECT_THAT(explain(flags).output,
                AllOf(HasSubstr("logical CPU0/CPU1"), HasSubstr("unknown"), HasSubstr("no room")));
}

TEST_F(Explain, DrawsALayerBeforeAndAfter) {
    EXPECT_THAT(explain("--graphviz layer.dot --layer 2 --format markdown").output, HasSubstr("| `glu` |"));
    const std::string drawing = explain("--graphviz - --layer 2").output;
    EXPECT_EQ(drawing, read_file(folder.path() / "layer.dot"));
    EXPECT_THAT(drawing,
                AllOf(HasSubstr("layer 2 before: 27 operations"), HasSubstr("layer 2 after: 5 operations"),
                      HasSubstr(R"(MatMul{norm, gated}\nffn_norm, ffn_gate, ffn_up)"),
                      HasSubstr("after_0 -> after_1")));
}

TEST_F(Explain, BadInputGetsOneLineAndStatus2) {
    const std::vector<std::pair<Captured, std::string>> cases = {
        {explain("--fusions gluu"), "did you mean 'glu'?"},
        {explain("-ts 1,1"), "1/1"},
        {explain("--layer 4"), "layers 0 to 3"},
        {explain("-d 9 -c 4"), "a context of 4"},
        {start("fuselab-engine-worker --fusions gluu"), "did you mean 'glu'?"},
        {start("fuselab-engine-worker --fusion glu"), "did you mean '--fusions'?"},
    };
    for (const auto& [result, words] : cases) {
        EXPECT_EQ(result.exit.code, 2);
        EXPECT_THAT(result.errors, HasSubstr(words));
        EXPECT_EQ(result.output, "");
    }
}

} // namespace
} // namespace fuselab::bench
