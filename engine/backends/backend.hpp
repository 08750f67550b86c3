// What the engine asks of a kind of hardware: memory, its opinion of an operation, and a way to run a planned
// graph.
#pragma once

#include "engine/base/error.hpp"
#include "engine/graph/graph.hpp"

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace fuselab::engine {

/// Every tensor but a view starts at a multiple of this.
inline constexpr std::size_t tensor_alignment = 256;

struct Device {
    std::string description;               // "NVIDIA H100 80GB HBM3"
    std::optional<std::size_t> free_bytes; // when the back end was opened
};

/// Owns a block of a device's memory. Only that back end may dereference it.
using Buffer = std::unique_ptr<std::byte, std::function<void(std::byte*)>>;

/// A weight as GGUF lays it out, and where it is to go. The strides let a device take a slice of a larger
/// tensor.
struct Upload {
    Tensor tensor;
    const std::byte* source = nullptr;
    std::size_t row_stride_bytes = 0;
    std::size_t matrix_stride_bytes = 0;
    std::byte* destination = nullptr;
};

/// Where a planned graph lives.
struct Addresses {
    std::vector<std::byte*> tensors;    // by TensorId; for a view its first row; null where nothing uses it
    std::vector<std::byte*> workspaces; // by device: the most that any of its nodes asked for

    [[nodiscard]] std::byte* operator[](TensorId id) const { return tensors[static_cast<std::size_t>(id)]; }
};

/// Launches by kernel name, written as in C++: `rms_norm_f32<true>`.
using LaunchCounts = std::map<std::string, std::int64_t>;

/// One launch's share of a run: from the end of the launch before it to its own.
struct KernelTime {
    std::optional<std::size_t> node; // in the graph; none for a launch that only brings in the inputs
    std::string kernel;
    double seconds = 0;
};

/// A graph made ready to run many times. It keeps no reference to the graph, and must not outlive its back
/// end.
class Program {
public:
    virtual ~Program() = default;

    /// Host memory for a tensor of role `input`, to be filled before every run.
    [[nodiscard]] virtual std::span<std::byte> input(TensorId id) = 0;

    /// Has the effect of running the nodes one after another, and returns once the outputs are on the host.
    /// It allocates nothing.
    virtual void run() = 0;

    /// The same for a graph on one device, timing each launch in order.
    [[nodiscard]] virtual std::vector<KernelTime> run_timed() {
        throw Error(ErrorKind::unsupported, "this back end cannot time its kernels");
    }

    /// A tensor of role `output`, on the host until the next run of any program.
    [[nodiscard]] virtual std::span<const std::byte> output(TensorId id) const = 0;

    /// What one run launches.
    [[nodiscard]] virtual LaunchCounts launches() const = 0;
};

class Backend {
public:
    virtual ~Backend() = default;

    /// Each has its own memory and queue, though several may be one piece of hardware.
    [[nodiscard]] virtual const std::vector<Device>& devices() const = 0;

    /// The type in which a product of `weights` reads the activations of `tokens` tokens: f32, f16 or q8_1.
    [[nodiscard]] virtual DataType operand_type(const Tensor& weights, std::int64_t tokens) const = 0;

    /// Why this back end cannot run the operation, or nothing if it can. Passes ask before they fuse.
    [[nodiscard]] virtual std::optional<std::string> objection(const Graph& graph, const Op& op) const = 0;

    /// The size of a weight or a cache in this back end's layout.
    [[nodiscard]] virtual std::size_t stored_bytes(const Tensor& tensor) const = 0;

    /// Memory that the operation needs for itself while it runs.
    [[nodiscard]] virtual std::size_t workspace_bytes(const Graph& graph, const Op& op) const = 0;

    /// Zero-filled and aligned for tensors. Throws an Error of kind `out_of_memory`.
    [[nodiscard]] virtual Buffer allocate(int device, std::size_t bytes) = 0;

    /// Copies weights into their layout, all at once so that the work can overlap.
    virtual void upload(std::span<const Upload> weights) = 0;

    [[nodiscard]] virtual std::unique_ptr<Program> compile(const Graph& graph,
                                                           const Addresses& addresses) = 0;
};

} // namespace fuselab::engine
