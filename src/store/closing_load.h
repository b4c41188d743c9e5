// Finds the load whose delete ended a version, which the version itself does not record.
#pragma once

#include "catalog/history.h"

namespace hevo {

// As the running statement sees the history. Empty if no delete is remembered, and kNoLoad for a tracked one.
std::optional<LoadId> closing_load(const History &history, const Version &version);

} // namespace hevo
