#include "bench/arms/workers/llama/replay.hpp"

#include "bench/arms/workers/llama/step_graph.hpp"
#include "engine/base/error.hpp"

#include <ggml-cpp.h>
#include <nlohmann/json.hpp>

#include <algorithm>

namespace fuselab::bench::llama {
namespace {

/// Asks the build itself, so that a fork's own ops and types work.
template <class Enum>
Enum enumerator(const std::string& name, Enum count, const char* (*name_of)(Enum)) {
    for (int index = 0; index < count; ++index) {
        if (const char* known = name_of(static_cast<Enum>(index)); known != nullptr && name == known) {
            return static_cast<Enum>(index);
        }
    }
    throw Error(ErrorKind::unsupported, "this build knows no '" + name + "'");
}

ggml_backend_dev_t device_with_buffer(const std::string& name) {
    for (std::size_t index = 0; index < ggml_backend_dev_count(); ++index) {
        ggml_backend_dev_t device = ggml_backend_dev_get(index);
        if (ggml_backend_dev_type(device) != GGML_BACKEND_DEVICE_TYPE_ACCEL &&
            name == ggml_backend_buft_name(ggml_backend_dev_buffer_type(device))) {
            return device;
        }
    }
    throw Error(ErrorKind::unsupported, "no device has buffers of the type '" + name + "'");
}

/// Zeros, which are valid values of every type.
ggml_backend_buffer_ptr buffer_for(const nlohmann::json& records, bool weights, ggml_backend_t backend) {
    constexpr std::size_t spare_bytes = 1U << 16U; // back ends pad the last row of a quantized tensor
    std::size_t bytes = 0;
    for (const nlohmann::json& record : records) {
        if (record.value("weight", false) == weights) {
            bytes =
                std::max(bytes, record.at("data").get<std::size_t>() + record.at("bytes").get<std::size_t>());
        }
    }
    ggml_backend_buffer_ptr buffer(ggml_backend_alloc_buffer(backend, bytes + spare_bytes));
    if (!buffer) {
        throw Error(ErrorKind::out_of_memory, "no room for " + std::to_string(bytes) + " bytes");
    }
    ggml_backend_buffer_set_usage(buffer.get(), weights ? GGML_BACKEND_BUFFER_USAGE_WEIGHTS
                                                        : GGML_BACKEND_BUFFER_USAGE_COMPUTE);
    ggml_backend_buffer_clear(buffer.get(), 0);
    return buffer;
}

void borrow_from_a_source(ggml_tensor& tensor) {
    const char* start = static_cast<const char*>(tensor.data);
    for (ggml_tensor* source : tensor.src) {
        ggml_tensor* owner = source != nullptr && source->view_src != nullptr ? source->view_src : source;
        if (owner != nullptr && owner->buffer == tensor.buffer && start >= owner->data &&
            start < static_cast<const char*>(owner->data) + ggml_nbytes(owner)) {
            tensor.view_src = owner;
            tensor.view_offs = start - static_cast<const char*>(owner->data);
        }
    }
}

ggml_tensor* rebuilt(const nlohmann::json& record, ggml_context* context, ggml_backend_buffer_t buffer,
                     const std::vector<ggml_tensor*>& earlier) {
    const auto sizes = record.at("ne").get<std::array<std::int64_t, GGML_MAX_DIMS>>();
    const ggml_type type = enumerator(record.at("type"), GGML_TYPE_COUNT, ggml_type_name);
    ggml_tensor* tensor = ggml_new_tensor(context, type, GGML_MAX_DIMS, sizes.data());
    std::ranges::copy(record.at("nb").get<std::array<std::size_t, GGML_MAX_DIMS>>(), tensor->nb);
    ggml_set_name(tensor, record.at("name").get<std::string>().c_str());
    tensor->op = enumerator(record.at("ggml_op"), GGML_OP_COUNT, ggml_op_name);
    const auto parameters = record.value("params", std::vector<std::int32_t>{});
    std::copy_n(parameters.begin(), std::min(parameters.size(), std::size(tensor->op_params)),
                tensor->op_params);
    const std::vector<std::size_t> sources = record.at("src");
    const auto slots = record.value("slots", std::vector<std::size_t>{});
    for (std::size_t index = 0; index < sources.size(); ++index) {
        tensor->src[(index < slots.size() ? slots[index] : index) % GGML_MAX_SRC] =
            earlier.at(sources[index]);
    }
    if (record.value("output", false)) {
        ggml_set_output(tensor);
    }
    tensor->buffer = buffer;
    tensor->data =
        static_cast<char*>(ggml_backend_buffer_get_base(buffer)) + record.at("data").get<std::size_t>();
    if (record.value("borrowed", false)) {
        borrow_from_a_source(*tensor);
    }
    ggml_backend_buffer_init_tensor(buffer, tensor);
    return tensor;
}

/// 0, 1, 2... along each row: kernels count on a token's experts, and on the rows of a write, being distinct.
template <class Index>
void fill_with_indices(ggml_tensor& tensor) {
    std::vector<Index> indices(ggml_nbytes(&tensor) / sizeof(Index));
    const std::size_t row = std::max<std::size_t>(tensor.nb[1] / sizeof(Index), 1);
    for (std::size_t index = 0; index < indices.size(); ++index) {
        indices[index] = static_cast<Index>(index % row % tensor.ne[0]);
    }
    ggml_backend_tensor_set(&tensor, indices.data(), 0, indices.size() * sizeof(Index));
}

std::vector<char> canary_for(const ggml_tensor& tensor) {
    constexpr std::size_t most_bytes = 256;
    std::vector<char> canary(std::min(ggml_nbytes(&tensor), most_bytes), 0x3b);
    return canary;
}

} // namespace

nlohmann::json replay(const nlohmann::json& request) {
    const nlohmann::json& records = request.at("tensors");
    const ggml_backend_ptr backend(ggml_backend_dev_init(device_with_buffer(request.at("buffer")), nullptr));
    if (!backend) {
        throw Error(ErrorKind::system, "the back end did not start");
    }
    const ggml_backend_buffer_ptr weights = buffer_for(records, true, backend.get());
    const ggml_backend_buffer_ptr others = buffer_for(records, false, backend.get());
    const ggml_context_ptr context(ggml_init(
        {ggml_tensor_overhead() * records.size() + ggml_graph_overhead(), nullptr, /*no_alloc=*/true}));
    ggml_cgraph* graph = ggml_new_graph(context.get());
    std::vector<ggml_tensor*> tensors;
    for (const nlohmann::json& record : records) {
        ggml_backend_buffer_t buffer = (record.value("weight", false) ? weights : others).get();
        ggml_tensor* tensor = tensors.emplace_back(rebuilt(record, context.get(), buffer, tensors));
        if (tensor->op != GGML_OP_NONE) {
            if (!ggml_backend_supports_op(backend.get(), tensor)) {
                throw Error(ErrorKind::unsupported,
                            std::string("the back end refuses ") + ggml_op_desc(tensor));
            }
            ggml_build_forward_expand(graph, tensor);
        } else if (tensor->type == GGML_TYPE_I32) {
            fill_with_indices<std::int32_t>(*tensor);
        } else if (tensor->type == GGML_TYPE_I64) {
            fill_with_indices<std::int64_t>(*tensor);
        }
    }
    std::vector<std::size_t> unwritten = request.at("canaries");
    for (const std::size_t id : unwritten) {
        const std::vector<char> canary = canary_for(*tensors.at(id));
        ggml_backend_tensor_set(tensors[id], canary.data(), 0, canary.size());
    }
    const std::int64_t start_ns = monotonic_ns();
    if (ggml_backend_graph_compute(backend.get(), graph) != GGML_STATUS_SUCCESS) {
        throw Error(ErrorKind::system, "the back end could not compute the site");
    }
    const std::int64_t end_ns = monotonic_ns();
    std::erase_if(unwritten, [&](std::size_t id) {
        std::vector<char> found = canary_for(*tensors[id]);
        ggml_backend_tensor_get(tensors[id], found.data(), 0, found.size());
        return found != canary_for(*tensors[id]);
    });
    const auto address_of = [](const ggml_backend_buffer_ptr& buffer) {
        return reinterpret_cast<std::uintptr_t>(ggml_backend_buffer_get_base(buffer.get()));
    };
    return {{"start_ns", start_ns},
            {"end_ns", end_ns},
            {"weights", address_of(weights)},
            {"others", address_of(others)},
            {"unwritten", unwritten}};
}

} // namespace fuselab::bench::llama
