// fuselab explain: what runs in a step of llama.cpp or of the embedded engine, and why a fusion did not fire.
#include "bench/arms/engine_names.hpp"
#include "bench/arms/workers/engine/load_request.hpp"
#include "bench/cli/subcommands.hpp"
#include "bench/config/setting_values.hpp"
#include "bench/config/values.hpp"
#include "bench/core/arm_text.hpp"
#include "bench/report/engine/explanation.hpp"
#include "bench/report/engine/step_time.hpp"
#include "bench/report/step/step_report.hpp"
#include "bench/run/steps.hpp"
#include "bench/system/files.hpp"
#include "engine/explain/graphviz.hpp"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <memory>

namespace fuselab::bench {
namespace {

constexpr int most_tokens = 1 << 24;

struct Question : StepRequest {
    EngineSwitches switches;
    std::optional<int> layer;
    std::string picture;
    bool timed = false;
    std::vector<std::string> traces;
    std::string saved_trace;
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

/// False when the drawing is all that is to be printed.
bool draw_if_asked(const Question& question, const std::function<std::string()>& drawing) {
    if (question.picture == "-") {
        write_output(drawing());
    } else if (!question.picture.empty()) {
        write_file(expand_home(question.picture), drawing());
    }
    return question.picture != "-";
}

void explain_engine(const Question& question, const Invocation& invocation) {
    const int depth = static_cast<int>(find(question.settings, setting::depth).value_or(0));
    nlohmann::json request{{"context", question.context.value_or(depth + std::max(question.prompt, 512))}};
    for (const auto& [key, value] : question.settings) { // as a run would send them to the engine's worker
        request[key] = std::visit([](const auto& each) { return nlohmann::json(each); }, value);
    }
    const LoadRequest load = read_load_request(request, question.switches);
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

    const ExplainedModel explained{.model = question.model,
                                   .explanation = explanation,
                                   .hardware = hardware,
                                   .logical_devices = load.hardware.logical_devices > 1,
                                   .layer = layer,
                                   .depth = depth,
                                   .context = context};
    if (!draw_if_asked(question, [&] { return engine::to_graphviz(explanation, layer, hardware.names); })) {
        return;
    }
    Answer answer{explanation_document(explained), explanation_json(explained)};
    if (question.timed) {
        const Answer time = step_time_answer(
            engine::time_step(file, load.settings, std::move(hardware), batch.tokens, depth));
        answer.document.insert(answer.document.end(), time.document.begin(), time.document.end());
        answer.json["time"] = time.json;
    }
    invocation.print(answer.document, answer.json);
}

void explain_steps(const Question& question, const Invocation& invocation) {
    std::vector<analysis::Step> steps =
        question.traces.empty() ? record_steps(question) : std::vector<analysis::Step>{};
    for (const std::string& file : question.traces) {
        std::ranges::move(load_steps(expand_home(file)), std::back_inserter(steps));
    }
    if (!question.saved_trace.empty()) {
        save_steps(expand_home(question.saved_trace), steps);
    }
    Accounts accounts;
    for (analysis::Step& step : steps) {
        accounts.emplace_back(std::move(step), question.patterns);
    }
    if (draw_if_asked(question, [&] { return layer_drawing(accounts.back(), question.layer); })) {
        invocation.print(steps_document(accounts, question.layer), steps_json(accounts));
    }
}

int explain(Question question, const Invocation& invocation) {
    std::vector<std::string> arms = question.run.arms.bases;
    std::ranges::copy(question.run.arms.patches, std::back_inserter(arms));
    const auto fusions = arms.size() == 1 ? detail_of(arms.front(), ArmKind::engine) : std::nullopt;
    const bool is_engine = question.traces.empty() && (arms.empty() || fusions);
    if (!question.traces.empty() && (!arms.empty() || !question.settings.empty() || question.prompt > 0)) {
        throw Error(ErrorKind::bad_input, "a trace is of one arm, model and step already",
                    "leave out the arms and their settings");
    }
    if (is_engine && (!question.patterns.empty() || !question.saved_trace.empty())) {
        throw Error(ErrorKind::bad_input, "--pattern and --save-trace are for llama.cpp",
                    "name a build, as in --patch dir:build");
    }
    if (!is_engine && (question.timed || question.switches.fusions != EngineSwitches{}.fusions)) {
        throw Error(ErrorKind::bad_input, "--fusions and --time are for the engine",
                    "leave them out, or leave out the arm or trace");
    }
    if (is_engine) {
        question.switches.fusions = fusions.value_or("").empty() ? question.switches.fusions : *fusions;
    }
    is_engine ? explain_engine(question, invocation) : explain_steps(question, invocation);
    return 0;
}

Options options_for(Question& question) {
    // clang-format off
    Options options = {
        {"model", "MODEL", "A GGUF file, or synth:SHAPE:TYPE [synth:small:q4_0]",
         into(question.model), Arity::one, {"-m"}},
        {"fusions", "FUSIONS", "The engine's: none, all, a,b or all,-a [default]",
         into(question.switches.fusions)},
        {"prompt", "N", "Explain a prompt of N tokens, not a decoded token",
         into(question.prompt, 0, most_tokens), Arity::one, {"-p", "--n-prompt"}},
        {"context", "N", "Positions in the cache [the depth + 512]",
         into(question.context, 1, most_tokens), Arity::one, {"-c", "--ctx-size"}},
        {"time", "", "Also run the engine's step, and time each kernel",
         into(question.timed), Arity::toggle},
        {"pattern", "OP,OP", "Say where these ops fuse in llama.cpp, and why not elsewhere",
         [&](const std::string& text) { question.patterns.push_back(analysis::parse_pattern(text)); }, Arity::many},
        {"trace", "FILE", "Explain a saved trace; given twice, a base and its patch",
         into(question.traces), Arity::many},
        {"save-trace", "FILE", "Keep the trace, gzipped if the name ends in .gz",
         into(question.saved_trace)},
        {"graphviz", "FILE", "Draw one layer with its fusions; - prints the drawing alone",
         into(question.picture)},
        {"layer", "N", "The layer to draw and list [a middle one]",
         into(question.layer, 0)},
    };
    // clang-format on
    for (const AnySetting& setting : setting::all) {
        const auto apply = [&](const std::string& text) {
            question.settings[setting.key] = parse_value(setting, text);
        };
        options.push_back(option_of(setting, apply, Arity::one));
    }
    std::ranges::copy_if(
        timing_options(question.run.timing), std::back_inserter(options),
        [](const Option& option) { return option.name == "wait" || option.name == "timeout"; });
    add_group(options, "Arms", arm_options(question.run.arms));
    add_group(options, "Building", builder::builder_options(question.run.arms.build));
    return options;
}

} // namespace

Subcommand explain_command() {
    const auto question = std::make_shared<Question>();
    return {.name = "explain",
            .summary = "Show what runs in a step, why a fusion did not fire, and what to fuse next",
            .examples =
                "  fuselab explain --patch dir:build -m model.gguf\n"
                "  fuselab explain --patch git:my-fusion -m model.gguf --pattern ADD,RMS_NORM,MUL -p 4\n"
                "  fuselab explain --trace step.jsonl.gz\n"
                "  fuselab explain -m model.gguf --time\n"
                "  fuselab explain -m synth:tiny-moe:q4_0 --fusions all,-norm_matvec -p 512\n"
                "  fuselab explain --logical-devices 3 -sm tensor -ts 2/1/1\n"
                "  fuselab explain --graphviz - | dot -Tsvg > layer.svg\n",
            .options = options_for(*question),
            .run = [question](const Invocation& invocation) { return explain(*question, invocation); }};
}

} // namespace fuselab::bench
