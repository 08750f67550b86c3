#include "bench/run/fleet/dispatch.hpp"

#include "bench/run/fleet/frames.hpp"
#include "bench/run/fleet/subrun.hpp"
#include "bench/run/sweep/sweep.hpp"
#include "bench/store/transfer.hpp"
#include "bench/system/capture.hpp"
#include "bench/system/interrupt.hpp"
#include "engine/base/strings.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <list>

namespace fuselab::bench {
namespace {

struct Task {
    std::vector<std::size_t> cells;
    Run subrun;
    Place* place = nullptr;
    std::unique_ptr<Job> job;
    FrameReader frames;
    std::string host; // once the job has said hello
};

class Dispatcher {
public:
    Dispatcher(Run& run, const Places& places, const TimingOptions& timing, const CensusOptions& census,
               const Rig& rig)
        : run_(run), timing_(timing), census_(census), rig_(rig) {
        for (const auto& place : places) {
            places_.push_back(place.get());
        }
        for (const Group& group : groups_with_work(run, timing, rig)) {
            waiting_.push_back({group.cells, make_subrun(run, group.cells)});
        }
    }

    void run() {
        while (!waiting_.empty() || !running_.empty()) {
            start_what_fits();
            for (auto task = running_.begin(); task != running_.end();) {
                task = attend(*task) ? std::next(task) : running_.erase(task);
            }
            pause_for(0.1);
        }
    }

private:
    /// The places take turns, so that all of them get work.
    void start_what_fits() {
        while (std::exchange(may_have_room_, false)) {
            for (Place* place : places_) {
                may_have_room_ |= start_one(*place);
            }
            rig_.show_activity(fmt::format("jobs: {} sent, {} to follow", running_.size(), waiting_.size()));
        }
    }

    bool start_one(Place& place) {
        std::vector<const Run*> here;
        for (const Task& task : running_) {
            if (task.place == &place) {
                here.push_back(&task.subrun);
            }
        }
        const auto fits = [&](const Task& task) {
            return may_go(task, place) && place.has_room(task.subrun, here);
        };
        const auto next =
            std::ssize(here) < place.most_jobs ? std::ranges::find_if(waiting_, fits) : waiting_.end();
        if (next == waiting_.end()) {
            return false;
        }
        Run order = next->subrun;
        order.origin.files_by_host = run_.origin.files_by_host; // with what earlier jobs have found
        for (Cell& cell : order.cells) {
            cell.place = place.destination.name();
        }
        order.seconds = time_share_seconds();
        next->job = place.start(order, encode({FrameKind::order, pack(order)}));
        next->place = &place;
        running_.splice(running_.end(), waiting_, next);
        return true;
    }

    /// Cells that have blocks go back to where they got them, if the run still has that place.
    [[nodiscard]] bool may_go(const Task& task, const Place& place) const {
        const auto begun =
            std::ranges::find_if(task.subrun.cells, [](const Cell& cell) { return !cell.blocks.empty(); });
        const auto is_home = [&](const Place* each) { return each->destination.name() == begun->place; };
        return begun == task.subrun.cells.end() || is_home(&place) || std::ranges::none_of(places_, is_home);
    }

    /// Of what is left of a limit, so that the first jobs leave time for the last. 0 for no limit.
    [[nodiscard]] double time_share_seconds() const {
        constexpr double for_the_work = 0.9; // the rest is for starting and reporting
        if (!timing_.limit_seconds) {
            return 0;
        }
        std::size_t slots = 0;
        for (const Place* place : places_) {
            slots += place->most_jobs;
        }
        const std::size_t turns = (waiting_.size() + slots - 1) / slots;
        return std::max(0.01, for_the_work * (*timing_.limit_seconds - rig_.seconds()) /
                                  static_cast<double>(turns));
    }

    /// False once the task is over.
    bool attend(Task& task) {
        const std::optional<Failure> end = task.job->end(); // asked first, so that its last words are read
        for (std::string bytes; !(bytes = task.job->read()).empty();) {
            task.frames.feed(bytes);
        }
        bool goes_on = hear(task);
        if (goes_on && end) {
            give_up(task, *end);
            goes_on = false;
        }
        may_have_room_ |= !goes_on;
        return goes_on;
    }

    /// False when the job has had its last word.
    bool hear(Task& task) {
        for (std::optional<FrameKind> kind = FrameKind::hello; kind;) {
            try {
                kind = take_frame(task);
            } catch (const Error& error) {
                give_up(task, {.message = error.what()});
                return false;
            }
            if (kind == FrameKind::report || kind == FrameKind::done) {
                save_progress(run_, task.cells, census_, rig_);
            }
            if (kind == FrameKind::report) {
                rig_.show_round(run_, task.cells);
            }
            if (kind == FrameKind::done) {
                return false;
            }
        }
        return true;
    }

    /// Throws the job's own error, or one for what cannot be understood.
    std::optional<FrameKind> take_frame(Task& task) {
        const std::optional<Frame> frame = task.frames.next();
        if (!frame) {
            return std::nullopt;
        }
        if (frame->kind == FrameKind::error) {
            throw Error(ErrorKind::system, frame->body);
        }
        if (frame->kind == FrameKind::hello) {
            task.host = frame->body;
        } else {
            absorb(run_, task.cells, unpack(frame->body), task.host);
        }
        return frame->kind;
    }

    void give_up(Task& task, Failure failure) {
        const Destination& destination = task.place->destination;
        const bool is_unreachable = task.host.empty() && destination.transport == Transport::ssh;
        if (is_unreachable && places_ != std::vector{task.place}) {
            // Or it would fail subrun after subrun, far faster than the others finish theirs.
            std::erase(places_, task.place);
            run_.add_warning(fmt::format("{} was left out: {}", destination.name(), failure.message));
            waiting_.push_front({task.cells, task.subrun});
            return;
        }
        failure.message = fmt::format("its job on {} was lost: {}", destination.name(), failure.message);
        failure.log_tail = last_lines(task.frames.noise() + failure.log_tail, 20);
        failure.lost = true;
        for (const std::size_t index : task.cells) {
            if (Cell& cell = run_.cells[index];
                !cell.failed() && !(cell.judgement && cell.judgement->settled)) {
                cell.failures = {failure, failure};
            }
        }
        save_progress(run_, task.cells, census_, rig_);
        rig_.show_round(run_, task.cells);
    }

    Run& run_;
    const TimingOptions& timing_;
    const CensusOptions& census_;
    const Rig& rig_;
    std::vector<Place*> places_; // never empty
    std::list<Task> waiting_;
    std::list<Task> running_;
    bool may_have_room_ = true;
};

} // namespace

void dispatch(Run& run, const Places& places, const TimingOptions& timing, const CensusOptions& census,
              const Rig& rig) {
    begin_sweep(run, timing, census, rig);
    Dispatcher(run, places, timing, census, rig).run();
}

} // namespace fuselab::bench
