// The executor's node for a skip scan. It tests every condition on each row, so the scan only has to miss none.
#pragma once

#include "read/search.h"

extern "C" {
#include "nodes/extensible.h"
}

namespace hevo {

constexpr const char *kSkipNodeName = "History Skip Scan";

Plan *make_skip_node(const IndexOptInfo &index, const Search &search, List *targets, List *conditions);

// For parallel workers, which get the plan as text.
void register_skip_node();

} // namespace hevo
