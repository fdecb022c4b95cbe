#include "campaign/check.h"

#include <algorithm>

#include "search/space/clip.h"
#include "search/space/placement.h"
#include "testbed/fit.h"
#include "workload/reshape.h"

namespace lurcher {
namespace {

constexpr double kFaster = 1.1;
constexpr double kMuchFaster = 1.5;
constexpr std::uint64_t kDrawsOfASpace = 1000;

// That raises the goodput, and gains the application nothing.
bool pads_a_control_message(const Workload& changed, const Workload& original) {
  for (std::size_t i = 0; i < original.flows.size(); ++i) {
    const Flow& flow = original.flows[i];
    for (std::size_t j = 0; j < flow.requests.size() && !is_plain(flow); ++j) {
      if (is_control_message(flow, flow.requests[j]) &&
          changed.flows[i].requests[j].size() > flow.requests[j].size())
        return true;
    }
  }
  return false;
}

class Checker {
 public:
  Checker(std::span<const KnownFinding> known, const std::optional<Model>& model)
      : known_(known), model_(model) {}

  struct Answer {
    std::vector<const KnownFinding*> causes;
    std::optional<BitRate> expected;
    std::optional<BitRate> predicted;
  };

  Answer answer(const Workload& given, Edge edge) const {
    const Workload workload = model_ ? with_relative_nodes(given, model_->capabilities()) : given;
    Answer answer;
    std::vector<const KnownLimit*> limits;
    std::optional<Prediction> prediction;
    if (model_) {
      prediction = model_->predict(workload);
      answer.expected = goodput_at(workload, prediction->expected);
      answer.predicted = goodput_at(workload, prediction->requests_per_s);
      limits = model_->limits_on(workload);
    }
    for (const KnownLimit* limit : limits) {
      const auto finding = std::ranges::find(known_, limit, &KnownFinding::limit);
      if (finding != known_.end()) answer.causes.push_back(&*finding);
    }
    for (const KnownFinding& finding : known_) {
      const bool is_modelled =
          model_ && finding.limit != nullptr && model_->parameters().contains(finding.limit->name);
      if (is_modelled || !finding.holds_for(workload, edge) ||
          (prediction && !is_exposed(finding, workload, *prediction)))
        continue;
      answer.causes.push_back(&finding);
      // A slow link is part of the calibration already, and a bad neighbour slows only others.
      if (answer.predicted && finding.extent != Finding::Extent::whole_link &&
          !finding.symptoms.contains(Symptom::isolation_failure))
        answer.predicted =
            std::min(*answer.predicted, *answer.expected * finding.attained.value_or(0));
    }
    return answer;
  }

  // Changes that end every cause, or failing that ones that end some or gain much.
  std::vector<Advice> advise(const Workload& workload, const Answer& now) const {
    const auto gains = [&](const Answer& then, double factor) {
      return !now.predicted || *then.predicted >= *now.predicted * factor;
    };
    // Where the rate is not the trouble, as with pauses, it is enough to lose none.
    const bool is_slow = now.predicted && *now.predicted < *now.expected * kSlowShare;
    std::vector<Escape> changes = find_escapes(workload, [&](const Workload& changed) {
      const Answer then = answer(changed, Edge::outer);
      return then.causes.empty() && gains(then, is_slow ? kFaster : 1) &&
             is_usable(changed, workload);
    });
    const bool ends_every_cause = !changes.empty();
    if (!ends_every_cause && now.predicted) {
      changes = find_escapes(workload, [&](const Workload& changed) {
        const Answer then = answer(changed, Edge::outer);
        return gains(then, then.causes.size() < now.causes.size() ? kFaster : kMuchFaster) &&
               is_usable(changed, workload);
      });
    }
    std::vector<Advice> advice;
    advice.reserve(changes.size());
    for (const Escape& change : changes)
      advice.push_back({change, answer(change.workload, Edge::outer).predicted, ends_every_cause});
    return advice;
  }

 private:
  static BitRate goodput_at(const Workload& workload, const std::vector<double>& requests_per_s) {
    BitRate total;
    for (std::size_t i = 0; i < requests_per_s.size(); ++i)
      total += BitRate::from_bytes_per_s(requests_per_s[i] * mean_request(workload.flows[i]));
    return total;
  }

  // Some causes only cap the rate, and do nothing to a workload that asks for less than that.
  static bool is_exposed(const KnownFinding& finding, const Workload& workload,
                         const Prediction& prediction) {
    const bool is_a_cap = !finding.is_flat || !Region{finding.exposed_by}.contains(workload);
    if (!finding.goodput || !is_a_cap || finding.symptoms.contains(Symptom::isolation_failure) ||
        traits_of(root_symptom(finding.symptoms)).kind == SymptomTraits::Kind::fault)
      return true;
    const double cap =
        finding.goodput->bytes_per_s() / std::max(mean_request(finding.workload.flows[0]), 1.0);
    return goodput_at(workload, prediction.expected) * kSlowShare > *finding.goodput ||
           std::ranges::max(prediction.expected) * kSlowShare > cap;
  }

  bool is_usable(const Workload& changed, const Workload& original) const {
    if (pads_a_control_message(changed, original)) return false;
    return !model_ || !find_misfit(changed, model_->capabilities()) ||
           find_misfit(original, model_->capabilities());
  }

  std::span<const KnownFinding> known_;
  const std::optional<Model>& model_;
};

// An application's endpoints stand for the campaign's in order, unless they have their names.
Workload on_endpoints_of(Workload workload, const Capabilities& capabilities) {
  const std::vector<std::string> names = endpoints_of(workload);
  if (std::ranges::all_of(
          names, [&](const std::string& name) { return capabilities.find_endpoint(name); }))
    return workload;
  const auto rename = [&](std::string& name) {
    const auto place = static_cast<std::size_t>(std::ranges::find(names, name) - names.begin());
    name = capabilities.endpoints[place].name;
  };
  for (Flow& flow : workload.flows) {
    rename(flow.from);
    rename(flow.to);
  }
  for (HostLoad& load : workload.host_load) rename(load.endpoint);
  return workload;
}

}  // namespace

WorkloadCheck check_workload(const Workload& given, std::span<const KnownFinding> known,
                             const std::optional<Model>& model, Advising advising) {
  if (model && endpoints_of(given).size() > model->capabilities().endpoints.size()) {
    WorkloadCheck check = check_workload(given, known, std::nullopt, advising);
    check.has_more_endpoints = true;
    return check;
  }
  const Workload workload = model ? on_endpoints_of(given, model->capabilities()) : given;
  const Checker checker(known, model);
  const Checker::Answer measured = checker.answer(workload, Edge::measured);
  const Checker::Answer outer = checker.answer(workload, Edge::outer);
  WorkloadCheck check{.expected = measured.expected, .predicted = measured.predicted};
  for (const KnownFinding* cause : outer.causes)
    (std::ranges::count(measured.causes, cause) > 0 ? check.inside : check.at_the_edge)
        .push_back(*cause);
  if (!outer.causes.empty() && advising == Advising::yes)
    check.advice = checker.advise(workload, outer);
  return check;
}

SpaceCheck check_space(const Space& space, const Capabilities& capabilities,
                       std::span<const KnownFinding> known, const std::optional<Model>& model) {
  const Space clipped = clip(space, capabilities).space;
  const Sampler sampler(clipped, capabilities);
  const Checker checker(known, model);
  Random random(1);
  SpaceCheck check{kDrawsOfASpace};
  for (const KnownFinding& finding : known) check.hits.push_back({finding});
  for (std::uint64_t draw = 0; draw < check.draws; ++draw) {
    const Checker::Answer answer = checker.answer(sampler.sample(random), Edge::measured);
    check.slow_draws += answer.causes.empty() ? 0 : 1;
    for (const KnownFinding* cause : answer.causes)
      ++check.hits[static_cast<std::size_t>(cause - known.data())].draws;
  }
  std::erase_if(check.hits, [](const SpaceCheck::Hit& hit) { return hit.draws == 0; });
  std::ranges::stable_sort(check.hits, std::greater(), &SpaceCheck::Hit::draws);
  return check;
}

}  // namespace lurcher
