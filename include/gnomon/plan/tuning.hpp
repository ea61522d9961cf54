#pragma once

#include <gnomon/core/config.hpp>

// The numbers by which the planners choose, each with its reason. `bench/run` shows what a change
// does. Those marked "order" also fix the order of a sum, and so its last bits. The ones that tests
// lower to reach the paths of large inputs are in `runtime/settings.hpp`.
namespace gnomon::detail {

// Both devices.

/// The longest reduction that is computed where it is read, and not stored. A longer one is better
/// served by the loops of a launch of its own. Order.
inline constexpr index_t kLongestNested = 4096;

/// An input that overlaps its destination is copied if it is this many times smaller. Otherwise the
/// result goes through scratch memory, which serves all such inputs at once.
inline constexpr index_t kSmallOverlap = 16;

/// Lanes this many bytes apart each touch a cache line of their own, so the input is worth a tile.
inline constexpr index_t kTransposedFromBytes = 64;

// The CPU.

/// The tiles of one box: about L1. Smaller boxes lose more to their calls than they gain. Order.
inline constexpr index_t kTileBytes = 32 << 10;

/// Likewise with a gather, whose every call costs more than a miss in L1. Order.
inline constexpr index_t kGatheredTileBytes = 96 << 10;

/// The most for the tiles of a row that is swept again: they come from L2 faster than a second
/// `exp` would make them. Order.
inline constexpr index_t kLargeTileBytes = 256 << 10;

/// An operation of so many instructions is worth a tile if it is repeated or broadcast.
inline constexpr int kCostlyOperation = 8;

/// Moving an element into or out of a tile counts as so many instructions.
inline constexpr int kCostOfMove = 3;

/// Arithmetic of so many instructions becomes a stage, and stores of more than the second number
/// leave their costly operations to stages. Longer kernels spill registers, and compile slowly.
inline constexpr int kLongestRun = 56;
inline constexpr int kLongestInlined = 112;

/// A box has this many lanes at least: a block of the widest packs. Order.
inline constexpr index_t kShortestLanes = 64;

/// An axis of up to this many positions is a record, which a box holds whole. Order.
inline constexpr index_t kShortAxis = 16;

/// In rows that are shorter, a value that the result repeats is computed once and then moved.
inline constexpr index_t kLongestRepeatedRow = 128;

/// The most lanes of a box in which each has its own reduction: a page of `float`s, at whose end
/// the hardware stops fetching ahead.
inline constexpr index_t kMostColumns = 1024;

/// Tuning keys say "columns" for rows shorter than this.
inline constexpr index_t kShortRow = 24;

/// An axis shorter than this would leave too much of a pack empty to be worth sharing a look-up.
inline constexpr index_t kShortestSharedLookup = 8;

/// The elements of a panel beside which it costs little to find where pads cut it.
inline constexpr index_t kLargePanel = 2048;

/// In a row of this many packs, going run by run costs less than reading a sign for each element.
inline constexpr int kShortestSignRuns = 24;

/// With this many rows the threads have enough to share, so that rows are split far less. Order.
inline constexpr index_t kRowsEnoughForThreads = 32;

/// Boxes that may not depend on the number of threads are cut for this many. Order.
inline constexpr int kThreadsOfFixedBoxes = 8;

/// Work of up to this many elements is taken to stay in the cache.
inline constexpr index_t kElementsInCache = index_t{1} << 21;

/// The elements of the rows that are worked on together when they are swept again. Smaller batches
/// overlap the traffic of memory better, but in the cache their calls cost more than that saves.
inline constexpr index_t kBatchInCache = 6144;
inline constexpr index_t kBatchBeyondCache = 4096;

/// How many bytes ahead a fast pass through memory fetches.
inline constexpr index_t kFetchDistance = 8192;

/// In a shorter row, aligning the stores costs more than it saves.
inline constexpr index_t kAlignedRowBytes = 768;

/// Streaming stores pay where they fill whole lines. In a row of this many bytes most lines are
/// whole, whatever its alignment.
inline constexpr index_t kStreamingRowBytes = 2048;

/// Past this many slots the registers are full in any case. A kernel then keeps its slots in memory
/// and loops over them, or its compile time would grow with their square: see `bench/run compile`.
inline constexpr int kMostUnrolledSlots = 32;

// The GPU.

/// A tile is as wide as a warp, so that both of its directions move in coalesced accesses.
inline constexpr int kTileSide = 32;

/// With a shorter side most of a tile's threads would idle, and the cache joins the few accesses.
inline constexpr int kShortestTileSide = 16;

/// The shared memory of a map's tiles stays below the 48 KB that every card gives unasked.
inline constexpr int kMostGpuTileBytes = 32 << 10;

/// The threads of a map's block, and of a block whose teams are a warp or less. A larger team is a
/// block of its own.
inline constexpr int kMapBlock = 128;
inline constexpr int kSmallTeamsBlock = 128;

/// A thread takes whole columns while a pack of them needs at most this much shared memory. Longer
/// ones would leave room for too few warps. Order.
inline constexpr index_t kMostShortColumnBytes = 640;

/// It takes further columns until it has about so many packs, to pay for its set-up.
inline constexpr index_t kShortColumnPacks = 16;

/// A team of columns is made lower until a thread has so many packs, while each multiprocessor
/// keeps the second number of threads. Order.
inline constexpr index_t kColumnPacks = 32;
inline constexpr index_t kSpareColumnThreads = 768;

/// The record kernel leaves it to the cache to join the accesses of neighbouring threads, if they
/// are at most so many elements apart. Stores pass through it, so they must be closer. Order.
inline constexpr index_t kFarthestRecordLoads = 4;
inline constexpr index_t kFarthestRecordStores = 3;

/// An input that so many outputs share comes from the cache, however far apart its rows are. That
/// suits the record kernel, until a team has enough of a row to pay for its set-up. Order.
inline constexpr index_t kLeastSharingOutputs = 8;
inline constexpr index_t kLongestSharedRecord = 128;

/// A thread takes further records until it has about so many packs.
inline constexpr index_t kRecordPacks = 16;

/// A row of fewer packs than this is staged even if it is read once: eight threads side by side
/// would each have too little of it. Order.
inline constexpr index_t kShortestUnstagedPacks = 64;

/// A tall pack has so many bytes of results, with which 24 warps keep an H200's memory busy. Its
/// lanes are halved until it has at most the second number of instructions.
inline constexpr int kTallPackBytes = 32;
inline constexpr int kMostTallPackCost = 480;

/// A map's threads take several packs each only once there are this many of them.
inline constexpr index_t kThreadsToFill = 1 << 15;

/// The most values that a thread of a scatter adds, to pay for finding its place.
inline constexpr index_t kAtomicsOfThread = 64;

/// The threads for each multiprocessor at which a reduction is split no further. Many waves of
/// blocks leave little of the card idle during the last. Parts that are swept back each merge all
/// the others, and few blocks merge the parts of columns, so those are fewer. Order.
inline constexpr index_t kSplitRowThreads = 16384;
inline constexpr index_t kSweptBackThreads = 2048;
inline constexpr index_t kSplitColumnThreads = 1024;

/// Long rows that would fit on chip are split if there are so many multiprocessors for each. That
/// takes a second launch and about twice the instructions, but its reads come from the cache.
/// Order.
inline constexpr index_t kFewRowsShare = 4;

/// The most elements of one part, which bounds the rounding error of a thread's running sum. Order.
inline constexpr index_t kLongestGpuPart = index_t{1} << 20;

/// A block of 512 threads leaves each 128 registers, which a long program would spill, as
/// `test/machine_code/check_spills` shows. Order.
template <class AnyProgram>
inline constexpr int kLargestTeam = AnyProgram::slots > 8 || AnyProgram::checks_indices ? 256 : 512;

}  // namespace gnomon::detail
