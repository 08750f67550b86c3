// The input is a file's header. Zeros after it stand for the weights, so that mutations fall where they
// matter.
#include "engine/backends/cpu/cpu_backend.hpp"
#include "engine/formats/gguf/descriptor.hpp"
#include "engine/models/forward.hpp"
#include "engine/plan/memory_plan.hpp"
#include "tests/fuzz/targets.hpp"

#include <sys/mman.h>
#include <unistd.h>

namespace fuselab::fuzz {
namespace {

constexpr std::size_t weight_bytes = 1U << 17U;

void parse_where_overruns_show(std::string_view bytes) {
    try {
        engine::parse_gguf(std::as_bytes(std::span(bytes)));
    } catch (const Error&) { // NOLINT(bugprone-empty-catch): it is cut off without its weights
    }
}

} // namespace

void read_gguf(std::string_view bytes) {
    parse_where_overruns_show(bytes); // AddressSanitizer does not watch a mapped file

    const engine::Descriptor memory(::memfd_create("model", MFD_CLOEXEC));
    insist(::write(memory.number(), bytes.data(), bytes.size()) == std::ssize(bytes) &&
               ::ftruncate(memory.number(), static_cast<off_t>(bytes.size() + weight_bytes)) == 0,
           "a file can be made in memory");
    const engine::GgufFile file("/proc/self/fd/" + std::to_string(memory.number()));

    constexpr int devices = 2;
    static const auto backend = engine::open_cpu_backend({.threads = 1, .devices = devices});
    for (const auto mode : {engine::SplitMode::layer, engine::SplitMode::tensor}) {
        const engine::Model model = lay_out_model(file, {.context = 8, .split = {mode}}, devices);
        plan_memory(build_forward(model, {.tokens = 2}, *backend).graph, *backend);
    }
}

} // namespace fuselab::fuzz
