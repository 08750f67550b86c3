// Does what the CUDA driver does for an injection library, and no more.
#include <dlfcn.h>

#include <cstdlib>

int main() {
    void* library = dlopen(std::getenv("CUDA_INJECTION64_PATH"), RTLD_NOW);
    const auto initialize = reinterpret_cast<int (*)()>(dlsym(library, "InitializeInjection"));
    return initialize != nullptr && initialize() == 1 ? EXIT_SUCCESS : EXIT_FAILURE;
}
