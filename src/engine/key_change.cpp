#include "engine/key_change.h"

#include "catalog/ids.h"
#include "pg/json.h"

namespace hevo {

void annotate_with_new_key(const History &history, Event &deletion, const Cell *new_row) {
    const int width = history.columns.size();
    if (std::none_of(new_row, new_row + width, [](const Cell &cell) { return cell.is_unchanged(); }))
        return;
    const Span<Cell> cells = make_array<Cell>(width);
    for (int i = 0; i < width; i++)
        cells[i] = new_row[i].is_unchanged() ? new_row[i] : deletion.cells[i];
    deletion.cells = cells.begin();

    const Names key = make_array<const char *>(history.key.size());
    for (int i = 0; i < key.size(); i++)
        key[i] = c_string(printed(new_row[history.key[i]].value, history.columns[history.key[i]].base_type));
    JsonObjectBuilder annotation;
    annotation.add("key", Json::of(value_as_jsonb(text_array(key), TEXTARRAYOID)));
    annotation.add("digest", Json::string(view_of(hex_text(view_of(record_digest(history, new_row))))));
    deletion.annotation = annotation.finish();
}

Event transfer_event(const History &history, const Event &deletion, const Cell *state) {
    const Span<Cell> cells = make_array<Cell>(history.columns.size());
    for (int i = 0; i < cells.size(); i++)
        if (deletion.cells[i].is_unchanged())
            cells[i] = state != nullptr ? state[i] : Cell{};
        else if (history.is_audit_column(i))
            cells[i] = deletion.cells[i];
        else if (history.roles[i] != Role::Carried)
            cells[i] = Cell::unchanged();

    const Json key = Json::of(deletion.annotation)["key"];
    for (int i = 0; i < history.key.size(); i++)
        cells[history.key[i]] = Cell::of(parsed(c_string(key.at(i).text()), history.columns[history.key[i]].base_type));
    if (history.is_identified_by_id())
        cells[history.id_column] = computed_id(history, cells.begin());

    Event event = deletion;
    event.cells = cells.begin();
    event.annotation = 0;
    event.names_row = false;
    event.time -= std::exchange(event.moved_by, 0); // it moves with the new key's events
    event.op = Op::Insert;
    event.origin = Origin::Transfer;
    event.fresh = true;
    return event;
}

} // namespace hevo
