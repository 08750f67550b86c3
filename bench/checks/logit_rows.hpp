// Logits that an arm wrote to a file. They are read a row at a time, since one row can take half a megabyte.
#pragma once

#include "bench/arms/drivers/session.hpp"
#include "bench/system/files.hpp"

#include <memory>
#include <vector>

namespace fuselab::bench {

using Tokens = std::vector<Token>;

/// Tokens to feed `batch` at a time after a prefix, of which the last `rows` give logits.
struct Probe {
    Tokens prefix;
    Tokens tokens;
    int batch = 1;
    int rows = 0;

    /// In the whole sequence, of the token that gives this row.
    [[nodiscard]] int position(int row) const {
        return static_cast<int>(prefix.size() + tokens.size()) - rows + row;
    }
};

/// The file goes with it.
class LogitRows {
public:
    /// A worker that writes more rows than were asked for has its last ones taken.
    static Outcome<LogitRows> fetch(Session& session, const Probe& probe);

    [[nodiscard]] std::int64_t vocab() const { return shape_.vocab; }
    [[nodiscard]] bool wrote_extra_rows() const { return skipped_rows_ > 0; }
    [[nodiscard]] std::vector<float> row(int index) const;

private:
    [[nodiscard]] std::filesystem::path file() const { return folder_->path() / "logits.f32"; }

    std::shared_ptr<ScratchFolder> folder_;
    LogitsShape shape_;
    std::int64_t skipped_rows_ = 0;
};

} // namespace fuselab::bench
