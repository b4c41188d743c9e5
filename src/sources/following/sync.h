// hevo.sync and hevo.unfollow.
//
// A sync goes in rounds. Each reads the source's catalog, gives the histories its columns, loads the changes up to that
// moment, and copies the tables that need it. DDL in the source starts another round.
//
// All tables of a follow are at one position of the source's log, which is stored with their changes. For a copy, the
// stream is loaded exactly up to the position of its snapshot. So no change is missed or loaded twice, and the copy's
// time lies between those of the changes before and after it.
#pragma once

#include "pg/server.h"

namespace hevo {

// Both commit, so the caller has connected to SPI as a procedure that may.

// Goes on loading changes until that time, if there is one.
void sync(const char *name, std::optional<TimestampTz> until, bool recopy);
void unfollow(const char *name);

} // namespace hevo
