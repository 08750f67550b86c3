#include "engine/runtime/program_cache.hpp"

#include "engine/base/error.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

namespace fuselab::engine {
namespace {

/// Prompts of ever new lengths must not pile up GPU graphs without end. Drafts need as many again.
constexpr std::size_t most_programs = 24;

template <class Value>
void fill_port(Program& program, TensorId port, std::span<const Value> values) {
    const std::span<std::byte> bytes = program.input(port);
    if (bytes.size() != values.size_bytes()) {
        throw Error(ErrorKind::internal, "an input does not have the size of its port");
    }
    std::memcpy(bytes.data(), values.data(), bytes.size());
}

template <class Value>
std::span<const Value> read_port(const Program& program, std::optional<TensorId> port) {
    const std::span<const std::byte> bytes = port ? program.output(*port) : std::span<const std::byte>{};
    return {reinterpret_cast<const Value*>(bytes.data()), bytes.size() / sizeof(Value)};
}

} // namespace

ProgramCache::ProgramCache(Hardware& hardware, const Model& model, std::string fusions,
                           std::span<const Batch> expected)
    : hardware_(hardware), model_(model), fusions_(std::move(fusions)) {
    Footprint footprint = footprint_of(model.residents.graph(), *hardware.backend);
    for (const Batch batch : expected) {
        footprint = widened(footprint, planned(batch).evaluation.memory);
    }
    memory_.emplace(hardware, model.residents.graph(), footprint);
    memory_->upload(model.residents);
}

ProgramCache::Entry& ProgramCache::planned(Batch batch) {
    // One token's logits are the same program whether the last or all are asked for.
    batch.logits = batch.tokens == 1 && batch.logits == Logits::all ? Logits::last : batch.logits;
    auto found = entries_.find(batch);
    if (found == entries_.end()) {
        if (entries_.size() == most_programs * (model_.mtp ? 2 : 1)) {
            const auto stalest = std::ranges::min_element(
                entries_, {}, [](const auto& entry) { return entry.second.last_use; });
            count_runs(stalest->second);
            entries_.erase(stalest);
        }
        found = entries_.emplace(batch, Entry{plan_evaluation(model_, batch, fusions_, *hardware_.backend)})
                    .first;
    }
    found->second.last_use = ++uses_;
    return found->second;
}

void ProgramCache::make_room(const MemoryPlan& plan) {
    const Footprint wanted = widened(memory_->footprint(), plan);
    if (wanted == memory_->footprint()) {
        return;
    }
    for (auto& [batch, entry] : entries_) {
        count_runs(entry);
        entry.program.reset();
    }
    memory_->grow_to(wanted);
}

ProgramCache::Entry& ProgramCache::compiled(Batch batch) {
    Entry& entry = planned(batch);
    if (!entry.program) {
        make_room(entry.evaluation.memory);
        entry.program =
            hardware_.backend->compile(entry.evaluation.graph, memory_->addresses_for(entry.evaluation));
    }
    return entry;
}

void ProgramCache::prepare(std::span<const Batch> batches) {
    // Room for all comes first, since making it discards what is compiled.
    for (const Batch batch : batches) {
        make_room(planned(batch).evaluation.memory);
    }
    for (const Batch batch : batches) {
        compiled(batch);
    }
}

Results ProgramCache::run(Batch batch, const Feed& feed) {
    Entry& entry = compiled(batch);
    Program& program = *entry.program;
    const Ports& ports = entry.evaluation.ports;
    const auto position = static_cast<std::int32_t>(feed.position);
    fill_port(program, ports.tokens, feed.tokens);
    for (const TensorId port : ports.positions) {
        fill_port(program, port, std::span(&position, 1));
    }
    for (const TensorId port : ports.slots) {
        fill_port(program, port, feed.slots);
    }
    if (ports.previous) {
        fill_port(program, *ports.previous, feed.previous);
    }
    if (ports.replacement) {
        fill_port(program, *ports.replacement, feed.replacement);
    }
    program.run();
    ++entry.uncounted_runs;
    Results results{read_port<float>(program, ports.logits), read_port<Token>(program, ports.choices),
                    read_port<float>(program, ports.hidden)};
    for (const auto& [block, port] : ports.cuts) {
        results.cuts[block] = read_port<float>(program, port);
    }
    return results;
}

void ProgramCache::count_runs(Entry& entry) {
    if (const std::int64_t runs = std::exchange(entry.uncounted_runs, 0); runs > 0) {
        for (const auto& [kernel, count] : entry.program->launches()) {
            launches_[kernel] += runs * count;
        }
    }
}

LaunchCounts ProgramCache::take_launches() {
    for (auto& [batch, entry] : entries_) {
        count_runs(entry);
    }
    return std::exchange(launches_, {});
}

} // namespace fuselab::engine
