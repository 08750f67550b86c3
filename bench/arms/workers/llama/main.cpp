// The llama.cpp worker: answers the requests of docs/worker-protocol.md with the build that it was linked to.
// Its arguments are the folders that may hold that build's back-end modules. After them `--parameters FILE`
// gives what a fork's flags come to, and those flags follow for the record.
#include "bench/arms/workers/llama/model.hpp"
#include "bench/arms/workers/llama/replay.hpp"
#include "bench/arms/workers/llama/step_graph.hpp"
#include "bench/core/settings.hpp"

#include <nlohmann/json.hpp>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <fstream>
#include <iostream>
#include <limits>
#include <optional>

namespace fuselab::bench::llama {
namespace {

using Json = nlohmann::json;

/// A key that is absent or null leaves the value alone.
template <class Value>
void read(const Json& request, const char* key, Value& value) {
    if (const auto found = request.find(key); found != request.end() && !found->is_null()) {
        found->get_to(value);
    }
}

int count(const Json& request, const char* key, int fallback, int least = 0) {
    read(request, key, fallback);
    if (fallback < least) {
        throw Error(ErrorKind::bad_input, std::string(key) + " must be at least " + std::to_string(least));
    }
    return fallback;
}

LogitsWork logits_work_of(const Json& request) {
    LogitsWork work{.tokens = request.at("tokens"),
                    .batch = count(request, "batch", 1, 1),
                    .sequences = count(request, "sequences", 1, 1)};
    read(request, "prefix", work.prefix);
    const int total = static_cast<int>(work.tokens.size());
    work.rows = std::min(total, count(request, "last", total));
    const bool fits = work.prefix.empty() && work.batch % work.sequences == 0 && total % work.batch == 0;
    if (work.sequences > 1 && !fits) {
        throw Error(ErrorKind::bad_input,
                    "several sequences need whole batches of equal runs, and no prefix");
    }
    return work;
}

std::optional<Cut> cut_of(const Json& request) {
    std::string name;
    read(request, "cut", name);
    if (!name.empty() && !cut_named(name)) {
        throw Error(ErrorKind::bad_input, "there is no cut '" + name + "'");
    }
    return cut_named(name);
}

Json describe(const Placement& placed) {
    Json reply{
        {"ok", true}, {"protocol", 1}, {reported::devices.key, "CPU"}, {"memory_bytes", placed.memory_bytes}};
    if (placed.gpus.empty()) {
        return reply;
    }
    std::string names;
    std::size_t least_free = std::numeric_limits<std::size_t>::max();
    for (ggml_backend_dev_t gpu : placed.gpus) {
        names += (names.empty() ? "" : "/") + std::string(ggml_backend_dev_name(gpu));
        std::size_t free = 0;
        std::size_t total = 0;
        ggml_backend_dev_memory(gpu, &free, &total);
        least_free = std::min(least_free, free);
    }
    reply[reported::devices.key] = names;
    reply[reported::gpu.key] = ggml_backend_dev_description(placed.gpus.front());
    reply["free_bytes"] = least_free;
    return reply;
}

class Worker {
public:
    explicit Worker(const std::vector<std::string>& arguments) {
        const auto flag = std::ranges::find(arguments, "--parameters");
        module_folders_.assign(arguments.begin(), flag);
        parameters_file_ = arguments.end() - flag > 1 ? flag[1] : "";
    }

    Json answer(const Json& request) {
        const std::string op = request.at("op");
        if (op == "load") {
            return load(request);
        }
        if (op == "time") {
            return time(request);
        }
        if (op == "generate") {
            return generate(request);
        }
        if (op == "logits") {
            return logits(request);
        }
        if (op == "graph") {
            return step_graph(model(), count(request, "tokens", 1, 1), count(request, "position", 0),
                              count(request, "context", model().settings().context, 1));
        }
        if (op == "replay") {
            return replay(request);
        }
        if (op == "tokenize") {
            return {{"tokens", model().tokenize(request.at("text").get<std::string>())}};
        }
        throw Error(ErrorKind::unsupported, "llama.cpp has no '" + op + "' request");
    }

    void rest() const {
        if (model_) {
            model_->threads().rest();
        }
    }

private:
    Model& model() {
        if (!model_) {
            throw Error(ErrorKind::bad_input, "no model is loaded");
        }
        return *model_;
    }

    Json load(const Json& request) {
        Settings settings = settings_of(request);
        if (!parameters_file_.empty() &&
            !(std::ifstream(parameters_file_) >> settings.fork_model >> settings.fork_context)) {
            throw Error(ErrorKind::system, "could not read " + parameters_file_);
        }
        model_.reset();
        log_.emplace(request.value("verbose", false));
        start_backends(settings, module_folders_);
        if (settings.model.empty()) { // for replays
            return describe({});
        }
        model_.emplace(settings, *log_);
        const Placement placed = placement(settings, log_->buffers());
        computes_on_cpu_ = placed.gpus.empty() || !model_->offloads_every_layer();
        Json reply = describe(placed);
        reply["vocab"] = model_->vocab();
        reply["experts"] = model_->experts();
        reply["fold"] = fold_width;
        return reply;
    }

    Json time(const Json& request) {
        TimedWork work{count(request, "prompt", 0), count(request, "generate", 0),
                       count(request, "position", 0)};
        read(request, "seed", work.seed);
        const int end = work.position + work.prompt + work.generate;
        Context& context =
            model().context(count(request, "context", model().settings().context, std::max(end, 1)));
        if (computes_on_cpu_) { // otherwise they would only spin beside the thread that feeds the GPU
            model().threads().wake();
        }
        const Timing timing = context.time(work);
        return {{"seconds", timing.seconds}, {"sample", timing.sample}};
    }

    Json generate(const Json& request) {
        Tokens prompt = request.at("prompt");
        if (prompt.empty()) {
            throw Error(ErrorKind::bad_input, "the prompt is empty");
        }
        return {
            {"tokens", model().largest_context().generate(std::move(prompt), count(request, "tokens", 0))}};
    }

    Json logits(const Json& request) {
        const LogitsWork work = logits_work_of(request);
        const std::optional<Cut> cut = cut_of(request);
        const int positions = count(request, "context", model().settings().context, 1);
        Context& context = cut || work.sequences > 1
                               ? model().checking_context(positions, work.sequences, cut.has_value())
                               : model().context(positions);
        const std::string path = request.at("file");
        std::ofstream file(path, std::ios::binary);
        Json reply{{"rows", work.rows}, {"vocab", model().vocab()}, {"sequences", work.sequences}};
        if (cut) {
            const CutRecord record = context.cut(work, *cut);
            record.write(file);
            reply.update({{"rows", record.rows()}, {"vocab", fold_width}, {"cuts", record.blocks()}});
        } else {
            context.logits(work, [&](int /*token*/, std::span<const float> row) {
                file.write(reinterpret_cast<const char*>(row.data()),
                           static_cast<std::streamsize>(row.size_bytes()));
            });
        }
        if (!file.flush()) {
            throw Error(ErrorKind::system, "could not write " + path);
        }
        return reply;
    }

    std::vector<std::string> module_folders_;
    std::string parameters_file_;
    std::optional<Log> log_;
    std::optional<Model> model_;
    bool computes_on_cpu_ = true;
};

const char* protocol_name(ErrorKind kind) {
    switch (kind) {
    case ErrorKind::bad_input:
        return "bad_input";
    case ErrorKind::unsupported:
        return "unsupported";
    case ErrorKind::out_of_memory:
        return "out_of_memory";
    default:
        return "failed";
    }
}

Json reply_to(Worker& worker, const std::string& line) {
    const auto failure = [](ErrorKind kind, const std::exception& error) {
        return Json{{"error", protocol_name(kind)}, {"message", error.what()}};
    };
    try {
        return worker.answer(Json::parse(line));
    } catch (const Error& error) {
        return failure(error.kind(), error);
    } catch (const Json::exception& error) {
        return failure(ErrorKind::bad_input, error);
    } catch (const std::bad_alloc& error) {
        return failure(ErrorKind::out_of_memory, error);
    } catch (const std::exception& error) {
        return failure(ErrorKind::system, error);
    }
}

} // namespace
} // namespace fuselab::bench::llama

int main(int argc, char** argv) {
    using namespace fuselab::bench::llama;
    // A patch's own prints go to standard error, where they cannot break into a reply.
    std::FILE* replies = fdopen(dup(STDOUT_FILENO), "w");
    dup2(STDERR_FILENO, STDOUT_FILENO);

    Worker worker(std::vector<std::string>(argv + 1, argv + argc));
    for (std::string line; std::getline(std::cin, line);) {
        const Json reply = reply_to(worker, line);
        worker.rest();
        std::fflush(stdout);
        std::fprintf(replies, "%s\n", reply.dump(-1, ' ', false, Json::error_handler_t::replace).c_str());
        std::fflush(replies);
    }
}
