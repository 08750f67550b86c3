#include "bench/system/sha256.hpp"

#include "bench/system/files.hpp"
#include "bench/system/folders.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <openssl/evp.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <memory>

namespace fuselab::bench {
namespace {

constexpr std::size_t digest_bytes = 32;

class Hasher {
public:
    Hasher() {
        if (!context_ || EVP_DigestInit_ex(context_.get(), EVP_sha256(), nullptr) != 1) {
            throw Error(ErrorKind::system, "OpenSSL offers no SHA-256");
        }
    }

    void add(std::string_view bytes) { EVP_DigestUpdate(context_.get(), bytes.data(), bytes.size()); }

    std::string finish() {
        std::array<unsigned char, digest_bytes> digest{};
        EVP_DigestFinal_ex(context_.get(), digest.data(), nullptr);
        return fmt::format("{:02x}", fmt::join(digest, ""));
    }

private:
    std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> context_{EVP_MD_CTX_new(), EVP_MD_CTX_free};
};

} // namespace

std::string sha256(std::string_view bytes) {
    Hasher hasher;
    hasher.add(bytes);
    return hasher.finish();
}

std::string sha256_of_file(const std::filesystem::path& file) {
    const Descriptor source(open(file.c_str(), O_RDONLY | O_CLOEXEC));
    if (!source) {
        throw errno_error("cannot read " + file.string());
    }
    Hasher hasher;
    std::string chunk(1U << 20U, '\0');
    while (const ssize_t length = TEMP_FAILURE_RETRY(read(source.get(), chunk.data(), chunk.size()))) {
        if (length < 0) {
            throw errno_error("cannot read " + file.string());
        }
        hasher.add(std::string_view(chunk).substr(0, length));
    }
    return hasher.finish();
}

std::string cached_sha256_of_file(const std::filesystem::path& file) {
    constexpr off_t worth_remembering_bytes = 8 << 20;
    struct stat status{};
    if (stat(file.c_str(), &status) != 0 || status.st_size < worth_remembering_bytes) {
        return sha256_of_file(file);
    }
    // The change time cannot be set by a copy or by touch, as the modification time can.
    const auto note = cache_folder() / "sums" /
                      sha256(fmt::format("{} {} {} {} {}.{}", file.string(), status.st_dev, status.st_ino,
                                         status.st_size, status.st_ctim.tv_sec, status.st_ctim.tv_nsec));
    if (std::error_code absent; std::filesystem::file_size(note, absent) == 2 * digest_bytes) {
        return read_file(note);
    }
    std::string sum = sha256_of_file(file);
    write_file(note, sum);
    return sum;
}

} // namespace fuselab::bench
