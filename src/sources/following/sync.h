// hevo.sync and hevo.unfollow.
//
// A sync goes in rounds. Each reads the source's catalog, gives the histories its columns, loads the changes up to that
// moment, and copies the tables that need it. DDL in the source starts another round.
//
// All tables of a follow are at one position of the source's log, which is stored with their changes. For a copy, the
// stream is loaded exactly up to the position of its snapshot. So no change is missed or loaded twice, and the copy's
// time lies between those of the changes before and after it.
//
// The catalog is ahead of the stream. A history takes most migrations at once, since earlier changes still fit it. One
// that they might not fit, a new type or another table under the same name, waits until the stream has come to it.
//
// A transaction that cannot be loaded stops the follow just before it. Only `recopy` goes on from there: it gives up
// that table's changes, and copies the table.
#pragma once

#include "pg/server.h"

namespace hevo {

// Both commit, so the caller has connected to SPI as a procedure that may.

// Goes on loading changes until that time, if there is one.
void sync(const char *name, std::optional<TimestampTz> until, bool recopy);
void unfollow(const char *name);

} // namespace hevo
