// A model on its devices, and a compiled program for each shape of batch that has come up lately.
#pragma once

#include "engine/runtime/device_memory.hpp"

#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>

namespace fuselab::engine {

using Token = std::int32_t;

/// What goes to the ports of the same names.
struct Feed {
    std::span<const Token> tokens;
    std::int64_t position = 0;
    std::span<const std::int32_t> slots;
    std::span<const float> previous;
    std::span<const float> replacement;
};

/// What comes from them; empty where the batch has no such port.
struct Results {
    std::span<const float> logits;
    std::span<const Token> choices;
    std::span<const float> hidden;
    std::map<int, std::span<const float>> cuts;
};

class ProgramCache {
public:
    /// Plans the expected batches first, so that a model too large for them fails before it is loaded. The
    /// hardware and the model must outlive this object.
    ProgramCache(Hardware& hardware, const Model& model, std::string fusions,
                 std::span<const Batch> expected);

    /// Compiles now what would otherwise be compiled at its first run.
    void prepare(std::span<const Batch> batches);

    /// The results stay in the back end's host memory, until the next call of any method.
    Results run(Batch batch, const Feed& feed);

    /// Since the last call.
    LaunchCounts take_launches();

    const Graph& graph_for(Batch batch) { return planned(batch).evaluation.graph; }

    [[nodiscard]] const Footprint& footprint() const { return memory_->footprint(); }

private:
    struct Entry {
        Evaluation evaluation;
        std::unique_ptr<Program> program;
        std::int64_t uncounted_runs = 0;
        std::int64_t last_use = 0;
    };

    Entry& planned(Batch batch);
    Entry& compiled(Batch batch);
    void make_room(const MemoryPlan& plan);
    void count_runs(Entry& entry);

    Hardware& hardware_;
    const Model& model_;
    std::string fusions_;
    std::optional<DeviceMemory> memory_;
    std::map<Batch, Entry> entries_; // after the memory, so that programs end before what they point to
    LaunchCounts launches_;
    std::int64_t uses_ = 0;
};

} // namespace fuselab::engine
