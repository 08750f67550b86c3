// A rig whose arms follow a script and whose clock moves only by what they say, so a sweep takes no real
// time.
#pragma once

#include "bench/config/matrix.hpp"
#include "bench/run/sweep/sweep.hpp"

#include <algorithm>
#include <map>
#include <mutex>
#include <random>

namespace fuselab::bench {

/// A `time` request, as an arm's script sees it.
struct Request {
    std::string arm;
    Work work;
    int start = 0;  // of this arm, from 0: the pilot's is the first
    int number = 0; // within that start, from 0
};

struct ArmScript {
    std::function<Outcome<double>(const Request&)> seconds;
    /// Given how many other arms are loaded.
    std::function<Outcome<Properties>(int others)> load = [](int) { return Properties{}; };
    std::optional<LaunchCounts> launches; // for each request
};

inline ArmScript at_speed(double tokens_per_second) {
    return {[=](const Request& request) { return request.work.test.tokens() / tokens_per_second; }};
}

inline ArmScript on_device(const std::string& devices, ArmScript script) {
    script.load = [=](int) { return Properties{{"devices", devices}}; };
    return script;
}

class ScriptedRig {
public:
    Matrix matrix{.models = {"model"}};
    TimingOptions timing;
    CensusOptions census{.skipped = true};
    double load_seconds = 1;
    std::uint32_t seed = 1;

    std::vector<Request> requests;
    std::map<std::string, int> starts;
    int most_alive = 0;
    int blocks_saved = 0;

    /// The first is the base, "arm0", and each of the others a patch.
    Run run(std::vector<ArmScript> scripts) {
        Run result = planned(std::move(scripts));
        const Rig scripted = rig();
        sweep(result, timing, census, scripted);
        conclude(result, census, scripted);
        return result;
    }

    Run planned(std::vector<ArmScript> scripts) {
        Run result;
        std::vector<Both<std::size_t>> pairs;
        for (std::size_t i = 0; i < scripts.size(); ++i) {
            result.arms.push_back({.text = "arm" + std::to_string(i)});
            scripts_[result.arms.back().text] = scripts[i];
            if (i > 0) {
                pairs.push_back({0, i});
            }
        }
        result.cells = cells_of(matrix, pairs);
        return result;
    }

    Rig rig() {
        coins_.seed(seed);
        return {
            .start = [this](const Arm& arm, const Load&) { return std::make_unique<Actor>(*this, arm.text); },
            .seconds = [this] { return clock_; },
            .coin = [this] { return coins_() % 2 == 0; },
            .model_file = [](const std::string& model) { return model; },
            .save_block = [this](const Run&, const Cell&) { ++blocks_saved; }};
    }

    [[nodiscard]] std::vector<Request> requests_of_start(int start) const {
        std::vector<Request> found = requests;
        std::erase_if(found, [&](const Request& request) { return request.start != start; });
        return found;
    }

private:
    class Actor final : public Session {
    public:
        Actor(ScriptedRig& rig, const std::string& arm)
            : rig_(rig), script_(rig.scripts_.at(arm)), next_{arm} {
            const std::scoped_lock lock(rig_.mutex_);
            next_.start = rig_.starts[arm]++;
            others_ = rig_.alive_++;
            rig_.most_alive = std::max(rig_.most_alive, rig_.alive_);
            ready_at_ = rig_.clock_ + rig_.load_seconds;
        }

        ~Actor() override {
            const std::scoped_lock lock(rig_.mutex_);
            --rig_.alive_;
        }

        Outcome<Properties> loaded() override {
            const std::scoped_lock lock(rig_.mutex_);
            rig_.clock_ = std::max(rig_.clock_, ready_at_);
            return script_.load(others_);
        }

        Outcome<double> time(const Work& work) override {
            const std::scoped_lock lock(rig_.mutex_);
            next_.work = work;
            rig_.requests.push_back(next_);
            Outcome<double> seconds = script_.seconds(next_);
            ++next_.number;
            rig_.clock_ += seconds ? *seconds : 0;
            return seconds;
        }

        Outcome<LaunchCounts> census() override {
            return script_.launches ? Outcome<LaunchCounts>(*script_.launches) : Session::census();
        }

    private:
        ScriptedRig& rig_;
        const ArmScript& script_;
        Request next_;
        int others_ = 0;
        double ready_at_ = 0;
    };

    std::map<std::string, ArmScript> scripts_;
    std::mutex mutex_; // the census runs GPU arms side by side
    std::mt19937 coins_;
    double clock_ = 0;
    int alive_ = 0;
};

} // namespace fuselab::bench
