#include "sources/feeds/debezium_times.h"

#include "sources/rows/times.h"

namespace hevo::debezium {
namespace {

constexpr int64 kNanosPerMicro = 1000;

// PostgreSQL's infinities as the connector has sent them: its driver's constants, taken as one unit or another.
template <typename T> struct Infinities {
    T positive;
    T negative;
};
constexpr std::array<Infinities<int64>, 1> kInfiniteDays{{{-2147472692, -2147472691}}};
constexpr std::array<Infinities<int64>, 1> kInfiniteMilliseconds{{{9223372036825200, -9223372036832400}}};
constexpr std::array<Infinities<int64>, 2> kInfiniteCounts{
    {{9223372036825200000, -9223372036832400000}, {PG_INT64_MAX, PG_INT64_MIN}}};
constexpr std::array<Infinities<std::string_view>, 3> kInfiniteBeginnings{
    {{"-5877611-06-21", "-5877611-06-22"},
     {"+294247-01-10T04:00:25.2", "-290308-12-21T19:59:27.6"},
     {"+292278994-08-1", "-292275055-05-1"}}};

template <typename List, typename Test> std::optional<Given> infinity_among(const List &list, Oid type, Test is_value) {
    for (const auto &[positive, negative] : list)
        if (is_value(positive) || is_value(negative))
            return Given::of(parsed(is_value(positive) ? "infinity" : "-infinity", type), type);
    return {};
}

[[noreturn]] void refuse_range() {
    ereport(ERROR, errcode(ERRCODE_DATETIME_VALUE_OUT_OF_RANGE), errmsg("it is out of range, or not a whole number"),
            errhint("Correct the value in the source, or exclude the field with hevo.alter_history."));
}

Given date_from(int64 days) {
    if (const auto infinity = infinity_among(kInfiniteDays, DATEOID, [&](int64 other) { return other == days; }))
        return *infinity;
    if (days < -UNIX_EPOCH_JDATE || days >= DATE_END_JULIAN - UNIX_EPOCH_JDATE)
        refuse_range();
    return Given::of(DateADTGetDatum(static_cast<DateADT>(days + UNIX_EPOCH_JDATE - POSTGRES_EPOCH_JDATE)), DATEOID);
}

int64 microseconds_in(int64 count, int64 nanoseconds_per_unit) {
    int64 microseconds = count / kNanosPerMicro;
    if (nanoseconds_per_unit > 1 && pg_mul_s64_overflow(count, nanoseconds_per_unit / kNanosPerMicro, &microseconds))
        refuse_range();
    return microseconds;
}

Given timestamp_from(int64 count, int64 nanoseconds_per_unit) {
    const auto is_count = [&](int64 other) { return other == count; };
    std::optional<Given> infinity = infinity_among(kInfiniteCounts, TIMESTAMPOID, is_count);
    if (!infinity && nanoseconds_per_unit > kNanosPerMicro)
        infinity = infinity_among(kInfiniteMilliseconds, TIMESTAMPOID, is_count);
    if (infinity)
        return *infinity;
    // Before 1970, cutting the printed digits goes away from zero.
    const bool goes_down = nanoseconds_per_unit == 1 && count % kNanosPerMicro < 0;
    const int64 microseconds = microseconds_in(count, nanoseconds_per_unit) - static_cast<int>(goes_down);
    return Given::of(TimestampGetDatum(from_epoch_microseconds(microseconds)), TIMESTAMPOID);
}

// ISO 8601 has a year 0, which is 1 BC.
const char *with_year(int64 year, const char *rest) {
    if (year < PG_INT32_MIN || year > PG_INT32_MAX)
        refuse_range();
    return psprintf("%04lld%s%s", static_cast<long long>(year > 0 ? year : 1 - year), rest, year > 0 ? "" : " BC");
}

long long part_of(const Json &parts, const char *name) {
    const std::optional<int64> number = parts[name].integer();
    if (!number || *number == PG_INT64_MIN)
        ereport(ERROR, errcode(ERRCODE_INVALID_DATETIME_FORMAT), errmsg("it has no whole number for \"%s\"", name),
                errhint("Give the column the type that it has in the source."));
    return *number;
}

long long part_or_zero(const Json &parts, const char *name) {
    return parts[name].is_null() ? 0 : part_of(parts, name);
}

const char *time_of_day(const Json &parts) {
    const long long nanos = part_or_zero(parts, "nanos");
    if (nanos < 0 || nanos >= USECS_PER_SEC * kNanosPerMicro)
        refuse_range();
    const long long offset = part_or_zero(parts, "offsetSeconds");
    const long long distance = std::abs(offset);
    return psprintf("%02lld:%02lld:%02lld.%06lld%c%02lld:%02lld:%02lld", part_of(parts, "hour"),
                    part_of(parts, "minute"), part_of(parts, "second"), nanos / kNanosPerMicro, offset < 0 ? '-' : '+',
                    distance / SECS_PER_HOUR, distance / SECS_PER_MINUTE % MINS_PER_HOUR, distance % SECS_PER_MINUTE);
}

const char *duration(const Json &parts) {
    return psprintf("%+lld years %+lld months %+lld days %+lld hours %+lld minutes %+lld seconds %+lld microseconds",
                    part_or_zero(parts, "years"), part_or_zero(parts, "months"), part_or_zero(parts, "days"),
                    part_or_zero(parts, "hours"), part_or_zero(parts, "minutes"), part_of(parts, "seconds"),
                    part_or_zero(parts, "nanos") / kNanosPerMicro);
}

const char *spelling_of(const Json &parts, Oid type) {
    if (const std::string_view special = parts["specialValue"].text(); ends_with(special, "_INFINITY"))
        return starts_with(special, "NEGATIVE") ? "-infinity" : "infinity";
    if (type == INTERVALOID)
        return duration(parts);
    if (type == TIMEOID || type == TIMETZOID)
        return time_of_day(parts);
    return with_year(part_of(parts, "year"),
                     psprintf("-%02lld-%02lld %s", part_of(parts, "month"), part_of(parts, "day"),
                              type == DATEOID ? "" : time_of_day(parts)));
}

} // namespace

Given counted_time(const Json &count, Oid type, int64 nanoseconds_per_unit, const Column &column) {
    std::optional<int64> whole = count.integer();
    // Early connectors sent a duration as a double.
    if (!whole && type == INTERVALOID)
        whole = DatumGetInt64(DirectFunctionCall1(numeric_int8, count.number()));
    if (!whole)
        refuse_range();
    if (type == DATEOID)
        return date_from(*whole);
    if (type == TIMESTAMPOID)
        return timestamp_from(*whole, nanoseconds_per_unit);

    const int64 microseconds = microseconds_in(*whole, nanoseconds_per_unit);
    // MySQL's times can be negative, or longer than a day.
    if (type == TIMEOID && column.base_type != INTERVALOID && microseconds >= 0 && microseconds <= USECS_PER_DAY)
        return Given::of(TimeADTGetDatum(microseconds), TIMEOID);
    return Given::of(IntervalPGetDatum(make<Interval>(Interval{microseconds, 0, 0})), INTERVALOID);
}

Given spelled_time(std::string_view text, Oid type) {
    text = cut_to_microseconds(text);
    const bool has_year = type == DATEOID || type == TIMESTAMPOID || type == TIMESTAMPTZOID;
    if (!has_year || !(starts_with(text, "+") || starts_with(text, "-") || starts_with(text, "0000-")))
        return Given::text(text);
    const auto begins_text = [&](std::string_view beginning) { return starts_with(text, beginning); };
    if (const std::optional<Given> infinity = infinity_among(kInfiniteBeginnings, type, begins_text))
        return *infinity;

    char *rest;
    const int64 year = strtoi64(c_string(text), &rest, 10);
    if (rest[0] != '-' || isdigit(static_cast<uint8>(rest[1])) == 0)
        return Given::text(text);
    // Dates reach further than the timestamps by way of which text is converted.
    const bool is_date = strchr(rest, ':') == nullptr;
    return is_date ? Given::of(parsed(with_year(year, rest), DATEOID), DATEOID) : Given::text(with_year(year, rest));
}

Given structured_time(const Json &parts, Oid type) {
    return Given::of(parsed(spelling_of(parts, type), type), type);
}

} // namespace hevo::debezium
