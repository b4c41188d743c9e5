// Values as text, the same on every connection.
#pragma once

#include "pg/guard.h"
#include "pg/memory.h"

namespace hevo {

// Runs the work with PostgreSQL's default settings for reading and printing values, in UTC.
void with_default_formats(Work work);

// Adds the one such setting that is too slow to switch for each row. It holds for all code that the work runs.
void with_default_zone_names(Work work);

inline std::string_view view_of(Datum text_value) {
    const auto *detoasted = reinterpret_cast<const text *>(DatumGetPointer(text_value));
    if (VARATT_IS_COMPRESSED(detoasted) || VARATT_IS_EXTERNAL(detoasted))
        detoasted = DatumGetTextPP(text_value);
    return {VARDATA_ANY(detoasted), VARSIZE_ANY_EXHDR(detoasted)};
}

inline Datum text_datum(std::string_view characters) {
    return PointerGetDatum(cstring_to_text_with_len(characters.data(), static_cast<int>(characters.size())));
}

inline char *c_string(std::string_view characters) {
    return pnstrdup(characters.data(), characters.size());
}

inline std::string_view copy_of_bytes(std::string_view bytes) {
    return bytes.empty() ? std::string_view() : view_of(text_datum(bytes));
}

inline bool is_plain_text(Oid type) {
    return type == TEXTOID || type == VARCHAROID;
}

inline bool starts_with(std::string_view whole, std::string_view part) {
    return whole.substr(0, part.size()) == part;
}

inline bool ends_with(std::string_view whole, std::string_view part) {
    return whole.size() >= part.size() && whole.substr(whole.size() - part.size()) == part;
}

// A load matches every staged name with every other, and most differ at once.
inline bool same_name(const char *left, const char *right) {
    return *left == *right && strcmp(left, right) == 0;
}

bool same_ignoring_case(std::string_view left, std::string_view right);
int edit_distance(std::string_view left, std::string_view right); // for names: it takes quadratic time
std::string_view trimmed(std::string_view characters);
const char *lower_case(std::string_view characters);
Datum hex_text(std::string_view bytes);

// For a message: cut after a line's worth.
const char *abridged(std::string_view characters);

// What the type's output function prints under the default formats.
std::string_view printed(Datum value, Oid base_type);

// The same, but equal numerics print alike.
std::string_view canonical_text(Datum value, Oid base_type);

Datum parsed(const char *characters, Oid type);

const char *qualified_name(Oid relation);

using Names = Span<const char *>;

Names column_names_of(TupleDesc layout); // nullptr for a dropped one
Datum text_array(Names names);
Names names_in(Datum array); // a NULL element becomes nullptr
const char *quoted_list(Names names);

Datum integer_array(Span<const int> numbers);
Span<int> integers_in(Datum array); // which has no NULL

// The place of the name as it is spelled, else of the only one that differs from it in case alone, else -1.
int find_name(Names names, const char *name);

} // namespace hevo
