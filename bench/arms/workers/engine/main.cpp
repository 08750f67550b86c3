// fuselab-engine-worker: the embedded engine behind the worker protocol, on standard input and output.
#include "bench/arms/workers/engine/worker.hpp"
#include "engine/base/spelling.hpp"

#include <iostream>
#include <vector>

namespace fuselab::bench {
namespace {

constexpr const char* usage =
    "usage: fuselab-engine-worker [--fusions none|all|default|a,b|all,-a] [--no-graphs] "
    "[--no-dependent-launch]\n"
    "Answers the requests of the worker protocol, one JSON object a line, until its input ends.\n";

EngineSwitches switches_of(const std::vector<std::string>& arguments) {
    EngineSwitches switches;
    for (auto argument = arguments.begin(); argument != arguments.end(); ++argument) {
        if (*argument == "--no-graphs") {
            switches.graphs = false;
        } else if (*argument == "--no-dependent-launch") {
            switches.dependent_launch = false;
        } else if (*argument != "--fusions") {
            const std::vector<std::string> known = {"--fusions", "--no-graphs", "--no-dependent-launch"};
            throw unknown_name("flag", *argument, known);
        } else if (++argument == arguments.end()) {
            throw Error(ErrorKind::bad_input, "--fusions needs a list of passes");
        } else {
            switches.fusions = *argument;
        }
    }
    return switches;
}

void serve(const EngineSwitches& switches) {
    EngineWorker worker(switches);
    for (std::string line; std::getline(std::cin, line);) {
        if (line.find_first_not_of(" \t\r") != std::string::npos) {
            std::cout << worker.answer(line) << '\n' << std::flush;
        }
    }
}

} // namespace
} // namespace fuselab::bench

int main(int argc, char** argv) {
    using namespace fuselab::bench;
    const std::vector<std::string> arguments(argv + 1, argv + argc);
    if (arguments == std::vector<std::string>{"--help"}) {
        std::cout << usage;
        return 0;
    }
    try {
        serve(switches_of(arguments));
        return 0;
    } catch (const fuselab::Error& error) {
        std::cerr << "fuselab-engine-worker: " << error.what() << '\n';
        return 2;
    }
}
