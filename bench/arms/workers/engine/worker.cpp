#include "bench/arms/workers/engine/worker.hpp"

#include "bench/arms/workers/engine/fields.hpp"
#include "bench/arms/workers/engine/greedy_tokenizer.hpp"
#include "bench/arms/workers/engine/tasks.hpp"
#include "bench/core/names.hpp"
#include "bench/core/settings.hpp"
#include "engine/runtime/traffic.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <utility>

namespace fuselab::bench {
namespace {

using Json = nlohmann::json;

void require_all_layers_on_gpu(const Json& request, const engine::Session& session) {
    const std::int64_t wanted = value_of(request, setting::gpu_layers.key, std::int64_t{-1});
    const std::int64_t layers = session.model().sizes.layers;
    if (session.hardware().is_gpu && wanted > 0 && wanted < layers) {
        throw Error(ErrorKind::unsupported,
                    fmt::format("the engine puts all {} layers on GPUs or none, not {}", layers, wanted));
    }
}

Json describe(engine::Session& session) {
    const engine::Hardware& hardware = session.hardware();
    std::vector<std::string> used;
    std::size_t memory_bytes = 0;
    std::optional<std::size_t> least_free;
    for (std::size_t i = 0; i < hardware.names.size(); ++i) {
        const std::size_t held = session.footprint()[i].total_bytes();
        memory_bytes += held;
        if (held > 0) {
            used.push_back(hardware.names[i]);
        }
        if (const std::optional<std::size_t> limit = hardware.limits[i]) {
            least_free = std::min(*limit - held, least_free.value_or(*limit));
        }
    }
    Json reply = {{"ok", true},
                  {"protocol", 1},
                  {reported::devices.key, fmt::format("{}", fmt::join(used, "/"))},
                  {"vocab", session.model().vocabulary},
                  {"fold", fold_width},
                  {"experts", session.model().sizes.experts},
                  {reported::weight_bytes.key, engine::traffic_of(session.decode_graph(), 0).weight_bytes},
                  {"memory_bytes", memory_bytes}};
    if (hardware.is_gpu) {
        reply[reported::gpu.key] = hardware.backend->devices().front().description;
    }
    if (least_free) {
        reply["free_bytes"] = *least_free;
    }
    return reply;
}

Json failure(const Error& error) {
    switch (error.kind()) {
    case ErrorKind::bad_input:
        return {{"error", "bad_input"}, {"message", error.what()}};
    case ErrorKind::unsupported:
        return {{"error", "unsupported"}, {"message", error.what()}};
    case ErrorKind::out_of_memory:
        return {{"error", "out_of_memory"}, {"message", error.what()}};
    case ErrorKind::system:
    case ErrorKind::internal:
        break;
    }
    return {{"error", error.what()}};
}

} // namespace

EngineWorker::EngineWorker(EngineSwitches switches) : switches_(std::move(switches)) {
    engine::select_passes(switches_.fusions);
}

std::string EngineWorker::answer(std::string_view line) {
    Json reply;
    try {
        reply = dispatch(Json::parse(line));
    } catch (const Error& error) {
        reply = failure(error);
    } catch (const Json::exception& error) {
        reply = failure(Error(ErrorKind::bad_input, error.what()));
    } catch (const std::bad_alloc&) {
        reply = failure(Error(ErrorKind::out_of_memory, "the host is out of memory"));
    }
    return reply.dump(-1, ' ', false, Json::error_handler_t::replace);
}

Json EngineWorker::dispatch(const Json& request) {
    const std::string op = text_of(request, "op");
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
    if (op == "tokenize") {
        return {{"tokens", tokenize_greedily(session().metadata(), text_of(request, "text"))}};
    }
    if (op == "census") {
        return {{"launches", std::exchange(launches_, {})}};
    }
    throw Error(ErrorKind::unsupported, fmt::format("the engine has no '{}' request", op));
}

engine::Session& EngineWorker::session() {
    if (!session_) {
        throw Error(ErrorKind::bad_input, "no model is loaded");
    }
    return *session_;
}

Json EngineWorker::load(const Json& request) {
    const LoadRequest wanted = read_load_request(request, switches_);
    session_.reset();
    session_.emplace(wanted.model, wanted.settings, engine::open_hardware(wanted.hardware));
    require_all_layers_on_gpu(request, *session_);
    batch_ = wanted.batch;
    mtp_ = wanted.mtp;
    context_ = wanted.settings.layout.context;
    return describe(*session_);
}

Json EngineWorker::time(const Json& request) {
    engine::Session& loaded = session();
    const TimedWork work{count_of(request, "prompt", 0), count_of(request, "generate", 0),
                         count_of(request, "position", 0), value_of(request, "seed", std::uint64_t{0}),
                         batch_};
    if (const std::int64_t end = work.position + work.prompt + work.generate; end > context_) {
        throw Error(ErrorKind::bad_input,
                    fmt::format("{} positions do not fit a context of {}", end, context_));
    }
    const Timing timing = time_work(loaded, work);
    count_launches(timing.launches);
    return {{"seconds", timing.seconds}, {"sample", timing.sample}};
}

Json EngineWorker::generate(const Json& request) {
    const Tokens prompt = value_of(request, "prompt", Tokens{});
    const int count = count_of(request, "tokens", 0);
    if (!mtp_) {
        return {{"tokens", generate_greedily(session(), prompt, count)}};
    }
    MtpSpeculation mtp = *mtp_;
    if (!value_of(request, "force", false)) {
        mtp.forced_percent.reset();
    }
    const Generation generation = generate_with_drafts(session(), prompt, count, mtp);
    count_launches(generation.timing.launches);
    return {{"tokens", generation.tokens},
            {"seconds", generation.timing.seconds},
            {"drafted", generation.drafted},
            {"accepted", generation.accepted}};
}

void EngineWorker::count_launches(const engine::LaunchCounts& launches) {
    for (const auto& [kernel, count] : launches) {
        launches_[kernel] += count;
    }
}

Json EngineWorker::logits(const Json& request) {
    LogitsWork work{.prefix = value_of(request, "prefix", Tokens{}),
                    .tokens = value_of(request, "tokens", Tokens{}),
                    .batch = count_of(request, "batch", 1, 1),
                    .file = text_of(request, "file")};
    const std::int64_t tokens = std::ssize(work.tokens);
    work.rows = std::min<std::int64_t>(tokens, count_of(request, "last", tokens));
    const std::string cut = text_of(request, "cut");
    if (cut.empty()) {
        write_logits(session(), work);
        return {{"rows", work.rows}, {"vocab", session().model().vocabulary}};
    }
    session().take_launches();
    const CutRecord record = write_cuts(session(), work, named<Cut>(cut, "cut"));
    for (const auto& [kernel, count] : session().take_launches()) {
        launches_[kernel] += count;
    }
    return {{"rows", record.rows()}, {"vocab", fold_width}, {"cuts", record.blocks()}};
}

} // namespace fuselab::bench
