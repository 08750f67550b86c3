#include "bench/run/sweep/inputs.hpp"
#include "bench/system/files.hpp"
#include "engine/base/error.hpp"

#include <gmock/gmock.h>

namespace fuselab::bench {
namespace {

TEST(Resuming, IsRefusedAfterAnEditOfAnyScriptThatACommandRuns) {
    const ScratchFolder folder;
    const std::string script = folder.path() / "w.py";
    const std::string log = folder.path() / "log.txt";
    const std::vector<std::vector<std::string>> commands{
        {"python3", "-u", script},
        {"env", "A=1", "python3", "-X", "dev", script, "--log", log},
        {"sh", "-c", "A=1 python3 -u " + script + " 2>" + log}};
    for (const std::vector<std::string>& command : commands) {
        for (const char* edited : {"w.py", "kernels.py"}) {
            write_file(script, "import kernels\n");
            write_file(folder.path() / "kernels.py", "");
            write_file(log, "");
            bench::Run run{.arms = {{.command = command}}};
            run.origin.inputs = current_inputs(run);

            write_file(log, "a round\n");
            write_file(folder.path() / "unrelated.py", edited);
            EXPECT_NO_THROW(require_same_inputs(run));

            write_file(folder.path() / edited, "import kernels # faster\n");
            EXPECT_THAT([&] { require_same_inputs(run); },
                        testing::ThrowsMessage<Error>(testing::HasSubstr(edited)));
        }
    }
}

} // namespace
} // namespace fuselab::bench
