// fuselab explain: what the embedded engine's passes do to a model, and what it then launches, reads and
// holds.
#include "bench/arms/engine_names.hpp"
#include "bench/arms/workers/engine/load_request.hpp"
#include "bench/cli/subcommands.hpp"
#include "bench/config/setting_values.hpp"
#include "bench/config/values.hpp"
#include "bench/report/engine/explanation.hpp"
#include "bench/report/engine/step_time.hpp"
#include "bench/system/files.hpp"
#include "engine/explain/graphviz.hpp"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <memory>

namespace fuselab::bench {
namespace {

constexpr int most_tokens = 1 << 24;

struct Question {
    std::string model = "synth:small:q4_0";
    EngineSwitches switches;
    int prompt = 0;
    std::optional<int> context;
    std::optional<int> layer;
    std::string picture;
    bool timed = false;
    nlohmann::json load = nlohmann::json::object(); // as a run would send it to the engine's worker
};

std::int64_t layer_to_show(const Question& question, std::int64_t layers) {
    // The first layer has no residual sum before it, and the last works on fewer rows.
    const std::int64_t layer = question.layer.value_or((layers - 1) / 2);
    if (layer >= layers) {
        throw Error(ErrorKind::bad_input,
                    fmt::format("the model has layers 0 to {}, not {}", layers - 1, layer));
    }
    return layer;
}

int explain(Question question, const Invocation& invocation) {
    const int depth = question.load.value(setting::depth.key, 0);
    question.load["context"] = question.context.value_or(depth + std::max(question.prompt, 512));
    const LoadRequest load = read_load_request(question.load, question.switches);
    const engine::Batch batch{.tokens =
                                  std::clamp<std::int64_t>(question.prompt, 1, load.settings.micro_batch)};
    const std::int64_t context = load.settings.layout.context;
    if (depth + batch.tokens > context) {
        throw Error(ErrorKind::bad_input,
                    fmt::format("{} positions do not fit a context of {}", depth + batch.tokens, context));
    }
    require_fusions(question.switches.fusions); // before a large model is made for nothing

    engine::Hardware hardware = engine::open_hardware(load.hardware);
    const auto tell = [](const std::string& line) { fmt::print(stderr, "{}\n", printable(line)); };
    const std::filesystem::path file = model_file(question.model, tell);
    const engine::ModelFile source(file, load.settings, hardware.names.size());
    const std::int64_t layer = layer_to_show(question, source.model.sizes.layers);
    const engine::Explanation explanation =
        engine::explain(source.model, load.settings, hardware, batch, depth);

    if (question.picture == "-") {
        write_output(engine::to_graphviz(explanation, layer, hardware.names));
        return 0;
    }
    if (!question.picture.empty()) {
        write_file(expand_home(question.picture), engine::to_graphviz(explanation, layer, hardware.names));
    }
    const ExplainedModel explained{.model = question.model,
                                   .explanation = explanation,
                                   .hardware = hardware,
                                   .logical_devices = load.hardware.logical_devices > 1,
                                   .layer = layer,
                                   .depth = depth,
                                   .context = context};
    Answer answer{explanation_document(explained), explanation_json(explained)};
    if (question.timed) {
        const Answer time = step_time_answer(
            engine::time_step(file, load.settings, std::move(hardware), batch.tokens, depth));
        answer.document.insert(answer.document.end(), time.document.begin(), time.document.end());
        answer.json["time"] = time.json;
    }
    invocation.print(answer.document, answer.json);
    return 0;
}

Options options_for(Question& question) {
    // clang-format off
    Options options = {
        {"model", "MODEL", "A GGUF file, or synth:SHAPE:TYPE [synth:small:q4_0]",
         into(question.model), Arity::one, {"-m"}},
        {"fusions", "FUSIONS", "none, all, a,b or all,-a, as after engine: [default]",
         into(question.switches.fusions)},
        {"prompt", "N", "Explain a prompt of N tokens, not a decoded token",
         into(question.prompt, 0, most_tokens), Arity::one, {"-p", "--n-prompt"}},
        {"context", "N", "Positions in the cache [the depth + 512]",
         into(question.context, 1, most_tokens), Arity::one, {"-c", "--ctx-size"}},
        {"time", "", "Also load the weights, run the step and time each kernel",
         into(question.timed), Arity::toggle},
        {"graphviz", "FILE", "Draw one layer before and after; - prints the drawing alone",
         into(question.picture)},
        {"layer", "N", "The layer to draw [a middle one]",
         into(question.layer, 0)},
    };
    // clang-format on
    for (const AnySetting& setting : setting::all) {
        const auto apply = [&](const std::string& text) {
            std::visit([&](const auto& value) { question.load[setting.key] = value; },
                       parse_value(setting, text));
        };
        if (setting.shapes_plan) {
            options.push_back(option_of(setting, apply, Arity::one));
        }
    }
    return options;
}

} // namespace

Subcommand explain_command() {
    const auto question = std::make_shared<Question>();
    return {.name = "explain",
            .summary = "Show which of the engine's fusions fire on a model, its launches and its memory",
            .examples = "  fuselab explain -m model.gguf\n"
                        "  fuselab explain -m synth:tiny-moe:q4_0 --fusions all,-norm_matvec -p 512\n"
                        "  fuselab explain -m model.gguf --time\n"
                        "  fuselab explain --logical-devices 3 -sm tensor -ts 2/1/1\n"
                        "  fuselab explain --graphviz - | dot -Tsvg > layer.svg\n",
            .options = options_for(*question),
            .run = [question](const Invocation& invocation) { return explain(*question, invocation); }};
}

} // namespace fuselab::bench
