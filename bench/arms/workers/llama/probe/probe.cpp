// Preloaded into a build's llama-bench, this prints the two structs of parameters that it hands to the
// library, and ends it before any model is read. So a fork's flags are parsed by the fork. Each byte is two
// hex digits, or "pp" within a pointer, which would mean nothing to another process.
#include <llama.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>
#include <cstdio>
#include <cstring>

namespace {

bool is_address(std::uintptr_t word) {
    const auto page = static_cast<std::uintptr_t>(sysconf(_SC_PAGESIZE));
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel says whether anything is mapped there
    return word >= page && msync(reinterpret_cast<void*>(word / page * page), page, MS_ASYNC) == 0;
}

template <class Parameters>
void print(const char* label, Parameters& parameters) {
#if __has_builtin(__builtin_clear_padding)
    __builtin_clear_padding(&parameters);
#endif
    const auto* bytes = reinterpret_cast<const unsigned char*>(&parameters);
    std::printf("\n%s ", label);
    for (std::size_t at = 0; at < sizeof parameters; ++at) {
        std::uintptr_t word = 0;
        std::memcpy(&word, bytes + at / sizeof word * sizeof word, sizeof word);
        if (is_address(word)) {
            std::printf("pp");
        } else {
            std::printf("%02x", bytes[at]);
        }
    }
    std::printf("\n");
}

} // namespace

llama_model* llama_model_load_from_file(const char* /*path_model*/, llama_model_params params) {
    print("fuselab-model", params);
    static char stand_in = 0;
    return reinterpret_cast<llama_model*>(&stand_in);
}

llama_context* llama_init_from_model(llama_model* /*model*/, llama_context_params params) {
    print("fuselab-context", params);
    std::fflush(stdout);
    _exit(0);
}
