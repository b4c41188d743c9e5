#include "schema/widening.h"

namespace hevo {
namespace {

// How many digits a number may have on each side of its point.
struct Digits {
    int whole;
    int fraction;
};

std::optional<Digits> digits_of(const ColumnType &type) {
    switch (type.oid) {
    case INT2OID:
        return Digits{5, 0};
    case INT4OID:
        return Digits{10, 0};
    case INT8OID:
        return Digits{19, 0};
    case NUMERICOID: {
        if (type.typmod < 0)
            return Digits{INT_MAX, INT_MAX};
        // As numeric.c packs them: the precision above, and the scale in eleven bits with a sign.
        const int packed = type.typmod - VARHDRSZ;
        const int scale = ((packed & 0x7ff) ^ 1024) - 1024;
        return Digits{(packed >> 16) - scale, scale};
    }
    default:
        return {};
    }
}

bool is_no_shorter(int32 wide, int32 narrow) {
    return wide < 0 || (narrow >= 0 && wide >= narrow);
}

ColumnType element_of(const ColumnType &type) {
    return {get_element_type(type.oid), type.typmod, type.collation};
}

} // namespace

ColumnType without_domains(ColumnType type) {
    type.oid = getBaseTypeAndTypmod(type.oid, &type.typmod);
    return type;
}

bool holds_all_of(const ColumnType &wide, const ColumnType &narrow) {
    if (wide.oid == narrow.oid && (wide.typmod == narrow.typmod || wide.typmod < 0))
        return true;
    if (OidIsValid(element_of(wide).oid) && OidIsValid(element_of(narrow).oid))
        return holds_all_of(element_of(wide), element_of(narrow));
    if (const std::optional<Digits> has = digits_of(wide), needs = digits_of(narrow); has && needs)
        return (wide.oid == NUMERICOID || narrow.oid != NUMERICOID) && has->whole >= needs->whole &&
               has->fraction >= needs->fraction;

    switch (wide.oid) {
    case TEXTOID:
    case VARCHAROID:
        return (is_plain_text(narrow.oid) || narrow.oid == BPCHAROID) && is_no_shorter(wide.typmod, narrow.typmod);
    case VARBITOID:
        return (narrow.oid == VARBITOID || narrow.oid == BITOID) && is_no_shorter(wide.typmod, narrow.typmod);
    case FLOAT8OID:
        return narrow.oid == FLOAT4OID || narrow.oid == INT2OID || narrow.oid == INT4OID;
    case INTERVALOID:
        return narrow.oid == INTERVALOID && narrow.typmod >= 0 &&
               INTERVAL_RANGE(wide.typmod) == INTERVAL_RANGE(narrow.typmod) &&
               INTERVAL_PRECISION(wide.typmod) >= INTERVAL_PRECISION(narrow.typmod);
    case BPCHAROID:
    case TIMEOID:
    case TIMETZOID:
    case TIMESTAMPOID:
    case TIMESTAMPTZOID:
        return narrow.oid == wide.oid && is_no_shorter(wide.typmod, narrow.typmod);
    default:
        return false;
    }
}

bool prints_alike(const ColumnType &wide, const ColumnType &narrow) {
    if (OidIsValid(element_of(wide).oid))
        return element_of(wide).oid != NUMERICOID && prints_alike(element_of(wide), element_of(narrow));
    return narrow.oid != BPCHAROID && narrow.oid != FLOAT4OID;
}

} // namespace hevo
