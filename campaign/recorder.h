#pragma once

#include <functional>

#include "campaign/journal.h"
#include "testbed/testbed.h"

namespace lurcher {

// Runs experiments within the budget, and journals each. A campaign is a function of its seed and
// its measurements, so it resumes from its last checkpoint, with the journal answering for the
// testbed until it runs out.
class Recorder : public Runner {
 public:
  struct Hooks {
    std::function<Testbed&()> testbed;  // called before each run that is really sent
    std::function<Verdict(const Experiment&)> judge;
    std::function<void(const Trial&)> on_trial;
  };

  Recorder(Journal& journal, Budget budget, Hooks hooks);

  Experiment run(const Workload& workload, Purpose purpose, const IsEnough& is_enough) override;

  void set_plan(RunPlan plan) { plan_ = std::move(plan); }
  // Goes on after this experiment.
  void start_after(std::uint64_t experiment) { count_ = std::min(experiment, recorded_); }

  bool is_replaying() const { return count_ < recorded_; }
  std::uint64_t count() const { return count_; }
  std::optional<Seconds> time_left() const;

 private:
  std::optional<Trial> replayed(const Workload& workload);
  Trial run_live(const Workload& workload, Purpose purpose, const IsEnough& is_enough);
  Trial judged(Experiment experiment) const;
  void check_testbed_health(const Measurement& measurement);

  Journal& journal_;
  Budget budget_;
  Hooks hooks_;
  RunPlan plan_;
  std::uint64_t recorded_ = 0;
  std::uint64_t count_ = 0;
  Seconds spent_{};
  std::optional<Clock::time_point> last_end_;
  int failures_in_a_row_ = 0;
};

// Throws EnvironmentError once hosts have failed as often as the user allows.
void stop_at_host_failures(std::uint32_t failures, std::uint32_t most);

// Marks the journal as running, and then with how the work ended. Exceptions pass through.
void with_standing_recorded(Journal& journal, const std::function<void()>& work);

// For `measure`: no journal and no budget.
class PlainRunner : public Runner {
 public:
  PlainRunner(Testbed& testbed, RunPlan plan) : testbed_(testbed), plan_(std::move(plan)) {}

  Experiment run(const Workload& workload, Purpose purpose, const IsEnough& is_enough) override;

 private:
  Testbed& testbed_;
  RunPlan plan_;
};

}  // namespace lurcher
