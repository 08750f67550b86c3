#include "engine/formats/gguf/mapped_file.hpp"

#include "engine/base/error.hpp"
#include "engine/formats/gguf/descriptor.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <cerrno>
#include <system_error>

namespace fuselab::engine {

MappedFile::MappedFile(const std::filesystem::path& path) {
    // Without O_NONBLOCK, opening a named pipe would wait for a writer.
    const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
    struct stat status{};
    if (!file.is_open() || ::fstat(file.number(), &status) != 0) {
        throw Error(ErrorKind::bad_input, "cannot open it: " + std::generic_category().message(errno));
    }
    if (!S_ISREG(status.st_mode)) {
        throw Error(ErrorKind::bad_input,
                    S_ISDIR(status.st_mode) ? "it is a folder, not a file" : "not a regular file");
    }
    size_ = static_cast<std::size_t>(status.st_size);
    if (size_ == 0) {
        return;
    }
    void* address = ::mmap(nullptr, size_, PROT_READ, MAP_SHARED, file.number(), 0);
    if (address == MAP_FAILED) {
        const int cause = errno;
        throw Error(cause == ENOMEM ? ErrorKind::out_of_memory : ErrorKind::system,
                    "cannot map it: " + std::generic_category().message(cause));
    }
    first_.reset(static_cast<std::byte*>(address),
                 [size = size_](std::byte* first) { ::munmap(first, size); });
}

} // namespace fuselab::engine
