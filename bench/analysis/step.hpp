// One step of a ggml program as it was recorded: its tensors, its launches, and the sites that were replayed.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace fuselab::bench::analysis {

using Address = std::uint64_t;
using Id = std::size_t; // an index into Step::tensors
using Extents = std::array<std::int64_t, 4>;

struct Tensor {
    bool is_leaf = false;
    std::string op; // as ggml_op_desc gives it: "SILU", where ggml's own op is "UNARY"
    std::string name;
    std::string type;
    Extents sizes{1, 1, 1, 1};
    Extents strides{}; // in bytes
    Address address = 0;
    std::int64_t bytes = 0;
    std::string buffer;
    std::vector<Id> sources; // all earlier than this one
    bool is_output = false;  // the program reads it after the step
    bool is_idle = false;    // in the graph, but not computed in this step
    bool is_weight = false;
    bool borrows_memory = false; // it lies in another tensor, as a view or a write to a cache does

    /// What only a replay needs: ggml's own op and its parameters, and the slot of each source.
    std::string ggml_op;
    std::vector<std::int32_t> parameters;
    std::vector<int> slots;

    [[nodiscard]] bool is_empty() const;
    [[nodiscard]] bool is_view() const;
    /// Whether a back end has work to do for it.
    [[nodiscard]] bool computes() const { return !is_leaf && !is_idle && !is_view() && !is_empty(); }
    [[nodiscard]] bool is_product() const { return op.starts_with("MUL_MAT"); }
    [[nodiscard]] bool is_on_host() const { return buffer.starts_with("CPU") || buffer.ends_with("_Host"); }
    [[nodiscard]] bool overlaps(const Tensor& other) const {
        return address < other.address + other.bytes && other.address < address + bytes;
    }
    bool operator==(const Tensor&) const = default;
};

/// A kernel, or a copy or a fill within device memory, which go by the names "memcpy" and "memset".
struct Launch {
    std::string kernel;
    std::optional<std::int64_t> nanoseconds;
    std::vector<Address> words; // those of its arguments that might be addresses

    bool operator==(const Launch&) const = default;
};

/// What a replay may do differently from the real site. Where either of two would do, the earlier is named.
enum class Change { no_views, adjacent, one_reader, separate_buffers, one_column };

constexpr std::array<std::string_view, 5> names_of(Change) {
    return {"no_views", "adjacent", "one_reader", "separate_buffers", "one_column"};
}

using Changes = std::set<Change>;

/// A site's few nodes, run by themselves on the arm's own back end.
struct Replay {
    std::vector<Id> nodes;
    Changes changes;
    std::optional<bool> fired; // empty when it could not run, or the outcome could not be read

    bool operator==(const Replay&) const = default;
};

/// Of the same step, in a start with no tracer.
struct Timing {
    double step_seconds = 0;
    double noise_percent = 0; // the standard deviation of short samples
    double load_seconds = 0;

    bool operator==(const Timing&) const = default;
};

struct Step {
    std::string arm; // as typed; for a file that does not say, its name
    std::string model;
    std::string device;
    std::string why_untraced; // when there are no launches
    std::optional<Timing> timing;
    std::vector<Tensor> tensors;  // nodes in the order in which they ran
    std::vector<Launch> launches; // in the order in which the host asked for them
    std::vector<Replay> replays;

    bool operator==(const Step&) const = default;
};

} // namespace fuselab::bench::analysis
