#include "tests/engine/runtime/model_test.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace fuselab::engine {

SyntheticModel small_model(SyntheticArchitecture architecture, DataType type, bool experts) {
    ModelShape shape{.architecture = architecture,
                     .layers = 3,
                     .vocabulary = 300,
                     .experts = experts ? 4U : 0U,
                     .experts_used = experts ? 2U : 0U};
    if (shape.hybrid()) {
        shape.layers = 4;
        shape.hidden = 256;
        shape.heads = 4;
        shape.kv_heads = 2;
        shape.head_width = 256;
        shape.delta_key_heads = 2;
        shape.delta_value_heads = 4;
        shape.mtp = true;
    }
    return {shape, {.type = type, .medium = type == DataType::q4_k}};
}

std::vector<Token> some_tokens(std::int64_t count) {
    Random random(3);
    std::vector<Token> tokens(count);
    std::ranges::generate(tokens, [&] { return static_cast<Token>(random.below(300)); });
    return tokens;
}

Values logits_of(Session& session, const std::vector<Token>& tokens, std::int64_t prompt) {
    Values logits;
    const auto keep = [&](std::span<const float> rows) {
        logits.insert(logits.end(), rows.begin(), rows.end());
    };
    session.rewind(0);
    if (prompt > 0) {
        session.prefill(std::span(tokens).first(prompt), keep);
    }
    for (const Token token : std::span(tokens).subspan(prompt)) {
        keep(session.decode(token));
    }
    return logits;
}

void expect_same_logits(const Values& actual, const Values& expected, const Model& model, double tolerance) {
    ASSERT_EQ(actual.size(), expected.size());
    const std::int64_t rows = std::ssize(actual) / model.vocabulary;
    const auto row_of = [&](const Values& values, std::int64_t row) {
        return Values(values.begin() + row * model.vocabulary, values.begin() + (row + 1) * model.vocabulary);
    };
    std::vector<std::string> faults;
    for (std::int64_t row = 0; row < rows; ++row) {
        if (const auto fault =
                difference(row_of(actual, row), row_of(expected, row), model.vocabulary, tolerance)) {
            faults.push_back(fmt::format("token {}: {}", row, *fault));
        }
    }
    EXPECT_LE(std::ssize(faults), model.sizes.experts > 0 ? rows / 4 : 0)
        << "of " << rows << " rows; the first is " << faults.front() << "; the last is " << faults.back();
}

void ModelTest::make(const SyntheticModel& model) {
    write_synthetic_model(model, path());
}

Session ModelTest::open(const Settings& settings, int devices) const {
    return Session(path(), settings, open_hardware(GetParam().request(devices)));
}

bool ModelTest::lacks(const Settings& settings, int devices) {
    if (GetParam().runs_every_op) {
        return false;
    }
    try {
        static_cast<void>(open(settings, devices));
    } catch (const Error& error) {
        if (error.kind() != ErrorKind::unsupported) {
            throw;
        }
        return true;
    }
    return false;
}

} // namespace fuselab::engine
