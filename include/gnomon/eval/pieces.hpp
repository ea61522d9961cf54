#pragma once

#include <gnomon/eval/sheet.hpp>

namespace gnomon::detail {

/// Cuts a map's sheet into rectangles, in each of which every pad is a constant or reads evenly
/// spaced sources, and calls `body(piece)`, which must use prepared cursors. What a pad has to work
/// out is then done once for all the rows. A GPU thread's sheet has one lane.
GNOMON_DETAIL_MAY_CALL_HOST
template <class AnyProgram, class AnySheet, class Body>
GNOMON_XINLINE void for_each_piece(const AnyProgram& program, const AnySheet& sheet,
                                   const Body& body) {
  if constexpr (!AnyProgram::has_pads) {
    body(sheet);
  } else {
    const auto for_each_pad = [&](const auto& action) GNOMON_DETAIL_LAMBDA {
      program.visit([&](const auto& node, auto place) GNOMON_DETAIL_LAMBDA {
        if constexpr (std::remove_cvref_t<decltype(node)>::kind == NodeKind::pad) {
          action(node, Constant<decltype(place)::slot>{});
        }
      });
    };
    typename AnySheet::Index lane = 0;
    do {
      AnySheet strip = sheet;
      strip.lanes -= lane;
      GNOMON_DETAIL_UNROLL_SLOTS
      for (int slot = 0; slot < AnyProgram::slots; ++slot) {
        strip.walks[slot].offset = sheet.walks[slot].at(lane);
      }
      for_each_pad([&](const auto& pad, auto slot)
                       GNOMON_DETAIL_LAMBDA { pad.prepare_lanes(slot, strip); });
      GNOMON_DETAIL_NO_UNROLL
      for (typename AnySheet::Index row = 0; row < sheet.rows;) {
        AnySheet piece = strip;
        piece.walks = strip.row(row);
        piece.rows -= row;
        for_each_pad([&](const auto& pad, auto slot)
                         GNOMON_DETAIL_LAMBDA { pad.prepare_rows(slot, piece); });
        body(piece);
        row += piece.rows;
      }
      lane += strip.lanes;
    } while (AnySheet::on_cpu && lane < sheet.lanes);
  }
}

}  // namespace gnomon::detail
