#include "schema/definition.h"

#include "pg/visibility.h"

extern "C" {
#include "catalog/pg_attrdef.h"
}

namespace hevo {

Snapshot snapshot_before(CommandId command) {
    Snapshot snapshot = RegisterSnapshot(GetLatestSnapshot()); // a copy, and so ours to change
    snapshot->curcid = command;
    return snapshot;
}

std::optional<Definition> Definition::of(Oid table, Snapshot snapshot) {
    std::optional<Definition> found;
    each_catalog_row(RelationRelationId, table, snapshot, [&](HeapTuple row) {
        const auto &form = *reinterpret_cast<Form_pg_class>(GETSTRUCT(row));
        found = {table,
                 pstrdup(NameStr(form.relname)),
                 form.relnamespace,
                 form.relowner,
                 form.relfilenode,
                 form.relkind,
                 form.relpersistence};
    });
    return found;
}

Attributes attributes_of(Oid table, Snapshot snapshot) {
    Vector<Attribute> attributes = make_vector<Attribute>();
    Bitmapset *generated = nullptr;
    each_catalog_row(AttributeRelationId, table, snapshot, [&](HeapTuple row) {
        const auto &form = *reinterpret_cast<Form_pg_attribute>(GETSTRUCT(row));
        while (attributes.size() < form.attnum)
            attributes.push({});
        if (form.attnum <= 0 || form.attisdropped)
            return;
        attributes[form.attnum - 1] = {pstrdup(NameStr(form.attname)),
                                       {form.atttypid, form.atttypmod, form.attcollation},
                                       form.attnotnull,
                                       form.atthasmissing};
        if (form.attgenerated != '\0')
            generated = bms_add_member(generated, form.attnum);
    });
    if (generated != nullptr)
        each_catalog_row(AttrDefaultRelationId, table, snapshot, [&](HeapTuple row) {
            if (const auto &form = *reinterpret_cast<Form_pg_attrdef>(GETSTRUCT(row));
                bms_is_member(form.adnum, generated))
                attributes[form.adnum - 1].generation = form.oid;
        });
    return attributes;
}

Names names_of(Attributes attributes) {
    const Names names = make_array<const char *>(attributes.size());
    std::transform(attributes.begin(), attributes.end(), names.begin(), [](const Attribute &one) { return one.name; });
    return names;
}

} // namespace hevo
