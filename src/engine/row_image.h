// A row's cells as one run of bytes. Equal bytes mean equal values, though not the reverse.
#pragma once

#include "catalog/values.h"

namespace hevo {

// Of the first `width` columns. The image of fewer columns is the beginning of that of more.
// It starts where the buffer ends, which must be aligned, as must any copy that is to be read.
void append_image(const History &history, const Cell *cells, int width, StringInfoData &buffer);

// The cells point into the image. Those that it lacks are NULL.
void read_image(const History &history, std::string_view image, Cell *cells);

} // namespace hevo
