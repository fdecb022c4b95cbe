#pragma once

#include <vector>

#include "search/judge/calibration.h"
#include "search/judge/judge.h"

namespace lurcher {

struct Trial {
  Experiment experiment;
  Verdict verdict;

  const Workload& workload() const { return experiment.workload; }
  bool shows(Symptom symptom) const { return verdict.symptoms.contains(symptom); }
};

struct Repeats {
  std::vector<Trial> showing;  // the fresh runs that showed the symptom
  std::size_t runs = 0;

  bool confirmed() const;
};

// Runs workloads and judges them, and tells a workload's own symptom from a passing disturbance.
class Examiner {
 public:
  // All three must outlive the examiner.
  Examiner(Runner& runner, const Judge& judge, const Calibration& calibration);

  Trial run(const Workload& workload, Purpose purpose);

  // Whether one run of a control like the suspect shows its calibrated rate.
  bool is_calm(const Trial& suspect);

  // Runs that control until it does. False if it never does.
  bool await_calm(const Trial& suspect);

  // Fresh runs of the suspect, each after a healthy control, until the answer is plain.
  Repeats repeat(const Trial& suspect, Symptom symptom);

  const Judge& judge() const { return judge_; }

 private:
  Runner& runner_;
  const Judge& judge_;
  const Calibration& calibration_;
};

}  // namespace lurcher
