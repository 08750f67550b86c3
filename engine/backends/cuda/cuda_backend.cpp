#include "engine/backends/cuda/cuda_backend.hpp"

#include "engine/backends/cuda/kernels/repack.hpp"
#include "engine/backends/cuda/limits.hpp"
#include "engine/backends/cuda/machine.hpp"
#include "engine/backends/cuda/memory.hpp"
#include "engine/backends/cuda/program.hpp"
#include "engine/backends/cuda/upload.hpp"

namespace fuselab::engine {
namespace {

class CudaBackend final : public Backend {
public:
    explicit CudaBackend(const CudaOptions& options) : machine_(options) {}

    [[nodiscard]] const std::vector<Device>& devices() const override { return machine_.devices(); }

    [[nodiscard]] DataType operand_type(const Tensor& weights, std::int64_t tokens) const override {
        return cuda::operand_type(weights, tokens);
    }

    [[nodiscard]] std::optional<std::string> objection(const Graph& graph, const Op& op) const override {
        return cuda::objection(graph, op);
    }

    [[nodiscard]] std::size_t stored_bytes(const Tensor& tensor) const override {
        if (tensor.role == Role::state) {
            return cuda::cache_bytes(tensor);
        }
        return cuda::packed_bytes(tensor.type, tensor.width, tensor.rows) * tensor.matrices;
    }

    [[nodiscard]] std::size_t workspace_bytes(const Graph& graph, const Op& op) const override {
        const auto of = [&](const auto& alternative) -> std::size_t {
            if constexpr (std::is_same_v<decltype(alternative), const MatMul&>) {
                return cuda::workspace_bytes(graph, alternative,
                                             machine_.queues()[graph[alternative.input].device].card);
            } else if constexpr (requires { cuda::workspace_bytes(graph, alternative); }) {
                return cuda::workspace_bytes(graph, alternative);
            } else {
                return 0;
            }
        };
        return std::visit(of, op);
    }

    [[nodiscard]] Buffer allocate(int device, std::size_t bytes) override {
        const cuda::Queue& queue = machine_.queues()[device];
        cuda::select_card(queue.ordinal);
        cuda::MemoryState::now(queue.shares_host_memory).require_room(bytes);
        return cuda::allocate_zeroed(bytes);
    }

    void upload(std::span<const Upload> weights) override {
        cuda::upload_weights(weights, machine_.queues());
    }

    [[nodiscard]] std::unique_ptr<Program> compile(const Graph& graph, const Addresses& addresses) override {
        return cuda::compile_program(machine_, graph, addresses);
    }

private:
    cuda::Machine machine_;
};

} // namespace

int cuda_device_count() {
    int count = 0;
    return cudaGetDeviceCount(&count) == cudaSuccess ? count : 0;
}

std::unique_ptr<Backend> open_cuda_backend(const CudaOptions& options) {
    return std::make_unique<CudaBackend>(options);
}

} // namespace fuselab::engine
