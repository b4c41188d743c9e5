#include "engine/row_image.h"

namespace hevo {
namespace {

// Comes before each value.
enum class Tag : char { Null, Unchanged, Unaligned, Aligned };

std::size_t size_of(const Column &column, Datum value) {
    if (column.length > 0)
        return column.length;
    return column.length == -1 ? VARSIZE_ANY(DatumGetPointer(value)) : datumGetSize(value, false, column.length);
}

} // namespace

void append_image(const History &history, const Cell *cells, int width, StringInfoData &buffer) {
    // In locals, as the compiler must assume that writing a char changes the buffer's own fields.
    char *end = buffer.data + buffer.len;
    const char *limit = buffer.data + buffer.maxlen;
    for (const Column &column : history.columns.part(0, width)) {
        const Cell cell = *cells++;
        const std::size_t size = cell.is_set() ? size_of(column, cell.value) : 0;
        if (const std::size_t most = size + MAXIMUM_ALIGNOF + 1; most >= static_cast<std::size_t>(limit - end)) {
            buffer.len = static_cast<int>(end - buffer.data);
            enlargeStringInfo(&buffer, static_cast<int>(most));
            end = buffer.data + buffer.len;
            limit = buffer.data + buffer.maxlen;
        }

        if (!cell.is_set()) {
            *end++ = static_cast<char>(cell.is_null() ? Tag::Null : Tag::Unchanged);
        } else if (column.by_value) {
            *end++ = static_cast<char>(Tag::Unaligned);
            Datum packed = 0;
            store_att_byval(&packed, cell.value, column.length);
            memcpy(end, &packed, sizeof(Datum)); // there is room for it all, and a fixed size is faster
        } else {
            const bool is_aligned = column.length != -1 || !VARATT_IS_1B(DatumGetPointer(cell.value));
            *end++ = static_cast<char>(is_aligned ? Tag::Aligned : Tag::Unaligned);
            while (is_aligned && (end - buffer.data) % MAXIMUM_ALIGNOF != 0)
                *end++ = 0;
            memcpy(end, DatumGetPointer(cell.value), size);
        }
        end += size;
    }
    buffer.len = static_cast<int>(end - buffer.data);
}

void read_image(const History &history, std::string_view image, Cell *cells) {
    std::size_t offset = 0;
    for (int i = 0; i < history.columns.size(); i++) {
        const Column &column = history.columns[i];
        const Tag tag = offset < image.size() ? static_cast<Tag>(image[offset++]) : Tag::Null;
        if (tag == Tag::Null || tag == Tag::Unchanged) {
            cells[i] = tag == Tag::Null ? Cell{} : Cell::unchanged();
            continue;
        }
        if (tag == Tag::Aligned)
            offset = MAXALIGN(offset);
        Datum value = PointerGetDatum(image.data() + offset);
        if (column.by_value) {
            Datum packed = 0;
            memcpy(&packed, image.data() + offset, column.length);
            value = fetch_att(&packed, true, column.length);
        }
        cells[i] = Cell::of(value);
        offset += size_of(column, value);
    }
}

} // namespace hevo
