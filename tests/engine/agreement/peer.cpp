#include "tests/engine/agreement/peer.hpp"

#include "bench/arms/drivers/drivers.hpp"
#include "bench/arms/llama_worker.hpp"
#include "bench/system/capture.hpp"
#include "engine/formats/quantize.hpp"

namespace fuselab::engine {
namespace {

constexpr int context = 256;

template <class Result>
Result answer(bench::Outcome<Result> outcome) {
    if (!outcome) {
        throw Error(ErrorKind::system, outcome.failure().message + "\n" + outcome.failure().log_tail);
    }
    return std::move(*outcome);
}

void append_logits(bench::Session& peer, const bench::LogitsRequest& request, std::vector<float>& logits) {
    const bench::OutboxFile file = answer(peer.logits(request)).file;
    const std::size_t count = file.size() / sizeof(float);
    logits.resize(logits.size() + count);
    EXPECT_TRUE(file.read(0, std::as_writable_bytes(std::span(logits).last(count))));
}

} // namespace

Hardware test_hardware() {
    return open_hardware(
        {.devices = bench::environment_value("FUSELAB_TEST_DEVICE").value_or("CPU"), .threads = 1});
}

Floats engine_logits(const std::filesystem::path& model, const std::vector<Token>& tokens, DataType cache) {
    Session engine(model, {.layout = {.context = context, .cache_type = cache}}, test_hardware());
    Floats logits;
    const auto keep = [&](std::span<const float> rows) {
        logits.insert(logits.end(), rows.begin(), rows.end());
    };
    engine.prefill(std::span(tokens).first(tokens.size() - decode_steps), keep);
    for (const Token token : std::span(tokens).last(decode_steps)) {
        keep(engine.decode(token));
    }
    return logits;
}

std::filesystem::path WithLlamaCpp::test_data() {
    return bench::environment_value("FUSELAB_TEST_DATA").value_or("");
}

void WithLlamaCpp::SetUp() {
    const auto build = bench::find_llama_build(test_data() / "llama-9222");
    if (!build) {
        GTEST_SKIP() << "needs llama.cpp in $FUSELAB_TEST_DATA/llama-9222, which scripts/test --all installs";
    }
    build_ = *build;
}

void WithLlamaCpp::run_tool(const std::string& name, std::vector<std::string> arguments) const {
    arguments.insert(arguments.begin(), build_.program(name).value());
    const bench::Captured result = bench::capture({arguments});
    if (!result.exit.succeeded()) {
        throw Error(ErrorKind::system, name + " failed: " + result.errors);
    }
}

std::filesystem::path WithLlamaCpp::requantized(const std::filesystem::path& model,
                                                const std::string& type) const {
    std::filesystem::path path = folder / (model.stem().string() + "-" + type + ".gguf");
    run_tool("llama-quantize", {"--allow-requantize", model, path, type, "1"});
    return path;
}

std::unique_ptr<bench::Session> WithLlamaCpp::load(const std::filesystem::path& model, DataType cache) const {
    const bench::Arm arm{.command = answer(bench::llama_worker_command(build_))};
    // Its flash attention sums an f16 cache in f16, so it is used only where a quantized cache needs it.
    const bench::Settings settings = {{"devices", std::string("CPU")},
                                      {"threads", std::int64_t{1}},
                                      {"flash_attention", is_quantized(cache)},
                                      {"cache_type_k", std::string(name_of(cache))},
                                      {"cache_type_v", std::string(name_of(cache))}};
    auto session = bench::start_worker(arm, {.model = model, .settings = settings, .context = context});
    answer(session->loaded());
    return session;
}

Floats WithLlamaCpp::peer_logits(bench::Session& peer, const std::vector<Token>& tokens,
                                 std::optional<int> batch) const {
    Floats logits;
    if (batch) {
        append_logits(peer, {.tokens = tokens, .batch = *batch}, logits);
        return logits;
    }
    const std::vector<Token> prompt(tokens.begin(), tokens.end() - decode_steps);
    const std::vector<Token> steps(tokens.end() - decode_steps, tokens.end());
    append_logits(peer, {.tokens = prompt, .batch = static_cast<int>(prompt.size())}, logits);
    append_logits(peer, {.prefix = prompt, .tokens = steps}, logits);
    return logits;
}

} // namespace fuselab::engine
