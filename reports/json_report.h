#pragma once

#include "reports/report.h"
#include "search/campaign/measure.h"

namespace lurcher {

Json report_json(const Report& report);

// A finding's entry in the report, with every run that it rests on in full.
Json evidence_json(const Report& report, const Finding& finding);

// What `measure --json` prints.
Json measured_json(const Workload& workload, const Measured& measured, Fidelity fidelity);

}  // namespace lurcher
