// planted_worker BUG [AMOUNT]: the embedded engine on the CPU with a bug of bugs.hpp, or with "abort", which
// aborts at exit.
#include "bench/arms/workers/engine/tasks.hpp"
#include "tests/bench/checks/planted/worker/bugs.hpp"

#include <nlohmann/json.hpp>

#include <cstdlib>
#include <iostream>
#include <optional>

int main(int argc, char** argv) {
    using namespace fuselab;
    const std::string bug = argc > 1 ? argv[1] : "";
    const double amount = argc > 2 ? std::stod(argv[2]) : 0;
    std::optional<engine::Session> session;
    for (std::string line; std::getline(std::cin, line);) {
        const nlohmann::json request = nlohmann::json::parse(line);
        nlohmann::json reply{{"error", "unsupported"}};
        if (request["op"] == "load") {
            engine::Hardware hardware =
                engine::open_hardware({.devices = "CPU", .threads = request.value("threads", 0)});
            hardware.backend = engine::with_bug(std::move(hardware.backend), bug, amount);
            const engine::Settings settings{{.context = request["context"]},
                                            request.value("ubatch", 512),
                                            "rms_norm_mul,add_rms_norm,shared_quantize"};
            session.emplace(request["model"].get<std::string>(), settings, std::move(hardware));
            reply = {{"ok", true}, {"fold", bench::fold_width}};
        } else if (request["op"] == "time") {
            const bench::TimedWork work{request["prompt"], request["generate"], request["position"],
                                        request["seed"], 2048};
            reply = {{"seconds", bench::time_work(*session, work).seconds}};
        } else if (request["op"] == "generate") {
            reply = {{"tokens", bench::generate_greedily(*session, request["prompt"], request["tokens"])}};
        } else if (request["op"] == "logits") {
            const bench::LogitsWork work{request.value("prefix", bench::Tokens{}), request["tokens"],
                                         request["batch"], request["last"],
                                         request["file"].get<std::string>()};
            if (const auto cut = bench::cut_named(request.value("cut", ""))) {
                const bench::CutRecord record = bench::write_cuts(*session, work, *cut);
                reply = {{"rows", record.rows()}, {"vocab", bench::fold_width}, {"cuts", record.blocks()}};
            } else {
                bench::write_logits(*session, work);
                reply = {{"rows", work.rows}, {"vocab", session->model().vocabulary}};
            }
        }
        std::cout << reply << '\n' << std::flush;
    }
    if (bug == "abort") {
        std::abort();
    }
}
