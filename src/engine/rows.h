// Versions as rows of a history, and memos as rows of its memo table.
#pragma once

#include "catalog/values.h"
#include "core/store.h"

namespace hevo {

// The millisecond of the memos that hold unloaded events: -infinity, where no timeline goes.
constexpr Time kRetired = kDawn;

// Readers take a row with all its columns at hand. They fill in `cells`, which point into the row.
void read_values(const History &history, const TupleTableSlot &version, Cell *cells);
Version read_period(const History &history, const TupleTableSlot &row);
Version read_version(const History &history, const TupleTableSlot &row, Cell *cells);
Memo read_memo(const History &history, const TupleTableSlot &row, Cell *cells);

// Leaves out the event that began the version, so only the row's first columns need be at hand.
int width_of_period_and_values(const History &history);
Version read_period_and_values(const History &history, const TupleTableSlot &row, Cell *cells);

// Writers take a row of NULLs.
void write_identity(const History &history, const Cell *cells, TupleTableSlot &row);
void write_version(const History &history, const Version &version, Time loaded_at, TupleTableSlot &row);
void write_memo(const History &history, const Memo &memo, TupleTableSlot &row);

// Whether write_ending() is sure to do all that rewrite_version() would.
bool only_ending_differs(const Version &stored, const Version &version);
// These take the row that was stored, and leave alone what need not change.
void write_ending(const History &history, const Ending &ending, Time loaded_at, TupleTableSlot &row);
void rewrite_version(const HistorySchema &schema, const History &history, const Version &stored, const Version &version,
                     Time loaded_at, TupleTableSlot &row);

inline Cell cell_at(const TupleTableSlot &row, int position) {
    return row.tts_isnull[position] ? Cell{} : Cell::of(row.tts_values[position]);
}

inline void put_cell(TupleTableSlot &row, int position, const Cell &cell) {
    row.tts_values[position] = cell.value;
    row.tts_isnull[position] = !cell.is_set();
}

inline Cell cell_of(std::optional<int64> number) {
    return number ? Cell::of(Int64GetDatum(*number)) : Cell{};
}

inline std::optional<int64> number_in(const Cell &cell) {
    return cell.is_set() ? std::optional(DatumGetInt64(cell.value)) : std::nullopt;
}

inline Cell load_cell(LoadId load) {
    return load != kNoLoad ? cell_of(load) : Cell{};
}

inline Cell cell_unless_null(Value annotation) {
    return annotation != 0 ? Cell::of(annotation) : Cell{};
}

} // namespace hevo
