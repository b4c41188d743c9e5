#include "input/sizes.h"

extern "C" {
#include "port/pg_bitutils.h"
}

namespace hevo {
namespace {

// What a B-tree entry can hold, less its header and the other columns of the memo table's key.
constexpr Size kLongestIdentity = 2664;

// TOAST moves any longer value out of its row.
constexpr Size kLongestInline = MAXALIGN(TOAST_POINTER_SIZE);

// What a page can hold, less a row's header and its metadata, which is at most that of a memo with a mask.
Size longest_row(const History &history) {
    constexpr Size kMetadata = 160;
    return MaxHeapTupleSize - kMetadata - 2 * BITMAPLEN(history.columns_known);
}

Size after_value(Size offset, const Column &column, const Cell *cell) {
    if (column.length > 0)
        return TYPEALIGN(std::min<Size>(pg_prevpower2_32(column.length), MAXIMUM_ALIGNOF), offset) + column.length;
    if (cell == nullptr)
        return offset + kLongestInline;
    const Size packed = toast_raw_datum_size(cell->value) - VARHDRSZ + VARHDRSZ_SHORT;
    return offset + (packed <= kLongestInline ? packed : TOAST_POINTER_SIZE);
}

} // namespace

void check_identity_size(const History &history, const Cell *cells) {
    Size size = 0;
    for (const IdentityColumn &identity : history.identity) {
        const Column &column = history.columns[identity.column];
        const Datum value = cells[identity.column].value;
        size += MAXALIGN(column.length == -1 ? toast_raw_datum_size(value)
                                             : datumGetSize(value, column.by_value, column.length));
    }
    if (size > kLongestIdentity)
        ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
                errmsg("its key takes %zu bytes, and an index can hold %zu", size, kLongestIdentity),
                history.key.empty() ? errhint("Stage a shorter id.")
                                    : errhint("Allow any length with hevo.alter_history(%s, long_key => true).",
                                              quote_literal_cstr(history.name)));
}

bool can_outgrow_page(const History &history) {
    Size size = 0;
    for (const Column &column : history.columns)
        size = after_value(size, column, nullptr);
    return size > longest_row(history);
}

void check_row_size(const History &history, const Cell *cells) {
    Size size = 0;
    for (int i = 0; i < history.columns.size(); i++)
        if (cells[i].is_set())
            size = after_value(size, history.columns[i], &cells[i]);
    if (size > longest_row(history))
        ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
                errmsg("its values take %zu bytes of a row, which can hold %zu", size, longest_row(history)),
                errhint("Exclude some columns with hevo.alter_history, or gather them in one of type jsonb."));
}

} // namespace hevo
