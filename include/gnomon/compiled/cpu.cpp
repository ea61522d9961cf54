// The part of `gnomon::compiled` that every program needs.
#undef GNOMON_COMPILED
#define GNOMON_DETAIL_BUILDS_LIBRARY

#include <gnomon/cpu/lookups.hpp>
#include <gnomon/expr/gather.hpp>
#include <gnomon/nn/pad/cpu.hpp>

namespace gnomon::detail {

template void run_statement<cpu, false, false>(Statement&);
template void run_statement<cpu, false, true>(Statement&);
template void run_statement<cpu, true, false>(Statement&);
template void run_statement<cpu, true, true>(Statement&);
template bool produce_in_place<cpu>(const AnyView&, const Operand&, NumberList, const index_t*,
                                    double, bool, std::uint64_t, FiniteChecker, const Call&);

template void check_finite<cpu>(index_t, int, const Extents&, const Extents&, int, std::uint64_t,
                                StreamRef, const Call&);
GNOMON_DETAIL_EACH_COPY(template)

template void copy_panel<1>(const PanelWalk&, const PanelWalk&, index_t, index_t);
template void copy_panel<2>(const PanelWalk&, const PanelWalk&, index_t, index_t);
template void copy_panel<4>(const PanelWalk&, const PanelWalk&, index_t, index_t);
template void copy_panel<8>(const PanelWalk&, const PanelWalk&, index_t, index_t);

template bool try_to_pad_rows<float, false>(const PaddedPanel&);
template bool try_to_pad_rows<float, true>(const PaddedPanel&);
template bool try_to_pad_rows<double, false>(const PaddedPanel&);
template bool try_to_pad_rows<double, true>(const PaddedPanel&);
template bool try_to_pad_rows<std::int32_t, false>(const PaddedPanel&);
template bool try_to_pad_rows<std::int32_t, true>(const PaddedPanel&);
template bool try_to_pad_rows<std::int64_t, false>(const PaddedPanel&);
template bool try_to_pad_rows<std::int64_t, true>(const PaddedPanel&);

}  // namespace gnomon::detail
