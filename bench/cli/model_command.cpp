// fuselab model make | list: the synthetic models.
#include "bench/arms/engine_names.hpp"
#include "bench/cli/subcommands.hpp"
#include "bench/config/values.hpp"
#include "engine/base/spelling.hpp"
#include "engine/synthetic/synthetic.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include <memory>

namespace fuselab::bench {
namespace {

std::string abbreviated(std::uint64_t count, std::string_view millions, std::string_view billions) {
    const auto value = static_cast<double>(count);
    return value < 1e9 ? fmt::format("{:.1f} {}", value / 1e6, millions)
                       : fmt::format("{:.2f} {}", value / 1e9, billions);
}

void make_model(const std::string& name, const std::string& output, const Invocation& invocation) {
    const engine::SyntheticModel model = engine::parse_synthetic_name(name);
    std::filesystem::path path = expand_home(output);
    if (output.empty()) {
        path = model_file(name, [](const std::string&) {});
    } else {
        engine::write_synthetic_model(model, path);
    }
    if (invocation.format == Format::text) {
        write_output(path.string() + '\n'); // bare, for a shell to substitute
        return;
    }
    invocation.print({Verbatim{path.string()}},
                     {{"model", name}, {"path", path.string()}, {"bytes", std::filesystem::file_size(path)}});
}

void list_models(const Invocation& invocation) {
    Table table{{{"shape"},
                 {"layers", Align::right},
                 {"width", Align::right},
                 {"experts", Align::right},
                 {"parameters", Align::right},
                 {"as q4_0", Align::right}}};
    nlohmann::ordered_json json{{"shapes", nlohmann::json::array()}, {"types", nlohmann::json::array()}};
    for (const auto& [name, shape] : engine::named_shapes()) {
        const std::uint64_t parameters = engine::count_parameters(shape);
        table.rows.push_back(
            {std::string(name), std::to_string(shape.layers), std::to_string(shape.width),
             shape.experts > 0 ? fmt::format("{} of {}", shape.experts_used, shape.experts) : "",
             abbreviated(parameters, "M", "B"),
             abbreviated(engine::count_weight_bytes({shape, {engine::DataType::q4_0}}), "MB", "GB")});
        json["shapes"].push_back({{"name", name},
                                  {"layers", shape.layers},
                                  {"width", shape.width},
                                  {"experts", shape.experts},
                                  {"parameters", parameters}});
    }
    std::vector<std::string_view> types;
    for (const auto& mix : engine::named_mixes()) {
        types.push_back(mix.name);
    }
    json["types"] = types;
    invocation.print({table, Paragraph{{fmt::format("types: {}", fmt::join(types, ", "))}}}, json);
}

int run_action(const std::string& output, const Invocation& invocation) {
    const std::vector<std::string>& operands = invocation.operands;
    const std::vector<std::string> actions = {"make", "list"};
    if (operands[0] == "make" && operands.size() == 2) {
        make_model(operands[1], output, invocation);
    } else if (operands[0] == "make") {
        throw Error(ErrorKind::bad_input, "'model make' needs a model", "try synth:tiny:q4_0");
    } else if (operands[0] != "list") {
        throw unknown_name("action", operands[0], actions);
    } else if (operands.size() > 1 || !output.empty()) {
        throw Error(ErrorKind::bad_input, "'model list' takes no model and no output");
    } else {
        list_models(invocation);
    }
    return 0;
}

} // namespace

Subcommand model_command() {
    const auto output = std::make_shared<std::string>();
    return {.name = "model",
            .summary = "Write a synthetic model as a GGUF file, or list them",
            .examples = "  fuselab model make synth:llama-8b:q4_k_m -o 8b.gguf\n"
                        "  llama-bench -m \"$(fuselab model make synth:small:q4_0)\"\n"
                        "  fuselab model list\n",
            .operands = {"make|list", "What to do; after make comes synth:SHAPE:TYPE", 1, 2},
            .options = {{"output",
                         "FILE",
                         "Where to write the model (default: the cache)",
                         into(*output),
                         Arity::one,
                         {"-o"}}},
            .run = [output](const Invocation& invocation) { return run_action(*output, invocation); }};
}

} // namespace fuselab::bench
