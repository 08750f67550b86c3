// Runs the real program as a user would, with a database and a cache of its own.
#pragma once

#include "bench/core/shell_words.hpp"
#include "bench/system/capture.hpp"
#include "bench/system/files.hpp"
#include "tests/built_program.hpp"

#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include <algorithm>

namespace fuselab::bench {

class FuselabProgram : public ::testing::Test {
protected:
    using Json = nlohmann::json;

    /// `line` is split as a shell would, and runs in `folder`.
    [[nodiscard]] Command command(const std::string& line) const {
        Command result{split_words(line),
                       {{"FUSELAB_DB", folder.path() / "runs.db"}, {"FUSELAB_CACHE", cache}},
                       folder.path()};
        result.arguments.insert(result.arguments.begin(), built_program("fuselab"));
        return result;
    }

    [[nodiscard]] Captured fuselab(const std::string& line) const { return capture(command(line)); }

    Json json_of(const std::string& line, int expected_status) const {
        const Captured result = fuselab(line + " --format json");
        EXPECT_EQ(result.exit.code, expected_status) << line << '\n' << result.output << result.errors;
        return Json::parse(result.output);
    }

    void expect_refusal(const std::string& line, const std::string& cause) const {
        const Captured result = fuselab(line);
        EXPECT_EQ(result.exit.code, 2) << line;
        EXPECT_EQ(result.output, "") << line;
        EXPECT_THAT(result.errors, ::testing::HasSubstr(cause)) << line;
        EXPECT_EQ(std::ranges::count(result.errors, '\n'), 1) << result.errors;
    }

    /// Writes a worker that takes $SECONDS_EACH for any work, after running $ON_TIME, and gives its arm.
    [[nodiscard]] std::string scripted_worker() const {
        write_file(folder.path() / "worker.sh", R"(
            while read -r request; do
                case $request in
                *'"op":"load"'*) echo '{"ok":true}' ;;
                *'"op":"time"'*) eval "$ON_TIME"; echo "{\"seconds\":${SECONDS_EACH:-0.1}}" ;;
                *) echo '{"error":"unsupported"}' ;;
                esac
            done)");
        return "'worker:sh worker.sh'";
    }

    ScratchFolder folder;
    std::filesystem::path cache = folder.path() / "cache";
};

} // namespace fuselab::bench
