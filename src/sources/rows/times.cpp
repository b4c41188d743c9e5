#include "sources/rows/times.h"

#include "pg/json.h"

namespace hevo {
namespace {

constexpr std::string_view kDigits = "0123456789";
constexpr std::size_t kFractionDigits = 6;
constexpr int64 kEpochToPostgres = (POSTGRES_EPOCH_JDATE - UNIX_EPOCH_JDATE) * USECS_PER_DAY;

[[noreturn]] void refuse_time(const char *problem) {
    ereport(ERROR, errcode(ERRCODE_INVALID_DATETIME_FORMAT), errmsg_internal("%s", problem),
            errhint("Write it as ISO 8601, such as 2024-01-31T12:00:00+05:30."));
}

[[noreturn]] void refuse_range() {
    ereport(ERROR, errcode(ERRCODE_DATETIME_VALUE_OUT_OF_RANGE), errmsg("the time is out of range"),
            errhint("Give a finite time before 9999-12-31 23:59:59 UTC. A number counts milliseconds since 1970."));
}

// The digits of the fraction of a second that are finer than a microsecond.
std::string_view excess_digits(std::string_view text) {
    const std::size_t point = text.rfind('.');
    if (point == std::string_view::npos)
        return {};
    const std::string_view fraction = text.substr(point + 1, text.find_first_not_of(kDigits, point + 1) - point - 1);
    return fraction.size() > kFractionDigits ? fraction.substr(kFractionDigits) : std::string_view();
}

bool begins_with_iso_date(std::string_view text) {
    return text.size() >= 8 && text.find_first_not_of(kDigits) == 4 && text[4] == '-';
}

// Such as 20240131120000 or 202401311200, which as counts of milliseconds are in the years 2611 and 1976.
bool is_compact_time(std::string_view text) {
    if (text.find_first_not_of(kDigits) != std::string_view::npos ||
        !(starts_with(text, "19") || starts_with(text, "20")))
        return false;
    const auto is_between = [&](std::size_t place, const char *low, const char *high) {
        return text.substr(place, 2) >= low && text.substr(place, 2) <= high;
    };
    return text.size() == sizeof("20240131120000") - 1 ||
           (text.size() == sizeof("202401311200") - 1 && is_between(4, "01", "12") && is_between(6, "01", "31") &&
            is_between(8, "00", "23") && is_between(10, "00", "59"));
}

bool has_word(std::string_view text, std::string_view word) {
    const std::size_t at = text.find(word);
    const auto is_letter = [&](std::size_t place) { return place < text.size() && isalpha(uint8(text[place])) != 0; };
    return at != std::string_view::npos && !is_letter(at - 1) && !is_letter(at + word.size());
}

// Such as GMT+2, which PostgreSQL reads as POSIX does: with the opposite of the sign that people mean.
bool has_offset_after_name(std::string_view text) {
    const std::size_t colon = text.find(':');
    const std::string_view rest = text.substr(std::min(colon != text.npos ? colon : text.find(' '), text.size()));
    const auto joins_them = [](unsigned char left, unsigned char right) {
        const bool ends_name = isalpha(left) != 0 && pg_ascii_tolower(left) != 'm'; // not AM or PM
        return ends_name && (right == '+' || right == '-' || isdigit(right) != 0);
    };
    return std::adjacent_find(rest.begin(), rest.end(), joins_them) != rest.end() && rest.find('/') == rest.npos;
}

void check_words(std::string_view text) {
    if (has_offset_after_name(text))
        refuse_time("an offset after a zone's name can mean east or west");
    if (std::count_if(text.begin(), text.end(), [](unsigned char byte) { return isalpha(byte) != 0; }) < 3)
        return;
    const std::string_view words = lower_case(text);
    for (const char *moving : {"now", "today", "tomorrow", "yesterday"})
        if (words.find(moving) != std::string_view::npos)
            refuse_time("it would mean another time at each load");
    // India or Israel, China or Chicago: PostgreSQL would pick the second.
    for (const char *zone : {"ist", "cst"})
        if (has_word(words, zone))
            refuse_time("several time zones have that abbreviation");
}

// The order of day, month and year, if only one makes a date of the text or all make the same.
int date_order_of(const char *text) {
    std::optional<std::array<int, 3>> date;
    int found = DATEORDER_MDY;
    for (const int order : {DATEORDER_MDY, DATEORDER_DMY, DATEORDER_YMD}) {
        std::array<char, MAXDATELEN + MAXDATEFIELDS> buffer{};
        std::array<char *, MAXDATEFIELDS> fields{};
        std::array<int, MAXDATEFIELDS> kinds{};
        int count;
        pg_tm parts{};
        DateOrder = order;
        if (ParseDateTime(text, buffer.data(), buffer.size(), fields.data(), kinds.data(), MAXDATEFIELDS, &count) !=
                0 ||
            compat::decode_date_time(fields.data(), kinds.data(), count, &parts) != 0)
            continue;
        const std::array<int, 3> reading{parts.tm_year, parts.tm_mon, parts.tm_mday};
        if (date && *date != reading)
            refuse_time("the order of its day, month and year is ambiguous");
        date = reading;
        found = order;
    }
    return found;
}

// As milliseconds, these would all be in the early 1970s.
void check_not_another_unit(int64 count) {
    const auto refuse_between = [&](int64 low, int64 high, const char *meaning, const char *hint) {
        if (count >= low && count <= high)
            ereport(ERROR, errcode(ERRCODE_DATETIME_VALUE_OUT_OF_RANGE),
                    errmsg("the number looks like %s, but milliseconds are expected", meaning), errhint("%s", hint));
    };
    refuse_between(10'000, 99'999, "a spreadsheet's count of days",
                   "Format the cells as a date and time, such as 2024-01-31 12:00:00, and save the file again.");
    refuse_between(1900'01'01, 2099'12'31, "a date with no separators", "Write it as ISO 8601, such as 2024-01-31.");
    refuse_between(1, 100'000'000'000, "seconds since 1970", "Multiply it by 1000, or stage a timestamp.");
}

Time from_epoch_milliseconds(Datum number) {
    const Time time = from_epoch(number, kMillisecond);
    check_not_another_unit((time + kEpochToPostgres) / kMillisecond);
    // Most likely it counts something finer.
    if (time > kEndMarker)
        refuse_range();
    return time;
}

Time read_in_utc(Datum value, Oid type) {
    if (type == TIMESTAMPTZOID || type == TIMESTAMPOID)
        return DatumGetTimestampTz(value);
    const std::string_view text = trimmed(printed(value, type));
    if (is_compact_time(text))
        refuse_time("it may be a date and time, or milliseconds since 1970");
    if (is_plain_number(text) || type == FLOAT8OID)
        return from_epoch_milliseconds(parsed(c_string(text), NUMERICOID));
    return parse_time(text);
}

// A change of a zone's offset, which counts eastwards.
struct Transition {
    Time at; // kNever if there is no other
    Time offset_before;
    Time offset_after;
};

Transition next_transition(Time after, pg_tz *zone) {
    const pg_time_t second = timestamptz_to_time_t(after) - static_cast<int>(after % USECS_PER_SEC < 0);
    pg_time_t boundary;
    long before_seconds;
    long after_seconds;
    int is_summer;
    const int found =
        pg_next_dst_boundary(&second, &before_seconds, &is_summer, &boundary, &after_seconds, &is_summer, zone);
    if (found < 0)
        refuse_range();
    if (found == 0)
        return {kNever, before_seconds * USECS_PER_SEC, before_seconds * USECS_PER_SEC};
    return {time_t_to_timestamptz(boundary), before_seconds * USECS_PER_SEC, after_seconds * USECS_PER_SEC};
}

// Like PostgreSQL's own conversion, this takes an offset to be under a day, and transitions to be two days apart.
Time instant_of(Timestamp local, pg_tz *zone, bool is_date) {
    const Transition transition = next_transition(local - USECS_PER_DAY, zone);
    const Time earlier = local - transition.offset_before;
    const Time later = local - transition.offset_after;
    const bool occurs_before = earlier < transition.at;
    const bool occurs_after = later >= transition.at;
    if (occurs_before == occurs_after && !is_date)
        ereport(ERROR, errcode(ERRCODE_DATETIME_FIELD_OVERFLOW),
                errmsg(occurs_before ? "that time occurs twice in zone %s" : "that time never occurs in zone %s",
                       pg_get_timezone_name(zone)),
                errhint("Stage it as a timestamptz, or as text with its offset."));
    if (occurs_before)
        return earlier;
    return occurs_after ? later : transition.at;
}

} // namespace

bool is_plain_number(std::string_view text) {
    if (starts_with(text, "-"))
        text.remove_prefix(1);
    const std::size_t point = text.find_first_not_of(kDigits);
    return !text.empty() && point != 0 &&
           (point == std::string_view::npos ||
            (text[point] == '.' && text.find_first_not_of(kDigits, point + 1) == std::string_view::npos));
}

bool has_digits_past_microseconds(std::string_view text) {
    return excess_digits(text).find_first_not_of('0') != std::string_view::npos;
}

std::string_view cut_to_microseconds(std::string_view text) {
    const std::string_view excess = excess_digits(text);
    if (excess.empty())
        return text;
    const std::size_t kept = excess.data() - text.data();
    return psprintf("%s%s", c_string(text.substr(0, kept)), c_string(text.substr(kept + excess.size())));
}

Time parse_time(std::string_view text) {
    check_words(text);
    // PostgreSQL would round, perhaps into the next millisecond.
    const char *spelled = c_string(cut_to_microseconds(text));
    if (!begins_with_iso_date(text))
        DateOrder = date_order_of(spelled);
    const Datum time = DirectFunctionCall3(timestamptz_in, CStringGetDatum(spelled), InvalidOid, Int32GetDatum(-1));
    DateOrder = DATEORDER_MDY;
    return DatumGetTimestampTz(time);
}

Time from_epoch_microseconds(int64 microseconds) {
    if (microseconds < MIN_TIMESTAMP + kEpochToPostgres || !IS_VALID_TIMESTAMP(microseconds - kEpochToPostgres))
        refuse_range();
    return microseconds - kEpochToPostgres;
}

Time from_epoch(Datum number, int64 microseconds_per_unit) {
    int64 microseconds;
    if (const std::optional<int64> count = whole_number(number);
        count && !pg_mul_s64_overflow(*count, microseconds_per_unit, &microseconds))
        return from_epoch_microseconds(microseconds);
    const Datum exact =
        DirectFunctionCall2(numeric_mul, number, NumericGetDatum(int64_to_numeric(microseconds_per_unit)));
    constexpr double kLargest = 9e18;
    if (!(std::fabs(DatumGetFloat8(DirectFunctionCall1(numeric_float8_no_overflow, exact))) < kLargest))
        refuse_range();
    return from_epoch_microseconds(
        DatumGetInt64(DirectFunctionCall1(numeric_int8, DirectFunctionCall1(numeric_floor, exact))));
}

Time read_time(Datum value, Oid type, pg_tz *zone) {
    const Time time = read_in_utc(value, type);
    if (zone == nullptr || TIMESTAMP_NOT_FINITE(time) || is_instant(value, type))
        return time;
    const bool is_date = time % USECS_PER_DAY == 0 && printed(value, type).find(':') == std::string_view::npos;
    return instant_of(time, zone, is_date);
}

bool is_instant(Datum value, Oid type) {
    if (type == TIMESTAMPTZOID || type == TIMESTAMPOID || type == DATEOID)
        return type == TIMESTAMPTZOID;
    const Time in_utc = read_in_utc(value, type);
    // After an error, with_default_formats() puts the connection's zone back.
    pg_tz *utc = std::exchange(session_timezone, pg_tzset_offset(SECS_PER_HOUR));
    const Time elsewhere = read_in_utc(value, type);
    session_timezone = utc;
    return in_utc == elsewhere;
}

Timestamp local_time_at(Time instant, pg_tz *zone) {
    return TIMESTAMP_NOT_FINITE(instant) ? instant : instant + next_transition(instant, zone).offset_before;
}

void check_event_time(Time time) {
    if (!IS_VALID_TIMESTAMP(time) || time >= kEndMarker)
        refuse_range();
}

} // namespace hevo
