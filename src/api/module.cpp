// What PostgreSQL looks for when it loads the module.

#include "derive/notes.h"
#include "pg/server.h"
#include "pg/settings.h"
#include "read/skip_path.h"
#include "read/travel.h"

extern "C" {
PG_MODULE_MAGIC;

PGDLLEXPORT void _PG_init(); // NOLINT(bugprone-reserved-identifier,readability-redundant-declaration)
}

void _PG_init() { // NOLINT(bugprone-reserved-identifier)
    hevo::define_travel_setting();
    hevo::settings::define();
    hevo::install_skip_paths();
    hevo::derive::install_note_taking();
}
