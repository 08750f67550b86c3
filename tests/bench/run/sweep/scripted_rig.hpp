// A rig whose arms follow a script and whose clock moves only by what they say, so a sweep takes no real
// time.
#pragma once

#include "bench/config/matrix.hpp"
#include "bench/measure/devices/pool.hpp"
#include "bench/run/sweep/sweep.hpp"
#include "bench/system/files.hpp"
#include "tests/bench/measure/devices/scripted_device.hpp"

#include <algorithm>
#include <cmath>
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

/// What an arm takes of the machine.
struct Appetite {
    std::int64_t host_bytes = 100'000'000;
    std::int64_t device_bytes = 0;
    std::int64_t host_leak_bytes = 0; // in each request, like the next
    std::int64_t device_leak_bytes = 0;
    double watts = 400;
    std::function<double(int start)> extra_load_seconds = [](int) { return 0; };
};

struct ArmScript {
    std::function<Outcome<double>(const Request&)> seconds;
    /// Given how many other arms are loaded.
    std::function<Outcome<Properties>(int others)> load = [](int) { return Properties{}; };
    std::optional<LaunchCounts> launches; // for each request
    Appetite appetite;
};

inline ArmScript at_speed(double tokens_per_second) {
    return {[=](const Request& request) { return request.work.test.tokens() / tokens_per_second; }};
}

inline ArmScript on_device(const std::string& devices, ArmScript script) {
    script.load = [=](int) { return Properties{{"devices", devices}}; };
    return script;
}

/// An H100 running an 8B model, with the noise that was measured on one.
inline ArmScript like_a_gpu(double speed_up, std::uint32_t seed) {
    auto seconds = [=, random = std::mt19937(seed), offset = 0.0](const Request& request) mutable {
        std::normal_distribution<double> normal;
        offset = request.number == 0 ? 0.00045 * normal(random) : offset;
        const Test& test = request.work.test;
        const double noise = offset + (test.prompt > 0 ? 0.0022 : 0.0002) * normal(random);
        return (test.prompt / 11'533.0 + test.generate / 336.5) * std::exp(noise) / speed_up;
    };
    return on_device("CUDA0", {.seconds = seconds, .appetite = {.device_bytes = 5'300'000'000}});
}

class ScriptedRig {
public:
    Matrix matrix{.models = {"model"}};
    TimingOptions timing;
    CensusOptions census{.skipped = true};
    double load_seconds = 1;
    double load_seconds_for_each_other = 0;
    std::uint32_t seed = 1;
    int cores = 16;
    std::int64_t host_bytes = 128'000'000'000; // that are free with no arm running
    std::shared_ptr<ScriptedDevice> card;      // CUDA0, whose memory follows the arms

    std::vector<Request> requests;
    std::map<std::string, int> starts;
    int most_alive = 0;
    std::int64_t most_host_bytes = 0;
    int blocks_saved = 0;

    /// With no memory of its own, it shares the host's.
    void add_card(std::optional<std::int64_t> memory_bytes) {
        card = std::make_shared<ScriptedDevice>();
        card->who.memory_bytes = memory_bytes;
        card->who.shares_host_memory = !memory_bytes;
        card->reading = {.energy_joules = 0,
                         .used_memory_bytes = memory_bytes ? std::optional(0) : std::nullopt};
    }

    /// The first is the base, "arm0", and each of the others a patch.
    Run run(std::vector<ArmScript> scripts) {
        Run result = planned(std::move(scripts));
        const Rig scripted = rig();
        sweep(result, timing, census, scripted);
        result.finished = true;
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
            .seconds =
                [this] {
                    const std::scoped_lock lock(mutex_);
                    return clock_;
                },
            .coin = [this] { return coins_() % 2 == 0; },
            .model_file = [](const std::string& model) { return model; },
            .free_host_bytes = [this] { return host_bytes - used_host_bytes_; },
            .cores = cores,
            .pool = card ? pool() : nullptr,
            .watts_during =
                [this](const Devices&, const std::function<void()>& work) {
                    work();
                    return watts_;
                },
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
            load_seconds_ = rig_.load_seconds + others_ * rig_.load_seconds_for_each_other +
                            script_.appetite.extra_load_seconds(next_.start);
            ready_at_ = rig_.clock_ + load_seconds_;
            take(script_.appetite.host_bytes, script_.appetite.device_bytes);
        }

        ~Actor() override {
            const std::scoped_lock lock(rig_.mutex_);
            --rig_.alive_;
            take(-host_bytes_, -device_bytes_);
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
            rig_.watts_ = script_.appetite.watts;
            take(script_.appetite.host_leak_bytes, script_.appetite.device_leak_bytes);
            return seconds;
        }

        Outcome<LaunchCounts> census() override {
            return script_.launches ? Outcome<LaunchCounts>(*script_.launches) : Session::census();
        }

        Usage usage() override { return {load_seconds_, host_bytes_, host_bytes_}; }

    private:
        void take(std::int64_t of_host, std::int64_t of_device) {
            host_bytes_ += of_host;
            device_bytes_ += of_device;
            rig_.used_host_bytes_ += of_host;
            if (rig_.card && rig_.card->who.shares_host_memory) {
                rig_.used_host_bytes_ += of_device;
            } else if (rig_.card) {
                *rig_.card->reading.used_memory_bytes += of_device;
            }
            rig_.most_host_bytes = std::max(rig_.most_host_bytes, rig_.used_host_bytes_);
        }

        ScriptedRig& rig_;
        const ArmScript& script_;
        Request next_;
        int others_ = 0;
        double load_seconds_ = 0;
        double ready_at_ = 0;
        std::int64_t host_bytes_ = 0;
        std::int64_t device_bytes_ = 0;
    };

    std::shared_ptr<DevicePool> pool() {
        const Vendor vendor{.back_end = "CUDA",
                            .devices = {card},
                            .visible = [this](const EnvironmentChanges&) { return Devices{card}; }};
        return std::make_shared<DevicePool>(std::vector{vendor}, locks_.emplace().path(), 0,
                                            [](const std::string&) {});
    }

    std::map<std::string, ArmScript> scripts_;
    std::mutex mutex_; // the census runs GPU arms side by side
    std::mt19937 coins_;
    std::optional<ScratchFolder> locks_;
    double clock_ = 0;
    double watts_ = 0; // of the last request
    std::int64_t used_host_bytes_ = 0;
    int alive_ = 0;
};

} // namespace fuselab::bench
