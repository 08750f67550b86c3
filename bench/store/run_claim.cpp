#include "bench/store/run_claim.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include <cerrno>

namespace fuselab::bench {

RunClaim::RunClaim(const std::filesystem::path& database)
    : file_(open((weakly_canonical(database).string() + "-lock").c_str(), O_RDWR | O_CREAT | O_CLOEXEC,
                 0666)) {}

RunClaim::RunClaim(const std::filesystem::path& database, std::int64_t run) : RunClaim(database) {
    if (!take(run)) {
        throw Error(ErrorKind::bad_input, fmt::format("run {} is still going on in another process", run),
                    "fuselab show prints it as it stands");
    }
}

std::optional<RunClaim> RunClaim::attempt(const std::filesystem::path& database, std::int64_t run) {
    RunClaim claim(database);
    return claim.take(run) ? std::optional(std::move(claim)) : std::nullopt;
}

// Where no lock can be had, the blocks' primary key still refuses a second writer.
bool RunClaim::take(std::int64_t run) const {
    struct flock range{.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = run, .l_len = 1};
    return !file_ || fcntl(file_.get(), F_OFD_SETLK, &range) == 0 || (errno != EAGAIN && errno != EACCES);
}

} // namespace fuselab::bench
