// Converts staged values to a column's type, and refuses any that would lose something on the way.
#pragma once

#include "catalog/history.h"

namespace hevo {

// A staged value, before it is converted.
struct Given {
    enum class State : uint8 { Absent, Null, Unchanged, Set };

    State state = State::Absent;
    Oid type = InvalidOid; // never a domain
    int32 typmod = -1;
    Datum value = 0;

    static Given of(Datum value, Oid type) { return {State::Set, type, -1, value}; }
    static Given text(std::string_view characters) { return of(text_datum(characters), TEXTOID); }
    static Given null() { return {State::Null}; }
    static Given unchanged() { return {State::Unchanged}; }
    bool is_set() const { return state == State::Set; }
    // NULL, or text with nothing but spaces.
    bool is_blank() const {
        return !is_set() || ((is_plain_text(type) || type == BPCHAROID) && trimmed(view_of(value)).empty());
    }
};

// Values go by way of their text, because casts round and cut without a word. Runs under the default formats.
class Converter {
public:
    Converter(Oid source, int32 source_typmod, Oid target, int32 target_typmod);

    bool reads(const Given &given) const { return given.type == source_ && given.typmod == source_typmod_; }
    Cell convert(Datum value) { return is_identity_ ? Cell::of(value) : convert_fully(value); }

private:
    enum class Way { Same, Cast, Elements, Json, Whole, Text };

    void prepare_parts();
    Cell convert_fully(Datum value);
    Cell change_type(Datum value);
    Cell from_text(std::string_view text);
    Datum from_time_text(std::string_view text);
    Datum call_input(std::string_view text);
    Datum convert_elements(Datum array);
    std::string_view convert_parts(std::string_view text);
    std::string_view convert_ranges(std::string_view text);
    Datum fit(Datum value) const;

    Oid source_;
    int32 source_typmod_;
    Oid declared_; // the target, or a domain over it
    int32 typmod_;
    Oid target_;
    char category_;
    Way way_ = Way::Text;
    bool is_identity_ = false;
    bool can_be_blank_ = false;
    Oid cast_ = InvalidOid;
    Oid fit_ = InvalidOid; // applies the typmod
    FmgrInfo input_{};
    Oid input_parameter_ = InvalidOid;
    Converter *elements_ = nullptr;
    Converter *ranges_ = nullptr;
    Span<Converter *> parts_; // a range's bounds, or a row's fields
    TupleDesc parts_as_text_ = nullptr;
    void *domain_state_ = nullptr;
    MemoryContext context_ = CurrentMemoryContext;
};

} // namespace hevo
