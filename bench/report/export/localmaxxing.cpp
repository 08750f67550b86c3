#include "bench/report/export/localmaxxing.hpp"

#include "bench/config/values.hpp"
#include "bench/core/arm_text.hpp"
#include "bench/core/shell_words.hpp"
#include "bench/report/json_values.hpp"
#include "bench/report/wording.hpp"
#include "bench/system/command.hpp"
#include "engine/base/strings.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>

namespace fuselab::bench {
namespace {

const Cell& decoding_cell(const Run& run, std::optional<int> chosen) {
    std::vector<int> ids;
    for (const Cell& cell : run.cells) {
        if (cell.test.generate > 0) {
            ids.push_back(cell.id);
        }
    }
    if (ids.empty()) {
        throw Error(ErrorKind::bad_input, fmt::format("run {} has no test that generates tokens", run.id));
    }
    if (chosen ? std::ranges::count(ids, *chosen) == 0 : ids.size() > 1) {
        throw Error(
            ErrorKind::bad_input,
            fmt::format("in run {} the cells that generate tokens are {}", run.id, fmt::join(ids, ", ")),
            "choose one with --cell");
    }
    return run.cells.at(chosen.value_or(ids.front()) - 1);
}

/// The first cell that differs from `cell` only in its test, and whose test is wanted.
template <class Wanted>
const Cell* sibling(const Run& run, const Cell& cell, Wanted wanted) {
    const auto found = std::ranges::find_if(
        run.cells, [&](const Cell& other) { return other.setup() == cell.setup() && wanted(other.test); });
    return found == run.cells.end() ? nullptr : &*found;
}

double seconds_of(const Run& run, const Cell& cell, Side side) {
    if (!cell.timed()) {
        throw Error(ErrorKind::bad_input,
                    fmt::format("cell {} of run {} ({}) {}, so it has no speed to submit", cell.id, run.id,
                                cell.test.name(),
                                cell.failed() ? fmt::format("failed as {}", name_of(cell.status()))
                                              : "was not timed"));
    }
    return cell.test.tokens() * cell.sequences() / cell.figures()[side];
}

/// Requests that were decoded together.
std::int64_t concurrency_of(const Cell& cell) {
    return find(cell.settings, setting::server_slots).value_or(cell.sequences());
}

void add_speeds(Json& payload, const Run& run, const Cell& cell, Side side) {
    const int tokens = cell.test.generate;
    const double seconds = seconds_of(run, cell, side);
    const bool is_combined = cell.test.prompt > 0;
    const Cell* prompt = sibling(run, cell, [&](const Test& test) {
        return test.generate == 0 && (!is_combined || test.prompt == cell.test.prompt);
    });
    if (is_combined && prompt == nullptr) {
        throw Error(ErrorKind::bad_input,
                    fmt::format("{} does not tell decoding from its prompt", cell.test.name()),
                    fmt::format("run it with -p {} as well", cell.test.prompt));
    }
    const double prompt_seconds = prompt == nullptr ? 0 : seconds_of(run, *prompt, side);
    const double decode_seconds = is_combined ? seconds - prompt_seconds : seconds;
    const int prompt_tokens = prompt == nullptr ? 0 : prompt->test.prompt;
    payload["contextLength"] = cell.depth() + prompt_tokens + tokens;
    payload["batchSize"] = concurrency_of(cell);
    payload["prefillTokens"] = cell.depth();
    payload["promptTokens"] = prompt_tokens;
    payload["outputTokens"] = tokens;
    payload["tokSOut"] = tokens / decode_seconds;
    if (prompt != nullptr) {
        payload["tokSTotal"] =
            cell.sequences() * (prompt_tokens + tokens) / (prompt_seconds + decode_seconds);
        payload["ttftMs"] = 1000 * prompt_seconds;
    }
}

/// The last word of a model's name that reads like a weight type: "Q4_K_M" of
/// "llama-8b.Q4_K_M-00001-of-00002.gguf".
std::string quantization_of(const std::string& model) {
    std::string name = model.substr(model.rfind('/') + 1);
    std::ranges::transform(name, name.begin(), [](unsigned char letter) {
        return std::isalnum(letter) != 0 || letter == '_' ? std::toupper(letter) : ' ';
    });
    std::string found;
    for (const std::string& word : split_words(name)) {
        const std::string letters = word.substr(0, word.find_first_of("0123456789"));
        constexpr std::array<std::string_view, 6> families{"Q", "IQ", "TQ", "F", "BF", "MXFP"};
        found = letters != word && std::ranges::count(families, letters) > 0 ? word : found;
    }
    if (found.empty()) {
        throw Error(ErrorKind::bad_input, fmt::format("the name of {} does not say its weight type", model),
                    "give --quantization");
    }
    return found;
}

template <class T>
void add_known(Json& object, const char* key, const std::optional<T>& value) {
    if (value) {
        object[key] = *value;
    }
}

std::optional<std::string> entry(const std::map<std::string, std::string>& texts, const std::string& key) {
    return texts.contains(key) && !texts.at(key).empty() ? std::optional(texts.at(key)) : std::nullopt;
}

void add_hardware(Json& payload, const Run& run, const Cell& cell, Side side) {
    Json hardware = Json::object();
    const std::optional<std::string> gpu = find(cell.loaded[side], reported::gpu);
    if (const std::optional<std::string> devices = find(cell.loaded[side], reported::devices)) {
        const std::string backend = lower_case(devices->substr(0, devices->find_first_of("0123456789/")));
        payload["backend"] = backend == "sycl" ? "xpu" : backend;
        hardware["hwClass"] = backend == "cpu" ? "CPU_ONLY" : "DISCRETE_GPU";
        if (backend != "cpu") {
            hardware["gpuCount"] =
                has(cell.settings, setting::logical_devices) ? 1 : std::ranges::count(*devices, '/') + 1;
        }
    }
    add_known(hardware, "gpuName", gpu);
    add_known(hardware, "cpu", entry(run.machine, "cpu"));
    hardware["os"] = "Linux"; // the only system that fuselab runs on
    payload["hardware"] = hardware;
}

Json flags_of(const Run& run, const Cell& cell, std::int64_t gpus) {
    Json flags{{"commandSnippet", shell_line(run.command_line)}, {"concurrency", concurrency_of(cell)}};
    if (const std::optional<std::string> type = find(cell.settings, setting::cache_type_k)) {
        flags["kvCacheDtype"] = *type == "f16" ? "fp16" : *type;
    }
    add_known(flags, "flashAttn", find(cell.settings, setting::flash_attention));
    add_known(flags, "gpuLayers", find(cell.settings, setting::gpu_layers));
    const std::optional<std::string> split = find(cell.settings, setting::split_mode);
    flags["tensorParallel"] = split == "tensor" || split == "row" ? gpus : 1;
    return flags;
}

/// What makes the figure something else than one request's plain decoding of a trained model.
std::string notes_on(const Cell& cell) {
    std::string notes = fmt::format("Measured by fuselab over {} rounds{}{}.", cell.blocks.size(),
                                    has(cell.settings, setting::server_slots) ? " through llama-server" : "",
                                    is_synthetic(cell.model) ? ", on random weights of this shape" : "");
    if (concurrency_of(cell) > 1) {
        notes +=
            fmt::format(" {} {} decoded at once, and tokSOut is the speed of each.", concurrency_of(cell),
                        has(cell.settings, setting::server_slots) ? "slots" : "sequences");
    }
    if (const std::string kind = find(cell.settings, setting::speculation).value_or("none"); kind != "none") {
        notes += fmt::format(" Speculative decoding ({}), on a prompt that repeats.",
                             kind.substr(0, kind.find(':')));
    }
    return notes + (has(cell.settings, setting::lora) ? " With a LoRA adapter." : "");
}

void add_fields(Json& payload, const Properties& fields) {
    for (const auto& [name, value] : fields) {
        Json* place = &payload;
        for (const std::string& key : split_list(name, '.')) {
            if (!place->is_object() && !place->is_null()) {
                throw Error(ErrorKind::bad_input,
                            fmt::format("the payload has no place for the field {}", name));
            }
            place = &(*place)[key];
        }
        std::visit([&](const auto& content) { *place = content; }, value);
    }
}

} // namespace

Json localmaxxing_payload(const Run& run, const Submission& submission) {
    const Side side = submission.side;
    const Cell& cell = decoding_cell(run, submission.cell);
    const Arm& arm = run.arm(cell, side);
    for (const Check& check : run.checks) {
        const bool is_at_fault = check.status == CheckStatus::failed && side == Side::patch;
        if (is_at_fault && run.cells.at(check.cell - 1).arms.patch == cell.arms.patch) {
            throw Error(ErrorKind::bad_input,
                        fmt::format("{} fails the {} check, so its speed is not one to submit", arm.text,
                                    name_of(check.kind)));
        }
    }
    if (submission.hugging_face_id.empty()) {
        throw Error(ErrorKind::bad_input, "the payload needs the model's name on Hugging Face",
                    "give --hf-id OWNER/MODEL");
    }

    Json payload{{"hfId", submission.hugging_face_id}};
    if (arm.family == Family::llama_cpp) {
        payload["engineName"] = "llama.cpp";
    } else if (!submission.fields.contains("engineName")) {
        throw Error(
            ErrorKind::bad_input,
            fmt::format("LocalMaxxing takes only the engines on its list, and {} is not llama.cpp", arm.text),
            "if it is one of them, give --field engineName=NAME");
    }
    add_known(payload, "engineVersion",
              detail_of(arm.text, ArmKind::engine) ? entry(run.machine, "fuselab")
                                                   : entry(arm.facts, "commit"));
    add_speeds(payload, run, cell, side);
    std::optional<std::string> type = submission.quantization;
    if (type->empty()) {
        type = submission.weight_type_in_file ? submission.weight_type_in_file(cell.model) : std::nullopt;
    }
    payload["quantization"] = type ? *type : quantization_of(cell.model);
    payload["notes"] = notes_on(cell);
    add_hardware(payload, run, cell, side);
    payload["engineFlags"] = flags_of(run, cell, payload["hardware"].value("gpuCount", 1));
    add_fields(payload, submission.fields);
    return payload;
}

} // namespace fuselab::bench
