#include "engine/backends/cpu/cpu_backend.hpp"

#include "engine/backends/cpu/host.hpp"
#include "engine/backends/cpu/matrix.hpp"
#include "engine/backends/cpu/objections.hpp"
#include "engine/backends/cpu/program.hpp"
#include "engine/base/error.hpp"

#include <fmt/core.h>

namespace fuselab::engine {
namespace cpu {
namespace {

constexpr int most_threads = 1024;

const Kernels* kernels_for(InstructionSet instructions) {
    switch (instructions) {
    case InstructionSet::avx2:
        return avx2_kernels();
    case InstructionSet::avx512:
        return avx512_kernels();
    case InstructionSet::portable:
        break;
    }
    return &portable_kernels();
}

/// Copies a weight into its layout, a panel for each row of the phase.
Phase packing(const Kernels& kernels, const Upload& upload) {
    const MatrixLayout layout(kernels, upload.tensor);
    const auto work = [layout, &upload](std::int64_t panel, std::byte*) {
        const std::int64_t matrix = panel / layout.panels;
        const std::int64_t row = panel % layout.panels * layout.panel_rows;
        layout.kernels.pack(upload.source + matrix * upload.matrix_stride_bytes +
                                row * upload.row_stride_bytes,
                            upload.row_stride_bytes, std::min(layout.panel_rows, upload.tensor.rows - row),
                            upload.tensor.width, upload.destination + layout.offset(matrix, row));
    };
    return each_row(layout.panels * upload.tensor.matrices, upload.tensor.width, work);
}

class CpuBackend final : public Backend {
public:
    CpuBackend(const Kernels& kernels, int threads, int devices)
        : kernels_(kernels), devices_(devices, describe_host()), pool_(threads) {}

    [[nodiscard]] const std::vector<Device>& devices() const override { return devices_; }

    [[nodiscard]] DataType operand_type(const Tensor& weights, std::int64_t /*tokens*/) const override {
        return is_quantized(weights.type) ? DataType::q8_1 : DataType::f32;
    }

    [[nodiscard]] std::optional<std::string> objection(const Graph& graph, const Op& op) const override {
        return objection_to(graph, op);
    }

    [[nodiscard]] std::size_t stored_bytes(const Tensor& tensor) const override {
        if (tensor.role == Role::weight && is_quantized(tensor.type)) {
            return MatrixLayout(kernels_, tensor).matrix_bytes * tensor.matrices;
        }
        return tensor.bytes();
    }

    [[nodiscard]] std::size_t workspace_bytes(const Graph& graph, const Op& op) const override {
        return workspace_bytes_for(graph, op);
    }

    [[nodiscard]] Buffer allocate(int /*device*/, std::size_t bytes) override { return allocate_host(bytes); }

    void upload(std::span<const Upload> weights) override {
        std::vector<Phase> phases;
        for (const Upload& weight : weights) {
            phases.push_back(packing(kernels_, weight));
        }
        pool_.prepare(phases);
        pool_.run(phases);
    }

    [[nodiscard]] std::unique_ptr<Program> compile(const Graph& graph, const Addresses& addresses) override {
        return compile_program(graph, addresses, kernels_, pool_);
    }

private:
    const Kernels& kernels_;
    std::vector<Device> devices_;
    ThreadPool pool_;
};

} // namespace
} // namespace cpu

std::string_view name_of(InstructionSet instructions) {
    switch (instructions) {
    case InstructionSet::avx2:
        return "avx2";
    case InstructionSet::avx512:
        return "avx512";
    case InstructionSet::portable:
        break;
    }
    return "portable";
}

std::vector<InstructionSet> instruction_sets_present() {
    std::vector sets = {InstructionSet::portable, InstructionSet::avx2, InstructionSet::avx512};
    std::erase_if(sets, [](InstructionSet set) { return cpu::kernels_for(set) == nullptr; });
    return sets;
}

std::unique_ptr<Backend> open_cpu_backend(const CpuOptions& options) {
    if (options.threads < 0 || options.threads > cpu::most_threads) {
        throw Error(ErrorKind::bad_input, fmt::format("cannot run on {} threads", options.threads),
                    fmt::format("ask for 1 to {}", cpu::most_threads));
    }
    if (options.devices < 1) {
        throw Error(ErrorKind::bad_input, fmt::format("cannot show the CPU as {} devices", options.devices));
    }
    const InstructionSet instructions = options.instructions.value_or(instruction_sets_present().back());
    const cpu::Kernels* kernels = cpu::kernels_for(instructions);
    if (kernels == nullptr) {
        throw Error(ErrorKind::unsupported, fmt::format("this processor lacks {}", name_of(instructions)));
    }
    const int threads = options.threads > 0 ? options.threads : cpu::usable_cores();
    return std::make_unique<cpu::CpuBackend>(*kernels, threads, options.devices);
}

} // namespace fuselab::engine
