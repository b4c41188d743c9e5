// Offers the planner a skip scan wherever a query asks a history about a time.
#pragma once

namespace hevo {

// It need not be preloaded: the support functions of the predicates load the module before paths are made.
void install_skip_paths();

} // namespace hevo
