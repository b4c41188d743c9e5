// Times as people and programs write them. Text is read under the default formats, which the caller has set.
#pragma once

#include "core/event.h"
#include "pg/text.h"

namespace hevo {

bool is_plain_number(std::string_view text);
bool has_digits_past_microseconds(std::string_view text);
std::string_view cut_to_microseconds(std::string_view text);

// UTC if it names no zone. What is finer than a microsecond is cut. Refuses what could mean two things.
Time parse_time(std::string_view text);

// A numeric count of units since 1970, such as milliseconds. What is finer than a microsecond is cut.
Time from_epoch(Datum number, int64 microseconds_per_unit);
Time from_epoch_microseconds(int64 microseconds);

// An event's time or ingestion time, from a value of any type. One that is no instant is a time in `zone`, or in UTC.
// There a date is its first instant, and a time that occurs twice or never is refused.
Time read_time(Datum value, Oid type, pg_tz *zone = nullptr);

// Whether the value means the same in every zone, as a count since 1970 and text with an offset do.
bool is_instant(Datum value, Oid type);
Timestamp local_time_at(Time instant, pg_tz *zone);

// Refuses a time that no version could begin at.
void check_event_time(Time time);

} // namespace hevo
