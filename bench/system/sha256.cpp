#include "bench/system/sha256.hpp"

#include "bench/system/capture.hpp"
#include "bench/system/files.hpp"
#include "bench/system/folders.hpp"
#include "bench/system/sandbox.hpp"
#include "engine/base/strings.hpp"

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
constexpr std::string_view nul("\0", 1);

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

/// Runs the script behind the wrapper with `words` as its arguments, and gives the records that it prints,
/// each ended by a NUL.
std::vector<std::string> records_of(std::span<const std::string> wrapper, const char* script,
                                    const std::vector<std::string>& words) {
    constexpr double limit_seconds = 300;
    Command command{{wrapper.begin(), wrapper.end()}};
    command.arguments.insert(command.arguments.end(), {"xargs", "-0", "-r", "sh", "-c", script, "sh"});
    const Captured result = capture(
        command, {.input = fmt::to_string(fmt::join(words, nul)), .deadline = deadline_in(limit_seconds)});
    const std::vector<std::string_view> records = split(result.output, nul);
    return {records.begin(), records.end() - 1};
}

void add_sums_in_sandbox(std::map<std::string, std::string>& sums, const std::vector<std::string>& names,
                         std::span<const std::string> wrapper) {
    std::vector<std::string> files = records_of(wrapper, R"(realpath -qez -- "$@")", names);
    std::erase_if(files, [&](const std::string& file) { return sums.contains(file); });
    constexpr std::size_t name_start = 2 * digest_bytes + 2;
    for (const std::string& record :
         records_of(wrapper, R"(find "$@" -maxdepth 0 -type f -exec sha256sum -z {} +)", files)) {
        if (record.size() > name_start) {
            sums[record.substr(name_start)] = record.substr(0, 2 * digest_bytes);
        }
    }
}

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

void add_sums(std::map<std::string, std::string>& sums, const std::set<std::filesystem::path>& names,
              std::span<const std::string> wrapper) {
    if (is_sandbox(wrapper)) {
        add_sums_in_sandbox(sums, {names.begin(), names.end()}, wrapper);
        return;
    }
    for (const std::filesystem::path& name : names) {
        std::error_code gone;
        const std::filesystem::path file = std::filesystem::canonical(name, gone);
        if (!sums.contains(file) && is_regular_file(file, gone) && access(file.c_str(), R_OK) == 0) {
            sums[file] = cached_sha256_of_file(file);
        }
    }
}

} // namespace fuselab::bench
