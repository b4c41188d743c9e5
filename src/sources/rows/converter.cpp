#include "sources/rows/converter.h"

#include "pg/json.h"
#include "sources/rows/times.h"

extern "C" {
#include "utils/fmgroids.h"
}

namespace hevo {
namespace {

[[noreturn]] void refuse_loss(Oid type, int32 typmod) {
    ereport(ERROR, errcode(ERRCODE_DATA_EXCEPTION),
            errmsg("it does not fit type %s without loss", format_type_with_typemod(type, typmod)));
}

bool same_number(const char *left, const char *right) {
    return DatumGetBool(DirectFunctionCall2(numeric_eq, parsed(left, NUMERICOID), parsed(right, NUMERICOID)));
}

// From the first digit that is not 0 to the last.
std::string_view significant_digits(std::string_view text) {
    char *digits = c_string(text);
    const char *end = std::remove_if(digits, digits + text.size(), [](char byte) { return byte < '0' || byte > '9'; });
    const std::string_view all(digits, end - digits);
    const std::size_t first = all.find_first_not_of('0');
    return first == std::string_view::npos ? "" : all.substr(first, all.find_last_not_of('0') - first + 1);
}

// Whether the float, printed to as many digits as the text has, is the same number.
bool float_keeps(std::string_view text, Datum value, Oid type) {
    const double number = type == FLOAT4OID ? DatumGetFloat4(value) : DatumGetFloat8(value);
    const double smallest_normal = type == FLOAT4OID ? FLT_MIN : DBL_MIN;
    const int precision = type == FLOAT4OID ? FLT_DIG : DBL_DIG;
    const int digits = static_cast<int>(significant_digits(text.substr(0, text.find_first_of("eE"))).size());
    if (!std::isfinite(number) || digits <= (std::fabs(number) < smallest_normal ? 0 : precision))
        return true;
    return same_number(c_string(text), psprintf("%.*e", digits - 1, number)) ||
           same_number(c_string(text), c_string(printed(value, type)));
}

// Spreadsheets and data frames write whole numbers as 1.0.
std::string_view without_zero_fraction(std::string_view text) {
    const std::size_t point = text.find('.');
    const bool is_whole = point != std::string_view::npos && point > 0 &&
                          text.find_first_not_of('0', point + 1) == std::string_view::npos;
    return is_whole ? text.substr(0, point) : text;
}

// A plain number means the same under every lc_monetary.
Datum money_of(std::string_view text) {
    const Datum value = is_plain_number(text) ? DirectFunctionCall1(numeric_cash, parsed(c_string(text), NUMERICOID))
                                              : parsed(c_string(text), MONEYOID);
    if (significant_digits(text) != significant_digits(printed(value, MONEYOID)))
        refuse_loss(MONEYOID, -1);
    return value;
}

// Blank text means NULL only where it could mean nothing else. Extensions' types, such as hstore, speak for themselves.
bool can_be_blank(Oid type) {
    if (type >= FirstNormalObjectId)
        return TypeCategory(type) == TYPCATEGORY_USER;
    return type == BYTEAOID || type == VARBITOID || type == TSVECTOROID || type == XMLOID;
}

// What a value says, where its type prints something else: padding, a currency, an exponent.
std::string_view plain_text_of(Datum value, Oid type, char target_category) {
    if (type == BOOLOID)
        return DatumGetBool(value) ? "true" : "false";
    if (type == BPCHAROID)
        return view_of(DirectFunctionCall1(rtrim1, value));
    if (type == MONEYOID && target_category == TYPCATEGORY_NUMERIC)
        return printed(DirectFunctionCall1(cash_numeric, value), NUMERICOID);
    const std::string_view text = printed(value, type);
    if ((type == FLOAT4OID || type == FLOAT8OID) && target_category == TYPCATEGORY_NUMERIC &&
        text.find('e') != std::string_view::npos)
        return printed(parsed(c_string(text), NUMERICOID), NUMERICOID);
    return text;
}

// A cast that a user or an extension made knows its types better than their text does.
Oid user_cast(Oid source, Oid target) {
    Oid function = InvalidOid;
    if (source < FirstNormalObjectId && target < FirstNormalObjectId)
        return InvalidOid;
    const bool found = find_coercion_pathway(target, source, COERCION_ASSIGNMENT, &function) == COERCION_PATH_FUNC;
    return found && function >= FirstNormalObjectId && get_func_nargs(function) == 1 ? function : InvalidOid;
}

} // namespace

Converter::Converter(Oid source, int32 source_typmod, Oid target, int32 target_typmod)
    : source_(source), source_typmod_(source_typmod), declared_(target), typmod_(target_typmod),
      target_(getBaseTypeAndTypmod(target, &typmod_)), category_(TypeCategory(target_)) {
    const bool fits = source_ == target_ && (typmod_ < 0 || typmod_ == source_typmod_);
    const bool is_from_string = TypeCategory(source_) == TYPCATEGORY_STRING;
    const Oid target_element = get_element_type(target_);
    const Oid source_element = is_from_string ? TEXTOID : get_element_type(source_);

    if (!fits && OidIsValid(target_element) && OidIsValid(source_element) && target_element != BOXOID) {
        way_ = Way::Elements;
        elements_ = make<Converter>(getBaseType(source_element), -1, target_element, typmod_);
        return;
    }
    if (source_ == target_ || (is_plain_text(source_) && is_plain_text(target_)))
        way_ = Way::Same;
    else if (cast_ = user_cast(source_, target_); OidIsValid(cast_))
        way_ = Way::Cast;
    else if ((target_ == JSONBOID || target_ == JSONOID) && !is_from_string && source_ != JSONOID)
        way_ = Way::Json;
    else if (source_ == NUMERICOID && (target_ == INT4OID || target_ == INT8OID))
        way_ = Way::Whole;

    if (!fits && typmod_ >= 0)
        find_typmod_coercion_function(target_, &fit_);
    is_identity_ = way_ == Way::Same && !OidIsValid(fit_) && declared_ == target_;
    if (way_ != Way::Same) {
        Oid input;
        getTypeInputInfo(target_, &input, &input_parameter_);
        fmgr_info(input, &input_);
        can_be_blank_ = can_be_blank(target_);
    }
    if (way_ == Way::Text && (type_is_range(target_) || category_ == TYPCATEGORY_COMPOSITE))
        prepare_parts();
    if (way_ == Way::Text && type_is_multirange(target_))
        ranges_ = make<Converter>(TEXTOID, -1, get_multirange_range(target_), -1);
}

void Converter::prepare_parts() {
    Vector<Converter *> parts = make_vector<Converter *>();
    if (type_is_range(target_)) {
        parts.push(make<Converter>(TEXTOID, -1, get_range_subtype(target_), -1));
        parts.push(make<Converter>(TEXTOID, -1, get_range_subtype(target_), -1));
    } else {
        TupleDesc fields = lookup_rowtype_tupdesc_copy(target_, -1);
        for (int i = 0; i < fields->natts; i++)
            if (Form_pg_attribute field = TupleDescAttr(fields, i); !field->attisdropped)
                parts.push(make<Converter>(TEXTOID, -1, field->atttypid, field->atttypmod));
    }
    parts_ = parts;
    parts_as_text_ = CreateTemplateTupleDesc(parts_.size());
    for (int i = 0; i < parts_.size(); i++)
        TupleDescInitEntry(parts_as_text_, static_cast<AttrNumber>(i + 1), nullptr, TEXTOID, -1, 0);
    BlessTupleDesc(parts_as_text_);
}

Cell Converter::convert_fully(Datum value) {
    Cell cell = change_type(value);
    if (cell.is_set() && OidIsValid(fit_))
        cell.value = fit(cell.value);
    if (cell.is_set() && declared_ != target_)
        domain_check(cell.value, false, declared_, &domain_state_, context_);
    return cell;
}

Cell Converter::change_type(Datum value) {
    switch (way_) {
    case Way::Same:
        return Cell::of(value);
    case Way::Cast:
        return Cell::of(OidFunctionCall1Coll(cast_, DEFAULT_COLLATION_OID, value));
    case Way::Json:
        return from_text(printed(value_as_jsonb(value, source_), JSONBOID));
    case Way::Elements:
        if (OidIsValid(get_element_type(source_)))
            return Cell::of(convert_elements(value));
        if (const std::string_view text = trimmed(printed(value, source_)); !text.empty())
            return Cell::of(convert_elements(parsed(c_string(text), TEXTARRAYOID)));
        return {};
    case Way::Whole:
        // A short cut for the numbers of JSON. What does not fit gets its error from the text.
        if (const std::optional<int64> number = whole_number(value);
            number && (target_ == INT8OID || *number == static_cast<int32>(*number)))
            return Cell::of(target_ == INT8OID ? Int64GetDatum(*number) : Int32GetDatum(static_cast<int32>(*number)));
        [[fallthrough]];
    default:
        return from_text(plain_text_of(value, source_, category_));
    }
}

Datum Converter::call_input(std::string_view text) {
    return InputFunctionCall(&input_, c_string(text), input_parameter_, -1);
}

Cell Converter::from_text(std::string_view text) {
    if (target_ == NAMEOID || target_ == CHAROID) {
        const Datum value = call_input(text);
        if (printed(value, target_) != text)
            refuse_loss(target_, -1);
        return Cell::of(value);
    }
    if (category_ == TYPCATEGORY_STRING)
        return Cell::of(call_input(text));

    const std::string_view bare = trimmed(text);
    if (bare.empty() && !can_be_blank_)
        return {};
    if (!parts_.empty())
        return Cell::of(call_input(convert_parts(bare)));
    if (ranges_ != nullptr)
        return Cell::of(call_input(convert_ranges(bare)));
    if (target_ == MONEYOID)
        return Cell::of(money_of(bare));
    if (target_ == INT2OID || target_ == INT4OID || target_ == INT8OID)
        return Cell::of(call_input(without_zero_fraction(bare)));
    if (category_ == TYPCATEGORY_DATETIME || target_ == INTERVALOID)
        return Cell::of(from_time_text(bare));
    const Datum value = call_input(target_ == UUIDOID ? bare : text);
    if ((target_ == FLOAT4OID || target_ == FLOAT8OID) && !float_keeps(bare, value, target_))
        refuse_loss(target_, -1);
    return Cell::of(value);
}

Datum Converter::from_time_text(std::string_view text) {
    if (has_digits_past_microseconds(text))
        refuse_loss(target_, -1);
    if (target_ == TIMEOID || target_ == TIMETZOID) {
        // Their input would drop a date, and that of time an offset too.
        const char *allowed = target_ == TIMEOID ? "0123456789:. aApPmMzZ" : "0123456789:. aApPmMzZ+-";
        if (text.find_first_not_of(allowed) != std::string_view::npos || text.find('-') < text.find(':'))
            refuse_loss(target_, -1);
    }
    if (target_ != TIMESTAMPTZOID && target_ != TIMESTAMPOID && target_ != DATEOID)
        return call_input(text);

    constexpr std::size_t kCompactDate = sizeof("20240131") - 1;
    const Time time =
        is_plain_number(text) && text.size() != kCompactDate ? read_time(text_datum(text), TEXTOID) : parse_time(text);
    if (target_ != DATEOID)
        return TimestampTzGetDatum(time);
    if (!TIMESTAMP_NOT_FINITE(time) && time % USECS_PER_DAY != 0)
        refuse_loss(target_, -1);
    return DirectFunctionCall1(timestamp_date, TimestampGetDatum(time));
}

Datum Converter::convert_elements(Datum array) {
    ArrayType *source = DatumGetArrayTypeP(array);
    int16 length;
    bool by_value;
    char alignment;
    Datum *values;
    bool *nulls;
    int count;
    get_typlenbyvalalign(ARR_ELEMTYPE(source), &length, &by_value, &alignment);
    deconstruct_array(source, ARR_ELEMTYPE(source), length, by_value, alignment, &values, &nulls, &count);
    for (int i = 0; i < count; i++) {
        CHECK_FOR_INTERRUPTS();
        const Cell cell = nulls[i] ? Cell{} : elements_->convert(values[i]);
        values[i] = cell.value;
        nulls[i] = !cell.is_set();
    }
    get_typlenbyvalalign(elements_->declared_, &length, &by_value, &alignment);
    return PointerGetDatum(construct_md_array(values, nulls, ARR_NDIM(source), ARR_DIMS(source), ARR_LBOUND(source),
                                              elements_->declared_, length, by_value, alignment));
}

// The input of a range or a row would round its parts. But for its brackets, a range is written as a row is.
std::string_view Converter::convert_parts(std::string_view text) {
    const auto is_among = [](char byte, std::string_view brackets) { return brackets.find(byte) != brackets.npos; };
    if (!is_among(text.front(), "([") || !is_among(text.back(), ")]"))
        return text;
    char *row = c_string(text);
    row[0] = '(';
    row[text.size() - 1] = ')';
    HeapTupleHeader staged =
        DatumGetHeapTupleHeader(OidInputFunctionCall(F_RECORD_IN, row, RECORDOID, parts_as_text_->tdtypmod));

    const Span<Datum> values = make_array<Datum>(parts_.size());
    const Span<bool> nulls = make_array<bool>(parts_.size());
    for (int i = 0; i < parts_.size(); i++) {
        const Datum part = GetAttributeByNum(staged, static_cast<AttrNumber>(i + 1), &nulls[i]);
        const Cell cell = nulls[i] ? Cell{} : parts_[i]->convert(part);
        nulls[i] = !cell.is_set();
        values[i] = nulls[i] ? 0 : text_datum(printed(cell.value, parts_[i]->target_));
    }
    row = OidOutputFunctionCall(F_RECORD_OUT,
                                HeapTupleGetDatum(heap_form_tuple(parts_as_text_, values.begin(), nulls.begin())));
    row[0] = text.front();
    row[strlen(row) - 1] = text.back();
    return row;
}

// The same for each range of a multirange.
std::string_view Converter::convert_ranges(std::string_view text) {
    StringInfoData result;
    initStringInfo(&result);
    for (;;) {
        CHECK_FOR_INTERRUPTS();
        const std::size_t start = text.find_first_of("([");
        const std::size_t end = text.find_first_of(")]", start);
        if (end == std::string_view::npos)
            return psprintf("%s%s", result.data, c_string(text));
        const Cell range = ranges_->from_text(text.substr(start, end - start + 1));
        appendStringInfo(&result, "%s%s", c_string(text.substr(0, start)),
                         c_string(printed(range.value, ranges_->target_)));
        text.remove_prefix(end + 1);
    }
}

Datum Converter::fit(Datum value) const {
    const Datum fitted = OidFunctionCall3(fit_, value, Int32GetDatum(typmod_), BoolGetDatum(false));
    // The padding of character(n) has no meaning.
    if (fitted != value && target_ != BPCHAROID && canonical_text(fitted, target_) != canonical_text(value, target_))
        refuse_loss(target_, typmod_);
    return fitted;
}

} // namespace hevo
