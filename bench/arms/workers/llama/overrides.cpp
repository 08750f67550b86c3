#include "bench/arms/workers/llama/overrides.hpp"

#include "engine/base/error.hpp"

#include <sstream>

namespace fuselab::bench::llama {
namespace {

ggml_backend_buffer_type_t buffer_type_named(const std::string& name) {
    std::string known;
    for (std::size_t index = 0; index < ggml_backend_dev_count(); ++index) {
        ggml_backend_buffer_type_t type = ggml_backend_dev_buffer_type(ggml_backend_dev_get(index));
        if (name == ggml_backend_buft_name(type)) {
            return type;
        }
        known += (known.empty() ? "" : ", ") + std::string(ggml_backend_buft_name(type));
    }
    throw Error(ErrorKind::unsupported, "this build has no buffer type '" + name + "' here",
                "it has " + known);
}

} // namespace

Overrides::Overrides(const Settings& settings) {
    const auto add = [&](const std::string& pattern, const std::string& type) {
        list_.push_back({patterns_.emplace_back(pattern).c_str(), buffer_type_named(type)});
    };
    std::istringstream rules(settings.tensor_overrides);
    for (std::string rule; std::getline(rules, rule, ';');) {
        const std::size_t equals = rule.rfind('=');
        if (equals == std::string::npos) {
            throw Error(ErrorKind::bad_input, "'" + rule + "' is not PATTERN=BUFFER");
        }
        add(rule.substr(0, equals), rule.substr(equals + 1));
    }
    for (int layer = 0; layer < settings.cpu_expert_layers; ++layer) {
        add(R"(^blk\.)" + std::to_string(layer) + R"(\.ffn_\w+_(ch)?exps)", "CPU");
    }
    list_.push_back({nullptr, nullptr});
}

} // namespace fuselab::bench::llama
