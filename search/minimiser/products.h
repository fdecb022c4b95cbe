#pragma once

#include "search/minimiser/oracle.h"
#include "search/space/knobs.h"

namespace lurcher {

// A knob that reaches a level of `product` by scaling the factors in turn, each making up what
// the last left over. The oracle must outlive it.
Knob product_knob(const Feature& product, std::vector<Knob> factors, const Oracle& oracle);

}  // namespace lurcher
