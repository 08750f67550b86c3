// The llama.cpp worker, compiled against each real build.
#include "bench/checks/logit_rows.hpp"
#include "tests/bench/checks/real/conda.hpp"

#include <gmock/gmock.h>

namespace fuselab::bench {
namespace {

using testing::HasSubstr;

class LlamaWorker : public CondaTest, public testing::WithParamInterface<int> {
protected:
    static std::unique_ptr<Session> start(const Settings& settings = {},
                                          const std::string& model = synthetic("synth:tiny-moe:q8_0")) {
        Load load{model, settings, 64};
        load.settings.emplace("threads", std::int64_t{1});
        return start_session(llama_arm(GetParam()), load);
    }
};

TEST_P(LlamaWorker, DescribesWhatItLoadedAndTimesAtAnyPosition) {
    const std::unique_ptr<Session> worker = start();
    const Outcome<Properties> loaded = worker->loaded();
    ASSERT_TRUE(loaded) << loaded.failure().message;
    EXPECT_EQ(find<std::string>(*loaded, "devices"), "CPU");
    EXPECT_EQ(find<std::int64_t>(*loaded, "vocab"), 1024);
    EXPECT_GT(find<std::int64_t>(*loaded, "experts"), 1);
    EXPECT_TRUE(worker->time({.test = {.prompt = 16}, .context = 16}));
    for (const int position : {56, 8, 56, 0}) {
        EXPECT_TRUE(worker->time({.test = {.generate = 8}, .position = position, .context = 64})) << position;
    }
    EXPECT_FALSE(worker->time({.test = {.generate = 8}, .position = 60, .context = 64}));
    EXPECT_EQ(worker->census().failure().status, Status::unsupported);
    EXPECT_EQ(worker->finish(), std::nullopt);
}

TEST_P(LlamaWorker, GeneratesTheTopOfItsOwnLogits) {
    const std::unique_ptr<Session> worker = start();
    ASSERT_TRUE(worker->loaded());
    const Tokens prompt{300, 301, 302};
    const Tokens generated = *worker->generate(prompt, 5);
    const Outcome<LogitRows> rows =
        LogitRows::fetch(*worker, {prompt, {generated.begin(), generated.end() - 1}, 1, 3});
    for (int index = 0; index < 3; ++index) {
        const std::vector<float> row = rows->read(index);
        EXPECT_EQ(std::ranges::max_element(row) - row.begin(), generated.at(index + 2));
    }
    EXPECT_FALSE(worker->tokenize("Hello")->empty());
}

TEST_P(LlamaWorker, RefusesWhatItWouldNotReallyDo) {
    for (const auto& [key, value] : std::map<std::string, std::string>{
             {"devices", "CUDA0"}, {"tensor_split", "1/1"}, {"split_mode", "row"}, {"cache_type_k", "q9"}}) {
        const Outcome<Properties> loaded = start({{key, value}})->loaded();
        ASSERT_FALSE(loaded) << key;
        EXPECT_EQ(loaded.failure().status, Status::unsupported) << key;
    }
    const ScratchFolder folder;
    write_file(folder.path() / "text.gguf", "not a model");
    EXPECT_THAT(start({}, folder.path() / "text.gguf")->loaded().failure().message, HasSubstr("magic"));
}

TEST_P(LlamaWorker, IsCompiledOnceAndServesABuildFolderBesideItsSource) {
    namespace fs = std::filesystem;
    const LlamaBuild installed = *find_llama_build(llama_arm(GetParam()).folder);
    const ScratchFolder checkout;
    for (const char* folder : {"include", "ggml/include", "my build/bin"}) {
        make_folders(checkout.path() / folder);
    }
    for (const fs::directory_entry& header : fs::directory_iterator(installed.headers.front())) {
        const std::string name = header.path().filename();
        if (name.starts_with("llama") || name.starts_with("gg")) {
            fs::copy(header, checkout.path() / (name.starts_with("gg") ? "ggml/include" : "include"));
        }
    }
    for (const fs::directory_entry& library : fs::directory_iterator(installed.libraries)) {
        fs::create_symlink(library, checkout.path() / "my build/bin" / library.path().filename());
    }
    const auto command =
        llama_worker_command(*find_llama_build(checkout.path() / "my build"),
                             {.on_progress = [](const std::string& line) { ADD_FAILURE() << line; }});
    ASSERT_TRUE(command) << command.failure().message;
    EXPECT_TRUE(start_session({.command = *command}, {synthetic("synth:tiny:q4_0"), {}, 8})->loaded());

    write_file(checkout.path() / "include/llama.h", "#error of another age\n#include <stop here>\n");
    EXPECT_THAT(llama_worker_command(*find_llama_build(checkout.path() / "my build")).failure().message,
                HasSubstr("of another age"));
}

INSTANTIATE_TEST_SUITE_P(Builds, LlamaWorker, testing::Values(5649, 9222));

} // namespace
} // namespace fuselab::bench
