#include "search/minimiser/oracle.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace lurcher {
namespace {

// A disturbance slows a run by an arbitrary amount, so it seldom lands this close to a shortfall
// already confirmed: about one time in five, of the one run in fifty that it touches.
constexpr double kSameShortfall = 0.04;
constexpr double kAlikeShortfall = 0.1;
constexpr double kAlikePauses = 1.6;
constexpr int kMostVotes = 3;

// Nothing else on the host sends pauses or corrupts data, but anything can steal time.
bool can_be_a_disturbance(Symptom symptom) { return symptom >= Symptom::livelock; }

bool agree(const Verdict& one, const Verdict& other, double within) {
  return one.attained && other.attained &&
         std::abs(*one.attained - *other.attained) <= within * *other.attained;
}

}  // namespace

Oracle::Oracle(Examiner& examiner, const Sampler& sampler, std::span<const KnownRegion> known,
               Symptom symptom, const std::vector<Trial>& showing)
    : examiner_(examiner), sampler_(sampler), known_(known), symptom_(symptom) {
  for (const Trial& trial : showing) records_.push_back({trial, Answer::holds});
}

bool Oracle::can_ask(const Workload& workload) const {
  return can_run(workload) && std::ranges::none_of(known_, [&](const KnownRegion& known) {
           return known.symptom <= symptom_ && known.region.contains(workload, Edge::outer);
         });
}

const Trial* Oracle::last_trial(const Workload& workload) const {
  const auto found = std::ranges::find(
      records_, workload,
      [](const Record& record) -> const Workload& { return record.trial.workload(); });
  return found == records_.end() ? nullptr : &found->trial;
}

bool Oracle::are_alike(const Workload& one, const Workload& other) const {
  const Verdict& first = last_trial(one)->verdict;
  const Verdict& second = last_trial(other)->verdict;
  if (symptom_ == Symptom::throughput_collapse) return agree(first, second, kAlikeShortfall);
  if (symptom_ != Symptom::pause_flood) return true;
  const auto [low, high] = std::minmax(*first.pause_ratio, *second.pause_ratio);
  return high <= low * kAlikePauses;
}

Answer Oracle::read(const Trial& trial) const {
  const Verdict& verdict = trial.verdict;
  if (!verdict.symptoms.empty() && root_symptom(verdict.symptoms) < symptom_)
    return Answer::unclear;
  if (trial.shows(symptom_)) return Answer::holds;
  const bool needs_goodput = symptom_ >= Symptom::livelock && symptom_ <= Symptom::starvation;
  return verdict.measured && (verdict.goodput_is_clear || !needs_goodput) ? Answer::absent
                                                                          : Answer::unclear;
}

bool Oracle::is_familiar(const Trial& trial) const {
  const auto last_held = std::find_if(records_.rbegin(), records_.rend(), [](const Record& record) {
    return record.answer == Answer::holds;
  });
  return agree(trial.verdict, last_held->trial.verdict, kSameShortfall) ||
         agree(trial.verdict, records_.front().trial.verdict, kSameShortfall);
}

// A run without the symptom needs no second opinion, since a disturbance cures nothing. A run
// with it stands if it is as severe as before, or if a repeat bears it out.
Oracle::Record Oracle::decide(const Workload& workload) {
  Trial trial = examiner_.run(workload, Purpose::minimising);
  if (read(trial) != Answer::holds || !can_be_a_disturbance(symptom_) || is_familiar(trial)) {
    return {trial, read(trial)};
  }
  for (int vote = 2; vote <= kMostVotes; ++vote) {
    if (vote == kMostVotes && !examiner_.await_calm(trial)) return {trial, Answer::unclear};
    const Trial earlier = std::exchange(trial, examiner_.run(workload, Purpose::minimising));
    if (read(trial) != Answer::holds || agree(trial.verdict, earlier.verdict, kSameShortfall))
      break;
  }
  return {trial, read(trial)};
}

Answer Oracle::ask(const Workload& workload) {
  for (const Record& record : records_) {
    if (record.trial.workload() == workload) return record.answer;
  }
  if (!can_ask(workload)) return Answer::unclear;
  const Record& record = records_.emplace_back(decide(workload));
  const Symptoms& shown = record.trial.verdict.symptoms;
  if (!shown.empty() && root_symptom(shown) != symptom_) leads_.push_back(record.trial);
  return record.answer;
}

}  // namespace lurcher
