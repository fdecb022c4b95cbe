#pragma once

#include <optional>

#include "monitor/reading.h"
#include "support/units.h"

// What keeps an experiment from hurting the neighbours, or the next experiment. Times are those of
// the readings, so a recorded series replays.
namespace lurcher::agent {

bool shows_pauses(const Reading& reading);

// The time for which one endpoint may hold its peer back in one run.
class PauseBudget {
 public:
  explicit PauseBudget(Seconds budget) : budget_(budget) {}

  // `latest` ends at `now`, counted from the start. Time for which the ratio was unknown, as
  // between two refreshes of a slow counter, is charged at the next known one.
  void charge(const Reading& latest, Seconds now);
  bool is_spent() const { return spent_ > budget_; }

 private:
  Seconds budget_;
  Seconds spent_{};
  Seconds charged_until_{};
};

// Follows one endpoint after its traffic has stopped.
class QuietWatch {
 public:
  enum class State { waiting, quiet, lingering };

  // Packets that are not ours keep coming, and are no reason to wait for longer than this.
  static constexpr Seconds kLongestBacklog{1};
  // Ten times a NIC's pause-storm watchdog: pauses that are still there will not end by themselves.
  static constexpr Seconds kLongestPauses{1};
  // How long a switch wants a port free of pauses before it trusts it again.
  static constexpr Seconds kPauseFree{0.2};

  // `run` is the endpoint's reading under load, and `background` the packet rate that the last
  // watch gave up on. Readings lag by `counter_delay`.
  QuietWatch(const Reading& run, double background, Seconds counter_delay);

  State observe(const Reading& latest, Seconds since_stop);
  double background() const { return background_; }

 private:
  double quiet_packet_rate_;
  double background_;
  Seconds counter_delay_;
  bool awaits_pause_counters_;
  std::optional<Seconds> last_pause_;
};

}  // namespace lurcher::agent
