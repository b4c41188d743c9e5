// The module's files can be replaced before ALTER EXTENSION UPDATE has run, and a connection can outlive both.
#pragma once

namespace hevo {

// Raises an error unless the database has the version of the extension that this module was built as.
void check_catalog_version();

} // namespace hevo
